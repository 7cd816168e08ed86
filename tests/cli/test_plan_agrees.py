"""What `plan` says of an edit, held against what the operator then sends, in virtual time."""

import base64
from types import SimpleNamespace

import pytest

from protocol.desk import DESK, Desk, desk_story, variables_of
from protocol.fleets import canary_fails, policy
from protocol.manifests import EVERY_OPTION, from_secret
from protocol.shared_app import MIGRATION, SharedApp
from protocol.story import ACCOUNT, APP, MINUTE, RESYNC, SERVER, Customer, brisk_story
from simulation.store import merged
from support.tenantctl import API_VERSION, tenant_class
from support.virtual import run
from tenant_operator.cli.manifests.files import Manifest
from tenant_operator.cli.manifests.overlay import Overlay
from tenant_operator.cli.plan import release
from tenant_operator.cli.plan.forecast import Action, Forecaster
from tenant_operator.cli.rollout.standing import State, standing_of
from tenant_operator.cli.status.advice import next_steps
from tenant_operator.cli.tenants import parse
from tenant_operator.cluster.port import Forbidden
from upgrade.stored import opened

REDEPLOY = "tenantoperator.io/redeploy"


class Cluster:
    """The story's cluster, as `plan` reads one."""

    namespace = "default"

    def __init__(self, store, blind):
        self._store, self._blind = store, blind

    async def get(self, plural, namespace, name):
        if plural == "secrets":
            if self._blind:
                raise Forbidden(name)
            if (data := self._store.secrets.get((namespace, name))) is None:
                return None
            return {"data": {key: base64.b64encode(value).decode() for key, value in data.items()}}
        if plural == "tenantclasses":
            return self._store.classes[name]
        kind, kept = (
            ("TenantApp", self._store.apps) if plural == "tenantapps" else ("Tenant", self._store.tenants)
        )
        stored = {"kind": "Namespace"} if plural == "namespaces" else kept.get((namespace, name))
        return stored and {"apiVersion": API_VERSION, "kind": kind} | stored


async def plan(acme, *others, blind=False, annotations=None, **edit):
    """Of a file that has only these fields. It owns no others, so they stay."""
    metadata = {"name": acme.name, "annotations": annotations or {}}
    body = {"apiVersion": API_VERSION, "kind": "Tenant", "metadata": metadata, "spec": edit}
    overlay = Overlay([Manifest("-", each) for each in (*others, body)], Cluster(acme.store, blind), None)
    entry = next(each for each in await overlay.admit() if each.kind == "Tenant")
    if entry.problems:
        return SimpleNamespace(action=Action.REFUSE, notes=entry.problems)
    return await Forecaster(overlay, [], "AzurePublicCloud").apply(entry)


def templates(forecast):
    return {step: one.resources for each in forecast.stages for step, one in each.deployments.items()}


def types(by_step):
    return {step: [each["type"] for each in resources] for step, resources in by_step.items()}


def sent(w, since):
    bodies = (entry.body["properties"]["template"]["resources"] for entry in w.deployments(since))
    return dict(zip(w.steps(since), bodies, strict=True))


async def agrees(w, acme, **edit):
    """Step by step and resource by resource."""
    forecast, mark = await plan(acme, **edit), w.mark()
    acme.edit(**edit)
    await acme.ready()
    assert types(templates(forecast)) == types(sent(w, mark))
    return forecast


def says(forecast, words):
    return any(words in note for note in forecast.notes)


@pytest.mark.parametrize(
    ("fails", "expected"),
    [
        (SERVER, {"server", "access", "app", "hostname"}),
        (APP, {"server", "access", "app", "hostname"}),
    ],
)
@brisk_story
async def test_a_database_edit_after_a_failed_onboarding_that_was_kept(w, fails, expected):
    w.fail(fails, times=1)
    acme = w.apply(onFailure="Keep")
    await acme.stalls("ProvisioningFailed")
    assert (await plan(acme)).action is Action.WAIT
    retried = await plan(acme, annotations={"tenantoperator.io/retry": "1"})
    assert retried.action is Action.UPDATE and ("access" in templates(retried)) == (fails == SERVER)
    assert set(templates(await agrees(w, acme, database={"storageGiB": 64}))) == expected


@brisk_story(klass=EVERY_OPTION)
async def test_each_kind_of_edit_of_a_served_tenant(w):
    acme = await w.onboard()
    edits = [
        ({"database": {"backupRetentionDays": 14}}, ["server"]),
        ({"database": {"extensions": ["citext"]}}, ["access"]),
        ({"database": {"extensions": []}}, ["access"]),
        ({"storage": {"containers": ["data", "more"]}}, ["storage"]),
        ({"storage": {"sku": "Standard_GRS"}, "app": {"image": w.image("2")}}, ["storage", "app"]),
    ]
    for edit, expected in edits:
        assert list(templates(await agrees(w, acme, **edit))) == expected
    w.edit_class(logs=None, tags={"new": "tag"})
    assert (await plan(acme)).action is Action.NONE
    forecast = await agrees(w, acme, app={"image": w.image("3")})
    assert (forecast.stages[0].only_tags, list(templates(forecast))) == (True, ["environment", "app"])


