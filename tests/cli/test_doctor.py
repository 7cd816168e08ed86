"""Each fault that doctor looks for, in an Azure of the test's own, and with no cluster."""

import asyncio
import json
import re
import time
from datetime import UTC, datetime
from types import SimpleNamespace
from uuid import uuid4

import pytest

from protocol.extended import BUS, CACHE_ENV, SEARCH, entry, example, module, resource, template
from support.plane import eventually
from support.shared import ROOT
from support.tenantctl import run, tenant_class
from tenant_operator.api.status.environment import PinnedCell
from tenant_operator.model.claim import Claim
from tenant_sandbox.azure import Cloud, Grant, Quotas, add_registry, add_subscription, add_zone, seed_platform
from tenant_sandbox.azure.server import serve
from tenant_sandbox.cells import add_cell, wildcard_certificate
from tenant_sandbox.shipped_roles import ExtensionRights, assign_extension_rights, assign_shipped_roles

SERVERS = "Microsoft.DBforPostgreSQL/flexibleServers"
NSG = "Microsoft.Network/networkSecurityGroups"
OWNER = "8e3af657-a8ff-443c-a75c-2fe8c4bcb635"


@pytest.fixture
async def azure(tmp_path):
    cloud = Cloud(time.time, speed=1000)
    platform = seed_platform(cloud)
    home = add_subscription(cloud)
    spec = {
        "allowedNamespaces": ["*"],
        "dnsZoneId": platform.zone_id,
        "placements": [{"name": "neu", "subscriptionId": home, "location": "northeurope", "maxTenants": 15}],
        "registry": {"id": platform.registry_id},
        "logs": {"workspaceId": platform.workspace_id},
        "tags": {"owner": "[team]"},
    }
    async with serve(cloud, tmp_path) as served:

        async def doctor(*arguments, **variables):
            manifest = json.dumps(tenant_class("default", spec))
            given = served.variables | variables
            return await asyncio.to_thread(run, given, "doctor", "-f", "-", *arguments, stdin=manifest)

        async def troubles(**variables):
            result = await doctor("-o", "json", **variables)
            checks = [each for each in result.json["checks"] if each["result"] != "ok"]
            assert result.code == any(each["result"] == "fail" for each in checks)
            return {each["check"]: f"{each['result']}: {each['message']}" for each in checks}

        yield SimpleNamespace(
            cloud=cloud, platform=platform, home=home, spec=spec, doctor=doctor, troubles=troubles
        )


def documented_roles(azure, without=None):
    scopes = {
        "subscription": f"/subscriptions/{azure.home}",
        "zone": azure.platform.zone_id,
        "registry": azure.platform.registry_id.partition("/providers/")[0],
        "logs": azure.platform.workspace_id,
    }
    roles = {
        name: json.loads((ROOT / "deploy" / "azure" / f"{name}-role.json").read_text()) for name in scopes
    }
    return [
        Grant(scopes[name], role["Actions"], [without] if without else []) for name, role in roles.items()
    ]


async def test_the_documented_roles_pass_every_check_and_nothing_is_created(azure):
    azure.cloud.set_role("operator", documented_roles(azure))
    changes = len(azure.cloud.history)
    result = await azure.doctor()
    assert (result.code, "\n16 ok.\n" in result.out) == (0, True), result.out
    assert "ARM validated network, server, access, storage, pull, environment, app, hostname." in result.out
    assert len(azure.cloud.history) == changes


@pytest.mark.parametrize(
    "action",
    [
        "Microsoft.Network/dnszones/TXT/delete",
        "Microsoft.DBforPostgreSQL/flexibleServers/delete",
        "Microsoft.Network/virtualNetworks/subnets/join/action",
        "Microsoft.Authorization/roleAssignments/delete",
        "Microsoft.Resources/tags/write",
        "Microsoft.App/containerApps/listSecrets/action",
        "Microsoft.App/jobs/start/action",
        "Microsoft.App/containerApps/listCustomHostNameAnalysis/action",
        "Microsoft.OperationalInsights/workspaces/sharedKeys/action",
    ],
)
async def test_it_names_a_missing_right(azure, action):
    azure.cloud.set_role("operator", documented_roles(azure, without=action))
    assert (await azure.troubles())["rights"].startswith(f"fail: It lacks {action}.")


