"""The protocol as one pure function: from a Tenant, what was read and the time, to what is done next.

`PHASES` is the order of trust. Each phase may rely on all before it, and gives a verdict: None to
continue, or a `Stop`, which is `Wait`, `Hold` or `Release`. The first stop ends the run. The conditions
are then derived from the journal, and the intent of each write is put beside them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from tenant_operator.api.base import FINALIZER, Json
from tenant_operator.api.restore import TenantRestore, TenantRestoreStatus
from tenant_operator.api.status import CleanupStep, TenantStatus
from tenant_operator.api.status.life import Event as LifeEvent
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant import Tenant
from tenant_operator.core import conditions, deadlines, notices, outage, releases
from tenant_operator.core.applied import Versions
from tenant_operator.core.build import guard, operations, record, retry, settled, tags, walk
from tenant_operator.core.effects import Effects, Event, Memory
from tenant_operator.core.journal import Journal
from tenant_operator.core.life import course, reports
from tenant_operator.core.observed import Observed, Source, Unreadable
from tenant_operator.core.ownership import claims, recovery
from tenant_operator.core.reads import Context, Reads
from tenant_operator.core.reasons import DOUBTS, RESTED, Delay, Missing
from tenant_operator.core.removal import cleanup, kept_extensions
from tenant_operator.core.run import Run, load_goal
from tenant_operator.core.upkeep import certificates, drift, grants, health, rollout, spent
from tenant_operator.core.upkeep.domains import bind, vet
from tenant_operator.core.verdicts import Hold, Release, Stop, Verdict, Wait, from_later_release
from tenant_operator.core.writes import ArmWrite, Write
from tenant_operator.model import annotations, generated, life


class Decision(NamedTuple):
    """The status is stored before anything else is done."""

    status: TenantStatus
    memory: Memory
    events: tuple[Event, ...] = ()
    writes: tuple[Write, ...] = ()
    next_look: datetime | None = None
    finalizer: bool | None = None
    """Add it or drop it. It comes with `zone`, by which a cleanup finds the claim if the status is lost."""
    keep: Mapping[str, Json] = MappingProxyType({})
    """Revisions of the spec, by name. They are stored before the status."""
    drop: tuple[str, ...] = ()
    zone: str = ""
    restores: tuple[tuple[TenantRestore, TenantRestoreStatus], ...] = ()
    """Their new statuses, which are stored first of all."""


def abandon(run: Run) -> Verdict:
    """A person may let go of a deleted Tenant that needs intervention, whatever is wrong with it."""
    known, named = run.journal.status.environment, run.reads.annotations.values.get(annotations.ABANDON)
    if (
        run.reads.deleting
        and _waited_for_a_person(run.journal)
        and named
        and (known is None or known.id == named)
    ):
        run.effects.tell("Warning", "Abandoned", f"Environment {named} is left in Azure as it is.")
        return Release()
    return None


def understand(run: Run) -> Verdict:
    """What a later release has finished is kept and passed over. What it has under way stops this one."""
    blueprint = run.journal.blueprint
    if choice := run.reads.tenant.unknown_choice():
        return from_later_release(f"The Tenant has {choice}")
    for name, each in run.journal.status.stages.items():
        known = name in blueprint.known
        for step in (each.operation and each.operation.step, each.step if known else None):
            if step and not (known and step in blueprint.steps):
                return from_later_release(f"The stage {name} is at the step {step}")
    return None


def probe(run: Run) -> Verdict:
    """Does the hostname answer? This needs nothing of Azure's API, so no trouble with that can hide it."""
    health.probe_if_due(run)
    certificates.read_if_due(run)
    return Wait() if health.has_new_miss(run.journal) else None


def leave(run: Run) -> Verdict:
    """The ways out of a deletion that need nothing of Azure."""
    reads, journal, known = run.reads, run.journal, run.journal.status.environment
    if not reads.deleting:
        return None
    if not journal.cleaning and reads.ask(Source.CRD_IS_GOING):
        return _retain(run)
    if known is None and reads.klass is None and annotations.ZONE not in reads.annotations.values:
        # Not a finalizer of ours, which always comes with the zone: a copied manifest's.
        return Release()
    if hold := reads.pause():
        return hold
    kept = known and known.claimed and not journal.cleaning and not cleanup.keeps_finalizer(reads, journal)
    return _retain(run) if kept else None


