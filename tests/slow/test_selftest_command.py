"""The whole of `tenantctl selftest` as a process, with the real SDK, under the shipped Azure roles."""

import json
import os
import shlex
import signal
import subprocess

import pytest

from e2e.rig import running_rig, wait
from support.tenantctl import run
from tenant_operator.cli.selftest.assumptions import Assumption, Needs
from tenant_sandbox.operator_process import installed_command


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with running_rig(tmp_path_factory, speed=400) as running:
        yield running


def started(rig, *arguments):
    variables = os.environ | rig.box.directory.variables()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([installed_command("tenantctl"), "selftest", *arguments], env=variables, **pipes)


def test_it_goes_through_every_step_and_leaves_nothing(rig):
    at_first = rig.inventory()
    with started(rig, "--yes", "-o", "json") as process:
        report = json.loads(process.communicate()[0])
    assert [step for step in report["steps"] if step["failure"]] == []
    results = {each["id"]: each["result"] for each in report["assumptions"]}
    due = [each.id for each in Assumption if each.needs in (Needs.NOTHING, Needs.ENVIRONMENT)]
    unheld = {name: results[name] for name in due if results[name] != "held"}
    # At this speed an execution takes a tenth of a second, so it can end before its job is changed.
    assert unheld in ({}, {"executions-go-on": "not tested"})
    assert (process.returncode, report["left"], rig.inventory()) == (bool(unheld), [], at_first)


def test_an_interrupted_run_says_what_is_left_and_audit_knows_it_and_it_can_be_removed(rig):
    at_first, variables = rig.inventory(), rig.box.directory.variables()
    with rig.fault("image-never-ready"), started(rig, "--yes") as process:
        wait(lambda: any("/containerapps/" in id.lower() for id in rig.inventory()), "the app")
        process.send_signal(signal.SIGINT)
        out = process.communicate()[0]
    assert process.returncode == 130
    assert "The test was interrupted" in out and "  flexibleServers/psql-selftest-" in out
    command = shlex.split(out.splitlines()[-1])
    findings = run(variables, "audit", "-o", "json").json["findings"]
    assert [(each["kind"], each["remedy"]) for each in findings] == [
        ("Selftest", shlex.join(command[:4]))
    ] * 3
    # The id that heads a finding is the environment's, and will do as well.
    removed = run(variables, "selftest", "--remove", max(each["environment"] for each in findings))
    assert (removed.code, rig.inventory()) == (0, at_first), removed
    assert run(variables, "audit").code == 0