@pytest.mark.parametrize(
    ("fault", "options", "check", "said"),
    [
        ("bad-credentials", {}, "credentials", "fail: .*sign in"),
        ("clock-skew", {"seconds": 300}, "clock", r"fail: .* (29\d|300)s ahead"),
        ("clock-skew", {"seconds": -30}, "clock", "warn: .* behind"),
        ("forbidden", {"match": "/recordsets"}, "zone", "fail: .*AuthorizationFailed"),
        (
            "provider-unregistered",
            {"match": "Microsoft.App"},
            "providers",
            "fail: Not registered: Microsoft.App",
        ),
        ("policy-denial", {"match": "storageAccounts"}, "templates", "fail: ARM refuses storage: .*Policy"),
        (
            "quota-exceeded",
            {"match": "flexibleServers"},
            "templates",
            "fail: ARM refuses server.*QuotaExceeded",
        ),
        (
            "provider-unregistered",
            {"match": "Microsoft.ContainerService"},
            "providers",
            "fail: Not registered: Microsoft.ContainerService",
        ),
        ("subscription-disabled", {}, "providers", "fail: The subscription is Disabled"),
        ("no-capacity", {"type": SERVERS}, "database", "fail: PostgreSQL in northeurope is restricted"),
        ("no-capacity", {"type": SERVERS, "code": "SkuNotAvailable"}, "database", "fail: .* sku Standard_B"),
        ("no-zone-redundancy", {"match": "northeurope"}, "database", "warn: .*ZoneRedundant would fail"),
        ("subnet-needs-nsg", {}, "templates", "fail: ARM refuses network: .*Network Security Group.* exempt"),
        ("expiry-ignored", {}, "expiry", "fail: ARM accepted an expired template"),
        ("server-error", {"match": "/validate"}, "expiry", "skip: .*InternalServerError"),
    ],
)
async def test_it_finds_a_fault(azure, fault, options, check, said):
    azure.cloud.faults.enable(fault, **options)
    assert re.match(said, (await azure.troubles())[check])


async def test_it_waits_out_throttling(azure):
    azure.cloud.faults.enable("throttled", times=1)
    assert await azure.troubles(TENANT_OPERATOR_RATE_LIMIT_FACTOR="100") == {}


async def test_it_holds_the_quota_against_max_tenants(azure):
    azure.spec["placements"][0]["subscriptionId"] = add_subscription(
        azure.cloud, Quotas(10, postgres_cores=4)
    )
    (said,) = (await azure.troubles()).values()
    assert "only 10 managed environments and 4 Burstable PostgreSQL cores are free" in said


async def test_it_finds_a_zone_a_registry_and_a_workspace_that_do_not_exist(azure):
    azure.spec["dnsZoneId"] += "x"
    azure.spec["registry"]["id"] += "x"
    azure.spec["logs"]["workspaceId"] += "x"
    troubles = await azure.troubles()
    assert all("x does not exist" in troubles[check] for check in ("zone", "registry", "workspace"))


async def test_it_finds_a_zone_that_is_too_small(azure):
    azure.spec["dnsZoneId"] = add_zone(azure.cloud, azure.home, "small.example.com", record_sets=20)
    assert "15 more tenants take 45" in (await azure.troubles())["zone"]


async def test_it_finds_a_lock_on_the_zone(azure):
    lock = f"{azure.platform.zone_id}/providers/Microsoft.Authorization/locks/keep"
    assert azure.cloud.call("PUT", lock, {"properties": {"level": "CanNotDelete"}}).status < 300
    assert "locks/keep" in (await azure.troubles())["zone"]


@pytest.mark.parametrize(
    ("issuers", "blocker"),
    [
        ({"own/@": "letsencrypt.org"}, "app.eu.example.com"),
        ({"parent/@": "letsencrypt.org"}, "example.com"),
        ({"parent/@": "digicert.com", "parent/eu": ";"}, "eu.example.com"),
        ({"parent/@": "letsencrypt.org", "own/@": "DigiCert.com; account=1"}, None),
    ],
)
async def test_the_nearest_caa_record_decides(azure, issuers, blocker):
    domains = {"own": "app.eu.example.com", "parent": "example.com"}
    zones = {role: add_zone(azure.cloud, azure.home, name) for role, name in domains.items()}
    azure.spec["dnsZoneId"] = zones["own"]
    for place, issuer in issuers.items():
        zone, name = place.split("/")
        record = {"TTL": 60, "caaRecords": [{"flags": 0, "tag": "issue", "value": issuer}]}
        assert azure.cloud.call("PUT", f"{zones[zone]}/CAA/{name}", {"properties": record}).status < 300
    said = (await azure.troubles()).get("caa")
    assert said.startswith(f"fail: The CAA record of {blocker} keeps") if blocker else said is None


