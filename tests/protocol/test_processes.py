"""The web process's settings, workers and scheduled jobs."""

import pytest

from protocol.desk import DESK, JOB, Desk, desk_story, variables_of
from protocol.story import APP, MINUTE, RESYNC

IDENTITY = "Microsoft.ManagedIdentity/userAssignedIdentities"
EVERY_TURN = 4 * RESYNC + 20 * MINUTE
QUEUE, DIGEST = DESK["app"]["workers"][0], DESK["app"]["jobs"][0]
HELD = {"updates": {"rings": ["canary"], "gather": "24h"}}


def processes(w):
    return sorted(id.rpartition("/")[2].rpartition("-")[0] for type in (APP, JOB) for id in w.existing(type))


@desk_story
async def test_each_process_has_its_own_command_and_the_apps_variables(w):
    mail = {"name": "mail", "command": ["[mailer]"], "cpu": "250m", "replicas": 2}
    desk = await Desk.onboard(w, app={"workers": [QUEUE, mail], "concurrentRequests": 50, "cpu": 1})
    web, other = desk.serving, w.cloud.peek(desk.resource(APP, "/w-mail"))["truth"]["serving"]
    found = [each["template"]["containers"][0] for each in (web, desk.worker, other)]
    assert [(e["command"], e.get("args"), e["resources"]["cpu"]) for e in found] == [
        (["bundle", "exec"], ["rails", "server"], 1),
        (["bundle", "exec"], ["sidekiq"], 1),
        (["[mailer]"], None, 0.25),
    ]
    assert variables_of(web) == variables_of(desk.worker) == variables_of(other)
    assert web["template"]["scale"]["rules"][0]["http"]["metadata"] == {"concurrentRequests": "50"}
    assert other["template"]["scale"]["minReplicas"] == 2
    w.operator.kill()
    await w.wait(19 * 60 * MINUTE)
    run = w.cloud.executions(desk.resource(JOB, "/j-digest"))[0]
    assert run["status"] == "Succeeded" and variables_of(web).items() <= run["variables"].items()


@desk_story(speed=1)
async def test_a_slow_start_needs_a_startup_timeout(w):
    w.faults.enable("app-starts-slowly", seconds=600, match="/ca-")
    desk = Desk.apply(w, onFailure="Keep", timeouts={"stage": "8m"})
    await w.until(lambda: desk.holds("Stalled"), every=30)
    desk.edit(app={"startupTimeout": "15m"})
    await desk.ready()


@desk_story
async def test_an_edit_of_a_job_restarts_no_web_process_and_one_of_the_port_no_worker(w):
    desk = await Desk.onboard(w)
    mark = w.mark()
    desk.edit(app={"jobs": [DIGEST | {"schedule": " 0  4 * * * "}]})
    await desk.ready()
    desk.edit(app={"port": 3000})
    await desk.ready()
    assert w.steps(mark) == ["processes", "app"]


@desk_story
async def test_workers_keep_their_image_if_the_web_process_does_not_start_on_the_new_one(w):
    desk = await Desk.onboard(w)
    w.faults.enable("image-never-ready", match="app:2")
    desk.run_image("2")
    await desk.stalls("PollingDeadlineExceeded", "revision")
    assert desk.images == ["1"] * 3


@pytest.mark.parametrize("status_is_lost", [False, True])
@desk_story
async def test_what_leaves_the_spec_is_retired_before_the_tenant_is_ready(w, status_is_lost):
    desk = await Desk.onboard(w)
    if status_is_lost:
        desk.set_status(None)
    desk.edit(app={"workers": [QUEUE | {"name": "tasks"}], "jobs": None, "migration": None})
    await desk.ready()
    assert processes(w) == ["ca-acme", "w-tasks"]
    desk.edit(app={"workers": None})
    await desk.ready()
    assert processes(w) == ["ca-acme"] and "parts" not in desk.status["environment"]
    desk.edit(app={"workers": [QUEUE | {"name": "tasks"}]})
    await desk.ready()
    assert processes(w) == ["ca-acme", "w-tasks"]
    await w.stays_quiet()


@desk_story
async def test_a_worker_that_has_lost_our_mark_is_not_retired(w):
    desk = await Desk.onboard(w)
    w.retag(desk.resource(APP, "/w-queue"), {})
    desk.edit(app={"workers": None})
    await desk.needs_intervention("OwnershipUncertain", "w-queue")
    assert w.deletes() == []


@desk_story(klass=HELD)
async def test_a_worker_that_leaves_in_a_held_update_stays_and_is_repaired(w):
    desk = await Desk.onboard(w)
    desk.edit(app={"workers": None, "image": w.image("2")})
    await desk.reaches("WaitingForRollout")
    await w.remove(desk.resource(APP, "/w-queue"))
    await w.until(lambda: "w-queue" in processes(w) and desk.worker, within=EVERY_TURN, every=60)
    await desk.reaches("WaitingForRollout")
    assert desk.images == ["1"] * 3


@pytest.mark.parametrize("what", ["worker", "job", "identity", "stop"])
@desk_story
async def test_a_process_that_is_broken_is_repaired(w, what):
    desk = await Desk.onboard(w)
    worker = desk.resource(APP, "/w-queue")
    if what == "stop":
        w.portal("POST", f"{worker}/stop")
    else:
        parts = {"worker": worker, "job": desk.resource(JOB, "/j-"), "identity": desk.resource(IDENTITY)}
        await w.remove(parts[what])
    await w.until(lambda: desk.events("DriftRepair"), within=EVERY_TURN, every=60)
    await desk.ready()
    assert w.cloud.reaches_backends(worker) and desk.images == ["1"] * 3 and len(desk.migrations) == 1
    assert w.cloud.peek(worker)["properties"]["runningStatus"] == "Running"


@desk_story
async def test_a_tag_edit_reaches_every_process_and_deploys_nothing(w):
    desk = await Desk.onboard(w)
    mark = w.mark()
    desk.edit(tags={"plan": "gold"})
    await desk.ready()
    assert w.steps(mark) == []
    assert all(w.cloud.peek(id)["tags"]["plan"] == "gold" for type in (APP, JOB) for id in w.existing(type))


@desk_story
async def test_a_cleanup_needs_neither_the_spec_nor_the_status_that_named_them(w):
    desk = await Desk.onboard(w, deletionPolicy="Delete")
    w.operator.kill()
    desk.edit(app={"workers": None, "jobs": None, "migration": None})
    desk.set_status(None)
    desk.delete()
    w.store.secrets.clear()
    w.restart()
    await desk.gone()
    await w.stays_as_at_first()


@desk_story
async def test_the_last_worker_comes_back_if_the_spec_is_reverted_while_it_is_being_retired(w):
    acme = await Desk.onboard(w, app={"jobs": []})
    workers, worker = acme.body["spec"]["app"]["workers"], acme.resource(APP, "/w-")
    acme.edit(app={"workers": []})
    while worker in w.existing(APP):
        await w.wait(1)
    acme.edit(app={"workers": workers})
    await acme.ready()
    assert worker in w.existing(APP)


@pytest.mark.parametrize("gone", [{"workers": None, "jobs": None}, {"migration": None}], ids=str)
@desk_story(klass=HELD)
async def test_a_lost_status_does_not_let_a_held_update_retire_the_last_of_a_kind(w, gone):
    desk = await Desk.onboard(w)
    before, mark = processes(w), w.mark()
    desk.edit(app=gone)
    await desk.reaches("WaitingForRollout")
    assert desk.status["update"]["change"]["kinds"] == ["app"]
    desk.set_status(None)
    await desk.reaches("Recovering")
    await w.wait(EVERY_TURN)
    assert desk.reason == "WaitingForRollout" and processes(w) == before and w.deletes(mark) == []
    await w.remove(desk.resource(APP, "/w-queue"))
    await w.until(lambda: processes(w) == before, within=EVERY_TURN, every=60)
    desk.annotate("update-now", "1")
    await desk.ready()
    assert len(processes(w)) == len(before) - len(gone)


@desk_story(klass=HELD)
async def test_a_lost_status_brings_back_no_process_that_had_been_retired(w):
    desk = await Desk.onboard(w)
    desk.edit(app={"workers": None, "jobs": None, "migration": None})
    desk.annotate("update-now", "1")
    await desk.ready()
    mark = w.mark()
    desk.set_status(None)
    await desk.reaches("Recovering")
    await desk.ready()
    await w.wait(EVERY_TURN)
    assert processes(w) == ["ca-acme"] and w.steps(mark) == []


@desk_story(klass=HELD)
async def test_an_app_is_repaired_on_the_image_that_it_had_though_the_status_is_lost_in_a_held_update(w):
    desk = await Desk.onboard(w, database={"auth": None}, app={"env": None})
    desk.run_image("2")
    await desk.reaches("WaitingForRollout")
    desk.set_status(None)
    await desk.reaches("Recovering")
    await desk.reaches("WaitingForRollout")
    await w.remove(desk.resource(APP))
    await w.until(lambda: desk.answers, within=EVERY_TURN, every=60)
    await desk.reaches("WaitingForRollout")
    assert desk.images == ["1"] * 3 and desk.migrations == [("1", "Succeeded")]


@pytest.mark.parametrize("resyncs", range(4))
@desk_story
async def test_a_release_does_not_fail_on_a_worker_that_somebody_has_just_stopped(w, resyncs):
    desk = await Desk.onboard(w, timeouts={"stage": "10m"})
    await w.wait(resyncs * RESYNC)
    w.portal("POST", desk.resource(APP, "/w-queue") + "/stop")
    desk.run_image("2")
    await desk.ready()
    assert desk.images == ["2"] * 3 and desk.events("PollingDeadlineExceeded") == []
