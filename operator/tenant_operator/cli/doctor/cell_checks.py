"""What `doctor` asks Azure about what a placement names: its cell, or its security group and route table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from ipaddress import ip_network

from tenant_operator.api.base import Json
from tenant_operator.api.status.environment import PinnedCell
from tenant_operator.api.tenant import App
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.cli.doctor.class_checks import ClassChecks
from tenant_operator.cli.doctor.results import Check, Result, Verdict
from tenant_operator.cli.output import count
from tenant_operator.model import cell
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import APP_API, PRIVATE_DNS_API, Resource, at
from tenant_operator.model.zone import spot_of, spots_of_zone

_RESERVED_ADDRESSES, _ADDRESSES_A_SERVER = 5, 4
_REPLICAS = {27: 70, 26: 230, 25: 550, 24: 1190, 23: 2470}
"""By the prefix length of the apps' subnet."""
_MOST_HOSTNAMES = 150
"""Azure states no limit. One user's new hostnames got no certificate beyond about this many."""
_RENEW_WITHIN = timedelta(days=30)
_JOIN_ZONE = "Microsoft.Network/privateDnsZones/join/action"


def of_placement(checks: ClassChecks, placement: Placement, subject: str) -> Iterator[Check]:
    if cell.attached(placement):
        yield Check("subnets", subject, partial(_attached, checks, placement))
    if pinned := cell.pinned(placement):
        found = _Cell(checks, placement, pinned)
        yield Check("cell", subject, found.soundness)
        yield Check("room", subject, found.room)


def of_unlisted(checks: ClassChecks, classes: Iterable[TenantClassSpec]) -> Iterator[Check]:
    """Cells that tenants of the zone live in, and that no class has. The claims still have their ids."""
    listed, residents = spots_of_zone(checks.klass.dns_zone_id, classes), defaultdict(list)
    for claim in checks.claims:
        if claim.cell and spot_of(claim) not in listed:
            residents[spot_of(claim)].append(claim)
    for claims in residents.values():
        first = claims[0]
        assert first.cell is not None
        place = {"name": first.placement, "subscriptionId": first.subscription, "location": first.location}
        placement = Placement.model_validate(place | {"shared": first.cell.to_json()})
        subject = f"Unlisted cell {cell.environment_of(first.cell).name}"
        yield Check("unlisted", subject, partial(_unlisted, first.cell, claims))
        yield Check("cell", subject, _Cell(checks, placement, first.cell).soundness)


async def _unlisted(pinned: PinnedCell, claims: Sequence[Claim]) -> Verdict:
    return Result.WARN, (
        f"No class here has {pinned.environment_id}, but it holds {_named(claims)}. Do not delete it. "
        "Put its placement back, with maxTenants 0 if it is to take no other tenant."
    )


def _named(claims: Sequence[Claim]) -> str:
    names = sorted(f"{each.namespace}/{each.name}" for each in claims)
    return f"{count(len(names), 'tenant')} ({', '.join(names[:3])}{', …' if names[3:] else ''})"


async def _attached(checks: ClassChecks, placement: Placement) -> Verdict:
    resources = cell.attached(placement).values()
    inside = (e for e in resources if e.id.split("/")[2].lower() == placement.subscription_id.lower())
    bodies = {each: await checks.arm.get(each) for each in inside}
    if faults := list(cell.attachment_faults(bodies.get, placement)):
        return Result.FAIL, f"The placement cannot be used: {'; '.join(faults)}."
    for each in resources:
        result, message = await checks.rights(each.id, [f"{each.type}/join/action"], "subscription")
        if result is not Result.OK:
            return result, message
    return Result.OK, f"New subnets get {' and '.join(each.name for each in resources)}."


