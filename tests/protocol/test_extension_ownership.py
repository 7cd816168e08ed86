"""What is in an extension's group is deleted only if it is ours, and only in a cleanup or on an order."""

import pytest

from protocol.extended import (
    BUS,
    SEARCH,
    extension_story,
    held_by,
    module,
    offer,
    resource,
    template,
    variables,
)
from protocol.story import HOUR, MINUTE, RESYNC
from tenant_operator.model import made

HUB = "Microsoft.EventHub/namespaces"


def stranger(w, tenant, name="theirs", type=SEARCH):
    id = f"{tenant.group}-queue/providers/{type}/{name}"
    w.portal("PUT", id, {"location": "westeurope", "properties": {}})
    return id


def forget_history(w, tenant):
    for group in (tenant.group, f"{tenant.group}-queue"):
        for each in w.portal("GET", f"{group}/providers/Microsoft.Resources/deployments")["value"]:
            w.portal("DELETE", each["id"])


async def taken_away(w, **fields):
    offer(w)
    acme = await w.onboard(**fields)
    w.edit_class(extensions=None)
    await w.until(lambda: acme.stage("ext-queue").get("unwiredAt"))
    return acme


def order(tenant, token="1"):
    tenant.annotate("retire-extension", f"queue:{tenant.id}:{token}")


@pytest.mark.parametrize("with_a_stranger", [False, True])
@extension_story
async def test_with_template_class_status_and_history_gone_a_cleanup_deletes_only_what_is_ours(
    w, with_a_stranger
):
    offer(w)
    acme = await w.onboard(deletionPolicy="Delete")
    # A version that fails halfway, and a third that names none of what the first two made.
    w.fail(HUB)
    offer(w, template(module("inner", resource(SEARCH, "search"), resource(HUB, "hub"))))
    await acme.stalls("ProvisioningFailed")
    w.faults.disable("resource-fails")
    offer(w, template(resource(name="third"), said="three"))
    await w.until(lambda: acme.holds("Ready") and not acme.stage("ext-queue").get("unrecorded"))
    assert {"bus", "search", "third"} <= set(held_by(acme))
    theirs = with_a_stranger and stranger(w, acme)
    forget_history(w, acme)
    w.operator.kill()
    w.store.delete_template("queue")
    w.store.delete_class("default")
    acme.set_status(None)
    acme.delete()
    mark, w.operator = w.mark(), w.start()
    if theirs:
        await acme.needs_intervention("ForeignResources", theirs)
        assert w.deletes(mark) == [] and acme.status["hold"]["foreign"]["count"] == 1
        await w.remove(theirs)
    await acme.gone()
    await w.stays_as_at_first()


@extension_story
async def test_what_a_template_only_reads_is_not_ours(w):
    offer(w)
    acme = await w.onboard(deletionPolicy="Delete")
    theirs = stranger(w, acme)
    await w.wait(10 * MINUTE)
    read = {"value": f"[string(reference('{theirs}', '2024-01-01'))]"}
    w.fail(HUB)
    offer(w, template(resource(HUB, "hub", tags=read)))
    await acme.stalls("ProvisioningFailed")
    acme.delete()
    await acme.needs_intervention("ForeignResources", theirs)


@extension_story
async def test_a_strangers_deployment_under_our_name_proves_nothing(w):
    offer(w)
    acme = await w.onboard(deletionPolicy="Delete")
    theirs = template(resource(SEARCH) | {"name": "theirs"}, parameters={}, outputs={})
    path = f"{acme.group}-queue/providers/Microsoft.Resources/deployments/extension"
    w.portal("PUT", path, {"properties": {"mode": "Incremental", "template": theirs}})
    await w.wait(10 * MINUTE)
    acme.delete()
    await acme.needs_intervention("ForeignResources", "theirs")


@extension_story
async def test_a_new_template_does_not_overwrite_a_strangers_namesake(w):
    offer(w)
    acme = await w.onboard()
    theirs, mark = stranger(w, acme, f"search-{acme.id}"), w.mark()
    offer(w, template(resource(), resource(SEARCH, "search")))
    await acme.needs_intervention("OwnershipUncertain", "would overwrite", theirs)
    assert w.steps(mark) == []
    await w.wait(10 * MINUTE)
    w.retag(theirs, {"tenantoperator-environment": acme.id})
    await acme.ready()


