"""`tenantctl purge`. It judges and reports; every delete is the operator's own cleanup."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from tenant_operator.api.durations import format_duration
from tenant_operator.api.status import CleanupStep, Condition, Hold, TenantStatus
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.cli import cloud, options
from tenant_operator.cli.audit.extension_groups import contents_of
from tenant_operator.cli.audit.findings import zones_of
from tenant_operator.cli.audit.strangers import Disposables, Stranger, strangers_in
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.errors import CommandError, Refused
from tenant_operator.cli.outlook import clock
from tenant_operator.cli.output import BAD, GOOD, QUIET, WARN, note, paragraph, show, text
from tenant_operator.cli.preview import blueprint_at
from tenant_operator.cli.settings import settings
from tenant_operator.cli.tenants import key, parse
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.reads import Config
from tenant_operator.core.reasons import RESTED, Doubt
from tenant_operator.model import life
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.claim import Claim
from tenant_operator.model.resource import GROUP_API, Resource
from tenant_operator.model.site import ENVIRONMENT_ID, Site, hostname_records
from tenant_operator.runtime import purge as operator
from tenant_operator.runtime.settings import Settings

INTERRUPTED = 130


@dataclass(frozen=True, slots=True)
class Retained:
    claim: Claim
    blueprint: Blueprint
    disposables: Disposables
    strangers: Sequence[Stranger]
    contents: Sequence[str]


def purge(
    environment: Annotated[str, typer.Argument(metavar="ENVIRONMENT", help="Its id, as audit shows it.")],
    confirm: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tenant's name, in place of being asked for it.")
    ] = None,
    files: options.ClassFiles = None,
    credential: options.Credential = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Delete a retained environment for good, with its database, its blobs and its extensions.

    It refuses one that has a Tenant, or that another installation has claimed. It may be interrupted and
    run again. Exits 1 if it is refused, or if it cannot finish.
    """
    if not ENVIRONMENT_ID.fullmatch(environment):
        raise CommandError(
            f"{environment!r} is not an environment's id, which has 8 letters and digits. "
            "`tenantctl audit` lists the retained ones."
        )
    chosen, target = settings(credential), Target(kubeconfig, context)
    found = asyncio.run(_find(environment, target, files, chosen))
    claim = found.claim
    show(
        f"Environment {environment} of the former Tenant {claim.namespace}/{claim.name} holds:",
        *(f"  {label}" for label in found.contents),
        text(_what_is_at_stake(found), WARN),
    )
    if confirm is None:
        print(
            f"Type the tenant's name, {claim.name}, to delete it for good: ",
            end="",
            file=sys.stderr,
            flush=True,
        )
        confirm = sys.stdin.readline()
        # The question may have been open for long, and a Tenant may have come meanwhile.
        found = asyncio.run(_find(environment, target, files, chosen))
    if confirm.strip() != claim.name:
        raise Refused(f"{confirm.strip()!r} is not the tenant's name. Nothing was deleted.")
    try:
        obstacle = asyncio.run(_delete(found, chosen))
    except KeyboardInterrupt:
        note(f"Interrupted. Azure finishes what it has begun. To go on: tenantctl purge {environment}")
        raise typer.Exit(INTERRUPTED) from None
    if obstacle:
        raise Refused(f"{obstacle} Then run this again.")
    show(text(f"Environment {environment} is gone, and {found.blueprint.site.hostname} is free.", GOOD))


async def _find(environment: str, target: Target, files: Sequence[str] | None, chosen: Settings) -> Retained:
    async with connect(target) as kube, cloud.budgeted(chosen) as transport:
        arm = Arm(cloud.RetryingTransport(transport))
        classes = await cloud.classes_in_cluster(kube) | await cloud.classes_in_files(files)
        tenants = [parse(body) for body in await kube.list("tenants", None)]
        installation = await cloud.installation(kube, chosen)
        zones = {each: await cloud.records_of(arm, each) or [] for each in zones_of(classes, tenants)}
        for records in zones.values():
            if record := cloud.unreadable_claims(records).get(environment):
                raise Refused(
                    f"the claim of environment {environment} {cloud.why_unreadable(record)}. "
                    "Nothing was deleted."
                )
        matches = [
            (claim, claim.site(zone_id, subdomain))
            for zone_id, records in zones.items()
            for subdomain, claim in cloud.claims_among(records).items()
            if claim and claim.environment == environment
        ]
        if not matches:
            raise Refused(
                f"no zone of the cluster's classes has a claim for environment {environment}. "
                "It is gone already, or its class must be given with -f."
            )
        claim, site = matches[0]
        for tenant in tenants:
            heir = (key(tenant), tenant.subdomain) == (f"{claim.namespace}/{claim.name}", site.subdomain)
            if tenant.metadata.uid == claim.uid or heir:
                raise Refused(
                    f"environment {environment} has a live Tenant, {key(tenant)}. "
                    "Only an environment whose Tenant is gone can be purged."
                )
        if claim.installation != installation:
            raise Refused(
                f"environment {environment} is claimed by the installation {claim.installation}, and this is "
                f"{installation}. Purge it from that cluster. "
                "If that is lost, apply the Tenant here and adopt it."
            )
        _need_no_obstacle(claim)
        disposables = Disposables.of_retained(claim, site.zone_id, classes)
        blueprint = await with_what_specs_named(arm, site, chosen.cloud)
        return await survey(arm, claim, blueprint, disposables)


