"""Drift that one narrow write mends, such as an open account or a stopped server.

These follow from no spec field and need no Secret, so nothing that is held or has failed holds them.
"""

from contextlib import suppress

from tenant_operator.core.journal import Journal
from tenant_operator.core.ownership import claims
from tenant_operator.core.reasons import Delay
from tenant_operator.core.run import Run
from tenant_operator.core.upkeep import repairs
from tenant_operator.core.verdicts import Hold, Stop, Verdict
from tenant_operator.core.writes import ArmWrite
from tenant_operator.model import errors, life, marks
from tenant_operator.model.actions import Await
from tenant_operator.model.resource import NotYet
from tenant_operator.model.stage import Check, Stage, Turn


def attend(run: Run, *, look_for_new: bool, turn: Turn | None = None) -> Verdict:
    """Each is followed until a read shows that it has worked."""
    if run.reads.spec.paused:
        return None
    out = life.is_out(run.reads.spec, run.journal.status)
    for stage in run.journal.blueprint.stages.values():
        for key, check in (
            (f"{step.name}-{n}", each) for step in stage.steps for n, each in enumerate(step.checks)
        ):
            if (
                check.fix
                and not (out and check.starts)
                and (
                    (look_for_new and (turn is None or check.turn in (None, turn)))
                    or run.journal.upkeep.errand(key)
                    or (check.starts and _awaits_a_start(run.journal, stage))
                )
                and (stop := _attend(run, stage, key, check))
            ):
                return stop
    return None


def _awaits_a_start(journal: Journal, stage: Stage) -> bool:
    """A deployment does not start what is stopped, and the deadline may come before the check's turn."""
    was = journal.stage(stage.name).record
    waits = any(step.name == was.step and isinstance(step.action, Await) for step in stage.steps)
    return waits and not was.failed


def one_has_ended(journal: Journal) -> bool:
    """What could not be read until then, such as a stopped server's administrators, is due for a look."""
    return not set(journal.before.errands or ()) <= set(journal.status.errands or ())


def _attend(run: Run, stage: Stage, key: str, check: Check) -> Verdict:
    reads, journal, effects = run
    what = fix = None
    with suppress(NotYet):
        what = check.find(reads)
        fix = check.fix(reads) if what and check.fix else None
    if what is None or (fix and marks.mark_of(reads.get(fix.resource) or {}) != journal.site.id):
        journal.upkeep.end_errand(key)
        repairs.forget_inherited(run, key)
        return None
    if not (
        journal.upkeep.errand(key)
        or repairs.permit(run, stage.name, key, what, even_if_inherited=check.even_if_inherited)
    ):
        return None
    errand = journal.upkeep.start_errand(key)
    if fix and not effects.waits_for(errand.retry_at):
        if isinstance(stop := claims.hold_or_seek(run), Stop):
            return stop
        journal.upkeep.count_try(key)
        effects.writes.append(
            ArmWrite(fix.method, fix.resource, effects.send_by, None, fix.body, errand=key, via=fix.via)
        )
    effects.poll(errand.since)
    said = f" Azure said {errors.describe(errand.error)}." if errand.error else ""
    if not effects.waits_for(errand.since + reads.spec.timeouts.stage):
        repairs.report(run, f"Still {what}, though the operator keeps trying to repair that.{said}")
    elif journal.status.hold is None:
        journal.hold(Hold(Delay.REPAIRING, f"Repairing drift: {what}.{said}"))
    return None
