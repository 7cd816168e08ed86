"""The TenantApps from which Tenants take their specs."""

from collections.abc import Iterable, Mapping

from tenant_operator.api.base import Json
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_app import TenantApp
from tenant_operator.cli.tenants import parse_as
from tenant_operator.cluster.objects import Objects
from tenant_operator.cluster.port import Forbidden
from tenant_operator.model.release import Releases, resolve

Apps = Mapping[tuple[str, str], Releases]


def releases_in(body: Json) -> Releases:
    return Releases(parse_as(TenantApp, body))


async def read(kube: Objects, namespace: str | None) -> Apps:
    """For a person who may not read them, each Tenant's own status has to do."""
    try:
        bodies = await kube.list("tenantapps", namespace)
    except Forbidden:
        return {}
    return {(each["metadata"]["namespace"], each["metadata"]["name"]): releases_in(each) for each in bodies}


def filled_in(tenant: Tenant, apps: Apps) -> Tenant:
    return resolve(tenant, apps.get((tenant.metadata.namespace, tenant.app_name or "")))


async def with_their_apps(kube: Objects, namespace: str | None, tenants: Iterable[Tenant]) -> list[Tenant]:
    found = list(tenants)
    apps = await read(kube, namespace) if any(each.app_name for each in found) else {}
    return [filled_in(each, apps) for each in found]