@pytest.mark.parametrize(("length", "said"), [(44, "warn: .* only 19 for"), (63, "fail: .* no room")])
async def test_it_finds_a_zone_whose_name_crowds_out_subdomains(azure, length, said):
    azure.spec["dnsZoneId"] = add_zone(azure.cloud, azure.home, ".example.com".rjust(length, "z"))
    assert re.match(said, (await azure.troubles())["hostnames"])


@pytest.mark.parametrize(
    ("cloud", "said"),
    [("AzureChinaCloud", "fail: .*no default domain"), ("AzureUSGovernment", "warn: .*not been tested")],
)
async def test_it_says_what_to_expect_of_a_sovereign_cloud(azure, cloud, said):
    azure.cloud.faults.enable("bad-credentials")
    assert re.match(said, (await azure.troubles(TENANT_OPERATOR_CLOUD=cloud))["cloud"])


async def test_it_names_a_required_tag(azure):
    azure.cloud.faults.enable("landing-zone", tag="cost-center")
    said = (await azure.troubles())["templates"]
    assert re.match("fail: .*'Require the tag cost-center'.* add it to the class's tags", said)


async def test_it_names_a_right_that_only_the_end_of_a_long_refusal_holds(azure):
    action = "Microsoft.Storage/storageAccounts/write"
    azure.cloud.set_role("operator", documented_roles(azure, without=action))
    assert f"the right {action} is missing" in (await azure.troubles())["templates"]


async def test_it_passes_though_three_replies_in_ten_are_a_502(azure):
    fault = azure.cloud.faults.enable("flaky", share=0.3)
    assert await azure.troubles() == {}
    assert fault.struck > 5


async def test_it_finds_a_registry_that_ignores_the_pull_role(azure):
    azure.spec["registry"]["id"] = add_registry(azure.cloud, azure.home, "byattribute", by_attribute=True)
    assert "pullRole: RepositoryReader" in (await azure.troubles())["registry"]


@pytest.mark.parametrize(
    ("properties", "said"),
    [
        ({"policies": {"azureADAuthenticationAsArmPolicy": {"status": "disabled"}}}, "fail: It refuses ARM"),
        ({"publicNetworkAccess": "Disabled"}, "warn: Its public access is off"),
    ],
)
async def test_it_finds_a_registry_that_tenants_cannot_pull_from(azure, properties, said):
    assert azure.cloud.call("PATCH", azure.platform.registry_id, {"properties": properties}).status < 300
    assert (await azure.troubles())["registry"].startswith(said)


@pytest.mark.long
async def test_it_finds_a_mistyped_region_and_subscription(azure):
    placement = azure.spec["placements"][0]
    placement["location"] = "westeurop"
    assert "westeurop" in (await azure.troubles())["templates"]
    placement["subscriptionId"] = "12345678-1234-1234-1234-123456789abc"
    assert "SubscriptionNotFound" in (await azure.troubles())["providers"]


async def test_with_no_credential_it_says_how_a_person_signs_in(azure):
    assert "--credential azure-cli" in (await azure.doctor(AZURE_CLIENT_ID="")).error


async def test_it_asks_for_the_provider_and_the_rights_of_an_added_optional_stage(azure, vault_stage):
    azure.cloud.set_role("operator", documented_roles(azure))
    azure.cloud.faults.enable("provider-unregistered", match="Microsoft.KeyVault")
    troubles = await azure.troubles()
    assert "lacks Microsoft.KeyVault/vaults/delete, Microsoft.KeyVault/vaults/write." in troubles["rights"]
    assert "Microsoft.KeyVault" in troubles["providers"]


@pytest.mark.parametrize("same_zone", [True, False])
async def test_classes_that_count_a_shared_placement_apart_are_warned_of(azure, tmp_path, same_zone):
    other = azure.spec | ({} if same_zone else {"dnsZoneId": azure.spec["dnsZoneId"] + ".other"})
    (tmp_path / "gold.json").write_text(json.dumps(tenant_class("gold", other)))
    result = await azure.doctor("default", "-f", tmp_path / "gold.json", "-o", "json")
    said = [each["message"] for each in result.json["checks"] if each["result"] != "ok"]
    assert result.code == 0 and len(said) == (not same_zone)
    assert same_zone or ("TenantClass gold" in said[0] and "allow 30" in said[0])


