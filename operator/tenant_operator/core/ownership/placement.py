"""Where a new environment goes."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import partial

from tenant_operator.api.status import (
    TenantStatus,
)
from tenant_operator.api.tenant import TenantSpec
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.core.journal.journal import MOST_REFUSALS
from tenant_operator.core.observed import Query, Source, Unreadable
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Missing
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import cell
from tenant_operator.model.zone import Spot, Zone, spot_of


def allows(klass: TenantClassSpec, namespace: str) -> bool:
    return any(fnmatchcase(namespace, glob) for glob in klass.allowed_namespaces)


def allowed_class(reads: Reads) -> TenantClassSpec | Hold:
    klass = reads.usable_class()
    if isinstance(klass, Hold) or allows(klass, reads.meta.namespace):
        return klass
    return Hold(
        Missing.NAMESPACE_NOT_ALLOWED,
        f"TenantClass {reads.spec.class_name} does not allow the namespace {reads.meta.namespace}. "
        "Add it to the class's allowedNamespaces.",
    )


def _of_its_kind(klass: TenantClassSpec, spec: TenantSpec) -> list[Placement]:
    return [each for each in klass.placements if bool(each.shared) == spec.is_shared]


def no_room(klass: TenantClassSpec, spec: TenantSpec) -> str:
    if not _of_its_kind(klass, spec):
        kind, other = ("cell", "Dedicated") if spec.is_shared else ("dedicated placement", "Shared")
        return f"TenantClass {spec.class_name} has no {kind}. Add one, or set spec.isolation to {other}."
    kind, region = "cell" if spec.is_shared else "placement", f" in {spec.location}" if spec.location else ""
    if (
        not any(spec.location in (None, each.location) for each in _of_its_kind(klass, spec))
        and spec.is_shared
    ):
        return f"TenantClass {spec.class_name} has no cell{region}. Add one, or change spec.location."
    return (
        f"TenantClass {spec.class_name} has no {kind} with room{region}. Retained environments count. "
        f"Add a {kind} or raise maxTenants."
    )


def emptiest_first(klass: TenantClassSpec, spec: TenantSpec, counts: Mapping[Spot, int]) -> list[Placement]:
    fitting = (each for each in _of_its_kind(klass, spec) if spec.location in (None, each.location))
    roomy = (each for each in fitting if counts.get(spot_of(each), 0) < each.max_tenants)
    return sorted(roomy, key=lambda each: counts.get(spot_of(each), 0))


def candidates(reads: Reads, status: TenantStatus, klass: TenantClassSpec, zone: Zone) -> list[Placement]:
    """One that has lately refused a Tenant goes last. It may still do, as for another size of server."""
    known = status.environment
    counts = zone.counts(reads.peers.placed(klass.dns_zone_id), without=known.id if known else "")
    tried = {spot_of(each) for each in status.refusals or ()}
    avoided = reads.peers.refused_since(reads.now - reads.timing.avoid_period)
    fitting = emptiest_first(klass, reads.spec, counts)
    return sorted(fitting, key=lambda each: (spot_of(each) in tried, spot_of(each) in avoided))


def choose(reads: Reads, status: TenantStatus, klass: TenantClassSpec, zone: Zone) -> Placement | Hold:
    """The best that we can read. A claim in a subscription that we cannot read could never be released."""
    holds = []
    for each in candidates(reads, status, klass, zone):
        if (hold := _check_usable(reads, each, klass)) is None:
            return each
        holds.append(hold)
    return holds[0] if holds else Hold(Missing.NO_CAPACITY, no_room(klass, reads.spec))


def _check_usable(reads: Reads, placement: Placement, klass: TenantClassSpec) -> Hold | None:
    """A wrong id in a cell would otherwise show only once each Tenant had built its database."""
    cannot, what = f"Placement {placement.name} cannot be used", f"subscription {placement.subscription_id}"
    read = partial(reads.get, shared=True)
    try:
        reads.ask(Source.SUBSCRIPTION, placement.subscription_id)
        if shared := cell.pinned(placement):
            reads.observed.gather(*(Query(Source.SHARED, *each) for each in cell.resources_of(shared)))
        what, zone_name = "a resource that it names", klass.dns_zone_id.rpartition("/")[2]
        faults = (
            cell.faults(read, placement, zone_name) if shared else cell.attachment_faults(read, placement)
        )
        fault = next(faults, None)
    except Unreadable as problem:
        if not problem.denied:
            raise
        advice = "Correct its id, give the operator its role there, or close it."
        return Hold(Missing.ACCESS_DENIED, f"{cannot}: {what} answers {problem.error.code}. {advice}")
    advice = "Fix that, correct the class, or close the placement."
    return Hold(Missing.PLACEMENT_UNUSABLE, f"{cannot}: {fault}. {advice}") if fault else None


def has_another(reads: Reads, status: TenantStatus) -> bool:
    """Whether a Tenant that failed for its placement has been cleaned up, and has another left to try."""
    failure, refusals, klass = status.failure, status.refusals or (), reads.klass
    if not (failure and klass) or status.environment or reads.spec.paused:
        return False
    if not (0 < len(refusals) < MOST_REFUSALS and refusals[-1].time == failure.time):
        return False
    zone = reads.zone(klass.dns_zone_id)
    left = set(map(spot_of, candidates(reads, status, klass, zone) if zone else ()))
    return bool(left - set(map(spot_of, refusals)))
