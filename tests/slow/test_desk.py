"""A help desk's manifest in the sandbox, under the chart's rights and the shipped Azure roles."""

import json

from e2e.rig import running_rig
from support.shared import shared
from support.tenantctl import run
from tenant_sandbox.installation import API

SEED = "a seed of well over thirty-two bytes"


def test_it_becomes_ready_and_tenantctl_knows_its_parts_until_they_are_purged(tmp_path_factory, tmp_path):
    manifest = shared("manifests/next/desk.yaml")
    with running_rig(tmp_path_factory, values={"secretNamespaces": ["default"]}) as rig:

        def tenantctl(*arguments):
            result = run(rig.box.directory.variables(), *arguments)
            assert result.code == 0, result
            return result.out

        rig.create("Secret", "seed", "default", stringData={"seed": SEED})
        seeded = {"seedSecretRef": {"namespace": "default", "name": "seed", "key": "seed"}}
        rig.request("PATCH", f"{API}/tenantclasses/default", {"spec": seeded})
        checks = json.loads(tenantctl("doctor", "-o", "json"))["checks"]
        assert [each["result"] for each in checks if each["check"] == "seed"] == ["ok"]
        said = tenantctl("plan", "-f", manifest, "--templates", tmp_path)

        rig.lead()
        rig.plane.kubectl("apply", "-f", str(manifest))
        tenant = rig.ready("contoso")
        id, made = tenant["status"]["environment"]["id"], rig.resources(tenant)
        parts = f"containerApps/w-queue-{id}", f"jobs/j-digest-{id}", f"jobs/migrate-{id}"
        assert all(any(each.endswith(part) for each in made) for part in parts)
        assert "is up to date" in tenantctl("plan", "-f", manifest)

        said += tenantctl("plan", "-f", manifest, "--delete") + json.dumps([tenant, rig.events("contoso")])
        assert all(f"stays  {part}" in said for part in parts)
        (web,) = (body for each, body in made.items() if "/containerApps/ca-" in each)
        hidden = [SEED, SEED.encode().hex(), *web["truth"]["serving"]["secrets"].values()]
        assert [each for each in hidden if len(each) > 8 and each in said] == []

        rig.tenant("contoso", method="DELETE")
        rig.gone("contoso")
        audited = run(rig.box.directory.variables(), "audit")
        assert "Retained" in audited.out and "ForeignResource" not in audited.out
        purged = tenantctl("purge", id, "--confirm", "contoso")
        assert all(f"went    {part}" in purged for part in parts) and "foreign" not in purged
        assert rig.resources(tenant) == {}
