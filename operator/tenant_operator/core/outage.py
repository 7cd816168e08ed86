"""What a Tenant says, and when it looks again, after a read has failed."""

from datetime import timedelta

from tenant_operator.core import conditions
from tenant_operator.core.observed import Trouble, Unreadable
from tenant_operator.core.reasons import Delay, Doubt, Missing
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import errors


def report(run: Run, problem: Unreadable) -> None:
    """Nothing follows from a failed read, so what was known stands."""
    reads, journal, effects = run
    throttled = problem.trouble is Trouble.THROTTLED
    if throttled:
        effects.look_in(timedelta(seconds=problem.seconds))
    else:
        effects.look_in(reads.timing.backoff(effects.memory.unreadable, reads.entropy, problem.seconds))
        effects.memory.unreadable += 1
    said, previous = errors.describe(errors.fit_for_status(problem.error)), journal.before.hold
    held_otherwise = previous and previous.reason not in (
        Delay.AZURE_UNAVAILABLE,
        Missing.CREDENTIALS_INVALID,
    )
    known = journal.status.environment
    if problem.denied and (reads.deleting or (known and known.claimed)):
        advice = "Restore the operator's role, or the subscription."
        journal.hold(
            Hold(Doubt.OWNERSHIP_UNCERTAIN, f"Azure does not let the operator read: {said}. {advice}")
        )
    elif not throttled and journal.cleanup_is_overdue:
        message = f"The cleanup is past its deadline, and cannot read: {said}. Fix that."
        journal.hold(Hold(Doubt.DELETE_BLOCKED, message))
    elif problem.denied:
        message = f"Azure does not let the operator read: {said}. Give the operator its roles."
        journal.hold(Hold(Missing.ACCESS_DENIED, message))
    elif held_otherwise or throttled or conditions.was_ready(reads, journal):
        journal.keep_former_hold()
    elif problem.trouble is Trouble.SIGN_IN:
        message = f"Cannot sign in to Azure: {said}. Check the operator's identity."
        journal.hold(Hold(Missing.CREDENTIALS_INVALID, message))
    else:
        journal.hold(Hold(Delay.AZURE_UNAVAILABLE, f"A read failed: {said}. The operator keeps trying."))
