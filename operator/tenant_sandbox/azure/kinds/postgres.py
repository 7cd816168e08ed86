"""PostgreSQL flexible servers. A server does one thing at a time, its children's writes included."""

import re
from collections.abc import Iterable

from tenant_sandbox.azure.ids import Ref
from tenant_sandbox.azure.kinds import postgres_backup as backups
from tenant_sandbox.azure.kinds.authorization import GUID
from tenant_sandbox.azure.kinds.base import (
    Kind,
    Need,
    Put,
    Switchable,
    check_between,
    check_one_of,
    require_resource,
)
from tenant_sandbox.azure.kinds.network import (
    JOIN_SUBNET,
    RESERVED_ADDRESSES,
    NetworkKind,
    delegation_of,
    keep_subnet_in_use,
    prefix_of,
    require_subnet,
)
from tenant_sandbox.azure.kinds.postgres_login import (
    LOGIN,
    PASSWORD,
    admit_login,
    apply_password,
    shown_login,
    takes_passwords,
    validate_login,
)
from tenant_sandbox.azure.kinds.private_dns import PRIVATE_ZONE
from tenant_sandbox.azure.messages import Json, Refusal, conflict, dig, invalid
from tenant_sandbox.azure.rules.locations import DISPLAY_NAMES, id_with_location
from tenant_sandbox.azure.state.resources import Charge, Power, Quotas, Resource, State
from tenant_sandbox.azure.state.timeline import timestamp
from tenant_sandbox.azure.state.world import World

SERVER = "Microsoft.DBforPostgreSQL/flexibleServers"
EXTENSIONS = "azure.extensions"
HOST_SUFFIX = ".postgres.database.azure.com"
_SKU = re.compile(
    r"Standard_(?:(B)(1(?=ms)|2|4|8|12|16|20)m?s|([DE])(2|4|8|16|20|32|48|64|96|128|192)(a?d?s_v[3-6]))"
)
_TIERS = {"B": "Burstable", "D": "GeneralPurpose", "E": "MemoryOptimized"}
_SIZES = (32, 64, 128, 256, 512, 1024, 2048, 4095, 4096, 8192, 16384, 32767)
_VERSIONS = tuple(str(version) for version in range(11, 19))
_BAD = "ParameterOutOfRange"
_ADDRESSES = 4  # As with high availability. That a server without it takes fewer is not confirmed.


def _sku(spec: Json) -> tuple[str, int, str]:
    """The tier, the cores and the quota family."""
    name = dig(spec, "sku", "name")
    if not (match := _SKU.fullmatch(str(name))):
        raise invalid("SkuNotAvailable", f"The SKU '{name}' is not available for flexible servers.")
    series = match[1] or match[3]
    family = f"standard{series}{(match[5] or 's').replace('_', '').upper().replace('V', 'v')}Family"
    return _TIERS[series], int(match[2] or match[4]), family


def capabilities(world: World, ref: Ref, location: str) -> Json:
    """What a subscription is offered in a location. A closed region lists no versions and no editions."""
    where = id_with_location(ref.id, location)
    shortages = world.faults.aimed_at("no-capacity", where, SERVER)
    closed = any(fault.options["code"] != "SkuNotAvailable" for fault in shortages)
    zonal = not closed and not world.faults.aimed_at("no-zone-redundancy", where)
    features = {"OfferRestricted": closed, "ZoneRedundantHa": zonal}
    status = {name: "Enabled" if on else "Disabled" for name, on in features.items()}
    editions = [
        {"name": tier, "supportedServerSkus": [] if shortages else _skus(series)}
        for series, tier in _TIERS.items()
    ]
    return {
        "name": "FlexibleServerCapabilities",
        "reason": "Subscriptions are restricted from provisioning in this region." if closed else None,
        "restricted": status["OfferRestricted"],
        "zoneRedundantHaSupported": status["ZoneRedundantHa"],
        "supportedFeatures": [{"name": name, "status": each} for name, each in status.items()],
        "supportedServerVersions": [] if closed else [{"name": version} for version in _VERSIONS],
        "supportedServerEditions": [] if closed else editions,
    }


def _skus(series: str) -> list[Json]:
    """Every SKU of the series that a server's PUT accepts."""
    variants = [f"{features}s_v{n}" for features in ("", "a", "d", "ad") for n in range(3, 7)]
    sizes = ((cores, variant) for cores in range(1, 193) for variant in ("s", "ms", *variants))
    names = {f"Standard_{series}{cores}{variant}": cores for cores, variant in sizes}
    return [{"name": name, "vCores": cores} for name, cores in names.items() if _SKU.fullmatch(name)]