def _need_no_obstacle(claim: Claim) -> None:
    record, adopt = claim.life, "Apply the Tenant again and adopt it"
    if claim.sealed:
        return
    if record.protected:
        raise Refused(f"environment {claim.environment} is protected. {adopt}, then set protected to false.")
    if record.state is State.OFFBOARDED and not record.exported_at:
        raise Refused(
            f"the export of environment {claim.environment} has not ended. {adopt}, so that it runs."
        )
    if record.due_at and record.due_at > datetime.now(UTC):
        raise Refused(
            f"environment {claim.environment} is not due to be erased until {clock(record.due_at)}."
        )


async def with_what_specs_named(arm: Arm, site: Site, cloud_name: str) -> Blueprint:
    """With the spec gone, only the group's listing shows workers, jobs and further certificates."""
    listed = await arm.list(f"{site.group.id}/resources", {"api-version": GROUP_API}) or []
    labels = map(blueprint_at(site, cloud_name).label_in_family, (each["id"] for each in listed))
    return blueprint_at(replace(site, parts=tuple(sorted(filter(None, labels)))), cloud_name)


async def survey(arm: Arm, claim: Claim, blueprint: Blueprint, disposables: Disposables) -> Retained:
    """What exists, in the order of deletion. Whatever else the groups hold comes last."""
    strangers, inside = await strangers_in(arm, blueprint, disposables), {}
    for extension in blueprint.extensions.values():
        held = await contents_of(arm, claim, blueprint.site, extension.name, disposables)
        inside[extension.group] = [f"{label} (extension {extension.name})" for label in held.ours]
        strangers += held.strangers
    labels: list[str] = []
    for each in (*blueprint.resources, *claim.grants, blueprint.site.claim):
        if await _may_exist(arm, claim, each):
            labels += (*inside.get(each, ()), each.label)
    labels += (f"{each.label} ({each.goes or 'foreign'})" for each in strangers)
    return Retained(claim, blueprint, disposables, strangers, labels)


async def _may_exist(arm: Arm, claim: Claim, resource: Resource) -> bool:
    """A grant that cannot be read must not keep the rest from being deleted."""
    try:
        return await arm.get(resource) is not None
    except Unreadable:
        if resource in claim.grants:
            return True
        raise


def _what_is_at_stake(found: Retained) -> str:
    site = found.blueprint.site
    if found.claim.served and (kept := found.claim.life.retention) and not found.claim.sealed:
        retention = format_duration(timedelta(seconds=kept))
        return f"It has served. This stops it, and deletes a customer's data {retention} after that."
    if found.claim.served:
        return "It has served, so this deletes a customer's data."
    if hostname_records(site.zone_id, site.subdomain)[0].label in found.contents:
        return f"It may not have served, but {site.hostname} is public, so it may hold a customer's data."
    return "It never served."


def _policy(found: Retained) -> TenantClassSpec | None:
    """A cleanup reads the pin only when it has no class, so a borrowed one is given the pinned types too."""
    if (klass := found.disposables.klass) is None:
        return None
    pinned = (each.type for each in found.strangers if found.disposables.covers(each.type))
    types = (*klass.cleanup.disposable_resource_types, *pinned)
    cleanup = klass.cleanup.model_copy(update={"disposable_resource_types": types})
    return klass.model_copy(update={"cleanup": cleanup})


def _kept_until(status: TenantStatus) -> datetime | None:
    return (
        life.retained_until(life.of_status(status)) if status.hold and status.hold.reason in RESTED else None
    )


def cause_of_stall(status: TenantStatus) -> Hold | Condition | None:
    """The condition adds a way out that needs a Tenant to annotate. The hold does not."""
    stalled = next((e for e in status.conditions if (e.type, e.status) == ("Stalled", "True")), None)
    return status.hold if stalled and status.hold and status.hold.reason == stalled.reason else stalled


async def _delete(found: Retained, chosen: Settings) -> str | None:
    """What stopped it, if anything."""
    claim, site = found.claim, found.blueprint.site
    config = Config(claim.installation, chosen.timing, chosen.cloud, chosen.expire_templates)
    obstacle, reason, said, sealed = None, "", "", claim.sealed
    async with cloud.budgeted(chosen) as transport:
        try:
            async for status in operator.purge(
                transport, config, site.zone_id, site.subdomain, claim, _policy(found)
            ):
                sealed |= status.cleanup is not None and status.cleanup.step is not CleanupStep.SEALING
                conditions = {each.type: each for each in status.conditions}
                if cause := cause_of_stall(status):
                    obstacle, reason = f"{cause.reason}: {cause.message}", cause.reason
                    break
                if (until := _kept_until(status)) and until > datetime.now(UTC):
                    obstacle = (
                        f"it is stopped, and its minimumRetention lasts until {clock(until)}. Wait for that."
                    )
                    break
                if conditions["Ready"].message != said:
                    show(paragraph(said := conditions["Ready"].message, style=QUIET))
        except operator.ClaimTaken:
            obstacle = "a Tenant has adopted the environment meanwhile. Delete that Tenant."
        arm = Arm(cloud.RetryingTransport(transport))
        after = await survey(arm, claim, found.blueprint, found.disposables)
        strangers, left = after.strangers, after.contents
    show(
        *(text(f"went    {label}", GOOD) for label in found.contents if label not in left),
        *(text(f"stayed  {label}", BAD) for label in left),
    )
    foreign = sorted(each.label for each in strangers if not each.goes)
    if reason == Doubt.FOREIGN_RESOURCES and foreign[1:]:
        obstacle = f"{obstacle} The foreign resources are: {', '.join(foreign)}."
    if obstacle and sealed:
        obstacle += " The claim is sealed: the environment cannot serve again, and adopting it deletes it."
    return obstacle