def start_over(run: Run) -> Verdict:
    """Close a cleanup that has released its claim. A failed Tenant gets no new claim until it is retried."""
    reads, journal, _ = run
    if cleanup.is_released(reads, journal):
        if journal.environment.served:
            notices.post(run, LifeEvent.ERASED)
        journal.finish_cleanup()
    if reads.deleting or journal.cleaning or journal.is_claimed:
        return None
    if erased := journal.status.erasure and journal.status.erasure.erased_at:
        run.effects.look_in(reads.timing.resync_period)
        said = (
            f"The environment was erased at {erased:%Y-%m-%d %H:%M:%S} UTC. This Tenant is the record of that"
        )
        if reads.spec.state is State.OFFBOARDED:
            return Hold(Delay.ERASED, f"{said}.")
        return Hold(Missing.ALREADY_ERASED, f"{said}, and never builds again. Delete it and create it anew.")
    retry.end_superseded_failure(run)
    return Wait() if journal.status.failure and journal.status.environment is None else None


def own(run: Run) -> Verdict:
    """Whose environment is it? A journal that gives no cause for doubt is believed until the next write."""
    if run.journal.is_claimed and not _waited_for_a_person(run.journal) and not _saw_a_404(run.journal):
        return None
    claim = claims.hold_or_seek(run)
    return claim if isinstance(claim, Stop) else None


def recover(run: Run) -> Verdict:
    """A journal that cannot be trusted is rebuilt from Azure, once every earlier write has landed."""
    recover_at = run.journal.environment.recover_at
    if stop := recover_at and recovery.rebuild_when_quiet(run, recover_at):
        return stop
    release = run.reads.release
    if release and release.revision != release.latest and run.journal.status.applied:
        # It was given the release for onboarding, and is past that. The next pass has the latest.
        run.effects.look_at(run.reads.at)
        return Wait()
    return None


def follow(run: Run) -> Verdict:
    """What has Azure finished?"""
    for stage, each in run.journal.records.items():
        if each.operation:
            operations.follow(run, stage, each.operation)
    return None


def clean_up(run: Run) -> Verdict:
    """Is the environment to go? A deleted Tenant that gets past this waits for that."""
    reads, journal, _ = run
    if _saw_a_404(journal) and (journal.cleaning or reads.deleting or not journal.environment.served):
        journal.note_missing_since(None)
    if stop := cleanup.start_or_continue(run):
        return stop
    return _retain(run) if reads.deleting and not cleanup.keeps_finalizer(reads, journal) else None


def list_made(run: Run) -> Verdict:
    """What an extension's deployment has made is listed on its group, before a retry hides it."""
    return record.keep_up(run)


def live(run: Run) -> Verdict:
    """Is it to be out of service, on its way back, or restored? Then nothing is updated or repaired."""
    return course.attend(run)


def resume(run: Run) -> Verdict:
    """A new spec, a new Secret value or `retry` ends a failure. `retry` also forgets past repairs."""
    if _waited_for_a_person(run.journal) and run.journal.fresh_annotation(annotations.RETRY, "retry"):
        run.journal.upkeep.note_repairs({})
    retry.end_superseded_failure(run)
    return None


def remember(run: Run) -> Verdict:
    """Note what the steps have finished with, and keep the spec, before an edit can take either away."""
    versions = Versions(run)
    settled.note_finished_steps(run, versions)
    tags.note_keys(run, versions.present)
    if run.journal.environment.served:
        versions.recognise_rebuilt_stages()
        versions.keep_present()
    else:
        run.journal.upkeep.note_baseline(0)
    return None


def check(run: Run) -> Verdict:
    """Is Azure as the journal says? What has drifted is marked as not done, for the next phase to build."""
    reads, journal, _ = run
    # A status that was rolled back can match a spec that was, while Azure runs what came between.
    edited = reads.is_edited_since(journal.status) and journal.environment.sequence
    if edited and (stop := _verify(run)):
        return stop
    if not journal.environment.served:
        return None
    if stop := drift.resync_if_due(run, thorough=_waited_for_a_person(journal) or _saw_a_404(journal)):
        return stop
    if _saw_a_404(journal):
        journal.note_missing_since(None)
    return None


