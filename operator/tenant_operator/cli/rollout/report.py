"""One class's rollout, as data and as text."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.text import Text

from tenant_operator.api.base import Json
from tenant_operator.api.status.rollout import WaitingReason
from tenant_operator.api.tenant_class import TenantClass
from tenant_operator.cli import catalogues
from tenant_operator.cli.output import BAD, BUSY, GOOD, QUIET, WARN, columns, text
from tenant_operator.cli.rollout.classes import blocks_of
from tenant_operator.cli.rollout.standing import Outcome, Standing, State, outcome_of, ring_of
from tenant_operator.cli.tenants import key
from tenant_operator.model.release import is_block_name, kind_of_block

STYLES = {
    State.FAILED: BAD,
    State.RUNNING: BUSY,
    State.WAITING: WARN,
    State.NEEDS_INTERVENTION: WARN,
    State.BEHIND: WARN,
    State.UPDATED: GOOD,
    Outcome.HALTED: BAD,
    Outcome.IN_PROGRESS: BUSY,
    Outcome.COMPLETE: GOOD,
}
_EVENTFUL = State.FAILED, State.RUNNING
_BRIEF, _BAR = 5, 30
"""While a rollout is followed: the rows for each ring, and the width of its bar."""


@dataclass(frozen=True, slots=True)
class Report:
    name: str
    klass: TenantClass | None
    standings: Sequence[Standing]

    @property
    def outcome(self) -> Outcome:
        """An extension that cannot be deployed moves no Tenant, and yet has not been rolled out."""
        outcome = outcome_of(self.standings)
        return Outcome.HALTED if outcome is Outcome.COMPLETE and self.problems else outcome

    @property
    def problems(self) -> dict[str, str]:
        """By extension."""
        if self.klass is None or catalogues.is_unjudged(self.klass):
            return {}
        return {each.name: each.problem for each in catalogues.statuses_of(self.klass) if each.problem}

    def rings(self) -> list[tuple[str | None, list[Standing]]]:
        """In their order, and within each, those in trouble first."""
        listed = self.klass.spec.updates.rings if self.klass else ()
        rings: dict[str | None, list[Standing]] = {name: [] for name in listed}
        for each in sorted(self.standings, key=lambda one: (list(State).index(one.state), key(one.tenant))):
            rings.setdefault(ring_of(each.tenant, self.klass), []).append(each)
        return sorted(rings.items(), key=lambda ring: ring[0] is None)

    def to_json(self) -> Json:
        return {
            "name": self.name,
            "outcome": self.outcome.value,
            "blockedImages": [each.to_json() for each in blocks_of(self.klass)],
            **({"extensionProblems": self.problems} if self.problems else {}),
            "rings": [{"name": name, "tenants": list(map(_item, found))} for name, found in self.rings()],
        }

    def counts(self) -> str:
        rings = self.rings()
        return "; ".join(f"{_label(name, rings)}: {_counts(found)}" for name, found in rings)

    def lines(self, now: datetime, *, brief: bool = False) -> Iterator[Text]:
        """`brief` has a row only for a Tenant that is at work or in trouble."""
        yield text(f"TenantClass {self.name}: ", "bold") + text(self.outcome, STYLES[self.outcome])
        rings = self.rings()
        listed = [
            [e for e in found if not brief or e.state in _EVENTFUL][: _BRIEF if brief else None]
            for _, found in rings
        ]
        heading = [text(title, QUIET) for title in ("TENANT", "STATE", "IMAGE", "DETAIL")]
        title, *rows = columns([heading, *(_row(each) for found in listed for each in found)], indent=4)
        if rows:
            yield title
        for (name, found), shown in zip(rings, listed, strict=True):
            yield text(f"  {_label(name, rings)}: {_counts(found)}") + (_bar(found) if brief else text(""))
            yield from rows[: len(shown)]
            del rows[: len(shown)]
        if (soaked := self._soak_ends()) and soaked > now:
            yield text(f"  The next ring starts when the soak ends, at {soaked:%Y-%m-%d %H:%M:%S} UTC.")
        for name, problem in self.problems.items():
            yield text(f"  The extension {name} cannot be deployed. {problem}", BAD)
        if blocks := blocks_of(self.klass):
            yield text("  Blocked images:")
            yield from columns(
                (
                    [each.image, each.reason, each.tenant, f"{each.failed_at:%Y-%m-%d %H:%M:%S} UTC"]
                    for each in blocks
                ),
                indent=4,
            )
        for purpose, command in self._next_steps():
            yield text(f"  {purpose}:")
            yield text(f"    {command}", "bold")

    def _soak_ends(self) -> datetime | None:
        """For a release, whose Tenants do not each say what they wait for."""
        ended: list[datetime] = []
        for _, found in self.rings():
            if open_ := [each for each in found if each.state in (*_EVENTFUL, State.WAITING)]:
                proven = any(each.tenant.release and each.tenant.release.is_proven for each in open_)
                idle = all(each.reason == WaitingReason.RELEASE for each in open_) and not proven
                return max(ended) + self.klass.spec.updates.soak if idle and ended and self.klass else None
            ended += (was.updated_at for e in found if (was := e.tenant.status.proven) and was.updated_at)
        return None

    def _next_steps(self) -> Iterator[tuple[str, str]]:
        halting = (each for _, found in self.rings() for each in found if each.halts)
        if first := min(halting, key=lambda each: each.state is not State.FAILED, default=None):
            meta = first.tenant.metadata
            yield "To see what halts it", f"tenantctl status {meta.name} -n {meta.namespace}"
        waiting = [each.tenant for each in self.standings if each.state is State.WAITING]
        wanted = {each.spec.app.image for each in waiting}
        changes = [e.status.update.change for e in waiting if e.status.update and e.status.update.change]
        wanted |= {tried for change in changes for tried in change.tried}
        blocks = sorted(blocks_of(self.klass), key=lambda each: not is_block_name(each.image))
        # One command lifts every block of a failure.
        for image in {(e.tenant, e.failed_at): e.image for e in blocks if e.image in wanted}.values():
            yield (
                f"If the {kind_of_block(image)} is sound",
                f"tenantctl rollout unblock {shlex.quote(image)} --class {self.name}",
            )
        if any(each.state is State.BEHIND for each in self.standings):
            yield "To bring all up to the class", f"tenantctl redeploy --all -A --class {self.name}"


def _label(ring: str | None, rings: Sequence[object]) -> str:
    return f"Ring {ring}" if ring else "No ring" if rings[1:] else "All"


def _counts(found: Sequence[Standing]) -> str:
    return ", ".join(f"{n} {state}" for state, n in Counter(e.state for e in found).items()) or "no Tenant"


def _bar(found: Sequence[Standing]) -> Text:
    """Those that are done come first."""
    cells = (found[-1 - n * len(found) // _BAR].state for n in range(_BAR if found else 0))
    return Text.assemble(
        "  ", *(text("░" if e is State.WAITING else "█", STYLES.get(e, QUIET)) for e in cells)
    )


def _last_image(standing: Standing) -> str | None:
    known = standing.tenant.status.running or standing.tenant.status.proven
    return known.image if known else None


def _kinds(standing: Standing) -> tuple[str, ...]:
    update = standing.tenant.status.update
    return update.change.kinds if update and update.change and not update.finished_at else ()


def _item(standing: Standing) -> Json:
    tenant = standing.tenant
    return {
        "namespace": tenant.metadata.namespace,
        "name": tenant.metadata.name,
        "state": standing.state.value,
        "reason": standing.reason,
        "waitingFor": standing.waiting_for,
        "changes": list(_kinds(standing)),
        "behindClass": list(standing.behind),
        "image": tenant.spec.app.image,
        "runningImage": _last_image(standing),
    }


def _row(standing: Standing) -> list[str | Text]:
    wanted, had = standing.tenant.spec.app.image, _last_image(standing)
    images = [each.rpartition("/")[2] for each in dict.fromkeys((had or wanted, wanted))]
    details = [
        ": ".join(filter(None, (standing.reason, standing.waiting_for))),
        f"changes {', '.join(kinds)}" if (kinds := _kinds(standing)) else "",
        f"behind the class on {', '.join(standing.behind)}" if standing.behind else "",
    ]
    state = text(standing.state, STYLES.get(standing.state, QUIET))
    return [key(standing.tenant), state, " -> ".join(images), "; ".join(filter(None, details))]
