"""What a run has found so far."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from tenant_operator.api.base import Json
from tenant_operator.azure.wire import Deferred, NoReply, SignInFailed
from tenant_operator.cli.cloud import explain
from tenant_operator.cli.selftest.assumptions import Assumption, Needs
from tenant_operator.core.observed import Unreadable


class Result(StrEnum):
    HELD = "held"
    BROKEN = "broken"
    NOT_TESTED = "not tested"


class Broken(Exception):
    """Azure has shown the opposite. The text says how."""


class Inconclusive(Exception):
    """Nothing has been shown either way. The text says why."""


class DoesNotApply(Exception):
    """This run was not meant to show it. The text says why."""


NO_ANSWER = Inconclusive, Unreadable, NoReply, Deferred, SignInFailed


def why(error: Exception) -> str:
    match error:
        case Unreadable():
            return f"Azure could not be read: {explain(error)}."
        case NoReply() | Deferred() | SignInFailed():
            return f"Azure could not be asked: {str(error).rstrip('.') or 'it did not answer'}."
    return str(error)


class Finding(NamedTuple):
    result: Result
    evidence: str
    was_due: bool = True
    """Whether the run was meant to test it."""


class Step(NamedTuple):
    name: str
    failure: str | None
    seconds: float


@dataclass
class Report:
    run: str
    quick: bool
    tell: Callable[[str], None]
    """Gets a line of progress."""
    steps: list[Step] = field(default_factory=list)
    left: list[str] | None = None
    """What is still in Azure. None if that is not known."""
    interrupted: bool = False
    _findings: dict[Assumption, Finding] = field(default_factory=dict)

    async def judge(self, assumption: Assumption, check: Awaitable[str]) -> None:
        """A check gives the evidence that its assumption has held, or raises."""
        try:
            found = Finding(Result.HELD, await check)
        except Broken as shown:
            found = Finding(Result.BROKEN, str(shown))
        except (*NO_ANSWER, DoesNotApply) as error:
            found = Finding(Result.NOT_TESTED, why(error), not isinstance(error, DoesNotApply))
        self._findings[assumption] = found
        self.tell(f"{assumption.id}: {found.result}")

    def has_held(self, assumption: Assumption) -> bool:
        return self.finding(assumption).result is Result.HELD

    def need(self, *assumptions: Assumption) -> None:
        for each in assumptions:
            if not self.has_held(each):
                raise Inconclusive(f"The test rests on {each.id}, which has not held.")

    def finding(self, assumption: Assumption) -> Finding:
        if assumption in self._findings:
            return self._findings[assumption]
        if assumption.needs in (Needs.DAYS, Needs.A_SETUP):
            return Finding(Result.NOT_TESTED, assumption.needs.value, was_due=False)
        if self.quick and assumption.needs is Needs.ENVIRONMENT:
            return Finding(Result.NOT_TESTED, "It needs an environment, and --quick builds none.", False)
        return Finding(Result.NOT_TESTED, "The run did not get that far.")

    @property
    def passed(self) -> bool:
        held = all(self.has_held(each) or not self.finding(each).was_due for each in Assumption)
        return held and self.left == [] and not (self.interrupted or any(each.failure for each in self.steps))

    def to_json(self) -> Json:
        return {
            "run": self.run,
            "passed": self.passed,
            "interrupted": self.interrupted,
            "steps": [
                {"name": each.name, "failure": each.failure, "seconds": round(each.seconds)}
                for each in self.steps
            ],
            "assumptions": [
                {
                    "id": each.id,
                    "assumption": each.statement,
                    "result": self.finding(each).result,
                    "evidence": self.finding(each).evidence,
                    "consequence": each.consequence,
                }
                for each in Assumption
            ],
            "left": self.left,
        }
