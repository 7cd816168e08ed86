"""What a run says of an Azure that is as we assume, of one that is not, and of one that is in trouble."""

import asyncio
import json
from math import inf

import pytest

from selftest.virtual_run import RUN, tell, with_result
from support.shared import ROOT
from tenant_operator.cli.selftest import manifests, page, removal, run
from tenant_operator.cli.selftest.assumptions import Assumption, Needs
from tenant_sandbox.azure.catalogue import CONTRARY_READINGS, MILDER_READINGS

FREE = {each.id for each in Assumption if each.needs is Needs.NOTHING}
TESTABLE = FREE | {each.id for each in Assumption if each.needs is Needs.ENVIRONMENT}
OPPOSITES = {
    "conditional-writes": ("dns-conditions-ignored", {}),
    "claim-size": ("dns-metadata-cut", {}),
    "read-lag": ("read-lag", {"seconds": 90}),
    "list-lag": ("stale-lists", {"seconds": 90}),
    "template-expiry": ("expiry-ignored", {}),
    "correlation": ("own-correlation-ids", {}),
    "jobs": ("express-environment", {}),
    "other-groups": ("environment-keeps-to-its-group", {}),
    "command": ("job-fails", {}),
    "failure-ends": ("failures-read-degraded", {}),
    "database-sign-in": ("entra-sign-in-refused", {}),
    "blob-access": ("late-role", {"seconds": inf}),
    "plain-values": ("variables-expanded", {}),
    "secret-values": ("secrets-expanded", {}),
    "trigger-change": ("trigger-is-fixed", {}),
    "patch-merges": ("patch-drops-secrets", {}),
    "executions-go-on": ("trigger-change-stops-executions", {}),
    "hostname-analysis": ("analysis-omits-records", {}),
    "parameter-reset": ("parameter-reset-ignored", {}),
    "stopped-page": ("stopped-app-answers-403", {}),
    "restored-sign-in": ("restored-roles-clash", {}),
    "restored-update": ("restored-server-is-frozen", {}),
    "major-upgrade": ("upgrade-ignored", {}),
    "logins-database": ("login-keeps-its-databases", {}),
    "nothing-foreign": ("policy-resource", {}),
    "stopped-server-goes": ("stopped-server-ignores-delete", {}),
    "platform-group-goes": ("lingering-platform-group", {"seconds": inf}),
    "roles": ("forbidden", {"method": "POST", "match": "/flexibleServers/"}),
}
STOP_THE_CLEANUP = {"nothing-foreign", "stopped-server-goes", "platform-group-goes"}


def outcome(*, quick=False, **options):
    async def story(azure):
        return await azure.selftest(quick), azure.changes(), azure

    return tell(story, **options)


def test_it_passes_and_leaves_nothing():
    report, changes, azure = outcome()
    assert [step for step in report.steps if step.failure] == []
    assert (with_result(report, "held"), report.passed, changes) == (TESTABLE, True, [])
    assert {"update", "migration", "suspension", "restore", "cleanup"} < {step.name for step in report.steps}
    bodies = [entry.body for entry in azure.cloud.log if entry.method == "PATCH"]
    assert any("administratorLogin" in json.dumps(body) for body in bodies)
    assert "Pw1" not in json.dumps([report.to_json(), azure.said])


def test_a_quick_run_makes_nothing_that_is_billed():
    report, changes, azure = outcome(quick=True)
    assert (with_result(report, "held"), report.passed, changes) == (FREE, True, [])
    made = {each.type for each in azure.cloud.history if each.kind == "created" and RUN in each.id}
    assert {each.rpartition("/")[2] for each in made} == {"resourceGroups", "TXT", "userAssignedIdentities"}


def test_each_assumption_that_can_be_tested_has_its_opposite():
    assert set(OPPOSITES) == TESTABLE
    assert set(CONTRARY_READINGS) <= {fault for fault, _ in OPPOSITES.values()}


@pytest.mark.parametrize("name", sorted(FREE))
def test_a_quick_run_names_exactly_the_opposite_that_is_switched_on(name):
    report, changes, _ = outcome(quick=True, faults=[OPPOSITES[name]])
    assert (with_result(report, "broken"), report.passed, changes) == ({name}, False, [])


@pytest.mark.long
@pytest.mark.parametrize("name", OPPOSITES)
def test_a_whole_run_names_exactly_the_opposite_that_is_switched_on(name):
    async def story(azure):
        report = await azure.selftest()
        assert (with_result(report, "broken"), report.passed) == ({name}, False)
        assert bool(report.left) == bool(azure.changes()) == (name in STOP_THE_CLEANUP)
        azure.cloud.faults.clear()
        azure.class_spec["cleanup"] = {"disposableResourceTypes": ["Microsoft.Insights/activityLogAlerts"]}
        assert (await azure.remove(), azure.changes()) == ([], [])

    tell(story, faults=[OPPOSITES[name]])


