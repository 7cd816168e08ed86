"""A deployment as ARM stores it. Its name and tags carry the fence, so the journal can be rebuilt."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise

from tenant_operator.api.base import Json
from tenant_operator.api.status import Environment
from tenant_operator.model import errors, made, marks
from tenant_operator.model.actions import Deploy
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.resource import DEPLOYMENT_API, GROUP_API, Azure, Resource, at
from tenant_operator.model.stage import Stage, Step

_EPOCH, _GENERATION = "tenantoperator-epoch", "tenantoperator-generation"
_SEQUENCE, _STEP = "tenantoperator-sequence", "tenantoperator-step"
_NO_ANSWER = {"requesttimeout", "gatewaytimeout", "408", "504"}


def collection(group_id: str) -> str:
    return f"{group_id}/providers/Microsoft.Resources/deployments"


def resource(group_id: str, name: str) -> Resource:
    return Resource(f"{collection(group_id)}/{name}", DEPLOYMENT_API)


def operations_path(group_id: str, name: str) -> str:
    return f"{group_id}/deployments/{name}/operations"


def tags(environment: Environment, generation: int, step: str, inputs: str) -> dict[str, str]:
    return {
        marks.ENVIRONMENT: environment.id,
        marks.INPUTS: inputs,
        _EPOCH: str(environment.epoch),
        _GENERATION: str(generation),
        _SEQUENCE: str(environment.sequence),
        _STEP: step,
    }


def state_of(body: Json) -> str:
    return str(at(body, "properties", "provisioningState"))


def is_active(body: Json) -> bool:
    """Any state but these three means that it is in progress, whether we know the state or not."""
    return state_of(body).lower() not in ("succeeded", "failed", "canceled")


def is_final(operation: Json) -> bool:
    """Whether the provider has ended its work on one resource. ARM giving up on it is not that."""
    state, code = state_of(operation), str(at(operation, "properties", "statusCode"))
    return state == "Succeeded" or (state == "Failed" and code.lower() not in _NO_ANSWER)


def left_open(made: Iterable[Resource], operations: list[Json] | None) -> list[Resource]:
    """What Azure may still be making, though the deployment has ended. With no operations, all of it."""
    if operations is None:
        return list(made)
    targets = (at(each, "properties", "targetResource", "id") for each in operations if not is_final(each))
    open_ids = {str(target).lower() for target in targets}
    return [each for each in made if each.id.lower() in open_ids]


def declared(body: Json) -> frozenset[str]:
    """The ids, in lower case, of what it made or wrote. Only one that has succeeded says."""
    return frozenset(each["id"].lower() for each in at(body, "properties", "outputResources") or ())


def created(operations: list[Json]) -> list[str]:
    """The ids that they wrote, or tried to. One that only read, or called an action, has a target too.

    A write that was turned away because something else was at work there has made nothing.
    """
    writes = (each for each in operations if at(each, "properties", "provisioningOperation") == "Create")
    writes = (each for each in writes if not _was_turned_away(each))
    return [found for each in writes if (found := at(each, "properties", "targetResource", "id"))]


def _was_turned_away(operation: Json) -> bool:
    is_nested = made.is_deployment(str(at(operation, "properties", "targetResource", "id")))
    return (
        state_of(operation) == "Failed" and not is_nested and "InProgress" in errors.innermost(operation).code
    )


def correlation(body: Json) -> str | None:
    found: str | None = at(body, "properties", "correlationId")
    return found


@dataclass(frozen=True, slots=True)
class Past:
    """One of an environment's own deployments."""

    name: str
    stage: str
    step: str
    sequence: int
    inputs: str
    body: Json

    @property
    def order(self) -> tuple[datetime, int]:
        time = datetime.fromisoformat(self.body["properties"]["timestamp"])
        return time.replace(tzinfo=time.tzinfo or UTC), self.sequence


def of_environment(bodies: Iterable[Json], blueprint: Blueprint) -> list[Past]:
    found = []
    for body in bodies:
        given = marks.tags_of(body)
        step, sequence = given.get(_STEP, ""), given.get(_SEQUENCE, "")
        if (
            given.get(marks.ENVIRONMENT) == blueprint.site.id
            and step in blueprint.steps
            and sequence.isdecimal()
        ):
            stage = blueprint.steps[step][0].name
            found.append(Past(body["name"], stage, step, int(sequence), given.get(marks.INPUTS, ""), body))
    return found


def latest(found: Iterable[Past]) -> dict[str, Past]:
    """By step."""
    return {past.step: past for past in sorted(found, key=lambda past: past.order)}


def last_good(found: Iterable[Past]) -> dict[str, Past]:
    return latest(past for past in found if state_of(past.body) == "Succeeded")


def implied(blueprint: Blueprint, sent: Collection[str]) -> Iterator[Step]:
    """A deployment outside the group leaves no record, so the step after it stands for it."""
    for step, following in pairwise(step for _, step in blueprint.steps.values()):
        if isinstance(step.action, Deploy) and step.action.outside and following.name in sent:
            yield step


def dropped(azure: Azure, blueprint: Blueprint, stage: Stage, found: Iterable[Past]) -> list[Step]:
    """The steps that the spec no longer has, as long as no update has begun to retire what they made."""
    worked = last_good(found)
    if not (ran := [step for step in stage.dormant if step.name in worked]):
        return []
    listed = azure.listing(f"{blueprint.site.group.id}/resources", GROUP_API) or ()
    there = {each["id"].lower() for each in listed}
    return [step for step in ran if set() < declared(worked[step.name].body) <= there]
