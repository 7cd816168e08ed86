"""What every command has in common: help, kubeconfigs, and errors in one line."""

import json
import subprocess
import sys

import pytest

from support.tenantctl import run
from tenant_operator.cli.main import COMMANDS
from tenant_sandbox.control_plane import free_ports
from tenant_sandbox.environment import inherited


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=inherited())


def kubeconfig(path, server, name="here"):
    config = {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name}}],
        "clusters": [{"name": name, "cluster": {"server": server}}],
    }
    path.write_text(json.dumps(config))
    return path


def test_help_names_every_command_without_loading_any_library_but_typer():
    result = python(
        "import atexit, sys; from tenant_operator.cli.main import main\n"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); sys.argv = ['t', '--help']; main()"
    )
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    assert not {"pydantic", "kubernetes", "azure", "aiohttp", "rich", "yaml"} & set(result.stderr.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(offline, command):
    result = offline(command, "-h")
    assert (result.code, f" {command} [OPTIONS]" in result.out) == (0, True)


def test_a_mistyped_command_gets_a_suggestion(offline):
    result = offline("statsu")
    assert (result.code, "'status'" in result.err) == (2, True)


def test_without_the_extra_the_sandbox_says_what_to_install():
    result = python(
        "import sys; sys.modules['trustme'] = None; sys.argv = ['t', 'demo']\n"
        "from tenant_operator.cli.main import main; main()"
    )
    assert (
        result.stderr
        == "error: the sandbox is an extra. Install it: pip install 'tenant-operator[sandbox]'\n"
    )


def test_a_missing_kubeconfig_is_named(offline):
    result = offline("status")
    assert (result.code, "/nonexistent does not exist" in result.error) == (2, True)


@pytest.mark.parametrize("content", ["", "[1, 2]", "users: [{token: hunter2\n", "current-context: gone"])
def test_a_broken_kubeconfig_is_named_and_not_quoted(offline, tmp_path, content):
    (tmp_path / "config").write_text(content)
    line = offline("status", "--kubeconfig", tmp_path / "config").error
    assert str(tmp_path / "config") in line
    assert "hunter2" not in line


def test_of_several_kubeconfigs_the_first_chooses_the_cluster_as_in_kubectl(tmp_path):
    first, second = (f"http://127.0.0.1:{port}" for port in free_ports(2))
    paths = kubeconfig(tmp_path / "a", first, "a"), kubeconfig(tmp_path / "b", second, "b")
    variables = {"KUBECONFIG": ":".join(map(str, paths))}
    assert f"cannot reach the cluster at {first}" in run(variables, "status").error
    assert f"cannot reach the cluster at {second}" in run(variables, "--context", "b", "status").error


def test_a_missing_right_is_named(sandbox, tenantctl):
    sandbox.plane.kubectl("create", "serviceaccount", "nobody")
    result = tenantctl("status", "--kubeconfig", sandbox.plane.login("default", "nobody").kubeconfig)
    assert (result.code, 'cannot list resource "tenants"' in result.error) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("status", "acmee", "-n", "shown"), "Did you mean acme?"),
        (("status", "../secrets"), "not a valid name"),
        (("status", "-l", "a in b"), "unable to parse"),
        (("status", "acme", "-A"), "use -n"),
        (("status", "--context", "nope"), "nope"),
        (("pause",), "name a Tenant"),
        (("purge", "acme"), "not an environment's id"),
        (("doctor", "defualt"), "There is: default"),
        (("audit", "--credential", "guess"), "azure-cli"),
    ],
)
def test_a_slip_gets_one_line_that_names_it(tenantctl, arguments, said):
    result = tenantctl(*arguments)
    assert (result.code, result.out) == (2, "")
    assert said in result.error


@pytest.mark.long
def test_the_shell_completes_commands_and_tenants(variables):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        asking = inherited() | variables | words | {"_TENANTCTL_COMPLETE": "complete_bash"}
        return subprocess.run(["tenantctl"], env=asking, capture_output=True, text=True).stdout.split()

    assert complete("tenantctl re") == [
        "redeploy",
        "reject",
        "retry",
        "resume",
        "restore",
        "retire-extension",
    ]
    assert complete("tenantctl status -n shown ac") == ["acme"]
