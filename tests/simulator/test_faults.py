"""Each fault is a short story, told without it and with it."""

import json

import pytest

from simulator.estate import GUID, HOSTNAME, START, Site, codes, expiring, numbered, outcome
from tenant_sandbox.azure import Delivery, FaultError
from tenant_sandbox.azure.catalogue import CATALOGUE, CONTRARY_READINGS
from tenant_sandbox.shipped_roles import assign_shipped_roles

STORIES = {}


def bites(name, usually, then, **options):
    def register(story):
        STORIES[name] = (story, usually, then, options)
        return story

    return register


def state(site, what, name="provisioningState"):
    return site.get(what).body["properties"][name]


@bites("reply-lost", (201, True, True), (Delivery.LOST, True, True))
@bites("request-lost", (201, True, True), (Delivery.LOST, False, False))
@bites("late-delivery", (201, True, True), (Delivery.HELD, False, True))
@bites("gateway-timeout", (201, True, True), ("GatewayTimeout", False, False))
@bites("gateway-timeout-applied", (201, True, True), ("GatewayTimeout", True, True))
@bites("server-error", (201, True, True), ("InternalServerError", False, False))
@bites("forbidden", (201, True, True), ("AuthorizationFailed", False, False))
@bites("bad-credentials", (201, True, True), ("InvalidAuthenticationToken", False, False))
@bites("busy-resource", (201, True, True), ("RetryableErrorDueToAnotherOperation", False, False))
@bites("resource-refused", (201, True, True), ("BadRequest", False, False))
@bites("required-tag", (201, True, True), ("RequestDisallowedByPolicy", False, False))
@bites("subscription-disabled", (201, True, True), ("ReadOnlyDisabledSubscription", False, False))
def one_write(site):
    reply = site.put("identity")
    at_once = bool(site.cloud.peek(site.id("identity")))
    site.settle()
    return outcome(reply) or reply.delivery, at_once, bool(site.cloud.peek(site.id("identity")))


@bites("throttled", (200, None, True), ("SubscriptionRequestsThrottled", "6", False))
@bites("no-quota-headers", (200, None, True), (200, None, False))
@bites("flaky", (200, None, True), ("BadGateway", None, False), share=1)
def one_read(site):
    reply = site.call("GET", site.group)
    return (
        outcome(reply),
        reply.headers.get("retry-after"),
        any("ratelimit" in name for name in reply.headers),
    )


@bites("empty-pages", [1], [0, 1])
def pages(site):
    site.make("identity")
    sizes, link = [], f"{site.group}/resources"
    while link:
        body = site.call("GET", link).body
        sizes, link = [*sizes, len(body["value"])], body.get("nextLink")
    return sizes


@bites("read-lag", [200, 200, 200, 200], [404, 404, 404, 200])
@bites("flapping-reads", [200, 200, 200, 200], [404, 200, 404, 200])
def reads_of_a_new_deployment(site):
    site.send()
    return [(site.call("GET", site.deployment_id()).status, site.wait(10))[0] for _ in range(4)]


@bites("stale-lists", ([1, 1, 0, 0], [404, 404]), ([0, 1, 1, 0], [404, 404]))
@bites("stale-reads", ([1, 1, 0, 0], [404, 404]), ([1, 1, 0, 0], [200, 404]))
def views_of_what_comes_and_goes(site):
    lists, reads = [], []
    for act in (
        lambda: site.put("identity"),
        site.settle,
        lambda: site.call("DELETE", site.id("identity")),
        site.settle,
    ):
        act()
        lists.append(len(site.listed()))
        reads.append(site.get("identity").status)
    return lists, reads[2:]


@bites("visible-while-creating", 404, 200)
def read_during_a_create(site):
    site.put("account")
    return site.get("account").status


