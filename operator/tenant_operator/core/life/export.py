"""The export of an offboarded tenant. The time until its erasure is counted from the end of that."""

from tenant_operator.api.status.life import Event, Progress
from tenant_operator.core import notices, seeds
from tenant_operator.core.applied import Versions
from tenant_operator.core.build import walk
from tenant_operator.core.life import orders, switches
from tenant_operator.core.reasons import Delay, Missing
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop, Wait
from tenant_operator.model import annotations, errors, life
from tenant_operator.model.claim import Claim
from tenant_operator.model.hashes import digest
from tenant_operator.model.stage import Purpose


def is_waived(run: Run) -> bool:
    return run.reads.annotations.values.get(annotations.WAIVE_EXPORT) == _waiver(run)


def _waiver(run: Run) -> str:
    """It serves for this offboarding alone."""
    return f"{run.journal.site.id}:{run.journal.life.record.turn}"


def _is_needed(run: Run) -> bool:
    return run.reads.spec.app.export is not None and run.journal.environment.served and not is_waived(run)


def obstacle(run: Run) -> Hold | None:
    """What a person must mend first. The server does not run meanwhile."""
    reads, journal, _ = run
    if reads.is_a_purge:
        return Hold(Missing.EXPORT_FAILED, "Its export has not ended. Adopt it, and run or waive the export.")
    if hold := orders.unconfirmed(run):
        return hold
    cause = None
    # Without its TenantApp, nothing says whether there is an export.
    if _is_needed(run) or (reads.release and not reads.release.revision):
        klass = reads.usable_class()
        lack = klass if isinstance(klass, Hold) else reads.unusable_variable() or seeds.check(reads, journal)
        lack = lack or reads.past_limits(journal.status.granted)
        cause = f"The export cannot start. {lack.message}" if lack else _failure(run)
    elif _is_unfinished(run) and not is_waived(run):
        cause = "The export has not succeeded, and app.export is gone from the spec. Put it back."
    if cause is None:
        return None
    waive = f"To go on with no export, annotate the Tenant with {annotations.WAIVE_EXPORT}={_waiver(run)}"
    return Hold(Missing.EXPORT_FAILED, f"{cause} No erasure is scheduled. {waive}", waive_export=_waiver(run))


def _is_unfinished(run: Run) -> bool:
    """An old manifest may lack the export. That is no waiver of one that has begun, or could not."""
    reads, journal, _ = run
    was, hold = journal.stage(journal.blueprint.stage_for(Purpose.EXPORT).name).record, journal.before.hold
    could_not = hold is not None and hold.reason == Missing.EXPORT_FAILED and not reads.release
    return could_not or bool(was.target and not was.hash)


def _failure(run: Run) -> str | None:
    """`retry` ends it, and so does another export or another value of a Secret."""
    reads, journal, _ = run
    stage = journal.blueprint.stage_for(Purpose.EXPORT)
    entry, version = journal.stage(stage.name), Versions(run).of(stage)
    if token := journal.fresh_annotation(annotations.RETRY, "retry"):
        journal.use_up("retry", token)
        if entry.record.failed:
            entry.undo(keep_target=False)
    was = entry.record
    if not (was.failed and was.error and version and was.target == version.goal.stages[stage.name]):
        return None
    if journal.life.step is Progress.EXPORTING:
        notices.post(
            run, Event.FAILED, digest([_waiver(run), was.deployment]), reason=Missing.EXPORT_FAILED.value
        )
    retry = f"tenantctl retry -n {reads.meta.namespace} {reads.meta.name}"
    return f"The export failed: {errors.describe(was.error)}. Fix that, then edit it or run `{retry}`."


def go_on(run: Run, claim: Claim) -> Stop:
    reads, journal, effects = run
    stage = journal.blueprint.stage_for(Purpose.EXPORT)
    journal.life.move_to(Progress.EXPORTING)
    if _is_needed(run):
        journal.hold(Hold(Delay.OFFBOARDING, "Starting the database server for the export."))
        if stop := switches.server(run, on=True):
            return stop
        done, was = walk.on_order(run, stage), journal.stage(stage.name).record
        if isinstance(done, Stop):
            return done
        if not done:
            if was.failed:
                effects.look_at(reads.at)
            journal.hold(Hold(Delay.OFFBOARDING, walk.progress(journal, stage)))
            return Wait()
    elif stop := switches.wait_for_deployments(run, Delay.OFFBOARDING):
        return stop
    journal.hold(Hold(Delay.OFFBOARDING, "Recording on the claim that the export is over."))
    return orders.swap(run, claim, life.exported(claim.life, orders.stamp(run)))
