"""The in-memory store and the real API server give the operator the same answers."""

from base64 import b64encode
from datetime import UTC, datetime

import pytest

from simulation import stories
from simulation.store import Store
from simulation.trial import attempt
from tenant_operator.api.base import API_VERSION, FINALIZER
from tenant_operator.cluster import client, wire
from tenant_operator.cluster.live import LiveCluster
from tenant_operator.cluster.port import NameTaken, Ref, Stale

SPEC = {"app": {"image": "example.com/app:1"}}


class InMemory:
    def __init__(self, namespace):
        self.port, self.namespace = Store(lambda: datetime.now(UTC)), namespace

    async def create(self):
        return self.port.create("acme", SPEC, self.namespace)

    async def patch(self, **changes):
        return self.port.patch("acme", self.namespace, **changes)

    async def delete(self):
        self.port.delete("acme", self.namespace)

    async def add_others(self):
        self.port.secrets[self.namespace, "app"] = {"key": b"value"}
        self.port.config_maps[self.namespace, "theirs"] = {"data": {}}
        self.port.approve("acme", "k3x9p2qa", namespace=self.namespace)

    async def published(self, name):
        stored = self.port.config_maps[self.namespace, name]
        return stored["owner"], stored["data"]


class Real:
    def __init__(self, api, namespace):
        self.port, self.api, self.namespace = LiveCluster(api), api, namespace
        self.tenants, self.core = wire.collection("tenants", namespace), f"/api/v1/namespaces/{namespace}"

    async def create(self):
        body = {"apiVersion": API_VERSION, "kind": "Tenant", "metadata": {"name": "acme"}, "spec": SPEC}
        return await self.api.call("POST", self.tenants, body)

    async def patch(self, **changes):
        return await self.api.call("PATCH", f"{self.tenants}/acme", changes, content_type=wire.MERGE_PATCH)

    async def delete(self):
        await self.api.call("DELETE", f"{self.tenants}/acme")

    async def add_others(self):
        secret = {"metadata": {"name": "app"}, "data": {"key": b64encode(b"value").decode()}}
        await self.api.call("POST", f"{self.core}/secrets", secret)
        await self.api.call("POST", f"{self.core}/configmaps", {"metadata": {"name": "theirs"}})
        spec = {"tenantName": "acme", "environmentId": "k3x9p2qa", "decision": "Approved"}
        approval = {
            "apiVersion": API_VERSION,
            "kind": "TenantApproval",
            "metadata": {"name": "acme-k3x9p2qa"},
        }
        await self.api.call(
            "POST", wire.collection("tenantapprovals", self.namespace), approval | {"spec": spec}
        )

    async def published(self, name):
        stored = await self.api.get(f"{self.core}/configmaps/{name}")
        return stored["metadata"]["ownerReferences"][0]["uid"], stored["data"]


@pytest.fixture(params=["memory", "real"])
async def cluster(request, control_plane, namespace):
    async with client.connect(str(control_plane.kubeconfig)) as api:
        yield Real(api, namespace) if request.param == "real" else InMemory(namespace)


@pytest.fixture(scope="module")
def statuses():
    """Each status that the operator stores while an onboarding fails and is cleaned up."""

    async def main(trial):
        stored = []
        trial.observers.append(lambda store, old, new, by_operator: stored.append(new["status"]))
        await stories.failure(trial, trial.run_operator)
        return stored

    return attempt("failure", main).value


def ref(body):
    meta = body["metadata"]
    return Ref(meta["namespace"], meta["name"], meta["uid"], meta["resourceVersion"])


async def refuses(port, body):
    with pytest.raises(Stale):
        await port.write_status(ref(body), {"observedGeneration": 9})
    with pytest.raises(Stale):
        await port.write_finalizers(ref(body), [], {})


async def test_versions_generations_and_finalizers_follow_the_same_rules(cluster):
    port, key = cluster.port, (cluster.namespace, "acme")
    assert await port.read_tenant(*key) is None
    made = await cluster.create()
    assert (made["metadata"]["generation"], made["status"]) == (1, {"observedGeneration": -1})

    first = await port.write_status(ref(made), {"observedGeneration": 1, "phase": "Pending"})
    second = await port.write_status(ref(first), {"observedGeneration": 1})
    assert second["status"] == {"observedGeneration": 1}
    assert ref(await port.write_status(ref(second), second["status"])) == ref(second)
    await refuses(port, first)

    noted = await cluster.patch(metadata={"annotations": {"theirs": "1"}})
    await refuses(port, second)
    held = await port.write_finalizers(ref(noted), [FINALIZER], {"ours": "2"})
    assert held["metadata"]["annotations"] == {"theirs": "1", "ours": "2"}
    assert (held["metadata"]["generation"], held["status"]) == (1, second["status"])

    edited = await cluster.patch(spec={"paused": True})
    assert edited["metadata"]["generation"] == 2
    assert ref(await cluster.patch(spec={"paused": True})) == ref(edited)
    await refuses(port, held)

    await cluster.delete()
    going = await port.read_tenant(*key)
    assert going["metadata"]["generation"] == 3
    assert datetime.fromisoformat(going["metadata"]["deletionTimestamp"]).microsecond == 0
    await refuses(port, edited)
    await port.write_finalizers(ref(going), [], {})
    assert await port.read_tenant(*key) is None
    await refuses(port, going)

    again = await cluster.create()
    assert again["metadata"]["uid"] != made["metadata"]["uid"]
    await refuses(port, made)
    await cluster.delete()
    assert await port.read_tenant(*key) is None


async def test_secrets_approvals_and_config_maps_follow_the_same_rules(cluster):
    port, namespace = cluster.port, cluster.namespace
    tenant = ref(await cluster.create())
    assert await port.read_secret(namespace, "app") is None
    assert await port.read_approval(namespace, "acme-k3x9p2qa") is None
    assert not await port.definition_is_going()

    await cluster.add_others()
    assert await port.read_secret(namespace, "app") == {"key": b"value"}
    approval = await port.read_approval(namespace, "acme-k3x9p2qa")
    assert approval["spec"]["decision"] == "Approved"
    assert datetime.fromisoformat(approval["metadata"]["creationTimestamp"]).microsecond == 0

    with pytest.raises(NameTaken):
        await port.publish(tenant, "theirs", {"url": "a"})
    for url in "ab":
        await port.publish(tenant, "ours", {"url": url})
        assert await cluster.published("ours") == (tenant.uid, {"url": url})


async def test_every_status_of_a_simulated_run_is_stored_unchanged(cluster, statuses):
    tenant = await cluster.create()
    assert statuses[-1]["phase"] == "Failed"
    for status in statuses:
        tenant = await cluster.port.write_status(ref(tenant), status)
        assert tenant["status"] == status
