"""Out of service and back, with the data and the hostname."""

from dataclasses import replace
from datetime import timedelta
from unittest.mock import ANY

import pytest

from protocol.desk import JOB
from protocol.fleets import policy
from protocol.living import DAY, TELLS_ALL, WEBHOOK, Living, life_story, told
from protocol.story import ACCOUNT, APP, ENVIRONMENT, HOUR, MINUTE, SERVER
from simulation.trial import UNHURRIED
from tenant_operator.cli import outlook
from tenant_operator.cli.tenants import parse


@life_story(
    speed=1, timing=replace(UNHURRIED, resync_period=timedelta(days=5), probe_interval=timedelta(days=5))
)
async def test_a_certificate_that_ran_out_during_a_suspension_is_made_again(w):
    w.faults.enable("stopped-apps-keep-environment")
    acme = await Living.onboard(w)
    acme.save("an invoice")
    await acme.become("Suspended")
    await w.wait(185 * DAY)
    assert w.cloud.visit(acme.hostname).outcome == "no-certificate"
    await acme.become("Active")
    assert acme.rows == ["an invoice"]


@life_story
async def test_a_suspended_tenant_runs_nothing_is_ready_and_raises_no_alarm(w):
    acme = await Living.onboard(w)
    await acme.become("Suspended")
    job = w.cloud.peek(acme.resource(JOB, "/j-digest"))["properties"]["configuration"]
    assert (job["triggerType"], acme.servers, acme.answers) == ("Manual", {acme.server: "Stopped"}, False)
    assert (acme.status["phase"], acme.condition("Serving")["reason"]) == ("Suspended", "Suspended")
    await w.stays_quiet(3 * HOUR)
    census = w.operator.controller.census()
    assert not (census.down or census.stalls or census.waits or census.certificates)


@life_story(klass=policy())
async def test_an_update_waits_for_the_resume_holds_nobody_and_then_keeps_its_ring(w):
    ring = {"labels": {"tenantoperator.io/ring": "canary"}}
    acme, other = await Living.onboard(w, metadata=ring), await w.onboard("other")
    await acme.become("Suspended")
    acme.run_image("2")
    other.run_image("2")
    await other.ready()
    assert acme.holds("Ready") and acme.images == ["1"] * 3
    acme.edit(state="Active")
    await w.until(lambda: acme.answers)
    assert acme.images == ["1"] * 3
    await acme.ready()
    assert acme.images == ["2"] * 3 and acme.events("DriftRepair") == []


@life_story
async def test_a_tenant_whose_update_had_failed_comes_back_on_what_it_last_ran(w):
    acme = await Living.onboard(w)
    w.faults.enable("job-fails", match=":2")
    acme.run_image("2")
    await acme.stalls("MigrationFailed")
    await acme.become("Suspended")
    acme.edit(state="Active")
    await acme.stalls("MigrationFailed")
    job = w.cloud.peek(acme.resource(JOB, "/j-digest"))["properties"]["configuration"]
    assert acme.answers and (job["triggerType"], acme.images) == ("Schedule", ["1"] * 3)


@life_story
async def test_a_running_migration_ends_before_the_server_stops(w):
    acme = await Living.onboard(w)
    w.faults.enable("job-hangs", match=":2", times=1)
    acme.run_image("2")
    await w.until(lambda: ("2", "Running") in acme.migrations)
    acme.edit(state="Suspended")
    await w.until(lambda: acme.servers[acme.server] != "Ready", every=1)
    assert ("2", "Failed") in acme.migrations


@life_story
async def test_what_is_started_or_opened_by_hand_is_stopped_and_closed_again(w):
    acme = await Living.onboard(w)
    await acme.become("Suspended")
    for type in (SERVER, APP):
        w.portal("POST", f"{acme.resource(type)}/start")
    w.portal("PATCH", acme.resource(ACCOUNT), {"properties": {"publicNetworkAccess": "Enabled"}})
    await w.wait(45 * MINUTE)
    assert (acme.servers[acme.server], acme.app()["properties"]["runningStatus"]) == ("Stopped", "Stopped")
    assert w.cloud.peek(acme.resource(ACCOUNT))["properties"]["publicNetworkAccess"] == "Disabled"


@life_story
async def test_a_stop_that_arrives_after_the_resume_is_undone(w):
    acme = await Living.onboard(w)
    w.faults.enable("late-delivery", match="/stop", method="POST", times=1, seconds=10 * HOUR)
    await acme.become("Suspended")
    await acme.become("Active")
    await w.until(lambda: not acme.answers)
    await w.until(lambda: acme.answers, within=HOUR)


