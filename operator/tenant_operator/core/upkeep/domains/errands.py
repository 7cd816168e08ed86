"""Sending one write for a domain. A late or repeated one is harmless, or is undone at the next look."""

from collections.abc import Mapping

from tenant_operator.api.base import Json
from tenant_operator.core import proofs
from tenant_operator.core.build import guard
from tenant_operator.core.ownership import evidence
from tenant_operator.core.reasons import DOUBTS
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Stop, Verdict
from tenant_operator.core.writes import ArmWrite
from tenant_operator.model.domains import Binding
from tenant_operator.model.resource import Resource

QUICK_TRIES = 8
"""After these, Azure keeps refusing or something keeps undoing it, and a resync's pace will do."""


def is_building(run: Run) -> bool:
    return any(each.operation or (each.step and not each.failed) for each in run.journal.records.values())


def change_hostnames(run: Run, key: str, changes: Mapping[str, Binding]) -> Verdict:
    """The list is replaced whole, so it must not be built on a read that lags behind our last write."""
    reads, journal, effects = run
    domains, last = proofs.domains_of(journal.blueprint), effects.memory.hostnames_sent_at
    if (last and reads.now < last + reads.timing.settle_time) or not domains.is_steady(reads):
        return None
    stop = send(run, key, "PATCH", domains.app, domains.patch(reads, changes))
    if is_sent(run, key):
        effects.memory.hostnames_sent_at = reads.at
    return stop


def is_sent(run: Run, key: str) -> bool:
    return any(isinstance(each, ArmWrite) and each.errand == key for each in run.effects.writes)


def send(run: Run, key: str, method: str, resource: Resource, body: Json | None = None) -> Verdict:
    """Unless it must wait. The caller looks again either way."""
    reads, journal, effects = run
    errand, status = journal.upkeep.start_errand(key), journal.status
    in_doubt = status.hold is not None and status.hold.reason in DOUBTS
    too_soon = any(time and time > reads.now for time in (errand.retry_at, status.quiet_at))
    if effects.writes or in_doubt or too_soon or is_building(run):
        return None
    if isinstance(stop := guard.hold_claim_and_verify(run), Stop):
        return stop
    if hold := evidence.check_marks(
        reads, journal.blueprint, [proofs.domains_of(journal.blueprint).app, resource]
    ):
        return hold
    pause = reads.timing.resync_period if errand.attempts >= QUICK_TRIES else reads.timing.poll_interval
    journal.upkeep.count_try(key, pause.total_seconds())
    effects.writes.append(ArmWrite(method, resource, effects.send_by, None, body, errand=key))
    return None
