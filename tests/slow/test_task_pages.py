"""docs/tasks.md, typed block by block into one sandbox.

Each block of commands is either excused, or is run and followed by a check of what the page says of it. Where
the page waits, the check does not, so a wait that returns too early fails here.
"""

import os
import re
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import groupby

import psutil
import pytest

from support.plane import eventually_sync
from support.sandbox import running_sandbox
from support.shared import ROOT
from support.tenantctl import path_of, reason
from tenant_sandbox.environment import inherited

PAGE = (ROOT / "docs" / "tasks.md").read_text()
IMAGE = "registry.example.com/example-app"

# A block is known by words that no other block has.
STARTS_THE_SANDBOX = ".venv/bin/tenantctl sandbox"
NEEDS_REAL_AZURE = ("psql ", "az containerapp logs show", "ContainerAppConsoleLogs")
CHECKS = {}


def after(words, exits=0):
    def register(check):
        CHECKS[words] = check, exits
        return check

    return register


def blocks_of(page):
    """Whatever is fenced is a command, unless it is marked as a manifest or as output."""
    fenced = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", page)
    return [text for language, text in fenced if language not in ("yaml", "text")]


def unaccounted(page):
    """The blocks that no words know as their own, or that several do."""
    blocks, known = blocks_of(page), [STARTS_THE_SANDBOX, *NEEDS_REAL_AZURE, *CHECKS]
    own = [words for words in known if sum(words in each for each in blocks) == 1]
    return [each for each in blocks if sum(words in each for words in own) != 1]


class Reader:
    """Somebody who follows the page in one shell, and can also see into the simulated Azure."""

    def __init__(self, sandbox, directory):
        self.sandbox, self.cloud, self.directory = sandbox, sandbox.box.cloud, directory
        self.variables = inherited() | {"KUBECONFIG": os.devnull}
        self.said = ""
        self.noted = {}
        self._logged = 0

    def type(self, block, exits):
        """Only a block's last command may fail. Its variables are kept for the next block."""
        *first, last = block.replace("\\\n", "").splitlines()
        script = "\n".join(["set -aeuo pipefail", *first, "trap 'env -0 >variables' EXIT", last])
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        (saved := self.directory / "variables").unlink(missing_ok=True)
        self._logged = len(self.sandbox.log())
        with psutil.Popen(["bash", "-c", script], cwd=self.directory, env=self.variables, **options) as shell:
            try:
                output, _ = shell.communicate(timeout=120)
            except subprocess.TimeoutExpired:
                for process in (*shell.children(recursive=True), shell):
                    process.kill()
                raise
        print(f"$ {block}{output.decode()}")
        assert (shell.returncode, saved.exists()) == (exits, True)
        self.variables = dict(each.split("=", 1) for each in saved.read_text().split("\0")[:-1])
        self.said = " ".join(output.decode().split())

    def tenant(self, name):
        return self.sandbox.plane.request("GET", path_of("default", name))

    def parts(self, name, path=""):
        """What Azure has in a tenant's groups, by id, where the id ends in this pattern."""
        wanted = re.compile(f"/rg-{name}-.*{path}$")
        return {id: body for id, body in self.sandbox.inventory().items() if wanted.search(id)}

    def part(self, name, path):
        (body,) = self.parts(name, path).values()
        return body

    def web(self, name):
        return self.part(name, r"containerApps/ca-[^/]+")

    def server(self, name):
        return self.part(
            name, f"flexibleServers/{self.tenant(name)['status']['environment']['databaseServer']}"
        )

    def container(self, name):
        return self.web(name)["truth"]["serving"]["template"]["containers"][0]

    def versions(self):
        return [self.container(name)["image"].removeprefix(f"{IMAGE}:") for name in ("globex", "acme")]

    def variables_of(self, name):
        return self.sandbox.call(self.cloud.variables, self.web(name)["id"])

    def runs(self, name, job):
        executions = self.sandbox.call(self.cloud.executions, self.part(name, f"jobs/{job}-[^/]+")["id"])
        return [each["status"] for each in executions]

    def save(self, name, row):
        assert self.sandbox.call(self.cloud.save, f"{name}.saas.example.com", row)

    def rows(self, name):
        """None if the tenant does not answer."""
        return self.sandbox.call(self.cloud.load, f"{name}.saas.example.com")

    def writes(self, methods=("PUT", "PATCH", "DELETE")):
        """The paths that have been written since the last block began."""
        return [each.path for each in self.sandbox.log()[self._logged :] if each.method in methods]


@after(". .sandbox/env")
def the_shell_reaches_the_sandbox(reader):
    assert "default" in reader.said and "shared" in reader.said


