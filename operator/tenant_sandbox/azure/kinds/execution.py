"""A job's executions. One that a caller starts ends by an event. Those of a schedule have no events:
`catch_up` works them out when someone looks, so that a schedule costs nothing in between."""

import zlib
from dataclasses import dataclass, field, replace
from itertools import islice

from tenant_sandbox.azure.kinds.backends import reaches_backends
from tenant_sandbox.azure.kinds.containers import (
    RESOURCES,
    images_of,
    repeats_a_variable,
    validate_containers,
    variables_of,
)
from tenant_sandbox.azure.kinds.workload import can_pull
from tenant_sandbox.azure.messages import Json, conflict
from tenant_sandbox.azure.rules.cron import Cron
from tenant_sandbox.azure.state.records import AZURE, Origin
from tenant_sandbox.azure.state.resources import Resource
from tenant_sandbox.azure.state.timeline import Event, timestamp
from tenant_sandbox.azure.state.world import World

EXECUTION = "Microsoft.App/jobs/executions"
_ATTEMPT = 45.0
_STOPPING = 8.0
_KEPT = 100


@dataclass(frozen=True, slots=True)
class Definition:
    template: Json
    secrets: Json
    timeout: int
    retries: int
    cron: Cron | None


@dataclass(slots=True, eq=False)
class Execution:
    id: str
    number: int
    definition: Definition
    origin: Origin
    started: float
    skew: float  # Of Azure's clock, at the start.
    ends: float = 0.0
    status: str = "Running"
    cause: str | None = None  # Why it fails, or will.
    ending: Event | None = None
    lagging: bool = False
    degraded: bool = False  # What ARM shows in place of Failed.

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def running(self) -> bool:
        return self.status == "Running"


@dataclass(slots=True)
class _Runs:
    definition: Definition | None = None
    former: Definition | None = None
    redefined: float = 0.0
    caught_up: float = 0.0
    count: int = 0
    executions: list[Execution] = field(default_factory=list)  # Oldest first.


def _runs(job: Resource) -> _Runs:
    runs: _Runs = job.facts.get("runs") or job.facts.setdefault("runs", _Runs())
    return runs


def executions_of(job: Resource) -> list[Execution]:
    """Oldest first, as of the last `catch_up`."""
    return list(_runs(job).executions)


def definition_of(job: Resource) -> Definition | None:
    """What an execution that starts now would run."""
    return _runs(job).definition


def redefine(world: World, job: Resource, definition: Definition) -> None:
    catch_up(world, job)
    runs = _runs(job)
    runs.former, runs.definition = runs.definition, definition
    runs.redefined = runs.caught_up = world.time.now


def start(world: World, job: Resource, override: Json | None, origin: Origin) -> Execution:
    catch_up(world, job)
    runs = _runs(job)
    if not (definition := runs.definition):
        raise conflict("ContainerAppsJobNotProvisioned", f"The job '{job.ref.name}' is not provisioned.")
    if override:
        validate_containers(override, definition.secrets)
        definition = replace(definition, template=override)
    elif runs.former and _starts_stale(world, job):
        definition = runs.former
    execution = _begin(world, job, definition, origin, world.time.now)
    seconds = (execution.ends - execution.started) * world.time.speed
    execution.ending = world.time.schedule(
        seconds, f"run of {execution.id}", lambda: _finish(world, job, execution)
    )
    if fault := world.faults.strike("executions-lag", job.ref.id):
        execution.lagging = True

        def show() -> None:
            execution.lagging = False

        world.faults.postpone(fault, f"executions-lag of {execution.id}", show)
    world.record("execution-started", execution.id, EXECUTION, origin)
    return execution


def stop(world: World, job: Resource, execution: Execution) -> None:
    def halt() -> None:
        catch_up(world, job)
        _end(world, job, execution, "Stopped")

    if execution.running:
        world.time.schedule(_STOPPING, f"stop of {execution.id}", halt)


def end_all(world: World, job: Resource) -> None:
    """The job has gone."""
    _runs(job).definition = None
    for execution in executions_of(job):
        _end(world, job, execution, "Stopped")


def catch_up(world: World, job: Resource) -> None:
    """Start and end what the schedule has made due. It is judged by the world as it is now."""
    runs, now = _runs(job), world.time.now
    since, runs.caught_up = runs.caught_up, now
    if now <= since or not (definition := runs.definition):
        return
    if definition.cron and now // 60 != since // 60:
        for at in reversed(list(islice(definition.cron.times(since, now), _KEPT))):
            execution = _begin(world, job, definition, AZURE, at)
            world.record("execution-started", execution.id, EXECUTION, AZURE)
    for execution in [each for each in runs.executions if each.running and not each.ending]:
        if execution.ends <= now:
            _finish(world, job, execution)


def _starts_stale(world: World, job: Resource) -> bool:
    age = (world.time.now - _runs(job).redefined) * world.time.speed
    faults = world.faults.aimed_at("job-starts-stale-template", job.ref.id)
    return any(age <= fault.seconds and fault.count_match() for fault in faults)


