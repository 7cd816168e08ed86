"""`tenantctl selftest` as a command. What it finds is tested in virtual time, in tests/selftest."""

import pytest
import yaml

from support.tenantctl import run, tenant_class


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
    assert report["remove"] == f"tenantctl selftest --remove {report['run']} --class own -f '{path}'"
    assert [id for id in sandbox.inventory() if report["run"] in id] == []


def test_a_broken_assumption_is_printed_with_its_consequence(sandbox, tenantctl):
    with sandbox.fault("own-correlation-ids"):
        result = tenantctl("selftest", "--quick", "--yes")
    assert result.code == 1
    assert "broken     correlation: A nested deployment has" in result.out
    assert "So: What an extension makes" in result.out
    assert result.out.endswith("Broken: correlation.\nNothing of this run is left in Azure.\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--class", "absent"], "there is no TenantClass absent. Choose one with --class: default,"),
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