@pytest.fixture
def extended(azure, tmp_path):
    """What doctor says of one extension, by check, to a caller with the roles of deploy/azure."""

    async def of(content, rights=ExtensionRights.ANY, **fields):
        assign_shipped_roles(azure.cloud, azure.platform)
        assign_extension_rights(azure.cloud, azure.platform, rights)
        azure.spec["placements"][0]["subscriptionId"] = azure.platform.subscriptions[0]
        azure.spec["extensions"] = [entry(**fields)]
        (tmp_path / "queue.json").write_text(json.dumps(content))
        result = await azure.doctor("--template", f"queue={tmp_path / 'queue.json'}", "-o", "json")
        checks = result.json["checks"]
        assert result.code == any(each["result"] == "fail" for each in checks)
        its = (e for e in checks if e["check"] in ("extension", "groups") or "Extension" in e["subject"])
        return {each["check"]: f"{each['result']}: {each['message']}" for each in its}

    return of


async def test_the_example_role_passes_for_the_example_and_nothing_is_created(azure, extended):
    changes = len(azure.cloud.history)
    said = await extended(example("cache"), ExtensionRights.EXAMPLES, env=CACHE_ENV)
    assert all(each.startswith("ok") for each in said.values()), said
    assert said["template"] == "ok: ARM validated 9 resources, all in the extension's group."
    assert len(azure.cloud.history) == changes


async def test_it_names_the_rights_and_the_providers_that_an_extension_lacks(azure, extended):
    azure.cloud.faults.enable("provider-unregistered", match="Microsoft.Cache")
    said = await extended(example("cache"), ExtensionRights.NONE, env=CACHE_ENV)
    assert said["providers"].startswith("fail: Not registered: Microsoft.Cache.")
    assert re.match(
        "fail: It lacks .*databases/listKeys/action.*vaults/write.*extensions-role", said["rights"]
    )


async def test_it_finds_a_role_that_the_operator_may_not_grant(extended):
    other = json.dumps(example("vault")).replace("4633458b-17de-408a-b874-0445c86b69e6", OWNER)
    said = await extended(json.loads(other), ExtensionRights.EXAMPLES, env=[])
    assert re.match("fail: .*roleAssignments/write.*extensions-condition.txt", said["template"])


async def test_it_refuses_an_extension_that_writes_outside_its_group(azure, extended):
    stray = module("stray", resource(SEARCH, "stray"), resourceGroup=azure.platform.zone_id.split("/")[4])
    said = await extended(template(resource(), stray))
    assert re.match("fail: .*OutsideItsGroup on searchServices/stray", said["template"])


async def test_it_says_what_arm_did_not_validate_and_keeps_parameters_as_text(extended):
    late = module("late", resource(SEARCH, "search"))
    late["properties"]["parameters"]["note"] = {
        "value": f"[reference(resourceId('{BUS}', 'b'), '2024-01-01').x]"
    }
    said = await extended(template(resource(), late), parameters={"note": "[no(such)]"})
    assert re.match(f"warn: ARM validated 1 resource.* Not validated.*{SEARCH}", said["template"])


async def test_a_right_that_only_a_condition_needs_is_a_warning(extended):
    said = await extended(template(resource(condition="[equals(1, 2)]")), ExtensionRights.NONE)
    assert said["rights"].startswith(f"warn: It lacks {BUS}/write") and said["template"].startswith("ok")


async def test_it_names_an_extensions_problem_and_counts_its_group(azure, extended):
    azure.spec["placements"][0]["maxTenants"] = 327
    said = await extended(template(outputs={}))
    assert said.keys() == {"extension", "groups"}
    assert re.match("fail: queue cannot be deployed.* no output said", said["extension"])
    assert re.match("warn: .* 3 resource groups.* room for 326", said["groups"])


def use_cell(azure, quotas=None, **options):
    if quotas:
        azure.home = add_subscription(azure.cloud, quotas)
    options = {"wildcard": azure.platform.zone_name, "workspaceId": azure.platform.workspace_id} | options
    azure.spec["placements"] = [cell := add_cell(azure.cloud, azure.home, **options)]
    return cell


async def test_the_shipped_cell_passes_under_the_documented_roles_with_no_environment_to_spare(azure):
    use_cell(azure, Quotas.restricted())
    azure.cloud.set_role("operator", documented_roles(azure))
    changes = len(azure.cloud.history)
    assert (await azure.troubles(), len(azure.cloud.history)) == ({}, changes)


