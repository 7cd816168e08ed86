"""The fleet chart and the Kustomize configuration, rendered by the real tools."""

import shutil

import pytest
import yaml

from support.shared import ROOT

FLEET, KUSTOMIZE = ROOT / "examples/fleet", ROOT / "examples/kustomize"


def admitted(plane, text):
    plane.kubectl("create", "--dry-run=server", "-f-", stdin=text)
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(text) if each}


def render(plane, values, **options):
    return plane.helm("template", "shop", str(FLEET), "-f", "-", stdin=values, **options)


def test_a_customer_is_one_line_and_leaves_its_tier_as_it_was(control_plane):
    values = "customers: {2027: {tier: gold}, able: {tier: gold, spec: {app: {cpu: 2, minReplicas: 0}}}}"
    found = admitted(control_plane, render(control_plane, values).stdout)
    gold = {"ref": "shop", "cpu": 1, "minReplicas": 2, "maxReplicas": 6}
    assert found["TenantApp", "shop"]["spec"]["image"] == "registry.example.com/shop:1.0"
    assert found["Tenant", "2027"]["spec"]["app"] == gold
    assert found["Tenant", "able"]["spec"]["app"] == gold | {"cpu": 2, "minReplicas": 0}
    assert found["Tenant", "globex"]["spec"]["app"] == gold | {"env": [{"name": "THEME", "value": "dark"}]}
    assert found["Tenant", "staff"]["metadata"]["labels"]["tenantoperator.io/ring"] == "canary"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("{tier: platinum}", "customers.new needs a tier: one of basic, gold"),
        ("{}", "customers.new needs a tier"),
        ("{tier: gold, rign: canary}", "customers.new has the key rign"),
    ],
)
def test_a_wrong_line_is_named(control_plane, line, said):
    assert said in render(control_plane, f"customers: {{new: {line}}}", check=False).stderr


def test_kustomize_reaches_every_image_and_every_name(control_plane, tmp_path):
    folder = shutil.copytree(KUSTOMIZE, tmp_path / "overlay")
    app, tenant = yaml.safe_load_all((folder / "shop.yaml").read_text())
    app["spec"]["env"] = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "shop-settings", "key": "k"}}}]
    inline = tenant | {"metadata": {"name": "inline"}, "spec": {"app": app["spec"]}}
    (folder / "shop.yaml").write_text("---\n".join(map(yaml.safe_dump, (app, tenant, inline))))
    with (folder / "kustomization.yaml").open("a") as file:
        file.write("namePrefix: eu-\n")

    found = admitted(control_plane, control_plane.kubectl("kustomize", str(folder)).stdout)
    (secret,) = (name for kind, name in found if kind == "Secret")
    assert secret.startswith("eu-shop-settings-")
    assert found["Tenant", "eu-hooli"]["spec"]["app"] == {"ref": "eu-shop"}
    for each in (found["TenantApp", "eu-shop"]["spec"], found["Tenant", "eu-inline"]["spec"]["app"]):
        assert each["image"] == "registry.example.com/shop:1.1"
        assert each["envFrom"][0]["secretRef"]["name"] == secret
        assert each["env"][0]["valueFrom"]["secretKeyRef"]["name"] == secret
