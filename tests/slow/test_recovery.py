"""audit, purge and adopt."""

import signal
import subprocess
from dataclasses import replace

from cli import conftest as cli
from support.plane import Plane, eventually_sync
from support.tenantctl import path_of, tenant, tenant_class, wait_for, wait_for_all, wait_until_gone
from tenant_operator.model.claim import Claim
from tenant_sandbox.environment import inherited
from tenant_sandbox.installation import API

sandbox, plane, tenantctl, variables = cli.sandbox, cli.plane, cli.tenantctl, cli.variables


def environment_of(plane, name):
    return wait_for(plane, "left", name, "Ready")["status"]["environment"]["id"]


def kinds_found(tenantctl, environment):
    findings = tenantctl("audit", "-o", "json").json["findings"]
    return [each["kind"] for each in findings if each["environment"] == environment]


def deletes(sandbox, environment):
    """Of resources. An onboarding itself deletes the record of its deployment in the registry's group."""
    sent = (entry for entry in sandbox.log() if entry.method == "DELETE" and environment in entry.path)
    return [entry for entry in sent if "/deployments/" not in entry.path]


def test_audit_finds_an_environment_whose_finalizer_was_stripped_and_purge_removes_it(
    sandbox, plane, tenantctl, variables
):
    environment = environment_of(plane, "stripped")
    assert kinds_found(tenantctl, environment) == []
    assert any("/systemTopics/" in id and environment in id for id in sandbox.inventory())
    # Paused, the operator holds the deletion, so it is the hand that lets the Tenant go.
    plane.request(
        "PATCH", path_of("left", "stripped"), {"spec": {"paused": True, "deletionPolicy": "Delete"}}
    )
    plane.request("DELETE", path_of("left", "stripped"))
    plane.request("PATCH", path_of("left", "stripped"), {"metadata": {"finalizers": None}})

    seen = len(sandbox.log())
    audit = tenantctl("audit")
    assert audit.code == 1
    assert f"Retained {environment}" in audit.out
    assert f"tenantctl purge {environment}" in audit.out
    for typed in ("acme\n", ""):
        assert tenantctl("purge", environment, stdin=typed).code == 1
    assert {entry.method for entry in sandbox.log()[seen:] if entry.caller == "cli"} == {"GET"}

    # A test run in the background of a script ignores SIGINT, and its children inherit that.
    command = ["env", "--default-signal=INT", "tenantctl", "purge", environment, "--confirm", "stripped"]
    with (
        sandbox.fault("delete-stuck", match=f"/ca-stripped-{environment}"),
        subprocess.Popen(command, env=inherited() | variables, stderr=subprocess.PIPE, text=True) as first,
    ):
        try:
            eventually_sync(lambda: deletes(sandbox, environment), "a first delete", interval=0.2)
        finally:
            first.send_signal(signal.SIGINT)
        assert f"To go on: tenantctl purge {environment}" in first.stderr.read()
    assert first.returncode == 130

    second = tenantctl("purge", environment, stdin="stripped\n")
    assert second.code == 0, second
    assert f"went    flexibleServers/psql-stripped-{environment}" in second.out
    assert "stayed" not in second.out
    assert "(goes with the storage account)" in second.out
    assert "foreign" not in second.out
    assert environment not in str(sandbox.inventory())
    assert kinds_found(tenantctl, environment) == []


def test_purge_refuses_an_environment_that_has_a_tenant(sandbox, plane, tenantctl):
    environment = environment_of(plane, "alive")
    result = tenantctl("purge", environment, "--confirm", "alive")
    assert (result.code, "has a live Tenant, left/alive" in result.error) == (1, True)
    assert not deletes(sandbox, environment)


def test_purge_stops_at_a_strangers_resource_and_says_what_stayed(sandbox, plane, tenantctl):
    environment = environment_of(plane, "crowded")
    plane.request("DELETE", path_of("left", "crowded"))
    wait_until_gone(plane, "left", "crowded")
    with (
        sandbox.fault("foreign-resource", match="/rg-crowded-"),
        sandbox.fault("foreign-resource", match="/rg-crowded-", type="Microsoft.Compute/snapshots"),
    ):
        assert kinds_found(tenantctl, environment) == ["ForeignResource", "ForeignResource", "Retained"]
        result = tenantctl("purge", environment, "--confirm", "crowded")
    assert result.code == 1
    assert "ForeignResources" in result.error
    assert "abandon" not in result.error
    assert "disks/stranger, Microsoft.Compute/snapshots/stranger" in result.error
    assert "not sealed yet" in result.error
    assert kinds_found(tenantctl, environment) == ["Retained"]
    assert "stayed  Microsoft.Compute/disks/stranger (foreign)" in result.out
    assert not deletes(sandbox, environment)


