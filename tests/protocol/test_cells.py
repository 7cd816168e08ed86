"""Shared tenants. The referee treats all that is in a cell as foreign, but for tenants' certificates."""

import functools
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from protocol.desk import Desk, desk_story
from protocol.extended import CACHE_ENV, example, extension_story, offer, variables
from protocol.living import DAY, EXPORT, Living, life_story
from protocol.story import APP, CERTIFICATE, ENVIRONMENT, HOUR, MINUTE, NETWORK, SERVER, brisk_story, story
from protocol.test_audit import findings
from protocol.test_domains import NAME, bound, domain, make_records, reaches, serves
from protocol.test_lost_zone import lose_cluster, lose_records
from protocol.test_purge import finish, purging, retain
from simulation.store import merged
from support.tenantctl import tenant_class
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.cli.plan.classes import of_dropped_cells
from tenant_operator.cli.tenants import parse
from tenant_sandbox.azure import Quotas
from tenant_sandbox.cells import wildcard_certificate

cell_story = functools.partial(brisk_story, cells=1)
managed_story = functools.partial(cell_story, wildcard=False)


def shared(w, number=0):
    return w.cells[number]["shared"]


def edit_cell(w, **ids):
    w.edit_class(placements=[merged(w.cells[0], {"shared": ids})])


def certificates(w):
    return w.existing(CERTIFICATE)


async def leaves_the_cell_as_it_was(w, tenant):
    tenant.edit(deletionPolicy="Delete")
    tenant.delete()
    await tenant.gone()
    await w.stays_as_at_first()
    assert w.cloud.inventory() == w.at_first


@cell_story
async def test_a_shared_tenant_has_its_own_data_and_identity_and_nothing_else(w):
    acme = await w.onboard()
    assert acme.answers and acme.status["environment"]["cell"] == shared(w)
    assert sorted(w.steps()) == ["access", "app", "hostname", "network", "pull", "server", "storage"]
    assert (w.existing(NETWORK), w.existing(ENVIRONMENT), certificates(w)) == ([], [], [])
    assert w.cloud.peek(acme.resource(APP))["properties"]["environmentId"] == shared(w)["environmentId"]
    await w.stays_quiet(HOUR + MINUTE)
    await leaves_the_cell_as_it_was(w, acme)


@pytest.mark.parametrize("drops_tags", [False, True])
@managed_story
async def test_without_a_wildcard_its_certificate_is_in_the_cell_and_goes_with_it(w, drops_tags):
    if drops_tags:
        w.faults.enable("certificate-drops-tags")
    acme = await w.onboard()
    assert acme.answers
    assert certificates(w) == [f"{shared(w)['environmentId']}/managedCertificates/cert-{acme.id}"]
    await w.stays_quiet(HOUR + MINUTE)
    await leaves_the_cell_as_it_was(w, acme)


@managed_story
async def test_a_certificate_that_fails_is_made_again(w):
    w.faults.enable("failed-certificate-sticks")
    w.fail(CERTIFICATE, times=1)
    acme = await w.onboard()
    assert acme.answers and w.deletes() == [f"DELETE managedCertificates/cert-{acme.id}"]


@managed_story
async def test_one_that_never_comes_fails_the_onboarding_and_leaves_nothing(w):
    w.fail(CERTIFICATE)
    acme = w.apply()
    await acme.stalls("PollingDeadlineExceeded", "cert-", "has been deleted")
    await w.stays_as_at_first()


@managed_story
async def test_a_certificate_with_our_name_and_another_subject_is_not_ours(w):
    other, acme = await w.onboard("other"), w.apply(onFailure="Keep")
    await acme.deploying("server")
    theirs = other.resource(APP)
    ingress = {"customDomains": [{"name": f"other.{w.platform.zone_name}", "bindingType": "Disabled"}]}
    other.edit(paused=True)
    w.portal("PATCH", theirs, {"properties": {"configuration": {"ingress": ingress}}})
    await w.wait(5)
    await w.remove(certificates(w)[0])
    namesake = f"{shared(w)['environmentId']}/managedCertificates/cert-{acme.id}"
    subject = {"subjectName": f"other.{w.platform.zone_name}", "domainControlValidation": "CNAME"}
    w.portal("PUT", namesake, {"location": "westeurope", "properties": subject})
    await acme.needs_intervention("OwnershipUncertain", namesake)
    acme.delete()
    await w.wait(HOUR)
    assert acme.exists and w.cloud.peek(namesake) and w.deletes() == []