def test_no_environment_is_built_where_it_could_not_be_cleaned_up():
    report, changes, azure = outcome(faults=[OPPOSITES["conditional-writes"]])
    assert (changes, [step.name for step in report.steps]) == ([], ["preparation", "removal of the checks"])
    assert "could not be cleaned up safely" in " ".join(azure.said)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {"faults": [("landing-zone", {})], "klass": {"tags": {"cost-center": "42"}}},
        {"faults": [(name, {}) for name in MILDER_READINGS]},
        {"faults": [(name, {}) for name in ("read-lag", "stale-lists", "stale-reads", "executions-lag")]},
        {
            "faults": [
                ("flapping-reads", {}),
                ("stopped-server-stays", {}),
                ("restore-omits-administrators", {}),
            ]
        },
        {"faults": [("flaky", {"share": 0.05}), ("clock-skew", {"seconds": 7})], "jitter": 0.3},
        {"cells": 1},
        {"cells": 1, "wildcard": False},
    ],
    ids=["landing zone", "milder", "lags", "oddities", "flaky", "cell", "cell with no wildcard"],
)
def test_it_passes_in_an_azure_that_the_operator_copes_with(options):
    report, changes, _ = outcome(**options)
    unheld = {
        e.id: report.finding(e) for e in Assumption if report.finding(e).was_due and not report.has_held(e)
    }
    assert ([step for step in report.steps if step.failure], unheld) == ([], {})
    assert (report.passed, changes) == (True, [])


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (("quota-exceeded", {"match": "/psql-"}), "QuotaExceeded"),
        (("required-tag", {}), "RequestDisallowedByPolicy"),
        (("policy-denial", {"type": "Microsoft.App/jobs"}), "RequestDisallowedByPolicy"),
    ],
)
def test_a_trouble_of_the_subscription_fails_a_step_and_breaks_no_assumption(fault, cause):
    report, changes, _ = outcome(faults=[fault])
    assert (with_result(report, "broken"), report.passed, changes) == (set(), False, [])
    assert cause in next(step.failure for step in report.steps if step.failure)


def test_nothing_that_would_wait_or_tell_somebody_is_taken_from_the_class():
    secret = {"namespace": "ops", "name": "hook", "key": "secret"}
    klass = {
        "activation": {
            "approval": "Manual",
            "webhook": {"url": "https://a.example", "signingSecretRef": secret},
        },
        "cleanup": {"minimumRetention": "720h"},
        "reservedSubdomains": ["self*"],
        "limits": {"images": ["registry.example.com/*"]},
        "updates": {"window": {"days": ["Sun"]}},
        "allowedNamespaces": ["customers"],
    }

    async def story(azure):
        return azure.lab().klass

    assert tell(story, klass=klass) == tell(story)


@pytest.mark.parametrize(
    "minutes", [0.001, 12, *(pytest.param(each, marks=pytest.mark.long) for each in range(3, 120, 9))]
)
def test_what_an_interrupted_run_leaves_is_named_and_removed_by_another_process(minutes):
    async def story(azure):
        working = asyncio.create_task(run.run(azure.lab(), manifests.IMAGES))
        await azure.wait(60 * minutes + 0.1)
        working.cancel()
        await asyncio.wait([working])
        sent = len(azure.cloud.log)
        await azure.wait(600)
        assert len(azure.cloud.log) == sent
        assert bool(await removal.leftovers(azure.lab())) == bool(azure.changes())
        assert (await azure.remove(), azure.changes()) == ([], [])

    tell(story)


def test_a_removal_leaves_a_real_tenant_and_a_group_that_have_its_names():
    async def story(azure):
        lab, operator = azure.lab(), azure.start()
        azure.store.create(lab.name, azure.spec())
        await azure.until(lambda: azure.store.tenants["default", lab.name]["status"].get("phase") == "Ready")
        operator.kill()
        azure.cloud.call("PUT", lab.group.id, {"location": "westeurope"})
        azure.cloud.call("PUT", lab.record.id, {"properties": {"TTL": 1, "TXTRecords": [{"value": ["x"]}]}})
        before = azure.cloud.inventory()
        assert (await azure.remove(), azure.cloud.inventory()) == ([], before)

    tell(story)


def test_the_group_of_the_checks_stays_while_it_holds_something_foreign():
    report, changes, _ = outcome(quick=True, faults=[("policy-resource", {})])
    assert "activityLogAlerts" in report.steps[-1].failure
    assert (report.left, len(changes)) == ([f"resourceGroups/rg-selftest-{RUN}-checks"], 2)


def test_the_manual_lists_the_table():
    text = (ROOT / page.PAGE).read_text()
    assert page.with_the_list(text) == text
