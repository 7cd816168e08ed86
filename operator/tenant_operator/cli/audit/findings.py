"""What Azure holds that the Tenants do not account for, and the other way round. It only reads."""

import shlex
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tenant_operator.api.base import Json
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.cli.audit.cells import parts_in_cells
from tenant_operator.cli.audit.extension_groups import contents_of
from tenant_operator.cli.audit.strangers import Disposables, strangers_in
from tenant_operator.cli.cloud import claims_among, records_of, unreadable_claims, why_unreadable
from tenant_operator.cli.outlook import clock
from tenant_operator.cli.preview import blueprint_at
from tenant_operator.cli.tenants import adoption_offer, kept_extensions, key
from tenant_operator.model import annotations, extensions, marks
from tenant_operator.model.actions import Probe
from tenant_operator.model.claim import Claim, later_format
from tenant_operator.model.groups import MadeFor, made_for
from tenant_operator.model.life import Order
from tenant_operator.model.resource import GROUP_API, ROLE_API, ROLES, Resource
from tenant_operator.model.site import Site, claim_record, hostname_records


@dataclass(frozen=True, slots=True, order=True)
class Finding:
    kind: str
    resource: str
    environment: str
    message: str
    remedy: str


@dataclass
class Comparison:
    arm: Arm
    classes: Mapping[str, TenantClassSpec]
    tenants: Sequence[Tenant]
    installation: str
    cloud: str
    zones: dict[str, list[Json] | None] = field(default_factory=dict)
    claims: dict[str, tuple[Claim, Site]] = field(default_factory=dict)
    """By environment."""
    unreadable: dict[str, Json] = field(default_factory=dict)
    """Claims all the same, so nothing of these environments is an orphan."""
    groups: dict[str, Json] = field(default_factory=dict)
    """Those with our mark, by id in lower case."""
    _apps: set[str] = field(default_factory=set)
    _selftests: dict[str, str] = field(default_factory=dict)
    """The run that has made each group or record for its checks."""

    async def findings(self) -> list[Finding]:
        await self._read()
        return sorted(
            [
                *self._of_zones(),
                *self._of_claims(),
                *(_of_a_selftest(id, run) for id, run in self._selftests.items()),
                *self._of_unreadable_claims(),
                *self._of_tenants(),
                *self._of_former_servers(),
                *self._of_groups(),
                *self._of_unlisted_groups(),
                *self._of_kept_extensions(),
                *[each async for each in self._of_missing_groups()],
                *[each async for each in self._of_strangers()],
                *[each async for each in self._of_records()],
                *[each async for each in self._of_grants()],
                *[each async for each in self._of_cells()],
            ]
        )

    async def _read(self) -> None:
        environments = [t.status.environment for t in self.tenants if t.status.environment]
        for zone_id in zones_of(self.classes, self.tenants):
            records = self.zones[zone_id] = await records_of(self.arm, zone_id)
            self._selftests |= {e["id"]: run for e in records or () if (run := marks.selftest_of(e))}
            self.unreadable |= unreadable_claims(records or [])
            for subdomain, claim in claims_among(records or []).items():
                if claim:
                    self.claims[claim.environment] = claim, claim.site(zone_id, subdomain)
        subscriptions = {each.subscription_id for klass in self.classes.values() for each in klass.placements}
        subscriptions |= {each.subscription_id for each in environments}
        subscriptions |= {claim.subscription for claim, _ in self.claims.values() if self._is_ours(claim)}
        apps = {"api-version": GROUP_API, "$filter": f"resourceType eq '{self._app_at(None).type}'"}
        for root in sorted({f"/subscriptions/{each.lower()}" for each in subscriptions}):
            for group in await self.arm.list(f"{root}/resourcegroups", {"api-version": GROUP_API}) or ():
                if run := marks.selftest_of(group):
                    self._selftests[group["id"]] = run
                # Azure copies an environment's tags to the group that it manages for it.
                if marks.mark_of(group) and not group.get("managedBy"):
                    self.groups[group["id"].lower()] = group
            self._apps |= {app["id"].lower() for app in await self.arm.list(f"{root}/resources", apps) or ()}

    def _app_at(self, site: Site | None) -> Resource:
        """What answers at the hostname."""
        return blueprint_at(site, self.cloud).find(Probe).action.app

    def _is_ours(self, claim: Claim) -> bool:
        return claim.installation == self.installation

    def _has_claim(self, environment: str) -> bool:
        return environment in self.claims or environment in self.unreadable

    def _of_unreadable_claims(self) -> Iterator[Finding]:
        for environment, record in self.unreadable.items():
            kind = "NewerFormat" if later_format(record) else "DamagedClaim"
            message = f"Its claim {why_unreadable(record)}. It may guard a customer's data."
            yield Finding(kind, record["id"], environment, message, "")

    def _of_zones(self) -> Iterator[Finding]:
        for zone_id, records in self.zones.items():
            if records is None:
                yield Finding("MissingZone", zone_id, "", "The DNS zone does not exist.", "tenantctl doctor")
            for subdomain, claim in claims_among([r for r in records or () if not marks.mark_of(r)]).items():
                if claim is None:
                    record = claim_record(zone_id, subdomain).id
                    message = f"It blocks the subdomain {subdomain}, and is no claim."
                    yield Finding("UnknownClaim", record, "", message, f"az resource show --ids {record}")

    def _of_claims(self) -> Iterator[Finding]:
        uids, by_name = {t.metadata.uid for t in self.tenants}, {key(t): t for t in self.tenants}
        for environment, (claim, site) in self.claims.items():
            name, purge = f"{claim.namespace}/{claim.name}", f"tenantctl purge {environment}"
            heir = by_name.get(name)
            if claim.uid in uids and self._is_ours(claim):
                continue
            if claim.installation == marks.SELFTEST_INSTALLATION:
                yield _of_a_selftest(
                    site.group.id, claim.name.removeprefix(marks.SELFTEST_PREFIX), environment
                )
                continue
            if heir and heir.subdomain == site.subdomain:
                message = (
                    f"The Tenant {name} exists, but {site.hostname} is claimed by a former or another one."
                )
                if claim.sealed:
                    message += " Its cleanup has begun, so adopting it deletes it, data included."
                found = "NotAdopted", message, f"tenantctl adopt {claim.name} -n {claim.namespace}"
            elif not self._is_ours(claim):
                message = f"{site.hostname} belongs to {name} of the installation {claim.installation}."
                found = (
                    "OtherInstallation",
                    f"{message} If that cluster is lost, apply the Tenant here and adopt.",
                    "",
                )
            elif claim.sealed:
                found = "UnfinishedCleanup", f"The Tenant {name} is gone, but its cleanup did not end.", purge
            else:
                data = "may hold customer data" if claim.served or self._is_public(site) else "never served"
                message = f"The Tenant {name} is gone, but {site.hostname} is still billed. It {data}."
                message += _of_its_life(claim)
                found = (
                    "Retained",
                    f"{message} To keep it, apply the Tenant again and adopt. A purge deletes it for good.",
                    purge,
                )
            yield Finding(found[0], site.group.id, environment, *found[1:])

    def _of_former_servers(self) -> Iterator[Finding]:
        for environment, (claim, site) in self.claims.items():
            for other in (claim.life.others or ()) if self._is_ours(claim) and not claim.sealed else ():
                if not other.doomed_at:
                    message = (
                        f"A restore replaced it at {clock(other.since)}. It holds the data of before, and "
                        "its storage is billed. To delete it, set formerServer: Delete on the TenantRestore. "
                        "If that is lost, and the Tenant is not protected, delete the server yourself."
                    )
                    server = blueprint_at(site, self.cloud).power.server_named(other.name)
                    yield Finding(
                        "FormerServer",
                        server.id,
                        environment,
                        message,
                        f"az resource show --ids {server.id}",
                    )

    def _of_tenants(self) -> Iterator[Finding]:
        for tenant in self.tenants:
            known, meta = tenant.status.environment, tenant.metadata
            if known and known.claimed and not tenant.status.cleanup and not self._has_claim(known.id):
                record = claim_record(known.dns_zone_id, tenant.subdomain).id
                look = f"tenantctl status {meta.name} -n {meta.namespace}"
                yield Finding(
                    "MissingClaim", record, known.id, f"The Tenant {key(tenant)} has lost its claim.", look
                )

    def _is_orphan(self, environment: str) -> bool:
        return not self._has_claim(environment) and not any(
            t.status.environment and t.status.environment.id == environment for t in self.tenants
        )

    def _is_public(self, site: Site) -> bool:
        alias = hostname_records(site.zone_id, site.subdomain)[0].id.lower()
        records = self.zones[site.zone_id] or ()
        return any(each["id"].lower() == alias and marks.mark_of(each) == site.id for each in records)

    def _heir_of(self, made: MadeFor) -> Tenant | None:
        named = (t for t in self.tenants if (t.metadata.namespace, t.metadata.name, t.subdomain) == made[:3])
        return next(named, None)

    def _awaits_adoption(self, environment: str) -> bool:
        """Then its records and grants are in use, whatever has become of its claim."""
        return any((adoption_offer(t) or "").startswith(f"{environment}:") for t in self.tenants)

    def _of_groups(self) -> Iterator[Finding]:
        mains = {made.environment: made for made in map(made_for, self.groups.values()) if made}
        for group in self.groups.values():
            if self._is_orphan(environment := marks.mark_of(group) or ""):
                tags = marks.tags_of(group)
                message = (
                    f"It was made for {tags.get(marks.NAMESPACE, '?')}/{tags.get(marks.NAME, '?')}, "
                    "and no zone of these classes has its claim. See what it holds before you delete it."
                )
                is_extension = marks.EXTENSION in tags and not made_for(group)
                if (made := mains.get(environment) if is_extension else made_for(group)) and made.name:
                    heir = self._heir_of(made)
                    if heir and not heir.status.environment and _may_adopt(heir, environment):
                        message = f"It was made for {key(heir)}, which exists, and its claim is gone."
                        adopt = f"tenantctl adopt {made.name} -n {made.namespace}"
                        if not adoption_offer(heir):
                            adopt = f"tenantctl status {made.name} -n {made.namespace}"
                        # An adoption finds an environment's extensions by itself.
                        if not is_extension:
                            yield Finding("NotAdopted", group["id"], environment, message, adopt)
                        continue
                    if heir and (other := heir.status.environment):
                        message += f" That Tenant now has environment {other.id}, without this one's data."
                    elif not heir:
                        message += " To have it back, apply that Tenant again and adopt."
                yield Finding("OrphanGroup", group["id"], environment, message, _look_into(group))

    def _of_unlisted_groups(self) -> Iterator[Finding]:
        for id, group in self.groups.items():
            if (environment := marks.mark_of(group) or "") in self.claims:
                claim, site = self.claims[environment]
                listed = site.group, *(extensions.group_of(site, name) for name in claim.extensions)
                if self._is_ours(claim) and id not in (each.id.lower() for each in listed):
                    message = (
                        f"It is tagged as part of {claim.namespace}/{claim.name}, whose claim does not list "
                        "it, so no cleanup deletes it. See what it holds before you delete it."
                    )
                    yield Finding("UnlistedGroup", group["id"], environment, message, _look_into(group))

    def _of_kept_extensions(self) -> Iterator[Finding]:
        for tenant in self.tenants:
            known, meta = tenant.status.environment, tenant.metadata
            if not known or tenant.status.cleanup:
                continue
            for name in kept_extensions(tenant):
                group = extensions.group_of(Site.of(tenant.subdomain, known), name)
                if group.id.lower() in self.groups:
                    message = (
                        f"{key(tenant)} no longer uses the extension {name}. It is kept, and still billed."
                    )
                    retire = f"tenantctl retire-extension {meta.name} {name} -n {meta.namespace}"
                    yield Finding("KeptExtension", group.id, known.id, message, retire)

    async def _of_missing_groups(self) -> AsyncIterator[Finding]:
        uids = {t.metadata.uid for t in self.tenants}
        for environment, (claim, site) in self.claims.items():
            if claim.sealed or not self._is_ours(claim):
                continue
            owner, is_live = f"{claim.namespace}/{claim.name}", claim.uid in uids
            expected = {site.group: owner} if claim.served and is_live else {}
            for name in (each for each in claim.extensions if extensions.stage_name(each) in claim.made):
                expected[extensions.group_of(site, name)] = f"the extension {name} of {owner}"
            for group, whose in expected.items():
                if group.id.lower() not in self.groups:
                    gone = await self.arm.get(group) is None
                    what = "is gone" if gone else f"has lost its tag {marks.ENVIRONMENT}"
                    message = f"The group of {whose} {what}."
                    look = f"tenantctl status {claim.name} -n {claim.namespace}" if is_live else ""
                    yield Finding(
                        "MissingGroup" if gone else "UnmarkedGroup", group.id, environment, message, look
                    )

    async def _of_strangers(self) -> AsyncIterator[Finding]:
        """Only where a deletion is under way or is all that is left. A group that is in use may hold more."""
        owners = {t.metadata.uid: t for t in self.tenants}
        for environment, (claim, site) in self.claims.items():
            owner = owners.get(claim.uid)
            going = not owner or owner.metadata.deletion_timestamp or owner.status.cleanup
            in_use = extensions.in_use(owner.status) if owner and not going else []
            unused = [name for name in claim.extensions if name not in in_use]
            if not ((going or unused) and self._is_ours(claim)):
                continue
            disposables = Disposables.of_retained(claim, site.zone_id, self.classes)
            if owner:
                klass, known = self.classes.get(owner.spec.class_name), owner.status.environment
                disposables = Disposables(klass, "" if klass or not known else known.disposable or "")
            found = await strangers_in(self.arm, blueprint_at(site, self.cloud), disposables) if going else []
            for name in unused:
                found += (await contents_of(self.arm, claim, site, name, disposables)).strangers
            for each in found:
                if not each.goes:
                    message = "The operator did not make it, so it stops a cleanup. Move it or delete it."
                    look = f"az resource show --ids {each.id}"
                    yield Finding("ForeignResource", each.id, environment, message, look)

    async def _of_records(self) -> AsyncIterator[Finding]:
        for record in (record for records in self.zones.values() for record in records or ()):
            environment, id = marks.mark_of(record), record["id"]
            if not environment or claims_among([record]):
                continue
            if self._is_orphan(environment) and not self._awaits_adoption(environment):
                message = "Its environment has no claim. A record that outlives its app invites a takeover."
                yield Finding("DanglingRecord", id, environment, message, f"az resource delete --ids {id}")
            elif environment in self.claims and "/cname/" in id.lower():
                claim, site = self.claims[environment]
                if (
                    self._is_ours(claim)
                    and (app := self._app_at(site)).id.lower() not in self._apps
                    and not await self.arm.get(app)
                ):
                    message = f"{site.hostname} points at an app that is gone, which invites a takeover."
                    yield Finding(
                        "DanglingRecord", id, environment, message, f"az resource delete --ids {id}"
                    )

    async def _of_grants(self) -> AsyncIterator[Finding]:
        for registry in sorted({klass.registry.id for klass in self.classes.values() if klass.registry}):
            query = {"api-version": ROLE_API, "$filter": "atScope()"}
            for grant in await self.arm.list(registry + ROLES.rstrip("/"), query) or ():
                environment = marks.mark_of(grant)
                if environment and self._is_orphan(environment) and not self._awaits_adoption(environment):
                    message = f"It lets an environment with no claim pull from {Resource(registry, '').name}."
                    remedy = f"az role assignment delete --ids {grant['id']}"
                    yield Finding("OrphanGrant", grant["id"], environment, message, remedy)

    async def _of_cells(self) -> AsyncIterator[Finding]:
        sites = [site for claim, site in self.claims.values() if self._is_ours(claim)]
        async for id, environment in parts_in_cells(self.arm, self.classes.values(), sites, self.cloud):
            if self._is_orphan(environment) and not self._awaits_adoption(environment):
                message = (
                    "Its environment has no claim. In this cell, its hostname can get no other certificate."
                )
                yield Finding("OrphanCertificate", id, environment, message, f"az resource delete --ids {id}")