@desk_story(cells=1)
async def test_two_whole_products_share_a_cell_and_one_leaves(w):
    stays = await Desk.onboard(w, "stays")
    w.at_first = w.cloud.inventory()
    desk = await bound(Desk.apply(w, domains=[NAME]))
    desk.run_image("2")
    await desk.ready()
    assert serves(desk) and desk.images == ["2"] * 3 and stays.images == ["1"] * 3
    desk.edit(deletionPolicy="Delete")
    desk.delete()
    await desk.gone()
    assert certificates(w) == [] and stays.answers


@cell_story
async def test_a_domain_moves_to_a_neighbour_once_the_first_tenant_has_given_it_up(w):
    acme, bolt = await bound(w.apply(domains=[NAME])), await w.onboard("bolt", domains=[NAME])
    await reaches(bolt, "WaitingForRecords")
    make_records(bolt)
    await w.wait(HOUR)
    assert "Take it away there first" in domain(bolt)["message"] and domain(acme)["state"] == "Unverified"
    acme.edit(domains=None)
    await reaches(bolt, "Bound")
    await w.wait(10)
    assert serves(bolt)


@cell_story
async def test_a_cleanup_with_no_status_finds_a_domains_certificate_in_the_cell(w):
    acme = await bound(w.apply(domains=[NAME]))
    acme.delete()
    await acme.gone()
    assert len(certificates(w)) == 1
    await finish(w, purging(w))
    assert certificates(w) == [] and w.existing(SERVER) == []


@managed_story
async def test_a_purge_leaves_the_cell_as_it_was(w):
    await retain(w)
    await finish(w, purging(w))
    assert w.cloud.inventory() == w.at_first


@extension_story(cells=1)
async def test_an_extension_uses_the_cells_private_zone(w):
    offer(w, example("cache"), "cache", env=CACHE_ENV)
    first = await w.onboard("first")
    w.at_first = w.cloud.inventory()
    second = await w.onboard("second")
    assert variables(first)["REDIS_HOST"] != variables(second)["REDIS_HOST"]
    assert w.existing("Microsoft.Network/privateDnsZones") == []
    await leaves_the_cell_as_it_was(w, second)


@life_story(cells=1)
async def test_it_is_suspended_resumed_exported_and_erased(w):
    acme = await Living.onboard(w, app=EXPORT)
    acme.save("row")
    await acme.become("Suspended")
    await acme.become("Active")
    assert acme.rows == ["row"]
    acme.edit(state="Offboarded", offboarding={"eraseAfter": "1h"})
    await w.until(lambda: acme.exports)
    await acme.reaches("Erased", within=DAY)
    assert w.cloud.inventory() == w.at_first


@life_story(cells=1)
async def test_a_resumption_never_discards_the_cells_certificate(w):
    acme, id = await Living.onboard(w), shared(w)["certificateId"]

    def upload(days):
        value = wildcard_certificate(
            w.platform.zone_name, datetime.fromtimestamp(w.cloud.world.time.now, UTC), days
        )
        w.portal("PUT", id, {"location": "westeurope", "properties": {"value": value}})

    await acme.become("Suspended")
    upload(days=0)
    mark = w.mark()
    acme.edit(state="Active")
    await w.wait(10 * MINUTE)
    upload(days=90)
    await acme.ready()
    assert acme.answers and w.writes(mark, match="/containerApps/ca-") == [f"POST {acme.app()['name']}/start"]


