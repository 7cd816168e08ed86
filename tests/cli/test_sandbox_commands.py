import shlex
import signal
import subprocess

import psutil
import pytest

from support.plane import eventually_sync, has_ended
from support.tenantctl import run, wait_for
from tenant_sandbox.environment import inherited


def test_a_fault_is_switched_on_listed_and_switched_off(tenantctl):
    assert tenantctl("sandbox", "fault", "server-busy", "match=nobody", "times=2").code == 0
    assert "server-busy match=nobody times=2" in tenantctl("sandbox", "faults").out
    assert tenantctl("sandbox", "heal", "server-busy").code == 0
    assert "match=nobody" not in tenantctl("sandbox", "faults").out
    assert "Did you mean 'server-busy'?" in tenantctl("sandbox", "fault", "server-bussy").error
    assert "OPTION=VALUE" in tenantctl("sandbox", "fault", "server-busy", "twice").error


def test_a_plain_arm_call_shows_in_the_inventory_and_the_log(sandbox, tenantctl):
    group = f"/subscriptions/{sandbox.box.platform.subscriptions[0]}/resourceGroups/by-hand"
    assert tenantctl("sandbox", "arm", "get", group).code == 1
    made = tenantctl("sandbox", "arm", "put", group, "--body", "-", stdin='{"location": "westeurope"}')
    assert (made.code, made.json["id"]) == (0, group)
    assert tenantctl("sandbox", "inventory", "by-hand").out.splitlines()[1].split()[:2] == [
        "by-hand",
        "ready",
    ]
    assert tenantctl("sandbox", "log", "by-hand").out.splitlines()[1].split()[1:] == [
        "person",
        "PUT",
        "201",
        group,
    ]


def test_the_operator_has_only_the_charts_rights(sandbox, plane):
    wait_for(plane, "shown", "acme", "Ready")
    login = f"--kubeconfig={sandbox.box.cluster.login.kubeconfig}"
    assert psutil.Process(sandbox.box.operator.child.pid).environ()["KUBECONFIG"] in login
    assert plane.kubectl(login, "auth", "can-i", "delete", "tenants", check=False).stdout == "no\n"


def test_with_no_sandbox_running_it_says_how_to_start_one(offline, tmp_path):
    assert f"tenantctl sandbox --dir {tmp_path}" in offline("sandbox", "log", "--dir", tmp_path).error


@pytest.mark.long
def test_its_env_is_all_that_a_shell_needs_and_sigterm_leaves_nothing(variables, tmp_path):
    directory = tmp_path / "a box's home"
    command = ["tenantctl", "sandbox", "--dir", directory, "--no-operator"]
    with subprocess.Popen(command, env=inherited() | {"PATH": variables["PATH"]}) as process:
        try:
            eventually_sync((directory / "env").exists, "the env file", timeout=120)
            script = f". {shlex.quote(str(directory / 'env'))}; kubectl get tenantclass -o name"
            shell = subprocess.run(["/bin/sh", "-c", script], env={}, capture_output=True, text=True)
            assert (
                shell.stdout
                == "tenantclass.tenantoperator.io/default\ntenantclass.tenantoperator.io/shared\n"
            )
            assert "already running" in run({}, "sandbox", "--dir", directory).err
            children = psutil.Process(process.pid).children(recursive=True)
            assert "tenant-operator" not in [child.name() for child in children]
        finally:
            process.send_signal(signal.SIGTERM)
    assert (process.returncode, (directory / "env").exists()) == (0, False)
    assert len(children) >= 3
    assert all(map(has_ended, children))