@bites("early-404", (200, None), (404, None))
@bites("delete-fails", (200, None), (200, "ready"))
@bites("delete-stuck", (200, None), (200, "deleting"))
def read_during_a_delete_and_truth_after_it(site):
    site.make("vnet")
    site.call("DELETE", site.id("vnet"))
    status = site.get("vnet").status
    site.settle()
    left = site.cloud.peek(site.id("vnet"))
    return status, left and left["truth"]["state"]


@bites("history-pruned", (["Succeeded"], 200, 200), ([], 200, 200))
@bites("deployment-canceled", (["Succeeded"], 200, 200), (["Canceled"], 200, 200))
@bites("deployment-timeout", (["Succeeded"], 200, 200), (["Failed"], 404, 200))
@bites("deployment-stuck", (["Succeeded"], 200, 200), (["Running"], 200, 200))
@bites("slow-resource", (["Succeeded"], 200, 200), (["Running"], 404, 200))
@bites("resource-fails", (["Succeeded"], 200, 200), (["Failed"], 404, 404))
def a_deployment_after_two_minutes_and_its_resource_in_the_end(site):
    site.send("account")
    site.wait(120)
    states, soon = (
        [each["properties"]["provisioningState"] for each in site.cloud.deployments()],
        site.get("account"),
    )
    site.settle()
    return states, soon.status, site.get("account").status


def shape(error):
    """The codes from the outside in, with "text" wherever a message holds the next as JSON."""
    error = error.get("error", error)
    if "Code" in error:
        return [f"Code {error['Code']}"]
    if error["message"].startswith("{"):
        return [error["code"], "text", *shape(json.loads(error["message"]))]
    return [error["code"], *(shape(error["details"][0]) if "details" in error else [])]


PLAIN = ["DeploymentFailed", "SubnetNotFound"]
NESTED = ["Conflict", "text", "ResourceDeploymentFailure", "DeploymentFailed", "BadRequest", "text"]


@bites("nested-errors", PLAIN, ["DeploymentFailed", *NESTED, "SubnetNotFound"])
@bites("capitalised-errors", PLAIN, ["DeploymentFailed", "BadRequest", "text", "Code SubnetNotFound"])
@bites("generic-errors", PLAIN, ["DeploymentFailed", "DeploymentFailed"])
def a_failed_deployments_error(site):
    error = site.deploy("server")["error"]
    assert codes(site.operations()["acme-pg"]["statusMessage"]) == ["SubnetNotFound"]
    return shape(error)


@bites("expiry-ignored", (400, 201, "08:00:00"), (201, 201, "08:00:00"))
@bites("clock-skew", (400, 201, "08:00:00"), (400, 400, "08:05:00"))
def an_expired_and_a_timely_template(site):
    late, timely = (site.call("PUT", site.deployment_id(f"d{n}"), expiring(START + n)) for n in (-1, 60))
    return late.status, timely.status, timely.headers["date"].split()[4]


@bites("quota-exceeded", 201, "QuotaExceeded")
@bites("policy-denial", 201, "RequestDisallowedByPolicy")
@bites("provider-unregistered", 201, "MissingSubscriptionRegistration", match="Microsoft.Storage")
@bites("name-taken", 201, "StorageAccountAlreadyTaken")
def preflight(site):
    return outcome(site.send("account"))


@bites("stuck-environment", (404, 404, 202), (200, 200, "InUseSubnetCannotBeDeleted"))
@bites("lingering-platform-group", (404, 404, 202), (404, 200, 202))
@bites("lingering-subnet", (404, 404, 202), (404, 404, "InUseSubnetCannotBeDeleted"))
def after_an_environments_delete(site):
    site.make("vnet", "environment")
    site.call("DELETE", site.id("environment"))
    site.wait(1000)
    group = site.call("GET", f"{site.subscription}/resourceGroups/ME_env_acme_westeurope")
    return site.get("environment").status, group.status, outcome(site.call("DELETE", site.id("vnet")))


