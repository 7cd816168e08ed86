"""The PostgreSQL server's template. A field is written only when the spec changes that field."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tenant_operator.api.base import Json
from tenant_operator.api.status import LiveDatabase
from tenant_operator.blueprint import keep
from tenant_operator.blueprint.inputs import DEFAULT_VERSION, Inputs
from tenant_operator.blueprint.names import DATABASE_LOGIN, DATABASE_SUBNET
from tenant_operator.model import generated
from tenant_operator.model.actions import Attempt, Rendering
from tenant_operator.model.resource import Azure, NotYet, Resource, at, is_stopped, required, state_of
from tenant_operator.model.template import declare, parameter

_TIERS = {"B": "Burstable", "D": "GeneralPurpose"}
_READ_ONLY = (
    *("state", "fullyQualifiedDomainName", "minorVersion"),
    *("earliestRestoreDate", "privateEndpointConnections"),
    *("replicaCapacity", "replica", "replicationRole", "createMode", "sourceServerResourceId"),
    *("primaryEncryptionKeyStatus", "geoBackupEncryptionKeyStatus"),
)


def _power(sku: str) -> tuple[int, int]:
    """Cores, and the series by its memory for each."""
    found = re.match(r"Standard_([BDE])C?(\d+)", sku)
    return (int(found[2]), "BDE".index(found[1])) if found else (10_000, 0)


class _Field(NamedTuple):
    path: tuple[str, ...]
    measure: Callable[[Any], tuple[int, ...]]
    only_grows: bool = False
    """Azure cannot lower it, and raises the disk by itself."""

    def is_at_least(self, one: Any, other: Any) -> bool:
        return all(a >= b for a, b in zip(self.measure(one), self.measure(other), strict=True))


_FIELDS = {
    "sku": _Field(("sku", "name"), _power),
    "version": _Field(("properties", "version"), lambda version: (int(version),), only_grows=True),
    "storageGiB": _Field(("properties", "storage", "storageSizeGB"), lambda size: (size,), only_grows=True),
    "backupRetentionDays": _Field(("properties", "backup", "backupRetentionDays"), lambda days: (days,)),
    "highAvailability": _Field(
        ("properties", "highAvailability", "mode"), lambda mode: (mode != "Disabled", mode == "ZoneRedundant")
    ),
}


def claimed_version(inputs: Inputs) -> int:
    return inputs.site.database_version or DEFAULT_VERSION


def _asked(inputs: Inputs) -> Json:
    database = inputs.spec.database
    return {
        "sku": database.sku,
        "version": str(database.version or claimed_version(inputs)),
        "storageGiB": database.storage_gib,
        "backupRetentionDays": database.backup_retention_days,
        "highAvailability": database.high_availability.value,
    }


def settings(inputs: Inputs) -> dict[str, str]:
    return {name: str(value) for name, value in _asked(inputs).items()}


def _present(live: Json | None) -> Json:
    return {name: value for name, field in _FIELDS.items() if (value := at(live, *field.path)) is not None}


def _to_write(inputs: Inputs, attempt: Attempt, present: Json) -> Json:
    values = _asked(inputs)
    for name, has in present.items():
        grows = _FIELDS[name].is_at_least(values[name], has)
        # Where nobody knows whether the spec or a person has changed it, only growing is safe in both cases.
        changed = grows if attempt.changed is None else name in attempt.changed
        if attempt.served and not changed:
            values[name] = has
    return _within_reach(values, present)


def _within_reach(values: Json, present: Json) -> Json:
    """Those that Azure cannot lower stay as they are, and so do those that are not given."""
    fields = ((name, _FIELDS[name]) for name in present.keys() & values.keys())
    stay = (name for name, e in fields if e.only_grows and not e.is_at_least(values[name], present[name]))
    return present | values | {name: present[name] for name in stay}


def render(inputs: Inputs, azure: Azure, attempt: Attempt) -> Rendering | None:
    site, names = inputs.site, inputs.names
    live = keep.existing(azure, attempt, names.server)
    values = _to_write(inputs, attempt, present := _present(live))
    # Azure never shows the password, so it is sent whenever the step runs.
    password = generated.with_derived(inputs.spec, site.id, attempt.secrets).get(generated.PASSWORD)
    if attempt.served and values == present and not password:
        return None
    if live and is_stopped(live):
        raise NotYet("ServerNotReady", f"the server's state is {state_of(live)}", names.server)
    tenant_id = required(azure, names.identity)["properties"]["tenantId"]
    at_first = {
        "storage": {"autoGrow": "Enabled"},
        "authConfig": {"passwordAuth": "Disabled", "tenantId": tenant_id},
        "backup": {
            "geoRedundantBackup": "Enabled" if inputs.spec.database.geo_redundant_backup else "Disabled"
        },
        "network": {
            "delegatedSubnetResourceId": names.subnet(DATABASE_SUBNET),
            "privateDnsZoneArmResourceId": names.database_zone.id,
        },
    }
    ours: Json = {
        "authConfig": {"activeDirectoryAuth": "Enabled"},
        "network": {"publicNetworkAccess": "Disabled"},
    }
    if password:
        ours["authConfig"]["passwordAuth"] = "Enabled"
        ours |= {"administratorLogin": DATABASE_LOGIN, "administratorLoginPassword": parameter("password")}
    sku, properties = sized(live, values)
    declared = declare(
        names.server,
        location=site.location,
        tags=keep.tags_over(live, inputs.tags),
        sku=sku,
        **keep.identity_of(live),
        properties=keep.laid_over(at_first, properties, ours),
    )
    return Rendering([declared], {"password": password} if password else {})


def sized(live: Json | None, values: Json) -> tuple[Json, Json]:
    """Its sku and its properties, as they may be sent back, with these values."""
    ours = {
        "version": values["version"],
        "storage": {"storageSizeGB": values["storageGiB"]},
        "backup": {"backupRetentionDays": values["backupRetentionDays"]},
        "highAvailability": {"mode": values["highAvailability"]},
    }
    changing = {name for name, has in _present(live).items() if values[name] != has}
    # These go with the value that they were chosen for.
    stale = ["standbyAvailabilityZone"] * ("highAvailability" in changing)
    if "storageGiB" in changing and at(live, "properties", "storage", "type") != "PremiumV2_LRS":
        stale += ["tier", "iops"]
    if "version" in changing:
        ours["createMode"] = "Update"
    tier = _TIERS.get(values["sku"].partition("_")[2][:1], "MemoryOptimized")
    kept = keep.without(at(live, "properties"), *_READ_ONLY, *stale)
    return {"name": values["sku"], "tier": tier}, keep.laid_over(kept, ours)


def values_after(source: Json, copy: Json) -> Json:
    """The source's, as far as Azure can give them to its copy."""
    return _within_reach({"highAvailability": "Disabled"} | _present(source), _present(copy))


