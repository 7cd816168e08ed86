"""The commands that give something up for good. Each asks for the Tenant's name."""

import asyncio
from collections.abc import Callable

from tenant_operator.api.status import Hold
from tenant_operator.api.tenant import Tenant
from tenant_operator.cli import options
from tenant_operator.cli.acting import annotate, for_each, need_name
from tenant_operator.cli.connection import Target, connect
from tenant_operator.cli.errors import Refused
from tenant_operator.cli.output import show
from tenant_operator.cli.selection import Selection, named
from tenant_operator.cli.tenants import key
from tenant_operator.cluster.objects import Objects
from tenant_operator.core import seeds
from tenant_operator.core.reasons import Doubt, Missing
from tenant_operator.model import generated
from tenant_operator.model.hashes import short


def accept_loss(
    name: options.Name,
    confirm: options.Confirm = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Give up on a lost database, blob container or extension's group, and have an empty one made.

    Restore the data first if you can: the app starts to write to the empty one at once.
    """
    target = Target(kubeconfig, context, namespace)
    seen = asyncio.run(_read(target, name))
    hold = seen.status.hold
    if not (hold and hold.reason == Doubt.DATA_MISSING):
        raise Refused(f"{key(seen)}: no data is missing, so there is no loss to accept.")
    if not (loss := hold.accept_loss):
        raise Refused(f"{key(seen)}: this loss cannot be accepted. {hold.message}")
    lost = hold.resource or loss
    show(f"{key(seen)} has lost {lost}, and the customer's data in it.", f"  {hold.message}")
    need_name(seen, confirm, "for an empty one", dry_run)
    done = f"accepts the loss of {lost}, and gets an empty one"
    _accept(target, seen, "accept-loss", lambda hold: hold.accept_loss, done, dry_run)


def accept_values(
    name: options.Name,
    confirm: options.Confirm = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Let a Tenant that is held by SeedChanged or RevisionLowered have other generated values.

    Put the former seed or revision back instead if you can: with another key, the app may be unable to read
    what it has encrypted.
    """
    target = Target(kubeconfig, context, namespace)
    seen = asyncio.run(_read(target, name))
    hold, known = seen.status.hold, seen.status.environment
    if not (hold and known and hold.accept_values):
        raise Refused(
            f"{key(seen)}: it is not held by SeedChanged or RevisionLowered, so there is nothing to accept."
        )
    if seen.status.observed_generation != seen.metadata.generation:
        raise Refused(
            f"{key(seen)}: the operator has not seen its last edit yet. Run this again in a moment."
        )
    deployed = known.revisions or {}
    changing = ", ".join(
        "the database password" if each == generated.PASSWORD else each
        for each, value in generated.wanted(seen.spec).items()
        if hold.reason == Missing.SEED_CHANGED or value.revision != deployed.get(short(each), 1)
    )
    back = hold.reason == Missing.REVISION_LOWERED and ", ".join(
        each
        for each, value in generated.wanted(seen.spec).items()
        if value.revision < deployed.get(short(each), 1)
        and seeds.was_last_ready_with(seen.spec, seen.status, each)
    )
    show(
        f"{key(seen)} would get other values for: {changing}.",
        "  What the app has encrypted or signed with a present value may become unusable.",
        *([f"  It was last Ready with the values that it would get for: {back}."] if back else []),
        f"  {hold.message}",
    )
    need_name(seen, confirm, "to replace them", dry_run)
    done = f"accepts other values for: {changing}"
    _accept(target, seen, "accept-values", lambda hold: hold.accept_values, done, dry_run)


def _accept(
    target: Target,
    seen: Tenant,
    annotation: str,
    token_of: Callable[[Hold], str | None],
    done: str,
    dry_run: bool,
) -> None:
    """Only what the person was shown, since the question may have been open for long."""
    shown = seen.status.hold and token_of(seen.status.hold)

    async def act(kube: Objects, tenant: Tenant) -> str:
        token = token_of(tenant.status.hold) if tenant.status.hold else None
        if tenant.metadata.uid != seen.metadata.uid or not token or token != shown:
            raise Refused("what you were shown has changed meanwhile. Run this again.")
        await annotate(kube, tenant, annotation, token, dry_run)
        return done

    for_each(target, Selection([seen.metadata.name]), act, everything=False, dry_run=dry_run)


async def _read(target: Target, name: str) -> Tenant:
    async with connect(target) as kube:
        return await named(kube, name)
