"""`tenantctl doctor`."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Annotated

import typer

from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.azure.wire import Deferred, NoReply, SignInFailed
from tenant_operator.cli import cloud, options
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.doctor import cell_checks, certificates, extension_checks, fleet_checks, seed
from tenant_operator.cli.doctor.class_checks import ClassChecks
from tenant_operator.cli.doctor.placement_checks import DEPLOYING, PlacementChecks
from tenant_operator.cli.doctor.results import Check, Result, Verdict
from tenant_operator.cli.errors import CommandError
from tenant_operator.cli.manifests.files import read_manifests
from tenant_operator.cli.manifests.overlay import Overlay
from tenant_operator.cli.manifests.templates import TemplateFile, Templates, read_template_files
from tenant_operator.cli.output import BAD, GOOD, QUIET, WARN, emit, hanging, paragraph, show, text
from tenant_operator.cli.rollout import classes as stored
from tenant_operator.cli.settings import settings
from tenant_operator.core.observed import Unreadable
from tenant_operator.model.catalogue import Catalogue
from tenant_operator.model.resource import Resource, group_of

_STYLES = {Result.OK: GOOD, Result.WARN: WARN, Result.FAIL: BAD, Result.SKIP: QUIET}
_ZONE = [
    f"Microsoft.Network/dnszones/{kind}/{verb}"
    for kind in ("CNAME", "TXT")
    for verb in ("read", "write", "delete")
]
_GRANTING = [f"Microsoft.Authorization/roleAssignments/{verb}" for verb in ("read", "write", "delete")]
_TIDYING = ["Microsoft.Resources/deployments/delete"]
_LOGS = ["Microsoft.OperationalInsights/workspaces/sharedKeys/action"]
NOT_CHECKED = (
    "Not checked: that the zone is delegated, the conditions on role assignments, policies on Azure's own "
    "ME_ groups, quotas across regions or for other database sizes, and a region's capacity for apps. "
    "`tenantctl selftest` builds a real environment, and so shows more."
)


def doctor(
    names: Annotated[list[str] | None, typer.Argument(metavar="CLASS", help="Default: every class.")] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", help="Check the classes in a file, with no cluster."),
    ] = None,
    template_files: options.TemplateFiles = None,
    operator_namespace: options.OperatorNamespace = options.OPERATOR_NAMESPACE,
    output: options.Output = None,
    credential: options.Credential = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Check a class against Azure, and have ARM validate the real templates. It creates nothing.

    Run it in the operator's pod to check the operator's rights and clock. Exits 1 if a check fails.
    """
    chosen, given = settings(credential), read_template_files(template_files)

    async def run() -> list[dict[str, str]]:
        target = Target(kubeconfig, context)
        classes, known, catalogues = await _classes(names, files, target, operator_namespace, given)
        results = []
        async with cloud.budgeted(chosen) as transport:
            for name in dict.fromkeys(names or classes):
                subject = None
                checks = ClassChecks(cloud.RetryingTransport(transport), classes[name], chosen)
                async for check, (result, message) in _run_checks(
                    chain(known[name], _checks(checks, classes, catalogues[name]))
                ):
                    results.append(
                        {
                            "class": name,
                            "subject": check.subject,
                            "check": check.name,
                            "result": result,
                            "message": message,
                        }
                    )
                    if not output:
                        if check.subject != subject:
                            show(text(check.subject or f"TenantClass {name}", "bold"))
                        show(
                            hanging(
                                text(f"  {result:<5}", _STYLES[result]) + text(f"{check.name:<11}"),
                                text(message),
                            )
                        )
                        subject = check.subject
        return results

    results = asyncio.run(run())
    totals = Counter(each["result"] for each in results)
    if output:
        emit({"checks": results}, output)
    else:
        show("", ", ".join(f"{totals[result]} {result}" for result in Result if totals[result]) + ".")
        show(paragraph(NOT_CHECKED, style=QUIET))
        if any(each["check"] == "extension" for each in results):
            show(paragraph(extension_checks.NOT_CHECKED, style=QUIET))
    raise typer.Exit(bool(totals[Result.FAIL]))


