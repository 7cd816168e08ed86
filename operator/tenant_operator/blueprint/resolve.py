"""From a Tenant and its class to its blueprint."""

import json
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from graphlib import CycleError
from importlib import import_module

from tenant_operator.api.status.environment import PinnedCell
from tenant_operator.api.tenant import App, Tenant, TenantSpec
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.blueprint import extension, stages
from tenant_operator.blueprint.inputs import DEFAULT_VERSION, Inputs
from tenant_operator.blueprint.names import DATABASE_LOGIN, Names, server_name, stem_for
from tenant_operator.blueprint.stages.app import pull_grant
from tenant_operator.model import WrongStage, cell, marks
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.mistakes import mistakes_in
from tenant_operator.model.resource import GROUP_API, Azure, Resource, at
from tenant_operator.model.site import Site
from tenant_operator.model.stage import Stage

# A real id has no vowels, so this is never one.
STAND_IN = "example0"
_MOST_REMEMBERED = 64
_OF_A_CELL = [name for name, field in PinnedCell.model_fields.items() if field.is_required()]


@cache
def stage_makers() -> list[Callable[[Inputs], Stage]]:
    """Each module's `stage`. Raises `WrongStage` unless they make a sound blueprint for a plain Tenant."""
    makers = []
    for found in pkgutil.iter_modules(stages.__path__, f"{stages.__name__}."):
        if not hasattr(module := import_module(found.name), "stage"):
            raise WrongStage(f"{found.name} has no function stage(inputs). Keep helpers out of that folder.")
        makers.append(module.stage)
    site = Site(STAND_IN, "sample", "", "", "", server_name("sample", STAND_IN))
    inputs = Inputs(
        site, Names(site, "AzurePublicCloud"), "sample", TenantSpec(app=App(image="sample")), None, {}
    )
    sample = [make(inputs) for make in makers]
    if mistakes := list(mistakes_in(sample)):
        raise WrongStage(f"The stages cannot be used: {'; '.join(mistakes)}.")
    try:
        Blueprint(site, sample)
    except CycleError as circle:
        raise WrongStage(f"The stages need each other in a circle: {', '.join(circle.args[1])}.") from None
    return makers


Builder = Callable[[Inputs], Blueprint]


def build(inputs: Inputs) -> Blueprint:
    return Blueprint(inputs.site, [*(make(inputs) for make in stage_makers()), *extension.stages(inputs)])


def remembering_builder() -> Builder:
    """A Tenant at work needs the same blueprints at every poll. There is no room for a whole fleet's."""
    return lru_cache(_MOST_REMEMBERED)(build)


class TenantResolver:
    """The `Resolver` of one version of a Tenant's spec and of its class."""

    def __init__(
        self, tenant: Tenant, klass: TenantClassSpec | None, cloud: str, builder: Builder = build
    ) -> None:
        self._tenant, self._spec, self.klass, self._cloud = tenant, tenant.spec, klass, cloud
        self._build = builder
        self._blueprints: dict[Site | None, Blueprint] = {}

    def blueprint(self, site: Site | None) -> Blueprint:
        if site not in self._blueprints:
            here = site or self.complete(Site(STAND_IN, self._tenant.subdomain, "", "", "", cell=self._cell))
            self._blueprints[site] = self.blueprint_of(here, self._spec)
        return self._blueprints[site]

    @property
    def _cell(self) -> PinnedCell | None:
        """For a stand-in."""
        if known := self._tenant.status.environment:
            return known.cell
        return PinnedCell(**dict.fromkeys(_OF_A_CELL, "")) if self._spec.is_shared else None

    def blueprint_of(self, site: Site, spec: TenantSpec) -> Blueprint:
        names, name = Names(site, self._cloud), self._tenant.metadata.name
        at_hand = self._tenant.extended.at_hand if self._tenant.extended else {}
        return self._build(Inputs(site, names, name, spec, self.klass, self._spec.tags, at_hand))

    def complete(self, site: Site) -> Site:
        stem = stem_for(site.subdomain, site.id)
        server = server_name(stem or site.subdomain, site.id)
        version = self._spec.database.version or DEFAULT_VERSION
        return replace(site, stem=stem, server_name=server, database_version=version)

    def rediscover(self, site: Site, azure: Azure) -> tuple[Site, tuple[Resource, ...]]:
        site = replace(site, server_name=site.server_name or Names(site, self._cloud).first_server)
        names, registry = Names(site, self._cloud), self.klass and self.klass.registry
        running = at(azure.get(names.server), "properties", "version")
        principal = at(azure.get(names.identity), "properties", "principalId")
        version = site.database_version or int(running or DEFAULT_VERSION)
        grants = (pull_grant(registry, principal),) if registry and principal else ()
        return replace(site, database_version=version), grants

    def placed(self, site: Site, azure: Azure) -> Site | None:
        names = Names(replace(site, server_name=Names(site, self._cloud).first_server), self._cloud)
        joined = (
            at(azure.get(names.server), "properties", "network", "delegatedSubnetResourceId"),
            at(azure.get(names.endpoint), "properties", "subnet", "id"),
            at(azure.get(names.app), "properties", "environmentId"),
        )
        used = {each.lower() for each in joined if each}
        outside = {each for each in used if not each.startswith(f"{site.group.id.lower()}/")}
        # With nothing to go by, nothing of it is bound to one cell either.
        shared = bool(outside) if used else self._spec.is_shared and azure.get(names.network) is None
        for each in self.klass.placements if self.klass else ():
            pinned = cell.pinned(each)
            here = (each.subscription_id.lower(), each.location) == (site.subscription.lower(), site.location)
            ids = {id.lower() for id in pinned.to_json().values()} if pinned else set()
            if here and bool(pinned) == shared and outside <= ids:
                return replace(site, placement=each.name, cell=pinned)
        return None if shared else site

    def servers(self, site: Site, azure: Azure) -> list[str]:
        names, listed = Names(site, self._cloud), azure.listing(f"{site.group.id}/resources", GROUP_API) or ()
        # The listing can lag either way, so the first is looked for and each is read.
        named = {names.first_server, *(each["name"] for each in listed if names.is_server(each["name"]))}
        return sorted(e for e in named if marks.mark_of(azure.get(names.server_named(e)) or {}) == site.id)

    def mismatches(self, site: Site, azure: Azure) -> list[str]:
        names, spec = Names(site, self._cloud), self._spec
        network, environment = (
            None if site.cell else azure.get(each) for each in (names.network, names.managed_environment)
        )
        spaces = at(network, "properties", "addressSpace", "addressPrefixes")
        backup = at(azure.get(names.server), "properties", "backup", "geoRedundantBackup")
        zonal = at(environment, "properties", "zoneRedundant")
        server = azure.get(names.server)
        auth = server and (
            "Password" if at(server, "properties", "administratorLogin") == DATABASE_LOGIN else "Entra"
        )
        fields = {
            "isolation": (spec.isolation or "Dedicated", "Shared" if site.cell else "Dedicated"),
            "database.auth": (spec.database.auth or "Entra", auth),
            "location": (spec.location or site.location, site.location),
            "network.addressSpace": (spec.network.address_space, spaces[0] if spaces else None),
            "database.geoRedundantBackup": (
                spec.database.geo_redundant_backup,
                backup and backup == "Enabled",
            ),
            "app.zoneRedundant": (spec.app.zone_redundant, zonal),
        }
        return [
            f"spec.{name} to {json.dumps(live)}"
            for name, (wanted, live) in fields.items()
            if live not in (None, wanted)
        ]