@bites("group-delete-rolls-back", (200, 404), ("ResourceGroupDeletionBlocked", 200))
@bites("group-reappears", (200, 404), (200, 200))
def after_a_groups_delete(site):
    poll = site.call("DELETE", site.group).headers["location"]
    site.settle()
    return outcome(site.call("GET", poll)), site.call("GET", site.group).status


@bites("lingering-dns-link", 202, "CannotDeleteResource")
def a_zones_delete_after_its_links(site):
    site.make("vnet", "zone", "link")
    site.call("DELETE", site.id("link"))
    site.wait(60)
    assert site.get("link").status == 404
    return outcome(site.call("DELETE", site.id("zone")))


NOT_ACCESSIBLE = "AadAuthOperationCannotBePerformedWhenServerIsNotAccessible"


@bites("admin-race", ("Ready", 202), ("Ready", NOT_ACCESSIBLE))
@bites("server-busy", ("Ready", 202), ("Ready", "ServerBusy"))
@bites("server-settles-late", ("Ready", 202), ("Updating", NOT_ACCESSIBLE))
def an_administrator_after_the_servers_deployment(site):
    site.send("vnet", "zone", "server")
    site.wait(280)
    assert site.record()["provisioningState"] == "Succeeded"
    return state(site, "server", "state"), outcome(site.put("admin"))


@bites("name-reserved", 202, "ServerGroupDropping")
def a_new_server(site):
    site.make("vnet", "zone")
    return outcome(site.put("server"))


@bites("principal-not-found", (201, "Succeeded"), ("PrincipalNotFound", "InProgress"))
@bites("late-role", (201, "Succeeded"), (201, "InProgress"))
def a_private_image_two_minutes_after_the_grant(site):
    site.make("vnet", "identity", "environment")
    granted = site.grant_pull()
    site.put("app", image=f"{site.platform.login_server}/web:1")
    site.wait(120)
    return outcome(granted), state(site, "app")


@bites("certificate-pending", ("Succeeded", 200), ("Pending", 0))
@bites("app-unavailable", ("Succeeded", 200), ("Succeeded", 503))
def a_visit(site):
    site.go_live()
    return state(site, "certificate"), site.cloud.visit(HOSTNAME).status


@bites("image-pull-fails", ("Succeeded", "new"), ("Failed", "old"), match="web:2")
@bites("image-never-ready", ("Succeeded", "new"), ("Succeeded", "old"), match="web:2")
def an_update_and_who_serves_after_it(site):
    site.go_live()
    old = site.cloud.visit(HOSTNAME).revision
    site.put("app", image="public.example/web:2", hostname=HOSTNAME, certificate=site.id("certificate"))
    site.settle()
    return state(site, "app"), {old: "old", state(site, "app", "latestRevisionName"): "new"}[
        site.cloud.visit(HOSTNAME).revision
    ]


@bites("foreign-resource", ([], "us", 202), (["stranger"], "us", 202))
@bites("policy-resource", ([], "us", 202), (["policy"], "us", 202))
@bites("lock", ([], "us", 202), ([], "us", "ScopeLocked"))
@bites("tags-overwritten", ([], "us", 202), ([], "stranger", 202))
def a_new_group_a_little_later(site):
    site.group += "-new"
    site.call("PUT", site.group, {"location": "westeurope", "tags": {"owner": "us"}})
    site.settle()
    return (
        site.listed(),
        site.call("GET", site.group).body["tags"]["owner"],
        outcome(site.call("DELETE", site.group)),
    )


@bites("subnet-needs-nsg", (201, 201), ("RequestDisallowedByPolicy", 201))
def a_network_without_and_one_with_security_groups(site):
    guarded = site.body("vnet")
    for each in guarded["properties"]["subnets"]:
        each["properties"] |= site.standard("networkSecurityGroup")
    return outcome(site.put("vnet")), outcome(site.call("PUT", site.id("vnet") + "2", guarded))


