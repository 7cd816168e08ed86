"""Passwords, generated values, facts about the tenant, and envFrom."""

import json
from dataclasses import replace

import pytest

from protocol.desk import DESK, SEED, Desk, desk_story, give_secrets, variables_of
from protocol.interference import Freeze, around, before_send
from protocol.manifests import from_secret
from protocol.story import APP, HOUR, MINUTE, RESYNC, SERVER
from tenant_operator.api.tenant import TenantSpec
from tenant_operator.api.variables import TenantValue
from tenant_operator.model import generated

OTHER_SEED = {"seed": b"another seed of thirty-two bytes"}
URL, KEY = DESK["app"]["env"]
NEVER_OPENS = {"updates": {"window": {"days": ["Sun"]}}}


def password(w, desk):
    return w.cloud.peek(desk.resource(SERVER))["truth"].get("password")


def key_at(revision):
    return {"env": [URL, KEY | {"valueFrom": {"generated": {"revision": revision}}}]}


def test_the_derivation_is_the_one_that_environments_have_been_built_with():
    spec = TenantSpec.model_validate(DESK | {"app": DESK["app"] | {"image": "shop"}})
    values = generated.with_derived(spec, "vdflp6r5", {generated.SEED: SEED.hex()})
    assert values[generated.PASSWORD] == "Pw1Jax6rRsMbYbzRkm1S8C5JBF1uHzDL3ooR5VU2Skr"
    assert values["SECRET_KEY_BASE"] == "mMmKYiY808AGdVsofIHaWaYIMpF3Uvh8thE5Gq5jsDOflgidz2A9GqIuKNBJ9W96"


@pytest.mark.parametrize("auth", ["Entra", "Password"])
@desk_story
async def test_every_fact_about_the_tenant_can_be_a_variable(w, auth):
    facts = [each for each in TenantValue if auth == "Password" or each != "databasePassword"]
    env = [{"name": each.value, "valueFrom": {"tenant": each.value}} for each in facts]
    desk = await Desk.onboard(w, database={"auth": auth}, app={"env": env})
    got, secret = variables_of(desk.serving), password(w, desk)
    user, host = got["PGUSER"], got["PGHOST"]
    assert (got["url"], got["environmentId"]) == ("https://acme.saas.example.com", desk.id)
    assert (got["databaseUser"], got["databaseHost"], got["clientId"]) == (user, host, got["AZURE_CLIENT_ID"])
    login = f"{user}:{secret}" if secret else user
    assert got["databaseUrl"] == f"postgresql://{login}@{host}:5432/app?sslmode=require"
    assert got["databaseJdbcUrl"].startswith(f"jdbc:postgresql://{host}:5432/app?sslmode=require&user={user}")
    assert got.get("PGPASSWORD") == got.get("databasePassword") == secret
    assert bool(secret) == (auth == "Password")


@desk_story
async def test_no_derived_value_is_anywhere_but_in_a_secret(w, caplog):
    caplog.set_level("DEBUG")
    desk = await Desk.onboard(w)
    hidden = [password(w, desk), variables_of(desk.serving)["SECRET_KEY_BASE"], SEED.decode(), SEED.hex()]

    async def echo(send, request):
        reply = await send(request)
        said = f'"message": "cannot use {hidden[0]} or {hidden[1]}. '
        text = json.dumps(reply.body)
        return (
            replace(reply, body=json.loads(text.replace('"message": "', said))) if "Echo" in text else reply
        )

    w.restart(rewire=around("arm", "send", echo))
    w.fail(APP, match="/w-queue", code="Echo")
    desk.run_image("2")
    await desk.stalls("ProvisioningFailed", "cannot use *** or ***")
    templates = [each.body["properties"]["template"] for each in w.deployments()]
    shown = [w.portal("GET", id) for id in w.cloud.inventory()]
    everything = json.dumps(
        [desk.body, templates, shown, w.store.events, str(w.store.revisions), caplog.text]
    )
    assert [each for each in hidden if each in everything] == []


@desk_story
async def test_where_names_meet_the_order_is_operator_env_and_env_from(w):
    w.store.secrets["default", "mail"] = {"A": b"1", "B": b"1", "C": b"", "PGHOST": b"x", "PGPASSWORD": b"x"}
    w.store.secrets["default", "more"] = {"A": b"2", "B": b"2"}
    sources = [{"secretRef": {"name": name}} for name in ("mail", "more")]
    desk = await Desk.onboard(w, app={"envFrom": sources, "env": [{"name": "B", "value": "3"}]})
    got = variables_of(desk.serving)
    assert [got[name] for name in ("A", "B", "C", "PGPASSWORD")] == ["2", "3", "", password(w, desk)]
    w.store.secrets["default", "more"] = {"D": b"4"}
    await w.until(lambda: variables_of(desk.worker).get("D") == "4", within=RESYNC)
    assert len(desk.migrations) == 1