@pytest.mark.parametrize("obstacle", ["lock", "mark"])
@extension_story
async def test_a_locked_or_unmarked_group_holds_the_cleanup_before_anything_goes(w, obstacle):
    offer(w)
    acme = await w.onboard(deletionPolicy="Delete")
    if obstacle == "lock":
        [bus] = w.existing(BUS)
        w.portal(
            "PUT",
            f"{bus}/providers/Microsoft.Authorization/locks/keep",
            {"properties": {"level": "CanNotDelete"}},
        )
    else:
        w.retag(f"{acme.group}-queue", {})
    acme.delete()
    await acme.needs_intervention("DeleteBlocked" if obstacle == "lock" else "OwnershipUncertain", "-queue")
    assert w.deletes() == [] and acme.answers


def test_the_record_keeps_what_it_has_and_leaves_out_what_does_not_fit():
    ids = [f"/subscriptions/s/resourceGroups/g/providers/A.B/c/{n}" for n in range(made.MOST + 3)]
    group = {"tags": made.tags_with({}, made.lacking({}, ids[:50]))}
    group["tags"] |= made.tags_with(group, made.lacking(group, ids))
    assert made.lacking(group, map(str.upper, ids[:50])) == [] and len(made.lacking(group, ids)) == 3
    assert (
        max(map(len, group["tags"].values())) <= 256 and made.tags_with(group, made.lacking(group, ids)) == {}
    )


@extension_story
async def test_a_served_tenants_lost_group_is_not_made_again_until_a_person_accepts_that(w):
    offer(w)
    acme = await w.onboard()
    await w.wait(MINUTE)
    await w.remove(f"{acme.group}-queue")
    mark = w.mark()
    offer(w, template(said="two"))
    await acme.needs_intervention("DataMissing", "-queue")
    assert w.writes(mark) == [] and acme.condition("ExtensionQueueReady")["reason"] == "DataMissing"
    assert acme.holds("DatabaseReady")
    acme.follow_advice("accept-loss")
    await w.until(lambda: acme.holds("Ready") and variables(acme)["QUEUE"] == "two")
    await w.wait(MINUTE)
    await w.remove(f"{acme.group}-queue")
    await acme.needs_intervention("DataMissing")


@extension_story
async def test_a_claim_that_is_made_again_lists_the_groups_that_are_there(w):
    acme = await taken_away(w)
    w.operator.kill()
    await w.remove(w.record("TXT", "_tenant.acme"))
    w.start(other := w.new_cluster("other"))
    heir = w.apply(store=other, deletionPolicy="Delete")
    await heir.needs_intervention("OwnershipUncertain")
    heir.follow_advice("adopt")
    await heir.ready()
    assert heir.status["environment"]["extensions"] == ["queue"] and held_by(acme) == ["bus"]
    heir.delete()
    await heir.gone()
    assert w.leftovers() == []


@extension_story
async def test_one_that_is_taken_away_is_unwired_and_kept_and_comes_back_with_what_it_held(w):
    acme = await taken_away(w, deletionPolicy="Delete")
    assert "QUEUE" not in variables(acme) and held_by(acme) == ["bus"] and w.deletes() == []
    assert acme.events("ExtensionKept") and not acme.condition("ExtensionQueueReady")
    assert "outputs" not in acme.stage("ext-queue")
    await w.stays_quiet()
    mark = w.mark()
    offer(w)
    await w.until(lambda: acme.holds("ExtensionQueueReady") and "QUEUE" in variables(acme))
    assert w.steps(mark) == ["ext-queue", "app"] and len(w.changes("created", BUS)) == 1


@extension_story
async def test_one_whose_deployment_is_stuck_can_be_taken_away_and_later_retired(w):
    offer(w)
    acme = await w.onboard()
    w.faults.enable("deployment-stuck", match="-ext-queue", times=1, seconds=20 * MINUTE)
    offer(w, template(resource(), resource(name="more")))
    await acme.deploying("ext-queue")
    w.edit_class(extensions=None)
    await w.until(lambda: "QUEUE" not in variables(acme), within=10 * MINUTE)
    await w.until(lambda: acme.stage("ext-queue").get("unwiredAt") and len(held_by(acme)) == 2)
    assert w.deletes() == []
    order(acme)
    await w.until(lambda: "extensions" not in acme.status["environment"])
    assert not w.existing(BUS) and acme.answers


