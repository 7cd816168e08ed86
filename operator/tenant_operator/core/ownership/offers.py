"""What an adoption would do, worked out before anybody agrees to it."""

import zlib
from collections.abc import Collection
from dataclasses import replace

from tenant_operator.api.status.environment import Adoption
from tenant_operator.core import proofs
from tenant_operator.core.journal.page import changed
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.reads import Reads
from tenant_operator.model import actions, deployments, extensions, hashes
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.claim import Claim
from tenant_operator.model.domains import Binding
from tenant_operator.model.life import Order
from tenant_operator.model.resource import DEPLOYMENT_API, GROUP_API
from tenant_operator.model.site import Site


def of_claim(reads: Reads, zone_id: str, claim: Claim, token: str) -> Adoption | None:
    site = claim.site(zone_id, reads.tenant.subdomain)
    if claim.sealed:
        blueprint = reads.resolver.blueprint(site)
        data = dict.fromkeys(
            [*blueprint.data(claim.made), *(extensions.group_of(site, e) for e in claim.extensions)]
        )
        return Adoption(deletes=tuple(each.label for each in (*data, site.group)))
    order = Order.on(claim.life)
    effect = _forecast(reads, site, f"{token} {order}", claimed=True)
    if order != Order.of(reads.spec):
        return changed(effect or Adoption(), keeps=str(order), deploys=None)
    return changed(effect or Adoption(), deploys=()) if claim.life.state else effect


def of_unclaimed(reads: Reads, site: Site, token: str) -> Adoption | None:
    return _forecast(reads, site, token, claimed=False)


def _forecast(reads: Reads, site: Site, token: str, *, claimed: bool) -> Adoption | None:
    """The offer stands without it, so nothing that is lacking or unreadable is an obstacle."""
    if reads.unusable_spec():
        return None
    inputs = hashes.digest([token, reads.spec.to_json(), reads.secrets_hash()])
    hold = reads.tenant.status.hold
    former = hold.adoption if hold and hold.adoption and hold.adoption.inputs == inputs else None
    if former and not _is_time_to_look_again(reads):
        return former
    try:
        history = reads.listing(deployments.collection(site.group.id), DEPLOYMENT_API)
        if history is None:
            return Adoption(inputs=inputs)
        placed = site if claimed else reads.resolver.placed(site, reads)
        if not claimed:
            site = reads.resolver.rediscover(placed or site, reads)[0]
        blueprint = reads.resolver.blueprint(site)
        needs = tuple(reads.resolver.mismatches(site, reads)) if placed else ()
        running = blueprint.find(actions.Probe).action.running(reads, None)
        domains = _domains_not_named(reads, blueprint)
        going = _parts_not_named(reads, blueprint)
    except Unreadable:
        return former or Adoption(inputs=inputs)
    goal = hashes.Goal.of(blueprint, reads.secrets())
    past = deployments.of_environment(history, blueprint)
    return Adoption(
        deploys=_stages_due(blueprint, goal, past, retiring=going.values()),
        replaces_image=running.image if running and running.image != reads.spec.app.image else None,
        removes_domains=domains or None,
        removes_processes=tuple(sorted(going)) or None,
        needs=needs or None,
        inputs=inputs,
    )


def _domains_not_named(reads: Reads, blueprint: Blueprint) -> tuple[str, ...]:
    bindings, named = proofs.domains_of(blueprint).bindings(reads), reads.spec.domains or ()
    return tuple(sorted(name for name, how in bindings.items() if how is Binding.BOUND and name not in named))


def _parts_not_named(reads: Reads, blueprint: Blueprint) -> dict[str, str]:
    """By its label, the stage that would retire each."""
    listed = reads.listing(f"{blueprint.site.group.id}/resources", GROUP_API) or ()
    labels = filter(None, (blueprint.label_in_family(each["id"]) for each in listed))
    former = reads.resolver.blueprint(replace(blueprint.site, parts=tuple(sorted(labels)))).former
    return {e.resource.label: stage for stage, parts in former.items() for e in parts if not e.of_upkeep}


def _is_time_to_look_again(reads: Reads) -> bool:
    """A former owner may still be deploying. A whole fleet waits here, so each looks once in a resync."""
    moment = reads.now.timestamp() + zlib.crc32(reads.meta.uid.encode())
    return moment % reads.timing.resync_period.total_seconds() < reads.timing.recheck_interval.total_seconds()


def _stages_due(
    blueprint: Blueprint, goal: hashes.Goal, past: list[deployments.Past], *, retiring: Collection[str]
) -> tuple[str, ...]:
    latest = deployments.latest(past)
    done = {
        name
        for name, each in latest.items()
        if deployments.state_of(each.body) == "Succeeded"
        and hashes.spec_part(each.inputs) in (goal.steps[name], goal.former.get(name))
    }
    done |= {step.name for step in deployments.implied(blueprint, latest)}
    return tuple(
        name
        for name, stage in blueprint.stages.items()
        if any(isinstance(step.action, actions.Deploy) and step.name not in done for step in stage.steps)
        or name in retiring
    )
