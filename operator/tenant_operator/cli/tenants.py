"""What the commands read off a stored Tenant."""

import re
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tenant_operator.api.base import Json
from tenant_operator.api.extensions import Wired
from tenant_operator.api.status import Condition
from tenant_operator.api.tenant import Tenant
from tenant_operator.blueprint.resolve import TenantResolver
from tenant_operator.cli.errors import CommandError
from tenant_operator.model import extensions
from tenant_operator.model.actions import AwaitApproval
from tenant_operator.model.blueprint import Blueprint

Stored = TypeVar("Stored", bound=BaseModel)


def parse(body: Json) -> Tenant:
    return parse_as(Tenant, body)


def parse_as(kind: type[Stored], body: Json) -> Stored:
    try:
        return kind.model_validate(body)
    except ValidationError as error:
        first, name = error.errors()[0], body["metadata"]["name"]
        raise CommandError(
            f"cannot read the {kind.__name__} {name}: {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            "Is tenantctl older than the operator?"
        ) from None


def condition(tenant: Tenant, kind: str) -> Condition | None:
    return next((each for each in tenant.status.conditions if each.type == kind), None)


def true_condition(tenant: Tenant, kind: str) -> Condition | None:
    """The condition, if it is True."""
    found = condition(tenant, kind)
    return found if found and found.status == "True" else None


def key(tenant: Tenant) -> str:
    return f"{tenant.metadata.namespace}/{tenant.metadata.name}"


def outline(tenant: Tenant) -> Blueprint:
    """Its stages and steps, which are the same in every cloud. The resources are those of a stand-in."""
    if tenant.extended is None and (names := _extensions_asked_of(tenant)):
        wired = tuple(Wired(name=name, revision="") for name in names)
        tenant = tenant.model_copy(update={"spec": tenant.spec.model_copy(update={"wired": wired})})
    resolver = TenantResolver(tenant, None, "AzurePublicCloud")
    blueprint, listed = resolver.blueprint(None), extensions.listed(tenant.status)
    return resolver.blueprint(replace(blueprint.site, extensions=listed)) if listed else blueprint


def _extensions_asked_of(tenant: Tenant) -> list[str]:
    """With no class to ask. One that has yet to begin shows only in its condition."""
    kinds = (each.type for each in tenant.status.conditions if extensions.is_condition(each.type))
    named = ("-".join(re.findall("[A-Z][a-z0-9]*", kind)[1:-1]).lower() for kind in kinds)
    return sorted({*named, *extensions.in_use(tenant.status)})


def stages_of(tenant: Tenant, blueprint: Blueprint) -> set[str]:
    """Those that its spec asks for, and those that have ever run for it."""
    environment = tenant.status.environment
    orders = {name for name, stage in blueprint.known.items() if stage.purpose}
    ran = (
        name for name, each in tenant.status.stages.items() if name not in orders or each.target or each.hash
    )
    listed = map(extensions.stage_name, extensions.listed(tenant.status))
    return {*blueprint.stages, *ran, *listed, *((environment and environment.made) or ())}


def kept_extensions(tenant: Tenant) -> list[str]:
    """Those that are unwired, and whose deletion nobody has ordered."""
    status = tenant.status
    others = (*extensions.in_use(status), *((status.environment and status.environment.retiring) or ()))
    return [name for name in extensions.listed(status) if name not in others]


def awaits_approval(tenant: Tenant) -> bool:
    running = {record.step for record in tenant.status.stages.values() if record.step}
    if tenant.status.approval or not running:
        return False
    return outline(tenant).find(AwaitApproval).step.name in running


def adoption_offer(tenant: Tenant) -> str | None:
    """The value of the adopt annotation that the operator would accept."""
    hold = tenant.status.hold
    return hold.adopt if hold and true_condition(tenant, "NeedsIntervention") else None
