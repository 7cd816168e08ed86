"""What an environment's group holds besides the environment, and what a cleanup would make of it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from tenant_operator.api.base import Json
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.model import disposable
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import GROUP_API, Resource, at
from tenant_operator.model.topics import TOPIC, TOPIC_API, goes_with


class Disposables(NamedTuple):
    klass: TenantClassSpec | None
    pinned: str = ""

    @classmethod
    def of_retained(cls, claim: Claim, zone_id: str, classes: Mapping[str, TenantClassSpec]) -> "Disposables":
        """Its own class decides, if that is known. Else the pin does, and what all the zone's allow."""
        zonal = {name: each for name, each in classes.items() if each.dns_zone_id.lower() == zone_id.lower()}
        if own := next(
            (each for name, each in zonal.items() if disposable.is_of(claim.disposable, name)), None
        ):
            return cls(own)
        agreed = len({frozenset(each.cleanup.disposable_resource_types) for each in zonal.values()}) == 1
        return cls(next(iter(zonal.values())) if agreed else None, claim.disposable)

    def covers(self, kind: str) -> bool:
        listed = self.klass.cleanup.disposable_resource_types if self.klass else ()
        return kind.lower() in map(str.lower, listed) or disposable.covers(self.pinned, kind)

    def why(self, kind: str) -> str | None:
        return "foreign, but disposable" if self.covers(kind) else None


class Stranger(NamedTuple):
    id: str
    type: str
    name: str
    goes: str | None
    """Why a cleanup deletes it all the same. None for one that stops a cleanup."""

    @property
    def label(self) -> str:
        return f"{self.type}/{self.name}"


async def strangers_in(arm: Arm, blueprint: Blueprint, disposables: Disposables) -> list[Stranger]:
    listed = await arm.list(f"{blueprint.site.group.id}/resources", {"api-version": GROUP_API}) or []
    return [
        Stranger(
            each["id"], each["type"], each["name"], await _why_it_goes(arm, blueprint, disposables, each)
        )
        for each in listed
        if not blueprint.names(each["id"])
    ]


async def _why_it_goes(arm: Arm, blueprint: Blueprint, disposables: Disposables, entry: Json) -> str | None:
    topic = await arm.get(Resource(entry["id"], TOPIC_API)) if entry["type"].lower() == TOPIC else None
    if topic is None or not goes_with(blueprint, topic):
        return disposables.why(entry["type"])
    source = at(topic, "properties", "source").lower()
    return f"goes with the {next(_noun(each) for each in blueprint.resources if each.id.lower() == source)}"


def _noun(resource: Resource) -> str:
    """Its type in words: one of `flexibleServers` is a flexible server."""
    return re.sub("(?=[A-Z])", " ", resource.type.rpartition("/")[2]).lower().removesuffix("s")