def _subnet(properties: Json) -> str | None:
    id: str | None = dig(properties, "network", "delegatedSubnetResourceId")
    return id


def _admit_into(put: Put, subnet: Json) -> None:
    """A new server takes addresses, and writes to its subnet as it begins."""
    world, others = put.world, put.world.users(subnet["id"].lower())
    if (len(others) + 1) * _ADDRESSES > prefix_of(subnet).num_addresses - RESERVED_ADDRESSES:
        raise invalid("SubnetIsFull", f"Subnet {subnet['name']} has no address left for {put.ref.id}.")
    since = world.azure_time() - NetworkKind.update_seconds / world.time.speed
    joining = any(each.state is State.CREATING and each.created > since for each in others)
    if joining and not world.faults.strike("neighbours-never-collide", put.ref.id):
        raise conflict("AnotherOperationInProgress", f"Another operation on '{subnet['id']}' is in progress.")


def _occupied(server: Resource) -> bool:
    return bool(server.work or server.facts.get("settling") or any(c.work for c in server.children.values()))


def _refuse_busy(world: World, id: str, server: Resource | None) -> None:
    fault = world.faults.strike("server-busy", id)
    if fault or (server and _occupied(server)):
        raise _busy(id, fault.code if fault else "ServerBusy")


def _busy(id: str, code: str = "ServerBusy") -> Refusal:
    return conflict(code, f"Cannot complete the operation on '{id}': the server is busy with another one.")


def _refuse_stopped(server: Resource | None) -> None:
    if server and server.power is not Power.RUNNING:
        message = f"The server '{server.ref.name}' is {server.power}. Start it, and try again."
        raise invalid("ServerStoppedError", message)


def _dropping(name: str) -> Refusal:
    return conflict("ServerGroupDropping", f"Operations on a server group in dropping state ('{name}') fail.")


class _Postgres(Kind):
    versions = ("2025-08-01", "2024-08-01", "2022-12-01")
    answers_202 = True
    retry_after = 60

    def accepted_body(self, world: World, resource: Resource) -> Json:
        restoring = "restoring" in resource.facts
        name = "RestoreSnapshotManagementOperation" if restoring else "UpsertServerManagementOperationV2"
        return {"operation": name, "startTime": world.timestamp()}

    def busy_error(self, resource: Resource) -> Refusal:
        return _busy(resource.ref.id)