@bites("neighbours-never-collide", "AnotherOperationInProgress", 202)
def a_second_server_in_the_subnet_at_once(site):
    site.make("vnet", "zone")
    site.put("server")
    return outcome(site.call("PUT", site.id("server") + "2", site.body("server")))


@bites("defender", (0, True, 201), (1, True, 201))
@bites("certificate-drops-tags", (0, True, 201), (0, False, 201))
@bites("landing-zone", (0, True, 201), (1, False, "RequestDisallowedByPolicy"), tag="owner")
def topics_and_a_certificates_tags_and_an_untagged_group(site):
    site.go_live()
    site.make("account")
    return (
        sum("/systemTopics/" in id for id in site.cloud.inventory()),
        "tags" in site.get("certificate").body,
        outcome(site.call("PUT", f"{site.group}-new", {"location": "westeurope"})),
    )


@bites("no-capacity", ("Succeeded", "Succeeded"), ("Failed", "Failed"))
@bites("environment-never-ready", ("Succeeded", "Succeeded"), ("Running", "Waiting"))
def an_environment_after_an_hour(site):
    site.send("vnet", "environment")
    site.wait(3600)
    return site.record()["provisioningState"], state(site, "environment")


@bites("no-zone-redundancy", (202, "Enabled"), ("MultiAzHaIsOfferRestricted", "Disabled"))
def a_zone_redundant_server(site):
    site.make("vnet", "zone")
    body = site.body("server", highAvailability={"mode": "ZoneRedundant"})
    body["sku"] = {"name": "Standard_D2ds_v5", "tier": "GeneralPurpose"}
    return outcome(site.call("PUT", site.id("server"), body)), site.capabilities()["zoneRedundantHaSupported"]


@bites("roomy-dns-tags", ("BadRequest", "InvalidTag"), (201, 202))
def sixteen_entries_on_a_record_set_and_on_a_link(site):
    site.make("vnet", "zone")
    return outcome(site.txt("a", metadata=numbered(16))), outcome(site.put_tagged("link", numbered(16)))


@bites("missing-assignment-deleted", "AuthorizationFailed", 204)
def the_delete_of_a_missing_assignment_under_a_condition(site):
    assign_shipped_roles(site.cloud, site.platform)
    id = f"{site.platform.registry_id}/providers/Microsoft.Authorization/roleAssignments/{GUID}"
    return outcome(site.call("DELETE", id))


@bites("reserved-words-accepted", "ReservedResourceName", 202)
def an_account_with_a_reserved_word(site):
    return outcome(site.call("PUT", site.id("account") + "windows", site.body("account")))


@bites("long-platform-group-name", 63, 70)
def the_length_of_a_platform_groups_name(site):
    site.make("vnet")
    name = site.put("environment", infrastructureResourceGroup="m" * 70).body["properties"][
        "infrastructureResourceGroup"
    ]
    assert site.call("GET", f"{site.subscription}/resourceGroups/{name}").status == 200
    return len(name)


@bites("auto-binding-accepted", "CertificateNotFound", 200)
def an_automatic_binding_of_a_bound_hostname(site):
    site.go_live()
    return outcome(site.bind())


@bites("empty-extensions-accepted", "InvalidParameterValue", 202)
def no_extensions_on_a_new_server(site):
    site.make("vnet", "zone", "server")
    return outcome(site.extensions(""))


@bites("peerings-survive", [], ["hub"])
def a_peering_after_a_put_that_omits_it(site):
    site.make("vnet")
    site.call("PUT", f"{site.id('vnet')}/virtualNetworkPeerings/hub", {"properties": {}})
    site.settle()
    site.put("vnet", virtualNetworkPeerings=state(site, "vnet", "virtualNetworkPeerings"))
    site.settle()
    assert len(state(site, "vnet", "virtualNetworkPeerings")) == 1
    site.make("vnet")
    return [each["name"] for each in state(site, "vnet", "virtualNetworkPeerings")]