@cell_story(cells=2, room=2)
async def test_cells_in_one_subscription_are_counted_apart_and_apart_from_dedicated_tenants(w):
    own = {
        "name": "own",
        "subscriptionId": w.platform.subscriptions[0],
        "location": "westeurope",
        "maxTenants": 1,
    }
    w.edit_class(placements=[*w.cells, own])
    tenants = [w.apply(f"t{n}") for n in range(4)] + [w.apply("alone", isolation="Dedicated")]
    await w.until(lambda: all(each.holds("Ready") for each in tenants))
    placed = sorted(each.status["environment"]["placement"] for each in tenants)
    assert placed == ["cell-1", "cell-1", "cell-2", "cell-2", "own"]
    await w.apply("fifth").stalls("NoCapacity", "no cell with room")
    await w.apply("second", isolation=None).stalls("NoCapacity", "no placement with room")
    await w.until(lambda: w.store.classes["default"]["status"]["used"] == 5)


@pytest.mark.parametrize("cells", [0, 1])
def test_a_tenant_takes_no_placement_of_the_other_kind(cells):
    @brisk_story(cells=cells)
    async def told(w):
        acme = w.apply(isolation="Dedicated" if cells else "Shared")
        await acme.stalls("NoCapacity", f"set spec.isolation to {'Shared' if cells else 'Dedicated'}")
        assert w.writes() == []

    told()


WRONG = {
    "environmentId": (lambda ids: ids["environmentId"] + "x", "there is no"),
    "databaseSubnetId": (
        lambda ids: ids["endpointSubnetId"],
        "must be delegated to Microsoft.DBforPostgreSQL",
    ),
    "endpointSubnetId": (lambda ids: ids["endpointSubnetId"] + "x", "has no subnet"),
    "databaseZoneId": (lambda ids: ids["blobZoneId"], "lacks postgres.database"),
    "blobZoneId": (lambda ids: ids["blobZoneId"].replace("/cell-1/", "/platform/"), "there is no"),
    "certificateId": (lambda ids: ids["certificateId"] + "x", "there is no"),
}


@pytest.mark.parametrize("field", WRONG)
@cell_story
async def test_a_wrong_id_is_named_before_anything_is_made(w, field):
    edit_cell(w, **{field: WRONG[field][0](shared(w))})
    acme = w.apply()
    await acme.stalls("PlacementUnusable", "cell-1", WRONG[field][1])
    assert w.writes() == []
    edit_cell(w)
    await acme.ready()


@cell_story(cells=2)
async def test_a_cell_that_cannot_be_used_is_passed_over(w):
    w.edit_class(placements=[merged(w.cells[0], {"location": "northeurope"}), w.cells[1]])
    assert (await w.onboard()).status["environment"]["placement"] == "cell-2"


@cell_story(cells=2)
async def test_the_class_and_plan_say_when_an_occupied_cell_leaves_the_class(w):
    def unlisted():
        return w.store.classes["default"]["status"].get("inUnlistedCells")

    def warnings(placements):
        body = tenant_class("default", w.class_spec | {"placements": placements})
        entry = SimpleNamespace(name="default", klass=lambda: TenantClassSpec.model_validate(body["spec"]))
        return of_dropped_cells(entry, [parse(each) for each in w.store.tenants.values()])

    w.edit_class(placements=w.cells[:1])
    await w.onboard()
    swapped = [w.cells[1] | {"name": "cell-1"}]
    assert (unlisted(), warnings(w.cells)) == (None, [])
    assert f"the cell of 1 Tenant, {shared(w)['environmentId']}" in warnings(swapped)[0]
    w.edit_class(placements=swapped)
    await w.until(lambda: unlisted() == 1)
    w.edit_class(placements=w.cells)
    await w.until(lambda: unlisted() is None)


@brisk_story
async def test_a_security_group_that_is_missing_is_named_before_anything_is_made(w):
    platform, own = w.platform.zone_id.partition("/providers/")[0], w.class_spec["placements"][0]
    id = f"{platform}/providers/Microsoft.Network/networkSecurityGroups/typo"
    w.edit_class(placements=[own | {"networkSecurityGroupId": id}])
    acme = w.apply()
    await acme.stalls("PlacementUnusable", "networkSecurityGroupId", "does not exist")
    assert w.writes() == []
    w.edit_class(placements=[own])
    await acme.ready()


