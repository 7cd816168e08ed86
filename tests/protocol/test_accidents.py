"""Things deleted by mistake or in the wrong order, and the brakes: policies, the cap and pause."""

import pytest

from protocol.manifests import from_secret
from protocol.story import ACCOUNT, APP, HOUR, MINUTE, NETWORK, SERVER, STEPS, brisk_story, story


@pytest.mark.parametrize(
    ("policy", "served", "kept"),
    [
        ("RetainIfServed", False, False),
        ("RetainIfServed", True, True),
        ("Retain", False, True),
        ("Retain", True, True),
        ("Delete", False, False),
        ("Delete", True, False),
    ],
)
@brisk_story
async def test_the_deletion_policy_says_what_stays(w, policy, served, kept):
    acme = w.apply(deletionPolicy=policy)
    await (acme.ready() if served else acme.deploying("server"))
    mark = w.mark()
    acme.delete()
    await acme.gone()
    assert (bool(w.leftovers()), not w.writes(mark), bool(acme.events("Retained"))) == (kept, kept, kept)


@story
async def test_a_status_that_says_deleting_deletes_nothing_without_the_seal(w):
    acme = await w.onboard(deletionPolicy="Retain")
    mark = w.mark()
    cleanup = {"step": "Draining", "environmentId": acme.id, "startedAt": "2027-01-04T09:00:00Z"}
    acme.set_status(acme.status | {"cleanup": cleanup})
    await w.wait(HOUR)
    assert w.writes(mark) == [] and acme.answers and acme.holds("Ready")


@story
async def test_deleting_the_crd_writes_nothing_to_azure(w):
    tenants = [await w.onboard(deletionPolicy="Delete"), w.apply("young")]
    await tenants[1].deploying("server")
    mark, w.store.crd_is_going = w.mark(), True
    for tenant in tenants:
        tenant.delete()
    await w.until(lambda: not w.store.tenants, within=MINUTE)
    assert w.writes(mark) == []


@story
async def test_an_operator_that_is_away_for_a_day_comes_back_to_write_nothing(w):
    await w.onboard()
    w.operator.kill()
    await w.wait(24 * HOUR)
    w.restart()
    await w.stays_quiet()


@story
async def test_a_cleanup_needs_neither_the_class_nor_the_namespaces_secrets_nor_the_status(w):
    w.store.secrets["default", "app"] = {"key": b"s3cret"}
    acme = await w.onboard(deletionPolicy="Delete", app={"env": [from_secret()]})
    acme.run_image("2")
    await acme.deploying("app")
    w.store.delete_class("default")
    w.store.secrets.clear()
    w.store.config_maps.clear()
    acme.delete()
    acme.set_status(None)
    await acme.gone()
    await w.stays_as_at_first()


@brisk_story
async def test_a_deleted_class_disturbs_no_ready_tenant_and_holds_its_updates(w):
    acme = await w.onboard()
    w.store.delete_class("default")
    await w.stays_quiet()
    w.restart()
    await w.stays_quiet()
    acme.run_image("2")
    await acme.stalls("ClassNotFound", "TenantClass default")
    w.edit_class()
    await acme.ready()


@pytest.mark.long
@story(klass={"cleanup": {"maxConcurrent": 2}})
async def test_teardowns_are_capped_across_a_restart_and_those_waiting_can_be_saved(w):
    tenants = [w.apply(f"t{n}", deletionPolicy="Delete") for n in range(5)]
    await w.until(lambda: all(each.holds("Ready") for each in tenants))
    for tenant in tenants:
        tenant.delete()
    await w.wait(5 * MINUTE)
    w.restart()
    await w.wait(5 * MINUTE)
    saved, *waiting = [each for each in tenants if each.reason == "TeardownQueued"]
    assert len(waiting) == 2 and all(each.answers and "sealed" not in each.claim for each in waiting)
    saved.says("deletionPolicy to Retain")
    server = saved.resource(SERVER)
    saved.edit(deletionPolicy="Retain")
    while w.store.tenants:
        assert sum("sealed" in each.claim for each in tenants if each.exists) <= 2
        await w.wait(MINUTE)
    assert w.existing(SERVER) == [server]


@pytest.mark.long
@brisk_story(room=100)
async def test_of_100_served_tenants_deleted_at_once_only_a_few_go_before_a_person_steps_in(w):
    tenants = [w.apply(f"t{n}", **({"deletionPolicy": "Delete"} if n % 2 else {})) for n in range(100)]
    await w.until(lambda: all(each.holds("Ready") for each in tenants))
    for tenant in tenants:
        tenant.delete()
    await w.wait(10)
    assert [each for each in tenants if each.exists] == tenants[1::2]
    waiting = [each for each in tenants[1::2] if each.reason == "TeardownQueued"]
    assert len(waiting) == 45
    for tenant in waiting:
        tenant.edit(deletionPolicy="Retain")
    await w.until(lambda: not w.store.tenants)
    assert len(w.existing(SERVER)) == len(w.existing(ACCOUNT)) == 95


