"""An extension's whole life, through the commands, in a sandbox of its own."""

import asyncio
import json
from functools import partial

import pytest

from protocol.extended import SEARCH, entry, resource, template
from support.plane import eventually_sync
from support.sandbox import running_sandbox
from support.tenantctl import run, tenant, wait_for

pytestmark = pytest.mark.long


@pytest.fixture
def sandbox(tmp_path):
    with running_sandbox(tmp_path, speed=1000, settings={"settle_time": "300ms"}) as running:
        yield running


def test_an_extension_is_rolled_out_blocked_lost_kept_and_retired(sandbox, tmp_path):
    plane, variables = sandbox.plane, sandbox.box.directory.variables()
    tenantctl = partial(run, variables | sandbox.box.azure.variables_for("cli"))

    def until(words, *command):
        async def look():
            result = await asyncio.to_thread(tenantctl, *command)
            assert words in result.out + result.err, result
            return result

        return eventually_sync(look, words, timeout=120, interval=0.5)

    def put(content):
        metadata, data = {"name": "queue"}, {"template.json": json.dumps(content)}
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
        plane.apply(body, namespace="tenant-operator")

    def edit_class(**spec):
        plane.kubectl("patch", "tenantclass", "default", "--type=merge", "-p", json.dumps({"spec": spec}))

    put(template())
    edit_class(extensions=[entry()], updates={"rings": ["canary"], "gather": "0s"})
    plane.apply(tenant("acme", {"tenantoperator.io/ring": "canary"}), tenant("last"), namespace="default")
    known = wait_for(plane, "default", "acme", "Ready")["status"]["environment"]
    wait_for(plane, "default", "last", "Ready")
    assert "ARM validated 1 resource" in tenantctl("doctor").out
    assert "still in use" in tenantctl("retire-extension", "acme", "queue").error
    assert "no stage ext-qeue" in tenantctl("redeploy", "acme", "--stage", "ext-qeue").error
    assert (
        tenantctl("redeploy", "acme", "--stage", "ext-queue").out == "default/acme will redeploy ext-queue\n"
    )
    assert tenantctl("rollout", "status", "--watch").code == 0

    second = template(resource(), resource(SEARCH, "search"))
    (tmp_path / "second.json").write_text(json.dumps(second))
    assert "would update 2 Tenants" in tenantctl("plan", "--template", f"queue={tmp_path}/second.json").out
    with sandbox.fault("resource-fails", type=SEARCH):
        put(second)
        until("If the extension is sound", "rollout", "status")
    [block] = tenantctl("rollout", "status", "-o", "json").json["classes"][0]["blockedImages"]
    assert f"rollout unblock {block['image']} " in tenantctl("rollout", "skip", "last").error
    assert f"Did you mean {block['image']}?" in tenantctl("rollout", "unblock", "queue").error
    assert "default/acme has failed with it" in tenantctl("rollout", "unblock", block["image"]).err
    assert tenantctl("retry", "acme").code == 0
    until("default: complete", "rollout", "status")

    group = f"{known['resourceGroup']}-queue"
    path = f"/subscriptions/{known['subscriptionId']}/resourceGroups/{group}"
    sandbox.call(sandbox.box.cloud.call, "DELETE", path)
    until("tenantctl accept-loss acme", "status", "acme")
    assert f"loss of resourceGroups/{group}" in tenantctl("accept-loss", "acme", stdin="acme\n").out
    wait_for(plane, "default", "acme", "Ready")

    edit_class(extensions=None)
    until(f"disconnected, and {group} is still billed", "status", "acme")
    refused = tenantctl("retire-extension", "acme", "queue", stdin="queue\n")
    assert (refused.code, f"DELETES the resource group {group} " in refused.out) == (1, True)
    assert "(dry run)" in tenantctl("retire-extension", "acme", "queue", "--dry-run").out
    assert path in sandbox.inventory()
    assert tenantctl("retire-extension", "acme", "ext-queue", "--confirm", "acme").code == 0
    until("has no extension queue", "retire-extension", "acme", "queue", "--dry-run")
    assert path not in sandbox.inventory()