@bites("stopped-server-stays", 202, "ServerStoppedError")
def a_delete_of_a_stopped_server(site):
    site.make("vnet", "zone", "server")
    site.call("POST", f"{site.id('server')}/stop")
    site.wait(120)
    return outcome(site.call("DELETE", site.id("server")))


@bites("job-fails", ["Succeeded", "Succeeded"], ["Failed", "Failed"], match="web:1 rake db:migrate")
@bites("job-hangs", ["Succeeded", "Succeeded"], ["Running", "Failed"])
def an_execution(site, image="public.example/web:1"):
    site.make("vnet", "identity", "environment")
    site.put("job", image=image, args=["rake", "db:migrate"])
    site.settle()
    site.start_job()
    seen = []
    for seconds in (599, 2):
        site.wait(seconds)
        seen.append(site.executions()[0]["properties"]["status"])
    return seen


@bites("job-pull-hangs", ["Failed", "Failed"], ["Running", "Failed"])
def an_execution_that_may_not_pull(site):
    return an_execution(site, f"{site.platform.login_server}/web:1")


@bites("job-starts-stale-template", ["2", "2"], ["1", "2"])
def starts_after_an_update(site):
    site.make("vnet", "identity", "environment", "job")
    site.put("job", image="public.example/web:2")
    site.settle()
    for _ in range(2):
        site.start_job()
        site.wait(61)
    return [each["properties"]["template"]["containers"][0]["image"][-1] for each in site.executions()[::-1]]


@bites("executions-lag", (1, 200, 1), (0, 404, 1))
def a_new_execution(site):
    site.make("vnet", "identity", "environment", "job")
    id = site.start_job().body["id"]
    at_once = len(site.executions()), site.call("GET", id).status
    site.wait(10)
    return *at_once, len(site.executions())


@bites("app-starts-slowly", [True, True], [False, True])
def a_revisions_start(site):
    site.make("vnet", "identity", "environment")
    site.put("app")
    seen = []
    for seconds in (150, 10):
        site.wait(seconds)
        seen.append(bool(state(site, "app", "latestReadyRevisionName")))
    return seen


@bites("recheck-bound-hostnames", 200, "InvalidCustomHostNameValidation")
def a_write_after_the_txt_has_gone(site):
    site.go_live()
    site.call("DELETE", f"{site.platform.zone_id}/TXT/asuid.acme")
    return outcome(site.put("app", hostname=HOSTNAME, certificate=site.id("certificate")))


@bites("failed-certificate-sticks", ("Succeeded", "Succeeded"), ("Failed", "Succeeded"))
def retries_of_a_certificate(site):
    site.make("vnet", "identity", "environment", "app")
    site.txt("asuid.acme", state(site, "app", "customDomainVerificationId"))
    site.bind()
    site.settle()
    site.make("certificate")
    site.point_dns()
    site.make("certificate")
    retried = state(site, "certificate")
    site.call("DELETE", site.id("certificate"))
    site.make("certificate")
    return retried, state(site, "certificate")


@bites("negative-dns-cache", (200, 200), ("InvalidCustomHostNameValidation", 200))
def a_hostname_that_was_asked_about_too_early(site):
    site.make("vnet", "identity", "environment", "app")
    site.analyse(HOSTNAME)
    site.point_dns()
    soon = outcome(site.bind())
    site.wait(900)
    return soon, outcome(site.bind())


@bites("analysis-omits-records", True, False)
def an_analysis_lists_the_cname(site):
    site.go_live()
    return "cNameRecords" in site.analyse(HOSTNAME).body


@bites("put-starts-app", "Stopped", "Running")
def a_stopped_app_after_a_write(site):
    site.make("vnet", "identity", "environment", "app")
    site.call("POST", f"{site.id('app')}/stop")
    site.wait(600)
    site.put("app")
    site.wait(600)
    return state(site, "app", "runningStatus")


