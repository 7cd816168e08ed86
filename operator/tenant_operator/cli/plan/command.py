"""`tenantctl plan`."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.console import RenderableType
from rich.text import Text

from tenant_operator.api.base import Json
from tenant_operator.api.tenant import Tenant
from tenant_operator.cli import options
from tenant_operator.cli.connection import NoCluster, Target, connect, in_words
from tenant_operator.cli.declared import declared_in
from tenant_operator.cli.errors import CommandError
from tenant_operator.cli.manifests.files import Manifest, read_manifests
from tenant_operator.cli.manifests.overlay import Entry, Overlay, is_ours, mapping
from tenant_operator.cli.manifests.templates import TemplateFile, Templates, read_template_files
from tenant_operator.cli.output import (
    BAD,
    BUSY,
    GOOD,
    QUIET,
    WARN,
    count,
    emit,
    hanging,
    note,
    paragraph,
    show,
    text,
)
from tenant_operator.cli.plan import classes, life, release
from tenant_operator.cli.plan.forecast import Action, Forecast, Forecaster
from tenant_operator.cli.plan.work import PlannedStage
from tenant_operator.cli.settings import settings
from tenant_operator.cli.tenants import parse
from tenant_operator.cluster.objects import Objects
from tenant_operator.cluster.port import ClusterError, Forbidden
from tenant_operator.model.actions import Announce, AwaitApproval, Deploy
from tenant_operator.model.template import template

_MARKS = {
    Action.CREATE: ("+", GOOD),
    Action.UPDATE: ("~", BUSY),
    Action.NONE: ("=", QUIET),
    Action.WAIT: ("?", WARN),
    Action.REFUSE: ("!", BAD),
    Action.DELETE: ("-", BAD),
    Action.RETAIN: ("=", WARN),
}
Plan = list[tuple[Entry, Forecast]]


def plan(
    files: Annotated[
        list[str] | None, typer.Option("--filename", "-f", help="A file or a directory. - is standard input.")
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", "-R", help="Also read subdirectories.")] = False,
    delete: Annotated[bool, typer.Option("--delete", help="Plan a delete, not an apply.")] = False,
    templates: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the ARM templates into this directory.")
    ] = None,
    template_files: options.TemplateFiles = None,
    operator_namespace: options.OperatorNamespace = options.OPERATOR_NAMESPACE,
    offline: Annotated[bool, typer.Option("--offline", help="Ask no cluster: take all to be new.")] = False,
    output: options.Output = None,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Show what applying or deleting manifests would do. It only reads the cluster, and never calls Azure.

    With the TenantClass among the files it needs no cluster. Exits 1 if a manifest would be refused, an
    extension could not be deployed, or a Tenant would have to wait.
    """
    if delete and templates:
        raise CommandError("a delete has no templates: give --delete or --templates, not both.")
    if not (files or template_files):
        raise CommandError("give manifests with --filename or -f.")
    given, read = read_template_files(template_files), read_manifests(files, recursive) if files else []
    target, result = Target(kubeconfig, context, namespace), Plan()
    if given or any(is_ours(each.body) or each.body["kind"] == "ConfigMap" for each in read):
        result = asyncio.run(make_plan(read, target, offline, delete, operator_namespace, given))
    if not result:
        hint = f" No TenantClass takes a template from these, in the namespace {operator_namespace}."
        raise CommandError(
            f"there is no Tenant, TenantClass or other object of this operator in {', '.join(files or ())}."
            + hint * any(each.body["kind"] == "ConfigMap" for each in read)
        )
    if output:
        emit({"items": [_report(*each) for each in result]}, output)
    else:
        show(*_describe(result, others=_passed_over(read, result)))
    if templates:
        note(f"Wrote {count(_write_templates(result, templates), 'template')} into {templates}.")
    raise typer.Exit(any(forecast.action in (Action.REFUSE, Action.WAIT) for _, forecast in result))


def _passed_over(read: Sequence[Manifest], result: Plan) -> int:
    specs = (entry.klass() for entry, _ in result if entry.kind == "TenantClass" and not entry.problems)
    used = [("ConfigMap", e.template.config_map_ref.name) for spec in specs for e in spec.extensions or ()]
    others = (each.body for each in read if not is_ours(each.body))
    return sum((body["kind"], mapping(body.get("metadata")).get("name")) not in used for body in others)


async def make_plan(
    read: Sequence[Manifest],
    target: Target,
    offline: bool,
    delete: bool,
    operator_namespace: str,
    given: Mapping[str, TemplateFile],
) -> Plan:
    async with AsyncExitStack() as stack:
        kube: Objects | None = None
        fleet: list[Tenant] = []
        try:
            if not offline:
                kube = await stack.enter_async_context(connect(target))
                fleet = await _fleet(kube)
        except NoCluster as error:
            if target.context or target.kubeconfig:
                raise
            if not any(is_ours(each.body) for each in read):
                if given:
                    raise NoCluster(f"{error} To do without, give the TenantClass with -f.") from None
                return []
            if missing := _classes_to_fetch(read):
                raise NoCluster(
                    f"{error} To do without, give the TenantClass {missing[0]} with -f."
                ) from None
            note(f"Planning from the files alone, as if all were new, because {error}")
            kube = None
        overlay = Overlay(read, kube, target.namespace)
        cloud, templates = settings().cloud, Templates(overlay, operator_namespace, given)
        forecaster = Forecaster(overlay, fleet, cloud, templates)

        async def forecast(entry: Entry) -> Forecast:
            if entry.kind == "TenantRestore" and not (entry.problems or delete):
                return await life.of_restore(entry, overlay)
            if entry.kind == "TenantClass" and not (entry.problems or delete):
                found = await classes.forecast(entry, overlay, forecaster, fleet, cloud)
                found = found or await _forecast(entry, forecaster, delete)
                return replace(found, notes=[*found.notes, *classes.of_dropped_cells(entry, fleet)])
            if entry.kind != "TenantApp" or entry.problems:
                return await _forecast(entry, forecaster, delete)
            return (
                release.deletion(entry, fleet)
                if delete
                else await release.forecast(entry, overlay, forecaster, fleet)
            )

        entries = await overlay.admit()
        users = await classes.using(templates, entries)
        return [(entry, await forecast(entry)) for entry in entries] + [
            (entry, classes.without_templates(entry, templates) if delete else await forecast(entry))
            for entry in users
        ]


