"""A class's edit of its extensions is an update. One that cannot be used changes nothing."""

import pytest

from protocol.extended import (
    SEARCH,
    extension_story,
    held_by,
    offer,
    problem_of,
    resource,
    template,
    variables,
)
from protocol.fleets import all_ready, class_status, fleet, policy, sent_at, unblock
from protocol.story import APP, HOUR, MINUTE, RESYNC

BAD = template(resource(), resource(SEARCH, "search"), said="bad")


def said(tenants):
    return [variables(each).get("QUEUE") for each in tenants]


def blocked(w):
    return [each["image"].partition("@")[0] for each in class_status(w).get("blockedImages", ())]


async def all_say(w, tenants, value):
    await w.until(
        lambda: all(each.reason == "Ready" for each in tenants) and set(said(tenants)) == {value}, every=30
    )


@pytest.mark.long
@pytest.mark.parametrize("edit", ["new", "in place", "parameter"])
@extension_story(klass=policy(soak="30m", gather="0s"))
async def test_an_edit_goes_ring_by_ring_across_a_restart_and_those_that_wait_stay_ready(w, edit):
    if edit != "new":
        offer(w)
    tenants = await fleet(w, None, "early", "canary")
    mark = w.mark()
    if edit == "in place":
        w.store.put_template("queue", template(said="two"))
    else:
        offer(w, parameters={"note": "two"})
    await w.until(lambda: said(tenants)[2] == "two" and tenants[2].holds("Ready"))
    assert "two" not in said(tenants[:2]) and all(each.holds("Ready") for each in tenants)
    tenants[0].says("extensions that it last took")
    w.restart()
    await all_say(w, tenants, "two")
    third, second, first = (sent_at(w, each, mark) for each in tenants)
    assert second - first > 30 * MINUTE and third - second > 30 * MINUTE
    assert w.steps(mark) == ["ext-queue", "app"] * 3
    await w.wait(RESYNC)
    await w.stays_quiet()


@pytest.mark.long
@extension_story(klass=policy(), room=100, speed=50)
async def test_a_template_reaches_a_hundred_tenants_ring_by_ring_and_a_bad_one_stops_at_the_first(w):
    offer(w)
    tenants = await fleet(w, *["canary"] * 2, *["early"] * 8, *[None] * 90)
    mark = w.mark()
    offer(w, template(said="two"))
    await all_say(w, tenants, "two")
    times = [[entry.time for entry in w.deployments(mark, match=each.group)] for each in tenants]
    assert max(map(max, times[:2])) < min(map(min, times[2:10]))
    assert max(map(max, times[2:10])) < min(map(min, times[10:]))
    w.fail(SEARCH)
    mark = w.mark()
    offer(w, BAD)
    await w.wait(HOUR)
    assert {each.name for each in tenants if w.deployments(mark, match=each.group)} == {"t0", "t1"}
    assert all(each.holds("Ready") for each in tenants[2:]) and all(each.answers for each in tenants)


async def canary_fails(w):
    offer(w)
    tenants = await fleet(w, "canary", None)
    w.fail(SEARCH)
    offer(w, BAD)
    await tenants[0].stalls("ProvisioningFailed", "ext-queue")
    await w.wait(2 * MINUTE)
    assert blocked(w) == ["extension/queue"] and tenants[0].answers
    return tenants


@pytest.mark.long
@pytest.mark.parametrize("then", ["nothing", "deleted", "paused"])
@extension_story(klass=policy())
async def test_a_bad_template_stops_at_the_first_ring_whatever_becomes_of_the_canary(w, then):
    canary, other = await canary_fails(w)
    {"nothing": lambda: None, "deleted": canary.delete, "paused": lambda: canary.edit(paused=True)}[then]()
    await w.wait(2 * MINUTE)
    w.restart()
    await w.wait(HOUR)
    assert held_by(other) == ["bus"] and w.steps(match=other.group).count("ext-queue") == 1
    assert other.holds("Ready")


@pytest.mark.long
@pytest.mark.parametrize("way", ["revert", "fix", "retry", "remove"])
@extension_story(klass=policy())
async def test_each_way_out_of_a_bad_template_leads_on(w, way):
    canary, other = await canary_fails(w)
    if way == "retry":
        w.faults.disable("resource-fails")
        canary.annotate("retry", "1")
    elif way == "remove":
        w.edit_class(extensions=None)
    else:
        offer(w, template(said="one" if way == "revert" else "fixed"))
    await all_say(w, [canary, other], {"revert": "one", "fix": "fixed", "retry": "bad", "remove": None}[way])
    await w.wait(RESYNC)
    await w.stays_quiet()


@extension_story(klass=policy())
async def test_a_person_can_lift_the_block(w):
    canary, other = await canary_fails(w)
    w.faults.disable("resource-fails")
    canary.edit(paused=True)
    unblock(w, f"{class_status(w)['blockedImages'][0]['image']} 1")
    await all_say(w, [other], "bad")


