"""Whether an environment is to go, and the order in which it does."""

from dataclasses import replace

from tenant_operator.api.status import AzureError, CleanupStep
from tenant_operator.api.tenant import OnFailure
from tenant_operator.api.tenant_class import CleanupPolicy
from tenant_operator.core.build import retry
from tenant_operator.core.journal import Journal
from tenant_operator.core.life import keeping
from tenant_operator.core.life.keeping import may_delete
from tenant_operator.core.observed import Source
from tenant_operator.core.ownership import claims
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Delay, Failed
from tenant_operator.core.removal import deletion, drain, exposure, inventory, pinning
from tenant_operator.core.run import Run
from tenant_operator.core.upkeep import spent
from tenant_operator.core.verdicts import Hold, Stop, Verdict, Wait
from tenant_operator.model import actions, marks
from tenant_operator.model.claim import Claim


def is_wanted(reads: Reads, journal: Journal) -> bool:
    served = journal.environment.served
    if reads.deleting:
        asked = may_delete(reads.spec.deletion_policy, served)
    else:
        failed = (
            journal.status.failure is not None and reads.spec.on_failure is OnFailure.CLEANUP and not served
        )
        asked = failed and not retry.is_superseded(reads, journal)
    asked = asked or journal.life.record.due_at is not None
    return asked and not keeping.holds_back(reads, journal) and not reads.ask(Source.CRD_IS_GOING)


def keeps_finalizer(reads: Reads, journal: Journal) -> bool:
    """Of a deleted Tenant: whether its environment is to go, now or when nothing holds that back."""
    goes = may_delete(reads.spec.deletion_policy, journal.environment.served)
    return (goes or keeping.is_being_offboarded(reads, journal)) and not reads.ask(Source.CRD_IS_GOING)


def start_or_continue(run: Run) -> Verdict:
    """The pass continues only if no cleanup is wanted and none is under way."""
    reads, journal, cleanup = run.reads, run.journal, run.journal.cleanup
    pinning.follow_class(run)
    if journal.cleaning and cleanup.record.deadline is None:
        cleanup.start_clock()
    if not journal.cleaning or cleanup.record.step is CleanupStep.SEALING:
        if journal.cleaning or is_wanted(reads, journal):
            return _seal(run)
        return None if reads.deleting else pinning.update_claim(run)
    if stop := reads.pause() or _fail_if_sealed_by_another(run):
        return stop
    if cleanup.record.step is CleanupStep.DRAINING:
        if stop := drain.drain(run):
            return stop
        cleanup.move_to(CleanupStep.VERIFYING)
    if cleanup.record.step is CleanupStep.VERIFYING:
        if isinstance(claim := claims.hold_or_seek(run), Stop):
            return claim
        if isinstance(remaining := inventory.verify(reads, journal), Hold):
            return remaining
        if claim.life.due_at:
            journal.life.count_erased(inventory.types_in(reads, journal.blueprint, remaining))
        cleanup.start_deleting([*remaining, *claim.grants])
    if cleanup.record.step is CleanupStep.DELETING:
        if stop := deletion.delete(run):
            return stop
        if journal.status.spent:
            return spent.remove_one(run) or Wait()
        cleanup.move_to(CleanupStep.RELEASING)
    return _release(run)


def is_released(reads: Reads, journal: Journal) -> bool:
    """After the release intent, an absent or foreign claim means done."""
    if not journal.cleaning or journal.cleanup.record.step is not CleanupStep.RELEASING:
        return False
    body = reads.get(journal.site.claim)
    if body is None or marks.mark_of(body) != journal.site.id:
        return True
    claim = Claim.parse(body)
    return claim is not None and claim.owner != reads.owner


def _seal(run: Run) -> Verdict:
    reads, journal, effects = run
    known_to_have_served = journal.environment.served
    # `served` is tested on the very read whose ETag is swapped, so either activation or the seal wins.
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if not is_wanted(reads, journal):
        if claim.served and not known_to_have_served:
            exposure.say_kept(run)
        if journal.cleaning and effects.waits_for(journal.status.quiet_at):
            return Wait()
        journal.cleanup.call_off()
        return None
    queues = journal.environment.served and not journal.cleaning
    if hold := reads.pause() or (_check_queue(reads, claim) if queues else None):
        return hold
    if stop := _look_before_sealing(run, claim):
        return stop
    if not journal.cleaning:
        journal.cleanup.begin(claim.environment)
    if not effects.waits_for(journal.cleanup.record.retry_at):
        claims.swap(run, replace(claim, sealed=True), None)
    deletion.report_if_blocked(run, journal.site.claim)
    return Wait()


def _look_before_sealing(run: Run, claim: Claim) -> Verdict:
    """A seal cannot be undone, so what may hold data gets none that its cleanup could not follow up."""
    reads, journal, _ = run
    if not (claim.life.due_at or (reads.deleting and may_delete(reads.spec.deletion_policy, served=True))):
        return exposure.mark_served_if_it_answers(run, claim)
    may_hold_data = journal.environment.served or exposure.hostname_was_sent(run)
    if may_hold_data and isinstance(hold := inventory.verify(reads, journal), Hold):
        return replace(
            hold, message=f"{hold.message} The claim is not sealed yet, so the environment can still be kept."
        )
    return None


def _check_queue(reads: Reads, claim: Claim) -> Hold | None:
    limit = (reads.klass.cleanup if reads.klass else CleanupPolicy()).max_concurrent
    if sum(peer.tearing_down for peer in reads.peers.of_class(reads.spec.class_name)) < limit:
        return None
    save = f"This one is {'not deleted yet' if claim.life.state else 'still serving'}: to save it, "
    ways = ["spec.deletionPolicy to Retain"] * reads.deleting + ["spec.state to Active"] * bool(
        claim.life.due_at
    )
    save += f"set {' and '.join(ways) or 'spec.deletionPolicy to Retain'}."
    return Hold(
        Delay.TEARDOWN_QUEUED,
        f"The class cleans up {limit} served tenants at a time. {save}",
    )


def _fail_if_sealed_by_another(run: Run) -> Verdict:
    if run.journal.status.failure or run.reads.deleting or run.journal.life.record.due_at:
        return None
    if isinstance(stop := claims.hold_or_seek(run), Stop):
        return stop
    error = AzureError(code=Failed.SEALED, message="its cleanup had begun, so it cannot serve again")
    run.journal.fail(run.journal.blueprint.find(actions.TakeClaim).stage.name, Failed.SEALED, error, "")
    return None


def _release(run: Run) -> Stop:
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if not run.effects.waits_for(run.journal.cleanup.record.retry_at):
        run.effects.write("DELETE", run.journal.site.claim, None, etag=claim.etag)
    deletion.report_if_blocked(run, run.journal.site.claim)
    return Wait()