async def _classes(
    names: Sequence[str] | None,
    files: Sequence[str] | None,
    target: Target,
    operator_namespace: str,
    given: Mapping[str, TemplateFile],
) -> tuple[dict[str, TenantClassSpec], dict[str, list[Check]], dict[str, Catalogue]]:
    """All of them, since one that is not named may share a placement with one that is.

    With them comes what can be said of each without Azure, and its extensions.
    """
    known: dict[str, list[Check]] = {}
    catalogues: dict[str, Catalogue] = {}

    async def look(overlay: Overlay, classes: Mapping[str, TenantClassSpec]) -> None:
        templates = Templates(overlay, operator_namespace, given)
        templates.need_their_extensions(classes.values())
        for name, spec in classes.items():
            catalogues[name] = await templates.catalogue(name, spec)
            judged = (
                await templates.judged(name) if spec.extensions and not templates.given_for(spec) else None
            )
            known[name] = [
                *await seed.checks(overlay, spec),
                *extension_checks.problems(catalogues[name], judged),
            ]

    if files:
        read = read_manifests(files)
        classes = await cloud.classes_among(read, files)
        await look(Overlay(read, None, None), classes)
    else:
        async with connect(target) as kube:
            found = await stored.read(kube)
            classes = {name: each.spec for name, each in found.items()}
            await look(Overlay([], kube, None), classes)
        for name, each in found.items():
            known[name] += fleet_checks.blocked_images(name, stored.blocks_of(each))
    if not classes:
        raise CommandError("the cluster has no TenantClass. Apply one, or give it with -f.")
    if unknown := [name for name in names or () if name not in classes]:
        raise CommandError(f"there is no TenantClass {unknown[0]}. There is: {', '.join(classes)}.")
    return classes, known, catalogues


def _checks(
    checks: ClassChecks, classes: Mapping[str, TenantClassSpec], catalogue: Catalogue
) -> Iterator[Check]:
    klass, rights = checks.klass, checks.rights
    if checks.settings.cloud != "AzurePublicCloud":
        yield Check("cloud", "", checks.sovereign_cloud)
    yield from fleet_checks.limits_of(klass)
    yield Check("credentials", "", checks.credentials)
    yield Check("clock", "", checks.clock)
    subject = f"Zone {Resource(klass.dns_zone_id, '').name}"
    yield Check("zone", subject, checks.zone)
    yield Check("hostnames", subject, partial(certificates.length, klass.dns_zone_id))
    yield Check("caa", subject, partial(certificates.authorization, checks.arm, klass.dns_zone_id))
    yield Check("rights", subject, partial(rights, klass.dns_zone_id, _ZONE, "zone"))
    if registry := klass.registry:
        subject = f"Registry {Resource(registry.id, '').name}"
        yield Check("registry", subject, partial(checks.registry, registry))
        yield Check(
            "rights",
            subject,
            partial(rights, group_of(registry.id), _GRANTING + DEPLOYING + _TIDYING, "registry"),
        )
    if logs := klass.logs:
        subject = f"Workspace {Resource(logs.workspace_id, '').name}"
        yield Check("workspace", subject, partial(checks.workspace, logs.workspace_id))
        yield Check("rights", subject, partial(rights, logs.workspace_id, _LOGS, "logs"))
    for placement in klass.placements:
        placed, subscription = PlacementChecks(checks, placement), placement.subscription_id
        subject = f"Placement {placement.name}: {placement.location} in {subscription}"
        yield Check("providers", subject, partial(checks.providers, subscription, placed.namespaces()))
        yield Check(
            "rights",
            subject,
            partial(rights, f"/subscriptions/{subscription}", placed.actions(), "subscription"),
        )
        yield from cell_checks.of_placement(checks, placement, subject)
        yield Check("quota", subject, placed.quota)
        yield from fleet_checks.sharing(klass, placement, classes, subject)
        yield from fleet_checks.groups(klass, placement, subject)
        yield Check("database", subject, placed.database)
        yield Check("templates", subject, placed.templates)
        yield Check("expiry", subject, placed.expiry)
        yield from extension_checks.in_placement(checks, placement, catalogue)
    yield from cell_checks.of_unlisted(checks, classes.values())


async def _run_checks(checks: Iterable[Check]) -> AsyncIterator[tuple[Check, Verdict]]:
    """Without credentials, every other check would only say the same."""
    for check in checks:
        try:
            verdict = await check.run()
        except Unreadable as problem:
            verdict = Result.FAIL, f"Cannot read it: {cloud.explain(problem)}."
        except (NoReply, SignInFailed, Deferred, TimeoutError) as error:
            verdict = (
                Result.FAIL,
                f"Cannot ask Azure: {str(error).rstrip('.') or 'it did not finish in time'}.",
            )
        yield check, verdict
        if check.name == "credentials" and verdict[0] is Result.FAIL:
            return
