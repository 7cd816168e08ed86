"""Running a plan, resource by resource. Ending a deployment stops nothing that it has started."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from tenant_sandbox.azure.ids import Ref
from tenant_sandbox.azure.kinds.table import kind_of
from tenant_sandbox.azure.lifecycle.checks import linked_rights, refusing_bad_shapes
from tenant_sandbox.azure.lifecycle.write import start_write
from tenant_sandbox.azure.messages import Json, Refusal
from tenant_sandbox.azure.state.deployments import TYPE, Deployment, Operation
from tenant_sandbox.azure.state.records import Origin
from tenant_sandbox.azure.state.resources import Group, Work
from tenant_sandbox.azure.state.timeline import Event
from tenant_sandbox.azure.state.world import World
from tenant_sandbox.azure.templates import errors, outputs
from tenant_sandbox.azure.templates.expressions import TemplateError
from tenant_sandbox.azure.templates.history import make_room
from tenant_sandbox.azure.templates.plan import Plan
from tenant_sandbox.azure.templates.preflight import Preflight, authorize_write, checked_plan
from tenant_sandbox.azure.templates.readings import Ask, ReadFailed, Readings
from tenant_sandbox.azure.templates.steps import Step

_BEAT = 1.0  # To start, to end, or to act on a cancel.
_LAST_STATUS_ID = 8586066421322243053  # They count down, so the newest sorts first.


class DeploymentRun(Deployment):
    def __init__(
        self,
        world: World,
        group: Group,
        ref: Ref,
        plan: Plan,
        tags: Json | None,
        caller: str,
        ask: Ask | None = None,
        parent: "DeploymentRun | None" = None,
    ) -> None:
        inherits = parent and not world.faults.strike("own-correlation-ids", ref.id)
        correlation = parent.properties["correlationId"] if parent and inherits else world.random_hex(32)
        properties = {**plan.summary, "correlationId": correlation}
        status_id = f"{_LAST_STATUS_ID - world.records.changes:020}"
        super().__init__(ref, tags, properties, status_id, world.azure_time())
        self._world, self._group, self._plan, self._ask = world, group, plan, ask
        # Whatever a nested deployment does is put down to the one that was sent.
        self._origin: Origin = parent._origin if parent else Origin(caller, ref.id)
        self._nested: dict[Step, DeploymentRun] = {}
        self._readings = Readings(plan.directory, ask, self._note_reading, self._nested)
        self._on_end: Callable[[], None] | None = None
        self._waiting = list(plan.steps)
        self._succeeded: set[Step] = set()
        self._running = 0
        self._canceled = False
        self._events: list[Event] = []

    def start(self) -> None:
        world, id = self._world, self.ref.id
        self._group.deployments[self.ref.name.lower()] = self
        world.record("deployment-started", id, TYPE, self._origin)
        self._events.append(world.time.schedule(_BEAT, f"start of {id}", self._start_ready_steps))
        if fault := world.faults.strike("deployment-canceled", id):
            world.faults.postpone(fault, f"cancel of {id}", self.cancel)

    def cancel(self, seconds: float = _BEAT) -> None:
        """Each level ends after the one above it, so the root's end does not prove that all has ended."""
        if self.active:
            self._canceled = True
            self._events.append(
                self._world.time.schedule(seconds, f"cancel of {self.ref.id}", lambda: self.end("Canceled"))
            )
            for nested in self._nested.values():
                nested.cancel(seconds + _BEAT)

    def delete_record(self) -> None:
        name = self.ref.name.lower()
        if self._group.deployments.get(name) is self:
            del self._group.deployments[name]

    def _start_ready_steps(self) -> None:
        """Start all that waits for nothing more. A failure holds back only what depends on it."""
        if self._canceled:
            return
        world = self._world
        self.state, self.changed = "Running", world.azure_time()
        for step in [step for step in self._waiting if self._succeeded.issuperset(step.after)]:
            self._waiting.remove(step)
            self._running += 1
            self._queue(step)
        if self._running:
            return
        label = f"end of {self.ref.id}"
        if fault := world.faults.strike("deployment-stuck", self.ref.id):
            world.faults.postpone(fault, label, self._conclude)
        else:
            self._events.append(world.time.schedule(_BEAT, label, self._conclude))

    def _queue(self, step: Step) -> None:
        wait = 0 if step.existing else self._world.throttle.queue_write(step.ref)
        self._events.append(
            self._world.time.schedule(wait, f"write of {step.ref.id}", lambda: self._begin(step))
        )

    def _add_operation(self, kind: str, target: Json | None) -> Operation:
        world, now = self._world, self._world.azure_time()
        self.operations.append(
            Operation(self.ref.id, world.random_hex(16).upper(), world.random_guid(), target, now, now, kind)
        )
        return self.operations[-1]

    def _note_reading(self, kind: str, target: Json, error: Refusal | None) -> None:
        self._end_operation(self._add_operation(kind, target), error)

    def _begin(self, step: Step) -> None:
        if self._canceled:
            return
        try:
            if step.existing:
                self._readings.read(step.ref, step.version)
                self._step_over(step, succeeded=True)
                return
            spec = step.spec
            if step.reads:
                with refusing_bad_shapes(step.ref):
                    spec = step.evaluate(replace(step.scope, reader=self._readings.call))
        except ReadFailed:
            self._step_over(step, succeeded=False)
            return
        except (TemplateError, Refusal) as error:
            refusal = error if isinstance(error, Refusal) else errors.invalid_template(str(error))
            self._end_step(step, self._add_operation("Create", step.target()), refusal)
            return
        operation = self._add_operation("Create", step.target())
        try:
            self._world.refuse_disabled(step.ref)
            if step.reads or step.nested:
                authorize_write(self._world, self._origin.by, step.ref, spec)
            (self._deploy if step.nested else self._write)(step, spec, operation)
        except Refusal as refusal:
            self._end_step(step, operation, refusal)

    def _write(self, step: Step, spec: Json, operation: Operation) -> None:
        world, ref = self._world, step.ref
        operation.status = 202 if kind_of(ref).answers_202 else 200 if ref.key in world.resources else 201
        for action, scope in linked_rights(ref, spec):
            world.access.check(self._origin.by, action, scope, linked=True)
        _, work = start_write(world, ref, spec, step.version, self._origin)
        if work.done:
            self._end_step(step, operation, work.error)
        else:
            self._wait_for(step, operation, work)

    def _deploy(self, step: Step, spec: Json, operation: Operation) -> None:
        """A nested deployment is checked again now, as one that is sent would be."""
        world, ref = self._world, step.ref
        group = world.group(ref)
        plan = checked_plan(Preflight(world, self._origin, []), group, ref, spec)
        operation.status = 200 if make_room(world, group, ref) else 201
        nested = DeploymentRun(world, group, ref, plan, spec.get("tags"), self._origin.by, self._ask, self)

        def ended() -> None:
            operation.status = 200 if self.active else operation.status
            failed = nested.state != "Succeeded"
            self._end_step(step, operation, errors.nested_failed(ref, nested.error) if failed else None)

        self._nested[step], nested._on_end = nested, ended
        nested.start()

    def _wait_for(self, step: Step, operation: Operation, work: Work) -> None:
        def give_up() -> None:
            self._end_step(step, operation, errors.timed_out())

        def ended() -> None:
            limit.cancel()
            operation.status = 200 if self.active and operation.state == "Running" else operation.status
            self._end_step(step, operation, work.error and errors.provisioning_failed(step.ref, work.error))

        limit = self._world.time.schedule(work.timeout, f"time limit of {step.ref.id}", give_up)
        self._events.append(limit)
        work.waiters.append(ended)

    def _end_step(self, step: Step, operation: Operation, error: Refusal | None) -> None:
        if not self.active or operation.state != "Running":
            return
        self._end_operation(operation, error)
        self._step_over(step, succeeded=not error)

    def _end_operation(self, operation: Operation, error: Refusal | None) -> None:
        operation.changed = self._world.azure_time()
        if error:
            operation.state, operation.status, operation.error = "Failed", error.status, error
        else:
            operation.state = "Succeeded"

    def _step_over(self, step: Step, *, succeeded: bool) -> None:
        if succeeded:
            self._succeeded.add(step)
        self._running -= 1
        self._start_ready_steps()

    def _causes(self) -> list[Refusal]:
        return [operation.error for operation in self.operations if operation.error]

    def _conclude(self) -> None:
        if self._canceled or not self.active:
            return
        if not self._causes():
            with suppress(ReadFailed):
                self._evaluate_outputs()
        if not self.error and (causes := self._causes()):
            self.error = errors.deployment_failed(self._world.faults, self.ref.id, causes)
        self.end("Failed" if self.error else "Succeeded")

    def _evaluate_outputs(self) -> None:
        plan, failure = self._plan, None
        self.on_success = {"outputResources": [{"id": id} for id in dict.fromkeys(self._written())]}
        try:
            if plan.outputs and plan.scope:
                scope = replace(plan.scope, reader=self._readings.call)
                self.on_success["outputs"], self.output_values = outputs.evaluated(scope, plan.outputs)
        except (TemplateError, Refusal) as error:
            failure = errors.outputs_failed(error)
            self.error = failure.error
        self._end_operation(self._add_operation("EvaluateDeploymentOutput", None), failure)

    def _written(self) -> Iterator[str]:
        for step in self._plan.steps:
            if step.nested:
                yield from (each["id"] for each in self._nested[step].on_success["outputResources"])
            elif not step.existing:
                yield step.ref.id

    def end(self, state: str) -> None:
        if not self.active:
            return
        world, id = self._world, self.ref.id
        self.state, self.changed = state, world.azure_time()
        for event in self._events:
            event.cancel()
        self._events, self._waiting, self._succeeded = [], [], set()
        # The record stays in the history for long, and should not keep its template alive.
        self._plan, self._readings = Plan([], {}, {}), Readings(None, None, self._note_reading, {})
        world.record("deployment-ended", id, TYPE, self._origin, state)
        if fault := world.faults.strike("history-pruned", id):
            world.faults.postpone(fault, f"pruning of {id}", self.delete_record)
        if self._on_end:
            self._on_end()
