"""Where a run works, and the person's consent to that."""

import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from random import SystemRandom

from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.cli import cloud
from tenant_operator.cli.audit.findings import zones_of
from tenant_operator.cli.errors import CommandError, Refused
from tenant_operator.cli.output import note
from tenant_operator.cli.plan.cost import estimate
from tenant_operator.cli.preview import new_blueprint
from tenant_operator.cli.selftest import manifests, removal
from tenant_operator.cli.selftest.lab import Lab, Outside, Witness
from tenant_operator.cli.selftest.report import NO_ANSWER, Report, why
from tenant_operator.core.reads import Config
from tenant_operator.model import marks
from tenant_operator.model.site import hostname_problem
from tenant_operator.model.zone import spot_of
from tenant_operator.runtime import outbound
from tenant_operator.runtime.settings import Settings

_HOURS, _HOURS_A_MONTH = 3, 730


@dataclass(frozen=True)
class Plan:
    klass: TenantClassSpec
    placement: Placement
    settings: Settings
    report: Report

    @asynccontextmanager
    async def lab(self) -> AsyncIterator[Lab]:
        chosen = self.settings
        config = Config(marks.SELFTEST_INSTALLATION, chosen.timing, chosen.cloud, chosen.expire_templates)
        async with cloud.budgeted(chosen) as transport, outbound.new_session(chosen.probe_proxy) as session:
            probes = partial(outbound.probe, session), partial(outbound.handshake, session)
            outside = Outside(*probes, partial(datetime.now, UTC), SystemRandom())
            klass = manifests.class_for(self.klass, self.placement)
            yield Lab(klass, self.placement, config, Witness(transport), outside, self.report)


async def choose_placement(
    klass: TenantClassSpec, name: str | None, chosen: Settings, quick: bool
) -> Placement:
    if not (fitting := [each for each in klass.placements if name in (None, each.name)]):
        names = ", ".join(each.name for each in klass.placements)
        raise CommandError(f"the class has no placement {name}. It has: {names}.")
    async with cloud.budgeted(chosen) as transport:
        records = await cloud.records_of(Arm(cloud.RetryingTransport(transport)), klass.dns_zone_id)
    if records is None:
        raise Refused(f"the zone {klass.dns_zone_id} does not exist. Run `tenantctl doctor` first.")
    taken = [spot_of(claim) for claim in cloud.claims_among(records).values() if claim]
    roomy = [each for each in fitting if taken.count(spot_of(each)) < each.max_tenants]
    if not (roomy or quick):
        which = f"the placement {name} has no" if name else "no placement of the class has"
        raise Refused(f"{which} room for one more environment. Raise maxTenants, or use --quick.")
    return min(roomy or fitting, key=lambda each: bool(each.shared))


async def where_it_ran(classes: Mapping[str, TenantClassSpec], chosen: Settings, report: Report) -> Plan:
    """The class and the subscription that show the most of that run. Its environment's id names it too."""
    first = next(iter(classes.values()))
    best, most, asked = Plan(first, first.placements[0], chosen, report), 0, report.run
    async with best.lab() as lab:
        for zone_id in zones_of(classes, ()):
            with suppress(*NO_ANSWER):
                for claim in cloud.claims_among(await cloud.records_of(lab.arm, zone_id) or ()).values():
                    if claim and (claim.environment, claim.installation) == (
                        asked,
                        marks.SELFTEST_INSTALLATION,
                    ):
                        report.run = claim.name.removeprefix(marks.SELFTEST_PREFIX)
        for name, klass in classes.items():
            for placement in {each.subscription_id.lower(): each for each in klass.placements}.values():
                try:
                    found = await removal.count_traces(replace(lab, klass=klass, placement=placement))
                except NO_ANSWER as error:
                    note(f"Placement {placement.name} of TenantClass {name} was not searched. {why(error)}")
                    continue
                if found > most:
                    best, most = Plan(klass, placement, chosen, report), found
    if not most:
        raise Refused(
            f"nothing of a run {asked} was found in the zones and subscriptions of {', '.join(classes)}. "
            "It is gone already, or its class must be given with -f. `tenantctl audit` lists what is left."
        )
    return best


def ask(plan: Plan, class_name: str, images: tuple[str, str], yes: bool) -> None:
    klass, placement, name = plan.klass, plan.placement, f"{marks.SELFTEST_PREFIX}{plan.report.run}"
    note(
        f"This tests placement {placement.name} of TenantClass {class_name}: {placement.location} in "
        f"subscription {placement.subscription_id}."
    )
    if plan.report.quick:
        note("It makes a TXT record, and a resource group with two identities, and removes them again.")
        note("That costs nothing, and takes about 10 minutes.")
    else:
        if hostname_problem(klass.dns_zone_id, name):
            raise Refused(f"the zone's name is too long for the subdomain {name}. Use --quick.")
        tenant = Tenant.model_validate(manifests.tenant(images[0], is_shared=bool(placement.shared)))
        site = new_blueprint(tenant, klass, placement, plan.settings.cloud).site
        cost = estimate(tenant.spec, klass, site)
        # A restore makes a second server.
        monthly = cost.busy + sum(price for part, price in cost.parts.items() if part.startswith("database"))
        note(f"It builds the environment {name}, with a second database server, and deletes it again.")
        about, hourly = "at least" if cost.unpriced else "about", monthly / _HOURS_A_MONTH
        note(
            f"Allow {_HOURS} hours. That costs {about} {hourly * _HOURS:,.2f} {cost.currency}, or "
            f"{hourly * 24:,.2f} a day if it is left. {cost.caveat}"
        )
    if not yes:
        print("Type yes to go on: ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused("that was not a yes, so nothing was made. To skip the question, add --yes.")