class Server(_Postgres, Switchable):
    type = SERVER
    name_pattern = re.compile(r"[a-z0-9][a-z0-9-]{1,61}[a-z0-9]")
    name_code = "InvalidServerName"
    taken_code = "ServerNameAlreadyExists"
    has_endpoint = True
    capacity_code = "LocationIsOfferRestricted"
    create_seconds = 240.0
    restore_seconds = 360.0
    update_seconds = 60.0
    delete_seconds = 120.0
    switch_seconds = 120.0
    wakes_after = 7 * 86400.0
    merges_patch = True
    hidden_while_deleting = True
    state_property = "state"
    states = {  # noqa: RUF012
        State.CREATING: "Provisioning",
        State.UPDATING: "Updating",
        State.READY: "Ready",
        State.FAILED: "Ready",
        State.DELETING: "Dropping",
    }

    def completed(self, world: World, ref: Ref, spec: Json) -> Json:
        restores = backups.is_restore(spec.get("properties") or {})
        return backups.with_what_is_copied(world, ref, spec) if restores else spec

    def validate(self, put: Put) -> None:
        properties, tier = put.properties, _sku(put.spec)[0]
        check_one_of(put.spec["sku"].get("tier"), (tier,), "sku.tier", "ServerEditionIncompatibleWithSkuSize")
        check_one_of(properties.get("version"), _VERSIONS, "version", _BAD)
        if dig(properties, "storage", "type") != "PremiumV2_LRS":
            check_one_of(dig(properties, "storage", "storageSizeGB"), _SIZES, "storage.storageSizeGB", _BAD)
        check_between(dig(properties, "backup", "backupRetentionDays"), 7, 35, "backupRetentionDays", _BAD)
        mode = dig(properties, "highAvailability", "mode") or "Disabled"
        check_one_of(mode, ("Disabled", "SameZone", "ZoneRedundant"), "highAvailability.mode", _BAD)
        if mode != "Disabled" and tier == "Burstable":
            raise invalid("HANotSupportedForBurstableSku", "The Burstable tier has no high availability.")
        validate_login(put)
        entra = dig(properties, "authConfig", "activeDirectoryAuth") == "Enabled"
        if not entra and not takes_passwords(properties):
            raise invalid(_BAD, "At least one way to authenticate must be enabled.")
        if _subnet(properties):
            zone = str(dig(properties, "network", "privateDnsZoneArmResourceId") or "").lower()
            if not zone:
                raise invalid("EmptyPrivateDnsZoneArmResourceId", "Private access needs a private DNS zone.")
            if not zone.endswith(HOST_SUFFIX) or zone.endswith(f"/{put.ref.name}{HOST_SUFFIX}"):
                message = f"The zone must end in '{HOST_SUFFIX}' and differ from the server's own name."
                raise invalid("InvalidPrivateDnsZoneName", message)
            if properties["network"].get("publicNetworkAccess") == "Enabled":
                message = "A server in a virtual network cannot have public network access."
                raise invalid("ConflictingPublicNetworkAccessAndVirtualNetworkConfiguration", message)

    def charges(self, put: Put, quotas: Quotas) -> tuple[Charge, ...]:
        _, cores, family = _sku(put.spec)
        nodes = 1 if dig(put.properties, "highAvailability", "mode") in (None, "Disabled") else 2
        return (
            Charge(
                f"{family} cores in {put.location}", quotas.postgres_cores, "QuotaExceeded", cores * nodes
            ),
        )

    def linked_rights(self, properties: Json, spec: Json) -> Iterable[Need]:
        if subnet := _subnet(properties):
            yield JOIN_SUBNET, subnet
        if zone := dig(properties, "network", "privateDnsZoneArmResourceId"):
            yield f"{PRIVATE_ZONE}/join/action", zone

    def busy_error(self, resource: Resource) -> Refusal:
        return _dropping(resource.ref.name) if resource.state is State.DELETING else _busy(resource.ref.id)

    def admit(self, put: Put) -> None:
        properties = put.properties
        if backups.is_restore(properties):
            backups.admit_restore(put)
        if put.existing:
            _refuse_stopped(put.existing)
            _refuse_busy(put.world, put.ref.id, put.existing)
            put.refuse_change("PropertyCannotBeUpdated", "network", "delegatedSubnetResourceId")
            put.refuse_change("PropertyCannotBeUpdated", "backup", "geoRedundantBackup", default="Disabled")
            admit_login(put)
            restored = "contents" in put.existing.facts
            if restored and put.world.faults.strike("restored-server-is-frozen", put.ref.id):
                raise invalid(
                    "PropertyCannotBeUpdated", f"The property '{backups.SOURCE}' cannot be removed."
                )
            old = put.existing.properties
            if int(properties["version"]) < int(old["version"]):
                raise invalid("VersionDowngradeNotAllowed", f"Version {old['version']} cannot be downgraded.")
            if properties["storage"]["storageSizeGB"] < old["storage"]["storageSizeGB"]:
                message = f"Storage cannot shrink from {old['storage']['storageSizeGB']} GiB."
                raise invalid("StorageSizeCannotBeDecreased", message)
        elif put.world.faults.strike("name-reserved", put.ref.id):
            raise _dropping(put.ref.name)
        zonal = dig(properties, "highAvailability", "mode") == "ZoneRedundant"
        new = zonal and dig(put.kept("highAvailability"), "mode") != "ZoneRedundant"
        if new and put.world.faults.strike("no-zone-redundancy", id_with_location(put.ref.id, put.location)):
            message = f"Zone-redundant high availability is not offered in '{put.location}'."
            raise invalid("MultiAzHaIsOfferRestricted", message)
        if id := _subnet(properties):
            subnet = require_subnet(put, id, "SubnetNotFound")
            if delegation_of(subnet) != SERVER.lower():
                raise invalid("SubnetNotDelegated", f"The subnet '{id}' is not delegated to {SERVER}.")
            if prefix_of(subnet).prefixlen > 28:
                raise invalid("SubnetTooSmall", f"The subnet '{id}' must be /28 or larger.")
            if not put.existing:
                _admit_into(put, subnet)
            zone = properties["network"]["privateDnsZoneArmResourceId"]
            require_resource(put.world, zone, PRIVATE_ZONE, "PrivateDnsZoneNotFound")

    def render(self, put: Put) -> Json:
        sent = {k: v for k, v in put.properties.items() if k not in (LOGIN, PASSWORD, *backups.CREATE_ONLY)}
        if put.existing and put.world.faults.strike("upgrade-ignored", put.ref.id):
            sent["version"] = put.kept("version")
        access = "Disabled" if _subnet(sent) else "Enabled"
        properties = {
            "availabilityZone": put.kept("availabilityZone") or "1",
            "highAvailability": {"mode": "Disabled"},
            **sent,
            **shown_login(put),
            "backup": {
                "backupRetentionDays": 7,
                "geoRedundantBackup": "Disabled",
                **(sent.get("backup") or {}),
            },
            "network": {"publicNetworkAccess": access, **(sent.get("network") or {})},
            "fullyQualifiedDomainName": put.ref.name + HOST_SUFFIX,
        }
        return {"location": DISPLAY_NAMES[put.location], "properties": properties}

    def uses(self, resource: Resource) -> Iterable[str]:
        return [subnet.lower()] if (subnet := _subnet(resource.properties)) else []

    def start(self, put: Put, resource: Resource) -> float:
        resource.facts["deployment"] = put.origin.deployment
        if backups.is_restore(put.properties):
            backups.begin_restore(put, resource)
            return self.restore_seconds
        return super().start(put, resource)

    def finish(self, world: World, resource: Resource) -> None:
        apply_password(resource)
        backups.finish_restore(world, resource, (Administrator(), Database()))
        backups.note_moment(world, resource)
        if fault := world.faults.strike("server-settles-late", resource.ref.id):
            resource.facts["settling"] = True

            def settle() -> None:
                resource.facts["settling"] = False

            world.faults.postpone(fault, f"settling of {resource.ref.id}", settle)

    def view(self, world: World, resource: Resource) -> Json:
        body = super().view(world, resource)
        if resource.state is State.READY and _occupied(resource):
            body["properties"]["state"] = "Updating"
        if resource.state is not State.DELETING and resource.power is not Power.RUNNING:
            body["properties"]["state"] = resource.power.title()
        if earliest := backups.earliest_time(world, resource):
            body["properties"]["backup"] = body["properties"]["backup"] | {
                "earliestRestoreDate": timestamp(earliest)
            }
        return body

    def truth(self, resource: Resource) -> Json:
        return {key: value for key, value in resource.facts.items() if key not in backups.HIDDEN_FACTS}

    def admit_switch(self, world: World, resource: Resource, *, on: bool) -> None:
        name = resource.ref.name
        if on and (resource.power is not Power.STOPPED or resource.work):
            raise conflict("ServerIsNotStopped", f"The server '{name}' is not stopped, so it cannot start.")
        if not on and (resource.power is not Power.RUNNING or _occupied(resource)):
            raise conflict("ServerIsNotReady", f"The server '{name}' is not ready, so it cannot stop.")

    def switch_body(self, world: World, *, on: bool) -> Json:
        operation = f"{'Start' if on else 'Stop'}ServerManagementOperation"
        return {"operation": operation, "startTime": world.timestamp()}

    def finish_switch(self, world: World, resource: Resource, *, on: bool) -> None:
        where = id_with_location(resource.ref.id, resource.location)
        if on and (full := world.faults.strike("no-capacity", where, SERVER)):
            message = f"'{resource.location}' has no capacity to start the server."
            raise invalid(full.options["code"] or self.capacity_code, message)

    def admit_tags(self, resource: Resource) -> None:
        _refuse_stopped(resource)

    def admit_delete(self, world: World, resource: Resource) -> None:
        if resource.power is Power.STOPPED and world.faults.strike("stopped-server-stays", resource.ref.id):
            _refuse_stopped(resource)
        _refuse_busy(world, resource.ref.id, resource)

    def after_removal(self, world: World, resource: Resource) -> None:
        keep_subnet_in_use(world, resource, _subnet(resource.properties))


