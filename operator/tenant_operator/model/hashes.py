"""What a spec asks for, as hashes that can be held against the journal. They are a stored format.

A step's stored hash is `<spec part>.<class part>`. Only the spec part makes a step due, which is why
editing a class starts nothing.
"""

import hashlib
import hmac
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from tenant_operator.api.base import Json, Model
from tenant_operator.api.status import StageRecord, TenantStatus
from tenant_operator.api.tenant import TenantSpec
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.api.tenant_formats import RESERVED_VARIABLES
from tenant_operator.model.actions import Deploy, Hashes, Output, Value
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.generated import SEED
from tenant_operator.model.stage import Stage, Step

OF_LIFE = "state", "offboarding", "protected"


@dataclass(frozen=True, slots=True)
class Goal:
    steps: Hashes
    stages: Mapping[str, str]
    whole: str
    former: Hashes = field(default_factory=dict)
    """Where the first release, which also hashed the tags, gave a step another hash."""

    @classmethod
    def of(cls, blueprint: Blueprint, secrets: Mapping[str, str]) -> "Goal":
        return cls.of_salted(blueprint, salted(blueprint.site.id, secrets))

    @classmethod
    def of_salted(cls, blueprint: Blueprint, secrets: Mapping[str, str]) -> "Goal":
        # The reserved variables follow from an environment's names, and never change.
        given = {
            name: _stands_for(value)
            for name, value in blueprint.variables.items()
            if name not in RESERVED_VARIABLES
        }
        variables = {"secrets": secrets, "given": given}
        steps, former = {}, {}
        for name, (_, step) in blueprint.steps.items():
            fields = step.uses | variables if step.uses_variables else step.uses
            fields = fields | {"seed": secrets.get(SEED)} if step.uses_seed else fields
            steps[name] = spec_hash(fields)
            if step.hashed_tags:
                former[name] = spec_hash(fields | {"tags": step.hashed_tags})
        return cls.from_steps(blueprint, steps, former)

    @classmethod
    def from_steps(cls, blueprint: Blueprint, steps: Hashes, former: Hashes | None = None) -> "Goal":
        stages = {name: stage_hash(stage, steps) for name, stage in blueprint.known.items()}
        return cls(steps, stages, whole_hash(blueprint.stages.values(), steps), former or {})

    def former_hashes(self, blueprint: Blueprint, status: TenantStatus) -> dict[str, str]:
        """Those that the status has noted, and any more that it shows to be in use."""
        found = dict(status.former_hashes or {})
        if not self.former:
            return found
        old = Goal.from_steps(blueprint, {**self.steps, **self.former})
        for name, former in self.former.items():
            stage = blueprint.steps[name][0].name
            record = status.stages.get(stage) or StageRecord()
            had = record.steps.get(name), record.operation and record.operation.inputs
            if (
                former in (spec_part(each) for each in had if each)
                or old.stages[stage] in (record.hash, record.target)
                or old.whole in (status.applied, status.update and status.update.inputs)
            ):
                found[f"{name}-{self.steps[name]}"] = former
        return found

    def as_stored(self, blueprint: Blueprint, status: TenantStatus) -> "Goal":
        """A step keeps its former hash for as long as nothing but the tags has changed."""
        if not (former := self.former_hashes(blueprint, status)):
            return self
        steps = {name: former.get(f"{name}-{new}", new) for name, new in self.steps.items()}
        return Goal.from_steps(blueprint, steps)

    def is_done(self, record: StageRecord, step: Step) -> bool:
        return spec_part(record.steps.get(step.name, "")) == self.steps[step.name]

    def stored_hash(self, step: Step, klass: TenantClassSpec | None) -> str:
        return self.steps[step.name] + class_part(step, klass)

    def behind_class(self, stage: Stage, record: StageRecord, klass: TenantClassSpec) -> list[Step]:
        """The finished steps that last ran with other values of the class."""
        return [step for step in stage.steps if is_behind(step, record, klass)]

    def due(
        self, stage: Stage, record: StageRecord, klass: TenantClassSpec | None, served: bool
    ) -> list[Step]:
        """The steps that run when the stage next does. The operator and `plan` both ask here."""
        due = [step for step in stage.steps if not self.is_done(record, step)]
        if klass and any(isinstance(step.action, Deploy) for step in due):
            # A stage that is about to deploy anyway also takes up what has changed in the class.
            due += self.behind_class(stage, record, klass)
        first = next((n for n, step in enumerate(stage.steps) if step in due and step.makes), None)
        if first is not None and not served:
            # It may make anew what somebody has deleted, without what the later steps had put there.
            due += stage.steps[first:]
        return [step for step in stage.steps if step in due]


def _stands_for(value: Value) -> str:
    if isinstance(value, Output):
        return f"{value.stage} {value.name} {value.revision} {value.is_secret}"
    return value if isinstance(value, str) else ""


def is_behind(step: Step, record: StageRecord, klass: TenantClassSpec) -> bool:
    had = record.steps.get(step.name)
    if not (had and step.takes) or had == spec_part(had) + class_part(step, klass):
        return False
    former = step if step.hashed_tags is None else replace(step, takes=(*step.takes, "tags"))
    return had != spec_part(had) + class_part(former, klass)


def stage_hash(stage: Stage, steps: Hashes) -> str:
    return digest([steps[step.name] for step in stage.steps])


@lru_cache(1024)
def short(name: str) -> str:
    """Stands for a name in a status, which could not hold all the names that a spec may have."""
    return digest(name.lower())[:6]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def chosen(part: Model, *, without: set[str] | None = None) -> Json:
    """Fields that differ from their defaults, so that a new field or default changes no stored hash."""
    return part.model_dump(mode="json", exclude_defaults=True, exclude=without)


def of_work(spec: TenantSpec) -> str:
    """Of all that could change what a stage deploys, or how it ends."""
    return digest(chosen(spec, without={"tags", "paused", *OF_LIFE}))


def spec_hash(fields: Json) -> str:
    return digest({key: value for key, value in fields.items() if value not in (None, {}, [])})


def salted(salt: str, secrets: Mapping[str, str]) -> dict[str, str]:
    return {name: hmac.digest(salt.encode(), text.encode(), "sha256").hex() for name, text in secrets.items()}


def spec_part(step_hash: str) -> str:
    return step_hash.partition(".")[0]


def whole_hash(stages: Iterable[Stage], steps: Hashes) -> str:
    every = (step for stage in stages for step in stage.steps)
    return digest([spec_part(steps.get(step.name, "")) for step in every if isinstance(step.action, Deploy)])


def taken(step: Step, klass: TenantClassSpec) -> dict[str, object]:
    fields = klass.model_dump(mode="json", include=set(step.takes), exclude_defaults=True)
    return {key: value for key, value in fields.items() if value}


def class_part(step: Step, klass: TenantClassSpec | None) -> str:
    fields = taken(step, klass) if klass and step.takes else None
    return f".{digest(fields)[:6]}" if fields else ""


def summary(value: object) -> str:
    """A registry's, workspace's or group's name. Tags are too long, and are given as a hash."""
    fields = value if isinstance(value, dict) else {}
    name = fields.get("id") or fields.get("workspaceId") or fields.get("objectId")
    return str(name).rpartition("/")[2][:63] if name else digest(value)[:6]
