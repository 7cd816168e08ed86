"""An extension that has been taken away. It may hold data, so it is kept until a person orders otherwise.

The claim takes the order first. Then come a cleanup's three steps, for that one group.
"""

from dataclasses import replace
from datetime import timedelta

from tenant_operator.core.build import extension as extension_steps
from tenant_operator.core.build import guard, retire
from tenant_operator.core.life import keeping
from tenant_operator.core.ownership import claims, extension_groups
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.removal import inventory
from tenant_operator.core.run import Run, load_goal
from tenant_operator.core.verdicts import Hold, Stop, Verdict, Wait
from tenant_operator.model import annotations, errors, extensions
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import state_of

_ORDER = "retire-extension"


def attend(run: Run) -> Verdict:
    reads, journal, _ = run
    order = journal.fresh_annotation(annotations.RETIRE_EXTENSION, "retire_extension")
    left_over = any(map(extensions.is_stage_name, (*journal.status.stages, *(journal.status.errands or ()))))
    if not (order or reads.extended or left_over):
        return None
    _note_which_are_kept(run)
    if reads.spec.paused:
        return None
    if order is None:
        journal.upkeep.end_errand(_ORDER)
    elif stop := _take_order(run, order):
        return stop
    return next(filter(None, (_retire(run, name) for name in journal.environment.retiring or ())), None)


def _note_which_are_kept(run: Run) -> None:
    _, journal, effects = run
    blueprint, goal, retiring = journal.blueprint, load_goal(run), journal.environment.retiring or ()
    for name in filter(extensions.is_stage_name, journal.status.stages.keys() - blueprint.known.keys()):
        journal.forget_stage(name)
    for key in filter(extensions.is_stage_name, journal.status.errands or ()):
        stage, _, job = key.partition(":")
        if stage not in blueprint.known or (job and blueprint.extensions[stage].name not in retiring):
            journal.upkeep.end_errand(key)
    settled = not isinstance(goal, Hold) and all(journal.is_current(name, goal) for name in blueprint.stages)
    for stage, extension in blueprint.extensions.items():
        entry = journal.stage(stage)
        if extension.name in retiring:
            if entry.record.steps or entry.record.unwired_at or entry.record.unrecorded:
                journal.forget_stage(stage)
        elif stage in blueprint.stages:
            if entry.record.unwired_at:
                entry.note_wired()
            if not isinstance(goal, Hold):
                extension_steps.keep_outputs(run, blueprint.stages[stage], goal, settled=settled)
        elif settled and not (entry.record.unwired_at or entry.record.operation):
            entry.note_unwired()
            message = (
                f"The extension {extension.name} is disconnected. {extension.group.name} is still billed."
            )
            effects.tell("Normal", "ExtensionKept", message)


def _take_order(run: Run, order: str) -> Verdict:
    """One that cannot be followed is used up, so that it never fires later."""
    reads, journal, effects = run
    name, environment, _ = order.split(":", 2)
    if isinstance(claim := guard.hold_claim_and_verify(run), Stop):
        return claim
    if (environment == claim.environment and name in claim.retiring) or (
        why := _refusal(run, name, environment)
    ):
        journal.use_up("retire_extension", order)
        journal.upkeep.end_errand(_ORDER)
        if environment == claim.environment and name in claim.retiring:
            effects.tell(
                "Normal", "RetiringExtension", f"The group of the extension {name} is being deleted."
            )
        else:
            effects.tell("Warning", "ExtensionNotRetired", f"{why} Nothing is deleted.")
        return None
    stage = extensions.stage_name(name)
    if hold := inventory.verify_extension(reads, journal, stage):
        journal.hold(replace(hold, message=f"{hold.message} To keep the extension, remove the annotation."))
        return None
    if journal.stage(stage).record.unrecorded and reads.get(journal.blueprint.extensions[stage].group):
        return None
    made = tuple(each for each in claim.made if each != stage)
    return _swap(run, _ORDER, replace(claim, made=made, retiring=(*claim.retiring, name)))


def _refusal(run: Run, name: str, environment: str) -> str | None:
    reads, journal, _ = run
    if environment != journal.site.id:
        return f"The order is for environment {environment}, and this is {journal.site.id}."
    if keeping.is_protected(reads, journal) or journal.environment.unconfirmed:
        return "The Tenant is protected, or its state is not confirmed."
    now, retention = min(reads.now, reads.observed.azure_at or reads.now), keeping.retention(reads, journal)
    return extensions.why_kept(journal.status, name, timedelta(seconds=retention), now)


def _retire(run: Run, name: str) -> Verdict:
    reads, journal, effects = run
    if (stage := extensions.stage_name(name)) not in journal.blueprint.extensions:
        return None
    group, deleting, gone = journal.blueprint.extensions[stage].group, f"{stage}:delete", f"{stage}:gone"
    errand = journal.upkeep.start_errand(deleting)
    if (body := reads.get(group)) is None:
        return _strike_off(run, name, gone, deleting)
    journal.upkeep.end_errand(gone)
    effects.poll(errand.since)
    if not effects.waits_for(errand.since + reads.spec.timeouts.cleanup):
        said = f" Azure said {errors.describe(errand.error)}." if errand.error else ""
        journal.hold(
            Hold(Doubt.DELETE_BLOCKED, f"{group.label} is still there.{said} The operator keeps trying.")
        )
    if state_of(body) == "Deleting" or effects.waits_for(errand.retry_at) or effects.writes:
        return None
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if name not in claim.retiring or keeping.is_protected(reads, journal) or not retire.is_drained(journal):
        return None
    if hold := inventory.verify_extension(reads, journal, stage):
        journal.hold(hold)
    elif not extension_groups.active_in(reads, group):
        journal.upkeep.count_try(deleting, reads.timing.settle_time.total_seconds())
        effects.write("DELETE", group, None, errand=deleting)
    return None


def _strike_off(run: Run, name: str, gone: str, deleting: str) -> Verdict:
    """Until then no group of that name is made, so a delete that comes late cannot take a successor."""
    reads, journal, effects = run
    since, sent = journal.upkeep.start_errand(gone).since, journal.upkeep.start_errand(deleting)
    accounted_for = sent.attempts and (journal.status.quiet_at or sent.since) <= sent.since
    if effects.waits_for(since + (reads.timing.settle_time if accounted_for else reads.timing.quiet_period)):
        return None
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if name not in claim.retiring:
        _note_which_are_kept(run)
        return None
    listed, retiring = (tuple(e for e in each if e != name) for each in (claim.extensions, claim.retiring))
    return _swap(run, gone, replace(claim, extensions=listed, retiring=retiring))


def _swap(run: Run, key: str, claim: Claim) -> Verdict:
    _, journal, effects = run
    if effects.writes or effects.waits_for(journal.upkeep.start_errand(key).retry_at):
        effects.look_in(run.reads.timing.poll_interval)
        return None
    journal.upkeep.count_try(key)
    claims.swap(run, claim, None, errand=key)
    journal.keep_former_hold()
    return Wait()