@extension_story(klass=policy(gather="24h"))
async def test_a_repair_while_a_template_waits_ships_neither_it_nor_its_variables(w):
    offer(w)
    [acme] = await fleet(w, None)
    offer(w, template(said="two"), env=[{"name": "RENAMED", "output": "said"}])
    await w.wait(2 * MINUTE)
    w.restart()
    mark = w.mark()
    await w.remove(acme.resource(APP))
    await w.until(lambda: acme.answers, every=30)
    assert variables(acme)["QUEUE"] == "one" and "RENAMED" not in variables(acme)
    assert "ext-queue" not in w.steps(mark)


SPOILED = {
    "There is no ConfigMap": lambda w: w.store.delete_template("queue"),
    "is Bicep source": lambda w: w.store.put_template("queue", "param tenant object\n"),
    "must be for a resource group": lambda w: w.store.put_template(
        "queue", template() | {"$schema": "https://example.com/subscriptionDeploymentTemplate.json#"}
    ),
    "once minified": lambda w: w.store.put_template("queue", template(said="x" * 1_000_000)),
    "has no parameter 'size'": lambda w: offer(w, template(said="two"), parameters={"size": 1}),
    "has no output host": lambda w: offer(w, template(said="two"), env=[{"name": "QUEUE", "output": "host"}]),
}


@pytest.mark.parametrize("cause", SPOILED)
@extension_story
async def test_what_cannot_be_used_shows_on_the_class_changes_nothing_and_stops_no_cleanup(w, cause):
    offer(w)
    acme = await w.onboard(deletionPolicy="Delete")
    await w.wait(MINUTE)
    mark = w.mark()
    SPOILED[cause](w)
    await w.until(lambda: problem_of(w))
    [condition] = class_status(w)["conditions"]
    assert (condition["status"], condition["reason"]) == ("False", "ExtensionInvalid") and cause in condition[
        "message"
    ]
    w.restart()
    new = w.apply("new")
    await new.stalls("ExtensionInvalid", cause)
    assert w.writes(mark) == [] and acme.holds("Ready")
    acme.run_image("2")
    await acme.ready()
    assert w.steps(mark) == ["app"] and variables(acme)["QUEUE"] == "one"
    acme.delete()
    await acme.gone()
    assert w.leftovers() == []
    offer(w)
    await new.ready()


@pytest.mark.parametrize("lost", ["class", "class's status and template"])
@extension_story
async def test_with_nothing_to_say_what_an_extension_was_it_is_not_read_as_taken_away(w, lost):
    offer(w)
    acme = await w.onboard()
    await w.wait(MINUTE)
    w.operator.kill()
    w.store.delete_class("default")
    if lost != "class":
        w.store.delete_template("queue")
        w.edit_class()
    mark, w.operator = w.mark(), w.start()
    await w.wait(2 * RESYNC)
    assert w.writes(mark) == [] and acme.holds("Ready") and acme.holds("ExtensionQueueReady")
    offer(w)
    await w.wait(2 * RESYNC)
    assert w.writes(mark) == [] and acme.message.endswith("runs this spec.")


@extension_story
async def test_a_new_extension_that_cannot_be_used_holds_no_served_tenant(w):
    acme = await w.onboard()
    offer(w, "{")
    await w.until(lambda: problem_of(w))
    acme.run_image("2")
    await acme.ready()
    assert "ext-queue" not in w.steps()


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"qeue": {}}, "has no extension 'qeue'"),
        ({"queue": {"parameters": {"tenant": {}}}}, "does not set the parameter 'tenant'"),
        ({"queue": {"parameters": {"note": 7}}}, "Put it in quotes"),
    ],
)
@extension_story
async def test_a_tenant_that_does_not_fit_its_class_gets_nothing(w, asked, words):
    offer(w, parameters={"note": "one"})
    acme = w.apply(extensions=asked)
    await acme.stalls("ExtensionMismatch", words)
    assert w.writes() == []
    acme.edit(extensions=None)
    await all_ready(w, [acme])


@extension_story
async def test_a_rename_that_fails_on_the_former_ones_names_is_undone_by_a_revert(w):
    offer(w)
    acme = await w.onboard()
    [sound] = w.class_spec["extensions"]
    w.edit_class(extensions=[sound | {"name": "renamed"}])
    await acme.stalls("ProvisioningFailed", "ext-renamed")
    w.edit_class(extensions=[sound])
    await all_say(w, [acme], "one")


@extension_story
async def test_an_output_that_the_app_takes_no_more_leaves_the_status(w):
    offer(w, template(said="a slip"))
    acme = await w.onboard()
    offer(w, template(said="a slip"), env=[])
    await all_say(w, [acme], None)
    await w.wait(RESYNC)
    assert "a slip" not in str(acme.status)


@extension_story
async def test_outputs_are_found_again_if_the_status_was_rebuilt_while_the_class_was_missing(w):
    offer(w)
    acme = await w.onboard()
    await w.wait(MINUTE)
    w.store.delete_class("default")
    acme.set_status(None)
    await w.wait(10 * MINUTE)
    mark = w.mark()
    w.edit_class()
    acme.run_image("2")
    await acme.ready()
    assert variables(acme)["QUEUE"] == "one" and "ext-queue" not in w.steps(mark)
