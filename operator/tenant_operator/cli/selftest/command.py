"""`tenantctl selftest`: its flags, and ending well whatever happens."""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from random import SystemRandom
from typing import Annotated

import typer

from tenant_operator.api import admission
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.cli import cloud, options
from tenant_operator.cli.audit.purge import INTERRUPTED
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.errors import CommandError
from tenant_operator.cli.output import emit, note, show
from tenant_operator.cli.selftest import manifests, removal, run, view
from tenant_operator.cli.selftest.plan import Plan, ask, choose_placement, where_it_ran
from tenant_operator.cli.selftest.report import NO_ANSWER, Report
from tenant_operator.cli.settings import settings
from tenant_operator.cli.signals import run_until_signal
from tenant_operator.model.site import ENVIRONMENT_ID, environment_id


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
    classes = asyncio.run(_classes(class_name, files, Target(kubeconfig, context)))
    report = Report(remove or environment_id(SystemRandom().getrandbits(64)), quick, _tell)
    name, klass = next(iter(classes.items()))
    if remove:
        plan = asyncio.run(where_it_ran(classes, chosen, report))
    elif len(classes) > 1 and name not in (class_name, "default"):
        raise CommandError(f"choose a TenantClass with --class: {', '.join(classes)}.")
    else:
        plan = Plan(klass, asyncio.run(choose_placement(klass, placement, chosen, quick)), chosen, report)
        ask(plan, name, two, yes)
    flags = {"--credential": credential, "--context": context, "--kubeconfig": kubeconfig}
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
        if problems := admission.check(manifests.tenant(image, is_shared=False)):
            raise CommandError(f"--image {image}: {problems[0]}")
    return images[0], images[1]


async def _classes(
    name: str | None, files: Sequence[str] | None, target: Target
) -> dict[str, TenantClassSpec]:
    """The one that is meant comes first."""
    if files:
        classes = await cloud.classes_in_files(files)
    else:
        async with connect(target) as kube:
            classes = await cloud.classes_in_cluster(kube)
    if not classes:
        raise CommandError("the cluster has no TenantClass. Apply one, or give it with -f.")
    if name is not None and name not in classes:
        raise CommandError(f"there is no TenantClass {name}. Choose one with --class: {', '.join(classes)}.")
    return dict(sorted(classes.items(), key=lambda each: each[0] != (name or "default")))


def _tell(line: str) -> None:
    """A terminal that has gone must not keep the run from cleaning up."""
    with suppress(OSError):
        note(line)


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
        _tell("Interrupted. Azure finishes what it has begun. Looking for what is left.")
    plan.report.left = run_until_signal(look)