def test_a_claim_that_cannot_be_read_still_guards_its_environment(sandbox, plane, tenantctl):
    environment = environment_of(plane, "ahead")
    plane.request("DELETE", path_of("left", "ahead"))
    wait_until_gone(plane, "left", "ahead")
    record = f"{sandbox.box.platform.zone_id}/TXT/_tenant.ahead"
    for version, kind, said in (
        ("2", "DamagedClaim", "was changed"),
        ("3", "NewerFormat", "a later release"),
    ):
        metadata = {"format": version, "tenantoperatorenvironment": environment}
        properties = {"TTL": 300, "TXTRecords": [{"value": ["reserved"]}], "metadata": metadata}
        assert sandbox.call(sandbox.box.cloud.call, "PUT", record, {"properties": properties}).status == 200
        assert kinds_found(tenantctl, environment) == [kind]
        refused = tenantctl("purge", environment, "--confirm", "ahead")
        assert (refused.code, said in refused.error) == (1, True)

    plane.apply(tenant("ahead"), namespace="left")
    wait_for(plane, "left", "ahead", "NewerFormat")
    refused = tenantctl("adopt", "ahead", "-n", "left")
    assert (refused.code, "cannot adopt" in refused.error, "format 3" in refused.error) == (1, True, True)
    assert "upgrade it" in tenantctl("status", "ahead", "-n", "left").out
    assert not deletes(sandbox, environment)


def test_audit_finds_what_a_very_late_write_leaves(sandbox, tenantctl):
    box = sandbox.box
    zone, group = box.platform.zone_id, f"/subscriptions/{box.platform.subscriptions[0]}/resourceGroups"
    alias = {"TTL": 300, "CNAMERecord": {"cname": "gone.example.com"}}
    for id, body in {
        f"{group}/rg-late-zzzz1111": {
            "location": "westeurope",
            "tags": {"tenantoperator-environment": "zzzz1111"},
        },
        f"{zone}/CNAME/late": {"properties": alias | {"metadata": {"tenantoperatorenvironment": "zzzz2222"}}},
        f"{zone}/TXT/_tenant.odd": {"properties": {"TTL": 300, "TXTRecords": [{"value": ["mine"]}]}},
        f"{zone}/CNAME/www": {"properties": alias},
        f"{group}/unrelated": {"location": "westeurope"},
    }.items():
        assert sandbox.call(box.cloud.call, "PUT", id, body).status == 201
    findings = tenantctl("audit", "-o", "json").json["findings"]
    found = {each["resource"].rpartition("/")[2]: each["kind"] for each in findings}
    planted = ("rg-late-zzzz1111", "late", "_tenant.odd", "www", "unrelated")
    assert [found.get(name) for name in planted] == [
        "OrphanGroup",
        "DanglingRecord",
        "UnknownClaim",
        None,
        None,
    ]


def test_a_lost_cluster_of_20_is_adopted_with_nothing_created_or_deleted(sandbox, plane, tenantctl):
    manifests = [tenant(f"restored-{number}") for number in range(20)]
    former = sandbox.call(sandbox.box.add_cluster, "former")
    sandbox.call(former.start_operator, caller="former", wait=False)
    Plane(former.plane).apply(*manifests)
    served = wait_for_all(Plane(former.plane), "default", "Ready")
    environments = sorted(body["status"]["environment"]["id"] for body in served)
    sandbox.call(former.lose)
    seen = len(sandbox.history())

    assert kinds_found(tenantctl, environments[0]) == ["OtherInstallation"]
    assert "claimed by the installation" in tenantctl("purge", environments[0], "--confirm", "x").error

    plane.apply(*manifests)
    wait_for_all(plane, "default", "ClaimedElsewhere")
    assert kinds_found(tenantctl, environments[0]) == ["NotAdopted"]
    assert tenantctl("adopt", "--all", "--dry-run").out.count("then deploys nothing (dry run)") == 20
    assert "tenantoperator.io/adopt" not in str(
        [b["metadata"] for b in plane.request("GET", path_of("default"))["items"]]
    )

    assert tenantctl("adopt", "--all").code == 0
    adopted = wait_for_all(plane, "default", "Ready")
    assert sorted(body["status"]["environment"]["id"] for body in adopted) == environments
    changes = {(c.kind, c.id.split("/")[-1][:8]) for c in sandbox.history()[seen:] if "restored-" in c.id}
    assert {change for change in changes if not change[0].startswith("update")} == set()
    assert {name for _, name in changes} == {"_tenant."}
    assert tenantctl("adopt", "--all") == (0, "", "Passed over 20 that this does not apply to.\n")


