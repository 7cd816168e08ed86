"""One file adds an optional stage that holds data, and every command knows it."""

import json

import pytest

from support.chart import CLASS_SPEC
from support.tenantctl import path_of, tenant, tenant_class, wait_for, wait_until_gone
from tenant_operator.cli.preview import NO_GUID, PlaceholderAzure
from tenant_operator.model.resource import Resource, at

pytestmark = pytest.mark.usefixtures("vault_stage")
WITH = {"storage": {"containers": ["data", "vault"]}}


def plan(offline, *flags, **spec):
    manifests = tenant_class("default", CLASS_SPEC), tenant("acme", deletionPolicy="Delete", **spec)
    return offline("plan", "-f", "-", *flags, stdin="".join(map(json.dumps, manifests))).out


def test_plan_shows_it_and_its_variable_only_for_a_tenant_that_has_it(offline, tmp_path):
    assert "vault" not in plan(offline, "--templates", tmp_path) + plan(offline, "--delete")
    assert "VAULT_URL" not in (tmp_path / "default/acme/app.json").read_text()
    assert "    vault       vaults\n    app " in plan(offline, "--templates", tmp_path, **WITH)
    assert "VAULT_URL" in (tmp_path / "default/acme/app.json").read_text()
    assert "kv-example0" in (tmp_path / "default/acme/vault.json").read_text()
    assert "goes   vaults/kv-example0" in plan(offline, "--delete", **WITH)


def test_a_preview_answers_a_read_that_no_stage_made_before():
    body = PlaceholderAzure().get(Resource("/subscriptions/s/providers/Microsoft.Cache/redis/r", "1"))
    assert body["properties"]["endpoints"][0]["host"] == "<host>"
    assert body["identity"]["principalId"] == NO_GUID
    assert at(body, "properties", "version") is None


@pytest.mark.long
def test_status_shows_it_and_purge_lists_its_part(plane, tenantctl):
    plane.apply(tenant("vaulted", **WITH), namespace="planned")
    plane.apply(tenant("plain"), namespace="planned")
    known = wait_for(plane, "planned", "vaulted", "Ready")["status"]["environment"]
    shown = tenantctl("status", "vaulted", "-n", "planned").out
    assert ("├─ storage" in shown, "└─ vault" in shown) == (True, True)
    wait_for(plane, "planned", "plain", "Ready")
    assert "vault" not in tenantctl("status", "plain", "-n", "planned").out

    off = tenantctl("plan", "-n", "planned", "-f", "-", stdin=json.dumps(tenant("vaulted")))
    assert "The stage vault is switched off. What it made is kept" in " ".join(off.out.split())

    plane.request("DELETE", path_of("planned", "vaulted"))
    wait_until_gone(plane, "planned", "vaulted")
    assert "vaults/" not in tenantctl("purge", known["id"], "--confirm", "no").out
    group = f"/subscriptions/{known['subscriptionId']}/resourceGroups/{known['resourceGroup']}"
    path = f"{group}/providers/Microsoft.KeyVault/vaults/kv-{known['id']}?api-version=2026-02-01"
    properties = {"tenantId": NO_GUID, "sku": {"family": "A", "name": "standard"}}
    body = {"location": known["location"], "properties": properties}
    assert tenantctl("sandbox", "arm", "PUT", path, "--body", json.dumps(body)).code == 0
    listed = tenantctl("purge", known["id"], "--confirm", "no").out
    assert f"  vaults/kv-{known['id']}\n" in listed
    assert "foreign" not in listed
