"""One TenantApp for many Tenants."""

import pytest

from protocol.desk import JOB, variables_of
from protocol.fleets import all_ready, blocked, policy, sent_at, unblock
from protocol.manifests import from_secret
from protocol.shared_app import MIGRATION, SharedApp, tags
from protocol.story import APP, HOUR, MINUTE, RESYNC, brisk_story
from simulation.world import holds
from tenant_operator.cli.apps import filled_in
from tenant_operator.cli.rollout.standing import standing_of
from tenant_operator.cli.tenants import parse

SOAKED = policy(soak="30m", gather="20m")


def fails(w, app, how):
    if how == "setting":
        w.faults.enable("app-unavailable", match="/broken")
        app.edit(readinessPath="/broken")
    else:
        w.faults.enable("job-fails", match="app:bad")
        app.release("bad")


@brisk_story(klass=SOAKED)
async def test_one_edit_goes_ring_by_ring_with_its_migration_across_a_restart(w):
    app = SharedApp(w, migration=MIGRATION)
    tenants = await app.fleet("canary", "early", None)
    mark, began = w.mark(), w.now().timestamp()
    app.release("2")
    await app.becomes("Reconciling", "0 of 3", within=20)
    await w.until(lambda: app.counts == {"updated": 1, "waiting": 2})
    assert all(each.holds("Ready") for each in tenants) and tags(tenants) == ["2", "1", "1"]
    tenants[2].says("an earlier release")
    w.restart()
    await app.becomes("Ready", "3 of 3")
    first, second, third = (sent_at(w, each, mark) for each in tenants)
    assert first - began < 20 and second - first > 30 * MINUTE and third - second > 30 * MINUTE
    assert w.steps(mark) == ["job", "app"] * 3 and tags(tenants) == ["2"] * 3
    assert all(len(w.cloud.executions(each.resource(JOB))) == 2 for each in tenants)
    assert {each.body["metadata"]["generation"] for each in tenants} == {1}
    assert app.status["finished"]["image"] == w.image("2")
    await w.wait(RESYNC)
    await w.stays_quiet()


@brisk_story(klass=policy(gather="20m"))
async def test_a_release_waits_for_no_gather(w):
    app = SharedApp(w)
    await app.fleet("canary", None)
    app.release("2")
    await app.becomes("Ready", "2 of 2", within=5 * MINUTE)


@pytest.mark.long
@pytest.mark.parametrize("how", ["image", "setting"])
@pytest.mark.parametrize("then", ["pause", "delete", "wipe", "unring", "leave", "leave with it"])
@brisk_story(klass=policy())
async def test_a_bad_release_reaches_only_the_first_ring_whatever_is_done_to_the_canary(w, how, then):
    app = SharedApp(w, migration=MIGRATION)
    canary, *rest = await app.fleet("canary", "early", None)
    mark = w.mark()
    fails(w, app, how)
    await app.becomes("Stalled", "default/t0 says")
    await w.wait(2 * MINUTE)
    if then == "wipe":
        canary.set_status(None)
    elif then == "unring":
        w.store.patch(canary.name, metadata={"labels": None})
    elif then == "leave with it":
        canary.edit(app={"ref": None, "image": app.spec["image"]})
    elif then == "leave":
        canary.edit(app={"ref": None, "image": w.image(), "migration": MIGRATION})
    else:
        canary.edit(paused=True) if then == "pause" else canary.delete()
    await w.wait(MINUTE)
    w.restart()
    await w.wait(2 * HOUR)
    assert [w.steps(mark, match=each.group) for each in rest] == [[], []]
    assert all(each.holds("Ready") and each.answers for each in rest)
    assert holds(app.body, "Stalled") and app.status["finished"]["image"] == w.image("1")


@pytest.mark.long
@pytest.mark.parametrize("how", ["image", "setting"])
@brisk_story(klass=policy())
async def test_a_sign_up_during_a_bad_release_is_ready_on_the_last_good_one_and_takes_the_fix(w, how):
    app = SharedApp(w, migration=MIGRATION)
    tenants = await app.fleet("canary", None)
    fails(w, app, how)
    await app.becomes("Stalled")
    tenants.append(new := app.sign_up("new", "canary"))
    await new.ready()
    mark = w.mark()
    await w.wait(HOUR)
    assert new.holds("Ready") and new.answers and tags([new]) == ["1"] and w.steps(mark) == []
    app.edit(image=w.image("3"), readinessPath=None)
    await app.becomes("Ready", "3 of 3")
    assert tags(tenants) == ["3"] * 3


@brisk_story(klass=SOAKED)
async def test_a_sign_up_during_a_rollout_follows_in_its_ring(w):
    app = SharedApp(w)
    canary, last = await app.fleet("canary", None)
    app.release("2")
    new = app.sign_up("new", "early")
    await new.ready()
    assert tags([canary, new, last]) == ["2", "1", "1"]
    mark = w.mark()
    await app.becomes("Ready", "3 of 3")
    assert sent_at(w, last, mark) - sent_at(w, new, mark) > 30 * MINUTE