async def test_a_cell_whose_parts_do_not_fit(azure):
    cell = use_cell(azure, wildcard="example.org")
    found = await azure.troubles()
    assert "is not for *.saas.example.com" in found["cell"] and found["room"].startswith("skip")
    del cell["shared"]["certificateId"]
    azure.cloud.call("DELETE", f"{cell['shared']['blobZoneId']}/virtualNetworkLinks/link-cell-1")
    await eventually(lambda: not azure.cloud.pending())
    assert (
        "privatelink.blob.core.windows.net is not linked to vnet-cell-1" in (await azure.troubles())["cell"]
    )


async def test_a_wildcard_certificate_near_its_end_and_a_cell_with_no_logs(azure):
    ending = wildcard_certificate(azure.platform.zone_name, datetime.now(UTC), days=10)
    use_cell(azure, wildcard=None, certificate=ending, workspaceId="")
    assert re.match(
        "warn: The wildcard certificate ends on .* sends its logs nowhere", (await azure.troubles())["cell"]
    )


@pytest.mark.parametrize(
    ("most", "cores", "said"),
    [
        (127, 500, "fail: maxTenants is 127, but the database subnet has room for 126."),
        (50, 20, "fail: maxTenants 50 leaves 50 to come, who need 25 of 20 free cores"),
        (100, 100, "warn: .* 150 with all their replicas"),
    ],
)
async def test_a_cell_with_too_little_room(azure, most, cores, said):
    use_cell(azure, Quotas(environment_cores=cores), maxTenants=most)
    assert re.match(said, (await azure.troubles())["room"])


async def test_a_lock_on_a_cell(azure):
    group = use_cell(azure)["shared"]["environmentId"].partition("/providers/")[0]
    lock = f"{group}/providers/Microsoft.Authorization/locks/keep"
    azure.cloud.call("PUT", lock, {"properties": {"level": "CanNotDelete"}})
    assert (await azure.troubles())["cell"].startswith(f"warn: The lock {lock}")


async def test_a_cell_that_has_left_the_class_is_named_with_its_tenants_and_still_checked(azure):
    first = use_cell(azure)
    shared, zone = PinnedCell.model_validate(first["shared"]), azure.platform.zone_id
    place = first["subscriptionId"], first["location"], first["name"]
    claim = Claim("ours", str(uuid4()), "default", "acme", "bcdfghjk", *place, "server", 16, cell=shared)
    azure.cloud.call("PUT", f"{zone}/TXT/_tenant.acme", claim.record())
    assert await azure.troubles() == {}
    azure.spec["placements"] = [add_cell(azure.cloud, azure.home, "cell-2") | {"name": first["name"]}]
    azure.cloud.call("DELETE", f"{shared.blob_zone_id}/virtualNetworkLinks/link-cell-1")
    await eventually(lambda: not azure.cloud.pending())
    found = await azure.troubles()
    assert f"{shared.environment_id}, but it holds 1 tenant (default/acme)" in found["unlisted"]
    assert "is not linked to vnet-cell-1" in found["cell"]


async def test_cells_draw_on_the_subscriptions_quotas_together(azure):
    first = use_cell(azure, Quotas(storage_accounts=99))
    azure.spec["placements"] = [first, add_cell(azure.cloud, azure.home, "cell-2")]
    assert "of 100 in this subscription and region, but only 99 storage" in (await azure.troubles())["quota"]


async def test_a_security_group_that_is_missing_elsewhere_or_not_to_be_joined(azure):
    def name(subscription, location):
        group = f"/subscriptions/{subscription}/resourceGroups/network"
        id = azure.spec["placements"][0]["networkSecurityGroupId"] = f"{group}/providers/{NSG}/standard"
        for each in (group, id) if location else ():
            azure.cloud.call("PUT", each, {"location": location})

    name(azure.home, None)
    assert "which does not exist" in (await azure.troubles())["subnets"]
    name(azure.platform.subscriptions[0], "northeurope")
    assert "networkSecurityGroupId is in another" in (await azure.troubles())["subnets"]
    name(azure.home, "northeurope")
    azure.cloud.faults.enable("subnet-needs-nsg")
    assert await azure.troubles() == {}
    azure.cloud.set_role("operator", documented_roles(azure, without=f"{NSG}/join/action"))
    assert f"lacks {NSG}/join/action" in (await azure.troubles())["subnets"]