def retire(run: Run) -> Verdict:
    """An extension that has been taken away is kept, unless a person has ordered its deletion."""
    return kept_extensions.attend(run)


def converge(run: Run) -> Verdict:
    """Only now is anything built: repairs on the applied spec, and an update once the rollout lets it."""
    reads, journal, effects = run
    goal, drifted = load_goal(run), journal.status.hold
    if reads.spec.paused or (isinstance(goal, Hold) and not journal.environment.served):
        return goal if isinstance(goal, Hold) else reads.pause()
    if journal.status.failure and not journal.environment.served:
        return None
    admitted = goal if isinstance(goal, Hold) else rollout.start_or_queue_update(run, goal, vet.before_update)
    if drifted:
        journal.upkeep.put_hold_back(drifted)
    if stop := walk.walk(run, admitted=admitted is True):
        return stop
    if isinstance(admitted, Hold):
        return admitted
    # A step that fails here starts its cleanup in the same run, so the Tenant never looks Stalled between.
    return None if effects.writes else cleanup.start_or_continue(run)


def tidy(run: Run) -> Verdict:
    """Outside the group: take a finished deployment out of the history, and retire a former right."""
    return spent.remove_one(run) or grants.retire_one(run)


def bind_domains(run: Run) -> Verdict:
    """Customers' domains come last, so that nothing else waits for them."""
    return bind.attend(run)


PHASES = (
    abandon,
    probe,
    understand,
    leave,
    start_over,
    own,
    recover,
    follow,
    clean_up,
    list_made,
    live,
    resume,
    remember,
    check,
    retire,
    converge,
    tidy,
    bind_domains,
)


def decide(tenant: Tenant, observed: Observed, context: Context, memory: Memory) -> Decision:
    """Raises `Unobserved` until all that it needs has been read."""
    reads = Reads(tenant, observed, context)
    decision = _go_through(PHASES, reads, memory)
    if _comes_to_rest(reads, decision.status):
        # The end of a hold or of a deadline can bring that about, by a journal that was rolled back.
        at = PHASES.index(follow)
        return _go_through((*PHASES[:at], _verify, *PHASES[at:]), reads, memory)
    return decision


def _comes_to_rest(reads: Reads, status: TenantStatus) -> bool:
    """Whether it turns Ready, or its onboarding fails and is kept. No write follows to show a mistake."""
    known = status.environment
    if known and known.claimed and not known.served and status.failure and not status.cleanup:
        return reads.tenant.status.failure is None
    return conditions.says_ready(status, reads) and not conditions.said_ready(reads)


def _verify(run: Run) -> Verdict:
    return claim if isinstance(claim := guard.hold_claim_and_verify(run), Stop) else None


def _go_through(phases: Sequence[Callable[[Run], Verdict]], reads: Reads, memory: Memory) -> Decision:
    tenant = reads.tenant
    if reads.deleting and FINALIZER not in reads.meta.finalizers:
        return Decision(tenant.status, memory)
    run = Run(reads, journal := Journal(reads), effects := Effects(reads, memory))
    journal.open()
    _warn_of_malformed_annotations(run)
    try:
        verdict, readable = next((stop for phase in phases if (stop := phase(run))), None), True
        effects.memory.unreadable = 0
    except Unreadable as problem:
        verdict, readable = None, False
        outage.report(run, problem)
    if health.has_new_miss(journal):
        # Stored by itself, before any read that may be slow or fail. The rest follows at once.
        journal.keep_former_hold()
        told = *effects.events, *conditions.update_serving(reads, journal)
        return Decision(
            journal.status, replace(effects.memory, unreadable=memory.unreadable), told, (), reads.at
        )
    if isinstance(verdict, Hold):
        journal.hold(verdict)
        deadlines.stop_clocks(reads, journal)
    if zone := _zone_to_note(run):
        # The finalizer comes before the first write to Azure, and before the intent for it.
        return Decision(tenant.status, memory, next_look=reads.at, finalizer=True, zone=zone)
    notices.post_failure(run)
    if isinstance(verdict, Release) and journal.status.environment is None and notices.deliver(run):
        verdict = Wait()
    elif not isinstance(verdict, Release):
        notices.deliver(run)
    if isinstance(verdict, Release):
        return Decision(tenant.status, effects.memory, tuple(effects.events), finalizer=False)
    _record_intent(journal, effects)
    rollout.record_progress(reads, journal)
    journal.update.note_release(reads.release, reads.spec.app.image)
    journal.update.note_extensions(reads.extended, ready=_was_ready_before_extensions(reads))
    journal.life.note_schedule()
    restores = tuple(reports.of_all(run, readable=readable))
    _keep_watch(run)
    behind = releases.lacks_only_a_release(run)
    events = *effects.events, *conditions.update(reads, journal, verified=readable, behind=behind)
    decision = Decision(journal.status, effects.memory, events, tuple(effects.writes), effects.next_look)
    return decision._replace(keep=effects.keep, drop=tuple(effects.drop), restores=restores)


