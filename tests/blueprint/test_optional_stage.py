"""A stage is one file. `optional/vault.py` is put among the stages, and nothing else is told of it."""

from pathlib import Path

import pytest

from protocol.story import RESYNC, STEPS, brisk_story
from simulation import azure_writes, truth
from tenant_operator.blueprint import resolve, stages
from tenant_sandbox.azure import ANYONE, assign_role

VAULT = "Microsoft.KeyVault/vaults"
WITH = {"storage": {"containers": ["data", "vault"]}}


@pytest.fixture
def add_stage(monkeypatch):
    def add():
        monkeypatch.setattr(stages, "__path__", [*stages.__path__, str(Path(__file__).with_name("optional"))])
        resolve.stage_makers.cache_clear()

    # The referee takes nothing from the operator, so it has to be told where the step belongs.
    monkeypatch.setitem(azure_writes._NEEDS, "vault", ["network"])
    beside = [{"vault", other} for other in ("server", "access", "storage", "pull", "environment")]
    monkeypatch.setattr(azure_writes, "_PARALLEL", (*azure_writes._PARALLEL, *beside))
    monkeypatch.setitem(azure_writes._RANK, "vaults", azure_writes._RANK[truth.SERVER])
    monkeypatch.setattr(truth, "GIVEN", {*truth.GIVEN, "VAULT_URL"})
    yield add
    resolve.stage_makers.cache_clear()


def upgrade(w, add_stage):
    add_stage()
    assign_role(w.cloud, ANYONE, {"Actions": [f"{VAULT}/*"]}, f"/subscriptions/{w.platform.subscriptions[0]}")
    w.restart()


def variables(tenant):
    return {each["name"]: each.get("value") for each in tenant.serving["template"]["containers"][0]["env"]}


@brisk_story
async def test_a_ready_tenant_without_it_deploys_nothing_and_a_new_one_does_not_get_it(w, add_stage):
    acme = await w.onboard()
    upgrade(w, add_stage)
    await w.stays_quiet(4 * RESYNC)
    mark = w.mark()
    bolt = await w.onboard("bolt")
    assert w.steps(mark) == STEPS and not w.existing(VAULT)
    assert acme.holds("Ready") and not bolt.condition("VaultReady") and "VAULT_URL" not in variables(bolt)


@brisk_story
async def test_it_is_built_before_the_app_gives_its_variable_and_is_cleaned_up(w, add_stage):
    upgrade(w, add_stage)
    acme = await w.onboard(deletionPolicy="Delete", **WITH)
    assert w.steps().index("network") < w.steps().index("vault") < w.steps().index("pull")
    assert (
        acme.holds("VaultReady") and variables(acme)["VAULT_URL"] == f"https://kv-{acme.id}.vault.azure.net/"
    )
    acme.delete()
    await acme.gone()
    kinds = [write.split("/")[0] for write in w.deletes()]
    assert (
        kinds.index("DELETE containerApps")
        < kinds.index("DELETE vaults")
        < kinds.index("DELETE virtualNetworks")
    )
    await w.stays_as_at_first()


@brisk_story
async def test_a_served_tenant_can_take_it_up_and_it_is_not_missing_before_it_is_made(w, add_stage):
    upgrade(w, add_stage)
    acme = await w.onboard()
    acme.edit(**WITH)
    await acme.ready()
    assert w.existing(VAULT) and "VAULT_URL" in variables(acme) and acme.claim["made"] == ["vault"]


@pytest.mark.parametrize("status_lost", [False, True])
@brisk_story
async def test_its_loss_is_data_missing_and_no_empty_one_is_made(w, add_stage, status_lost):
    upgrade(w, add_stage)
    acme = await w.onboard(**WITH)
    await w.remove(acme.resource(VAULT))
    if status_lost:
        acme.set_status(None)
    acme.run_image("2")
    await acme.needs_intervention("DataMissing", "vaults/kv-")
    assert (acme.condition("VaultReady")["reason"], w.existing(VAULT)) == ("DataMissing", [])
    assert status_lost or acme.holds("DatabaseReady")


@brisk_story
async def test_its_drift_is_repaired_and_its_mark_is_checked(w, add_stage):
    upgrade(w, add_stage)
    acme = await w.onboard(**WITH)
    vault = w.portal("GET", acme.resource(VAULT))
    w.portal(
        "PUT", vault["id"], vault | {"properties": vault["properties"] | {"publicNetworkAccess": "Enabled"}}
    )
    await w.until(lambda: acme.events("DriftRepair") and acme.holds("Ready"))
    assert w.cloud.peek(vault["id"])["properties"]["publicNetworkAccess"] == "Disabled"
    w.retag(vault["id"], {})
    await acme.needs_intervention("OwnershipUncertain", "vaults/kv-")


@brisk_story
async def test_once_it_is_switched_off_it_is_kept_until_the_environment_goes(w, add_stage):
    upgrade(w, add_stage)
    acme = await w.onboard(deletionPolicy="Delete", **WITH)
    acme.edit(storage={"containers": ["data"]})
    await acme.ready()
    assert w.existing(VAULT) and "VAULT_URL" not in variables(acme) and not acme.condition("VaultReady")
    acme.delete()
    await acme.gone()
    await w.stays_as_at_first()