class _Cell:
    def __init__(self, checks: ClassChecks, placement: Placement, pinned: PinnedCell) -> None:
        self._class, self._placement, self._cell = checks, placement, pinned
        self._bodies: dict[str, Json | None] = {}
        self._is_usable = False

    def _get(self, resource: Resource) -> Json | None:
        return self._bodies[resource.id]

    async def soundness(self) -> Verdict:
        for each in cell.resources_of(self._cell):
            self._bodies[each.id] = await self._class.arm.get(each)
        zone_name = self._class.klass.dns_zone_id.rpartition("/")[2]
        if faults := list(cell.faults(self._get, self._placement, zone_name)) or await self._zone_faults():
            return Result.FAIL, f"No tenant can work in it: {'; '.join(faults)}."
        self._is_usable = True
        cautions = list(self._cautions())
        if lock := await self._class.lock_over(self._cell.environment_id):
            cautions.append(
                f"The lock {lock} would keep tenants' certificates from being deleted. Remove it."
            )
        if cautions:
            return Result.WARN, " ".join(cautions)
        certificate = (
            "its wildcard certificate" if self._cell.certificate_id else "a managed certificate each"
        )
        return (
            Result.OK,
            f"Its parts fit together, and tenants get {certificate}. Its apps can reach each other.",
        )

    async def _zone_faults(self) -> list[str]:
        network, faults = cell.network_of(self._cell.database_subnet_id), []
        for zone in (self._cell.database_zone_id, self._cell.blob_zone_id):
            links = await self._class.arm.list(
                f"{zone}/virtualNetworkLinks", {"api-version": PRIVATE_DNS_API}
            )
            linked = (str(at(each, "properties", "virtualNetwork", "id")).lower() for each in links or ())
            if network.id.lower() not in linked:
                faults.append(f"the zone {zone.rpartition('/')[2]} is not linked to {network.name}")
            if await self._class.lacking(zone, [_JOIN_ZONE]):
                faults.append(f"the operator lacks {_JOIN_ZONE} on {zone}")
        return faults

    def _cautions(self) -> Iterator[str]:
        certificate = self._bodies[self._cell.certificate_id] if self._cell.certificate_id else None
        if text := at(certificate, "properties", "expirationDate"):
            end = datetime.fromisoformat(text).replace(tzinfo=UTC)
            if end < datetime.now(UTC) + _RENEW_WITHIN:
                yield f"The wildcard certificate ends on {end:%Y-%m-%d}. Upload a new one under its name."
        if others := [each for each in self._class.claims_in(self._placement) if each.cell != self._cell]:
            ids = {id for each in others if each.cell for id in each.cell.to_json().values()}
            if former := ", ".join(sorted(ids - set(self._cell.to_json().values()))):
                yield f"The placement no longer names {former}. Keep that for {_named(others)}."
        logs = at(
            self._bodies[self._cell.environment_id], "properties", "appLogsConfiguration", "destination"
        )
        if self._class.klass.logs and logs in (None, "", "none"):
            yield "The class's logs do not reach a cell, and its managed environment sends its logs nowhere."

    async def room(self) -> Verdict:
        if not self._is_usable:
            return Result.SKIP, "The cell must be fixed first."
        most, app = self._placement.max_tenants, App()
        to_come, room = max(0, most - len(self._class.claims_in(self._placement))), self._room_in_subnets()
        if short := [f"{what} has room for {number}" for what, number in room.items() if number < most]:
            return Result.FAIL, f"maxTenants is {most}, but {' and '.join(short)}. Lower it, and add a cell."
        usages = await self._class.arm.list(f"{self._cell.environment_id}/usages", {"api-version": APP_API})
        cores = (e for e in usages or () if at(e, "name", "value") == "ManagedEnvironmentConsumptionCores")
        if (usage := next(cores, None)) is None:
            return Result.WARN, "Azure reports no quota of the environment's consumption cores."
        free, needed = usage["limit"] - usage["currentValue"], to_come * app.cpu * app.min_replicas
        said = (
            f"maxTenants {most} leaves {to_come} to come, who need {needed:g} of {free:g} free cores at rest"
        )
        advice = "Raise the environment's quota, or lower maxTenants."
        if free < needed:
            return Result.FAIL, f"{said}. {advice}"
        if free < needed * app.max_replicas:
            busy = f"{needed * app.max_replicas:g} with all their replicas. Past the quota, apps stop scaling"
            return Result.WARN, f"{said}, and {busy}. {advice}"
        if most > _MOST_HOSTNAMES:
            return (
                Result.WARN,
                f"{said}. An environment may not bind more than about {_MOST_HOSTNAMES} hostnames.",
            )
        return Result.OK, f"{said}. The subnets have room for {min(room.values())} tenants."

    def _room_in_subnets(self) -> dict[str, int]:
        """In tenants with every default."""
        network = self._bodies[cell.network_of(self._cell.database_subnet_id).id]
        subnets = {each["id"].lower(): each["properties"] for each in at(network, "properties", "subnets")}

        def length(id: str) -> int:
            properties = subnets[id.lower()]
            return ip_network(properties.get("addressPrefix") or properties["addressPrefixes"][0]).prefixlen

        def addresses(id: str) -> int:
            return (1 << 32 - length(id)) - _RESERVED_ADDRESSES

        environment = self._bodies[self._cell.environment_id]
        apps = length(at(environment, "properties", "vnetConfiguration", "infrastructureSubnetId"))
        return {
            "the database subnet": addresses(self._cell.database_subnet_id) // _ADDRESSES_A_SERVER,
            "the endpoint subnet": addresses(self._cell.endpoint_subnet_id),
            "the apps' subnet": _REPLICAS.get(max(apps, min(_REPLICAS)), 0) // App().max_replicas,
        }
