"""Public DNS zones and record sets: the one thing in ARM that can be compared and swapped."""

import re
from collections.abc import Iterable, Mapping

from tenant_sandbox.azure.ids import Ref
from tenant_sandbox.azure.kinds.base import Kind, Put, check_between, create_unchecked
from tenant_sandbox.azure.messages import Json, Refusal
from tenant_sandbox.azure.rules.tags import DNS_TAGS, GENERAL_TAGS, TagLimits
from tenant_sandbox.azure.state.records import AZURE
from tenant_sandbox.azure.state.resources import Resource
from tenant_sandbox.azure.state.world import World

ZONE = "Microsoft.Network/dnszones"
_VERSIONS = ("2018-05-01", "2023-07-01-preview")
_METADATA_KEY = re.compile(r"\w+", re.ASCII)
_NAME_SERVER = "ns1-01.azure-dns.invalid."
_DATA = {
    "A": "ARecords",
    "AAAA": "AAAARecords",
    "CAA": "caaRecords",
    "CNAME": "CNAMERecord",
    "MX": "MXRecords",
    "NS": "NSRecords",
    "PTR": "PTRRecords",
    "SOA": "SOARecord",
    "SRV": "SRVRecords",
    "TXT": "TXTRecords",
}


def _refusal(status: int, code: str, message: str) -> Refusal:
    return Refusal(status, code, message, bare=True)


def _check_metadata(metadata: Json, limits: TagLimits) -> None:
    if len(metadata) > limits.count:
        message = f"The record set has {len(metadata)} metadata entries, and can have at most {limits.count}."
        raise _refusal(400, "BadRequest", message)
    for key, value in metadata.items():
        if len(key) > limits.longest_name:
            raise _refusal(400, "BadRequest", f"A metadata key is over {limits.longest_name} characters.")
        if not isinstance(value, str) or len(value) > 256:
            raise _refusal(400, "BadRequest", f"Metadata '{key}' must be a string of at most 256 characters.")


def _count(zone: Resource) -> int:
    return int(zone.facts.get("recordSets", 0))


class Zone(Kind):
    type = ZONE
    versions = _VERSIONS
    is_global = True
    state_property = None

    def tag_limits(self, world: World, ref: Ref) -> TagLimits:
        return DNS_TAGS

    def render(self, put: Put) -> Json:
        limit = put.properties.get("maxNumberOfRecordSets") or put.kept("maxNumberOfRecordSets") or 10000
        properties = {"maxNumberOfRecordSets": limit, "nameServers": [_NAME_SERVER], "zoneType": "Public"}
        return {"etag": put.world.random_guid(), "properties": properties}

    def uses(self, resource: Resource) -> Iterable[str]:
        return [f"zone {resource.ref.name.lower()}"]

    def finish(self, world: World, resource: Resource) -> None:
        if not resource.facts:
            resource.facts = {"recordSets": 2}
            for type, data in (("NS", [{"nsdname": _NAME_SERVER}]), ("SOA", {"host": _NAME_SERVER})):
                properties = {"fqdn": f"{resource.ref.name}.", "TTL": 3600, _DATA[type]: data}
                spec = {"etag": world.random_guid(), "properties": properties}
                create_unchecked(world, f"{resource.ref.id}/{type}/@", spec, AZURE, RECORD_SETS[type])

    def view(self, world: World, resource: Resource) -> Json:
        return {
            **resource.body,
            "properties": {**resource.properties, "numberOfRecordSets": _count(resource)},
        }


