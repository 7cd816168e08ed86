"""The names of the resources that more than one stage refers to.

Names are a stored format: a release must find what an earlier one made. They follow from the
subdomain and the claim alone, so cleanup needs no record of what was created.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tenant_operator.model import cell
from tenant_operator.model.resource import APP_API, NETWORK_API, PRIVATE_DNS_API, Resource, group
from tenant_operator.model.site import Site, group_name

IDENTITY_API = "2024-11-30"
POSTGRES_API = "2025-08-01"
STORAGE_API = "2025-08-01"

DATABASE_NAME = DATABASE_LOGIN = "app"
APPS_SUBNET, DATABASE_SUBNET, ENDPOINTS_SUBNET = "apps", "database", "endpoints"

_LONGEST_STEM = 63 - len("ME_rg--") - 8
_RESERVED = re.compile("microsoft|windows")


class Suffixes(NamedTuple):
    postgres: str
    blob: str


CLOUDS: Mapping[str, Suffixes] = {
    "AzurePublicCloud": Suffixes("postgres.database.azure.com", "blob.core.windows.net"),
    "AzureUSGovernment": Suffixes("postgres.database.usgovcloudapi.net", "blob.core.usgovcloudapi.net"),
    "AzureChinaCloud": Suffixes("postgres.database.chinacloudapi.cn", "blob.core.chinacloudapi.cn"),
}


def stem_for(subdomain: str, environment: str) -> str | None:
    """What stands for the subdomain in a new environment's names. None where the subdomain itself will do.

    Azure refuses some words in a name that has an endpoint, and cuts the name of its own group short.
    """
    endpoints = server_name(subdomain, environment), _account_name(subdomain, environment)
    stem = re.sub("[aeiou]", "", subdomain) if _RESERVED.search(" ".join(endpoints)) else subdomain
    stem = stem[:_LONGEST_STEM].strip("-")
    return None if stem == subdomain else stem


def server_name(stem: str, environment: str) -> str:
    return f"psql-{_slug(stem, 30)}-{environment}"


def _account_name(stem: str, environment: str) -> str:
    return f"st{stem.replace('-', '')[:14]}{environment}"


def _slug(subdomain: str, length: int) -> str:
    return re.sub("-+", "-", subdomain)[:length].rstrip("-")


@dataclass(frozen=True)
class Names:
    """For a shared tenant, the network, its subnets and zones, and the managed environment are the cell's."""

    site: Site
    cloud: str

    @property
    def _stem(self) -> str:
        return self.site.stem or self.site.subdomain

    @cached_property
    def platform_group(self) -> Resource:
        """Azure makes and removes this one, with the managed environment. We only read it."""
        return group(self.site.subscription, f"ME_{group_name(self._stem, self.site.id)}")

    @cached_property
    def network(self) -> Resource:
        if self.site.cell:
            return cell.network_of(self.site.cell.database_subnet_id)
        return self.site.in_group("Microsoft.Network/virtualNetworks", f"vnet-{self.site.id}", NETWORK_API)

    def subnet(self, name: str) -> str:
        if shared := self.site.cell:
            return {DATABASE_SUBNET: shared.database_subnet_id, ENDPOINTS_SUBNET: shared.endpoint_subnet_id}[
                name
            ]
        return f"{self.network.id}/subnets/{name}"

    @cached_property
    def database_zone(self) -> Resource:
        if self.site.cell:
            return Resource(self.site.cell.database_zone_id, PRIVATE_DNS_API)
        name = f"{self.site.id}.private.{CLOUDS[self.cloud].postgres}"
        return self.site.in_group("Microsoft.Network/privateDnsZones", name, PRIVATE_DNS_API)

    @cached_property
    def blob_zone(self) -> Resource:
        if self.site.cell:
            return Resource(self.site.cell.blob_zone_id, PRIVATE_DNS_API)
        name = f"privatelink.{CLOUDS[self.cloud].blob}"
        return self.site.in_group("Microsoft.Network/privateDnsZones", name, PRIVATE_DNS_API)

    @cached_property
    def database_link(self) -> Resource:
        return self.database_zone.child("virtualNetworkLinks", f"link-database-{self.site.id}")

    @cached_property
    def blob_link(self) -> Resource:
        return self.blob_zone.child("virtualNetworkLinks", f"link-blob-{self.site.id}")

    @cached_property
    def identity(self) -> Resource:
        kind = "Microsoft.ManagedIdentity/userAssignedIdentities"
        return self.site.in_group(kind, f"id-{self.site.id}", IDENTITY_API)

    @cached_property
    def server(self) -> Resource:
        return self.server_named(self.site.server_name)

    def server_named(self, name: str) -> Resource:
        return self.site.in_group("Microsoft.DBforPostgreSQL/flexibleServers", name, POSTGRES_API)

    @cached_property
    def first_server(self) -> str:
        return server_name(self._stem, self.site.id)

    def restored_server(self, key: str) -> Resource:
        return self.server_named(f"{self.first_server}-{key}")

    def is_server(self, name: str) -> bool:
        """Whether the first server or a restore could have this name."""
        return bool(re.fullmatch(f"{self.first_server}(-[0-9a-f]{{8}})?", name))

    @cached_property
    def database_host(self) -> str:
        return f"{self.site.server_name}.{CLOUDS[self.cloud].postgres}"

    @cached_property
    def account(self) -> Resource:
        name = _account_name(self._stem, self.site.id)
        return self.site.in_group("Microsoft.Storage/storageAccounts", name, STORAGE_API)

    @cached_property
    def blob_endpoint(self) -> str:
        return f"https://{self.account.name}.{CLOUDS[self.cloud].blob}/"

    @cached_property
    def endpoint(self) -> Resource:
        return self.site.in_group(
            "Microsoft.Network/privateEndpoints", f"pe-blob-{self.site.id}", NETWORK_API
        )

    @cached_property
    def endpoint_interface(self) -> Resource:
        """Azure makes this for the endpoint, without tags, and removes it with the endpoint."""
        return self.site.in_group(
            "Microsoft.Network/networkInterfaces", f"nic-blob-{self.site.id}", NETWORK_API
        )

    @cached_property
    def managed_environment(self) -> Resource:
        if self.site.cell:
            return cell.environment_of(self.site.cell)
        return self.site.in_group("Microsoft.App/managedEnvironments", f"cae-{self.site.id}", APP_API)

    @cached_property
    def certificate(self) -> Resource:
        return self.managed_environment.child("managedCertificates", f"cert-{self.site.id}")

    @property
    def wildcard(self) -> str | None:
        """The id of the cell's certificate, if the tenant has that in place of its own."""
        return self.site.cell.certificate_id if self.site.cell else None

    @cached_property
    def migration(self) -> Resource:
        return self.site.in_group("Microsoft.App/jobs", f"migrate-{self.site.id}", APP_API)

    @cached_property
    def export(self) -> Resource:
        return self.site.in_group("Microsoft.App/jobs", f"export-{self.site.id}", APP_API)

    def worker(self, name: str) -> Resource:
        return self.site.in_group("Microsoft.App/containerApps", f"w-{name}-{self.site.id}", APP_API)

    def job(self, name: str) -> Resource:
        return self.site.in_group("Microsoft.App/jobs", f"j-{name}-{self.site.id}", APP_API)

    @cached_property
    def app(self) -> Resource:
        name = f"ca-{_slug(self._stem, 20)}-{self.site.id}"
        return self.site.in_group("Microsoft.App/containerApps", name, APP_API)