@pytest.mark.parametrize("reached", ["two rings", "all"])
@brisk_story(klass=SOAKED)
async def test_one_revert_brings_every_tenant_back_with_no_soak_and_no_migration(w, reached):
    app = SharedApp(w, migration=MIGRATION)
    tenants = await app.fleet("canary", "early", None)
    app.edit(image=w.image("2"), env=[{"name": "NEW", "value": "1"}])
    await w.until(
        lambda: app.status["observedGeneration"] == 2 and app.status["updated"] >= 2 + (reached == "all")
    )
    mark = w.mark()
    app.edit(image=w.image("1"), env=None)
    await app.becomes("Ready", "3 of 3", within=10 * MINUTE)
    assert tags(tenants) == ["1"] * 3 and w.writes(mark, match="/start") == []
    assert all("NEW" not in variables_of(each.serving) for each in tenants)


@brisk_story(klass=SOAKED)
async def test_a_revert_of_a_failed_release_is_never_said_to_be_stalled_or_done_early(w):
    app = SharedApp(w)
    canary, _ = await app.fleet("canary", None)
    fails(w, app, "setting")
    await app.becomes("Stalled")
    seen = []
    w.store.app_observers.append(
        lambda old, new: seen.append((holds(new, "Stalled"), holds(new, "Ready"), canary.holds("Ready")))
    )
    app.edit(readinessPath=None)
    await app.becomes("Ready", within=10 * MINUTE)
    assert set(seen) <= {(False, False, False), (False, True, True)}


@brisk_story(klass=policy())
async def test_a_fix_for_a_failure_in_a_later_ring_starts_at_the_first(w):
    app = SharedApp(w)
    canary, one, two = await app.fleet("canary", None, None)
    for each in (one, two):
        w.fail(APP, match=f"/ca-{each.name}-")
    app.edit(env=[{"name": "MODE", "value": "a"}])
    await w.until(lambda: app.status.get("failed") == 2)
    w.faults.clear()
    mark = w.mark()
    app.edit(env=[{"name": "MODE", "value": "b"}])
    await app.becomes("Ready", "3 of 3")
    assert sent_at(w, canary, mark) + 10 < min(sent_at(w, each, mark) for each in (one, two))


@brisk_story(klass=policy())
async def test_a_release_that_is_blocked_by_its_revision_can_be_unblocked(w):
    app = SharedApp(w)
    canary, last = await app.fleet("canary", None)
    w.fail(APP, times=1)
    app.edit(port=3000)
    await app.becomes("Stalled")
    canary.edit(paused=True)
    await w.until(lambda: last.status["update"].get("waitingReason") == "BlockedImage")
    name = f"tenantapp/default/desk@{app.status['revision']}"
    assert blocked(w) == [name] and f"unblock {name}" in last.status["hold"]["message"]
    unblock(w, f"{name} 1")
    await w.until(lambda: last.reason == "Updating", within=5, every=1)
    await app.becomes("Ready", "1 of 1", "1 more are not waited for")


@brisk_story(klass=policy(soak="2h"))
async def test_a_deleted_app_leaves_its_tenants_running_and_repaired(w):
    app = SharedApp(w, workers=[{"name": "queue", "args": ["work"]}])
    canary, last = await app.fleet("canary", None)
    app.release("2")
    await w.until(lambda: app.counts == {"updated": 1, "waiting": 1})
    w.store.delete_app("desk")
    mark = w.mark()
    await w.wait(3 * HOUR)
    w.restart()
    await w.wait(RESYNC)
    assert w.writes(mark) == [] and canary.holds("Ready") and last.holds("Ready")
    last.says("missing TenantApp desk")
    shown = filled_in(parse(last.body), {})
    assert (standing_of(shown, None).reason, shown.spec.app.image) == ("AppNotFound", w.image("1"))
    await w.remove(last.resource(APP, "/ca-"))
    await w.until(lambda: last.answers and last.holds("Ready"), every=30)
    await app.sign_up("new").stalls("AppNotFound", "default/desk")
    assert last.status["running"]["image"] == w.image("1")
    app.edit()
    await app.becomes("Ready", "2 of 2")


@brisk_story
async def test_an_app_that_is_deleted_while_a_lost_status_is_rebuilt_costs_no_worker(w):
    app = SharedApp(w, workers=[{"name": "queue", "args": ["work"]}])
    [acme] = await app.fleet(None)
    worker, mark = acme.resource(APP, "/w-queue"), w.mark()
    acme.set_status(None)
    await acme.reaches("Recovering")
    w.operator.kill()
    w.store.delete_app("desk")
    await w.wait(10 * MINUTE)
    w.restart()
    await w.wait(HOUR)
    assert w.cloud.peek(worker) and w.deletes(mark) == []
    app.edit()
    await acme.ready()


