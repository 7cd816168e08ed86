"""What an update changes, and which part of that is to blame when it fails.

A change's kinds are the stages that it deploys. New values of Secrets are a kind of their own, though
they go out with the stage that runs the app.
"""

from collections.abc import Collection

from tenant_operator.api.status.rollout import Change, Proven, Update
from tenant_operator.core import seeds
from tenant_operator.core.journal import Journal
from tenant_operator.core.reads import Reads
from tenant_operator.model import actions, extensions, hashes
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.hashes import Goal
from tenant_operator.model.release import block_name
from tenant_operator.model.stage import Stage

SECRETS = "secrets"


def app_as_asked(reads: Reads, journal: Journal) -> Proven:
    """Only for where the goal has been loaded."""
    spec, secrets = reads.spec, reads.secrets()
    return Proven(
        image=spec.app.image,
        settings=hashes.digest([hashes.chosen(spec.app, without={"image"}), hashes.chosen(spec.readiness)]),
        secrets=hashes.digest(hashes.salted(journal.site.id, secrets)) if secrets else None,
        generated=seeds.versions(spec) or None,
    )


def describe(
    reads: Reads, journal: Journal, goal: Goal, former: Update | None, redeploy: Collection[str] = ()
) -> Change:
    """`former` is the update that is open. What it has begun is still a change, and a repair is none."""
    runs_app = journal.blueprint.app_stage.name
    begun = stages_of(journal.blueprint, former.change.kinds) if former and former.change else set()

    def changes(stage: Stage) -> bool:
        record = journal.stage(stage.name).record
        due = any(isinstance(s.action, actions.Deploy) and not goal.is_done(record, s) for s in stage.steps)
        due |= any(step.name in record.steps for step in stage.dormant)
        unknown = former is not None and former.started_at is not None and former.change is None
        if stage.name == runs_app and runs_app in begun and _is_unproven(reads, journal):
            return True
        return due and (unknown or stage.name in begun or record.target != goal.stages[stage.name])

    stages = [name for name, stage in journal.blueprint.stages.items() if name in redeploy or changes(stage)]
    if runs_app not in stages:
        return Change(kinds=tuple(stages), extensions=_extensions_among(reads, stages))
    return _with_app(reads, journal, stages, again=runs_app in redeploy)


def _extensions_among(reads: Reads, stages: Collection[str]) -> tuple[str, ...] | None:
    wired = (each for each in reads.spec.wired or () if extensions.stage_name(each.name) in stages)
    return tuple(map(extensions.block_name, wired)) or None


def _is_unproven(reads: Reads, journal: Journal) -> bool:
    """An app that has been deployed is still a change until it has been seen to work."""
    asked, was = app_as_asked(reads, journal), journal.status.proven
    return was is not None and (was.image, was.settings, was.secrets) != (
        asked.image,
        asked.settings,
        asked.secrets,
    )


def _with_app(reads: Reads, journal: Journal, stages: list[str], *, again: bool) -> Change:
    asked, was, running = app_as_asked(reads, journal), journal.status.proven, journal.status.running
    had = was or running
    image = asked.image if again or not had or had.image != asked.image else None
    secrets = asked.secrets if not was or was.secrets != asked.secrets else None
    other = again or not was or was.settings != asked.settings or not (image or secrets)
    kinds = [name for name in stages if image or other or name != journal.blueprint.app_stage.name]
    return Change(
        kinds=(*kinds, *[SECRETS] * bool(secrets)),
        image=image,
        settings=asked.settings if other else None,
        secrets=secrets,
        release=_new_release(reads, journal),
        extensions=_extensions_among(reads, stages),
    )


def _new_release(reads: Reads, journal: Journal) -> str | None:
    release, had = reads.release, journal.status.app and journal.status.app.ready
    if not (release and release.revision and release.revision != had):
        return None
    return block_name(reads.meta.namespace, release.app, release.revision)


def stages_of(blueprint: Blueprint, kinds: Collection[str]) -> set[str]:
    return {blueprint.app_stage.name if kind == SECRETS else kind for kind in kinds}


def beyond(blueprint: Blueprint, change: Change, admitted: Collection[str]) -> Change | None:
    """What a fix brings along that the failed update had not been let through with."""
    passed = stages_of(blueprint, admitted)
    kinds = tuple(kind for kind in change.kinds if not stages_of(blueprint, [kind]) <= passed)
    return _only(blueprint, change, kinds) if kinds else None


def reconstruct(reads: Reads, journal: Journal, goal: Goal, update: Update) -> Change:
    """For an update that has started and has no record of its change, as after a lost status."""
    change = describe(reads, journal, goal, update)
    runs_app = journal.blueprint.app_stage.name
    return change if change.kinds else _with_app(reads, journal, [runs_app], again=False)


def is_former_work(journal: Journal, update: Update) -> bool:
    """Whether the failure is of work that an update had begun, before this one, which waits, replaced it."""
    blueprint, failure = journal.blueprint, journal.status.failure
    if not (failure and update.admitted and failure.stage in blueprint.stages):
        return False
    upto = {failure.stage, *(each.name for each in blueprint.before(blueprint.stages[failure.stage]))}
    return any(_has_taken_up(journal, name) for name in upto & stages_of(blueprint, update.admitted))


def blame(journal: Journal, change: Change, earlier: Change | None) -> Change:
    """A stage that fails answers for its own change. One that has none suspects every change before it."""
    blueprint, failure = journal.blueprint, journal.status.failure
    assert failure is not None
    failed = {failure.stage, *(name for name, each in journal.records.items() if each.failed)}
    changed = {name for name in stages_of(blueprint, change.kinds) if _has_taken_up(journal, name)}
    suspects = failed & changed or changed & {
        each.name
        for name in failed & blueprint.known.keys()
        for each in blueprint.before(blueprint.known[name])
    }
    if not suspects:
        return Change(kinds=tuple(sorted(failed)))
    blamed = _only(blueprint, change, [k for k in change.kinds if stages_of(blueprint, [k]) <= suspects])
    rest = blamed.settings, blamed.secrets
    if earlier and any(rest) and not earlier.image and (earlier.settings, earlier.secrets) == rest:
        # The same had failed before this image came, so the failure says nothing of the image.
        return Change(**dict(earlier, release=blamed.release, extensions=blamed.extensions))
    return blamed


def _has_taken_up(journal: Journal, stage: str) -> bool:
    """Until then, whatever fails there is a repair of the former version."""
    record = journal.stage(stage).record
    return journal.goal is None or journal.goal.stages.get(stage) in (record.target, record.hash)


def _only(blueprint: Blueprint, change: Change, kinds: Collection[str]) -> Change:
    if blueprint.app_stage.name not in stages_of(blueprint, kinds):
        its = tuple(each for each in change.extensions or () if extensions.stage_of_block(each) in kinds)
        return Change(kinds=tuple(kinds), extensions=its or None)
    return Change(**dict(change, kinds=tuple(kinds)))
