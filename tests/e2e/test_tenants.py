"""What people do with Tenants, against one operator that is never disturbed."""

import base64
import json
import re
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml
from standardwebhooks import Webhook

from e2e.rig import IMAGE, PATIENCE, SERVER, condition, environment_of, is_ready, running_rig, said, wait
from support.argocd import health
from support.chart import CHART
from support.shared import shared
from tenant_sandbox.installation import API

ACCOUNT = "Microsoft.Storage/storageAccounts"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory, values={"secretNamespaces": ["default"]}) as rig:
        rig.lead()
        yield rig


@pytest.fixture(autouse=True)
def logs_only_json_and_no_error(rig):
    before = len(rig.box.operator.child.output().splitlines())
    yield
    records = map(json.loads, rig.box.operator.child.output().split("\n")[before:-1])
    assert [record for record in records if record["level"] == "ERROR"] == []
    assert [entry for entry in rig.log() if entry.status == 403] == []


@pytest.fixture(scope="module")
def shop(rig):
    rig.add("shop")
    return rig.ready("shop")


def test_the_sample_manifests_become_ready_under_kubectl_wait(rig):
    paths = [shared(f"manifests/{name}.yaml") for name in ("minimal", "full")]
    files = [f"--filename={path}" for path in paths]
    rig.plane.kubectl("apply", *files)
    rig.plane.kubectl("wait", "--for=condition=Ready", f"--timeout={PATIENCE}s", *files)

    assert rig.call(rig.box.cloud.visit, "acme.saas.example.com", "/healthz").status == 200
    assert rig.call(rig.box.cloud.visit, "northwind.saas.example.com", "/api/health").status == 200
    full = yaml.safe_load(paths[1].read_text())
    (container,) = rig.serving(rig.tenant(full["metadata"]["name"]))["template"]["containers"]
    assert all(variable in container["env"] for variable in full["spec"]["app"]["env"])


def test_stages_run_in_order_and_storage_is_made_while_the_database_is(rig):
    with rig.holding("server"):
        rig.add("orderly")
        rig.until("orderly", lambda t: condition(t, "StorageReady").get("status") == "True", "given storage")
        wait(lambda: rig.started(SERVER, "orderly"), "the server to be begun")
        assert condition(rig.tenant("orderly"), "DatabaseReady")["reason"] == "InProgress"
    environment = environment_of(rig.ready("orderly"))

    accepted = [each for each in rig.log() if each.method == "PUT" and 200 <= each.status < 300]
    paths = (each.path for each in accepted if "orderly" in each.path or environment in each.path)
    named = (re.sub(r".*/deployments/.*-|.*/(?=resourceGroups/rg-[^/]*$|TXT/|CNAME/)", "", p) for p in paths)
    order = list(dict.fromkeys(named))
    assert order[:3] == ["TXT/_tenant.orderly", f"resourceGroups/rg-orderly-{environment}", "network"]
    assert set(order[3:5]) == {"server", "storage"}
    assert set(order[5:8]) == {"pull", "environment", "access"}
    assert order[8:] == ["app", "TXT/asuid.orderly", "CNAME/orderly", "hostname"]


def test_kubectl_get_shows_a_ready_tenant_and_its_url(rig, shop):
    header, row = map(str.split, rig.plane.kubectl("get", "aztenant", "shop").stdout.splitlines())
    assert header == ["NAME", "READY", "PHASE", "REASON", "URL", "SERVING", "AGE"]
    assert row[:6] == ["shop", "True", "Ready", "Ready", "https://shop.saas.example.com", "True"]


def test_the_configmap_names_what_azure_has(rig, shop):
    made = {body.get("type"): body["properties"] for body in rig.resources(shop).values()}
    endpoints = {
        "url": "https://shop.saas.example.com",
        "databaseHost": made[SERVER]["fullyQualifiedDomainName"],
        "blobEndpoint": made[ACCOUNT]["primaryEndpoints"]["blob"],
    }
    assert rig.request("GET", "/api/v1/namespaces/default/configmaps/shop-endpoints")["data"] == endpoints
    assert shop["status"]["endpoints"] == endpoints