@extension_story
async def test_an_order_retires_it_once_and_a_namesake_starts_empty(w):
    acme = await taken_away(w)
    order(acme)
    await w.until(lambda: "extensions" not in acme.status["environment"])
    await w.wait(2 * MINUTE)
    assert w.existing(BUS) == [] and acme.holds("Ready") and not acme.stage("ext-queue")
    assert "errands" not in acme.status
    await w.stays_quiet()
    offer(w)
    await w.until(lambda: acme.holds("ExtensionQueueReady") and acme.holds("Ready"))
    assert held_by(acme) == ["bus"] and not acme.events("Recovering")
    w.edit_class(extensions=None)
    await w.wait(RESYNC)
    acme.set_status(None)
    await w.wait(HOUR)
    assert held_by(acme) == ["bus"] and acme.holds("Ready")


@pytest.mark.parametrize("why", ["in use", "protected", "minimumRetention", "is for environment"])
@extension_story
async def test_an_order_that_cannot_be_followed_is_refused_and_never_fires_later(w, why):
    acme = await taken_away(w, protected=why == "protected")
    if why == "in use":
        offer(w)
    if why == "minimumRetention":
        w.edit_class(cleanup={"minimumRetention": "1h"})
    await w.wait(10 * MINUTE)
    acme.annotate("retire-extension", f"queue:{'zzzzzzzz' if 'environment' in why else acme.id}:1")
    [(_, _, message)] = await w.until(lambda: acme.events("ExtensionNotRetired"))
    assert why in message
    w.edit_class(extensions=None)
    acme.edit(protected=False)
    await w.wait(2 * HOUR)
    assert w.deletes() == []


@extension_story
async def test_a_stranger_in_the_group_holds_an_order_until_that_is_called_off(w):
    acme = await taken_away(w)
    theirs = stranger(w, acme)
    order(acme)
    await acme.needs_intervention("ForeignResources", theirs, "remove the annotation")
    acme.annotate("retire-extension", None)
    await acme.ready()
    await w.wait(10 * MINUTE)
    await w.remove(theirs)
    await w.wait(RESYNC)
    assert w.deletes() == []


@pytest.mark.long
@extension_story
async def test_a_delete_that_comes_late_does_not_take_a_namesake(w):
    acme = await taken_away(w)
    w.faults.enable("late-delivery", match="-queue", method="DELETE", seconds=25 * MINUTE, times=1)
    order(acme)
    await w.until(lambda: not w.existing(BUS))
    offer(w)
    await acme.reaches("RetiringExtension")
    await w.until(lambda: acme.holds("Ready"), within=8 * HOUR, every=5 * MINUTE)
    await w.wait(HOUR)
    assert held_by(acme) == ["bus"]


@extension_story
async def test_a_deleted_group_that_comes_back_empty_is_lost_all_the_same(w):
    offer(w)
    acme = await w.onboard()
    await w.wait(MINUTE)
    w.faults.enable("group-reappears", times=1)
    w.portal("DELETE", f"{acme.group}-queue")
    await acme.needs_intervention("DataMissing", "-queue")
    assert w.cloud.peek(f"{acme.group}-queue")
    acme.follow_advice("accept-loss")
    await acme.ready()
    assert held_by(acme) == ["bus"]


@extension_story
async def test_a_write_that_a_strangers_own_turns_away_does_not_make_that_resource_ours(w):
    offer(w)
    acme = await w.onboard()
    handle = w.cloud.handle

    def just_before(request):
        if request.method == "PUT" and request.path.endswith("-ext-queue"):
            w.cloud.handle = handle
            stranger(w, acme, f"search-{acme.id}")
        return handle(request)

    w.cloud.handle = just_before
    offer(w, template(resource(), resource(SEARCH, "search")))
    await acme.needs_intervention("OwnershipUncertain", "would overwrite")