def _begin(world: World, job: Resource, definition: Definition, origin: Origin, at: float) -> Execution:
    runs = _runs(job)
    runs.count += 1
    # Looking at a schedule must not draw from the world's ids, or it would change all later ones.
    drawn = zlib.crc32(f"{world.tenant_id} {job.ref.key} {at} {runs.count}".encode())
    id = f"{job.ref.id}/executions/{job.ref.name}-{drawn >> 4:07x}"
    execution = Execution(id, runs.count, definition, origin, at, world.azure_time() - world.time.now)
    attempt = _ATTEMPT if origin is AZURE else world.time.with_jitter(_ATTEMPT)
    execution.cause, seconds = _fate(world, job, definition, attempt)
    if seconds > definition.timeout:
        execution.cause, seconds = execution.cause or "timeout", definition.timeout
    execution.ends = at + seconds / world.time.speed
    runs.executions.append(execution)
    return execution


def _fate(world: World, job: Resource, definition: Definition, attempt: float) -> tuple[str | None, float]:
    """Why an execution that starts now is bound to fail, if it is, and how long it takes."""
    template, faults, attempts = definition.template, world.faults, attempt * (definition.retries + 1)
    words = [
        word
        for each in template["containers"]
        for word in (each["image"], *(each.get("command") or ()), *(each.get("args") or ()))
    ]
    subject = " ".join([job.ref.id, *words])
    if repeats_a_variable(template):
        return "duplicate-variable", definition.timeout
    broken = faults.strike("image-pull-fails", subject)
    obstacle = "image" if broken else _obstacle(world, job, definition)
    if obstacle == "image" and faults.strike("job-pull-hangs", subject):
        return obstacle, definition.timeout
    if obstacle:
        # The last retry decides, and by then a late role may have arrived.
        return obstacle if broken or not definition.retries else None, attempts
    if faults.strike("job-hangs", subject):
        return "job-hangs", definition.timeout
    if faults.strike("job-fails", subject):
        return "job-fails", attempts
    return None, attempt


def _obstacle(world: World, job: Resource, definition: Definition) -> str | None:
    if not can_pull(world, job, images_of(definition.template)):
        return "image"
    return None if reaches_backends(world, job, definition.template, definition.secrets) else "backends"


def _finish(world: World, job: Resource, execution: Execution) -> None:
    if execution.running:
        execution.cause = execution.cause or _obstacle(world, job, execution.definition)
        execution.degraded = bool(
            execution.cause and world.faults.strike("failures-read-degraded", job.ref.id)
        )
        _end(world, job, execution, "Failed" if execution.cause else "Succeeded")


def _end(world: World, job: Resource, execution: Execution, status: str) -> None:
    if not execution.running:
        return
    execution.status, execution.ends = status, min(execution.ends, world.time.now)
    if execution.ending:
        execution.ending.cancel()
    world.record("execution-ended", execution.id, EXECUTION, execution.origin, status)
    executions = _runs(job).executions
    if len(executions) > _KEPT:
        for old in [each for each in executions if not each.running][:-_KEPT]:
            executions.remove(old)


def view(job: Resource, execution: Execution) -> Json:
    template = execution.definition.template
    added = [
        {"name": "CONTAINER_APP_JOB_NAME", "value": job.ref.name},
        {"name": "CONTAINER_APP_JOB_EXECUTION_NAME", "value": ""},
        {"name": "CONTAINER_APP_REPLICA_NAME", "value": ""},
    ]
    containers = [
        {
            **container,
            "imageType": "ContainerImage",
            "env": [*(container.get("env") or ()), *added],
            "resources": {**(container.get("resources") or RESOURCES), "ephemeralStorage": ""},
        }
        for container in template["containers"]
    ]
    properties = {
        "status": "Degraded" if execution.degraded else execution.status,
        "startTime": _time(execution.started + execution.skew),
        "template": {"containers": containers, "initContainers": template.get("initContainers") or []},
    }
    if execution.status in ("Succeeded", "Failed"):
        properties["endTime"] = _time(execution.ends + execution.skew)
    return {"id": execution.id, "name": execution.name, "type": EXECUTION, "properties": properties}


def _time(time: float) -> str:
    return f"{timestamp(time).partition('.')[0]}+00:00"


def true_executions(job: Resource) -> list[Json]:
    """Oldest first, with what ARM would not tell."""
    return [
        {
            "id": each.id,
            "name": each.name,
            "status": each.status,
            "cause": each.cause if each.status == "Failed" else None,
            "by": each.origin.by,
            "started": each.started,
            "ended": None if each.running else each.ends,
            "template": each.definition.template,
            "secrets": each.definition.secrets,
            "variables": variables_of(each.definition.template, each.definition.secrets),
        }
        for each in _runs(job).executions
    ]