def _was_ready_before_extensions(reads: Reads) -> bool:
    status = reads.tenant.status
    return (
        bool(reads.extended)
        and not (status.extensions or life.is_out(reads.spec, status))
        and conditions.said_ready(reads)
    )


def _waited_for_a_person(journal: Journal) -> bool:
    """Who may have changed anything, so the next run trusts nothing that it has not read."""
    hold = journal.before.hold
    return hold is not None and (hold.reason in DOUBTS or hold.reason == Missing.DRIFT_PERSISTS)


def _saw_a_404(journal: Journal) -> bool:
    """For the claim or for data. Until it is refuted or believed, every run looks again."""
    return bool(journal.before.environment and journal.before.environment.missing_since)


def _retain(run: Run) -> Release:
    if known := run.journal.status.environment:
        fate = "and goes on serving and billing"
        if (record := run.journal.life.record).state:
            fate = "out of service. Azure starts a stopped server after seven days, and bills for it"
        elif record.restoring or record.coming_back:
            fate = "in the middle of a restore or a start, so it may be down. An adoption goes on with that"
        message = f"Environment {known.id} stays in Azure, {fate}."
        run.effects.tell("Normal", "Retained", message)
    return Release()


def _warn_of_malformed_annotations(run: Run) -> None:
    complaints, before = run.reads.annotations.complaints, run.journal.status.handled
    if complaints or before:
        run.journal.use_up("malformed", complaints)
        for text in complaints[:5] if run.journal.status.handled != before else ():
            run.effects.tell("Warning", "MalformedAnnotation", text)


def _zone_to_note(run: Run) -> str | None:
    """The zone, if the finalizer or its annotation is needed and not yet there."""
    reads, journal, effects = run
    if reads.deleting or not (effects.writes or journal.is_claimed):
        return None
    source = journal.status.environment or reads.klass
    assert source is not None
    noted = FINALIZER in reads.meta.finalizers and reads.meta.annotations.get(annotations.ZONE)
    return None if noted == source.dns_zone_id else source.dns_zone_id


def _record_intent(journal: Journal, effects: Effects) -> None:
    """Of the direct writes. A deployment's is in its stage's record."""
    direct = [each for each in effects.writes if isinstance(each, ArmWrite) and not each.is_deployment]
    if direct:
        journal.intend(tuple(f"{each.method} {each.resource.label}" for each in direct), effects.send_by)


def _keep_watch(run: Run) -> None:
    """No watch tells of a Secret, of anything in Azure, or of the end of a grace."""
    reads, journal, effects = run
    status = journal.status
    if status.hold and status.hold.stalls_at and not effects.waits_for(status.hold.stalls_at):
        journal.end_grace()
    over = status.failure and status.cleanup and status.cleanup.step is CleanupStep.DONE
    secrets = generated.has_secrets(reads.spec)
    waiting = (status.hold or secrets) and not (status.hold and status.hold.reason in RESTED)
    if waiting or health.needs_more_probes(reads, status) or not (effects.next_look or over):
        effects.look_in(effects.recheck)