@brisk_story
async def test_a_failed_change_is_sent_again_with_the_next_edit(w):
    acme = await w.onboard()
    w.fail(SERVER, times=1)
    acme.edit(database={"sku": "Standard_B2s"})
    await acme.stalls("ProvisioningFailed")
    assert list(templates(await agrees(w, acme, app={"image": w.image("2")}))) == ["server", "app"]


@brisk_story
async def test_a_refused_size_may_go_back_as_far_as_azure_has_it(w):
    acme = await w.onboard(database={"storageGiB": 64})
    w.fail(SERVER, times=1)
    acme.edit(database={"storageGiB": 32767})
    await acme.stalls("ProvisioningFailed")
    too_far = await plan(acme, database={"storageGiB": 32})
    assert too_far.action is Action.REFUSE and says(too_far, "can only grow")
    assert templates(await agrees(w, acme, database={"storageGiB": 64})) == {}


@brisk_story
async def test_a_template_keeps_what_status_shows_of_a_change_by_hand_and_the_rest_is_said(w):
    acme = await w.onboard()
    by_hand = {"storage": {"storageSizeGB": 128}, "backup": {"backupRetentionDays": 35}}
    w.portal("PATCH", acme.resource(SERVER), {"properties": by_hand})
    await w.until(lambda: acme.status.get("differences"), within=2 * RESYNC)
    forecast = await agrees(w, acme, database={"sku": "Standard_B2s"})
    (server,) = templates(forecast)["server"]
    assert (server["sku"]["name"], server["properties"]["storage"]["storageSizeGB"]) == ("Standard_B2s", 128)
    assert not {"state", "provisioningState", "loginServer", "tenantId"} & set(server["properties"])
    assert says(forecast, "by hand in Azure are kept") and says(forecast, "backupRetentionDays is 35")
    assert templates(await agrees(w, acme, database={"storageGiB": 64})) == {}


@brisk_story
async def test_a_tag_edit_deploys_nothing_and_only_the_database_waits_for_the_window(w, monkeypatch):
    monkeypatch.setattr("tenant_operator.cli.plan.rehearsal.datetime", SimpleNamespace(now=lambda _: w.now()))
    w.edit_class(updates={"window": {"days": ["Sun"]}})
    acme = await w.onboard()
    tagged = await agrees(w, acme, tags={"a": "b"})
    assert (templates(tagged), w.cloud.peek(acme.resource(ACCOUNT))["tags"]["a"]) == ({}, "b")
    assert tagged.summary.startswith("would set the tags") and says(tagged, "no window")
    assert not says(await plan(acme, app={"image": w.image("2")}), "window")

    acme.edit(database={"sku": "Standard_B2s", "extensions": ["citext"]})
    await acme.reaches("WaitingForWindow")
    held, hurried = await plan(acme), await plan(acme, annotations={"tenantoperator.io/update-now": "1"})
    assert says(held, "waits for the class's window") and says(hurried, "would not wait")
    assert templates(held)["server"][0]["sku"]["name"] == "Standard_B2s"
    assert templates(held)["access"][-1]["properties"]["value"] == "citext"


@pytest.mark.parametrize("stages", ["app", "network,database,storage,dns"])
@brisk_story(klass={"updates": {"window": {"days": ["Sun"]}}})
async def test_a_redeploy_annotation_sends_its_stages_once(w, stages):
    acme = await w.onboard()
    in_the_file, mark = await plan(acme, annotations={REDEPLOY: f"{stages}:1"}), w.mark()
    acme.annotate("redeploy", f"{stages}:1")
    assert types(templates(await plan(acme))) == types(templates(in_the_file))
    acme.annotate("update-now", "1")
    await w.until(lambda: acme.status.get("update", {}).get("finishedAt"))
    assert types(templates(in_the_file)) == types(sent(w, mark)) != {}
    assert says(in_the_file, f"sends again: {stages.replace(',', ', ')}.")
    assert (await plan(acme)).action is Action.NONE
    assert (await plan(acme, annotations={REDEPLOY: "app,nonsense:2"})).action is Action.NONE


