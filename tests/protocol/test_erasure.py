"""Offboarding, and everything that keeps data from being deleted."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from protocol.desk import variables_of
from protocol.extended import BUS, extension_story, offer
from protocol.living import DAY, EXPORT, TELLS_ALL, Living, life_story, told
from protocol.story import ENVIRONMENT, HOUR, MINUTE, SERVER
from protocol.test_purge import finish, purging, until
from simulation.trial import UNHURRIED

RETAINS = {"cleanup": {"minimumRetention": "5h"}}


def after(text):
    return {"offboarding": {"eraseAfter": text}}


def due_in(acme):
    return (datetime.fromisoformat(acme.status["erasure"]["dueAt"]) - acme.w.now()).total_seconds()


@life_story(klass=TELLS_ALL)
async def test_an_offboarded_tenant_is_exported_erased_on_time_and_stays_as_the_record(w):
    w.faults.enable("stopped-server-stays")
    acme = await Living.onboard(w, app=EXPORT)
    await acme.become("Offboarded", **after("2h"))
    assert [each["status"] for each in acme.exports] == ["Succeeded"]
    await w.wait(due_in(acme) - 1)
    assert acme.is_whole
    await acme.reaches("Erased")
    record = acme.status["erasure"]
    assert (
        record["resources"][SERVER] == 1 and record["dueAt"] < record["erasedAt"] < record["backupsExpireAt"]
    )
    assert acme.holds("Ready") and told(w) == ["activated", "offboarded", "erased"]
    acme.edit(state="Active")
    await acme.stalls("AlreadyErased")
    await w.stays_as_at_first()
    acme.delete()
    await acme.gone()


@life_story
async def test_the_export_has_the_present_command_and_variables_and_the_image_that_last_ran(w):
    acme = await Living.onboard(w)
    key = variables_of(acme.serving)["SECRET_KEY_BASE"]
    await acme.become("Suspended")
    env = [
        {"name": "SECRET_KEY_BASE", "valueFrom": {"generated": {"length": 64, "revision": 2}}},
        {"name": "EXPORT_TO", "value": "the archive"},
    ]
    await acme.become(
        "Offboarded", app=EXPORT | {"image": w.image("2"), "env": env}, database={"passwordRevision": 2}
    )
    [run] = acme.exports
    assert (run["status"], run["template"]["containers"][0]["image"]) == ("Succeeded", w.image("1"))
    assert (run["variables"]["EXPORT_TO"], run["variables"]["SECRET_KEY_BASE"]) == ("the archive", key)
    assert "erasure" not in acme.status and acme.servers[acme.server] == "Stopped"


@pytest.mark.parametrize("loss", ["cluster", "status"])
@life_story
async def test_with_no_record_of_what_was_ready_the_export_has_the_image_that_azure_has(w, loss):
    acme = await Living.onboard(w, app=EXPORT)
    await acme.become("Suspended")
    other = EXPORT | {"image": w.image("2")}
    if loss == "cluster":
        acme = acme.heir(app=acme.body["spec"]["app"] | other)
        await acme.needs_intervention("ClaimedElsewhere")
        acme.follow_advice("adopt")
    else:
        acme.edit(app=other)
        acme.set_status({})
    await acme.reaches("Suspended")
    shown = acme.status.get("running", {}).get("image")
    await acme.become("Offboarded")
    [run] = acme.exports
    assert (run["status"], run["template"]["containers"][0]["image"]) == ("Succeeded", w.image("1"))
    assert shown == w.image("1")


@life_story(speed=50, timing=replace(UNHURRIED, resync_period=timedelta(hours=4)))
async def test_an_export_runs_after_azure_has_deleted_the_idle_environment(w):
    acme = await Living.onboard(w, app=EXPORT)
    await acme.become("Suspended")
    await w.wait(2 * DAY)
    assert w.existing(ENVIRONMENT) == []
    await acme.become("Offboarded")
    assert [each["status"] for each in acme.exports] == ["Succeeded"]


@pytest.mark.parametrize("way_out", ["retry", "edit", "waive"])
@life_story
async def test_a_failed_export_holds_the_erasure_with_the_server_stopped(w, way_out):
    acme = await Living.onboard(w, app=EXPORT)
    w.faults.enable("job-fails", match="rake export", times=1)
    acme.edit(state="Offboarded", **after("0s"))
    await acme.stalls("ExportFailed", f"export-{acme.id}-")
    await w.wait(HOUR)
    assert acme.is_whole and acme.servers[acme.server] == "Stopped" and len(acme.exports) == 1
    if way_out == "retry":
        acme.annotate("retry", "1")
    elif way_out == "edit":
        acme.edit(app={"export": {"args": ["rake", "dump"]}})
    else:
        acme.follow_advice("waive-export")
    await w.until(lambda: "sealed" in acme.claim)


@life_story
async def test_active_calls_the_erasure_off_and_a_later_offboarding_exports_again(w):
    acme = await Living.onboard(w, app=EXPORT)
    acme.save("an invoice")
    await acme.become("Offboarded", **after("1h"))
    await w.wait(due_in(acme) + 55)
    await acme.become("Active")
    assert acme.rows == ["an invoice"] and "erasure" not in acme.status
    await acme.become("Offboarded")
    assert len(acme.exports) == 2 and due_in(acme) > 50 * MINUTE


@life_story
async def test_a_shorter_or_new_erase_after_counts_from_when_it_is_seen_and_a_longer_one_adds(w):
    acme = await Living.onboard(w)
    await acme.become("Offboarded")
    for waited, text, left in ((3, "4h", 4), (3, "2h", 2), (1, "5h", 4)):
        await w.wait(waited * HOUR)
        await acme.become("Offboarded", **after(text))
        assert abs(due_in(acme) - left * HOUR) < MINUTE


@life_story
async def test_an_operator_whose_clock_jumps_ahead_erases_nothing(w):
    acme = await Living.onboard(w)
    await acme.become("Offboarded", **after("720h"))
    w.restart(skew=40 * DAY)
    await w.wait(HOUR)
    assert acme.is_whole


@life_story
async def test_a_deleted_tenant_keeps_its_finalizer_and_its_schedule_under_any_policy(w):
    acme = await Living.onboard(w, deletionPolicy="Retain")
    await acme.become("Offboarded", **after("2h"))
    acme.delete()
    await w.wait(HOUR)
    assert acme.is_whole and not w.operator.controller.census().waits
    await acme.gone()
    await w.stays_as_at_first()


@pytest.mark.parametrize("change", [{"state": "Active"}, {"offboarding": None}])
@life_story
async def test_calling_off_the_erasure_of_a_deleted_tenant_does_not_let_its_policy_delete_it(w, change):
    acme = await Living.onboard(w, deletionPolicy="Delete")
    await acme.become("Offboarded", **after("1h"))
    acme.delete()
    await w.wait(MINUTE)
    acme.edit(**change)
    await acme.stalls("ErasureCalledOff", "Retain")
    await w.wait(2 * HOUR)
    assert acme.is_whole
    acme.edit(deletionPolicy="Retain")
    await acme.gone()
    assert w.existing(SERVER)


@life_story
async def test_a_manifest_without_the_export_does_not_waive_one_that_failed(w):
    acme = await Living.onboard(w, app=EXPORT)
    w.faults.enable("job-fails", match="rake export", times=1)
    acme.edit(state="Offboarded", **after("0s"))
    await acme.stalls("ExportFailed")
    for paused in (True, False):
        acme.edit(app={"export": None}, paused=paused)
        await w.wait(HOUR)
    await acme.stalls("ExportFailed", "gone from the spec")
    assert acme.is_whole
    acme.follow_advice("waive-export")
    await w.until(lambda: "sealed" in acme.claim)


@life_story
async def test_a_protection_holds_an_erasure_and_a_deletion_until_it_is_lifted(w):
    acme = await Living.onboard(w, protected=True, deletionPolicy="Delete")
    await acme.become("Offboarded", **after("0s"))
    acme.says("protected")
    acme.delete()
    await acme.stalls("Protected")
    await w.wait(HOUR)
    assert acme.is_whole
    acme.edit(protected=False)
    await acme.gone()
    await w.stays_as_at_first()


@life_story
async def test_an_etcd_restore_neither_lifts_a_protection_nor_brings_an_erasure_back(w):
    acme = await Living.onboard(w)
    await acme.become("Offboarded", **after("1h"))
    old = acme.body
    await acme.become("Active", protected=True)
    w.store.put_back(old)
    await acme.stalls("StateUnconfirmed", "Active and protected")
    await w.wait(2 * HOUR)
    assert acme.is_whole and acme.answers


@life_story
async def test_a_protection_outlives_the_claim_and_the_cluster(w):
    acme = await Living.onboard(w)
    await acme.become("Active", protected=True)
    w.operator.kill()
    await w.remove(w.record("TXT", "_tenant.acme"))
    acme = acme.heir(protected=None)
    await acme.needs_intervention("OwnershipUncertain")
    acme.follow_advice("adopt")
    await acme.stalls("StateUnconfirmed", "Active and protected")


@life_story(klass=RETAINS)
async def test_a_deletion_first_suspends_and_waits_out_a_retention_that_no_class_edit_shortens(w):
    acme = await Living.onboard(w, deletionPolicy="Delete")
    acme.delete()
    await acme.reaches("Suspended")
    w.store.put_class("default", w.class_spec | {"cleanup": {}})
    await w.wait(4.5 * HOUR)
    assert acme.is_whole and not acme.answers and acme.holds("Reconciling")
    await acme.gone()
    await w.stays_as_at_first()


@life_story(klass=RETAINS)
async def test_a_purge_suspends_first_and_deletes_only_after_the_retention(w):
    acme = await Living.onboard(w)
    acme.delete()
    await acme.gone()
    assert await until(w, purging(w), lambda status: status.hold and status.hold.reason == "Suspended")
    await w.wait(4 * HOUR)
    statuses = purging(w)
    assert await until(w, statuses, lambda status: status.hold and status.hold.reason == "Suspended")
    assert w.existing(SERVER)
    await finish(w, statuses)
    await w.stays_as_at_first()


@life_story
async def test_a_purge_deletes_nothing_that_is_protected(w):
    acme = await Living.onboard(w, protected=True)
    acme.delete()
    await acme.gone()
    assert await until(w, purging(w), lambda status: status.hold and status.hold.reason == "Protected")
    assert w.deletes() == []


@extension_story
async def test_the_record_counts_what_an_extension_had(w):
    offer(w)
    acme = await w.onboard()
    acme.edit(state="Offboarded", **after("1m"))
    await w.until(lambda: acme.status["phase"] == "Erased", within=4 * HOUR)
    assert acme.status["erasure"]["resources"][BUS] == 1
