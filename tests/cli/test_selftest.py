"""`tenantctl selftest` as a command. What it finds is tested in virtual time, in tests/selftest."""

import shlex

import pytest
import yaml

from support.tenantctl import run, tenant_class
from tenant_operator.cli.selftest import command
from tenant_sandbox.azure import add_subscription
from tenant_sandbox.shipped_roles import assign_shipped_role


def writes_of(sandbox):
    return [each for each in sandbox.log() if each.caller == "cli" and each.is_write]


@pytest.mark.parametrize("answer", ["", "no\n", "\n"])
def test_it_says_the_cost_and_the_time_and_makes_nothing_without_a_yes(sandbox, tenantctl, answer):
    before = writes_of(sandbox)
    result = tenantctl("selftest", stdin=answer)
    assert (result.code, result.out, writes_of(sandbox)) == (1, "", before)
    assert "Allow 3 hours. That costs about 0.4" in result.err and "nothing was made" in result.err


def test_a_quick_run_of_a_class_in_a_file_needs_no_cluster(sandbox, variables, tmp_path):
    (path := tmp_path / "my class.yaml").write_text(
        yaml.safe_dump(tenant_class("own", sandbox.box.class_spec))
    )
    alone = variables | {"KUBECONFIG": "/nonexistent"}
    result = run(alone, "selftest", "--quick", "-f", path, "-o", "json", stdin="Yes\r\n")
    report = result.json
    assert (result.code, report["passed"], report["left"]) == (0, True, [])
    assert sum(each["result"] == "held" for each in report["assumptions"]) == 6
    assert report["remove"] == f"tenantctl selftest --remove {report['run']} -f '{path}'"
    assert [id for id in sandbox.inventory() if report["run"] in id] == []


def test_a_broken_assumption_is_printed_with_its_consequence(sandbox, tenantctl):
    with sandbox.fault("own-correlation-ids"):
        result = tenantctl("selftest", "--quick", "--yes")
    assert result.code == 1
    assert "broken     correlation: A nested deployment has" in result.out
    assert "So: What an extension makes" in result.out
    assert result.out.endswith("Broken: correlation.\nNothing of this run is left in Azure.\n")


def test_a_removal_that_finds_nothing_does_not_give_the_all_clear(tenantctl):
    result = tenantctl("selftest", "--remove", "b2c4d6f8")
    assert (result.code, result.out) == (1, "")
    assert "nothing of a run b2c4d6f8 was found in the zones and subscriptions of default," in result.error


def test_a_removal_searches_every_class_and_names_a_lock_at_once(sandbox, tenantctl, tmp_path):
    spec, subscription = sandbox.box.class_spec, sandbox.call(add_subscription, sandbox.box.cloud)
    sandbox.call(assign_shipped_role, sandbox.box.cloud, "subscription", f"/subscriptions/{subscription}")
    other = spec | {"placements": [spec["placements"][0] | {"subscriptionId": subscription}]}
    classes = [tenant_class("default", spec), tenant_class("other", other)]
    (path := tmp_path / "classes.yaml").write_text(yaml.safe_dump_all(classes))
    with sandbox.fault("lock", match="/rg-selftest-"):
        report = tenantctl("selftest", "--quick", "--yes", "--class", "other", "-f", path, "-o", "json").json
    assert "ScopeLocked" in report["steps"][-1]["failure"] and report["left"]
    assert tenantctl(*shlex.split(report["remove"])[1:]).code == 0
    assert [id for id in sandbox.inventory() if report["run"] in id] == []


def test_a_run_whose_terminal_has_gone_still_cleans_up(sandbox, tenantctl, monkeypatch):
    def note(line):
        if "This is run" not in line:
            raise BrokenPipeError

    monkeypatch.setattr(command, "note", note)
    assert tenantctl("selftest", "--quick", "--yes", "-o", "json").json["left"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--class", "absent"], "there is no TenantClass absent. Choose one with --class: "),
        (["--class", "absent"], " default,"),
        (["--placement", "absent"], "the class has no placement absent. It has: weu-1."),
        (["--image", "a.example/b:1"], "give --image twice"),
        (["--image", "a.example/b:1", "--image", "https://a"], "--image https://a: spec.app.image"),
        (["--remove", "../x"], "is not a run's id"),
        (["--remove", ""], "is not a run's id"),
        (["--remove", "b2c4d6f8", "--quick"], "--remove goes with none of"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tenantctl, arguments, cause):
    result = tenantctl("selftest", "--yes", *arguments)
    assert result.code == 2 and cause in result.error