@brisk_story
async def test_moving_the_fields_into_an_app_and_back_deploys_nothing(w):
    w.store.secrets["default", "app"] = {"key": b"a secret value"}
    shared = {"port": 3000, "env": [from_secret("A"), {"name": "B", "value": "1"}], "migration": MIGRATION}
    acme = await w.onboard(app=shared, readiness={"path": "/up"})
    mark = w.mark()
    app = SharedApp(w, **shared, readinessPath="/up")
    acme.edit(app=dict.fromkeys((*shared, "image")) | {"ref": "desk"}, readiness=None)
    await w.until(lambda: app.status.get("updated") == 1)
    acme.edit(app=shared | {"image": w.image(), "ref": None}, readiness={"path": "/up"})
    await acme.ready()
    assert w.writes(mark) == [] and "app" not in acme.status


@brisk_story
async def test_the_tenant_keeps_its_size_and_its_variables_win(w):
    app = SharedApp(w, env=[{"name": "THEME", "value": "light"}, {"name": "CSS", "value": "$(THEME).css"}])
    acme = app.sign_up("acme", app={"cpu": 1, "env": [{"name": "THEME", "value": "dark"}]})
    await acme.ready()
    (container,) = acme.serving["template"]["containers"]
    assert container["resources"]["cpu"] == 1
    assert container["env"][-2:] == [{"name": "THEME", "value": "dark"}, app.spec["env"][1]]
    mark = w.mark()
    app.edit(env=[{"name": "THEME", "value": "blue"}, app.spec["env"][1]])
    await app.becomes("Ready", "1 of 1")
    assert w.writes(mark) == []


@brisk_story
async def test_an_app_that_does_not_fit_one_tenant_holds_that_one(w):
    app = SharedApp(w)
    (acme,) = await app.fleet(None)
    app.edit(env=[{"name": "PW", "valueFrom": {"tenant": "databasePassword"}}])
    await acme.stalls("AppMismatch", "auth: Password")
    await app.becomes("Stalled", "AppMismatch")
    assert acme.answers


@pytest.mark.parametrize("what", ["size", "secret"])
@brisk_story(klass=policy(soak="3h"))
async def test_a_tenant_whose_own_change_waits_with_a_release_is_not_ready(w, what):
    w.store.secrets["default", "app"] = {"key": b"a secret value"}
    app = SharedApp(w, env=[from_secret("A")])
    tenants = await app.fleet("canary", None)
    w.store.secrets["default", "more"] = {"key": b"another value"}
    app.edit(envFrom=[{"secretRef": {"name": "more"}}])
    tenants[1].edit(deletionPolicy="Retain", tags={"plan": "gold"})
    await w.wait(10 * MINUTE)
    assert tenants[1].holds("Ready")
    if what == "size":
        tenants[1].edit(app={"cpu": 1})
    else:
        w.store.secrets["default", "app"] = {"key": b"a rotated value"}
    await tenants[1].reaches("WaitingForRollout", within=RESYNC)


@brisk_story(klass=policy())
async def test_a_release_that_was_taken_back_is_not_started_from_a_watch_that_lags(w):
    app = SharedApp(w)
    tenants = await app.fleet("canary", None)
    mark = w.mark()
    app.release("2")
    w.store.watchers.remove(w.operator.watch)
    app.release("1")
    await w.wait(10 * MINUTE)
    assert w.steps(mark) == []
    w.restart()
    await all_ready(w, tenants)


@pytest.mark.parametrize("lost", ["wiped", "rolled back"])
@brisk_story(klass=policy(soak="3h"))
async def test_a_lost_status_takes_no_tenant_back_or_forward(w, lost):
    app = SharedApp(w)
    tenants = await app.fleet("canary", None)
    earlier = [each.status for each in tenants]
    app.release("2")
    await w.until(lambda: app.counts == {"updated": 1, "waiting": 1})
    mark = w.mark()
    for tenant, status in zip(tenants, earlier, strict=True):
        tenant.set_status(status if lost == "rolled back" else None)
    await w.wait(HOUR)
    assert w.steps(mark) == [] and tags(tenants) == ["2", "1"]
    assert app.counts == {"updated": 1, "waiting": 1}


@brisk_story
async def test_a_release_that_only_paused_tenants_are_left_to_try_does_not_finish(w):
    app = SharedApp(w)
    (acme,) = await app.fleet(None)
    acme.edit(paused=True)
    app.release("2")
    await app.becomes("Ready", "0 of 0")
    assert app.status["finished"]["image"] == w.image("1")


@brisk_story(klass=policy())
async def test_unblocking_the_image_also_lifts_the_block_of_its_release(w):
    app = SharedApp(w)
    canary, last = await app.fleet("canary", None)
    w.fail(APP, times=1)
    app.release("2")
    await w.until(lambda: len(blocked(w)) == 2)
    canary.edit(paused=True)
    unblock(w, f"{w.image('2')} 1")
    await app.becomes("Ready", "1 of 1")
    assert blocked(w) == [] and tags([last]) == ["2"]