@after("kubectl create secret generic mail")
def the_plan_has_a_cost_for_each_and_builds_nothing(reader):
    assert reader.said.count("Estimated cost") == 2
    assert reader.parts("acme") == reader.parts("globex") == {}


@after("kubectl apply -f examples/tenantapp.yaml")
def both_run_every_process(reader):
    assert reader.versions() == ["1", "1"] and "https://acme.saas.example.com" in reader.said
    for name in ("acme", "globex"):
        assert reader.runs(name, "migrate")[-1] == "Succeeded"
        assert len(reader.parts(name, "(containerApps/w-replies|jobs/j-digest)-[^/]+")) == 2
        reader.save(name, "first ticket")


@after('"rings": ["canary"]')
def the_release_reaches_the_canary_first(reader):
    assert reader.versions() == ["2", "2"]
    deployed = re.findall(r"/rg-(\w+)-\w+/\S*/deployments/", " ".join(reader.writes(["PUT"])))
    assert [name for name, _ in groupby(deployed)] == ["globex", "acme"]


@after("sandbox fault job-fails", exits=1)
def the_bad_release_halts_at_the_canary(reader):
    assert "halted" in reader.said and reason(reader.tenant("globex")) == "MigrationFailed"
    assert reader.versions() == ["2", "2"] and reader.rows("globex") == ["first ticket"]
    assert [path for path in reader.writes() if "/rg-acme-" in path] == []
    reader.noted["migrations"] = reader.runs("globex", "migrate")


@after("kubectl wait tenantapp/desk")
def the_rollback_runs_no_migration(reader):
    assert reader.versions() == ["2", "2"] and reason(reader.tenant("globex")) == "Ready"
    assert reader.runs("globex", "migrate") == reader.noted["migrations"]
    assert reader.variables_of("acme")["SMTP_PASSWORD"] == "first-password"


@after("kubectl patch secret mail")
def the_new_value_reaches_both(reader):
    def arrived():
        return {reader.variables_of(name)["SMTP_PASSWORD"] for name in ("acme", "globex")} == {
            "second-password"
        }

    eventually_sync(arrived, "the new value", interval=0.2)
    reader.noted["password"] = reader.variables_of("acme")["PGPASSWORD"]


@after("passwordRevision")
def the_app_signs_in_with_another_password(reader):
    assert reader.variables_of("acme")["PGPASSWORD"] != reader.noted["password"]
    assert reader.rows("acme") == ["first ticket"]


@after("BIGGER=")
def the_preview_changes_nothing(reader):
    assert all(words in reader.said for words in ("database", "app", "Estimated cost"))
    assert reader.tenant("acme")["spec"]["database"]["sku"] == "Standard_B1ms"


@after('-p "$BIGGER"\n')
def azure_has_the_new_sizes(reader):
    server, scale = reader.server("acme"), reader.web("acme")["properties"]["template"]["scale"]
    assert (server["sku"]["name"], server["properties"]["storage"]["storageSizeGB"]) == (
        "Standard_D2ds_v5",
        64,
    )
    assert (reader.container("acme")["resources"]["cpu"], scale["maxReplicas"]) == (1, 6)


@after('"domains": [')
def the_status_has_both_records(reader):
    assert "TXT asuid.help.acme.example" in reader.said and "CNAME help.acme.example" in reader.said
    assert reader.sandbox.call(reader.cloud.load, "help.acme.example") is None


@after("tenantctl sandbox record")
def the_domain_answers(reader):
    assert reader.sandbox.call(reader.cloud.load, "help.acme.example") == ["first ticket"]


@after("create configmap cache-v1")
def each_tenant_has_a_cache_of_its_own(reader):
    for name in ("acme", "globex"):
        host, given = (
            reader.part(name, "redisEnterprise/[^/]+")["properties"]["hostName"],
            reader.variables_of(name),
        )
        assert given["REDIS_HOST"] == host and host in given["REDIS_URL"]


@after("tenantctl suspend")
def it_is_stopped(reader):
    assert (reader.rows("acme"), reader.server("acme")["properties"]["state"]) == (None, "Stopped")


@after("tenantctl unsuspend")
def it_is_back_with_its_data(reader):
    assert reader.rows("acme") == ["first ticket"]


@after("--erase-after 720h")
def it_is_exported_and_kept_for_30_days(reader):
    assert (reader.runs("globex", "export")[-1], reader.rows("globex")) == ("Succeeded", None)
    assert reader.server("globex")["properties"]["state"] == "Stopped"
    due = datetime.fromisoformat(reader.tenant("globex")["status"]["erasure"]["dueAt"])
    assert abs(due - datetime.now(UTC) - timedelta(days=30)) < timedelta(minutes=5)


