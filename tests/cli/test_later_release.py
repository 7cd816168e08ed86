"""tenantctl on a cluster whose CRD and operator are a later release's."""

import json
from functools import partial

import pytest
import yaml

from support.chart import CLASS_SPEC
from support.plane import running_plane
from support.shared import ROOT
from support.tenantctl import path_of, run, tenant, tenant_class, wait_for

TIME = "2027-01-04T09:00:00Z"
LATER = {
    "running": {"image": "shop:1"},
    "environment": {"rack": "one"},
    "stages": {"vault": {"hash": "abc"}, "cache": {"step": "warming", "startedAt": TIME}},
}


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """A cluster with no operator, whose CRD takes any status and has one more field and one more policy."""
    crds = {
        path.stem.partition(".")[0]: yaml.safe_load(path.read_text()) for path in (ROOT / "crds").iterdir()
    }
    root = crds["tenants"]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del root["x-kubernetes-validations"]
    root["properties"]["status"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    spec = root["properties"]["spec"]["properties"]
    spec["tier"] = {"type": "string", "default": "basic"}
    spec["deletionPolicy"]["enum"].append("Archive")
    with running_plane(tmp_path_factory.mktemp("later"), controllers=False) as plane:
        plane.kubectl("create", "-f", "-", stdin="".join(map(json.dumps, crds.values())))
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")
        plane.apply(tenant_class("default", CLASS_SPEC))
        yield plane


@pytest.fixture
def store(later, plane):
    """Stores a Tenant with a real Ready status and these additions, and gives tenantctl for that cluster."""

    def store(name, additions, **spec):
        ready = wait_for(plane, "shown", "acme", "Ready")["status"]
        later.apply(tenant(name, **spec))
        for status in (ready, additions):
            later.request("PATCH", f"{path_of('default', name)}/status", {"status": status})
        return partial(run, {"KUBECONFIG": str(later.kubeconfig)})

    return store


@pytest.mark.long
def test_later_stages_and_fields_are_shown_and_do_not_spoil_a_plan(store):
    tenantctl = store("acme", LATER)
    stages = tenantctl("status", "acme", "-o", "json").json["stages"]
    assert [(each["name"], each["state"]) for each in stages[-2:]] == [
        ("cache", "running"),
        ("vault", "done"),
    ]
    assert "warming" in tenantctl("status", "acme").out
    manifest = json.dumps(tenant("acme", app={"image": "shop:2"}))
    (item,) = tenantctl("plan", "-f", "-", "-o", "json", stdin=manifest).json["items"]
    assert (item["action"], "app" in [stage["name"] for stage in item["stages"]]) == ("update", True), item
    assert "later release: cache, vault" in item["notes"][0]
    assert (
        "spec.typo: unknown field"
        in tenantctl("plan", "-f", "-", stdin=json.dumps(tenant("acme", typo=1))).out
    )


@pytest.mark.parametrize(
    ("word", "status", "spec"),
    [
        ("Exporting", {"cleanup": {"step": "Exporting", "environmentId": "x", "startedAt": TIME}}, {}),
        ("Archive", {}, {"deletionPolicy": "Archive"}),
    ],
)
def test_a_later_value_is_shown_and_no_plan_guesses_what_it_means(store, word, status, spec):
    name = word.lower()
    tenantctl, manifest = store(name, status, **spec), json.dumps(tenant(name, **spec))
    assert word in tenantctl("status", name).out
    assert name in tenantctl("status").out
    for flags in ((), ("--delete",)):
        result = tenantctl("plan", "-f", "-", *flags, stdin=manifest)
        assert (result.code, "NewerFormat" in result.out, word in result.out) == (1, True, True), result
