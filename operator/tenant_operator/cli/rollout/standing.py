"""How each Tenant, and each class, stands in a rollout."""

from collections.abc import Sequence
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from tenant_operator.api.base import RING_LABEL
from tenant_operator.api.status.rollout import NEED_A_PERSON, WaitingReason
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClass
from tenant_operator.cli import catalogues
from tenant_operator.cli.tenants import key, outline, true_condition
from tenant_operator.core.peers import Peer, extensions_seen
from tenant_operator.core.reasons import Missing
from tenant_operator.model import life, redeploy

UNUSABLE_SPEC = (
    Missing.SEED_CHANGED,
    Missing.REVISION_LOWERED,
    Missing.SECRET_NOT_FOUND,
    Missing.TOO_LARGE,
    Missing.APP_NOT_FOUND,
    Missing.APP_MISMATCH,
    Missing.LIMIT_EXCEEDED,
    Missing.EXTENSION_INVALID,
    Missing.EXTENSION_MISMATCH,
)
"""Such a spec does not get as far as the gate, so there is no wait to skip."""
_HOLD_A_READY_ONE = Missing.APP_NOT_FOUND, Missing.EXTENSION_INVALID


class State(StrEnum):
    """In the order in which they are shown."""

    FAILED = "failed"
    RUNNING = "running"
    WAITING = "waiting"
    NEEDS_INTERVENTION = "needs intervention"
    PAUSED = "paused"
    OUT_OF_SERVICE = "out of service"
    BEHIND = "behind"
    UPDATED = "updated"
    ONBOARDING = "onboarding"
    DELETING = "deleting"


class Outcome(StrEnum):
    COMPLETE = "complete"
    IN_PROGRESS = "in progress"
    HALTED = "halted"


class Standing(NamedTuple):
    tenant: Tenant
    state: State
    behind: tuple[str, ...]
    reason: str | None = None
    waiting_for: str | None = None
    halts: bool = False
    """Nothing more happens to it until a person acts."""


def behind_class(tenant: Tenant, klass: TenantClass | None) -> tuple[str, ...]:
    """Worked out here if possible, since a Ready Tenant learns of an edit only at its next pass."""
    if klass is None or klass.spec.unknown_choice() or not tenant.status.applied:
        return tenant.status.behind_class or ()
    blueprint = outline(tenant)
    return redeploy.behind_class(blueprint, tenant.status.stages, klass.spec)


def _has_yet_to_see_extensions(tenant: Tenant, klass: TenantClass | None) -> bool:
    if klass is None or (seen := extensions_seen(tenant)) is None:
        return False
    return catalogues.is_unjudged(klass) or seen != catalogues.as_judged(klass).revision


def standing_of(tenant: Tenant, klass: TenantClass | None) -> Standing:
    status, peer, behind = tenant.status, Peer.of(tenant), behind_class(tenant, klass)
    peer = peer.facing(tenant.release.latest) if peer and tenant.release else peer
    stalled = true_condition(tenant, "Stalled")
    edited = status.observed_generation != tenant.metadata.generation or bool(
        peer and peer.follows and tenant.release and tenant.release.latest not in (None, peer.follows.seen)
    )
    if _has_yet_to_see_extensions(tenant, klass):
        edited, peer = True, replace(peer, unseen=True) if peer else Peer.yet_to_look(key(tenant), None)
    if tenant.metadata.deletion_timestamp:
        return Standing(tenant, State.DELETING, ())
    if tenant.spec.paused:
        return Standing(tenant, State.PAUSED, behind)
    if life.is_out(tenant.spec, status):
        return Standing(tenant, State.OUT_OF_SERVICE, behind, status.phase)
    if peer and peer.unseen and (edited or not stalled):
        return Standing(tenant, State.WAITING, behind, "Operator")
    if peer and peer.given_up and status.failure:
        return Standing(tenant, State.FAILED, behind, status.failure.reason, halts=True)
    if stalled and status.applied and stalled.reason in UNUSABLE_SPEC:
        return Standing(tenant, State.WAITING, behind, stalled.reason, halts=True)
    if status.applied and status.hold and status.hold.reason in _HOLD_A_READY_ONE:
        return Standing(tenant, State.WAITING, behind, status.hold.reason, halts=True)
    if peer and (peer.pending or peer.set_aside):
        update = peer.update
        started = update is not None and update.started_at is not None
        reason, holder = (update.waiting_reason, update.waiting_for) if update else (None, None)
        if stalled and (status.hold and status.hold.reason) == stalled.reason:
            reason, holder = stalled.reason, None
        reason = reason or (status.hold.reason if status.hold else None)
        halts = reason in NEED_A_PERSON or (stalled is not None and reason == stalled.reason)
        return Standing(tenant, State.RUNNING if started else State.WAITING, behind, reason, holder, halts)
    if not status.applied and (doubt := true_condition(tenant, "NeedsIntervention")):
        return Standing(tenant, State.NEEDS_INTERVENTION, (), doubt.reason)
    if not status.applied:
        return Standing(tenant, State.ONBOARDING, (), stalled.reason if stalled else None)
    if status.proven and status.proven.down_at:
        return Standing(tenant, State.FAILED, behind, WaitingReason.MISSED_PROBE, halts=True)
    return Standing(tenant, State.BEHIND if behind else State.UPDATED, behind)


def ring_of(tenant: Tenant, klass: TenantClass | None) -> str | None:
    """None for the last ring, which also takes a label that the class does not list."""
    label = tenant.metadata.labels.get(RING_LABEL)
    return label if klass is None or label in klass.spec.updates.rings else None


def outcome_of(standings: Sequence[Standing]) -> Outcome:
    # A Tenant that is trying again may lift what the others wait for.
    trying = any(each.state is State.RUNNING and not each.halts for each in standings)
    halting = (each for each in standings if each.halts)
    if any(not (trying and each.state is State.WAITING and each.reason in NEED_A_PERSON) for each in halting):
        return Outcome.HALTED
    busy = any(each.state in (State.RUNNING, State.WAITING) for each in standings)
    return Outcome.IN_PROGRESS if busy else Outcome.COMPLETE
