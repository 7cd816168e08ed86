"""The commands of a tenant's life, on the real API server, under the chart's rights and the Azure roles."""

import json
import shlex
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import yaml

from e2e.rig import IMAGE, SERVER, condition, environment_of, running_rig, wait
from support.argocd import health
from support.tenantctl import run, tenant
from tenant_sandbox.installation import API

RESTORES = f"{API}/namespaces/default/tenantrestores"
EXPORTING = {"image": IMAGE, "export": {"args": ["export"]}}


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory) as rig:
        rig.lead()
        for name in ("unpaid", "mistaken", "held", "refused", "deleted"):
            rig.add(name, deletionPolicy="Delete")
        rig.add("leaving", app=EXPORTING)
        yield rig
        assert [entry for entry in rig.log() if entry.status == 403] == []


@pytest.fixture
def tenantctl(rig):
    return partial(run, rig.box.directory.variables())


def words(result):
    assert result.code == 0, result
    return " ".join(result.out.split())


def save(rig, name, text):
    assert rig.call(rig.box.cloud.save, f"{name}.saas.example.com", text)


def rows(rig, name):
    return rig.call(rig.box.cloud.load, f"{name}.saas.example.com")


def servers(rig, body):
    return {
        e["name"]: e["properties"]["state"] for e in rig.resources(body).values() if e.get("type") == SERVER
    }


def finished(rig, name):
    def look():
        body = rig.request("GET", f"{RESTORES}/{name}")
        return body if "finishedAt" in body.get("status", {}) else None

    return wait(look, f"{name} to end")


def test_suspend_says_what_it_does_and_unsuspend_brings_the_data_back(rig, tenantctl):
    generation = rig.ready("unpaid")["metadata"]["generation"]
    save(rig, "unpaid", "an invoice")
    said = words(tenantctl("suspend", "unpaid", "--dry-run"))
    assert "stop at once" in said and "All data is kept" in said
    assert rig.tenant("unpaid")["metadata"]["generation"] == generation
    planned = json.dumps(tenant("unpaid", deletionPolicy="Delete", state="Suspended"))
    assert "stop at once" in words(tenantctl("plan", "-f", "-", stdin=planned))
    assert "name a Tenant" in tenantctl("suspend").error

    words(tenantctl("suspend", "unpaid"))
    body = rig.reason("unpaid", "Suspended")
    assert (condition(body, "Ready")["status"], condition(body, "Serving")["reason"]) == ("True", "Suspended")
    assert list(servers(rig, body).values()) == ["Stopped"] and rows(rig, "unpaid") is None
    assert health(body).status == "Healthy"
    assert "Its data is kept" in words(tenantctl("status", "unpaid"))
    assert environment_of(body) not in tenantctl("audit").out

    assert "tenantctl unsuspend" in words(tenantctl("resume", "unpaid"))
    assert rig.tenant("unpaid")["spec"]["state"] == "Suspended"
    assert "If its spec differs" in words(tenantctl("unsuspend", "unpaid"))
    rig.reason("unpaid", "Ready")
    assert rows(rig, "unpaid") == ["an invoice"]


def test_offboard_asks_for_the_name_exports_and_leaves_a_record_of_the_erasure(rig, tenantctl):
    body = rig.ready("leaving")
    assert "720h" in tenantctl("offboard", "leaving", "--erase-after", "30d").error
    assert tenantctl("offboard", "leaving", "--erase-after", "720h", stdin="acme\n").code == 1
    assert "state" not in rig.tenant("leaving")["spec"]

    said = words(tenantctl("offboard", "leaving", "--erase-after", "720h", stdin="leaving\n"))
    assert "must write outside the environment" in said and "ERASED FOR GOOD no sooner than" in said
    due = datetime.fromisoformat(rig.reason("leaving", "Offboarded")["status"]["erasure"]["dueAt"])
    assert due > datetime.now(UTC) + timedelta(days=29)
    (job,) = (id for id in rig.resources(body) if "/jobs/export-" in id)
    assert len(rig.call(rig.box.cloud.executions, job)) == 1
    assert f"Erasure due {due:%Y-%m-%d}" in words(tenantctl("status", "leaving"))
    assert "is called off" in words(tenantctl("unsuspend", "leaving", "--dry-run"))
    assert "is called off" in words(tenantctl("offboard", "leaving", "--erase-after", "never", "--dry-run"))

    words(tenantctl("pause", "leaving"))
    words(tenantctl("offboard", "leaving", "--erase-after", "1s", "--confirm", "leaving"))
    assert "ERASED FOR GOOD" in words(tenantctl("resume", "leaving"))
    erasure = rig.reason("leaving", "Erased")["status"]["erasure"]
    assert erasure["resources"][SERVER] == 1 and erasure["backupsExpireAt"] > erasure["erasedAt"]
    assert rig.resources(body) == {}
    assert "cannot be taken back" in tenantctl("unsuspend", "leaving").error