class _Child(_Postgres):
    tracked = False
    state_property = None
    create_seconds = update_seconds = delete_seconds = 15.0

    def admit(self, put: Put) -> None:
        _refuse_stopped(put.owner)
        _refuse_busy(put.world, put.ref.id, put.owner)

    def admit_read(self, world: World, ref: Ref) -> None:
        _refuse_stopped(world.resources.get(ref.parent_key))

    def admit_delete(self, world: World, resource: Resource) -> None:
        _refuse_stopped(resource.parent)
        _refuse_busy(world, resource.ref.id, resource.parent)

    def finish(self, world: World, resource: Resource) -> None:
        if resource.parent:
            backups.note_moment(world, resource.parent, resource)

    def after_removal(self, world: World, resource: Resource) -> None:
        self.finish(world, resource)


class Administrator(_Child):
    type = f"{SERVER}/administrators"
    name_pattern = GUID
    create_seconds = 30.0

    def validate(self, put: Put) -> None:
        check_one_of(
            put.properties.get("principalType"), ("User", "Group", "ServicePrincipal"), "principalType", _BAD
        )
        if not put.properties.get("principalName") or not put.properties.get("tenantId"):
            raise invalid("MissingRequiredParameter", "An administrator needs principalName and tenantId.")

    def admit(self, put: Put) -> None:
        server = put.owner
        _refuse_stopped(server)
        # dependsOn is not enough: the server is still settling when its own deployment moves on.
        alongside = put.origin.deployment and put.origin.deployment == server.facts["deployment"]
        unready = server.work or server.facts.get("settling")
        if alongside or unready or put.world.faults.strike("admin-race", put.ref.id):
            raise invalid(
                "AadAuthOperationCannotBePerformedWhenServerIsNotAccessible",
                f"Server '{server.ref.name}' is not in an accessible state to perform a Microsoft Entra "
                "authentication principal operation. Make sure that the server is in an accessible state.",
            )
        super().admit(put)
        if dig(server.properties, "authConfig", "activeDirectoryAuth") != "Enabled":
            raise invalid(
                "AadAuthIsNotEnabled", "Microsoft Entra authentication is not enabled on the server."
            )
        if put.properties["tenantId"] != put.world.tenant_id:
            raise invalid(
                "AadAuthTenantMismatch", f"'{put.properties['tenantId']}' is not the server's tenant."
            )
        name = put.properties["principalName"]
        others = [each for each in server.children_of(self.type) if each is not put.existing]
        listed = (each.properties["principalName"] for each in others)
        if name in (server.properties.get(LOGIN), *listed, *server.facts.get("unlisted", ())):
            message = f'Failed to create Microsoft Entra principal. Reason: role "{name}" already exists.'
            raise invalid("AadAuthPrincipalCreationFailed", message)

    def render(self, put: Put) -> Json:
        return {"properties": {**put.properties, "objectId": put.ref.name}}


