"""Every condition, derived from the journal. Nothing else sets one."""

from collections.abc import Mapping
from typing import NamedTuple

from tenant_operator.api.status import (
    AzureError,
    CleanupStep,
    Condition,
    Failure,
    TenantStatus,
)
from tenant_operator.api.status.life import Progress
from tenant_operator.core.build import walk
from tenant_operator.core.effects import Event
from tenant_operator.core.journal import Journal
from tenant_operator.core.kstatus import State, make_condition
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import DOUBTS, IN_TRANSITION, RESTED, STALLS, Delay, Doubt, Failed, Missing
from tenant_operator.core.upkeep import health
from tenant_operator.core.upkeep.domains import condition as domains
from tenant_operator.model import actions, extensions, life
from tenant_operator.model.annotations import ABANDON
from tenant_operator.model.errors import describe
from tenant_operator.model.stage import Stage

SUBDOMAIN_TAKEN = "SubdomainTaken"
_CLEANING = {
    CleanupStep.SEALING: "Sealing the claim, after which the environment cannot serve again",
    CleanupStep.DRAINING: "Waiting for the operator's deployments in Azure to end",
    CleanupStep.VERIFYING: "Checking that the operator made everything that it is about to delete",
    CleanupStep.RELEASING: "Releasing the claim",
}
_ADVICE: Mapping[str, str] = {
    Failed.QUOTA: "Raise the quota, or lower the placement's maxTenants, then run",
    Failed.UNAVAILABLE: "Enable the subscription, or wait for Azure, then run",
    Failed.POLICY: "Meet the policy or get an exemption, then change the spec or run",
    Failed.DEADLINE: "Mend the cause or raise spec.timeouts.stage, then change the spec or run",
    Failed.MIGRATION: "Give it another image, or mend the cause and run",
    Failed.WEBHOOK: "Mend the receiver, then run",
    Failed.REJECTED: "To activate it after all, replace the TenantApproval, then run",
    Failed.EXPIRED: "Approve it, then run",
    Failed.SEALED: "For a new, empty environment, run",
}


class Summary(NamedTuple):
    phase: str
    reason: str
    message: str
    working: bool = False
    stalled: bool = False


def said_ready(reads: Reads) -> bool:
    """Whether the stored status says that Azure runs this generation."""
    return says_ready(reads.tenant.status, reads)


def says_ready(status: TenantStatus, reads: Reads) -> bool:
    ready = any(each.type == "Ready" and each.status == "True" for each in status.conditions)
    return ready and status.observed_generation == reads.meta.generation


def was_ready(reads: Reads, journal: Journal) -> bool:
    """And nothing has been undone since."""
    begun = filter(journal.has_begun, journal.blueprint.stages.values())
    built = all(journal.stage(each.name).record.hash for each in begun)
    return built and said_ready(reads)


def update(reads: Reads, journal: Journal, *, verified: bool, behind: bool) -> list[Event]:
    """Gives an event for each change. Without `verified` a read has failed, and a new spec is not Ready.

    A Tenant that is only `behind` its TenantApp or its class's extensions is judged by what it has.
    """
    status, stages, out = journal.status, journal.blueprint.stages, life.is_out(reads.spec, journal.status)
    goal = None if behind or out else journal.goal
    built = {
        name: each.hash for name, each in status.stages.items() if name in stages and not journal.cleaning
    }
    current = {name for name, had in built.items() if had and (goal is None or had == goal.stages[name])}
    owed = [each for each in stages.values() if journal.has_begun(each) or not behind]
    whole = len(current) == len(owed) and not reads.deleting and status.failure is None
    looked = journal.goal is not None or (behind and status.hold is not None)
    checked = (looked and verified) or was_ready(reads, journal)
    ready = whole and checked and (behind or status.hold is None or status.hold.reason == Delay.PAUSED)
    ready = _is_at_rest(reads, journal) if out else ready
    summary = _summary(reads, journal, current, ready)
    if ready and behind and summary.reason == "Ready":
        summary = summary._replace(
            message=f"The tenant is activated, and Azure runs {_what_it_has(reads, journal)}."
        )
    said = summary.reason, summary.message
    states = {
        "Ready": State(ready, *said),
        "Reconciling": State(True, *said) if summary.working else State(False, summary.reason),
        "Stalled": State(True, *said) if summary.stalled else State(False, summary.reason),
        "NeedsIntervention": State(True, *said) if summary.reason in DOUBTS else State(False, "NoDoubt"),
        **{each.condition: _stage(journal, each, current) for each in stages.values() if each.condition},
        "Serving": State(*health.serving(reads, journal)),
        **({domains.TYPE: State(*domains.of(reads, journal))} if reads.spec.domains else {}),
        **({SUBDOMAIN_TAKEN: State(True, *said)} if _is_taken(reads, journal) else {}),
    }
    old, time = {each.type: each for each in journal.before.conditions}, reads.at.replace(microsecond=0)
    new = tuple(
        make_condition(kind, state, old.get(kind), reads.meta.generation, time)
        for kind, state in states.items()
    )
    ours = {
        *states,
        domains.TYPE,
        SUBDOMAIN_TAKEN,
        *(each.condition for each in journal.blueprint.known.values()),
    }
    every = (
        *new,
        *(each for kind, each in old.items() if kind not in ours and not extensions.is_condition(kind)),
    )
    if (every, summary.phase) == (status.conditions, status.phase):
        return []
    journal.note_conditions(every, summary.phase)
    # A release passes through a whole fleet, so each Tenant tells of its end and not of each stage's.
    in_a_release = journal.before.app and journal.before.app.begun
    quiet = {each.condition for each in stages.values()} if in_a_release else set()
    return [event for event in _events(old, new, summary) if event.reason not in quiet]