def _of_a_selftest(id: str, run: str, environment: str = "") -> Finding:
    message = (
        f"The run {run} of `tenantctl selftest` made it. Unless that is still going, remove what it left."
    )
    remedy = shlex.join(["tenantctl", "selftest", "--remove", run])
    return Finding("Selftest", id, environment, message, remedy)


def _look_into(group: Json) -> str:
    return f"az resource list --subscription {group['id'].split('/')[2]} -g {group['name']} -o table"


def _of_its_life(claim: Claim) -> str:
    record, said = claim.life, ""
    if record.state or record.protected:
        said += f" It is {Order.on(record)}."
    if record.state:
        said += " Nothing stops its server when Azure starts that."
    elif record.restoring or record.coming_back:
        said += " It was left in the middle of a restore or a start, so it may be down. Adopt it to go on."
    if record.restoring and not record.restoring.switched:
        said += " The restore's new server may be running, and billed."
    if record.due_at:
        said += f" Its erasure is due at {clock(record.due_at)}, and nothing carries that out."
    return said


def _may_adopt(heir: Tenant, environment: str) -> bool:
    """Not if it has been told to leave that environment, or is offered another."""
    offer = adoption_offer(heir) or f"{environment}:"
    abandoned = heir.metadata.annotations.get(annotations.ABANDON, "").strip()
    return offer.startswith(f"{environment}:") and abandoned != environment


def zones_of(classes: Mapping[str, TenantClassSpec], tenants: Sequence[Tenant]) -> list[str]:
    """A Tenant's zone outlives its class."""
    zones = [t.status.environment.dns_zone_id for t in tenants if t.status.environment]
    zones += [klass.dns_zone_id for klass in classes.values()]
    return sorted({zone.lower(): zone for zone in zones}.values())