def test_the_commands_give_the_one_way_to_save_a_deleted_tenant_and_it_works(rig, tenantctl):
    body = rig.ready("deleted")
    words(tenantctl("offboard", "deleted", "--erase-after", "720h", "--confirm", "deleted"))
    rig.reason("deleted", "Offboarded")
    rig.tenant("deleted", method="DELETE")
    assert "being deleted" in tenantctl("offboard", "deleted", "--erase-after", "never").error
    rig.plane.kubectl(*shlex.split(tenantctl("unsuspend", "deleted").error.partition(" kubectl ")[2]))
    rig.gone("deleted")
    assert list(servers(rig, body).values()) == ["Stopped"]


def test_the_api_server_refuses_to_delete_a_protected_tenant(rig):
    body = rig.ready("held")
    rig.edit("held", protected=True)
    refused = rig.plane.kubectl("delete", "tenant", "held", "--dry-run=server", check=False)
    assert refused.returncode == 1 and "this Tenant is protected" in refused.stderr
    rig.edit("held", protected=False)
    rig.tenant("held", method="DELETE")
    rig.gone("held")
    assert rig.resources(body) == {}


def test_a_restore_brings_back_a_moment_once_and_keeps_the_former_server_until_told(rig, tenantctl):
    former = rig.ready("mistaken")["status"]["environment"]["databaseServer"]
    save(rig, "mistaken", "before")
    moment = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    wait(lambda: datetime.now(UTC) > moment, "that moment to pass")
    save(rig, "mistaken", "after")
    restore = partial(tenantctl, "restore", "mistaken", "--time", moment.isoformat())

    printed = restore("-o", "yaml").out
    assert "would restore mistaken" in words(tenantctl("plan", "-f", "-", stdin=printed))
    assert restore(stdin="acme\n").code == 1
    name = yaml.safe_load(printed)["metadata"]["name"]
    assert rig.request("GET", f"{RESTORES}/{name}") is None
    said = words(restore("--confirm", "mistaken"))
    assert "Blobs are not rolled back" in said
    (stored,) = (e for e in rig.request("GET", RESTORES)["items"] if e["spec"]["tenantName"] == "mistaken")
    name, spec = stored["metadata"]["name"], stored["spec"]
    done = finished(rig, name)
    body, new = rig.reason("mistaken", "Ready"), done["status"]["server"]
    assert condition(done, "Ready")["reason"] == "Restored" and health(done).status == "Healthy"
    assert rows(rig, "mistaken") == ["before"] and servers(rig, body) == {former: "Stopped", new: "Ready"}
    assert f"FormerServer {environment_of(body)}" in tenantctl("audit").out

    edit = rig.plane.apply(
        stored | {"metadata": {"name": name}, "spec": spec | {"replaces": new}}, check=False
    )
    assert "only formerServer can change" in edit.stderr
    save(rig, "mistaken", "since")
    rig.request("DELETE", f"{RESTORES}/{name}")
    rig.create("TenantRestore", name, "default", spec=spec)
    assert finished(rig, name)["status"]["server"] == new
    assert rows(rig, "mistaken") == ["before", "since"] and len(servers(rig, body)) == 2

    rig.request("PATCH", f"{RESTORES}/{name}", {"spec": {"formerServer": "Delete"}})
    wait(lambda: list(servers(rig, body)) == [new], "the former server to go")
    rig.tenant("mistaken", method="DELETE")
    rig.gone("mistaken")
    assert rig.resources(body) == {}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"time": "2020-01-01T00:00:00+02:00"}, "TimeOutsideBackups"),
        ({"time": "2999-01-01T00:00:00Z"}, "TimeInFuture"),
        ({"replaces": "psql-other"}, "WrongServer"),
        ({"tenantName": "absent"}, "TenantNotFound"),
    ],
)
def test_a_restore_that_cannot_be_done_says_why_and_changes_nothing(rig, change, reason):
    body, now = rig.ready("refused"), datetime.now(UTC)
    spec = {
        "tenantName": "refused",
        "replaces": body["status"]["environment"]["databaseServer"],
        "time": f"{now:%FT%TZ}",
        "notAfter": f"{now + timedelta(hours=1):%FT%TZ}",
    }
    since = rig.mark()
    rig.create("TenantRestore", reason.lower(), "default", spec=spec | change)
    refused = finished(rig, reason.lower())
    assert condition(refused, "Stalled")["reason"] == reason and health(refused).status == "Degraded"
    assert [each for each in rig.writes(since) if "refused" in each] == []


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("2026-12-25 14:00", "names no time zone"),
        ("yesterday", "must be like"),
        ("2999-01-01T00:00Z", "future"),
    ],
)
def test_the_command_names_what_is_wrong_with_a_time(rig, tenantctl, time, cause):
    rig.ready("refused")
    assert cause in tenantctl("restore", "refused", "--time", time).error


@pytest.mark.parametrize("time", ["2026-02-30T00:00:00Z", "2026-12-25T14:00:00", "yesterday"])
def test_the_api_server_names_what_is_wrong_with_a_time(rig, time):
    spec = {"tenantName": "a", "replaces": "psql-a", "time": time, "notAfter": "2026-12-26T18:00:00Z"}
    body = tenant("wrong") | {"kind": "TenantRestore", "spec": spec}
    assert "must be a time with seconds and a zone" in rig.plane.dry_run(body, check=False).stderr
