"""The applied spec: the version of the spec that each stage has taken up.

A repair renders from that version, so it never ships an update that is held. Each version is kept in a
ControllerRevision before any stage works on it, and is found again by its hashes, so the status needs no
pointer, and a revision that someone has edited matches nothing.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import ValidationError

from tenant_operator.api.base import Json, Model
from tenant_operator.api.tenant import App, TenantSpec
from tenant_operator.core.observed import Source
from tenant_operator.core.run import Run, as_stored, load_goal
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import hashes, life
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.hashes import Goal
from tenant_operator.model.stage import Purpose, Stage, Step

_SPARE = 5
"""How many revisions that no stage has may stay until the next deployment."""


class _Kept(Model):
    spec: TenantSpec
    secrets: dict[str, str]
    """A salted hash of each value."""
    sequence: int
    """How many deployments had been intended by then."""


@dataclass(frozen=True, slots=True)
class Version:
    spec: TenantSpec
    secrets: Mapping[str, str]
    """A salted hash of each value."""
    blueprint: Blueprint
    goal: Goal

    @property
    def name(self) -> str:
        return f"{self.blueprint.site.id}-{self.goal.whole}"


class Versions:
    """The revisions are listed only once the present spec has failed to match."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def present(self) -> Version:
        """While a Secret is missing, it matches no stage that uses one."""
        reads, journal, _ = self._run
        secrets = hashes.salted(journal.site.id, reads.secrets())
        if isinstance(goal := load_goal(self._run), Hold):
            return self._made(reads.spec, secrets, journal.blueprint)
        return Version(reads.spec, secrets, journal.blueprint, goal)

    def of(self, stage: Stage) -> Version | None:
        """None if its version is lost, or it has taken up none."""
        journal = self._run.journal
        if stage.follows:
            return self.of(journal.blueprint.known[stage.follows])
        if stage.purpose:
            return self._for_an_order(stage)
        if not stage.deploys:
            return self.present
        if (had := journal.stage(stage.name).has) is None:
            return None
        matching = (each for each in self._every() if each.goal.stages.get(stage.name) == had)
        return next((each for each in matching if stage.name in each.blueprint.stages), None)

    def recognise_rebuilt_stages(self) -> None:
        """A rebuilt journal knows only of deployments, which do not always give a stage's whole hash."""
        journal = self._run.journal
        for name, stage in journal.blueprint.stages.items():
            record = journal.stage(name).record
            rebuilt = record.steps and not (record.hash or record.started_at or stage.follows)
            if rebuilt and self.of(stage) is None and (version := self._that_deployed(stage)):
                journal.stage(name).note_target(version.goal.stages[name])

    def _that_deployed(self, stage: Stage) -> Version | None:
        """The one whose deployments in this stage are those that have succeeded, no more and no fewer."""
        steps = self._run.journal.stage(stage.name).record.steps
        possible = replace(stage, steps=(*stage.steps, *stage.dormant)).deployments
        had = {name: hashes.spec_part(steps[name]) for name in possible & steps.keys()}
        for each in self._every():
            then = each.blueprint.stages.get(stage.name)
            if then and had == {name: each.goal.steps[name] for name in then.deployments}:
                return each
        return None

    def _for_an_order(self, stage: Stage) -> Version | None:
        """An export or a restore ships no update. It gets the password that the server really has."""
        reads, journal, _ = self._run
        if not (journal.site.turn if stage.purpose is Purpose.EXPORT else journal.site.restoring):
            return None
        server, last = self.of_the_server() or self.present, self.last_ready()
        if stage.purpose is Purpose.EXPORT:
            # After an adoption, only the app in Azure says which image fits the data.
            known = journal.status.running or journal.status.proven
            image = (last.spec.app if last else known or reads.spec.app).image
            spec = life.spec_for_export(reads.spec, image, last.spec if last else None, server.spec)
        else:
            # Of all Secrets it needs only the seed.
            spec = TenantSpec(
                class_name=reads.spec.class_name, database=server.spec.database, app=App(image="none")
            )
        values = reads.variables(spec)
        secrets = {} if isinstance(values, Hold) else hashes.salted(journal.site.id, values)
        blueprint = reads.resolver.blueprint_of(journal.site, spec)
        return Version(spec, secrets, blueprint, Goal.of_salted(blueprint, secrets))

    def of_the_server(self) -> Version | None:
        """The one that last set its password, if it has one."""
        journal = self._run.journal
        for stage, step in journal.blueprint.steps.values() if journal.environment.served else ():
            if step.uses_seed and (had := journal.stage(stage.name).record.steps.get(step.name)):
                return self.that_made(step, had)
        return None

    def last_ready(self) -> Version | None:
        applied = self._run.journal.status.applied
        return next((each for each in self._every() if each.goal.whole == applied), None)

    def that_made(self, step: Step, step_hash: str) -> Version | None:
        wanted = hashes.spec_part(step_hash)
        return next((each for each in self._every() if each.goal.steps.get(step.name) == wanted), None)

    def last_finished(self, stage: Stage, step: Step) -> Version | None:
        had = self._run.journal.stage(stage.name).last_made(step.name)
        return self.that_made(step, had) if had else None

    def with_present_secrets(self, version: Version) -> Version | Hold:
        if isinstance(values := self._run.reads.variables(version.spec), Hold):
            return values
        return self._made(version.spec, hashes.salted(version.blueprint.site.id, values), version.blueprint)

    def with_database_of(self, version: Version, other: Version) -> Version:
        reads, journal, _ = self._run
        spec = TenantSpec(**dict(version.spec, database=other.spec.database))
        return self._made(spec, version.secrets, reads.resolver.blueprint_of(journal.site, spec))

    def keep(self, version: Version) -> None:
        if version.name not in self._stored:
            sequence = self._run.journal.environment.sequence
            kept = _Kept(spec=version.spec, secrets=dict(version.secrets), sequence=sequence)
            self._run.effects.keep[version.name] = kept.to_json()

    def keep_present(self) -> None:
        """And drop the revisions that no stage has any more."""
        _, journal, effects = self._run
        present, stages = self.present, journal.blueprint.stages
        state = present.name, all(journal.is_current(name, present.goal) for name in stages)
        if journal.goal is None or effects.memory.kept == state:
            return
        self.keep(present)
        ready = self.last_ready()
        needed = [present, *([ready] if ready else self._of_finished_steps())]
        needed += map(self.of, journal.blueprint.known.values())
        spare = {name: sequence for name, (sequence, each) in self._kept.items() if each not in needed}
        spare.pop(present.name, None)
        # One that no deployment of this journal has followed may be what Azure runs, if it was rolled back.
        newest = sorted(spare, key=lambda name: spare[name])[-_SPARE:]
        effects.drop += [n for n in spare if n not in newest or spare[n] < journal.environment.sequence]
        effects.memory.kept = state

    def _of_finished_steps(self) -> Iterator[Version | None]:
        """Where no spec is known to have been Ready, only these say what each process runs."""
        return (self.last_finished(*each) for each in self._run.journal.blueprint.steps.values())

    def _every(self) -> Iterator[Version]:
        # Without its TenantApp the spec lacks the workers and jobs, and a repair on it would retire them.
        if (release := self._run.reads.release) is None or release.revision:
            yield self.present
        if self._run.journal.environment.served:
            yield from (version for _, version in self._kept.values())

    @cached_property
    def _stored(self) -> Mapping[str, Json]:
        reads, journal, _ = self._run
        stored: Mapping[str, Json] = reads.ask(Source.REVISIONS, f"{reads.meta.namespace}/{journal.site.id}")
        return stored

    @cached_property
    def _kept(self) -> dict[str, tuple[int, Version]]:
        reads, journal, _ = self._run
        found = {}
        for name, data in self._stored.items():
            try:
                kept = _Kept.model_validate(data)
            except ValidationError:
                continue
            if kept.spec.model_dump_json() == reads.spec.model_dump_json():
                blueprint = journal.blueprint
            else:
                blueprint = reads.resolver.blueprint_of(journal.site, kept.spec)
            found[name] = kept.sequence, self._made(kept.spec, kept.secrets, blueprint)
        return found

    def _made(self, spec: TenantSpec, secrets: Mapping[str, str], blueprint: Blueprint) -> Version:
        goal = as_stored(self._run.journal, blueprint, Goal.of_salted(blueprint, secrets))
        return Version(spec, secrets, blueprint, goal)
