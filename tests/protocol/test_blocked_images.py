"""A class remembers an image that has failed, whatever becomes of the Tenant that it failed on."""

import pytest

from protocol.fleets import all_ready, blocked, canary_fails, class_status, fleet, policy, unblock, waits_for
from protocol.story import APP, HOUR, MINUTE, brisk_story
from tenant_operator.cluster.port import ClusterError

WAYS_OUT = {
    "paused": lambda canary: canary.edit(paused=True),
    "deleted": lambda canary: canary.delete(),
    "reverted": lambda canary: canary.run_image("1"),
    "wiped": lambda canary: canary.set_status(None),
}


def never_sent(w, tenant):
    return w.steps(match=tenant.group).count("app") == 1


def refuse_class_writes(w):
    async def refuse(*arguments):
        raise ClusterError("the API server is unwell")

    w.store.write_class_status = refuse


@pytest.mark.long
@pytest.mark.parametrize("how", WAYS_OUT)
@brisk_story(klass=policy())
async def test_a_failed_image_stays_blocked_whatever_is_done_to_the_canary(w, how):
    canary, last = await canary_fails(w, None)
    WAYS_OUT[how](canary)
    await w.wait(20 * MINUTE)
    w.restart()
    await w.wait(20 * MINUTE)
    assert blocked(w) == ["bad"] and never_sent(w, last)
    assert (last.reason, waits_for(last)) == ("WaitingForRollout", "BlockedImage")
    last.says("default/t0 has failed", f"tenantctl rollout unblock {w.image('bad')} --class default")
    classes = dict(w.store.classes)
    await w.stays_quiet()
    assert w.store.classes == classes


@pytest.mark.long
@pytest.mark.parametrize("how", WAYS_OUT)
@brisk_story(klass=policy())
async def test_nothing_slips_through_while_the_class_cannot_store_the_block(w, how):
    refuse_class_writes(w)
    canary, last = await canary_fails(w, None)
    WAYS_OUT[how](canary)
    await w.wait(20 * MINUTE)
    assert blocked(w) == [] and never_sent(w, last)
    assert how != "reverted" or canary.holds("Ready")
    del w.store.write_class_status
    await w.until(lambda: blocked(w) == ["bad"], within=3 * MINUTE)


@pytest.mark.parametrize("how", ["deleted", "reverted"])
@brisk_story(klass=policy())
async def test_the_canarys_failure_is_not_erased_before_the_class_has_stored_it(w, how):
    refuse_class_writes(w)
    canary, last = await canary_fails(w, None)
    w.operator.kill()
    WAYS_OUT[how](canary)
    w.restart()
    await w.wait(MINUTE)
    del w.store.write_class_status
    w.restart()
    await w.wait(20 * MINUTE)
    assert blocked(w) == ["bad"] and never_sent(w, last)


@brisk_story(klass=policy())
async def test_a_success_lifts_the_block_for_good(w):
    canary, last = await canary_fails(w, None)
    w.faults.disable("image-pull-fails")
    canary.annotate("retry", "1")
    await all_ready(w, [canary, last])
    w.restart()
    await w.wait(MINUTE)
    assert blocked(w) == [] and last.image == w.image("bad")


@brisk_story(klass=policy())
async def test_the_canary_may_try_its_image_again_with_other_settings(w):
    canary, last = await canary_fails(w, None)
    w.faults.disable("image-pull-fails")
    canary.edit(app={"env": [{"name": "LACKED", "value": "1"}]})
    await all_ready(w, [canary, last])


@brisk_story(klass=policy())
async def test_settings_that_had_failed_before_an_image_came_do_not_count_against_it(w):
    broken, other = await fleet(w, None, None)
    w.fail(APP, match=broken.id)
    broken.edit(app={"maxReplicas": 5})
    await broken.stalls("ProvisioningFailed")
    broken.run_image("2")
    await broken.stalls("ProvisioningFailed")
    other.run_image("2")
    await other.ready()
    assert blocked(w) == [] and other.image == w.image("2") and w.steps(match=broken.group).count("app") == 3


@brisk_story(klass=policy())
async def test_a_new_tenant_is_not_held_by_a_block_and_does_not_lift_it(w):
    canary, last = await canary_fails(w, None)
    canary.delete()
    w.faults.disable("image-pull-fails")
    await w.onboard("new", app={"image": w.image("bad")})
    await w.wait(5 * MINUTE)
    assert blocked(w) == ["bad"] and never_sent(w, last)


@brisk_story(klass=policy())
async def test_a_person_lifts_a_block_once_and_only_a_new_failure_brings_it_back(w):
    canary, last = await canary_fails(w, None)
    canary.edit(paused=True)
    last.edit(paused=True)
    unblock(w, f"{w.image('bad')} 1")
    await w.wait(10)
    w.restart()
    await w.wait(5 * MINUTE)
    assert blocked(w) == [] and "Lifted the block" in class_status(w)["unblock"]["outcome"]
    last.edit(paused=False)
    await last.stalls("ProvisioningFailed")
    w.restart()
    await w.wait(5 * MINUTE)
    assert [each["tenant"] for each in class_status(w)["blockedImages"]] == ["default/t1"]


