"""What can happen to one stage's record."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

from tenant_operator.api.status import (
    AzureError,
    Operation,
    Settled,
    StageRecord,
)
from tenant_operator.core.journal.page import Page, changed
from tenant_operator.core.reasons import Failed
from tenant_operator.model.resource import Resource

_UNTOUCHED = StageRecord()
_NO_ATTEMPT = dict.fromkeys(("step", "deadline", "attempts", "retry_at", "error", "failed"))


class StageEntry:
    def __init__(self, page: Page, name: str) -> None:
        self._page, self.name = page, name

    @property
    def record(self) -> StageRecord:
        return self._page.status.stages.get(self.name, _UNTOUCHED)

    @property
    def has(self) -> str | None:
        """The hash of the version that it is at work on, or else has finished."""
        return self.record.target or self.record.hash

    def settled(self, step: str) -> Settled | None:
        return (self.record.settled or {}).get(step)

    def last_made(self, step: str) -> str | None:
        """The hash that it last finished with. While it runs again, that is known only if it was settled."""
        was = self.settled(step)
        return self.record.steps.get(step) or (was.hash if was else None)

    def _set(self, **fields: object) -> None:
        self._page.set(stages={**self._page.status.stages, self.name: changed(self.record, **fields)})

    def _end_attempt(self, **fields: object) -> None:
        self._set(**_NO_ATTEMPT | fields)

    # The stage.

    def aim(self, target: str, generation: int, now: datetime) -> None:
        """New inputs start a new attempt, with a new deadline."""
        if self.record.target != target or self.record.finished_at:
            self._end_attempt(target=target, generation=generation, started_at=now, finished_at=None)
        elif self.record.started_at is None:
            self._set(started_at=now)

    def note_target(self, target: str) -> None:
        self._set(target=target)

    def finish(self, stage_hash: str) -> None:
        self._end_attempt(hash=stage_hash, target=None, finished_at=self._page.at)

    def undo(self, *, keep_target: bool) -> None:
        self._end_attempt(steps={}, hash=None, target=self.record.target if keep_target else None)

    def give_up(self, reason: Failed, error: AzureError) -> None:
        self._set(failed=reason.value, error=error, retry_at=None)

    def forget_failure(self) -> None:
        if self.record.failed:
            self._end_attempt()

    # A step.

    def start_step(self, step: str, deadline: datetime) -> None:
        self._end_attempt(step=step, deadline=deadline)

    def set_deadline(self, deadline: datetime | None) -> None:
        self._set(deadline=deadline)

    def start_sending(self, deadline: datetime) -> None:
        self._set(deadline=deadline, attempts=0, error=None)

    def note_error(self, error: AzureError) -> None:
        self._set(error=error)

    def retry_later(self, error: AzureError, least: float = 0) -> None:
        attempts = self.record.attempts or 0
        self._set(error=error, attempts=attempts + 1, retry_at=self._page.retry_time(attempts, least))

    def postpone(self, seconds: float) -> None:
        self._set(retry_at=self._page.at + timedelta(seconds=seconds))

    def finish_step(self, step: str, step_hash: str) -> None:
        self._set(steps={**self.record.steps, step: step_hash})
        # Work that ends well after its deadline counts, but only a person ends a failure.
        if not self.record.failed and self.record.step in (None, step):
            self._end_attempt()

    def undo_step(self, step: str) -> None:
        """The stage stays aimed at what it had, so that a repair can tell which spec that was."""
        steps = {name: value for name, value in self.record.steps.items() if name != step}
        self._set(steps=steps, hash=None, target=self.has)

    def drop_steps(self, steps: Collection[str]) -> None:
        """Of those that the spec has no more, so that they run if it has them again."""
        for name in self.record.steps.keys() & steps:
            self.undo_step(name)

    def note_must_call(self, must: bool) -> None:
        self._set(must_call=must or None)

    def settle(self, step: str, settled: Settled) -> None:
        if self.settled(step) != settled:
            self._set(settled={**(self.record.settled or {}), step: settled})

    def unsettle(self, step: str, settings: Collection[str]) -> None:
        """Whatever comes of the deployment, these are written until it has succeeded."""
        if (was := self.settled(step)) and was.values is not None:
            self.settle(step, changed(was, values=was.values | dict.fromkeys(settings, "?")))

    # An extension.

    def note_validated(self, step_hash: str) -> None:
        self._set(validated=step_hash)

    def owe_record(self) -> None:
        self._set(unrecorded=True, validated=None)

    def note_recorded(self) -> None:
        self._set(unrecorded=None)

    def note_outputs(self, outputs: dict[str, str]) -> None:
        self._set(outputs=outputs or None)

    def put_aside(self) -> None:
        """Nothing is being done about it, so no clock runs."""
        if self.record.step:
            self._end_attempt()

    def note_unwired(self) -> None:
        self._end_attempt(unwired_at=self._page.at, steps={}, hash=None, target=None, outputs=None)

    def note_wired(self) -> None:
        self._set(unwired_at=None)

    # A deployment.

    def intend(self, operation: Operation, sequence: int, used: Mapping[str, str | None]) -> None:
        self.undo_step(operation.step)
        self._set(operation=operation, sequence=sequence, deployment=operation.name, retry_at=None)
        taken = {field: value for field, value in {**(self.record.used or {}), **used}.items() if value}
        self._set(deployed_step=operation.step, used=taken or None)

    def note_seen(self) -> None:
        if operation := self.record.operation:
            accepted_at = operation.accepted_at or self._page.at
            self._set(operation=changed(operation, accepted_at=accepted_at, unseen_since=None))

    def note_unseen(self) -> None:
        if operation := self.record.operation:
            self._set(operation=changed(operation, unseen_since=self._page.at))

    def end_operation(self) -> None:
        self._set(operation=None)

    def lose_track_of(self, resources: Sequence[Resource]) -> None:
        """Azure may still be making these, though no deployment says so."""
        if resources:
            lost = {resource.label: self._page.at for resource in resources}
            self._set(untracked=(self.record.untracked or {}) | lost)

    def account_for(self, resources: Iterable[Resource]) -> None:
        labels, untracked = {resource.label for resource in resources}, self.record.untracked or {}
        self._set(untracked={label: time for label, time in untracked.items() if label not in labels} or None)
