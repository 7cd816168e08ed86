"""Meeting a claim that is not ours, and taking it over when a person asks for that."""

from dataclasses import replace

from tenant_operator.api.approval import Decision
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.ownership import evidence, extension_groups, offers, orphans, placement, remade
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Release, Stop, Verdict, Wait
from tenant_operator.model import actions, disposable, errors, extensions, marks
from tenant_operator.model.annotations import ADOPT
from tenant_operator.model.claim import Claim
from tenant_operator.model.site import claim_record, group_name


def adopt_or_give_way(run: Run, zone_id: str, claim: Claim | None) -> Stop:
    reads, journal, effects = run
    claim_id, known = claim_record(zone_id, reads.tenant.subdomain), journal.status.environment
    if known and not known.claimed:
        journal.lose_race()
    if reads.deleting:
        effects.tell("Normal", "NotOwner", "The claim is not this Tenant's. Azure is left as it is.")
        return Release()
    if hold := check_may_know(run):
        return hold
    if claim is None:
        return evidence.hostname_taken(claim_id)
    found = f"{claim_id.id} claims the hostname for Tenant {claim.namespace}/{claim.name}"
    if (claim.namespace, claim.name) != (reads.meta.namespace, reads.meta.name):
        advice = "Create this Tenant with another subdomain."
        return Hold(Doubt.CLAIMED_ELSEWHERE, f"{found} (environment {claim.environment}). {advice}")
    token, installation = f"{claim.environment}:{claim.epoch}", reads.config.installation
    if journal.fresh_annotation(ADOPT, "adopt") != token:
        whose = "an earlier object" if claim.installation == installation else "another installation"
        effect = "take the environment over, data and all"
        if claim.sealed:
            effect = "finish its cleanup, which deletes whatever is left of its database and blobs"
        message = f"{found} of {whose}. To {effect}, annotate the Tenant with {ADOPT}={token}"
        offer = offers.of_claim(reads, zone_id, claim, token)
        return Hold(Doubt.CLAIMED_ELSEWHERE, message, adopt=token, adoption=offer)
    ours = replace(claim, installation=installation, uid=reads.meta.uid, epoch=claim.epoch + 1)
    return _take(run, zone_id, ours)


def check_may_know(run: Run) -> Hold | None:
    """Whose a hostname is, and even that it is taken, is only for the namespaces that the class allows."""
    if not isinstance(hold := placement.allowed_class(run.reads), Hold):
        return None
    if run.journal.is_claimed:
        # Only a doubt keeps the next run from believing the journal.
        return Hold(Doubt.CLAIMED_ELSEWHERE, f"The claim is no longer this Tenant's. {hold.message}")
    return hold


def note_adopted(run: Run, claim: Claim) -> bool:
    """Use up the annotation if it has just taken effect, and say whether it has."""
    token = run.journal.fresh_annotation(ADOPT, "adopt") or ""
    environment, _, epoch = token.partition(":")
    if environment != claim.environment or int(epoch) >= claim.epoch:
        return False
    run.journal.use_up("adopt", token)
    message = f"This Tenant has adopted environment {environment}."
    run.effects.tell("Normal", "Adopted", message)
    return True


def remake_claim(run: Run, zone_id: str, token: str) -> Verdict:
    """Make a missing claim again from the group's marks. Nothing says that it never served, so it has."""
    reads, journal = run.reads, run.journal
    status, meta, subdomain = journal.status, reads.meta, reads.tenant.subdomain
    environment, _, epoch = token.partition(":")
    claimed = status.environment and status.environment.claimed
    known = status.environment if status.environment and status.environment.id == environment else None
    if claimed and not known:
        return None
    if isinstance(klass := placement.allowed_class(reads), Hold):
        return klass
    subscriptions = dict.fromkeys(each.subscription_id for each in ([known] if known else klass.placements))
    name, denied = group_name(subdomain, environment), None
    for subscription in subscriptions:
        try:
            site = orphans.site_of(reads, zone_id, subscription, environment)
        except Unreadable as problem:
            if not problem.denied:
                raise
            site, denied = None, problem
        if site is None:
            continue
        if known:
            site = replace(site, placement=known.placement, cell=known.cell)
        elif (site := reads.resolver.placed(site, reads)) is None:
            return Hold(
                Doubt.OWNERSHIP_UNCERTAIN,
                f"The resource group {name} is in a cell that TenantClass {reads.spec.class_name} does not "
                "have. Put that placement back, with maxTenants 0 if it is to take no other tenant.",
            )
        mirror = marks.Mirror.on(reads.get(site.group))
        if isinstance(servers := remade.servers_of(reads, site, mirror), Hold):
            return servers
        site = replace(
            site, database_version=known.database_version if known else None, server_name=servers[0]
        )
        site, grants = reads.resolver.rediscover(site, reads)
        found = extension_groups.discover(reads, site)
        stages = journal.blueprint.stages.values()
        optional = [each.name for each in stages if each.only_if and each.data and not each.extension]
        optional += map(extensions.stage_name, found)
        claim = replace(
            Claim.of(reads.config.installation, meta, site),
            grants=grants or remade.marked_grants(reads, site, klass),
            made=tuple(known.made or () if known else optional),
            extensions=tuple(sorted({*found, *((known and known.extensions) or ())})),
            epoch=int(epoch) + 1,
            served=True,
            sealed=journal.cleaning and journal.cleanup.record.drain_at is not None,
            activated=status.endpoints is not None,
            rejected=bool(known and (known.rejected or status.approval == Decision.REJECTED)),
            disposable=(known and known.disposable) or "",
            seed=mirror.seed or (known and known.seed) or "",
            revisions=(known and known.revisions) or {},
            life=remade.life_of(reads, site, known, mirror, servers[1:]),
        )
        return _take(run, zone_id, claim)
    if denied:
        raise denied
    if claimed:
        return None
    return Hold(
        Doubt.OWNERSHIP_UNCERTAIN,
        f"{ADOPT} names environment {environment}, but there is no claim, and no resource group {name} "
        "with this Tenant's tags. Correct the annotation, or remove it for a new, empty environment.",
    )


def _take(run: Run, zone_id: str, claim: Claim) -> Stop:
    reads, journal, effects = run
    if hold := reads.pause():
        return hold
    site = claim.site(zone_id, reads.tenant.subdomain)
    # Once the Tenant is placed, the API server no longer lets these be corrected.
    if not claim.sealed and (wrong := reads.resolver.mismatches(site, reads)):
        return Hold(
            Doubt.CLAIMED_ELSEWHERE,
            f"Environment {claim.environment} was built otherwise, in a way that Azure cannot change. "
            f"The adoption goes on once you set {' and '.join(wrong)}.",
        )
    entry = journal.stage(journal.blueprint.find(actions.TakeClaim).stage.name)
    if not effects.waits_for(entry.record.retry_at):
        if klass := reads.klass:
            types = klass.cleanup.disposable_resource_types
            claim = claim.pinning(disposable.pin(reads.spec.class_name, types))
        effects.write("PUT", site.claim, entry.name, claim.record(), claim.etag)
    cause = f" The last try met {errors.describe(entry.record.error)}." if entry.record.error else ""
    journal.hold(Hold(Doubt.CLAIMED_ELSEWHERE, f"Adopting environment {claim.environment}.{cause}"))
    return Wait()
