"""What apps and jobs share: a name rule, an environment, identities, registries and secrets."""

import re
from collections.abc import Iterable

from tenant_sandbox.azure.kinds.authorization import Identity
from tenant_sandbox.azure.kinds.base import Kind, Need, Put, require_resource
from tenant_sandbox.azure.kinds.containers import validate_containers
from tenant_sandbox.azure.kinds.environment import ENVIRONMENT, AppKind
from tenant_sandbox.azure.kinds.reach import network_of_environment
from tenant_sandbox.azure.kinds.registry import may_pull
from tenant_sandbox.azure.kinds.sharing import admit_beside_others
from tenant_sandbox.azure.kinds.vault_references import fetch, parse_reference
from tenant_sandbox.azure.messages import Json, Refusal, dig, invalid
from tenant_sandbox.azure.state.resources import Resource, State
from tenant_sandbox.azure.state.world import World

_SECRET_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


def environment_id(properties: Json) -> str:
    return str(properties.get("environmentId") or properties.get("managedEnvironmentId"))


def _identities(spec: Json) -> list[str]:
    return list(dig(spec, "identity", "userAssignedIdentities") or ())


def _sent_secrets(properties: Json) -> list[Json]:
    return list(dig(properties, "configuration", "secrets") or ())


def secrets_of(properties: Json) -> Json:
    return {secret["name"]: secret.get("value") for secret in _sent_secrets(properties)}


def resolved_secrets(put: Put) -> Json:
    """With the values that its references to Key Vault have now. One that has none refuses the write."""
    secrets = secrets_of(put.properties)
    for secret in _sent_secrets(put.properties):
        if secret.get("keyVaultUrl") and secret.get("identity"):
            network = network_of_environment(put.world, environment_id(put.properties))
            secrets[secret["name"]] = fetch(put.world, secret, _identities(put.spec), network)
    return secrets


def _without_value(secret: Json) -> Json:
    return {key: secret[key] for key in ("name", "keyVaultUrl", "identity") if secret.get(key)}


def listed_secrets(workload: Resource) -> list[Json]:
    """A reference to a Key Vault comes without its value."""
    return [
        _without_value(secret) | ({"value": secret["value"]} if secret.get("value") else {})
        for secret in _sent_secrets(workload.spec["properties"])
    ]


def can_pull(world: World, workload: Resource, images: list[str]) -> bool:
    assigned = [
        each["principalId"]
        for each in (dig(workload.body, "identity", "userAssignedIdentities") or {}).values()
    ]
    identities = {
        registry["server"].lower(): identity
        for registry in dig(workload.properties, "configuration", "registries") or ()
        if (identity := world.find(registry.get("identity")))
        and identity.properties["principalId"] in assigned
    }
    servers = [image.partition("/")[0].lower() for image in images]
    return all(may_pull(world, server, identities.get(server)) for server in servers)


class Workload(AppKind):
    name_pattern = re.compile(r"(?=.{2,32}$)[a-z][a-z0-9]*(-[a-z0-9]+)*")
    name_code = "ContainerAppInvalidName"
    merges_patch = True
    keeps_failed_update = True
    states = {**Kind.states, State.CREATING: "InProgress", State.UPDATING: "InProgress"}  # noqa: RUF012

    def validate(self, put: Put) -> None:
        for secret in _sent_secrets(put.properties):
            name, referred = secret["name"], secret.get("keyVaultUrl") and secret.get("identity")
            if not _SECRET_NAME.fullmatch(name) or not (secret.get("value") or referred):
                message = (
                    f"The secret '{name}' needs a value or a keyVaultUrl and an identity, "
                    "and a name of lower-case letters, digits and '-'."
                )
                raise invalid("ContainerAppSecretInvalid", message)
            if referred:
                parse_reference(secret)
        validate_containers(put.properties["template"], secrets_of(put.properties))

    def linked_rights(self, properties: Json, spec: Json) -> Iterable[Need]:
        yield f"{ENVIRONMENT}/join/action", environment_id(properties)
        for id in _identities(spec):
            yield f"{Identity.type}/assign/action", id

    def admit(self, put: Put) -> None:
        world, id = put.world, environment_id(put.properties)
        environment = world.find(id)
        here = ENVIRONMENT, put.ref.subscription, put.location
        if not environment or (environment.type, environment.ref.subscription, environment.location) != here:
            raise Refusal(404, "ManagedEnvironmentNotFound", f"No environment '{id}' is in '{put.location}'.")
        if environment.state not in (State.READY, State.UPDATING):
            raise invalid("ManagedEnvironmentNotProvisioned", f"The environment '{id}' is not provisioned.")
        apart = environment.ref.group_key != put.ref.group_key
        if apart and world.faults.strike("environment-keeps-to-its-group", put.ref.id):
            raise invalid("ManagedEnvironmentInAnotherGroup", f"The environment '{id}' is in another group.")
        if put.existing and str(put.kept("environmentId")).lower() != id.lower():
            raise invalid("ContainerAppEnvironmentMismatch", "An app cannot move to another environment.")
        profile = put.properties.get("workloadProfileName")
        if profile and profile not in [
            p["name"] for p in environment.properties.get("workloadProfiles") or ()
        ]:
            raise invalid("WorkloadProfileNotFound", f"The environment has no workload profile '{profile}'.")
        assigned = [
            require_resource(world, id, Identity.type, "FailedIdentityOperation")
            for id in _identities(put.spec)
        ]
        for registry in dig(put.properties, "configuration", "registries") or ():
            if registry.get("identity") and world.find(registry["identity"]) not in assigned:
                message = f"The identity for registry '{registry['server']}' is not assigned to the app."
                raise invalid("ContainerAppRegistryIdentityNotFound", message)
        resolved_secrets(put)
        admit_beside_others(put, environment)

    def shown_configuration(self, put: Put, defaults: Json) -> Json:
        configuration: Json = defaults | (put.properties.get("configuration") or {})
        configuration["secrets"] = [_without_value(each) for each in _sent_secrets(put.properties)] or None
        configuration["registries"] = [
            {"username": "", "passwordSecretRef": "", **each} for each in configuration["registries"] or ()
        ] or None
        return configuration

    def envelope(self, put: Put) -> Json:
        identities = [put.world.resources[id.lower()] for id in _identities(put.spec)]
        assigned = {
            i.body["id"]: {k: i.properties[k] for k in ("principalId", "clientId")} for i in identities
        }
        identity = {"type": "UserAssigned", "userAssignedIdentities": assigned}
        return {**super().envelope(put), "identity": identity if assigned else {"type": "None"}}

    def uses(self, resource: Resource) -> Iterable[str]:
        return [resource.properties["environmentId"].lower()]
