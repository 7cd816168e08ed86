"""Judging a Tenant's TenantRestores. A refusal is stored on the object, and is final."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from tenant_operator.api.restore import TenantRestore, TenantRestoreSpec
from tenant_operator.api.status import TenantStatus
from tenant_operator.api.status.life import Life, Progress, State
from tenant_operator.api.tenant import Tenant
from tenant_operator.core.applied import Versions
from tenant_operator.core.build import guard
from tenant_operator.core.life import orders
from tenant_operator.core.reasons import Restored
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Stop, Verdict
from tenant_operator.model import life
from tenant_operator.model.claim import Claim

LONGEST_NOTICE = timedelta(hours=24)
_CLOCK = "%Y-%m-%dT%H:%M:%SZ"

Refusal = tuple[Restored, str]


def _fresh(every: Iterable[TenantRestore], record: Life) -> list[TenantRestore]:
    """Those that have neither begun nor ended."""
    return [e for e in every if not e.status.finished_at and life.key_of(e.spec) not in (record.tried or ())]


def was_refused(run: Run, key: str) -> bool:
    same = [each for each in run.reads.restores if life.key_of(each.spec) == key]
    return bool(same) and all(each.status.finished_at for each in same)


def refusal(run: Run, restore: TenantRestore) -> Refusal | None:
    reads, journal, _ = run
    if journal.status.environment and not journal.is_claimed:
        return Restored.TENANT_NOT_SERVED, f"Tenant {reads.meta.name} does not hold its environment's claim."
    created = restore.metadata.creation_timestamp
    return refusal_of(reads.tenant, journal.status, restore.spec, reads.restores, reads.now, created)


def refusal_of(
    tenant: Tenant,
    status: TenantStatus,
    spec: TenantRestoreSpec,
    every: Iterable[TenantRestore],
    now: datetime,
    created: datetime | None = None,
) -> Refusal | None:
    """As far as that needs nothing of Azure. `every` are the Tenant's TenantRestores."""
    name, known, record = f"Tenant {tenant.metadata.name}", status.environment, life.of_status(status)
    if tenant.metadata.deletion_timestamp or (known and status.cleanup):
        return Restored.TENANT_DELETING, f"{name} is being deleted."
    if state := next((e for e in (tenant.spec.state, record.state) if e not in (None, State.ACTIVE)), None):
        return Restored.TENANT_NOT_ACTIVE, f"{name} is {state}. Make it Active first."
    if not (known and known.served):
        return Restored.TENANT_NOT_SERVED, f"{name} holds no environment that has served."
    if spec.replaces != known.database_server:
        return Restored.WRONG_SERVER, f"{name} uses {known.database_server}, not {spec.replaces}."
    if spec.not_after < now:
        return Restored.EXPIRED, f"notAfter, {spec.not_after.isoformat()}, has passed."
    if spec.not_after - LONGEST_NOTICE > now:
        return Restored.TOO_EARLY, f"notAfter, {spec.not_after.isoformat()}, is more than 24 hours away."
    # A time that was still to come when it was asked for is a mistake, however late it is looked at.
    if spec.time > min(now, created or now) + timedelta(seconds=1):
        return Restored.TIME_IN_FUTURE, f"time, {spec.time.isoformat()}, is in the future."
    rivals = [e.metadata.name for e in _fresh(every, record) if life.key_of(e.spec) != life.key_of(spec)]
    if record.restoring and life.progress_of(status) not in (Progress.REJOINED, Progress.BACK):
        return Restored.CONCURRENT, f"Another restore of {name} is under way."
    if rivals:
        return Restored.CONCURRENT, f"TenantRestore {rivals[0]} asks for another restore of {name}."
    return None


def start_if_asked(run: Run) -> Verdict:
    _, journal, effects = run
    asked = _fresh(run.reads.restores, journal.life.record)
    if not asked or any(refusal(run, each) for each in asked) or journal.environment.unconfirmed:
        return None
    if isinstance(claim := guard.hold_claim_and_verify(run), Stop):
        return claim
    if not (asked := _fresh(run.reads.restores, journal.life.record)) or any(
        refusal(run, each) for each in asked
    ):
        return None
    spec, key = asked[0].spec, life.key_of(asked[0].spec)
    begun = life.beginning_restore(claim.life, key, spec.time)
    if refused := _refusal_by_azure(run, asked[0], replace(claim, life=begun)):
        effects.refusals[key] = refused
        return None
    effects.acts_on = asked
    return orders.swap(run, claim, begun)


def _refusal_by_azure(run: Run, restore: TenantRestore, begun: Claim) -> Refusal | None:
    """Azure answers a time that is too early with a bare InternalServerError, so it is never asked."""
    reads, journal, _ = run
    earliest, others = journal.blueprint.power.earliest_backup(reads), begun.life.others or ()
    if earliest is None or restore.spec.time < earliest:
        has = f"reach back to {earliest:{_CLOCK}}" if earliest else "do not exist yet"
        said = f"The backups of {begun.server} {has}."
        if former := [each.name for each in run.journal.life.record.others or () if not each.doomed_at]:
            said += f" Those of {', '.join(former)} may reach further, and you can restore them by hand."
        return Restored.TIME_OUTSIDE_BACKUPS, said
    after = replace(begun, life=life.switched(begun.life, begun.server, reads.now))
    if len(others) >= life.MOST_OTHER_SERVERS or after.room < 0:
        names = ", ".join(each.name for each in others)
        return Restored.TOO_MANY_SERVERS, f"The environment has no room for another server besides {names}."
    if Versions(run).last_ready() is None:
        return (
            Restored.SPEC_UNKNOWN,
            "The spec that the Tenant was last Ready with is not known. Let it be Ready first.",
        )
    return None
