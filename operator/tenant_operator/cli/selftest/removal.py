"""Finding and removing what a run has made. It needs only the run's id, so another process can do it."""

from collections.abc import Sequence

from tenant_operator.api.base import Json
from tenant_operator.cli.audit.purge import cause_of_stall, survey, with_what_specs_named
from tenant_operator.cli.audit.strangers import Disposables
from tenant_operator.cli.selftest.lab import PATIENCE, Lab, describe
from tenant_operator.cli.selftest.report import Inconclusive
from tenant_operator.model import deployments, errors, marks
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import DEPLOYMENT_API, GROUP_API, Resource
from tenant_operator.model.site import claim_record
from tenant_operator.runtime.purge import purge


async def claim_of(lab: Lab) -> Claim | None:
    """Not that of a real Tenant with the same subdomain."""
    body = await lab.arm.get(claim_record(lab.klass.dns_zone_id, lab.name))
    claim = Claim.parse(body) if body else None
    return claim if claim and claim.installation == marks.SELFTEST_INSTALLATION else None


async def _ours(lab: Lab, resource: Resource) -> Json | None:
    body = await lab.arm.get(resource)
    return body if body and marks.selftest_of(body) == lab.report.run else None


def _experiments(lab: Lab) -> Sequence[Resource]:
    return lab.jobs + lab.identities


async def count_traces(lab: Lab) -> int:
    """How many it finds of the three things that are each removed last."""
    return sum(map(bool, (await claim_of(lab), await _ours(lab, lab.record), await _ours(lab, lab.group))))


async def leftovers(lab: Lab) -> list[str]:
    left = [each.label for each in (*_experiments(lab), lab.group, lab.record) if await _ours(lab, each)]
    if claim := await claim_of(lab):
        site = claim.site(lab.klass.dns_zone_id, lab.name)
        blueprint = await with_what_specs_named(lab.arm, site, lab.config.cloud)
        left += (await survey(lab.arm, claim, blueprint, Disposables(lab.klass))).contents
    return left


async def remove_checks(lab: Lab) -> None:
    """Its jobs must go before the managed environment can. The group goes only if nothing else is in it."""
    if await _ours(lab, lab.group):

        async def is_quiet() -> bool:
            listed = await lab.arm.list(deployments.collection(lab.group.id), {"api-version": DEPLOYMENT_API})
            return not any(map(deployments.is_active, listed or ()))

        await lab.until(is_quiet, f"the deployments in {lab.group.name}")
        for each in _experiments(lab):
            await _delete(lab, each)
    await _delete(lab, lab.record)
    if await _ours(lab, lab.group):
        listed = await lab.arm.list(f"{lab.group.id}/resources", {"api-version": GROUP_API}) or []
        ours, disposables = {each.id.lower() for each in _experiments(lab)}, Disposables(lab.klass)
        foreign = [e for e in listed if e["id"].lower() not in ours and not disposables.covers(e["type"])]
        if foreign:
            named = ", ".join(f"{each['type']}/{each['name']}" for each in foreign)
            raise Inconclusive(
                f"{lab.group.name} also holds {named}. Remove that, or add its type to the class's "
                "cleanup.disposableResourceTypes."
            )
        await _delete(lab, lab.group)


async def _delete(lab: Lab, resource: Resource) -> None:
    async def is_gone() -> bool:
        if not await _ours(lab, resource):
            return True
        # One that is still being written refuses, and one that is being deleted needs no second call.
        reply = await lab.send("DELETE", resource)
        error = errors.innermost(reply.body)
        if error.code == "ScopeLocked" or reply.status not in (200, 202, 204, 404, 409):
            raise Inconclusive(f"Azure refused to delete {resource.label}: {describe(error)}.")
        return False

    await lab.until(is_gone, f"{resource.label} to go", 2 * PATIENCE)


async def remove_environment(lab: Lab) -> None:
    """With the operator's own cleanup."""
    if (claim := await claim_of(lab)) is None:
        return
    said, zone_id, outside = "", lab.klass.dns_zone_id, lab.outside
    async for status in purge(
        lab.azure, lab.config, zone_id, lab.name, claim, lab.klass, outside.clock, outside.random
    ):
        if cause := cause_of_stall(status):
            raise Inconclusive(f"{cause.reason}: {cause.message}")
        if (message := next(each.message for each in status.conditions if each.type == "Ready")) != said:
            lab.report.tell(f"  {(said := message)}")
