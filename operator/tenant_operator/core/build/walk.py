"""Walking the blueprint: a stage runs when all before it is done and nothing after it is in flight.

A stage takes up the present spec once the update is admitted and every stage before it has, unless the
update has failed. Until then it only finishes, or repairs, the version that it has.

In an onboarding, a stage's first steps start sooner if they need less than the stage does.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import assert_never

from tenant_operator.core import deadlines
from tenant_operator.core.applied import Version, Versions
from tenant_operator.core.build import activation, calls, retire, rotation, running, steps, tags
from tenant_operator.core.build.task import Task
from tenant_operator.core.journal import Journal
from tenant_operator.core.ownership import claims
from tenant_operator.core.reasons import Missing
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop, Verdict
from tenant_operator.core.writes import ArmWrite
from tenant_operator.model import actions, errors
from tenant_operator.model.generated import SEED
from tenant_operator.model.hashes import Goal
from tenant_operator.model.resource import NotYet
from tenant_operator.model.stage import Stage, Step


def walk(run: Run, *, admitted: bool) -> Verdict:
    reads, journal, _ = run
    versions, blueprint, served = Versions(run), journal.blueprint, journal.environment.served
    goal, runs_app = versions.present.goal, blueprint.app_stage.name
    rotated = rotation.owed(run, versions, blueprint.app_stage)

    def takes_up(stage: Stage) -> bool:
        has_it = admitted and stage.name in blueprint.stages and not (served and journal.status.failure)
        has_it = has_it and not (rotated and stage.name == runs_app)
        return has_it and all(journal.is_current(each.name, goal) for each in blueprint.before(stage))

    def forget_failure_if_replaced(stage: Stage) -> None:
        """No sooner, or it would send the version that has failed again."""
        replaced = journal.stage(stage.name).record.failed and (
            takes_up(stage) or (rotated and stage.name == runs_app)
        )
        if replaced and not journal.status.failure:
            journal.stage(stage.name).forget_failure()

    for name, each in journal.records.items():
        if blueprint.known[name].purpose:
            continue
        forget_failure_if_replaced(blueprint.known[name])
        if each.operation and not journal.stage(name).record.failed:
            if takes_up(blueprint.known[name]) or (admitted and not served):
                journal.stage(name).aim(goal.stages[name], reads.meta.generation, reads.now)
            if journal.goal:
                deadlines.start_clock(run, name, each.operation.step)
    for name, stage in blueprint.known.items():
        forget_failure_if_replaced(stage)
        was = journal.stage(name).record
        if stage.purpose or was.operation or was.failed or journal.is_current(name, goal):
            continue
        # Two stages may deploy one resource, so this also gives them one operation slot.
        later = (journal.stage(each.name).record.operation for each in blueprint.after(stage))
        if any(each and (served or blueprint.waits_for(each.step, stage)) for each in later):
            continue
        early = _early_steps(run, goal, stage) if admitted and not served else None
        if rotated and name == runs_app:
            version = rotated if all(_stands(journal, each) for each in blueprint.before(stage)) else None
        elif takes_up(stage) or early:
            version = versions.present
        else:
            version = _version_to_mend(run, versions, stage) if served else None
        if stage.extension and not version:
            journal.stage(name).put_aside()
        if version and (stop := _run_stage(run, version, version.blueprint.known[name], early)):
            return stop
        if journal.status.failure and not served:
            return None
    return _mend_records(run, versions) if served else None


def _early_steps(run: Run, goal: Goal, stage: Stage) -> list[Step]:
    """Those that have all that they need, though their stage has not."""
    journal, blueprint = run.journal, run.journal.blueprint
    lacking = [each for each in blueprint.before(stage) if not journal.is_current(each.name, goal)]
    # Of two swaps of the claim in one run, only the first could succeed.
    if not lacking or any(
        isinstance(e, ArmWrite) and e.resource == journal.site.claim for e in run.effects.writes
    ):
        return []

    def has_all(step: Step) -> bool:
        return step.needs is not None and not any(blueprint.waits_for(step.name, each) for each in lacking)

    return list(takewhile(has_all, stage.steps))


def on_order(run: Run, stage: Stage) -> bool | Stop:
    """Work on a stage that is no part of building, and say whether it is done."""
    version, entry = Versions(run).of(stage), run.journal.stage(stage.name)
    assert version is not None
    wanted = version.goal.stages[stage.name]
    if entry.record.operation or (entry.record.failed and entry.record.target == wanted):
        return False
    if entry.record.hash != wanted and (
        stop := _run_stage(run, version, version.blueprint.known[stage.name])
    ):
        return stop
    return entry.record.hash == wanted


def progress(journal: Journal, *stages: Stage) -> str:
    """What these are doing, as a sentence."""
    known, records = journal.blueprint.steps, (journal.stage(each.name).record for each in stages)
    steps = {each.step: each for each in records if each.step in known and not each.failed}
    doing = " and ".join(known[step][1].doing for step in steps) or "checking Azure"
    message = f"{doing[0].upper()}{doing[1:]}."
    if first := next((each for each in steps.values() if each.error), None):
        assert first.error
        then = "retries" if first.attempts else "keeps looking"
        message += f" {errors.describe(first.error)}. The operator {then}."
    return message


def _version_to_mend(run: Run, versions: Versions, stage: Stage) -> Version | None:
    """None unless the stage has work left on the version that it has, and may do it now."""
    journal = run.journal
    if _is_never_held(stage):
        return versions.present
    if stage.name not in journal.status.stages or journal.stage(stage.name).record.hash:
        return None
    if journal.status.applied is None and stage.name == journal.blueprint.find(actions.Publish).stage.name:
        return None
    if not _follows_finished_work(journal, stage):
        return None
    if (version := versions.of(stage)) is None:
        return None
    if not all(_stands(journal, each) for each in version.blueprint.before(stage)):
        return None
    due = version.goal.due(
        version.blueprint.known[stage.name], journal.stage(stage.name).record, run.reads.klass, True
    )
    if due and (extension := version.blueprint.known[stage.name].extension) and not extension.is_at_hand:
        return None
    sending = [step for step in due if isinstance(step.action, actions.Deploy) and step.action.sends_secrets]
    only_seed = all(step.uses_seed for step in sending)
    return _with_present_secrets(run, versions, version, only_seed=only_seed) if sending else version


def _follows_finished_work(journal: Journal, stage: Stage) -> bool:
    ahead = stage.follows and journal.blueprint.known[stage.follows]
    return not ahead or bool(journal.stage(ahead.name).record.hash and _follows_finished_work(journal, ahead))


def _is_never_held(stage: Stage) -> bool:
    return not (stage.deploys or stage.follows)


def _stands(journal: Journal, stage: Stage) -> bool:
    """Whether a repair may build on it. An update that has failed leaves the former in place."""
    was = journal.stage(stage.name).record
    if stage.extension and not (was.operation or (was.step and not was.failed)):
        return True
    # With a rebuilt journal, and no spec that matches it, a stage is built and yet cannot be finished.
    built = was.step is None and all(
        s.name in was.steps for s in stage.steps if isinstance(s.action, actions.Deploy)
    )
    return bool(
        was.hash or (was.failed and not was.operation) or _is_never_held(stage) or (built and stage.data)
    )


def _with_present_secrets(
    run: Run, versions: Versions, version: Version, *, only_seed: bool
) -> Version | None:
    """Former values are kept nowhere. If there are new ones, the stages that use them start over."""
    reads, journal, effects = run
    if isinstance(fresh := versions.with_present_secrets(version), Hold):
        journal.hold(fresh)
        return None
    if fresh.secrets.get(SEED) != version.secrets.get(SEED):
        journal.hold(
            Hold(Missing.SEED_CHANGED, "A repair needs the former seed, or the update to the new one.")
        )
        return None
    if only_seed or fresh.secrets == version.secrets:
        return version
    versions.keep(fresh)
    stage = fresh.blueprint.app_stage
    for step in (each for each in stage.steps if each.uses_variables):
        journal.stage(stage.name).undo_step(step.name)
    journal.stage(stage.name).aim(fresh.goal.stages[stage.name], reads.meta.generation, reads.now)
    message = "A repair needs the app's Secrets, and gives it their present values ahead of the rollout."
    effects.tell("Warning", "SecretsApplied", message)
    effects.look_at(reads.at)
    return None


def _run_stage(run: Run, version: Version, stage: Stage, only: list[Step] | None = None) -> Verdict:
    reads, journal, entry, goal = run.reads, run.journal, run.journal.stage(stage.name), version.goal
    entry.aim(goal.stages[stage.name], reads.meta.generation, reads.now)
    klass = None if isinstance(usable := reads.usable_class(), Hold) else usable
    due = goal.due(stage, entry.record, klass, journal.environment.served)
    for step in due:
        if goal.is_done(entry.record, step):
            entry.undo_step(step.name)
    if tags.come_along(journal, due, klass):
        tagging, step, _ = journal.blueprint.find(actions.MakeGroup)
        journal.stage(tagging.name).undo_step(step.name)
        run.effects.look_in(reads.timing.poll_interval)
    for step in due:
        if only and step not in only:
            return None
        if not goal.is_done(entry.record, step):
            stop = _run_step(run, Task(stage, step, version))
            if stop or not goal.is_done(entry.record, step):
                return stop
    if only:
        return None
    if stage.only_if and stage.data and stage.name not in (journal.environment.made or ()):
        # The claim lists it before the app is told of it, and so before it can hold anything.
        if isinstance(claim := claims.hold_or_seek(run), Stop):
            return claim
        if stage.name not in claim.made:
            if Task(stage, stage.steps[-1], version).start_try(run):
                claims.swap(run, replace(claim, made=(*claim.made, stage.name)), stage.name)
            return None
    # Before what they made is deleted, or a revert in between would take them for done.
    entry.drop_steps([step.name for step in stage.dormant])
    if (done := retire.former_parts(run, Task(stage, stage.steps[-1], version))) is not True:
        return done or None
    entry.finish(goal.stages[stage.name])
    return None


def _run_step(run: Run, task: Task) -> Verdict:
    try:
        match action := task.step.action:
            case actions.TakeClaim():
                if isinstance(stop := claims.hold_or_seek(run), Stop):
                    return stop
                task.finish(run)
            case actions.Await():
                action.check(run.reads, task.goal.steps)
                task.finish(run)
            case actions.MakeGroup():
                return tags.make_group(run, task, action)
            case actions.Deploy():
                return steps.deploy(run, task, action)
            case actions.Create():
                return steps.create(run, task, action)
            case actions.Call():
                return calls.call(run, task, action)
            case actions.WriteRecords():
                return steps.write_records(run, task, action)
            case actions.Probe():
                return activation.probe(run, task, action)
            case actions.MarkServed():
                return activation.mark_served(run, task)
            case actions.AwaitApproval():
                return activation.await_approval(run, task)
            case actions.Announce():
                return activation.announce(run, task, action)
            case actions.Publish():
                return activation.publish(run, task)
            case _:
                assert_never(action)
    except NotYet as problem:
        lasting = (
            running.steady(run, task.stage.name, problem)
            if isinstance(task.step.action, actions.Await)
            else problem
        )
        deadlines.look_again(run, task.stage.name, task.step.name, lasting)
    return None


def _mend_records(run: Run, versions: Versions) -> Verdict:
    """They follow from no spec field, so they are repaired even while the stage before them is stuck."""
    journal = run.journal
    stage, step, action = journal.blueprint.find(actions.WriteRecords)
    was = journal.stage(stage.name).record
    # A rebuilt journal knows only of deployments.
    known = (each for each in stage.steps if each is step or isinstance(each.action, actions.Deploy))
    undone = [each for each in known if each.name not in was.steps]
    if (
        undone == [step]
        and was.target
        and not was.failed
        and not run.effects.to_azure
        and retire.is_drained(journal)
    ):
        with suppress(NotYet):
            action.wanted(run.reads)
            return _run_step(run, Task(stage, step, versions.present))
    return None