@brisk_story(klass=policy())
async def test_a_blocked_image_waits_unless_the_files_lift_the_block(w):
    canary, last = await canary_fails(w, None)
    await w.wait(MINUTE)
    held = await plan(last)
    assert (held.action, held.summary.rpartition(" ")[2]) == (Action.WAIT, "BlockedImage")
    assert says(held, f"tenantctl rollout unblock {w.image('bad')}") and list(templates(held)) == ["app"]
    assert (await plan(last, app={"image": w.image("good")})).action is Action.UPDATE
    assert (await plan(canary, app={"maxReplicas": 7})).action is Action.UPDATE
    lifted = {"metadata": {"annotations": {"tenantoperator.io/unblock": f"{w.image('bad')} 1"}}}
    assert (await plan(last, merged(tenant_class("default", w.class_spec), lifted))).action is Action.UPDATE


@brisk_story
async def test_a_secret_that_cannot_be_read_is_taken_to_be_unchanged(w):
    w.store.secrets["default", "app"] = {"key": b"first"}
    acme = await w.onboard(app={"env": [from_secret()]})
    assert (await plan(acme, blind=True)).action is Action.NONE
    assert list(templates(await plan(acme, blind=True, database={"storageGiB": 64}))) == ["server"]
    w.fail(APP, times=1)
    acme.run_image("2")
    await acme.stalls("ProvisioningFailed")
    assert (await plan(acme, blind=True)).action is (await plan(acme)).action is Action.WAIT
    w.store.secrets["default", "app"] = {"key": b"second"}
    assert list(templates(await plan(acme))) == ["app"]


def test_a_tagged_tenant_that_the_released_operator_stored_shows_no_change():
    async def main():
        w = await opened("ready-full")
        acme = w.tenant
        assert acme.body["spec"]["tags"] and "formerHashes" not in acme.status
        assert (await plan(acme)).action is Action.NONE
        await w.until(lambda: "formerHashes" in acme.status)
        assert (await plan(acme)).action is Action.NONE
        assert templates(await agrees(w, acme, tags={"a": "b"})) == {}

    run(main())


@desk_story
async def test_the_migration_the_workers_and_the_jobs(w):
    desk = await Desk.onboard(w)
    assert (await plan(desk)).action is (await plan(desk, blind=True)).action is Action.NONE
    release = await agrees(w, desk, app={"image": w.image("2")})
    assert says(release, "migration runs before") and len(desk.migrations) == 2
    assert says(release, "Deployed again once the web process has started: the worker queue, the job digest.")
    assert says(await plan(desk, annotations={REDEPLOY: "app:1"}), "migration runs before")
    back = await agrees(w, desk, app={"image": w.image("1")})
    assert says(back, "No migration runs") and len(desk.migrations) == 2
    renamed = await agrees(w, desk, app={"workers": [{"name": "mail", "args": ["mail"]}]})
    assert says(renamed, "Made once the web process has started: the worker mail.")
    assert renamed.goes == [f"containerApps/w-queue-{desk.id}"] and not says(renamed, "igration")
    emptied = await agrees(w, desk, app={"workers": [], "jobs": []})
    assert (len(emptied.goes), templates(emptied)) == (2, {})


@desk_story(klass={"updates": {"window": {"days": ["Sun"]}}})
async def test_a_rotation_a_lowered_revision_and_another_seed(w, monkeypatch):
    monkeypatch.setattr("tenant_operator.cli.plan.rehearsal.datetime", SimpleNamespace(now=lambda _: w.now()))
    desk = await Desk.onboard(w)
    for blind in (False, True):
        rotation = await plan(desk, blind=blind, database={"passwordRevision": 2})
        assert says(rotation, "password changes") and says(rotation, "waits for the class's window")
        assert list(templates(rotation)) == ["server", "job", "app", "processes"]
    desk.annotate("update-now", "1")
    await agrees(w, desk, database={"passwordRevision": 2})

    for blind in (False, True):
        lowered = await plan(desk, blind=blind, database={"passwordRevision": 1})
        assert lowered.summary.endswith("RevisionLowered") and says(lowered, "accept-values=") != blind

    w.store.secrets["ops", "seed"] = {"seed": b"another seed, of thirty-two bytes or more"}
    assert (await plan(desk)).summary.endswith("SeedChanged")
    assert (await plan(desk, blind=True)).action is Action.NONE
    await desk.stalls("SeedChanged")
    assert (await plan(desk, blind=True)).summary.endswith("SeedChanged")
    token = {"tenantoperator.io/accept-values": desk.status["hold"]["acceptValues"]}
    accepted = await plan(desk, annotations=token)
    assert says(accepted, "A new value for SECRET_KEY_BASE") and says(accepted, "password changes")