@desk_story
async def test_the_tenant_may_set_pgpassword_itself(w):
    w.store.secrets["default", "app"] = {"key": b"my own password"}
    desk = Desk.apply(w, app={"env": [from_secret("PGPASSWORD")], "migration": None})
    await w.until(lambda: w.existing(APP) and desk.serving, every=30)
    assert variables_of(desk.serving)["PGPASSWORD"] == "my own password"


@pytest.mark.parametrize(
    ("secret", "data", "words"),
    [
        (("ops", "seed"), {"seed": b"short\n"}, "32 bytes"),
        (("ops", "seed"), {"other": SEED}, "very same value"),
        (("default", "mail"), {"1st": b"x"}, "cannot be a variable's name"),
        (("default", "mail"), {"A": b"\xff"}, "UTF-8"),
    ],
)
@desk_story
async def test_an_unusable_secret_is_named_before_anything_is_made(w, secret, data, words):
    w.store.secrets[secret] = data
    await Desk.apply(w).stalls("SecretNotFound", words)
    assert w.writes() == []


@desk_story
async def test_a_class_without_a_seed_is_named(w):
    w.edit_class(seedSecretRef=None)
    await Desk.apply(w).stalls("SecretNotFound", "seedSecretRef")


@pytest.mark.long
@pytest.mark.parametrize("claim", ["kept", "lost"])
@desk_story
async def test_after_a_lost_cluster_every_value_is_the_same_and_another_seed_deploys_nothing(w, claim):
    tenants = [Desk.apply(w, name) for name in ("acme", "bolt")]
    for each in tenants:
        await each.ready()
    before = [variables_of(each.serving) for each in tenants]
    assert before[0]["SECRET_KEY_BASE"] != before[1]["SECRET_KEY_BASE"]
    w.operator.kill()
    for each in tenants if claim == "lost" else ():
        w.portal("DELETE", w.record("TXT", f"_tenant.{each.name}"))
    second, mark = w.new_cluster("second"), w.mark()
    second.secrets["ops", "seed"] = OTHER_SEED
    w.start(second)
    heirs = [
        Desk.apply(
            w, each.name, store=second, metadata={"annotations": {"tenantoperator.io/adopt": f"{each.id}:1"}}
        )
        for each in tenants
    ]
    for heir in heirs:
        await heir.stalls("SeedChanged", "former seed")
    heirs[0].run_image("2")
    await w.wait(HOUR)
    assert w.steps(mark) == []
    second.secrets["ops", "seed"] = {"seed": SEED + b"\n"}
    for heir in heirs:
        await heir.ready()
    assert [variables_of(each.serving) for each in heirs] == before
    assert w.steps(mark, match=heirs[1].group) == [] and len(heirs[1].migrations) == 1


@desk_story
async def test_another_seed_can_be_accepted_and_blocks_no_deletion(w):
    desk, other = await Desk.onboard(w), await Desk.onboard(w, "bolt", deletionPolicy="Delete")
    before = variables_of(desk.serving)
    w.store.secrets["ops", "seed"] = OTHER_SEED
    await desk.stalls("SeedChanged")
    other.delete()
    desk.follow_advice("accept-values")
    await desk.ready()
    after = variables_of(desk.worker)
    assert after["SECRET_KEY_BASE"] != before["SECRET_KEY_BASE"] and after["PGPASSWORD"] == password(w, desk)
    assert (
        w.cloud.peek(desk.group)["tags"]["tenantoperator-claim"]
        == f"seed={desk.claim['seed']} protected=false"
    )
    await other.gone()


@desk_story
async def test_a_raised_revision_changes_one_value_and_a_lowered_one_waits_for_a_person(w):
    desk = await Desk.onboard(w)
    first = variables_of(desk.serving)
    desk.edit(app=key_at(2))
    await desk.ready()
    assert [name for name, value in variables_of(desk.serving).items() if value != first[name]] == [
        KEY["name"]
    ]
    mark = w.mark()
    desk.edit(app=key_at(1))
    desk.set_status(None)
    await desk.stalls("RevisionLowered", KEY["name"], "below 2")
    assert w.steps(mark) == []
    desk.follow_advice("accept-values")
    await desk.ready()
    assert variables_of(desk.serving) == first


@desk_story
async def test_a_tenant_that_first_asks_for_a_generated_value_later_pins_the_seed_then(w):
    give_secrets(w.store)
    acme = await w.onboard()
    acme.edit(app={"env": [KEY]})
    await acme.ready()
    assert (
        w.cloud.peek(acme.group)["tags"]["tenantoperator-claim"]
        == f"seed={acme.claim['seed']} protected=false"
    )
    w.store.secrets["ops", "seed"] = OTHER_SEED
    await acme.stalls("SeedChanged")