def _what_it_has(reads: Reads, journal: Journal) -> str:
    release, following = reads.release, journal.status.app
    if not (release and following and following.ready != release.revision):
        return "this spec, with the extensions that it last took from the class"
    what = "an earlier release of" if release.revision else "what it last took from the missing"
    return f"{what} TenantApp {release.app}"


def _is_at_rest(reads: Reads, journal: Journal) -> bool:
    """Whether it is out of service just as its spec asks."""
    hold, record = journal.status.hold, journal.life.record
    if hold and hold.reason == Delay.PAUSED and journal.life.step is Progress.RESTING:
        ordered = life.Order.of(reads.spec) == life.Order.on(record)
        return ordered and not reads.deleting and bool(record.exported_at or not journal.site.turn)
    return hold is not None and hold.reason in RESTED and not reads.deleting and not journal.cleaning


def _is_taken(reads: Reads, journal: Journal) -> bool:
    """It has never had the name, and there is no environment that it could adopt."""
    hold = journal.status.hold
    refused = hold and hold.reason in (Doubt.CLAIMED_ELSEWHERE, Missing.SUBDOMAIN_RESERVED) and not hold.adopt
    return bool(refused and journal.status.environment is None and not reads.deleting)


def update_serving(reads: Reads, journal: Journal) -> list[Event]:
    """For a run that has only probed, and so knows nothing new of any other condition."""
    status, old = journal.status, {each.type: each for each in journal.status.conditions}
    state, time = State(*health.serving(reads, journal)), reads.at.replace(microsecond=0)
    new = make_condition("Serving", state, old.get("Serving"), status.observed_generation, time)
    journal.health.note_condition(new)
    return _events(old, (new,), Summary(status.phase or "", new.reason, new.message))


def _summary(reads: Reads, journal: Journal, current: set[str], ready: bool) -> Summary:
    status = journal.status
    hold, failure = status.hold, status.failure
    cleaning = "Erasing" if status.erasure else "CleaningUp"
    going = "Deleting" if reads.deleting else cleaning if journal.cleaning else None
    building = "Provisioning" if status.environment else "Pending"
    under_way = going or _on_the_way(reads, journal) or ("Updating" if status.applied else building)
    if hold and hold.reason in DOUBTS:
        environment = status.environment.id if status.environment else "00000000"
        leave = f" To leave Azure as it is, annotate with {ABANDON}={environment}" if reads.deleting else ""
        return Summary("NeedsIntervention", hold.reason, hold.message + leave, stalled=True)
    if hold and hold.reason == Delay.PAUSED:
        return Summary("Paused", hold.reason, hold.message)
    if hold and hold.reason in RESTED:
        return Summary(going or hold.reason, hold.reason, hold.message, working=not ready)
    if hold and hold.reason in IN_TRANSITION:
        return Summary(going or hold.reason, hold.reason, hold.message, working=True)
    if ready:
        return Summary("Ready", "Ready", "The tenant is activated, and Azure runs this spec.")
    if hold and hold.reason in STALLS and hold.stalls_at is None:
        return Summary(under_way, hold.reason, hold.message, stalled=True)
    if failure and not going:
        return Summary("Failed", failure.reason, _failed(reads, journal, failure), stalled=True)
    if hold:
        return Summary(under_way, hold.reason, hold.message, working=True)
    if going:
        return _cleaning(reads, journal, going)
    known = journal.blueprint.steps
    going_on = (each for name, each in journal.records.items() if name not in current and not each.failed)
    steps = {each.step: each for each in going_on if each.step in known}
    if list(steps) == [approval := journal.blueprint.find(actions.AwaitApproval).step.name]:
        until = f"{steps[approval].deadline:%Y-%m-%d %H:%M:%S} UTC"
        message = f"A decision is due by {until}. Approve with: {_command(reads, 'approve')}"
        return Summary("AwaitingApproval", "AwaitingApproval", message, working=True)
    message = walk.progress(
        journal, *(journal.blueprint.known[n] for n in journal.records if n not in current)
    )
    return Summary(under_way, "Updating" if status.applied else "Provisioning", message, working=True)


