"""Whose environment this is. Every write to Azure is preceded by `hold_or_seek`."""

from dataclasses import replace
from datetime import datetime, timedelta

from tenant_operator.api.status import CleanupStep, TenantStatus
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant import DeletionPolicy
from tenant_operator.core.ownership import adoption, evidence, new_claim, offers
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Delay, Doubt
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Release, Stop, Verdict, Wait
from tenant_operator.model import annotations, marks
from tenant_operator.model.claim import Claim
from tenant_operator.model.life import Order, erasure_time
from tenant_operator.model.site import Site, claim_record, hostname_records

RECOVERING = Hold(
    Delay.RECOVERING,
    "The status will be rebuilt from Azure, once any write of a former owner has arrived or expired.",
)


def hold_or_seek(run: Run) -> Claim | Stop:
    """The claim, if it is ours and the journal agrees with it.

    Otherwise this does what comes next, and stops the pass: it creates or adopts the claim, brings the
    journal into line, asks a person, or lets a deleted Tenant go.
    """
    if isinstance(zone_id := _zone_of(run), Hold):
        return zone_id
    body = run.reads.get(claim_record(zone_id, run.reads.tenant.subdomain))
    if body is None:
        return _deal_with_absence(run, zone_id)
    claim = Claim.parse(body)
    if claim is None and (hold := evidence.check_unreadable_claim(body)):
        return hold if run.journal.is_claimed else _withhold(run, hold)
    if claim is None or claim.owner != run.reads.owner:
        return adoption.adopt_or_give_way(run, zone_id, claim)
    return _align_journal(run, zone_id, claim) or claim


def swap(run: Run, claim: Claim, stage: str | None, errand: str | None = None) -> None:
    """Write a changed claim, if the record is still the one that it was read from."""
    if (pinned := run.journal.environment.disposable) is not None:
        claim = claim.pinning(pinned)
    run.effects.write("PUT", run.journal.site.claim, stage, claim.record(), claim.etag, errand)


def distrust_journal(run: Run) -> Hold:
    run.journal.distrust()
    run.effects.waits_for(run.journal.environment.recover_at)
    return RECOVERING


def _withhold(run: Run, doubt: Hold) -> Hold:
    """A deleted Tenant still needs the doubt, since only a doubt can be abandoned."""
    if (hold := adoption.check_may_know(run)) is None:
        return doubt
    message = f"The hostname's claim cannot be read, and may be this Tenant's. {hold.message}"
    return Hold(doubt.reason, message) if run.reads.deleting else hold


def _zone_of(run: Run) -> str | Hold:
    reads, status = run.reads, run.journal.status
    if status.environment:
        return status.environment.dns_zone_id
    # Anyone may write the annotation, so it can only lead to a claim that is this Tenant's already.
    noted = reads.annotations.values.get(annotations.ZONE)
    if noted and (reads.deleting or reads.klass is None or reads.klass.dns_zone_id != noted):
        body = reads.get(claim_record(noted, reads.tenant.subdomain))
        claim = Claim.parse(body) if body else None
        if reads.deleting or (claim and claim.owner == reads.owner):
            return noted
        # The class was changed while a write of the claim in the former one's zone may still land.
        if run.effects.waits_for(status.quiet_at):
            return RECOVERING
    klass = reads.usable_class()
    return klass if isinstance(klass, Hold) else klass.dns_zone_id


