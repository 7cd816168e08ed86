"""Readiness, and the steps from a working environment to an announced one."""

from dataclasses import replace
from datetime import timedelta

from tenant_operator.api.approval import Decision, TenantApproval, approval_name
from tenant_operator.api.status import AzureError
from tenant_operator.api.status.life import Event
from tenant_operator.api.tenant_class import ApprovalMode, TenantClassSpec
from tenant_operator.core import deadlines, notices
from tenant_operator.core.applied import Versions
from tenant_operator.core.build import guard, running
from tenant_operator.core.build.task import Task
from tenant_operator.core.observed import Source
from tenant_operator.core.ownership import claims, evidence
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Failed
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Stop, Verdict, from_later_release
from tenant_operator.core.writes import ConfigMap, Webhook
from tenant_operator.model import actions, errors
from tenant_operator.model.hashes import Goal
from tenant_operator.model.resource import NotYet, required

_EXPIRED = "Expired"


def probe(run: Run, task: Task, action: actions.Probe) -> Verdict:
    running.note_what_runs(run)
    try:
        _need_answer(run.reads, action, task.goal)
    except NotYet as problem:
        raise running.steady(run, task.stage.name, problem) from None
    if isinstance(stop := guard.hold_claim_and_verify(run), Stop):
        return stop
    run.journal.health.note_probe()
    running.note_database(run)
    task.finish(run)
    return None


def mark_served(run: Run, task: Task) -> Verdict:
    reads, journal, blueprint = run.reads, run.journal, run.journal.blueprint
    if isinstance(claim := claims.hold_or_seek(run), Stop):
        return claim
    if claim.served:
        task.finish(run)
        if not (journal.before.environment and journal.before.environment.served):
            # This run has passed the phase that plans the first resync.
            run.effects.look_at(reads.at)
        for kind in (actions.AwaitApproval, actions.Announce) if claim.activated else ():
            task.finish(run, blueprint.find(kind).step)
        return None
    if isinstance(klass := reads.usable_class(), Hold):
        return klass
    ours = blueprint.site.group, *guard.data_of(journal), *blueprint.watched
    reads.gather(*ours)
    for resource in ours:
        if hold := evidence.check_mark(reads, blueprint, resource, required(reads, resource)):
            return hold
    _need_answer(reads, blueprint.find(actions.Probe).action, task.goal)
    if task.start_try(run):
        # An edit may come before the next run, and from then on this is the spec that it has served with.
        Versions(run).keep(task.version)
        nothing_left = not _needs_decision(run, klass) and notices.receiver_of(reads, Event.ACTIVATED) is None
        claims.swap(run, replace(claim, served=True, activated=nothing_left), task.stage.name)
    return None


def await_approval(run: Run, task: Task) -> Verdict:
    reads, journal, effects = run
    if isinstance(klass := reads.usable_class(), Hold):
        return klass
    entry, comment = journal.stage(task.stage.name), ""
    if journal.status.approval is None and _needs_decision(run, klass):
        deadline = entry.record.deadline if entry.record.step == task.step.name else None
        if deadline is None:
            # Kubernetes gives an object's creation in whole seconds.
            deadline = (reads.now + klass.activation.approval_timeout + timedelta(seconds=1)).replace(
                microsecond=0
            )
            entry.start_step(task.step.name, deadline)
        approval = _stored_approval(run)
        if approval and (choice := approval.unknown_choice()):
            return from_later_release(f"The TenantApproval has {choice}")
        if approval and (approval.metadata.creation_timestamp or deadline) < deadline:
            journal.note_approval(approval.spec.decision.value)
        elif journal.environment.rejected and not _is_asked_again(run, klass):
            journal.note_approval(Decision.REJECTED.value)
        elif effects.waits_for(deadline):
            effects.look_in(reads.timing.recheck_interval)
            return None
        else:
            journal.note_approval(_EXPIRED)
    if journal.status.approval == Decision.REJECTED and not journal.environment.rejected:
        # The claim takes it first, since the Tenant and its TenantApproval may both go.
        if isinstance(claim := claims.hold_or_seek(run), Stop):
            return claim
        if not claim.rejected:
            if task.start_try(run):
                claims.swap(run, replace(claim, rejected=True), task.stage.name)
            return None
    if journal.status.approval == Decision.REJECTED:
        approval = _stored_approval(run)
        if approval is None:
            comment = " (it is gone, but the decision holds)"
        elif approval.spec.decision is Decision.REJECTED and approval.spec.comment:
            comment = f" ({approval.spec.comment[:120]})"
    failures = {
        _EXPIRED: (Failed.EXPIRED, "no TenantApproval was created in time"),
        Decision.REJECTED: (Failed.REJECTED, f"the TenantApproval says Rejected{comment}"),
    }
    if (outcome := journal.status.approval) is None or outcome == Decision.APPROVED:
        task.finish(run)
    elif outcome in failures:
        reason, message = failures[outcome]
        deadlines.fail(
            run, entry.name, reason, errors.fit_for_status(AzureError(code=reason, message=message))
        )
    else:
        return from_later_release(f"The Tenant has status.approval: {outcome}")
    return None


