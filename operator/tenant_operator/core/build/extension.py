"""What comes before an extension's deployment, and after it.

Before it, the claim lists the extension, its group is made and marked, the last attempt is on record, and ARM
has said what the template would write.
"""

from dataclasses import replace
from datetime import timedelta

from tenant_operator.api.base import Json
from tenant_operator.api.status import AzureError, Operation
from tenant_operator.core import deadlines
from tenant_operator.core.applied import Versions
from tenant_operator.core.build.task import Task
from tenant_operator.core.journal import Journal
from tenant_operator.core.ownership import claims, evidence, extension_groups, recovery
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Delay, Doubt, Failed
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop
from tenant_operator.model import deployments, errors, made, marks, outputs, template
from tenant_operator.model.actions import Rendering
from tenant_operator.model.claim import Claim
from tenant_operator.model.hashes import Goal
from tenant_operator.model.resource import NotYet, state_of
from tenant_operator.model.stage import Extension, Stage

_SPREADING = timedelta(minutes=10)


def prepare(run: Run, task: Task, extension: Extension, claim: Claim, rendering: Rendering) -> bool | Stop:
    """Whether the deployment may be sent now."""
    reads, journal, effects = run
    entry, group = journal.stage(task.stage.name), extension.group
    if extension.name in claim.retiring:
        return Hold(
            Delay.RETIRING, f"The extension {extension.name} is made anew once its former group is gone."
        )
    if extension.name not in claim.extensions:
        _list_on_claim(run, task, replace(claim, extensions=(*claim.extensions, extension.name)))
        return False
    if (body := reads.get(group)) is None:
        if task.start_try(run):
            entry.note_recorded()
            effects.write(
                "PUT", group, entry.name, {"location": journal.site.location, "tags": extension.tags}
            )
        return False
    if hold := evidence.check_mark(reads, journal.blueprint, group, body):
        return hold
    if state_of(body) == "Deleting":
        raise NotYet("ResourceGroupBeingDeleted", "somebody is deleting it", group)
    if entry.record.unrecorded:
        errand = journal.upkeep.errand(entry.name)
        cause = f": {errand.error.code}" if errand and errand.error else ""
        raise NotYet("NotRecorded", f"its tags do not yet list what the last deployment made{cause}", group)
    if entry.record.validated == task.goal.steps[task.step.name]:
        return True
    return (_validate(run, task, extension, body, rendering) if task.start_try(run) else None) or False


def _list_on_claim(run: Run, task: Task, listed: Claim) -> None:
    if not task.start_try(run):
        return
    if replace(listed, made=(*listed.made, task.stage.name)).room >= 0:
        claims.swap(run, listed, task.stage.name)
    else:
        full = AzureError(code="ClaimFull", message="the claim has no room for another extension")
        deadlines.fail(run, task.stage.name, Failed.PROVISIONING, full)


def _validate(run: Run, task: Task, extension: Extension, group: Json, rendering: Rendering) -> Hold | None:
    """This can take longer than a write may wait, so the deployment is left to the next pass."""
    reads, journal, effects = run
    entry, site = journal.stage(task.stage.name), journal.site
    named = deployments.resource(site.group.id, f"{site.id}-validate-{task.step.name}")
    found = reads.validate(named, template.deployment(rendering, None, {}))
    error = found if isinstance(found, AzureError) else outputs.outside(found, extension.group, "would write")
    if error and errors.is_transient(error):
        entry.retry_later(errors.fit_for_status(error))
        effects.waits_for(entry.record.retry_at)
    elif error:
        reason = journal.note_refusal(error, in_placement=True)
        deadlines.fail(run, entry.name, reason, errors.fit_for_status(error))
    elif isinstance(found, list):
        targets = {made.top_level(each) for each in found}
        for each in extension_groups.strangers(reads, journal, entry.name, group):
            if each["id"].lower() in targets:
                return Hold(
                    Doubt.OWNERSHIP_UNCERTAIN,
                    f"The extension {extension.name} would overwrite {each['id']}, and nothing shows that "
                    "the operator made it. If it is this tenant's, give it the tag "
                    f"{marks.ENVIRONMENT}={site.id}. If it is not, move or delete it.",
                )
        entry.note_validated(task.goal.steps[task.step.name])
        effects.look_at(reads.at)
    return None


def take_result(run: Run, stage: str, operation: Operation, body: Json) -> AzureError | None:
    """Of a deployment that Azure says has succeeded. Gives the reason why it has not."""
    journal, versions = run.journal, Versions(run)
    version = versions.that_made(journal.blueprint.steps[operation.step][1], operation.inputs)
    result = outputs.of(body, (version or versions.present).blueprint.known[stage])
    if result.error:
        return result.error
    entry, app = journal.stage(stage), journal.blueprint.app_stage
    had = entry.record.outputs or {}
    # An app that is still on the former version may need the former outputs for a repair.
    entry.note_outputs(both if outputs.fits(both := had | result.outputs) else result.outputs)
    running = versions.of(app)
    is_repeat = running is not None and running.goal.steps.get(operation.step) == operation.inputs
    if is_repeat and not result.outputs.items() <= had.items():
        for step in (each for each in app.steps if each.uses_variables):
            journal.stage(app.name).undo_step(step.name)
    return None


def keep_outputs(run: Run, stage: Stage, goal: Goal, *, settled: bool) -> None:
    """Just those that the app takes, once no former version of it can need others.

    A journal that was rebuilt while the class was missing could not know which those are.
    """
    entry, (step,) = run.journal.stage(stage.name), stage.steps
    had, wanted = entry.record.outputs or {}, {each.name for each in outputs.taken_from(stage)}
    if not goal.is_done(entry.record, step):
        return
    if not wanted <= had.keys():
        past = recovery.successes(run, step)
        if past and past[-1].inputs == goal.steps[step.name]:
            entry.note_outputs(outputs.of(past[-1].body, stage).outputs)
        if not wanted <= (entry.record.outputs or {}).keys():
            entry.undo_step(step.name)
    elif settled and wanted != had.keys():
        entry.note_outputs({name: had[name] for name in sorted(wanted)})


def warn_of_strays(run: Run, stage: str) -> None:
    """After a deployment that has failed. Its own error is what the Tenant says."""
    group = run.journal.blueprint.extensions[stage].group
    if error := outputs.outside(
        extension_groups.written(run.reads, run.journal, stage), group, "has written"
    ):
        run.effects.tell("Warning", error.code, f"{errors.describe(errors.fit_for_status(error))}.")


def may_be_spreading(reads: Reads, journal: Journal, stage: str, error: AzureError) -> bool:
    """Whether the app may only have been too early for a right that an extension has just granted."""
    since = reads.now - _SPREADING
    suspects = (
        name for name, each in journal.blueprint.extensions.items() if error.code in each.while_spreading
    )
    ended = (journal.stage(name).record.finished_at for name in suspects)
    return stage == journal.blueprint.app_stage.name and any(time and time > since for time in ended)
