"""Noticing that the journal is behind Azure, and rebuilding it from the deployments' tags."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import combinations

from tenant_operator.api.base import Json
from tenant_operator.api.status import CleanupStep, StageRecord, Update
from tenant_operator.core.journal import Journal
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.ownership import claims, evidence
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Delay, Doubt
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop, Verdict
from tenant_operator.model import annotations, deployments, hashes, outputs
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import (
    DEPLOYMENT_API,
    Resource,
    group_of,
)
from tenant_operator.model.stage import Stage, Step


def history(reads: Reads, group_id: str) -> list[Json]:
    return reads.listing(deployments.collection(group_id), DEPLOYMENT_API) or []


def successes(run: Run, step: Step) -> list[deployments.Past]:
    """The step's deployments that have succeeded, oldest first."""
    found = deployments.of_environment(history(run.reads, run.journal.site.group.id), run.journal.blueprint)
    ours = (
        past for past in found if past.step == step.name and deployments.state_of(past.body) == "Succeeded"
    )
    return sorted(ours, key=lambda past: past.order)


def never_got_to(run: Run, step: Step) -> bool:
    """Whether a history that still has its beginning ends before any step that builds on this step."""
    blueprint = run.journal.blueprint
    found = deployments.of_environment(history(run.reads, blueprint.site.group.id), blueprint)
    later = (past for past in found if blueprint.waits_for(past.step, blueprint.steps[step.name][0]))
    return any(past.sequence == 1 for past in found) and not any(later)


def history_outside(reads: Reads, journal: Journal, grants: Iterable[Resource]) -> list[deployments.Past]:
    """A grant's deployment runs in the group of what it is granted on."""
    found = []
    for group_id in sorted({group_of(grant.id) for grant in grants}):
        try:
            found += deployments.of_environment(history(reads, group_id), journal.blueprint)
        except Unreadable as problem:
            if not must_go_on_without(reads, journal, problem):
                raise
    return found


def must_go_on_without(reads: Reads, journal: Journal, problem: Unreadable) -> bool:
    """Whether a cleanup passes over what it cannot read outside the group, and so stops the billing."""
    return (problem.denied and (reads.deleting or journal.cleaning)) or journal.cleanup_is_overdue


def distrust_if_behind(run: Run, grants: Iterable[Resource] = ()) -> Hold | None:
    for past in _own_history(run.reads, run.journal, grants):
        known = run.journal.stage(past.stage).record
        newest = known.sequence or 0
        if past.stage in run.journal.blueprint.extensions and not newest:
            # The history may have those of a namesake that was retired.
            newest = run.journal.environment.sequence + (past.sequence == run.journal.environment.sequence)
        if past.sequence > newest or (past.sequence == newest and past.name != known.deployment):
            return claims.distrust_journal(run)
    return None


def rebuild_when_quiet(run: Run, recover_at: datetime) -> Verdict:
    reads, journal, effects = run
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if effects.waits_for(recover_at):
        return claims.RECOVERING
    found = _own_history(reads, journal, claim.grants)
    if active := next((past for past in found if deployments.is_active(past.body)), None):
        if not effects.waits_for(recover_at + reads.spec.timeouts.stage):
            return unresolved_deployment(active.body["id"])
        effects.poll(recover_at)
        return Hold(Delay.RECOVERING, f"Waiting for the deployment {active.name} to end.")
    _rebuild(reads, journal, claim, found)
    return None


def unresolved_deployment(deployment_id: str) -> Hold:
    return Hold(
        Doubt.OPERATION_UNRESOLVED,
        f"The deployment {deployment_id} is still active, long after it should have ended. The Tenant goes "
        "on when it ends. If it is stuck, cancel it in Azure.",
    )


def _own_history(reads: Reads, journal: Journal, grants: Iterable[Resource]) -> list[deployments.Past]:
    inside = deployments.of_environment(history(reads, journal.site.group.id), journal.blueprint)
    return [*inside, *history_outside(reads, journal, grants)]