@desk_story
async def test_a_key_is_judged_by_what_the_tenant_was_last_ready_with(w):
    desk = await Desk.onboard(w)
    url, key = DESK["app"]["env"]
    former, raised = (
        variables_of(desk.serving)[key["name"]],
        key | {"valueFrom": {"generated": {"revision": 2}}},
    )
    assert says(
        await plan(desk, app={"env": [url, key | {"name": "KEY"}]}), "loses the generated value of SECRET"
    )

    w.faults.enable("job-fails", match="app:2")
    desk.edit(app={"image": w.image("2"), "env": [url, raised]}, database={"passwordRevision": 2})
    await desk.stalls("MigrationFailed")
    desk.edit(app={"image": w.image("1"), "env": [url, key]}, database={"passwordRevision": 1})
    await desk.stalls("RevisionLowered", "passwordRevision is below 2, which has been", "accepting keeps")
    assert next_steps(parse(desk.body))[0][1] == "tenantctl accept-values acme -n default --dry-run"
    assert standing_of(parse(desk.body), None)[1:] == (State.WAITING, (), "RevisionLowered", None, True)
    replacing = await plan(desk, app={"env": [url, raised]}, database={"passwordRevision": 2})
    assert says(replacing, "A new value for SECRET_KEY_BASE") and not says(replacing, "password changes")

    desk.edit(database={"passwordRevision": 2})
    await desk.stalls("RevisionLowered", "accepting keeps")
    desk.follow_advice("accept-values")
    await desk.ready()
    assert variables_of(desk.serving)[key["name"]] == former


@brisk_story
async def test_a_domain_in_the_operators_own_zone_is_warned_of(w):
    forecast = await plan(await w.onboard(), domains=["help.saas.example.com", "help.notsaas.example.com"])
    assert [note for note in forecast.notes if "own zone" in note] == [
        "The domain help.saas.example.com is in the operator's own zone, so it would be refused."
    ]


@brisk_story
async def test_a_change_of_domains_is_an_update(w):
    acme = await w.onboard(domains=["old.acme.example", "kept.acme.example"])
    forecast = await plan(acme, domains=["kept.acme.example", "new.acme.example"])
    assert (forecast.action, forecast.stages, says(forecast, "kept.")) == (Action.UPDATE, (), False)
    assert says(forecast, "old.acme.example is TAKEN OFF") and says(forecast, "new.acme.example is bound")


@pytest.mark.parametrize(("ring", "is_warned"), [("canary", False), ("canery", True)])
@brisk_story(klass={"updates": {"rings": ["canary"]}})
async def test_a_ring_that_the_class_lacks_is_warned_of(w, ring, is_warned):
    acme = await w.onboard(metadata={"labels": {"tenantoperator.io/ring": ring}})
    assert says(await plan(acme), f"The class has no ring {ring}, only canary") == is_warned


async def plan_release(app, **edit):
    store = app.w.store
    body = {"apiVersion": API_VERSION, "kind": "TenantApp", "metadata": {"name": app.name}, "spec": edit}
    overlay = Overlay([Manifest("-", body)], Cluster(store, False), None)
    (entry,), fleet = await overlay.admit(), [parse(each) for each in store.tenants.values()]
    return await release.forecast(entry, overlay, Forecaster(overlay, fleet, "AzurePublicCloud"), fleet)


@brisk_story(klass=policy(soak="30m") | {"limits": {"images": ["*/app:*"]}})
async def test_an_edit_of_a_tenantapp_names_whom_it_reaches_in_order(w):
    app = SharedApp(w, migration=MIGRATION)
    *_, paused = await app.fleet(None, "early", "canary", None)
    paused.edit(paused=True)
    forecast = await plan_release(app, image=w.image("2"))
    assert (forecast.action, forecast.summary) == (Action.UPDATE, "would be released to 3 Tenants")
    assert forecast.notes[1:4] == ["1. Ring canary: t2", "2. Ring early: t1", "3. No ring: t0"]
    assert (
        says(forecast, "soak of 30m")
        and says(forecast, "onboarding: t3")
        and says(forecast, "migration runs")
    )
    assert (await plan_release(app, image=w.image("1"))).action is Action.NONE
    refused = await plan_release(app, image="docker.io/miner:1")
    assert refused.action is Action.WAIT and says(refused, "t0, t1, t2 would wait with LimitExceeded")

    app.release("2")
    await w.until(lambda: app.status["observedGeneration"] == 2 and app.status["updated"] == 1)
    new = Customer(w, w.store, "default", "new")
    assert says(await plan(new, app={"ref": "desk"}), f"the last release that finished, {w.image('1')}")
    assert (await plan(new, app={"ref": "dusk"})).summary.endswith("AppNotFound")
    w.edit_class(reservedSubdomains=["n*"])
    assert (await plan(new, app={"ref": "desk"})).summary.endswith("SubdomainReserved")
