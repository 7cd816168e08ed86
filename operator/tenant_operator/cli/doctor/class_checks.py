"""What `doctor` asks Azure about the things that a class shares: the zone, the registry, the workspace."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from fnmatch import fnmatchcase

from tenant_operator.api.base import Json
from tenant_operator.api.tenant_class import Placement, PullRole, Registry, TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.azure.wire import Request, Transport
from tenant_operator.cli import cloud
from tenant_operator.cli.doctor.results import Result, Verdict
from tenant_operator.cli.output import count
from tenant_operator.cli.preview import blueprint_at
from tenant_operator.model.actions import WriteRecords
from tenant_operator.model.claim import Claim
from tenant_operator.model.errors import describe, fit_for_status, innermost
from tenant_operator.model.resource import DNS_API, GROUP_API, LOCK_API, ROLE_API, Resource, at
from tenant_operator.model.zone import spot_of
from tenant_operator.runtime.settings import Settings

# The first stable version that shows both of the registry's settings that we check.
REGISTRY_API = "2025-11-01"
WORKSPACE_API = "2023-09-01"
RECORDS_A_TENANT = 3


@dataclass
class ClassChecks:
    """A check may use what an earlier one has read."""

    transport: Transport
    klass: TenantClassSpec
    settings: Settings
    claims: list[Claim] = field(default_factory=list)
    login_server: str | None = None

    @property
    def arm(self) -> Arm:
        return Arm(self.transport)

    def claims_in(self, placement: Placement) -> list[Claim]:
        return [each for each in self.claims if spot_of(each) == spot_of(placement)]

    async def _read_zone(self) -> tuple[int, Json, str | None]:
        zone = Request("GET", self.klass.dns_zone_id, {"api-version": DNS_API})
        reply = await self.transport.send(zone)
        return reply.status, reply.body, reply.headers.get("date")

    async def credentials(self) -> Verdict:
        status, body, _ = await self._read_zone()
        if status == 401:
            return Result.FAIL, f"ARM refuses the token: {describe(fit_for_status(innermost(body)))}."
        return Result.OK, f"Signed in to {self.settings.cloud} with {self.settings.credential}."

    async def sovereign_cloud(self) -> Verdict:
        if self.settings.cloud == "AzureChinaCloud":
            stage = blueprint_at(None, self.settings.cloud).find(WriteRecords).stage
            return (
                Result.FAIL,
                "Azure China gives an app no default domain for its hostname to point at, so no Tenant can "
                f"get past the {stage.name} stage.",
            )
        return Result.WARN, f"The operator has not been tested against {self.settings.cloud}."

    async def clock(self) -> Verdict:
        before = datetime.now(UTC)
        if not (stamp := (await self._read_zone())[2]):
            return Result.SKIP, "Azure's reply had no Date header."
        # Azure read its clock at some moment of the call, and cut off the fraction of a second.
        azure = parsedate_to_datetime(stamp)
        ahead, behind = azure - datetime.now(UTC), before - azure - timedelta(seconds=1)
        skew, limit = max(ahead, behind), min(self.settings.send_window, self.settings.settle_time)
        if skew < max(limit / 4, timedelta(seconds=1)):
            return Result.OK, f"Within {max(0, int(skew.total_seconds())) + 2}s of Azure's."
        way = "ahead of" if ahead > behind else "behind"
        said = f"Azure's clock is {skew.total_seconds():.0f}s {way} this machine's"
        result = Result.FAIL if skew >= limit else Result.WARN
        return result, f"{said}, and the limit is {limit.total_seconds():g}s. Synchronise the clock."

    async def zone(self) -> Verdict:
        zone_id = self.klass.dns_zone_id
        zone, records = (
            await self.arm.get(Resource(zone_id, DNS_API)),
            await cloud.records_of(self.arm, zone_id),
        )
        if zone is None or records is None:
            return Result.FAIL, f"{zone_id} does not exist. Create it, or make a class with the right id."
        self.claims = [claim for claim in cloud.claims_among(records).values() if claim]
        if lock := await self.lock_over(zone_id):
            return (
                Result.FAIL,
                f"The lock {lock} keeps records from being deleted. Lock the SOA record instead.",
            )
        to_come = max(0, sum(each.max_tenants for each in self.klass.placements) - len(self.claims))
        free = at(zone, "properties", "maxNumberOfRecordSets") - len(records)
        if free < to_come * RECORDS_A_TENANT:
            return (
                Result.FAIL,
                f"It has room for {free} more record sets, and {to_come} more tenants take "
                f"{to_come * RECORDS_A_TENANT}. Raise its limit, or lower maxTenants.",
            )
        return Result.OK, f"{count(len(self.claims), 'claim')}, and room for {free} more record sets."

    async def lock_over(self, id: str) -> str | None:
        """One on it or above it. A lock on a child of it does not count."""
        locks = await self.arm.list(
            f"{id}/providers/Microsoft.Authorization/locks", {"api-version": LOCK_API}
        )
        for lock in locks or ():
            scope = lock["id"].lower().rpartition("/providers/microsoft.authorization/")[0]
            if f"{id.lower()}/".startswith(f"{scope}/"):
                return str(lock["id"])
        return None

    async def registry(self, registry: Registry) -> Verdict:
        found = at(await self.arm.get(Resource(registry.id, REGISTRY_API)), "properties")
        if found is None:
            return Result.FAIL, f"{registry.id} does not exist."
        self.login_server = found.get("loginServer")
        by_attribute = found.get("roleAssignmentMode") == "AbacRepositoryPermissions"
        if (
            needed := PullRole.REPOSITORY_READER if by_attribute else PullRole.ACR_PULL
        ) != registry.pull_role:
            return (
                Result.FAIL,
                f"Its permission mode ignores {registry.pull_role}. Set registry.pullRole: {needed}.",
            )
        if at(found, "policies", "azureADAuthenticationAsArmPolicy", "status") == "disabled":
            return (
                Result.FAIL,
                "It refuses ARM tokens, which Container Apps pulls with. Enable authentication-as-arm.",
            )
        if found.get("publicNetworkAccess") == "Disabled":
            return (
                Result.WARN,
                "Its public access is off, and tenants' networks have no private endpoint to it.",
            )
        return Result.OK, f"Tenants pull from {self.login_server} with {registry.pull_role}."

    async def workspace(self, workspace_id: str) -> Verdict:
        if await self.arm.get(Resource(workspace_id, WORKSPACE_API)) is None:
            return Result.FAIL, f"{workspace_id} does not exist."
        return Result.OK, "The workspace exists."

    async def lacking(self, scope: str, actions: Iterable[str]) -> list[str] | None:
        """None if Azure does not show the scope."""
        path = f"{scope}/providers/Microsoft.Authorization/permissions"
        if (held := await self.arm.list(path, {"api-version": ROLE_API})) is None:
            return None
        return [action for action in actions if not any(_allows(each, action) for each in held)]

    async def rights(self, scope: str, actions: Iterable[str], role: str) -> Verdict:
        if (missing := await self.lacking(scope, wanted := sorted(set(actions)))) is None:
            return Result.SKIP, f"Azure does not show {scope}."
        if missing:
            more = f" and {len(missing) - 4} more" if missing[4:] else ""
            return (
                Result.FAIL,
                f"It lacks {', '.join(missing[:4])}{more}. Assign deploy/azure/{role}-role.json.",
            )
        return Result.OK, f"All that the operator needs here ({count(len(wanted), 'action')})."

    async def subscription(self, subscription: str) -> Json:
        return await self.arm.get(Resource(f"/subscriptions/{subscription}", "2022-12-01")) or {}

    async def providers(self, subscription: str, namespaces: Iterable[str]) -> Verdict:
        if (state := (await self.subscription(subscription)).get("state")) not in ("Enabled", "PastDue"):
            return (
                Result.FAIL,
                f"The subscription is {state or 'not found'}, and takes no new resources. "
                "Enable it, or take the placement out of the class.",
            )
        states = {
            name: at(
                await self.arm.get(Resource(f"/subscriptions/{subscription}/providers/{name}", GROUP_API)),
                "registrationState",
            )
            for name in sorted(namespaces)
        }
        if missing := [name for name, state in states.items() if state != "Registered"]:
            command = f"az provider register --subscription {subscription} --namespace {missing[0]}"
            return Result.FAIL, f"Not registered: {', '.join(missing)}. For each, run the like of: {command}"
        return Result.OK, f"All {len(states)} are registered."


def _allows(permission: Json, action: str) -> bool:
    def among(part: str) -> bool:
        return any(fnmatchcase(action.lower(), pattern.lower()) for pattern in permission.get(part) or ())

    return among("actions") and not among("notActions")