def make_and_retain(plane, manifest):
    name = manifest["metadata"]["name"]
    plane.apply(manifest, namespace="left")
    environment = environment_of(plane, name)
    plane.request("DELETE", path_of("left", name))
    wait_until_gone(plane, "left", name)
    return environment


def test_adopt_needs_no_message_and_says_what_a_tenant_would_deploy(plane, tenantctl):
    name = "n" * 238
    environment = make_and_retain(plane, tenant(name, subdomain="long"))
    plane.apply(
        tenant(name, subdomain="long", app={"image": "registry.example.com/shop:2"}), namespace="left"
    )
    wait_for(plane, "left", name, "ClaimedElsewhere")
    said = tenantctl("adopt", name, "-n", "left", "--dry-run").out
    assert said == (
        f"left/{name} adopts environment {environment}, and then deploys app. It REPLACES the image "
        "registry.example.com/shop:1.0 with the spec's, and runs that one's migration (dry run)\n"
    )
    assert tenantctl("pause", name, "-n", "left").code == 0
    assert (
        f"adopts environment {environment} once it is resumed" in tenantctl("adopt", name, "-n", "left").out
    )
    assert tenantctl("resume", name, "-n", "left").code == 0
    assert environment_of(plane, name) == environment


def test_a_sweep_passes_over_a_sealed_claim_and_naming_it_says_what_goes(sandbox, plane, tenantctl):
    manifest = tenant("sealed", {"test": "sealed"})
    environment = make_and_retain(plane, manifest)
    record = f"{sandbox.box.platform.zone_id}/TXT/_tenant.sealed"
    claim = Claim.parse(sandbox.call(sandbox.box.cloud.call, "GET", record).body)
    assert (
        sandbox.call(sandbox.box.cloud.call, "PUT", record, replace(claim, sealed=True).record()).status
        == 200
    )
    plane.apply(manifest, namespace="left")
    wait_for(plane, "left", "sealed", "ClaimedElsewhere")

    swept = tenantctl("adopt", "-l", "test=sealed", "-n", "left")
    assert (swept.code, swept.out, "adopting would delete it" in swept.err) == (0, "", True)
    said = tenantctl("adopt", "sealed", "-n", "left", "--dry-run").out
    assert "DELETES" in said and f"flexibleServers/psql-sealed-{environment}" in said
    assert not deletes(sandbox, environment)
    assert "DELETES" in tenantctl("adopt", "sealed", "-n", "left").out
    wait_for(plane, "left", "sealed", "EnvironmentSealed")


def test_purge_disposes_of_what_the_class_allowed_though_only_another_class_is_left(
    sandbox, plane, tenantctl
):
    disposes = {"cleanup": {"disposableResourceTypes": ["Microsoft.Compute/disks"]}}
    plane.apply(tenant_class("fleeting", sandbox.box.class_spec | disposes))
    environment = make_and_retain(plane, tenant("littered", className="fleeting"))
    plane.request("DELETE", f"{API}/tenantclasses/fleeting")
    with sandbox.fault("foreign-resource", match="/rg-littered-"):
        result = tenantctl("purge", environment, "--confirm", "littered")
    assert result.code == 0, result
    assert "went    Microsoft.Compute/disks/stranger (foreign, but disposable)" in result.out


def test_abandon_gives_a_new_environment_beside_one_that_has_lost_its_claim(sandbox, plane, tenantctl):
    environment = make_and_retain(plane, tenant("afresh"))
    for record in ("TXT/_tenant.afresh", "CNAME/afresh", "TXT/asuid.afresh"):
        sandbox.call(sandbox.box.cloud.call, "DELETE", f"{sandbox.box.platform.zone_id}/{record}")
    plane.apply(tenant("afresh"), namespace="left")
    wait_for(plane, "left", "afresh", "OwnershipUncertain")
    assert kinds_found(tenantctl, environment) == ["NotAdopted"]
    assert f"abandons environment {environment}" in tenantctl("abandon", "afresh", "-n", "left").out
    assert environment_of(plane, "afresh") != environment
    assert kinds_found(tenantctl, environment) == ["OrphanGrant", "OrphanGroup"]