def test_each_transition_is_one_event(rig, shop):
    stages = [f"{stage}Ready" for stage in ("Network", "Database", "Storage", "App", "DNS")]
    wait(lambda: {"Ready", "Activated"} <= {each["reason"] for each in rig.events("shop")}, "the last events")
    events = rig.events("shop")
    assert Counter(each["reason"] for each in events) == Counter(
        ["Provisioning", *stages, "Serving", "Activated", "Ready"]
    )
    assert {each["type"] for each in events} == {"Normal"}


def test_a_log_line_leads_from_a_tenants_stage_to_azures_request(rig, shop):
    environment = environment_of(shop)
    entry = next(e for e in rig.log() if e.method == "PUT" and re.search(f"{environment}.*-network$", e.path))
    (line,) = (
        r for r in said(rig.box.operator, "Azure answered") if r["request_id"].endswith(f"{entry.index:012}")
    )
    expected = {"tenant": "default/shop", "environment": environment, "stage": "network", "generation": 1}
    assert (expected | {"path": entry.path, "status": entry.status}).items() <= line.items()


def test_deleting_a_served_tenant_keeps_its_environment_by_default(rig):
    rig.add("kept")
    tenant = rig.ready("kept")
    since = rig.mark()
    rig.plane.kubectl("delete", "tenant", "kept", f"--timeout={PATIENCE}s")
    assert [write for write in rig.writes(since) if "kept" in write or environment_of(tenant) in write] == []
    assert rig.call(rig.box.cloud.visit, "kept.saas.example.com").status == 200
    config_map = "/api/v1/namespaces/default/configmaps/kept-endpoints"
    wait(lambda: rig.request("GET", config_map) is None, "the ConfigMap to go with its Tenant")


@pytest.mark.long
def test_a_cleanup_leaves_nothing_and_needs_neither_the_namespace_nor_the_class(rig):
    rig.create("Namespace", "leaving")
    rig.add_class("leaving")
    homes = {"plain": "default", "homeless": "leaving", "classless": "default"}
    for name, namespace in homes.items():
        rig.add(
            name,
            namespace,
            deletionPolicy="Delete",
            className="leaving" if name == "classless" else "default",
        )
    tenants = [rig.ready(*home) for home in homes.items()]
    assert all(map(rig.resources, tenants))

    rig.request("DELETE", f"{API}/tenantclasses/leaving")
    rig.request("DELETE", "/api/v1/namespaces/leaving")
    rig.plane.kubectl("delete", "tenant", "plain", "classless", f"--timeout={PATIENCE}s")
    rig.gone("homeless", "leaving")
    assert [id for tenant in tenants for id in rig.resources(tenant)] == []


def test_a_changed_secret_reaches_the_app_and_neither_value_is_shown_anywhere(rig):
    old, new = "first-hunter2-value", "second-hunter2-value"
    rig.create("Secret", "keys", "default", stringData={"api": old})
    variable = {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}}
    rig.add("secretive", app={"image": IMAGE, "env": [variable]})
    tenant = rig.ready("secretive")
    first = rig.serving(tenant)
    assert list(first["secrets"].values()) == [old]

    rig.request("PATCH", "/api/v1/namespaces/default/secrets/keys", {"stringData": {"api": new}})
    wait(lambda: rig.serving(tenant)["name"] != first["name"], "a new revision")
    assert list(rig.serving(tenant)["secrets"].values()) == [new]

    shown = {
        "status": [tenant, rig.ready("secretive")],
        "events": rig.events("secretive"),
        "log": rig.box.operator.child.output(),
        "deployment history": rig.call(rig.box.cloud.deployments),
        "resources": [body | {"truth": None} for body in rig.resources(tenant).values()],
    }
    forms = [form for value in (old, new) for form in (value, base64.b64encode(value.encode()).decode())]
    assert [place for place, text in shown.items() if any(form in str(text) for form in forms)] == []


def test_a_secret_outside_the_namespaces_that_the_chart_names_stalls_its_tenant(rig):
    rig.create("Namespace", "closed")
    rig.create("Secret", "keys", "closed", stringData={"api": "value"})
    variable = {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "api"}}}
    rig.add("barred", "closed", app={"image": IMAGE, "env": [variable]})
    tenant = rig.until(
        "barred", lambda t: condition(t, "Stalled").get("status") == "True", "stalled", "closed"
    )
    assert "secretNamespaces" in condition(tenant, "Stalled")["message"]