def _align_journal(run: Run, zone_id: str, claim: Claim) -> Verdict:
    reads, journal, effects = run
    known = journal.status.environment
    adopted = adoption.note_adopted(run, claim)
    trusted = known and claim.agrees_with(known)
    if not trusted:
        if known is None or known.id != claim.environment:
            journal.forget_environment()
        served = claim.served or bool(known and known.id == claim.environment and known.served)
        journal.place(replace(claim, served=served).for_status(zone_id, reads.tenant.subdomain))
        journal.note_unconfirmed(Order.of(reads.spec) != Order.on(claim.life))
    journal.confirm_claim(claim)
    # Anyone who may write to the zone can seal a claim, so customer data needs an order from here too.
    ordered = reads.deleting and reads.spec.deletion_policy is DeletionPolicy.DELETE
    due = erasure_time(claim.life)
    ordered |= reads.spec.state is State.OFFBOARDED and due is not None and due <= reads.now
    ordered &= not claim.life.protected
    if claim.sealed and journal.environment.served and not (ordered or adopted or journal.cleaning):
        return _sealed_unasked(journal.site) if trusted else distrust_journal(run)
    # Only the claim can say that deleting is allowed. A status that says so is not enough.
    past_the_seal = journal.cleaning and journal.cleanup.record.step is not CleanupStep.SEALING
    if claim.sealed != past_the_seal and not (claim.sealed and journal.cleaning):
        journal.cleanup.begin(claim.environment)
    if claim.sealed and not past_the_seal:
        journal.cleanup.note_sealed()
    if not trusted:
        return distrust_journal(run)
    if claim.sealed == past_the_seal:
        return None
    effects.look_at(reads.at)
    return Wait()


def _sealed_unasked(site: Site) -> Hold:
    return Hold(
        Doubt.OWNERSHIP_UNCERTAIN,
        f"The claim {site.claim.id} is sealed for deletion, and this Tenant has not asked for that. If the "
        "record was edited, undo that. To delete the customer's data, set spec.deletionPolicy to Delete and "
        "delete the Tenant.",
    )


def _deal_with_absence(run: Run, zone_id: str) -> Stop:
    reads, journal, effects = run
    known, token = journal.status.environment, journal.fresh_annotation(annotations.ADOPT, "adopt")
    if known and known.claimed and (wait := evidence.wait_out_read_lag(run)):
        return wait
    may_adopt = known or not reads.deleting
    if token and may_adopt and (stop := adoption.remake_claim(run, zone_id, token)):
        return stop
    if known and known.claimed:
        return _deal_with_loss(run)
    if not reads.deleting:
        return new_claim.create(run, zone_id) or Wait()
    return Wait() if effects.waits_for(_quiet_at(reads, journal.status)) else Release()


def _quiet_at(reads: Reads, status: TenantStatus) -> datetime | None:
    """When no create of the claim can still arrive. A lost status hides one, but it preceded the deletion."""
    if status.environment or status.cleanup or reads.meta.deletion_timestamp is None:
        return status.quiet_at
    return reads.meta.deletion_timestamp + timedelta(seconds=1) + reads.timing.fence


def _deal_with_loss(run: Run) -> Stop:
    """The claim is gone, and no cleanup that the journal knows of released it."""
    reads, journal, effects = run
    site, environment = journal.site, journal.environment
    if reads.deleting and environment.owner != reads.owner:
        return Release()
    records = [reads.get(each) for each in hostname_records(site.zone_id, site.subdomain)]
    groups = sorted(journal.blueprint.groups)
    if any(map(reads.get, groups)) or any(body and marks.mark_of(body) == site.id for body in records):
        return Hold(
            Doubt.OWNERSHIP_UNCERTAIN,
            f"The claim {site.claim.id} is gone, but the environment is not. To make the claim again, "
            f"annotate the Tenant with {annotations.ADOPT}={site.id}:{environment.epoch}",
            adopt=f"{site.id}:{environment.epoch}",
            adoption=offers.of_unclaimed(reads, site, f"{site.id}:{environment.epoch}"),
        )
    if (due := erasure_time(journal.life.record)) and due <= reads.now:
        # A status that was rolled back has missed the erasure.
        journal.life.note_erased()
    elif environment.served and not reads.deleting:
        return Hold(
            Doubt.DATA_MISSING,
            f"The claim and the resource group {site.group.name} are both gone. For a new, empty "
            "environment, delete the Tenant and create it again.",
        )
    journal.forget_environment()
    effects.look_at(reads.at)
    return Wait()
