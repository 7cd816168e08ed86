"""`rollout` and `redeploy`, on a real API server, with an operator that has only the chart's rights."""

import pytest

from support.plane import eventually_sync
from support.tenantctl import path_of, tenant, tenant_class, wait_for, wait_for_all
from tenant_sandbox.installation import API

RING = "tenantoperator.io/ring"
BAD = "registry.example.com/shop:bad"


@pytest.fixture
def fleet(sandbox, plane):
    """A canary and one more, with a class and a namespace of their own, which both have the name given."""

    def make(name, **updates):
        spec = sandbox.box.class_spec | {"updates": {"rings": ["canary"], "gather": "0s"} | updates}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        plane.apply(namespace, tenant_class(name, spec))
        first = tenant("first", {RING: "canary"}, className=name, subdomain=f"{name}-first")
        plane.apply(first, tenant("after", className=name, subdomain=f"{name}-after"), namespace=name)
        wait_for_all(plane, name, "Ready")

    return make


def class_status(plane, name):
    return plane.request("GET", f"{API}/tenantclasses/{name}").get("status", {})


def waits_for(plane, namespace):
    return plane.request("GET", path_of(namespace, "after"))["status"].get("update", {}).get("waitingReason")


def states(result):
    [klass] = result.json["classes"]
    return [
        (ring["name"], each["name"], each["state"], each["reason"])
        for ring in klass["rings"]
        for each in ring["tenants"]
    ]


@pytest.mark.long
def test_a_blocked_image_is_shown_is_not_skipped_and_is_unblocked(sandbox, plane, tenantctl, fleet):
    fleet("halted")
    with sandbox.fault("image-pull-fails", match="shop:bad"):
        for name in ("first", "after"):
            plane.request("PATCH", path_of("halted", name), {"spec": {"app": {"image": BAD}}})
        wait_for(plane, "halted", "first", "ProvisioningFailed")
    eventually_sync(lambda: class_status(plane, "halted").get("blockedImages"))
    expected = [
        ("canary", "first", "failed", "ProvisioningFailed"),
        (None, "after", "waiting", "BlockedImage"),
    ]
    eventually_sync(lambda: waits_for(plane, "halted") == "BlockedImage")
    assert states(tenantctl("rollout", "status", "--class", "halted", "-ojson")) == expected
    shown = tenantctl("-n", "halted", "rollout", "status")
    assert (shown.code, f"tenantctl rollout unblock {BAD} --class halted\n" in shown.out) == (1, True)
    assert BAD in plane.kubectl("get", "tenantclass", "halted").stdout
    checks = tenantctl("doctor", "halted", "-o", "json").json["checks"]
    assert [BAD in each["message"] for each in checks if each["check"] == "blocked"] == [True]

    refused = tenantctl("rollout", "skip", "--all", "-n", "halted")
    assert (refused.code, refused.out, "its image is blocked" in refused.err) == (1, "", True)
    slip = tenantctl("rollout", "unblock", "shop:bad")
    assert (slip.code, f"Did you mean {BAD}?" in slip.error) == (1, True)
    trial = tenantctl("rollout", "unblock", BAD, "--dry-run")
    assert trial.out.endswith("(dry run)\n") and "halted/first has failed with it" in trial.err
    assert "unblock" not in plane.kubectl("get", "tenantclass", "halted", "-ojsonpath={.metadata}").stdout

    tenantctl("pause", "first", "-n", "halted")
    assert tenantctl("rollout", "unblock", BAD).code == 0
    wait_for(plane, "halted", "after", "Ready")
    eventually_sync(lambda: "blockedImages" not in class_status(plane, "halted"))
    assert tenantctl("rollout", "status", "--class", "halted").code == 0