@story(klass={"cleanup": {"maxConcurrent": 1}})
async def test_the_cap_does_not_hold_the_cleanup_of_a_tenant_that_never_served(w):
    old, young = await w.onboard(deletionPolicy="Delete"), w.apply("young")
    w.faults.enable("stuck-environment")
    old.delete()
    await young.deploying("server")
    young.delete()
    await young.gone()
    assert old.exists


@brisk_story
async def test_a_change_of_policy_after_the_seal_does_not_leave_half_an_environment(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await w.until(lambda: not w.existing(APP))
    acme.edit(deletionPolicy="Retain")
    await acme.gone()
    assert w.leftovers() == []


@brisk_story
async def test_a_subnet_that_stays_in_use_is_named_and_the_order_is_kept(w):
    acme = await w.onboard(deletionPolicy="Delete")
    w.faults.enable("lingering-subnet")
    acme.delete()
    await acme.needs_intervention("DeleteBlocked", "virtualNetworks/vnet-", "InUseSubnet", "subnets/")
    assert w.existing(NETWORK) and f"DELETE resourceGroups/rg-acme-{acme.id}" not in w.deletes()
    await w.wait(HOUR)
    assert len(acme.events("DeleteBlocked")) == 1
    w.faults.clear()
    await acme.gone()
    assert w.leftovers() == []


@brisk_story
async def test_a_teardown_goes_in_reverse(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await acme.gone()
    order = ["/CNAME/", "/asuid.", "/containerApps/", "/cert-", "/managedEnvironments/", "/psql-", "/vnet-"]
    deletes = [each.path for each in w.requests(method="DELETE")]
    firsts = [
        next(n for n, path in enumerate(deletes) if part in "/" + "/".join(path.split("/")[-2:]))
        for part in order
    ]
    assert firsts == sorted(firsts)
    assert [write.split("/")[0] for write in w.deletes()[-3:]] == [
        "DELETE resourceGroups",
        "DELETE roleAssignments",
        "DELETE TXT",
    ]


@story
async def test_a_tenant_that_is_created_paused_makes_nothing(w):
    acme = w.apply(paused=True)
    await acme.reaches("Paused")
    acme.delete()
    assert not acme.exists and w.writes() == []


@story
async def test_a_pause_outlasts_the_deadline_and_unpausing_starts_a_new_one(w):
    acme = w.apply()
    w.faults.enable("server-busy")
    await acme.deploying("storage")
    acme.edit(paused=True)
    mark = w.mark()
    await w.wait(2 * HOUR)
    assert w.writes(mark) == [] and acme.reason == "Paused" and not acme.holds("Stalled")
    acme.edit(paused=False)
    await w.wait(10 * MINUTE)
    w.faults.clear()
    await acme.ready()
    assert w.deletes() == []


@brisk_story
async def test_a_paused_tenant_serves_on_but_is_neither_updated_nor_repaired_nor_deleted(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.edit(paused=True)
    mark = w.mark()
    w.portal("PATCH", acme.resource(ACCOUNT), {"properties": {"publicNetworkAccess": "Enabled"}})
    await w.wait(HOUR)
    acme.run_image("2")
    await w.wait(HOUR)
    assert not acme.holds("Ready")
    acme.delete()
    await w.wait(3 * HOUR)
    assert w.writes(mark) == [] and acme.answers and acme.reason == "Paused"
    acme.edit(paused=False)
    await acme.gone()
    assert w.steps() == STEPS and w.leftovers() == [] and acme.events("DeleteBlocked") == []


@brisk_story
async def test_a_pause_stops_a_teardown_and_does_not_use_up_its_deadline(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await w.until(lambda: not w.existing(APP))
    acme.edit(paused=True)
    mark = w.mark()
    await w.wait(3 * HOUR)
    assert w.writes(mark) == []
    acme.edit(paused=False)
    await acme.gone()
    assert acme.events("DeleteBlocked") == []


@brisk_story
async def test_a_finalizer_that_a_replace_has_dropped_is_put_back(w):
    acme = await w.onboard()
    before = {key: acme.body["metadata"][key] for key in ("finalizers", "annotations")}
    w.store.patch("acme", metadata=dict.fromkeys(before))
    await w.wait(1)
    assert before.items() <= acme.body["metadata"].items()
