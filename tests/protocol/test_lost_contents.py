"""A database or a blob container that has served is never replaced by an empty one, unless a person asks."""

import pytest

from protocol.story import ACCOUNT, HOUR, MINUTE, RESYNC, SERVER, brisk_story

EVERY_TURN = 4 * RESYNC + 5 * MINUTE
CONTENTS = {
    "database": (SERVER, "databases/app", "DatabaseReady", {"database": {"extensions": ["citext"]}}),
    "container": (
        ACCOUNT,
        "blobServices/default/containers/data",
        "StorageReady",
        {"storage": {"containers": ["data", "more"]}},
    ),
}
either = pytest.mark.parametrize("what", CONTENTS)


async def lose(w, acme, what):
    type, path, *_ = CONTENTS[what]
    await w.remove(id := f"{acme.resource(type)}/{path}")
    return id


@either
@brisk_story
async def test_a_loss_is_noticed_and_only_its_own_condition_turns_false(w, what):
    acme = await w.onboard()
    id = await lose(w, acme, what)
    await acme.needs_intervention("DataMissing", id.rpartition("/")[2], "accept-loss", within=EVERY_TURN)
    false = [each for each in ("DatabaseReady", "StorageReady") if not acme.holds(each)]
    assert false == [CONTENTS[what][2]]
    await w.wait(HOUR)
    assert w.cloud.peek(id) is None and acme.reason == "DataMissing"


@either
@brisk_story
async def test_an_edit_before_the_loss_is_noticed_makes_no_empty_one(w, what):
    acme = await w.onboard()
    id, mark = await lose(w, acme, what), w.mark()
    acme.edit(**CONTENTS[what][3])
    await acme.needs_intervention("DataMissing", within=10 * MINUTE)
    assert w.steps(mark) == []
    acme.set_status(None)
    await w.wait(HOUR)
    assert w.cloud.peek(id) is None and acme.reason == "DataMissing"


@either
@brisk_story
async def test_accepting_a_loss_works_once(w, what):
    acme = await w.onboard()
    id = await lose(w, acme, what)
    await acme.needs_intervention("DataMissing", within=EVERY_TURN)
    acme.follow_advice("accept-loss")
    await acme.ready()
    assert w.cloud.peek(id) and acme.answers and len(acme.events("LossAccepted")) == 1
    await lose(w, acme, what)
    await acme.needs_intervention("DataMissing", within=EVERY_TURN)
    await w.wait(HOUR)
    assert w.cloud.peek(id) is None


@brisk_story
async def test_a_container_that_is_restored_ends_the_hold_with_nothing_sent(w):
    acme = await w.onboard()
    id, mark = await lose(w, acme, "container"), w.mark()
    await acme.needs_intervention("DataMissing", within=EVERY_TURN)
    assert w.cloud.restore(id)
    await acme.ready(within=RESYNC)
    assert w.writes(mark) == []


@brisk_story
async def test_a_container_that_the_spec_has_dropped_may_go(w):
    acme = await w.onboard(storage={"containers": ["data", "more"]})
    acme.edit(storage={"containers": ["more"]})
    await acme.ready()
    await lose(w, acme, "container")
    await w.wait(EVERY_TURN)
    assert acme.holds("Ready") and acme.events("DataMissing") == []


@brisk_story
async def test_an_account_that_comes_back_untagged_is_connected_again_before_the_tenant_is_ready(w):
    acme = await w.onboard()
    account = acme.resource(ACCOUNT)
    tags = w.cloud.peek(account)["tags"]
    await w.remove(account)
    await acme.needs_intervention("DataMissing", within=EVERY_TURN)
    assert w.cloud.restore(account)
    await acme.needs_intervention("OwnershipUncertain", "nothing shows that the operator made it")
    w.restart()
    w.retag(account, tags)
    await acme.ready()
    assert acme.answers