@pytest.mark.long
def test_redeploy_brings_tenants_up_to_their_class_and_skip_ends_the_soak(plane, tenantctl, fleet):
    fleet("behind", soak="1h")
    idle = tenantctl("redeploy", "first", "-n", "behind")
    assert (idle.code, "not behind its class" in idle.error) == (1, True)
    admins = {"objectId": "11111111-2222-3333-4444-555555555555", "name": "admins"}
    plane.request("PATCH", f"{API}/tenantclasses/behind", {"spec": {"databaseAdminGroup": admins}})
    shown = tenantctl("rollout", "status", "--class", "behind")
    assert (shown.code, shown.out.count("behind the class on database")) == (0, 2)

    sweep = shown.out.splitlines()[-1].split()[1:]
    assert tenantctl(*sweep, "--dry-run").out.count("(dry run)") == 2
    assert (
        tenantctl(*sweep).out == "behind/first will redeploy database\nbehind/after will redeploy database\n"
    )
    status = "rollout", "status", "--class", "behind", "-o", "json"
    expected = [("canary", "first", "updated", None), (None, "after", "waiting", "Soak")]
    eventually_sync(lambda: waits_for(plane, "behind") == "Soak", timeout=120)
    assert states(tenantctl(*status)) == expected
    assert tenantctl(*status).code == 3
    more = tenantctl("redeploy", "after", "-n", "behind", "--stage", "storage")
    assert more.out == "behind/after will redeploy database, storage\n"

    assert tenantctl("rollout", "skip", "--all", "-n", "behind").out.startswith("behind/after skips the wait")
    wait_for(plane, "behind", "after", "Ready")
    assert tenantctl(*status).code == 0
    assert [each[2] for each in states(tenantctl(*status))] == ["updated"] * 2
    assert "no update that waits" in tenantctl("rollout", "skip", "after", "-n", "behind").error


def test_a_class_has_no_status_until_the_operator_writes_one(sandbox, plane):
    """kstatus takes an object with no status for current, and one with an older generation for unfinished."""
    made = plane.request("POST", f"{API}/tenantclasses", tenant_class("counted", sandbox.box.class_spec))
    assert "status" not in made
    eventually_sync(lambda: class_status(plane, "counted").get("placements"))
    closed = [each | {"maxTenants": 0} for each in sandbox.box.class_spec["placements"]]
    plane.request("PATCH", f"{API}/tenantclasses/counted", {"spec": {"placements": closed}})
    eventually_sync(lambda: class_status(plane, "counted")["observedGeneration"] == 2)
    assert class_status(plane, "counted")["free"] == 0
    plane.request("DELETE", f"{API}/tenantclasses/counted")


def test_a_role_in_one_namespace_sees_its_own_part(plane, tenantctl):
    wait_for(plane, "shown", "acme", "Ready")
    plane.kubectl("create", "serviceaccount", "viewer", "-n", "shown")
    role = "--clusterrole=tenant-operator-view", "--serviceaccount=shown:viewer"
    plane.kubectl("create", "rolebinding", "viewer", *role, "-n", "shown")
    may = "auth", "can-i", "list", "tenants", "-n", "shown", "--as=system:serviceaccount:shown:viewer"
    eventually_sync(lambda: plane.kubectl(*may, check=False).returncode == 0)
    asking = "rollout", "status", "-n", "shown", "--kubeconfig", plane.login("shown", "viewer").kubeconfig
    shown = tenantctl(*asking)
    assert "shown/acme" in shown.out and "may not read TenantClasses" in shown.err


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (("redeploy", "--all", "--stage", "ap"), 2, "'ap' is not a stage that deploys. Choose from claim,"),
        (("redeploy", "--stage", "app"), 2, "name a Tenant"),
        (("redeploy", "acme", "--class", "default"), 2, "not both"),
        (("rollout", "skip", "--all", "--class", "defualt"), 2, "Did you mean default?"),
        (("rollout", "status", "--class", "nope"), 2, "there is no TenantClass nope"),
        (("rollout", "unblock", "\x1b[31m[bold]"), 1, "\\x1b[31m[bold] is not blocked"),
    ],
)
def test_a_slip_gets_one_line_that_names_it(tenantctl, arguments, code, said):
    result = tenantctl(*arguments)
    assert (result.code, result.out) == (code, "") and said in result.error


def test_redeploy_says_how_an_extensions_stage_is_named(offline):
    assert "An extension's stage is ext-NAME" in offline("redeploy", "acme", "--stage", "cache").error