def live_size(inputs: Inputs, azure: Azure) -> LiveDatabase | None:
    has = _present(azure.get(inputs.names.server))
    if not has.keys() >= {"version", "storageGiB"}:
        return None
    return LiveDatabase(version=int(has["version"]), storage_gib=has["storageGiB"])


def differences(inputs: Inputs, azure: Azure) -> Iterator[str]:
    asked = _asked(inputs)
    for name, has in _present(azure.get(inputs.names.server)).items():
        if has != asked[name] and not (name == "storageGiB" and has > asked[name]):
            yield f"database.{name} is {has} in Azure, and {asked[name]} in the spec."


def ready(azure: Azure, resource: Resource) -> Resource:
    if (state := at(required(azure, resource), "properties", "state")) != "Ready":
        raise NotYet("ServerNotReady", f"the server's state is {state}", resource)
    return resource


def administrators(azure: Azure, parent: Resource) -> dict[str, Json]:
    """By object id."""
    if is_stopped(required(azure, parent)):
        raise NotYet("ServerNotReady", "the server is stopped", parent)
    listed = azure.listing(f"{parent.id}/administrators", parent.api_version) or []
    return {each["id"].rpartition("/")[2].lower(): each["properties"] for each in listed}


def one_by_one(children: Sequence[tuple[Resource, Json]]) -> Rendering:
    """A server does one thing at a time."""
    return Rendering(
        [
            declare(child, after=[children[index - 1][0]] if index else [], properties=properties)
            for index, (child, properties) in enumerate(children)
        ]
    )
