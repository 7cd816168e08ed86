"""One release's life on a cluster that has never seen the CRDs. No pod runs, so no Job could help."""

import copy
import shutil

import pytest
import yaml

from support.chart import CHART, CLASS_SPEC, WAITING, helm_with, plane_to_wait_on
from support.shared import ROOT

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
CLASS = "/apis/tenantoperator.io/v1alpha1/tenantclasses/default"
TENANTS = "/apis/tenantoperator.io/v1alpha1/namespaces/default/tenants"
TENANT = {
    "apiVersion": "tenantoperator.io/v1alpha1",
    "kind": "Tenant",
    "metadata": {"name": "acme"},
    "spec": {"app": {"image": "registry.example.com/app:1"}},
}


def with_class(max_tenants):
    spec = copy.deepcopy(CLASS_SPEC)
    spec["placements"][0]["maxTenants"] = max_tenants
    return {"defaultClass": {"create": True, "spec": spec}}


def next_chart(directory):
    """The chart as a later version might be: its Tenant CRD has one more short name."""
    path = shutil.copytree(CHART, directory) / "crds-source" / "tenants.tenantoperator.io.yaml"
    crd = yaml.safe_load(path.read_text())
    crd["spec"]["names"]["shortNames"].append("newer")
    path.write_text(yaml.safe_dump(crd))
    return directory


@pytest.mark.long
def test_crds_class_and_tenants_last_through_install_upgrade_rollback_uninstall_and_reinstall(tmp_path):
    with plane_to_wait_on(tmp_path / "plane") as plane:

        def helm(verb, values, *arguments, name="first", chart=CHART, check=True):
            where = ("-n", "operators", "--create-namespace")
            return helm_with(plane, values, verb, name, chart, *where, *arguments, check=check)

        def room():
            found = plane.request("GET", CLASS)
            assert found["metadata"]["uid"] == class_uid, "the class was deleted and made again"
            return found["spec"]["placements"][0]["maxTenants"]

        def short_names():
            return plane.request("GET", f"{CRDS}/tenants.tenantoperator.io")["spec"]["names"]["shortNames"]

        notes = helm("install", with_class(15), *WAITING).stdout
        assert "system:serviceaccount:operators:first-tenant-operator" in notes
        for path in (ROOT / "crds").glob("*.yaml"):
            source = yaml.safe_load(path.read_text())
            installed = plane.request("GET", f"{CRDS}/{source['metadata']['name']}")
            assert installed["spec"]["versions"][0]["schema"] == source["spec"]["versions"][0]["schema"]
        class_uid = plane.request("GET", CLASS)["metadata"]["uid"]
        tenant = plane.request("POST", TENANTS, TENANT)

        helm("upgrade", with_class(20), chart=next_chart(tmp_path / "next"))
        assert room() == 20
        assert "newer" in short_names()

        assert "maxTenants" in helm("upgrade", with_class(-1), check=False).stderr
        assert room() == 20

        plane.helm("rollback", "first", "1", "-n", "operators")
        assert room() == 20
        assert "newer" not in short_names()

        plane.helm("uninstall", "first", "-n", "operators")
        assert plane.get("deployments", "-A")["items"] == []
        assert room() == 20

        helm("install", with_class(25))
        assert room() == 25

        plane.helm("uninstall", "first", "-n", "operators")
        helm("install", with_class(30), "--take-ownership", name="renamed")
        assert room() == 30
        assert plane.request("GET", f"{TENANTS}/acme") == tenant