def _rebuild(reads: Reads, journal: Journal, claim: Claim, found: list[deployments.Past]) -> None:
    blueprint = journal.blueprint
    latest = deployments.latest(found)
    done = {
        name: past.inputs for name, past in latest.items() if deployments.state_of(past.body) == "Succeeded"
    }
    for step in deployments.implied(blueprint, latest):
        done.setdefault(step.name, hashes.spec_hash(step.uses))
    for one in () if claim.served else blueprint.known.values():
        for step, later in combinations((each for each in one.steps if each.name in latest), 2):
            # It may have made anew what somebody had deleted, without what the later step had put there.
            if step.makes and latest[step.name].order > latest[later.name].order:
                done.pop(later.name, None)
    # A repair goes back to what last worked, and not to an update that failed and may be held now.
    last_good = deployments.last_good(found)
    results = {
        stage: outputs.of(last_good[stage].body, blueprint.known[stage])
        for stage in blueprint.extensions
        if stage in last_good and stage in claim.made
    }
    for stage in blueprint.extensions:
        # One that the claim does not list as made may have succeeded for a group that is gone.
        if stage not in results or results[stage].error:
            done.pop(stage, None)
    # History can be pruned, so every stage counts as having been tried.
    sequence = max([journal.environment.sequence, *(past.sequence for past in found)]) + 1
    built = {
        name: replace(stage, steps=(*stage.steps, *deployments.dropped(reads, blueprint, stage, found)))
        for name, stage in blueprint.known.items()
    }
    records = {
        name: StageRecord(
            sequence=sequence,
            target=_target(stage, latest | last_good),
            steps={step.name: done[step.name] for step in stage.steps if step.name in done},
            untracked=journal.stage(name).record.untracked,
        )
        for name, stage in built.items()
        if name in blueprint.stages or any(step.name in latest for step in stage.steps)
    }
    # Until it has been seen Ready again, the rollout must take it for an update that is under way.
    whole = hashes.whole_hash((built[name] for name in blueprint.stages), done)
    # A deployment that failed to bring back what had been there was a repair, and lets no update pass.
    before = {name: hashes.spec_part(past.inputs) for name, past in last_good.items()}
    unfinished = (past for name, past in latest.items() if name not in done)
    failed = any(before.get(past.step) not in (None, hashes.spec_part(past.inputs)) for past in unfinished)
    update = Update(inputs=whole, requested_at=reads.now, started_at=reads.now, failed=failed)
    lost = {
        name: reads.listing(deployments.operations_path(blueprint.site.group.id, past.name), DEPLOYMENT_API)
        for name, past in latest.items()
        if name not in done and blueprint.steps[name][1].makes
    }
    journal.note_spent(*(past.body["id"] for past in history_outside(reads, journal, claim.grants)))
    journal.rebuild(records, sequence, update if claim.activated else None)
    journal.upkeep.note_baseline(0)
    evidence.note_parts_found(reads, journal)
    for stage in (name for name, each in blueprint.extensions.items() if each.name in claim.extensions):
        journal.stage(stage).owe_record()
        journal.stage(stage).note_outputs(results[stage].outputs if stage in results else {})
    if token := journal.fresh_annotation(annotations.RETIRE_EXTENSION, "retire_extension"):
        journal.use_up("retire_extension", token)
    # Nothing says that these were not used long ago, and either would start an update.
    if token := journal.fresh_annotation(annotations.UPDATE_NOW, "update_now"):
        journal.use_up("update_now", token)
    if token := journal.fresh_annotation(annotations.REDEPLOY, "redeploy"):
        journal.use_up("redeploy", token)
    for name, operations in lost.items():
        its, step = blueprint.steps[name]
        journal.stage(its.name).lose_track_of(deployments.left_open(step.makes, operations))
    if claim.sealed:
        journal.cleanup.move_to(CleanupStep.DRAINING)
    else:
        journal.end_failure(keep_refusals=True)


def _target(stage: Stage, latest: Mapping[str, deployments.Past]) -> str | None:
    """What the stage was last working to, if the history shows every deployment of it."""
    sent = {
        step.name: hashes.spec_part(latest[step.name].inputs) for step in stage.steps if step.name in latest
    }
    if not stage.deployments or not sent.keys() >= stage.deployments:
        return None
    return hashes.stage_hash(stage, {step.name: hashes.spec_hash(step.uses) for step in stage.steps} | sent)
