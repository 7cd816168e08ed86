"""What each step last finished with: its settings, and the databases and containers that it has made."""

from tenant_operator.api.status import Settled
from tenant_operator.core.applied import Versions
from tenant_operator.core.build import calls
from tenant_operator.core.journal import Journal
from tenant_operator.core.ownership import evidence, recovery
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Verdict
from tenant_operator.model import annotations, deployments
from tenant_operator.model.hashes import digest, short
from tenant_operator.model.resource import Resource, exists, is_stopped
from tenant_operator.model.stage import Stage, Step


def note_finished_steps(run: Run, versions: Versions) -> None:
    journal = run.journal
    for stage, step in journal.blueprint.steps.values():
        if not (step.settings or step.contents):
            continue
        entry = journal.stage(stage.name)
        had, was = entry.record.steps.get(step.name), entry.settled(step.name)
        if not had or (was and was.hash == had and not versions.present.goal.is_done(entry.record, step)):
            continue
        if version := versions.that_made(step, had):
            _, then = version.blueprint.steps[step.name]
            entry.settle(
                step.name, Settled(hash=had, values=dict(then.settings), contents=_keys(*then.contents))
            )
        elif journal.environment.served:
            made = _keys(*_made_by_history(run, step))
            contents = tuple(sorted({*made, *(was.contents if was else ())}))
            entry.settle(step.name, Settled(hash=had, values=was and was.values, contents=contents))


def changed_settings(journal: Journal, stage: Stage, step: Step) -> frozenset[str] | None:
    was = journal.stage(stage.name).settled(step.name)
    if was is None or was.values is None:
        return None
    return frozenset(
        name for name in {*step.settings, *was.values} if was.values.get(name) != step.settings.get(name)
    )


def check_contents(run: Run, stage: Stage, step: Step) -> Verdict:
    """A deployment would put an empty one where a lost one was. Only a person may ask for that."""
    reads, journal, effects = run
    if not (step.contents and journal.environment.served and stage.name in journal.status.stages):
        return None
    if any(is_stopped(reads.get(each) or {}) for each in stage.data):
        return None
    was = journal.stage(stage.name).settled(step.name)
    made = (
        [e for e in step.contents if short(e.label) in was.contents] if was else _made_by_history(run, step)
    )
    if not (lost := [each for each in made if not exists(reads, each)]):
        return None
    if wait := evidence.wait_out_read_lag(run):
        return wait
    # The number rises with the deployment that makes them again, so a value serves for one loss alone.
    which = digest([journal.site.id, journal.environment.sequence, _keys(*lost)])[:6]
    token, names = f"{lost[0].label}:{which}", ", ".join(each.label for each in lost)
    if journal.fresh_annotation(annotations.ACCEPT_LOSS, "accept_loss") != token:
        more = f" and {len(lost) - 1} more" if lost[1:] else ""
        return Hold(
            Doubt.DATA_MISSING,
            f"{lost[0].label}{more} in {stage.data[0].id} held customer data, and Azure no longer has it. No "
            "empty one is put in its place. Restore it under that name. To go on with an empty one instead, "
            f"annotate the Tenant with {annotations.ACCEPT_LOSS}={token}",
            resource=lost[0].label,
            accept_loss=token,
        )
    journal.use_up("accept_loss", token)
    entry, left = journal.stage(stage.name), set(was.contents if was else _keys(*made)) - set(_keys(*lost))
    entry.settle(step.name, Settled(values=was and was.values, contents=tuple(sorted(left))))
    entry.undo_step(step.name)
    # An empty database has no schema.
    calls.insist(journal, journal.blueprint.after(stage))
    effects.tell(
        "Warning", "LossAccepted", f"The loss of {names} is accepted, and each is made again, empty."
    )
    return None


def _keys(*contents: Resource) -> tuple[str, ...]:
    return tuple(sorted(short(each.label) for each in contents))


def _made_by_history(run: Run, step: Step) -> list[Resource]:
    """Where the history has been pruned, any of them may have been."""
    past = recovery.successes(run, step)
    if not past and recovery.never_got_to(run, step):
        return []
    made = {each for one in past for each in deployments.declared(one.body)}
    return [each for each in step.contents if not past or each.id.lower() in made]
