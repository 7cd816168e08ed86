"""Taking a tenant out of service, and keeping it so: the processes, then any export, then the server."""

from tenant_operator.api.status.life import Event, Progress, State
from tenant_operator.core import notices
from tenant_operator.core.build import guard, retire, running
from tenant_operator.core.life import export, keeping, orders, servers, switches
from tenant_operator.core.ownership import claims, recovery
from tenant_operator.core.reasons import RESTED, Delay, Missing
from tenant_operator.core.run import Run
from tenant_operator.core.upkeep import fixes, repairs
from tenant_operator.core.verdicts import Hold, Stop, Verdict
from tenant_operator.model import actions, life, marks
from tenant_operator.model.power import Fix, Switch
from tenant_operator.model.site import hostname_records

_ALIAS = ":alias"


def go_on(run: Run) -> Stop:
    journal = run.journal
    if journal.life.step is Progress.RESTING and not _needs_a_look(run):
        return _at_rest(run)
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if claim.life.state is None:
        return Hold(Delay.RESUMING, "The claim has changed.")
    reason, entry = orders.ON_THE_WAY[claim.life.state], journal.life
    if entry.step is Progress.RESTING:
        journal.hold(_at_rest(run))
    if entry.step is not Progress.EXPORTING and (
        stop := switches.wait_for_deployments(run, reason)
        or (recovery.distrust_if_behind(run) if entry.step in (None, Progress.DRAINING) else None)
        or switches.stop_processes(run, reason)
    ):
        return stop
    if claim.life.stopped_at is None:
        journal.hold(Hold(reason, "Recording on the claim that no process runs."))
        return orders.swap(run, claim, life.changed(claim.life, stopped_at=orders.stamp(run)))
    if journal.environment.served:
        running.note_what_last_ran(run)
    obstacle = None
    if claim.life.state is State.OFFBOARDED and not claim.life.exported_at:
        obstacle = export.obstacle(run)
        if obstacle is None or export.is_waived(run):
            return export.go_on(run, claim)
        if not retire.is_drained(journal):
            return obstacle
    if entry.step is not Progress.RESTING:
        entry.move_to(Progress.STOPPING_SERVER)
    journal.hold(
        obstacle
        or (
            _at_rest(run) if entry.step is Progress.RESTING else Hold(reason, "Stopping the database server.")
        )
    )
    if stop := switches.server(run, on=False):
        return stop
    if entry.step is not Progress.RESTING and not obstacle:
        event = Event.OFFBOARDED if claim.life.state is State.OFFBOARDED else Event.SUSPENDED
        due = None if claim.life.protected else life.erasure_time(claim.life)
        notices.post(run, event, claim.life.turn, **({"eraseAt": due.isoformat()} if due else {}))
    entry.move_to(Progress.RESTING)
    return _keep_safe(run) or obstacle or _at_rest(run)


def _needs_a_look(run: Run) -> bool:
    reads, journal, _ = run
    hold, status = journal.before.hold, journal.status
    undisturbed = hold and hold.reason in RESTED and not (status.errands or journal.environment.missing_since)
    return not undisturbed or reads.is_edited_since(status) or servers.is_time_to_look(run)


def _keep_safe(run: Run) -> Verdict:
    """What a resync does for a tenant that serves, as far as that starts nothing."""
    journal = run.journal
    if stop := servers.attend(run) or _withdraw_dangling_alias(run):
        return stop
    if not journal.environment.served:
        return None
    repairs.forget_old(run)
    if stop := guard.check_data(run, journal.site.group, *guard.data_of(journal)):
        return stop
    journal.note_missing_since(None)
    if stop := fixes.attend(run, look_for_new=True):
        return stop
    hold = journal.status.hold
    return (
        Hold(Missing.DRIFT_PERSISTS, hold.message) if hold and hold.reason == Missing.DRIFT_PERSISTS else None
    )


def _withdraw_dangling_alias(run: Run) -> Verdict:
    """Azure deletes an environment that has been idle for 90 days. An alias to nothing invites a takeover."""
    reads, journal, effects = run
    alias, _ = hostname_records(journal.site.zone_id, journal.site.subdomain)
    gone = reads.get(journal.blueprint.find(actions.Probe).action.app) is None
    dangles = gone and marks.mark_of(reads.get(alias) or {}) == journal.site.id
    if dangles and effects.waits_for(journal.upkeep.start_errand(_ALIAS).since + reads.timing.settle_time):
        return None
    return switches.send(run, _ALIAS, [Switch(alias, Fix("DELETE", alias))] * dangles)


def _at_rest(run: Run) -> Hold:
    reads, journal, effects = run
    record, time = journal.life.record, keeping.seal_time(reads, journal)
    if hold := orders.unconfirmed(run):
        return hold
    if keeping.is_called_off(reads, journal):
        return Hold(
            Missing.ERASURE_CALLED_OFF,
            "The Tenant is deleted with deletionPolicy: Delete, and its offboarding has been taken back, so "
            "nothing is erased. To keep the environment and let the Tenant go, set spec.deletionPolicy to "
            f"Retain. To go on with the erasure, make it {life.Order.on(record)} again.",
        )
    going = record.due_at or reads.deleting
    if keeping.is_protected(reads, journal):
        fate = "It is protected, so nothing is erased."
        if reads.deleting:
            return protected(run)
    elif going and time:
        fate = f"Its data is erased after {time - reads.timing.settle_time:%Y-%m-%d %H:%M:%S} UTC."
        if not effects.waits_for(time):
            effects.look_in(effects.recheck)
    else:
        fate = "Its data is kept."
    back = "To bring it back, set spec.state to Active."
    if reads.deleting:
        unschedule = " and remove spec.offboarding" if record.due_at else ""
        back = f"To keep it, set spec.deletionPolicy to Retain{unschedule}. A new Tenant can then adopt it."
    reason = Delay.OFFBOARDED if record.state is State.OFFBOARDED else Delay.SUSPENDED
    return Hold(reason, f"Every process and the database server are stopped. {fate} {back}")


def protected(run: Run) -> Hold:
    return Hold(
        Missing.PROTECTED,
        "The environment is protected, so nothing is deleted. To delete it, set spec.protected to false. To "
        "keep it and let the Tenant go, set spec.deletionPolicy to Retain, and remove any spec.offboarding.",
    )
