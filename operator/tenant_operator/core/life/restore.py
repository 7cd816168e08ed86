"""A restore up to its swap. The claim lists the new server before it is made, and names it in one write."""

from tenant_operator.api.status import AzureError
from tenant_operator.api.status.life import Event, Progress, Restoring
from tenant_operator.api.status.rollout import NEED_A_PERSON
from tenant_operator.core import deadlines, notices
from tenant_operator.core.build import guard, retire, walk
from tenant_operator.core.life import orders, requests, switches
from tenant_operator.core.ownership import claims
from tenant_operator.core.reasons import STALLS, Delay, Missing, Restored
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop, Verdict, Wait
from tenant_operator.model import errors, life
from tenant_operator.model.resource import NotYet
from tenant_operator.model.stage import Purpose, Stage


def go_on(run: Run, restoring: Restoring) -> Verdict:
    """Continue only while it lets an update of the image go first."""
    reads, journal, effects = run
    stage, entry = journal.blueprint.stage_for(Purpose.RESTORE), journal.life
    if error := _cause_to_give_up(run, restoring, stage):
        return _give_up(run, restoring, stage, error)
    if entry.step is Progress.AWAITING_UPDATE and _an_image_is_coming(run):
        return None
    if entry.step in (None, Progress.AWAITING_UPDATE):
        if stop := switches.wait_for_deployments(run, Delay.RESTORING):
            return stop
        entry.move_to(Progress.COPYING)
        # An update may have changed the present server since these steps were done.
        journal.stage(stage.name).drop_steps([step.name for step in stage.steps[1:]])
    if entry.step is Progress.COPYING:
        if stop := _copy(run, stage):
            return stop
        if _an_image_is_coming(run):
            entry.move_to(Progress.AWAITING_UPDATE)
            journal.upkeep.put_hold_back(None)
            return None
    if isinstance(claim := guard.hold_claim_and_verify(run), Stop):
        return claim
    copy = journal.blueprint.power.restored_server(restoring.key)
    if life.copying(claim.life) != restoring:
        effects.look_at(reads.at)
        return Wait()
    if reads.get(copy) is None:
        # It was there a moment ago. Whether that is lag or a loss, the tenant is not moved onto it.
        gone = AzureError(code="ResourceNotFound", message="the new server is gone", resource=copy.label)
        return _give_up(run, restoring, stage, gone)
    if stop := switches.stop_processes(run, Delay.RESTORING):
        return stop
    entry.move_to(Progress.STOPPING_SERVER)
    journal.hold(Hold(Delay.RESTORING, "Stopping the former database server."))
    if stop := switches.server(run, on=False):
        return stop
    journal.hold(Hold(Delay.RESTORING, "Naming the new server on the claim."))
    return orders.swap(run, claim, life.switched(claim.life, claim.server, orders.stamp(run)), copy.name)


def _copy(run: Run, stage: Stage) -> Verdict:
    """The tenant serves from its present server meanwhile."""
    reads, journal, effects = run
    entry, first = journal.stage(stage.name), stage.steps[0]
    journal.hold(Hold(Delay.RESTORING, "Starting the database server."))
    if not entry.record.operation and (stop := switches.server(run, on=True)):
        return stop
    [copy] = first.makes
    if copy.label in (entry.record.untracked or ()) and not (entry.record.operation or reads.get(copy)):
        # ARM gives up after two hours, and the provider goes on. It must not be asked a second time.
        still = NotYet("StillRestoring", "its deployment has ended, and Azure does not show it yet", copy)
        deadlines.look_again(run, stage.name, first.name, still)
    elif (done := walk.on_order(run, stage)) is not False:
        return None if done is True else done
    if entry.record.failed:
        effects.look_at(reads.at)
    journal.hold(Hold(Delay.RESTORING, walk.progress(journal, stage)))
    return Wait()


def _an_image_is_coming(run: Run) -> bool:
    """A revert that came with the restore goes first, or the bad migration would run on the restored data."""
    reads, journal, _ = run
    status, hold = journal.status, journal.before.hold
    update, proven = status.update, status.proven
    if status.failure or not proven or reads.spec.app.image == proven.image:
        return False
    if reads.is_edited_since(status):
        return True
    return not ((hold and hold.reason in STALLS) or (update and update.waiting_reason in NEED_A_PERSON))


def _cause_to_give_up(run: Run, restoring: Restoring, stage: Stage) -> AzureError | None:
    reads, journal, _ = run
    noted, was, hold = journal.status.restore_failure, journal.stage(stage.name).record, journal.before.hold
    if noted and noted.key == restoring.key:
        return noted.error
    if journal.life.record.state or reads.deleting:
        return AzureError(code="Interrupted", message="the Tenant was taken out of service")
    if requests.was_refused(run, restoring.key):
        return AzureError(code="Refused", message="its TenantRestore had been refused")
    if journal.life.step is Progress.COPYING and was.failed:
        return was.error
    if hold and hold.reason in (Missing.STOP_FAILED, Missing.START_FAILED):
        return AzureError(code=hold.reason, message=hold.message.removesuffix(" The operator keeps trying."))
    return None


def _give_up(run: Run, restoring: Restoring, stage: Stage, error: AzureError) -> Stop:
    _, journal, _ = run
    if not (journal.status.restore_failure and journal.status.restore_failure.key == restoring.key):
        journal.life.fail_restore(restoring.key, errors.fit_for_status(error))
        notices.post(run, Event.FAILED, restoring.key, reason=Restored.FAILED.value)
    journal.hold(Hold(Delay.RESTORING, f"Giving the restore up: {errors.describe(error)}."))
    if not retire.is_drained(journal):
        return Wait()
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if life.copying(claim.life) != restoring:
        run.effects.look_at(run.reads.at)
        return Wait()
    for key in (switches.PROCESSES, switches.SERVER):
        journal.upkeep.end_errand(key)
    copy = journal.blueprint.power.restored_server(restoring.key)
    return orders.swap(run, claim, life.giving_up_restore(claim.life, copy.name, orders.stamp(run)))
