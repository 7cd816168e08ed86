"""Whom an edit of a TenantApp, or of anything else that Tenants share, would reach, and in what order."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence

from tenant_operator.api.base import RING_LABEL
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import Updates
from tenant_operator.cli.manifests.overlay import Entry, NotVisible, Overlay
from tenant_operator.cli.output import count, span
from tenant_operator.cli.plan.forecast import Action, Forecast, Forecaster
from tenant_operator.cli.tenants import parse
from tenant_operator.core.upkeep.gate import ranker
from tenant_operator.model import life

_MOST_NAMED = 10


def deletion(entry: Entry, fleet: Sequence[Tenant]) -> Forecast:
    staying = [each for each in fleet if _names(each, entry)]
    tenants = count(len(staying), "Tenant")
    note = f"{tenants} would go on running unchanged, with no update until it is back."
    return Forecast(Action.NONE, "would go, which changes nothing in Azure", [note] if staying else [])


async def forecast(
    entry: Entry, overlay: Overlay, forecaster: Forecaster, fleet: Sequence[Tenant]
) -> Forecast:
    followers = (pair for pair in as_applied(overlay, fleet) if _names(pair[0], entry))
    return await reach(followers, overlay, forecaster, "would be released to")


async def reach(
    tenants: Iterable[tuple[Tenant, Tenant]], overlay: Overlay, forecaster: Forecaster, verb: str
) -> Forecast:
    reached, held, left_out, notes = [], defaultdict(list), [], Counter[str]()
    for tenant, before in tenants:
        rests = tenant.spec.paused or life.is_out(tenant.spec, tenant.status)
        if rests or tenant.metadata.deletion_timestamp or not tenant.status.applied:
            left_out.append(tenant)
            continue
        one = await forecaster.of(tenant, before)
        if one.action is Action.UPDATE:
            reached.append(tenant)
            notes.update(set(one.notes))
        elif one.action is not Action.NONE:
            held[one.summary.rpartition(": ")[2], one.notes[0]].append(tenant)
    if not (reached or held):
        return Forecast(Action.NONE, "would be accepted, and no running Tenant would change")
    lines = [line async for line in _order(overlay, reached)] if reached else []
    lines += [f"{_listed(them)} would wait with {why[0]}. {why[1]}" for why, them in held.items()]
    if held and reached:
        lines.append("The rings after theirs wait until those are fixed or paused.")
    if left_out:
        lines.append(
            f"Not waited for, since paused, out of service, deleted or still onboarding: {_listed(left_out)}."
        )
    common = sorted(notes.items(), key=lambda each: (-each[1], each[0]))
    lines += [note if n == len(reached) else f"For {count(n, 'Tenant')}: {note}" for note, n in common[:20]]
    summary = f"{verb} {count(len(reached), 'Tenant')}"
    if held:
        return Forecast(Action.WAIT, f"{summary}, and {sum(map(len, held.values()))} cannot take it", lines)
    return Forecast(Action.UPDATE, summary, lines)


def _names(tenant: Tenant, entry: Entry) -> bool:
    return (tenant.metadata.namespace, tenant.app_name) == (entry.namespace, entry.name)


def as_applied(overlay: Overlay, fleet: Sequence[Tenant]) -> Iterator[tuple[Tenant, Tenant]]:
    """Each as it would be once the files are applied, and as it is."""
    for stored in fleet:
        given = overlay.entries.get(("Tenant", stored.metadata.namespace, stored.metadata.name))
        tenant = given.tenant() if given else stored
        yield tenant, parse(given.stored) if given and given.stored else stored


async def _order(overlay: Overlay, tenants: Sequence[Tenant]) -> AsyncIterator[str]:
    for name in sorted({each.spec.class_name for each in tenants}):
        try:
            klass = await overlay.klass(name)
        except NotVisible:
            klass = None
        policy = klass.updates if klass else Updates()
        rank, rings = ranker(policy), defaultdict(list)
        for tenant in (each for each in tenants if each.spec.class_name == name):
            rings[rank(tenant.metadata.labels.get(RING_LABEL))].append(tenant)
        soak = f", with a soak of {span(policy.soak)} between rings" if policy.soak and len(rings) > 1 else ""
        yield f"In TenantClass {name}, {policy.max_concurrent} at a time{soak}:"
        for position, ring in enumerate(sorted(rings), 1):
            title = f"Ring {policy.rings[ring]}" if ring < len(policy.rings) else "No ring"
            yield f"{position}. {title}: {_listed(rings[ring])}"
        if policy.rings and 0 not in rings:
            yield f"Nothing changes for a Tenant in the ring {policy.rings[0]}, so that tries nothing first."


def _listed(tenants: Sequence[Tenant]) -> str:
    names = sorted(each.metadata.name for each in tenants)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
