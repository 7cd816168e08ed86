"""The zone and the cluster are both lost, and only the resource groups say what there was."""

import pytest

from protocol.story import HOUR, MINUTE, SERVER, brisk_story

GROUPS = "/resourcegroups"


def lose_records(w, subdomain="acme"):
    for kind, name in (("TXT", f"_tenant.{subdomain}"), ("CNAME", subdomain), ("TXT", f"asuid.{subdomain}")):
        w.portal("DELETE", w.record(kind, name))


def lose_cluster(w):
    w.operator.kill()
    w.store = w.new_cluster(f"cluster{len(w.stores)}")
    w.operator = w.start()


async def disaster(w, **fields):
    acme = await w.onboard(**fields)
    lose_cluster(w)
    lose_records(w)
    return acme.id


def listings(w, since=0):
    return [each for each in w.requests(since, "GET") if each.path.lower().endswith(GROUPS)]


@pytest.mark.parametrize("closed", [False, True], ids=["open placement", "closed placement"])
@brisk_story(subscriptions=2)
async def test_a_tenant_applied_again_finds_its_group_and_adopts_it(w, closed):
    acme = await w.onboard()
    environment, server = acme.id, acme.resource(SERVER)
    first, second = w.class_spec["placements"]
    w.edit_class(placements=[second, first | {"maxTenants": 0 if closed else 50}])
    lose_cluster(w)
    lose_records(w)
    mark = w.mark()
    heir = w.apply()
    await heir.needs_intervention("OwnershipUncertain", f"rg-acme-{environment}", "customer data")
    await w.stays_quiet()
    hold = heir.status["hold"]
    assert (hold["adopt"], hold["adoption"]["deploys"], w.writes(mark)) == (f"{environment}:1", [], [])
    heir.follow_advice("adopt")
    await heir.ready()
    assert (heir.id, w.existing(SERVER), heir.answers) == (environment, [server], True)
    assert w.deployments(mark) == []


@brisk_story
async def test_a_person_can_ask_for_a_new_environment_and_the_old_one_is_left_alone(w):
    environment = await disaster(w)
    mark = w.mark()
    heir = w.apply(deletionPolicy="Delete")
    await heir.needs_intervention("OwnershipUncertain")
    assert heir.status["hold"]["abandon"] == environment
    heir.follow_advice("abandon")
    await heir.ready()
    assert heir.id != environment and len(w.existing(SERVER)) == 2
    heir.delete()
    await heir.gone()
    assert w.writes(mark, match=environment) == []


@brisk_story
async def test_of_two_groups_neither_is_offered_to_a_sweep(w):
    first = await disaster(w)
    second = await disaster(w, metadata={"annotations": {"tenantoperator.io/abandon": first}})
    heir = w.apply()
    await heir.needs_intervention("OwnershipUncertain", first, second)
    assert "adopt" not in heir.status["hold"]
    heir.annotate("adopt", f"{first}:1")
    await heir.ready()
    assert heir.id == first


@brisk_story
async def test_a_group_that_is_newer_than_the_shared_listing_is_found(w):
    w.faults.enable("stale-lists", type="Microsoft.Resources/resourceGroups", seconds=10 * HOUR)
    acme = await w.onboard()
    environment = acme.id
    acme.delete()
    await acme.gone()
    lose_records(w)
    await w.apply().needs_intervention("OwnershipUncertain", environment)


@brisk_story
async def test_a_group_whose_cleanup_has_finished_is_no_obstacle_though_it_is_still_listed(w):
    acme = await w.onboard(deletionPolicy="Delete")
    await w.wait(10 * MINUTE)
    acme.delete()
    await acme.cleanup_reaches("Deleting")
    w.apply("other")
    await acme.gone()
    again = await w.onboard()
    assert again.events("OwnershipUncertain") == []


@brisk_story
async def test_an_empty_group_is_no_obstacle(w):
    tags = {"environment": "zzzz1111", "namespace": "default", "name": "acme"}
    body = {"location": "westeurope", "tags": {f"tenantoperator-{key}": each for key, each in tags.items()}}
    w.portal("PUT", f"/subscriptions/{w.platform.subscriptions[0]}/resourceGroups/rg-acme-zzzz1111", body)
    await w.onboard()


@pytest.mark.parametrize(
    "who", [{"namespace": "elsewhere"}, {"name": "other", "subdomain": "acme"}, {"subdomain": "shop"}]
)
@brisk_story
async def test_a_group_of_another_tenant_or_subdomain_is_not_offered(w, who):
    environment = await disaster(w)
    assert (await w.onboard(**who)).id != environment


@brisk_story(zones=2)
async def test_a_namesake_in_another_zone_is_not_offered(w):
    production = await w.onboard()
    w.class_spec = w.class_spec | {"dnsZoneId": w.platform.zone_ids[1]}
    staging = w.new_cluster("staging")
    w.start(staging)
    assert (await w.onboard(store=staging)).id != production.id


@brisk_story(subscriptions=3)
async def test_a_burst_lists_each_subscription_once(w):
    tenants = [w.apply(f"t{n}") for n in range(12)]
    await w.until(lambda: all(each.holds("Ready") for each in tenants), every=15)
    assert len(listings(w)) == 3


@brisk_story(subscriptions=3)
async def test_a_subscription_that_cannot_be_searched_holds_new_claims_in_a_zone_that_may_be_new(w):
    w.edit_class(placements=w.class_spec["placements"][1:])
    tenants = [await w.onboard(), await w.onboard("other")]
    environment, hidden = tenants[0].id, tenants[0].status["environment"]["subscriptionId"]
    lose_cluster(w)
    lose_records(w)
    lose_records(w, "other")
    w.faults.enable("forbidden", match=hidden)
    other = w.apply("other")
    await other.needs_intervention("OwnershipUncertain")
    other.follow_advice("adopt")
    await other.ready()
    await w.wait(10 * MINUTE)
    acme = w.apply()
    await acme.stalls("AccessDenied", hidden, "close it")
    await w.stays_quiet()
    w.faults.clear()
    await acme.needs_intervention("OwnershipUncertain", environment)
    assert len(w.existing(SERVER)) == 2


@pytest.mark.parametrize("fault", ["forbidden", "server-error"])
@brisk_story(subscriptions=3)
async def test_one_subscriptions_trouble_stops_no_onboarding_in_a_zone_that_is_in_use(w, fault):
    _, good, bad = w.class_spec["placements"]
    w.edit_class(placements=[good, bad | {"location": "northeurope"}])
    await w.onboard(location="westeurope")
    await w.wait(HOUR)
    w.faults.enable(fault, match=bad["subscriptionId"])
    mark = w.mark()
    tenants = [w.apply(f"t{n}", location="westeurope") for n in range(10)]
    await w.until(lambda: all(each.holds("Ready") for each in tenants), every=15)
    assert len(listings(w, mark)) < len(tenants)


@brisk_story
async def test_a_claim_that_is_lost_after_the_cleanup_has_taken_the_identity_leaves_no_role_behind(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await w.until(
        lambda: not w.existing("Microsoft.ManagedIdentity/userAssignedIdentities", acme.group), every=1
    )
    w.portal("DELETE", w.record("TXT", "_tenant.acme"))
    await acme.needs_intervention("OwnershipUncertain")
    acme.follow_advice("adopt")
    await acme.gone()
    assert w.leftovers() == []