@pytest.mark.long
def test_activation_waits_for_a_tenantapproval_and_follows_its_decision(rig):
    rig.add_class("manual", activation={"approval": "Manual"})
    decisions = {"welcome": "Approved", "unwelcome": "Rejected"}
    for name in decisions:
        rig.add(name, className="manual")
    for name, decision in decisions.items():
        waiting = rig.reason(name, "AwaitingApproval")
        assert "endpoints" not in waiting["status"]
        assert health(waiting).status == "Progressing"
        spec = {"tenantName": name, "environmentId": environment_of(waiting), "decision": decision}
        rig.create("TenantApproval", f"{name}-{environment_of(waiting)}", "default", spec=spec)

    assert "endpoints" in rig.ready("welcome")["status"]
    rejected = rig.reason("unwelcome", "ApprovalRejected")
    assert "endpoints" not in rejected["status"]
    assert rig.call(rig.box.cloud.visit, "unwelcome.saas.example.com").status == 200


@pytest.fixture
def receiver():
    """It takes the first delivery, and hangs up without a reply."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.deliveries.append(
                (self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers))
            )
            if len(server.deliveries) > 1:
                self.send_response_only(204)
                self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.deliveries = []
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def test_a_webhook_whose_reply_is_lost_is_repeated_with_the_same_id_and_a_valid_signature(rig, receiver):
    key = "whsec_" + base64.b64encode(b"a key of twenty-four byt").decode()
    rig.create("Secret", "signing", "default", stringData={"key": key})
    webhook = {
        "url": f"http://127.0.0.1:{receiver.server_port}/tenants",
        "signingSecretRef": {"namespace": "default", "name": "signing", "key": "key"},
    }
    rig.add_class("announced", activation={"webhook": webhook})
    rig.add("heralded", className="announced")
    tenant = rig.ready("heralded")

    first, *repeats = (Webhook(key).verify(body, headers) for body, headers in receiver.deliveries)
    assert repeats and all(repeat == first for repeat in repeats)
    assert len({headers["webhook-id"] for _, headers in receiver.deliveries}) == 1
    assert first["data"]["environmentId"] == environment_of(tenant)
    assert first["data"]["url"] == tenant["status"]["endpoints"]["url"]
    assert key not in rig.box.operator.child.output()


@pytest.fixture(scope="module")
def squatted(rig):
    record = {"properties": {"TTL": 60, "CNAMERecord": {"cname": "elsewhere.example.com"}}}
    rig.call(rig.box.cloud.call, "PUT", f"{rig.box.platform.zone_id}/CNAME/squatted", record)
    rig.add("squatted")
    return rig.reason("squatted", "ClaimedElsewhere")


@pytest.fixture
def troubled(rig):
    """Some series exist only for a Tenant that is down, or that has waited for an hour."""
    rig.add_class("patient", updates={"rings": ["canary"], "gather": "3h"})
    rig.add("troubled", className="patient")
    rig.ready("troubled")
    with rig.fault("app-unavailable", match="troubled"):
        rig.edit("troubled", app={"maxReplicas": 7})
        rig.reason("troubled", "WaitingForRollout")
        earlier = {"requestedAt": f"{datetime.now(UTC) - timedelta(hours=2):%FT%TZ}"}
        rig.tenant("troubled/status", method="PATCH", body={"status": {"update": earlier}})
        yield rig.until("troubled", lambda t: condition(t, "Serving")["status"] == "False", "down")


@pytest.fixture
def unclaimed(rig):
    rig.add("unclaimed")
    rig.ready("unclaimed")
    rig.call(rig.box.cloud.call, "DELETE", f"{rig.box.platform.zone_id}/TXT/_tenant.unclaimed")
    rig.edit("unclaimed", app={"maxReplicas": 7})
    return rig.reason("unclaimed", "OwnershipUncertain")


@pytest.mark.long
def test_every_series_that_the_alerts_and_the_dashboard_read_is_served(
    rig, shop, squatted, troubled, unclaimed
):
    operator = rig.box.operator
    wait(lambda: rig.metric(operator, "needs_intervention", reason="OwnershipUncertain") == 1, "the census")
    queries = (CHART / "alerts.yaml").read_text() + (CHART / "dashboard.json").read_text()
    samples = rig.samples(operator)
    assert set(re.findall(r"tenant_operator_\w+", queries)) <= {sample.name for sample in samples}
    matchers = re.findall(r'(tenant_operator_\w+)\{SELECTOR, outcome=~?"(.+?)"', queries)
    selected = {(name, outcome) for name, outcomes in matchers for outcome in outcomes.split("|")}
    assert selected and selected <= {(sample.name, sample.labels.get("outcome")) for sample in samples}

    ready = sum(map(is_ready, rig.request("GET", f"{API}/tenants")["items"]))
    assert rig.metric(operator, "tenants", phase="Ready") == ready
    assert rig.metric(operator, "stage_duration_seconds_count", stage="database") >= ready


@pytest.mark.long
def test_argo_cd_reads_the_statuses_that_the_operator_writes(rig, squatted):
    assert health(squatted).status == "Degraded"
    assert health(rig.add("gitops")).status == "Progressing"
    assert health(rig.ready("gitops")).status == "Healthy"

    with rig.fault("image-pull-fails", match="shop:broken"):
        with rig.holding("app"):
            edited = rig.edit("gitops", app={"image": "registry.example.com/shop:broken"})
            assert health(edited).status == "Progressing"
            assert health(rig.reason("gitops", "Updating")).status == "Progressing"
        assert health(rig.reason("gitops", "ProvisioningFailed")).status == "Degraded"

    rig.edit("gitops", app={"image": IMAGE})
    assert health(rig.ready("gitops")).status == "Healthy"
    rig.edit("gitops", paused=True)
    assert health(rig.reason("gitops", "Paused")).status == "Suspended"


@pytest.mark.long
def test_the_applied_spec_repairs_a_held_tenant_and_a_refused_size_can_be_taken_back(rig):
    rig.add_class("gathering", updates={"rings": ["canary"], "gather": "1h"})
    value = "applied-hunter2-value"
    rig.create("Secret", "applied", "default", stringData={"api": value})
    variable = {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "applied", "key": "api"}}}
    rig.add("applied", className="gathering", app={"image": IMAGE, "env": [variable]})
    tenant = rig.ready("applied")

    path = "/apis/apps/v1/namespaces/default/controllerrevisions"
    listed = rig.request("GET", path)["items"]
    (kept,) = (each for each in listed if each["metadata"]["name"].startswith(environment_of(tenant)))
    assert [each["uid"] for each in kept["metadata"]["ownerReferences"]] == [tenant["metadata"]["uid"]]
    assert kept["data"]["spec"]["app"]["image"] == IMAGE
    assert value not in str(kept) and base64.b64encode(value.encode()).decode() not in str(kept)

    rig.edit("applied", app={"image": "registry.example.com/shop:held"})
    rig.reason("applied", "WaitingForRollout")
    (app,) = (id for id in rig.resources(tenant) if "/containerApps/" in id)
    former = rig.serving(tenant)["name"]
    assert rig.call(rig.box.cloud.call, "DELETE", app).status < 300
    wait(
        lambda: [each for each in rig.history() if (each.kind, each.id) == ("deleted", app)], "the app to go"
    )
    wait(lambda: rig.call(rig.box.cloud.visit, "applied.saas.example.com").status == 200, "the app's return")
    serving = rig.serving(tenant)
    assert serving["name"] != former and serving["template"]["containers"][0]["image"] == IMAGE
    assert "startedAt" not in rig.reason("applied", "WaitingForRollout")["status"]["update"]

    rig.request("PATCH", f"{API}/tenantclasses/gathering", {"spec": {"updates": {"gather": "0s"}}})
    with rig.fault("resource-fails", match="/psql-applied-"):
        rig.edit("applied", database={"storageGiB": 32767})
        assert rig.reason("applied", "ProvisioningFailed")["status"]["database"]["storageGiB"] == 32
    rig.edit("applied", database={"storageGiB": 32})
    assert rig.ready("applied")["status"]["running"]["image"] == "registry.example.com/shop:held"