@desk_story(klass=NEVER_OPENS)
async def test_a_rotation_waits_for_the_window_and_a_repair_meanwhile_keeps_the_former_password(w):
    desk = await Desk.onboard(w)
    former = password(w, desk)
    desk.edit(database={"passwordRevision": 2})
    await desk.reaches("WaitingForWindow")
    await w.remove(desk.resource(APP))
    await w.until(lambda: desk.answers, every=30)
    await desk.reaches("WaitingForWindow")
    mark = w.mark()
    desk.annotate("update-now", "1")
    await desk.ready()
    assert w.steps(mark) == ["server", "job", "app", "processes"] and len(desk.migrations) == 1
    assert former != password(w, desk) == variables_of(desk.worker)["PGPASSWORD"]


@pytest.mark.parametrize("release", ["succeeds", "fails", "had failed"])
@desk_story
async def test_a_new_password_reaches_every_process_on_its_image_before_a_release(w, release):
    desk = await Desk.onboard(w)
    former = password(w, desk)
    if release != "succeeds":
        w.faults.enable("job-fails", match="app:2")
    if release == "had failed":
        desk.run_image("2")
        await desk.stalls("MigrationFailed")
    desk.edit(database={"passwordRevision": 2}, app={"image": w.image("2")})
    await w.until(lambda: desk.worker and variables_of(desk.worker)["PGPASSWORD"] != former, within=HOUR)
    assert desk.images == ["1"] * 3
    await (desk.ready() if release == "succeeds" else desk.stalls("MigrationFailed"))
    assert desk.answers and w.cloud.reaches_backends(desk.resource(APP, "/w-queue"))
    if release != "succeeds":
        await w.remove(desk.resource(APP))
        await w.until(lambda: desk.answers, within=RESYNC + 20 * MINUTE, every=30)


@pytest.mark.parametrize("cpu", ["0.75", "1", "1.25"])
@desk_story
async def test_a_new_password_reaches_the_processes_though_the_status_was_lost_in_an_update(w, cpu):
    """The size decides the new revision's name, and so where a listing has it."""
    desk = await Desk.onboard(w)
    former = password(w, desk)
    w.faults.enable("job-fails", match="app:2")
    desk.edit(app={"cpu": cpu})
    await desk.deploying("job")
    desk.set_status(None)
    await desk.deploying("pull")
    desk.edit(database={"passwordRevision": 2}, app={"image": w.image("2")})
    await desk.stalls("MigrationFailed")
    assert former != password(w, desk) == variables_of(desk.worker)["PGPASSWORD"]
    assert desk.answers and desk.images == ["1"] * 3


@pytest.mark.parametrize("status", ["kept", "lost"])
@pytest.mark.parametrize(
    "step", [*(pytest.param(each, marks=pytest.mark.long) for each in ("server", "job", "app")), "processes"]
)
@desk_story
async def test_a_new_password_reaches_the_processes_though_a_crash_keeps_a_step_unsent(w, step, status):
    desk = await Desk.onboard(w)
    former = password(w, desk)
    w.faults.enable("job-fails", match="app:2")
    if status == "lost":
        desk.edit(app={"cpu": "1"})
        await desk.deploying("job")
        desk.set_status(None)
        await desk.deploying("pull")
    desk.edit(database={"passwordRevision": 2}, app={"image": w.image("2")})
    if step != "server":
        await desk.deploying("server")
    freeze = before_send("PUT", f"-{step}")
    w.restart(rewire=freeze.rewire)
    await w.until(lambda: freeze.frozen)
    w.restart()
    await desk.stalls("MigrationFailed")
    assert former != password(w, desk) == variables_of(desk.worker)["PGPASSWORD"]
    assert desk.answers and desk.images == ["1"] * 3


@desk_story(klass={"activation": {"approval": "Manual"}})
async def test_a_new_password_reaches_the_processes_though_it_comes_just_as_the_tenant_has_served(w):
    w.faults.enable("job-fails", match="app:2")
    freeze = Freeze("arm", "send", lambda request: '"served":true' in str(request.body))
    w.restart(rewire=freeze.rewire)
    desk = Desk.apply(w)
    await w.until(lambda: freeze.frozen, every=1)
    former = password(w, desk)
    desk.edit(database={"passwordRevision": 2}, app={"image": w.image("2")})
    freeze.wake()
    await desk.stalls("MigrationFailed")
    assert former != password(w, desk) == variables_of(desk.worker)["PGPASSWORD"]
    assert desk.answers and desk.images == ["1"] * 3


@desk_story
async def test_the_end_of_a_hold_does_not_make_a_status_ready_that_was_rolled_back(w):
    desk = await Desk.onboard(w)
    old = desk.body
    desk.run_image("2")
    await desk.ready()
    w.store.secrets["ops", "seed"] = OTHER_SEED
    w.store.put_back(old)
    await desk.stalls("SeedChanged")
    w.store.secrets["ops", "seed"] = {"seed": SEED}
    await desk.ready()
    assert desk.images == ["1"] * 3