def announce(run: Run, task: Task, action: actions.Announce) -> Verdict:
    reads, journal, effects = run
    if isinstance(klass := reads.usable_class(), Hold):
        return klass
    if (webhook := notices.receiver_of(reads, Event.ACTIVATED)) is None:
        task.finish(run)
        return None
    if deadlines.waits_for_retry(run, task.stage.name, task.step.name):
        return None
    if isinstance(stop := guard.hold_claim_and_verify(run), Stop):
        return stop
    site, ref = journal.site, webhook.signing_secret_ref
    if isinstance(secret := reads.secret(ref.namespace, ref.name, ref.key), Hold):
        return secret
    if task.start_try(run):
        data = {
            "environmentId": site.id,
            "subscriptionId": site.subscription,
            "resourceGroup": site.group.name,
            **action.endpoints.to_json(),
        }
        time = journal.stage(journal.blueprint.find(actions.Probe).stage.name).record.finished_at or reads.now
        payload = notices.payload(reads, webhook, Event.ACTIVATED, time.isoformat(), data)
        where = task.stage.name, task.step.name, webhook.url
        effects.writes.append(Webhook(*where, secret, f"activated-{site.id}", payload))
    return None


def publish(run: Run, task: Task) -> Verdict:
    # Ready follows, so this is the last chance to notice a journal that was rolled back.
    if isinstance(claim := guard.hold_claim_and_verify(run), Stop):
        return claim
    if task.start_try(run):
        if claim.activated:
            write_config_map(run)
        else:
            claims.swap(run, replace(claim, activated=True, rejected=False), task.stage.name)
    return None


def write_config_map(run: Run) -> None:
    stage, step, action = run.journal.blueprint.find(actions.Publish)
    name = f"{run.reads.meta.name[:243].rstrip('.-')}-endpoints"
    run.effects.writes.append(ConfigMap(stage.name, step.name, name, action.endpoints))


def _needs_decision(run: Run, klass: TenantClassSpec) -> bool:
    """A rejection is about the environment, so it holds under any class."""
    known = run.journal.environment
    if klass.activation.approval is ApprovalMode.MANUAL or known.rejected:
        return True
    # A former owner may have gone before it could put the rejection on the claim.
    approval = _stored_approval(run) if known.epoch > 1 else None
    return approval is not None and approval.spec.decision is not Decision.APPROVED


def _is_asked_again(run: Run, klass: TenantClassSpec) -> bool:
    """Under a class that asks, removing the rejection and retrying opens the question anew."""
    handled = run.journal.status.handled
    return klass.activation.approval is ApprovalMode.MANUAL and bool(handled and handled.retry)


def _stored_approval(run: Run) -> TenantApproval | None:
    meta = run.reads.meta
    name = approval_name(meta.name, run.journal.site.id)
    stored = run.reads.ask(Source.APPROVAL, f"{meta.namespace}/{name}")
    return TenantApproval.model_validate(stored) if stored else None


def _need_answer(reads: Reads, action: actions.Probe, goal: Goal) -> None:
    action.check(reads, goal.steps)
    if cause := reads.ask(Source.PROBE, action.url):
        raise NotYet("ProbeFailed", f"{action.url}: {cause}", action.app)