@bites("stopped-apps-keep-environment", 404, 200)
def an_environment_whose_app_stays_stopped(site):
    site.make("vnet", "identity", "environment", "app")
    site.call("POST", f"{site.id('app')}/stop")
    site.settle()
    return site.get("environment").status


@bites("restore-omits-administrators", (1, 1), (0, 1))
@bites("restored-roles-clash", (1, 1), (0, 0))
def the_administrators_of_a_restored_server_and_after_a_put(site):
    site.make("vnet", "zone", "server", "admin")
    site.wait(3600)
    site.restore(site.now, authConfig=site.body("server")["properties"]["authConfig"])
    site.settle()
    listing = f"{site.id('server')}2/administrators"
    at_first = len(site.call("GET", listing).body["value"])
    site.call("PUT", f"{listing}/{GUID}", site.body("admin"))
    site.settle()
    return at_first, len(site.call("GET", listing).body["value"])


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name not in CONTRARY_READINGS])
def test_the_fault_bites(name):
    story, usually, then, options = STORIES[name]
    faulty = Site()
    faulty.faults.enable(name, **options)
    assert (story(Site()), story(faulty)) == (usually, then)
    assert usually != then


@pytest.mark.parametrize("name", ["foreign-resource", "lock", "tags-overwritten"])
def test_a_stranger_meddles_with_what_exists_and_undoes_it_when_switched_off(site, name):
    before = site.cloud.inventory()
    site.faults.enable(name)
    changed = [id for id, body in site.cloud.inventory().items() if before.get(id) != body]
    assert [id.startswith(site.group) for id in changed] == [True]
    site.faults.disable(name)
    assert site.cloud.inventory() == before


def test_a_stranger_can_be_aimed_at_one_resource(site):
    site.make("identity", "account")
    site.faults.enable("tags-overwritten", match="storageAccounts")
    owners = [
        site.call("GET", id).body["tags"]["owner"]
        for id in (site.group, site.id("identity"), site.id("account"))
    ]
    assert owners == ["us", "us", "stranger"]


def test_what_a_fault_holds_is_pending_and_goes_on_once_it_is_switched_off(site):
    site.faults.enable("deployment-stuck")
    site.deploy("identity")
    assert site.cloud.pending() == [f"end of {site.deployment_id()}"]
    site.faults.clear()
    assert (site.record()["provisioningState"], site.cloud.pending()) == ("Succeeded", [])


def test_a_fault_strikes_where_when_and_as_often_as_it_is_told_and_spares_the_person(site):
    site.faults.enable("server-error", match="ACME", method="get", skip=1, times=2, status=503)
    assert site.cloud.call("GET", site.group).status == 200
    assert site.call("GET", site.platform.zone_id).status == 200
    assert site.put("identity").status == 201
    assert [site.call("GET", site.group).status for _ in range(4)] == [200, 503, 503, 200]
    site.faults.enable("forbidden", lasts=10)
    site.wait(10)
    assert site.call("GET", site.group).status == 200


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("reply-lots", {}, "Did you mean 'reply-lost'"),
        ("lock", {"seconds": 1}, "has no option 'seconds'"),
        ("throttled", {"times": "often"}, "must be a whole number"),
        ("throttled", {"seconds": "nan"}, "must be 0 or more"),
        ("flaky", {"share": 30}, "must be from 0 to 1"),
        ("flaky", {"every": 0}, "must be 1 or more"),
        ("required-tag", {"exempt": "maybe"}, "must be true or false"),
        ("foreign-resource", {"type": "disks"}, "like 'Microsoft.Compute/disks'"),
    ],
)
def test_a_mistyped_fault_is_explained(site, name, options, message):
    with pytest.raises(FaultError, match=message):
        site.faults.enable(name, **options)
    assert site.faults.active() == []