def _on_the_way(reads: Reads, journal: Journal) -> str | None:
    """The phase of a Tenant that is between states."""
    if journal.status.erasure and journal.status.erasure.erased_at:
        return Delay.ERASED.value
    return health.why_out(reads, journal) if life.is_out(reads.spec, journal.status) else None


def _cleaning(reads: Reads, journal: Journal, phase: str) -> Summary:
    cleanup, failure = journal.status.cleanup, journal.status.failure
    if cleanup is None or cleanup.step is CleanupStep.DONE:
        return Summary(
            phase, "Deleting", "Making sure that no earlier write can still reach Azure.", working=True
        )
    first = cleanup.remaining[0] if cleanup.remaining else "the environment"
    message = f"{_CLEANING.get(cleanup.step, f'Deleting {first}')}."
    if error := next((each for each in cleanup.errors if each.resource == first), None):
        message += f" {describe(error)}. The operator retries."
    elif failure and not reads.deleting:
        message += f" The {failure.stage} stage failed: {describe(_error(failure))}."
    return Summary(phase, cleanup.step.value, message, working=True)


def _error(failure: Failure) -> AzureError:
    return AzureError(code=failure.code, message=failure.message, resource=failure.resource)


def _failed(reads: Reads, journal: Journal, failure: Failure) -> str:
    what = "passed its deadline" if failure.reason == Failed.DEADLINE else "failed"
    kept = "All that was made has been deleted" if journal.status.cleanup else "Nothing is deleted"
    marking, mark, _ = journal.blueprint.find(actions.MarkServed)
    served = journal.status.environment and journal.environment.served and not journal.status.cleanup
    if served and mark.name not in journal.stage(marking.name).record.steps:
        kept = "The app has answered the public, so nothing is deleted"
    advice = _ADVICE.get(failure.reason, "Mend the cause, then change the spec or run")
    if failure.reason == Failed.UNAVAILABLE and not (
        journal.status.environment and journal.environment.served
    ):
        region = f" in {reads.spec.location}" if reads.spec.location else ""
        keeps = "set spec.onFailure to Cleanup and " if journal.status.environment else ""
        advice = f"To move it, {keeps}give the class another placement{region}. To try here again, run"
    retries = "The operator does not retry"
    if until := journal.status.backoff and journal.status.backoff.until:
        retries = f"A Secret has changed again, and the next try waits until {until:%Y-%m-%d %H:%M:%S} UTC"
    return (
        f"The {failure.stage} stage {what}: {describe(_error(failure))}. {kept}. "
        f"{retries}. {advice}: {_command(reads, 'retry')}"
    )


def _command(reads: Reads, verb: str) -> str:
    return f"tenantctl {verb} -n {reads.meta.namespace} {reads.meta.name}"


def _stage(journal: Journal, stage: Stage, current: set[str]) -> State:
    was, hold, blueprint = journal.stage(stage.name).record, journal.status.hold, journal.blueprint
    if hold and hold.reason == Doubt.DATA_MISSING and stage.data:
        others = (other for other in blueprint.stages.values() if other is not stage)
        theirs = (e for other in others for e in (*other.data, *(c for s in other.steps for c in s.contents)))
        if hold.resource not in [each.label for each in theirs]:
            return State(False, hold.reason)
    if stage.name in current:
        return State(True, stage.done_reason)
    if was.failed:
        return State(False, was.failed, was.error.code if was.error else "")
    if journal.status.cleanup:
        return State(False, "Deleting" if journal.cleaning else "Deleted")
    if was.step not in blueprint.steps:
        return State(False, "Pending")
    _, step = blueprint.steps[was.step]
    if isinstance(step.action, actions.AwaitApproval):
        return State(False, "AwaitingApproval")
    return State(False, "InProgress", f"{step.doing.capitalize()}.")


def _events(old: dict[str, Condition], new: tuple[Condition, ...], summary: Summary) -> list[Event]:
    events = []
    for condition in new:
        before = old.get(condition.type)
        rose = condition.status == "True" and not (before and before.status == "True")
        changed = before is None or before.reason != condition.reason
        if condition.type == "Ready":
            if changed:
                events.append(
                    Event("Warning" if summary.stalled else "Normal", summary.reason, summary.message)
                )
        elif condition.type == "Serving" and changed and condition.reason == "ProbeFailed":
            events.append(Event("Warning", "NotServing", condition.message))
        elif condition.type not in ("Reconciling", "Stalled", "NeedsIntervention", SUBDOMAIN_TAKEN):
            if rose:
                events.append(Event("Normal", condition.type, f"{condition.type} is now True."))
            elif changed and condition.reason in set(Failed) and not summary.stalled:
                events.append(Event("Warning", condition.reason, f"{condition.type}: {summary.message}"))
    return events