@after("--erase-after 1s")
def nothing_of_it_is_left(reader):
    assert "erasedAt" in reader.said and reader.tenant("globex") is None
    assert [id for id in reader.sandbox.inventory() if "globex" in id] == []


@after("BEFORE=$(")
def the_import_comes_after_that_moment(reader):
    moment = datetime.fromisoformat(reader.variables["BEFORE"])
    assert timedelta(0) < datetime.now(UTC) - moment < timedelta(minutes=1)
    reader.save("acme", "bad import")
    reader.noted["server"] = reader.server("acme")["name"]


@after("tenantctl restore")
def the_import_is_undone_and_the_former_server_is_kept(reader):
    former = reader.part("acme", f"flexibleServers/{reader.noted['server']}")
    assert reader.rows("acme") == ["first ticket"] and reader.server("acme")["name"] != former["name"]
    assert "Restored" in reader.said
    assert former["properties"]["state"] == "Stopped" and re.search(f"{former['name']}[^-.]", reader.said)


@after("databaseAdminGroup")
def the_group_administers_the_server_that_the_page_names(reader):
    server = reader.server("acme")
    admin = reader.part("acme", f"{server['name']}/administrators/33333333-[^/]+")
    assert f"user={admin['properties']['principalName']} " in PAGE
    assert reader.variables["DATABASE_HOST"] == server["properties"]["fullyQualifiedDomainName"]
    (zone,) = re.findall(r"`<environment id>(\.[\w.]+)`", PAGE)
    assert reader.parts(
        "acme", f"privateDnsZones/{reader.tenant('acme')['status']['environment']['id']}{zone}"
    )


@after("kubectl events")
def the_values_name_the_app_in_azure(reader):
    *events, id, group, subscription = reader.said.split()
    assert "Activated" in events
    web = reader.web("acme")
    assert web["id"].startswith(f"/subscriptions/{subscription}/resourceGroups/{group}/")
    assert f"-n {web['name'].replace(id, 'ENVIRONMENT_ID')} " in PAGE
    assert all(id in each["name"] for each in reader.parts("acme", "/(containerApps|jobs)/[^/]+").values())


@after(".sandbox/logs/operator.log")
def the_log_has_the_tenants_calls(reader):
    assert reader.said.count('"tenant": "default/acme"') == 5
    written = [each for each in reader.sandbox.box.operator.records() if each.get("method") == "PUT"]
    assert any(each.get("tenant") == "default/acme" and each.get("correlation_id") for each in written)


@after("> .sandbox/backup.yaml")
def the_backup_has_the_tenant(reader):
    assert "name: acme\n" in (reader.directory / ".sandbox" / "backup.yaml").read_text()


@after("kubectl delete tenant acme", exits=1)
def the_environment_goes_on_serving(reader):
    assert "Retained" in reader.said and reader.rows("acme") == ["first ticket"]


@after("adopt --all -A --dry-run")
def nothing_is_written_before_the_adoption(reader):
    assert "deploys nothing" in reader.said and reader.writes() == []


@after("adopt --all -A\n")
def only_the_claim_is_written(reader):
    assert reason(reader.tenant("acme")) == "Ready" and reader.rows("acme") == ["first ticket"]
    assert {path.rpartition("/")[2] for path in reader.writes()} == {"_tenant.acme"}


def test_every_block_is_run_or_excused_and_every_check_has_its_block():
    assert unaccounted(PAGE) == []
    assert len(blocks_of(PAGE)) == 1 + len(NEEDS_REAL_AZURE) + len(CHECKS)


@pytest.mark.parametrize("block", ["tenantctl pause acme\n", "tenantctl suspend globex\n", "psql -l\n"])
def test_a_new_block_is_noticed(block):
    assert block in unaccounted(f"{PAGE}\n```sh\n{block}```\n")


@pytest.mark.parametrize("words", NEEDS_REAL_AZURE)
def test_the_page_says_that_an_excused_block_has_not_been_run(words):
    (section,) = (each for each in PAGE.split("\n## ") if words in each)
    assert "has not been run" in " ".join(section.partition(words)[0].split())


def test_a_reader_gets_from_an_empty_sandbox_through_every_task(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    with running_sandbox(tmp_path / ".sandbox", furnished=True, speed=1000) as sandbox:
        reader = Reader(sandbox, tmp_path)
        for block in blocks_of(PAGE):
            if not any(words in block for words in (STARTS_THE_SANDBOX, *NEEDS_REAL_AZURE)):
                ((check, exits),) = (each for words, each in CHECKS.items() if words in block)
                reader.type(block, exits)
                check(reader)
