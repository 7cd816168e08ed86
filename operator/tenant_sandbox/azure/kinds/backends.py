"""Whether a revision or an execution can reach the database and the blobs that its own variables name."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlsplit

from tenant_sandbox.azure.kinds.authorization import holds_role
from tenant_sandbox.azure.kinds.containers import variables_of
from tenant_sandbox.azure.kinds.postgres import HOST_SUFFIX, SERVER, Administrator
from tenant_sandbox.azure.kinds.postgres_login import LOGIN, signs_in
from tenant_sandbox.azure.kinds.reach import (
    is_linked,
    named,
    network_of,
    network_of_environment,
    reaches_privately,
    works,
)
from tenant_sandbox.azure.kinds.roles import BLOB_DATA_CONTRIBUTOR
from tenant_sandbox.azure.kinds.storage import Account
from tenant_sandbox.azure.messages import Json, dig
from tenant_sandbox.azure.state.resources import Power, Resource
from tenant_sandbox.azure.state.world import World

_SCHEMES = ("postgresql://", "postgres://", "jdbc:postgresql://")
_EXPANDED = re.compile(r"\$\$|\$\((\w+)\)")


@dataclass(frozen=True, slots=True)
class _Connection:
    host: str
    database: object
    user: object
    password: object
    needs_password: bool = False  # A URL holds one, so no token will be sent in its place.


def reaches_backends(world: World, workload: Resource, template: Json, secrets: Json) -> bool:
    given = _as_received(world, workload, template, secrets)
    client, blobs = given.get("AZURE_CLIENT_ID"), given.get("AZURE_STORAGE_BLOB_ENDPOINT")
    try:
        connections = _connections(given)
    except ValueError:
        return False
    if not (client or connections or blobs):
        return True
    principal = _principal(world, workload, client)
    if client and not principal:
        return False
    network = network_of_environment(world, workload.properties["environmentId"])
    if blobs and not (principal and _reaches_blobs(world, network, principal, blobs)):
        return False
    return all(_reaches_database(world, network, principal, each) for each in connections)


def _as_received(world: World, workload: Resource, template: Json, secrets: Json) -> Json:
    """Kubernetes expands a name that an earlier variable has, and leaves any other as it is."""
    given, seen = variables_of(template, secrets), dict[str, str]()
    for each in (each for container in template["containers"] for each in container.get("env") or ()):
        name, fault = each["name"], "secrets-expanded" if each.get("secretRef") else "variables-expanded"
        if world.faults.aimed_at(fault, workload.ref.id):
            given[name] = _EXPANDED.sub(lambda m: seen.get(m[1], m[0]) if m[1] else "$", given[name] or "")
        seen[name] = given[name]
    return given


def database_of(world: World, template: Json, secrets: Json) -> Resource | None:
    """The first that its variables name, whether it can be reached or not."""
    for wanted in _connections(variables_of(template, secrets)):
        if server := named(world, SERVER, wanted.host):
            return world.find(f"{server.ref.id}/databases/{wanted.database}")
    return None


def _connections(given: Json) -> list[_Connection]:
    """libpq's variables, and each URL of a server in Azure. The variables fill in what a URL leaves out."""
    database, user, password = map(given.get, ("PGDATABASE", "PGUSER", "PGPASSWORD"))
    found = [_Connection(given["PGHOST"], database, user, password)] if given.get("PGHOST") else []
    for text in given.values():
        if isinstance(text, str) and text.startswith(_SCHEMES) and HOST_SUFFIX in text:
            url = urlsplit(text.removeprefix("jdbc:"))
            query = dict(parse_qsl(url.query))
            own = query.get("password") or unquote(url.password or "")
            name = query.get("user") or unquote(url.username or "") or user
            path = unquote(url.path[1:]) or database
            found.append(_Connection(url.hostname or "", path, name, own or password, bool(own)))
    return found


def _principal(world: World, app: Resource, client: object) -> str | None:
    """An assignment is of a principal. An identity that is made again under the same name is another."""
    for id, assigned in (dig(app.body, "identity", "userAssignedIdentities") or {}).items():
        identity = world.find(id)
        if identity and assigned["clientId"] == client == identity.properties["clientId"]:
            return str(assigned["principalId"])
    return None


def _reaches_database(world: World, network: str, principal: str | None, wanted: _Connection) -> bool:
    server = named(world, SERVER, wanted.host)
    if not server or server.power is not Power.RUNNING:
        return False
    if subnet := dig(server.properties, "network", "delegatedSubnetResourceId"):
        zone = world.find(server.properties["network"]["privateDnsZoneArmResourceId"])
        if network_of(subnet) != network or not is_linked(zone, network):
            return False
    database = world.find(f"{server.ref.id}/databases/{wanted.database}")
    if not (database and works(database) and database.facts.get("usable")):
        return False
    if wanted.needs_password or wanted.user == server.properties.get(LOGIN):
        return signs_in(server, wanted.user, wanted.password)
    is_the_logins = database.facts.get("owner") == server.properties.get(LOGIN)
    if world.faults.aimed_at("entra-sign-in-refused", server.ref.id) or (
        is_the_logins and world.faults.aimed_at("login-keeps-its-databases", database.ref.id)
    ):
        return False
    return any(
        works(each) and (each.ref.name, each.properties["principalName"]) == (principal, wanted.user)
        for each in server.children_of(Administrator.type)
    )


def _reaches_blobs(world: World, network: str, principal: str, url: str) -> bool:
    host = urlsplit(url).hostname or ""
    account = named(world, Account.type, host)
    if not account or not holds_role(world, principal, BLOB_DATA_CONTRIBUTOR, account.ref.key):
        return False
    return reaches_privately(world, network, account, f"privatelink.{host.partition('.')[2]}")