@life_story
async def test_a_server_that_azure_cannot_start_is_reported_and_tried_until_it_starts(w):
    acme = await Living.onboard(w)
    await acme.become("Suspended")
    w.faults.enable("no-capacity", type=SERVER)
    acme.edit(state="Active")
    await acme.stalls("StartFailed", acme.server)
    w.faults.clear()
    await acme.ready()


@life_story
async def test_a_pause_holds_a_suspension_and_a_resume(w):
    acme = await Living.onboard(w)
    acme.edit(state="Suspended", paused=True)
    await w.wait(HOUR)
    assert acme.answers and not acme.holds("Ready")
    await acme.become("Suspended", paused=False)
    acme.edit(state="Active", paused=True)
    await w.wait(HOUR)
    assert not acme.answers and (acme.reason, acme.holds("Ready")) == ("Paused", False)


@pytest.mark.parametrize("state", ["Suspended", "Offboarded"])
@life_story
async def test_a_tenant_with_no_claim_builds_nothing_until_it_is_active(w, state):
    acme = Living.apply(w, state=state)
    await acme.ready()
    assert (acme.reason, w.writes()) == (state, [])
    await acme.become("Active")


@life_story
async def test_an_old_manifest_does_not_bring_a_suspended_tenant_back(w):
    acme = await Living.onboard(w)
    await acme.become("Suspended")
    acme = acme.heir(state="Active")
    await acme.needs_intervention("ClaimedElsewhere")
    assert acme.status["hold"]["adoption"] == {"keeps": "Suspended", "inputs": ANY}
    acme.follow_advice("adopt")
    await acme.stalls("StateUnconfirmed", "claim says Suspended")
    w.portal("POST", f"{acme.resource(SERVER)}/start")
    await w.wait(HOUR)
    assert acme.servers[acme.server] == "Stopped"
    acme.follow_advice("confirm-state")
    await acme.ready()
    assert acme.answers


@life_story(klass=TELLS_ALL)
async def test_each_event_is_told_in_order_with_its_own_id_and_the_labels_and_a_receiver_holds_nothing(w):
    acme = await Living.onboard(w, metadata={"labels": {"customer": "c-17"}})
    w.webhook_fails = "HTTP 500"
    for state in ("Suspended", "Active", "Suspended"):
        await acme.become(state)
    w.webhook_fails = None
    await w.until(lambda: "notices" not in acme.status)
    ids = [f"{event}-{acme.id}-{turn}" for turn, event in enumerate(("suspended", "resumed", "suspended"), 1)]
    assert list(dict(w.deliveries)) == [f"activated-{acme.id}", *ids]
    assert all(payload["data"]["labels"] == {"customer": "c-17"} for _, payload in w.deliveries)


@life_story(klass={"activation": {"webhook": WEBHOOK}})
async def test_a_class_that_names_no_events_is_told_only_of_the_activation_and_of_no_labels(w):
    acme = await Living.onboard(w, metadata={"labels": {"customer": "c-17"}})
    await acme.become("Suspended")
    assert told(w) == ["activated"] and "labels" not in w.deliveries[0][1]["data"]


@life_story(klass={"activation": {"webhook": WEBHOOK | {"events": ["failed"]}}})
async def test_a_failure_is_told_once(w):
    w.fail(ENVIRONMENT)
    acme = Living.apply(w)
    await acme.stalls("ProvisioningFailed")
    w.restart()
    await w.wait(HOUR)
    assert told(w) == ["failed"] and w.deliveries[0][1]["data"]["reason"] == "ProvisioningFailed"


@life_story(klass={"updates": {"window": {"days": ["Sun"]}}})
async def test_an_adopted_tenant_is_warned_that_its_schedules_wait_for_a_held_update(w):
    def trigger():
        return w.cloud.peek(heir.resource(JOB, "/j-digest"))["properties"]["configuration"]["triggerType"]

    def is_warned(one):
        tenant = parse(one.body | {"spec": one.body["spec"] | {"state": "Active"}})
        return any("schedules" in line for line in outlook.of_order(tenant, None, w.now()))

    acme = await Living.onboard(w)
    await acme.become("Suspended")
    assert not is_warned(acme)
    heir = acme.heir(app=acme.body["spec"]["app"] | {"image": w.image("2")})
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    await heir.reaches("Suspended")
    assert is_warned(heir)
    heir.edit(state="Active", database={"backupRetentionDays": 20})
    await w.until(lambda: heir.answers)
    await w.wait(HOUR)
    assert (heir.reason, trigger(), heir.images) == ("WaitingForWindow", "Manual", ["1"] * 3)
    heir.edit(app={"image": w.image("1")}, database={"backupRetentionDays": None})
    await heir.ready()
    assert trigger() == "Schedule"