@pytest.mark.parametrize("value", ["app:other 1", ",", "x" * 5000], ids=["another", "no image", "long"])
@brisk_story(klass=policy())
async def test_an_unblock_that_names_no_blocked_image_says_so(w, value):
    await canary_fails(w)
    unblock(w, value)
    await w.wait(10)
    outcome = class_status(w)["unblock"]["outcome"]
    assert blocked(w) == ["bad"] and "Not blocked" in outcome and len(outcome) <= 1024


@brisk_story(klass=policy())
async def test_a_class_that_is_made_again_keeps_its_blocks_and_ignores_a_copied_unblock(w):
    canary, last = await canary_fails(w, None)
    canary.delete()
    await canary.gone()
    w.store.delete_class("default")
    w.store.put_class("default", w.class_spec)
    unblock(w, f"{w.image('bad')} old")
    await w.wait(10 * MINUTE)
    assert blocked(w) == ["bad"] and never_sent(w, last)


@brisk_story(klass=policy())
async def test_a_fix_that_carries_a_blocked_image_waits_and_another_does_not(w):
    canary, toy = await fleet(w, "canary", None)
    for tenant, tag in ((toy, "typo"), (canary, "bad")):
        w.faults.enable("image-pull-fails", match=f"app:{tag}")
        tenant.run_image(tag)
        await tenant.stalls("ProvisioningFailed")
    mark = w.mark()
    toy.run_image("bad")
    await w.wait(HOUR)
    assert waits_for(toy) == "BlockedImage" and w.steps(mark) == []
    toy.run_image("2")
    await toy.ready(within=2 * MINUTE)


@pytest.mark.long
@pytest.mark.parametrize("how", ["paused", "deleted", "reverted"])
@brisk_story(klass=policy(soak="30m"))
async def test_an_image_that_finished_and_then_went_down_is_blocked(w, how):
    canary, last = tenants = await fleet(w, "canary", None)
    for tenant in tenants:
        tenant.run_image("2")
    await canary.ready()
    w.faults.enable("app-unavailable", match="app:2")
    await w.until(lambda: canary.status["probe"]["misses"])
    WAYS_OUT[how](canary)
    await w.wait(MINUTE)
    w.restart()
    await w.wait(2 * HOUR)
    assert blocked(w) == ["2"] and never_sent(w, last)
    last.says("default/t0 has missed a probe", "tenantctl rollout unblock")


@brisk_story(klass=policy(soak="30m"))
async def test_a_canary_that_comes_back_lifts_its_block(w):
    canary, last = tenants = await fleet(w, "canary", None)
    for tenant in tenants:
        tenant.run_image("2")
    await canary.ready()
    w.faults.enable("app-unavailable", match="app:2")
    await w.until(lambda: blocked(w))
    w.faults.disable("app-unavailable")
    await last.ready(within=HOUR)
    assert blocked(w) == []


@brisk_story(klass=policy(soak="5m"))
async def test_an_outage_long_after_a_rollout_and_a_failed_repair_block_nothing(w):
    [canary] = await fleet(w, "canary")
    canary.run_image("2")
    await canary.ready()
    await w.wait(HOUR)
    w.fail(APP, match=canary.id)
    await w.remove(canary.resource(APP))
    await canary.stalls("ProvisioningFailed")
    await w.wait(HOUR)
    assert blocked(w) == []


@brisk_story(klass=policy(window={"days": ["Sun"]}))
async def test_an_image_that_fails_after_a_held_edit_has_replaced_its_update_is_blocked(w):
    [canary] = await fleet(w, "canary")
    w.faults.enable("image-pull-fails", match="app:bad")
    canary.run_image("bad")
    await canary.deploying("app")
    mark = w.mark()
    canary.edit(database={"backupRetentionDays": 9})
    await w.until(lambda: waits_for(canary) == "Window")
    await w.wait(2 * HOUR)
    assert blocked(w) == ["bad"] and "server" not in w.steps(mark)


@pytest.mark.long
@brisk_story(klass=policy())
async def test_the_list_is_bounded_and_keeps_the_image_that_a_tenant_waits_with(w):
    canary, last = await canary_fails(w, None)
    w.faults.enable("image-pull-fails", match="app:typo")
    for n in range(52):
        canary.run_image(f"typo{n}")
        await canary.stalls("ProvisioningFailed")
    await w.wait(10)
    assert blocked(w) == [*(f"typo{n}" for n in range(51, 2, -1)), "bad"] and never_sent(w, last)
