"""`tenantctl selftest`: choosing where, asking, and ending well whatever happens."""

import asyncio
import shlex
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from random import SystemRandom
from typing import Annotated

import typer

from tenant_operator.api import admission
from tenant_operator.api.base import API_VERSION, Json
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.cli import cloud, options
from tenant_operator.cli.audit.purge import INTERRUPTED
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.errors import CommandError, Refused
from tenant_operator.cli.output import emit, note, show
from tenant_operator.cli.plan.cost import estimate
from tenant_operator.cli.preview import new_blueprint
from tenant_operator.cli.selftest import manifests, removal, run, view
from tenant_operator.cli.selftest.lab import Lab, Outside, Witness
from tenant_operator.cli.selftest.report import NO_ANSWER, Report
from tenant_operator.cli.settings import settings
from tenant_operator.cli.signals import run_until_signal
from tenant_operator.core.reads import Config
from tenant_operator.model import marks
from tenant_operator.model.site import ENVIRONMENT_ID, environment_id, hostname_problem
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


def selftest(
    class_name: Annotated[
        str | None, typer.Option("--class", metavar="NAME", help="Default: the only class, or `default`.")
    ] = None,
    placement: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the first dedicated one that has room.")
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="Take the class from a file, with no cluster."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run only the checks that cost nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    images: Annotated[
        list[str] | None,
        typer.Option("--image", help="Give it twice: two images with Python 3.10 or later, for the update."),
    ] = None,
    remove: Annotated[
        str | None, typer.Option(metavar="RUN", help="Only remove what an earlier run has left.")
    ] = None,
    output: options.Output = None,
    credential: options.Credential = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Build a throw-away environment in your Azure, and test what the operator assumes of Azure.

    It says what that costs, and asks first. It changes nothing in the cluster. Exits 1 if an assumption is
    broken or could not be tested, if a step fails, or if something is left, and 130 if it is interrupted.
    """
    if remove is not None and not ENVIRONMENT_ID.fullmatch(remove):
        raise CommandError(
            f"{remove!r} is not a run's id, which has 8 letters and digits. See `tenantctl audit`."
        )
    if remove and (quick or images or placement):
        raise CommandError("--remove goes with none of --quick, --image and --placement.")
    chosen, two = settings(credential), _two_images(images)
    report = Report(remove or environment_id(SystemRandom().getrandbits(64)), quick, note)
    name, klass = asyncio.run(_class(class_name, files, Target(kubeconfig, context)))
    if remove:
        plan = asyncio.run(_where_it_ran(Plan(klass, klass.placements[0], chosen, report)))
    else:
        plan = Plan(klass, asyncio.run(_placement(klass, placement, chosen, quick)), chosen, report)
        _ask(plan, name, two, yes)
    flags = {"--class": name, "--credential": credential, "--context": context, "--kubeconfig": kubeconfig}
    given = [(flag, value) for flag, value in (*flags.items(), *(("-f", e) for e in files or ())) if value]
    removing = shlex.join(
        ["tenantctl", "selftest", "--remove", report.run, *(e for two in given for e in two)]
    )
    if not remove:
        note(f"This is run {report.run}. If it is cut short, remove what it has made with: {removing}")
    _carry_out(plan, None if remove else two)
    succeeded = report.left == [] if remove else report.passed
    if output:
        data = report.to_json() | {"remove": removing}
        emit({key: data[key] for key in ("run", "steps", "left", "remove")} if remove else data, output)
    else:
        view.show_steps(report)
        if not remove:
            show("")
            view.show_findings(report)
            show("")
            view.show_verdict(report)
        view.show_leftovers(report, removing)
    raise typer.Exit(INTERRUPTED if report.interrupted else not succeeded)


def _two_images(images: Sequence[str] | None) -> tuple[str, str]:
    if not images:
        return manifests.IMAGES
    if len(images) != 2 or images[0] == images[1]:
        raise CommandError("give --image twice, with two names, since only a new image starts a migration.")
    for image in images:
        if problems := admission.check(_tenant(image, is_shared=False)):
            raise CommandError(f"--image {image}: {problems[0]}")
    return images[0], images[1]


def _tenant(image: str, *, is_shared: bool) -> Json:
    spec = manifests.Spec(image, is_shared).to_json()
    return {"apiVersion": API_VERSION, "kind": "Tenant", "metadata": {"name": "selftest"}, "spec": spec}


async def _class(
    name: str | None, files: Sequence[str] | None, target: Target
) -> tuple[str, TenantClassSpec]:
    if files:
        classes = await cloud.classes_in_files(files)
    else:
        async with connect(target) as kube:
            classes = await cloud.classes_in_cluster(kube)
    if not classes:
        raise CommandError("the cluster has no TenantClass. Apply one, or give it with -f.")
    if name is None:
        name = next(iter(classes)) if len(classes) == 1 else "default"
    if name not in classes:
        raise CommandError(f"there is no TenantClass {name}. Choose one with --class: {', '.join(classes)}.")
    return name, classes[name]


async def _placement(klass: TenantClassSpec, name: str | None, chosen: Settings, quick: bool) -> Placement:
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


async def _where_it_ran(plan: Plan) -> Plan:
    """The environment's claim says where that is. The group of the checks is looked for."""
    async with plan.lab() as lab:
        for each in {each.subscription_id.lower(): each for each in plan.klass.placements}.values():
            with suppress(*NO_ANSWER):
                if await lab.arm.get(replace(lab, placement=each).group):
                    return replace(plan, placement=each)
    return plan


def _ask(plan: Plan, class_name: str, images: tuple[str, str], yes: bool) -> None:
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
        tenant = Tenant.model_validate(_tenant(images[0], is_shared=bool(placement.shared)))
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


def _carry_out(plan: Plan, images: tuple[str, str] | None) -> None:
    """With no images, it only removes."""

    async def work() -> bool:
        async with plan.lab() as lab:
            await (run.run(lab, images) if images else run.remove(lab))
        return True

    async def look() -> list[str] | None:
        async with plan.lab() as lab:
            with suppress(*NO_ANSWER):
                return await removal.leftovers(lab)
        return None

    if run_until_signal(work) is None:
        plan.report.interrupted = True
        note("Interrupted. Azure finishes what it has begun. Looking for what is left.")
    plan.report.left = run_until_signal(look)