class Database(_Child):
    type = f"{SERVER}/databases"
    restorable = True
    name_pattern = re.compile(r"[A-Za-z_][\w-]{0,62}", re.ASCII)

    def start(self, put: Put, resource: Resource) -> float:
        if not put.existing:
            admins = put.owner.children_of(Administrator.type)
            entra = any(admin.state is State.READY for admin in admins)
            owner = put.owner.properties.get(LOGIN) or ("azure_pg_admin" if entra else "azuresu")
            resource.facts = {"usable": owner != "azuresu", "owner": owner}
        return super().start(put, resource)


class Configuration(_Child):
    type = f"{SERVER}/configurations"

    def validate(self, put: Put) -> None:
        if not isinstance(put.properties.get("value"), str):
            raise invalid("MissingRequiredParameter", "A server parameter needs a 'value' that is a string.")
        check_one_of(put.properties.get("source"), ("user-override", "system-default"), "source", _BAD)

    def admit(self, put: Put) -> None:
        super().admit(put)
        resets = put.properties["source"] == "system-default" or put.kept("value")
        empty = put.ref.name.lower() == EXTENSIONS and not put.properties["value"] and not resets
        if empty and not put.world.faults.strike("empty-extensions-accepted", put.ref.id):
            raise invalid(
                "InvalidParameterValue", f"The value '' is not valid for the parameter {EXTENSIONS}."
            )

    def render(self, put: Put) -> Json:
        resets = put.existing and put.properties["source"] == "system-default"
        if resets and put.world.faults.strike("parameter-reset-ignored", put.ref.id):
            return {"properties": {name: put.kept(name) for name in ("value", "source")}}
        return super().render(put)


def default_extensions(ref: Ref) -> Json:
    properties = {"value": "", "defaultValue": "", "source": "system-default"}
    return {"id": ref.id, "name": ref.name, "type": Configuration.type, "properties": properties}