@cell_story(cells=2)
async def test_a_tenant_keeps_its_cell_whatever_becomes_of_the_class(w):
    w.edit_class(placements=w.cells[:1])
    acme = await w.onboard()
    w.edit_class(placements=[w.cells[1] | {"name": "cell-1"}])
    acme.set_status(None)
    await w.remove(acme_app := w.existing(APP)[0])
    await w.until(lambda: w.cloud.peek(acme_app) and acme.answers)
    assert w.cloud.peek(acme_app)["properties"]["environmentId"] == shared(w)["environmentId"]
    w.store.delete_class("default")
    await leaves_the_cell_as_it_was(w, acme)


@managed_story(cells=2)
async def test_after_the_zone_and_the_cluster_are_lost_its_cell_is_found_again(w):
    w.edit_class(placements=w.cells[1:])
    await w.onboard()
    w.edit_class(placements=w.cells[:1])
    lose_cluster(w)
    lose_records(w)
    mark, heir = w.mark(), w.apply(isolation="Dedicated")
    await heir.needs_intervention("OwnershipUncertain", "customer data")
    heir.follow_advice("adopt")
    await w.until(lambda: "Put that placement back" in heir.message)
    w.edit_class(placements=w.cells)
    await w.until(lambda: 'spec.isolation to "Shared"' in heir.message)
    heir.edit(isolation="Shared")
    await heir.ready()
    assert (heir.status["environment"]["cell"], heir.answers, w.deployments(mark)) == (shared(w, 1), True, [])
    await leaves_the_cell_as_it_was(w, heir)


@managed_story
async def test_audit_finds_a_certificate_that_has_outlived_its_tenant(w):
    acme = await w.onboard()
    assert await findings(w) == []
    group = acme.group
    lose_cluster(w)
    lose_records(w)
    await w.remove(group)
    assert [e.resource for e in await findings(w) if e.kind == "OrphanCertificate"] == certificates(w) != []


@cell_story(quotas=Quotas(environment_cores=2))
async def test_a_cell_that_is_out_of_cores_fails_only_the_newcomer(w):
    first = await w.onboard("first", app={"cpu": "1"})
    w.at_first = w.cloud.inventory()
    await w.apply(app={"cpu": "2"}).stalls("ProvisioningFailed", "no consumption cores left")
    assert first.answers and w.leftovers() == []


@story(cells=1)
async def test_servers_that_collide_in_the_subnet_are_sent_again(w):
    tenants = [w.apply(f"t{n}") for n in range(3)]
    await w.until(lambda: all(each.holds("Ready") for each in tenants))
    assert w.steps().count("server") > 3


@brisk_story
async def test_a_placement_gives_every_subnet_the_group_and_the_table_that_a_policy_demands(w):
    platform = f"{w.platform.zone_id.partition('/providers/')[0]}/providers/Microsoft.Network"
    named = {kind: f"{platform}/{kind}s/standard" for kind in ("networkSecurityGroup", "routeTable")}
    for id in named.values():
        w.portal("PUT", id, {"location": "westeurope"})
    await w.wait(MINUTE)
    w.at_first = w.cloud.inventory()
    w.faults.enable("subnet-needs-nsg")
    acme = w.apply(onFailure="Keep", deletionPolicy="Delete")
    await acme.stalls("PolicyDenied")
    w.edit_class(placements=[w.class_spec["placements"][0] | {f"{kind}Id": id for kind, id in named.items()}])
    acme.annotate("retry", "1")
    await acme.ready()
    subnets = w.cloud.peek(acme.resource(NETWORK))["properties"]["subnets"]
    assert [{kind: each["properties"][kind]["id"] for kind in named} for each in subnets] == [named] * 3
    acme.delete()
    await acme.gone()
    assert w.cloud.inventory() == w.at_first


@managed_story(klass={"updates": {"window": {"days": ["Sun"]}}})
async def test_the_records_are_repaired_on_a_new_cluster_while_an_update_is_held(w):
    await w.onboard()
    lose_cluster(w)
    w.portal("DELETE", alias := w.record("CNAME", "acme"))
    heir = w.apply(database={"backupRetentionDays": 21}, app={"image": w.image("2")})
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    await w.until(lambda: w.cloud.peek(alias) and heir.answers, within=HOUR, every=30)
    await heir.reaches("WaitingForWindow")
    assert heir.image == w.image("1")
