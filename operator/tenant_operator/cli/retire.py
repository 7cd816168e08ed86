"""`tenantctl retire-extension`."""

import asyncio
import secrets
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from tenant_operator.api.base import GROUP
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClass
from tenant_operator.cli import options
from tenant_operator.cli.acting import annotate, for_each, need_name
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.errors import Refused
from tenant_operator.cli.output import show
from tenant_operator.cli.rollout import classes
from tenant_operator.cli.selection import Selection, named
from tenant_operator.cli.tenants import key
from tenant_operator.cluster.objects import Objects
from tenant_operator.model import extensions, life
from tenant_operator.model.annotations import RETIRE_EXTENSION, Annotations
from tenant_operator.model.hashes import digest


def retire_extension(
    name: Annotated[
        str, typer.Argument(metavar="TENANT", help="The Tenant.", autocompletion=options.complete_tenants)
    ],
    extension: Annotated[str, typer.Argument(metavar="NAME", help="The extension, as the class named it.")],
    confirm: options.Confirm = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Delete for good the resource group of an extension that the Tenant only keeps, with all its data.

    First take the extension out of the class, or out of spec.extensions, and wait for that update.
    """
    target = Target(kubeconfig, context, namespace)

    async def read() -> tuple[Tenant, TenantClass | None]:
        async with connect(target) as kube:
            tenant = await named(kube, name)
            return tenant, await _class_of(kube, tenant)

    seen, klass = asyncio.run(read())
    if extension not in extensions.listed(seen.status):
        extension = extension.removeprefix(extensions.stage_name(""))
    if why := refusal(seen, klass, extension, datetime.now(UTC)):
        raise Refused(f"{key(seen)}: {why}")
    known = seen.status.environment
    assert known is not None
    group = f"{known.resource_group}-{extension}"
    show(
        f"This DELETES the resource group {group} of {key(seen)}, with all that it holds, data included.",
        f"  To see what that is: az resource list --subscription {known.subscription_id} -g {group} -o table",
    )
    need_name(seen, confirm, "to delete it for good", dry_run)

    async def act(kube: Objects, tenant: Tenant) -> str:
        now = tenant.status.environment
        if tenant.metadata.uid != seen.metadata.uid or not now or now.id != known.id:
            raise Refused("it has another environment by now. Run this again.")
        if why := refusal(tenant, await _class_of(kube, tenant), extension, datetime.now(UTC)):
            raise Refused(why)
        order = f"{extension}:{known.id}:{secrets.token_hex(4)}"
        await annotate(kube, tenant, RETIRE_EXTENSION.removeprefix(f"{GROUP}/"), order, dry_run)
        return f"retires the extension {extension}. A lock or a foreign resource would stop that"

    for_each(target, Selection([name]), act, everything=False, dry_run=dry_run)


async def _class_of(kube: Objects, tenant: Tenant) -> TenantClass | None:
    return (await classes.read_if_allowed(kube) or {}).get(tenant.spec.class_name)


def refusal(tenant: Tenant, klass: TenantClass | None, name: str, now: datetime) -> str | None:
    """Also where the operator would put the order off, since nobody expects a deletion weeks later."""
    spec, status = tenant.spec, tenant.status
    known, record = status.environment, life.of_status(status)
    if tenant.metadata.deletion_timestamp:
        return "It is being deleted, and its extensions go or stay with its environment."
    if known and name in (known.retiring or ()):
        return f"The extension {name} is being deleted already."
    if spec.paused:
        return "It is paused. Resume it first."
    if life.is_out(spec, status):
        return "It is out of service, and nothing is disconnected or retired until it is Active."
    pinned = timedelta(seconds=record.retention or 0)
    retention = (klass.spec.cleanup.minimum_retention or timedelta()) if klass else pinned
    if why := extensions.why_kept(status, name, retention, now):
        return why
    if name in (spec.extensions or ()):
        return f"It still names {name} in spec.extensions, and would stall without it. Take it out there."
    if klass and any(each.name == name and not each.optional for each in klass.spec.extensions or ()):
        return f"TenantClass {spec.class_name} has the extension {name} again."
    if spec.protected or record.protected:
        return "It is protected. Set spec.protected to false first."
    if known and known.unconfirmed:
        return "Its state is not confirmed. See `tenantctl confirm-state`."
    order = Annotations.read(tenant.metadata.annotations).values.get(RETIRE_EXTENSION)
    if order and not (status.handled and status.handled.retire_extension == digest(order)):
        return (
            f"The order to retire {order.partition(':')[0]} has not been taken yet, and this would replace "
            "it. `tenantctl status` shows what holds it."
        )
    return None