class RecordSet(Kind):
    versions = _VERSIONS
    tracked = False
    conditional = True
    state_property = None
    name_pattern = re.compile(r"@|(\*|[\w-]{1,63})(\.[\w-]{1,63})*", re.ASCII)
    name_code = "BadRequest"

    def __init__(self, record_type: str) -> None:
        self.record_type = record_type
        self.type = f"{ZONE}/{record_type}"

    def tag_limits(self, world: World, ref: Ref) -> TagLimits:
        roomy = self.record_type in ("TXT", "CNAME") and world.faults.aimed_at("roomy-dns-tags", ref.id)
        return GENERAL_TAGS if roomy else DNS_TAGS

    def _sent(self, put: Put) -> Json:
        """The provider reads property names in any case, and answers in its own."""
        return {name.lower(): value for name, value in put.properties.items()}

    def validate(self, put: Put) -> None:
        sent = self._sent(put)
        if sent.get("ttl") is None:
            raise _refusal(400, "BadRequest", "The record set needs a TTL.")
        check_between(sent["ttl"], 0, 2**31 - 1, "TTL", "BadRequest")
        for type, name in _DATA.items():
            if type != self.record_type and sent.get(name.lower()):
                raise _refusal(400, "BadRequest", f"A {self.record_type} record set cannot hold '{name}'.")
        for record in sent.get("txtrecords") or ():
            if not isinstance(record["value"], list) or any(len(text) > 255 for text in record["value"]):
                raise _refusal(
                    400, "BadRequest", "A TXT value is a list of strings of at most 255 characters."
                )
        if self.record_type == "CNAME" and (put.ref.name == "@" or not sent["cnamerecord"]["cname"]):
            raise _refusal(400, "BadRequest", "A CNAME needs a target, and cannot be at the zone's apex.")
        _check_metadata(sent.get("metadata") or {}, self.tag_limits(put.world, put.ref))
        if len(put.ref.name) + len(put.ref.names[0]) >= 253:
            raise _refusal(400, "BadRequest", "The domain name is over 253 characters.")

    def admit(self, put: Put) -> None:
        if put.existing:
            return
        zone, name = put.owner, put.ref.name.lower()
        rivals = [type for type in _DATA if type != "CNAME"] if self.record_type == "CNAME" else ["CNAME"]
        if any(f"{zone.ref.key}/{type.lower()}/{name}" in zone.children for type in rivals):
            message = f"A CNAME record set cannot share the name '{name}' with a record set of another type."
            raise _refusal(409, "Conflict", message)
        if _count(zone) >= (limit := zone.properties["maxNumberOfRecordSets"]):
            raise _refusal(
                400, "RecordSetLimitExceeded", f"The zone has reached its limit of {limit} record sets."
            )

    def render(self, put: Put) -> Json:
        sent, data = self._sent(put), _DATA[self.record_type]
        prefix = "" if put.ref.name == "@" else f"{put.ref.name}."
        properties = {
            "fqdn": f"{prefix}{put.ref.names[0]}.",
            "TTL": sent["ttl"],
            data: sent.get(data.lower(), []),
        }
        if metadata := sent.get("metadata"):
            kept = 128 if put.world.faults.strike("dns-metadata-cut", put.ref.id) else None
            properties["metadata"] = {
                key: text[:kept] for key, text in metadata.items() if _METADATA_KEY.fullmatch(key)
            }
        id = f"{put.ref.scope}/providers/{ZONE}/{put.ref.names[0]}/{self.record_type}/{put.ref.name}"
        return {"id": id, "etag": put.world.random_guid(), "properties": properties}

    def start(self, put: Put, resource: Resource) -> float:
        if not put.existing:
            put.owner.facts = {"recordSets": _count(put.owner) + 1}
        return 0

    def admit_delete(self, world: World, resource: Resource) -> None:
        if resource.ref.name == "@" and self.record_type in ("NS", "SOA"):
            raise _refusal(400, "BadRequest", "The zone's own NS and SOA record sets cannot be deleted.")

    def after_removal(self, world: World, resource: Resource) -> None:
        if zone := resource.parent:
            zone.facts = {"recordSets": _count(zone) - 1}

    def missing_error(self, ref: Ref) -> Refusal:
        return _refusal(
            404,
            "NotFound",
            f"The resource record '{ref.name}' does not exist in resource group '{ref.group}' "
            f"of subscription '{ref.subscription}'.",
        )


RECORD_SETS = {type: RecordSet(type) for type in _DATA}


def check_conditions(world: World, ref: Ref, existing: Resource | None, headers: Mapping[str, str]) -> None:
    if world.faults.strike("dns-conditions-ignored", ref.id):
        return
    if existing and headers.get("if-none-match") == "*":
        message = f"The Record set {ref.name} exists already and hence cannot be created again."
        raise _refusal(412, "PreconditionFailed", message)
    wanted = headers.get("if-match")
    if wanted is not None and not (existing and wanted.strip('"') in ("*", existing.body["etag"])):
        raise _refusal(
            412, "PreconditionFailed", f"The Record set {ref.name} has been modified (etag mismatch)."
        )
