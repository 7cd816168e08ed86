"""What can happen to the record of a suspension, a restore or an erasure, and to the webhook's outbox."""

from collections import Counter
from collections.abc import Iterable
from datetime import timedelta

from tenant_operator.api.status import AzureError
from tenant_operator.api.status.life import Erasure, Life, Notice, Progress, RestoreFailure, Transition
from tenant_operator.core.journal.page import Page, changed
from tenant_operator.model import life

_MOST_NOTICES = 5
_RECOVERABLE = timedelta(days=14)
"""Azure may bring back a deleted storage account for this long, and a dropped server for five days."""


class LifeEntry:
    def __init__(self, page: Page) -> None:
        self._page = page

    @property
    def record(self) -> Life:
        """As the claim was last seen."""
        return life.of_status(self._page.status)

    @property
    def step(self) -> Progress | None:
        return life.progress_of(self._page.status)

    @property
    def transition(self) -> Transition:
        assert self._page.status.transition is not None
        return self._page.status.transition

    def move_to(self, step: Progress) -> None:
        if self.step is not step:
            self._page.set(
                transition=Transition(of=life.episode(self.record), step=step, since=self._page.at)
            )

    def end_transition(self) -> None:
        if self._page.status.transition:
            self._page.set(transition=None)

    def forget_service(self) -> None:
        """What was seen of the running tenant, and what was being mended, no longer holds."""
        self._page.set(probe=None)
        errands = {
            key: each for key, each in (self._page.status.errands or {}).items() if key.startswith(":")
        }
        self._page.set(errands=errands or None)

    def fail_restore(self, key: str, error: AzureError) -> None:
        self._page.set(restore_failure=RestoreFailure(key=key, error=error))

    def note_schedule(self) -> None:
        was, due = self._page.status.erasure, life.erasure_time(self.record)
        if self._page.status.environment and due != (was and was.due_at):
            self._page.set(erasure=due and Erasure(due_at=due))

    def count_erased(self, types: Iterable[str]) -> None:
        self.note_schedule()
        if (was := self._page.status.erasure) and was.resources is None:
            self._page.set(erasure=changed(was, resources=dict(sorted(Counter(types).items()))))

    def note_erased(self) -> None:
        self.note_schedule()
        if was := self._page.status.erasure:
            at = self._page.at.replace(microsecond=0)
            self._page.set(erasure=changed(was, erased_at=at, backups_expire_at=at + _RECOVERABLE))

    def post(self, notice: Notice) -> Notice | None:
        """Gives the oldest, if that had to make room."""
        waiting = self._page.status.notices or ()
        if any(each.id == notice.id for each in waiting):
            return None
        self._page.set(notices=(*waiting, notice)[-_MOST_NOTICES:])
        return waiting[0] if len(waiting) == _MOST_NOTICES else None

    def drop_notice(self) -> None:
        self._page.set(notices=(self._page.status.notices or ())[1:] or None)

    def retry_notice(self) -> None:
        """A receiver may be down for hours, so the wait grows with the time already spent."""
        first, *rest = self._page.status.notices or ()
        attempts, least = first.attempts or 0, (self._page.at - first.time).total_seconds() / 4
        again = changed(first, attempts=attempts + 1, retry_at=self._page.retry_time(attempts, least))
        self._page.set(notices=(again, *rest))
