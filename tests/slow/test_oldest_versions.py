"""The oldest Kubernetes and Helm that the chart claims. Each release of either is stricter somewhere."""

import copy
import re
import shutil
import subprocess
import sys

import pytest
import yaml

from e2e.rig import running_rig
from support.chart import CHART, CLASS_SPEC, WAITING, helm_with, plane_to_wait_on
from support.shared import ROOT

KUBERNETES = re.fullmatch(
    r">=(\d+\.\d+)\.0-0", yaml.safe_load((CHART / "Chart.yaml").read_text())["kubeVersion"]
)[1]
HELM = "3.17"
CLASSES = "/apis/tenantoperator.io/v1alpha1/tenantclasses"


@pytest.fixture(scope="module", autouse=True)
def oldest_programs():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("KUBEBUILDER_ASSETS", raising=False)
        patch.setenv("TENANT_SANDBOX_KUBERNETES", KUBERNETES)
        patch.setenv("TENANT_SANDBOX_HELM", HELM)
        yield


def test_the_chart_installs_and_a_tenant_becomes_ready_and_is_cleaned_up(tmp_path_factory):
    with running_rig(tmp_path_factory) as rig:
        assert rig.request("GET", "/version")["gitVersion"].startswith(f"v{KUBERNETES}.")
        assert rig.plane.helm("version", "--short").stdout.startswith(f"v{HELM}.")
        rig.lead()
        rig.add("acme", deletionPolicy="Delete", network={"addressSpace": "10.8.0.0/22"})
        tenant = rig.ready("acme")
        assert rig.resources(tenant)
        rig.tenant("acme", method="DELETE")
        rig.gone("acme")
        assert not [id for id in rig.resources(tenant) if "/rg-acme-" in id]


class Release:
    def __init__(self, plane):
        self.plane = plane

    def helm(self, verb, room, *flags, chart=CHART, check=True, **spec):
        spec = copy.deepcopy(CLASS_SPEC) | spec
        spec["placements"][0]["maxTenants"] = room
        values = {"defaultClass": {"create": True, "spec": spec}}
        flags += WAITING if verb == "install" else ()
        return helm_with(self.plane, values, verb, "ops", chart, *flags, check=check)

    @property
    def klass(self):
        (klass,) = self.plane.request("GET", CLASSES)["items"]
        return klass

    @property
    def room(self):
        return self.klass["spec"]["placements"][0]["maxTenants"]


@pytest.fixture
def release(tmp_path):
    with plane_to_wait_on(tmp_path / "plane") as plane:
        yield Release(plane)


def test_each_change_of_the_default_class_arrives_and_a_refused_one_leaves_it_alone(release):
    release.helm("install", 15, "--dry-run")
    release.helm("install", 15, tags={"team": "a"})
    release.plane.kubectl("label", "tenantclass", "default", "owner=platform")
    first = release.klass
    assert "maxTenants" in release.helm("upgrade", -1, check=False).stderr
    elsewhere = CLASS_SPEC["dnsZoneId"].replace("saas.", "other.")
    assert "dnsZoneId cannot change" in release.helm("upgrade", 15, dnsZoneId=elsewhere, check=False).stderr
    assert release.klass == first

    release.helm("upgrade", 20)
    assert (release.room, release.klass["spec"].get("tags", {})) == (20, {})
    assert release.klass["metadata"]["labels"]["owner"] == "platform"

    uid = release.klass["metadata"]["uid"]
    release.helm("upgrade", 15)
    assert (release.room, release.klass["metadata"]["uid"]) == (15, uid)

    release.plane.helm("rollback", "ops", "1")
    release.helm("upgrade", 25)
    assert release.room == 25

    release.plane.helm("uninstall", "ops")
    release.helm("install", 30)
    assert release.room == 30


def test_a_class_that_the_first_upgrade_leaves_as_it_is_is_never_replaced(release):
    release.helm("install", 15)
    uid = release.klass["metadata"]["uid"]
    release.helm("upgrade", 15)
    release.helm("upgrade", 20)
    assert (release.room, release.klass["metadata"]["uid"]) == (20, uid)


def test_a_forced_install_brings_the_crds_of_an_earlier_release_up_to_date(release, tmp_path):
    path = shutil.copytree(CHART, tmp_path / "next") / "crds-source" / "tenants.tenantoperator.io.yaml"
    crd = yaml.safe_load(path.read_text())
    crd["spec"]["names"]["shortNames"].append("newer")
    path.write_text(yaml.safe_dump(crd))
    release.helm("install", 15)
    release.plane.helm("uninstall", "ops")
    release.helm("install", 15, "--force", chart=tmp_path / "next")
    assert "newer" in release.plane.get("crd", crd["metadata"]["name"])["spec"]["names"]["shortNames"]


@pytest.mark.parametrize(
    "tests", ["api", "chart/test_values.py", "chart/test_values_as_written.py", "chart/test_rbac.py"]
)
def test_what_is_admitted_rendered_and_allowed_is_the_same_as_on_the_newest(tests):
    command = [sys.executable, "-m", "pytest", "-q", ROOT / "tests" / tests]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout
