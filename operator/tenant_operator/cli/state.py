"""The commands that take a tenant out of service and back. Each says what will happen, and edits the spec."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated

import typer

from tenant_operator.api.base import Json
from tenant_operator.api.durations import parse_duration
from tenant_operator.api.status import CleanupStep
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant import Tenant, TenantSpec
from tenant_operator.cli import options, outlook
from tenant_operator.cli.acting import NotApplicable, annotate, for_each, need_name, patch
from tenant_operator.cli.connection import Target
from tenant_operator.cli.errors import CommandError, Refused
from tenant_operator.cli.output import paragraph, show
from tenant_operator.cli.rollout import classes
from tenant_operator.cli.selection import Selection
from tenant_operator.cli.tenants import key
from tenant_operator.cluster.objects import Objects
from tenant_operator.model.life import Order


def suspend(
    names: options.Names = None,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Stop a tenant's processes and its database server, and keep its data."""
    _switch(
        Target(kubeconfig, context, namespace),
        Selection(names, selector, all_namespaces),
        State.SUSPENDED,
        dry_run,
    )


def unsuspend(
    names: options.Names = None,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Bring a suspended tenant back. An offboarded one must be named, and its erasure is then called off."""
    _switch(
        Target(kubeconfig, context, namespace),
        Selection(names, selector, all_namespaces),
        State.ACTIVE,
        dry_run,
    )


def _switch(target: Target, selection: Selection, state: State, dry_run: bool) -> None:
    async def act(kube: Objects, tenant: Tenant) -> str:
        _need_say(tenant, state)
        if (tenant.spec.state or State.ACTIVE) is state:
            return f"was {state.lower()} already"
        if tenant.spec.state is State.OFFBOARDED and not selection.names:
            raise NotApplicable("it is offboarded.")
        await _say(kube, tenant, {"state": state.value})
        await patch(kube, tenant, {"spec": {"state": state.value}}, dry_run)
        return "is being brought back" if state is State.ACTIVE else "is being suspended"

    _need_choice(selection.names, selection.selector)
    for_each(target, selection, act, everything=False, dry_run=dry_run)


def offboard(
    name: options.Name,
    erase_after: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Such as 720h, or never. Default: the spec's eraseAfter."),
    ] = None,
    confirm: options.Confirm = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Stop a tenant, run its export, and erase its data after a while. An erasure asks for its name."""
    change: Json = {"state": State.OFFBOARDED.value}
    if erase_after == "never":
        change["offboarding"] = None
    elif erase_after is not None:
        try:
            parse_duration(erase_after)
        except ValueError as problem:
            raise CommandError(
                f"--erase-after: {problem}. There is no d for days: 30 days are 720h."
            ) from None
        change["offboarding"] = {"eraseAfter": erase_after}

    async def act(kube: Objects, tenant: Tenant) -> str:
        if erase_after == "never":
            _need_say(tenant, None)
        await patch(kube, tenant, {"spec": change}, dry_run=True)
        order = await _say(kube, tenant, change)
        if order.erase_after is not None:
            need_name(tenant, confirm, "to have its data erased", dry_run)
        # What was agreed to is stored, even if someone has edited eraseAfter meanwhile.
        agreed = {"offboarding": tenant.spec.offboarding and tenant.spec.offboarding.to_json()} | change
        await patch(kube, tenant, {"spec": agreed}, dry_run)
        return "is being offboarded"

    for_each(
        Target(kubeconfig, context, namespace), Selection([name]), act, everything=False, dry_run=dry_run
    )


def confirm_state(
    name: options.Name,
    confirm: options.Confirm = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Let the spec's state, protected and eraseAfter count, after an adoption or a rollback.

    If the manifest is the older one, correct that instead.
    """

    async def act(kube: Objects, tenant: Tenant) -> str:
        hold, known = tenant.status.hold, tenant.status.environment
        if not (hold and hold.confirm_state and known):
            raise Refused("it is not held by StateUnconfirmed, so there is nothing to confirm.")
        if tenant.status.observed_generation != tenant.metadata.generation:
            raise Refused("the operator has not seen its last edit yet. Run this again in a moment.")
        confirmed = tenant.status.model_copy(
            update={"environment": known.model_copy(update={"unconfirmed": None})}
        )
        order = await _say(kube, tenant.model_copy(update={"status": confirmed}), {})
        need_name(tenant, confirm, f"to make it {order}", dry_run)
        await annotate(kube, tenant, "confirm-state", hold.confirm_state, dry_run)
        return f"is confirmed to be {order}"

    for_each(
        Target(kubeconfig, context, namespace), Selection([name]), act, everything=False, dry_run=dry_run
    )


def _need_choice(names: Sequence[str] | None, selector: str | None) -> None:
    if not (names or selector):
        raise CommandError("name a Tenant, or give --selector.")


def _need_say(tenant: Tenant, state: State | None) -> None:
    """Refuse if the spec's state does not decide what becomes of the tenant."""
    meta, hold = tenant.metadata, tenant.status.hold
    if meta.deletion_timestamp:
        raise NotApplicable(f"it is being deleted. {outlook.way_back(tenant)}")
    if hold and hold.confirm_state and (tenant.spec.state or State.ACTIVE) is state:
        command = f"tenantctl confirm-state {meta.name} -n {meta.namespace}"
        raise NotApplicable(f"its spec says {state} already, and that is not confirmed. Run: {command}")


def erasure_has_begun(tenant: Tenant) -> bool:
    erasure, cleanup = tenant.status.erasure, tenant.status.cleanup
    return bool(erasure and (erasure.erased_at or (cleanup and cleanup.step is not CleanupStep.SEALING)))


async def _say(kube: Objects, tenant: Tenant, change: Json) -> Order:
    if erasure_has_begun(tenant):
        raise NotApplicable("its erasure has begun or is over, and cannot be taken back.")
    return await show_outlook(kube, tenant, change)


async def show_outlook(kube: Objects, tenant: Tenant, change: Json) -> Order:
    spec = TenantSpec.model_validate(tenant.spec.to_json() | change)
    # Only an erasure's date depends on the class.
    offboarded = spec.state is State.OFFBOARDED
    klass = (await classes.read_if_allowed(kube, None) or {}).get(spec.class_name) if offboarded else None
    lines = outlook.of_order(
        tenant.model_copy(update={"spec": spec}), klass.spec if klass else None, datetime.now(UTC)
    )
    if lines:
        show(f"What it means for {key(tenant)} to be {Order.of(spec)}:", *map(paragraph, lines))
    return Order.of(spec)