async def _fleet(kube: Objects) -> list[Tenant]:
    """Those whose places and hostnames are taken, as far as this person may see."""
    try:
        return [parse(body) for body in await kube.list("tenants", None)]
    except Forbidden:
        return []
    except ClusterError as error:
        raise in_words(error, kube) from None


def _classes_to_fetch(read: Sequence[Manifest]) -> list[str]:
    ours = [each.body for each in read if is_ours(each.body)]
    given = {str(mapping(body.get("metadata")).get("name")) for body in ours if body["kind"] == "TenantClass"}
    wanted = {
        str(mapping(body.get("spec")).get("className") or "default")
        for body in ours
        if body["kind"] == "Tenant"
    }
    return sorted(wanted - given)


async def _forecast(entry: Entry, forecaster: Forecaster, delete: bool) -> Forecast:
    if entry.problems and not (delete and entry.stored):
        return Forecast(Action.REFUSE, f"would be refused ({entry.source})", entry.problems)
    if entry.kind == "Tenant":
        return await (forecaster.delete if delete else forecaster.apply)(entry)
    return Forecast(Action.NONE, f"would {'go' if delete else 'be accepted'}, which changes nothing in Azure")


def _name(entry: Entry) -> str:
    return f"{entry.namespace}/{entry.name}" if entry.namespace else entry.name


def _contents(planned: PlannedStage) -> str:
    if planned.only_tags:
        return "setting the tags of the group and of its parts"
    deployments = planned.deployments.values()
    types = Counter(each["type"].rpartition("/")[2] for one in deployments for each in one.resources)
    if planned.stage.extension:
        written = (each for each in declared_in(planned.nested) if each.verb == "write")
        types = Counter(each.type.rpartition("/")[2] for each in written)
        if planned.steps and not types:
            return planned.steps[0].doing
    made = [name if number == 1 else f"{name} ({number})" for name, number in types.items()]
    # The last two happen only where the class asks for them.
    others = (
        step for step in planned.steps if not isinstance(step.action, Deploy | AwaitApproval | Announce)
    )
    return ", ".join(made or [step.doing for step in others]) or "nothing to deploy, as far as status shows"


def _describe(result: Plan, others: int) -> Iterator[RenderableType]:
    caveats: dict[str, None] = {}
    for entry, forecast in result:
        mark, style = _MARKS[forecast.action]
        yield hanging(
            text(mark, style),
            Text.assemble(text(f"{entry.kind} {_name(entry)} ", "bold"), text(forecast.summary)),
        )
        for each in forecast.stages:
            yield hanging(text(f"    {each.stage.name:<11}"), text(_contents(each)))
        yield from (text(f"    goes   {label}") for label in forecast.goes)
        yield from (text(f"    stays  {label}") for label in forecast.stays)
        yield from (paragraph(line, 4, style) for line in forecast.notes)
        if (estimate := forecast.estimate) and estimate != forecast.former_estimate:
            caveats[estimate.caveat] = None
            yield paragraph(estimate.describe(forecast.former_estimate), 4)
    totals = Counter(f.action for entry, f in result if entry.kind == "Tenant" or f.action is not Action.NONE)
    parts = [
        f"{n} unchanged" if action is Action.NONE else f"{n} to {action}" for action, n in totals.items()
    ]
    parts += [f"{count(others, 'object')} of other kinds passed over"] if others else []
    yield from (line for each in caveats for line in ("", paragraph(each, style=QUIET)))
    yield from ("", f"Plan: {', '.join(parts) or 'no Tenants'}. Nothing was changed.")


def _report(entry: Entry, forecast: Forecast) -> Json:
    return {
        "kind": entry.kind,
        "namespace": entry.namespace,
        "name": entry.name,
        "action": forecast.action,
        "summary": forecast.summary,
        "stages": [
            {"name": each.stage.name, "deployments": list(each.deployments)} for each in forecast.stages
        ],
        "goes": forecast.goes,
        "stays": forecast.stays,
        "notes": forecast.notes,
        "estimate": forecast.estimate and forecast.estimate.to_json(),
    }


def _write_templates(result: Plan, directory: Path) -> int:
    """Secrets are parameters of a template, and their values are not written."""
    chosen = settings()
    send_by = datetime.now(UTC) + chosen.send_window if chosen.expire_templates else None
    files = {
        directory / _name(entry) / f"{step}.json": template(rendering, send_by)
        for entry, forecast in result
        for each in forecast.stages
        for step, rendering in each.deployments.items()
        if each.nested != {}
    }
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise CommandError(f"cannot write {error.filename}: {error.strerror}.") from None
    return len(files)
