"""Azure refuses, fails, or takes too long."""

import json

import pytest

from protocol.story import (
    ACCOUNT,
    APP,
    CERTIFICATE,
    ENVIRONMENT,
    HOUR,
    MINUTE,
    NETWORK,
    SERVER,
    brisk_story,
    story,
)


@pytest.mark.parametrize("type", [NETWORK, SERVER, ACCOUNT, ENVIRONMENT, APP, CERTIFICATE])
@brisk_story
async def test_a_failed_onboarding_leaves_azure_as_it_was(w, type):
    w.fail(type, code="SomethingBroke")
    acme = w.apply()
    await acme.stalls(
        "ProvisioningFailed", "SomethingBroke", type.rpartition("/")[2], "has been deleted", "retry"
    )
    await w.stays_as_at_first()
    await w.stays_quiet()
    acme.delete()
    await acme.gone(within=MINUTE)


@story
async def test_a_database_that_finishes_after_storage_failed_is_waited_for_and_deleted(w):
    w.fail(ACCOUNT, code="StorageBroke")
    w.faults.enable("slow-resource", type=SERVER, seconds=30 * MINUTE)
    acme = w.apply()
    await acme.stalls("ProvisioningFailed", "StorageBroke")
    [created] = w.changes("created", SERVER)
    assert created.time <= w.requests(method="DELETE", match="/rg-")[0].time
    assert "access" not in w.steps()
    await w.stays_as_at_first()


@pytest.mark.parametrize("policy", ["Cleanup", "Keep"])
@story
async def test_both_errors_are_kept_when_storage_and_then_the_database_fail(w, policy):
    w.fail(ACCOUNT, code="StorageBroke")
    w.fail(SERVER, code="DatabaseBroke")
    acme = w.apply(onFailure=policy)
    await w.wait(2 * HOUR)
    await acme.stalls("ProvisioningFailed", "StorageBroke")
    assert acme.status["failure"]["code"] == "StorageBroke"
    assert "DatabaseBroke" in json.dumps(acme.status)


@story
async def test_a_cleanups_own_errors_displace_neither_stages_error(w):
    w.fail(ACCOUNT, code="StorageBroke")
    w.fail(SERVER, code="DatabaseBroke")
    w.faults.enable("server-error", method="DELETE", times=6, code="DeleteBroke")
    acme = w.apply()
    await acme.stalls("ProvisioningFailed", "StorageBroke")
    assert {error["code"] for error in acme.status["cleanup"]["errors"]} == {"DatabaseBroke", "DeleteBroke"}


@pytest.mark.parametrize(
    ("fault", "options", "reason"),
    [
        ("deployment-timeout", {"type": SERVER, "lag": HOUR}, "PollingDeadlineExceeded"),
        ("deployment-canceled", {"match": "-server"}, "DeploymentCanceled"),
    ],
)
@story
async def test_a_hidden_resource_that_outlives_its_deployment_is_not_orphaned(w, fault, options, reason):
    w.faults.enable(fault, **options)
    acme = w.apply()
    await acme.stalls(reason, "has been deleted")
    assert len(w.changes("created", SERVER)) == len(w.changes("deleted", SERVER)) == 1
    await w.stays_as_at_first()


@story
async def test_a_hidden_resource_is_not_orphaned_when_its_deployments_record_is_pruned(w):
    w.faults.enable("deployment-timeout", type=SERVER, lag=HOUR)
    w.faults.enable("history-pruned", match="-server")
    acme = w.apply()
    await acme.deploying("server")
    acme.delete()
    await acme.gone()
    await w.stays_as_at_first()


@pytest.mark.parametrize("step", ["network", "server", "pull", "app", "hostname"])
@story
async def test_a_tenant_deleted_in_mid_onboarding_leaves_nothing(w, step):
    acme = w.apply()
    await acme.deploying(step)
    mark = w.mark()
    acme.delete()
    await acme.gone()
    assert w.deployments(mark) == [] and w.requests(mark, "POST") == []
    await w.stays_as_at_first()


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("forbidden", {"method": "PUT"}),
        ("policy-denial", {}),
        ("forbidden", {"method": "PUT", "match": "/rg-"}),
    ],
)
@pytest.mark.parametrize("policy", ["Cleanup", "Keep"])
@story
async def test_a_tenant_refused_at_its_first_write_goes_at_once_when_deleted(w, fault, options, policy):
    w.faults.enable(fault, **options)
    acme = w.apply(onFailure=policy)
    await w.wait(MINUTE)
    acme.delete()
    await acme.gone(within=10)
    assert w.leftovers() == []


@pytest.mark.parametrize(
    ("fault", "reason", "evidence"),
    [
        ("image-pull-fails", "ProvisioningFailed", "could not be pulled"),
        ("image-never-ready", "PollingDeadlineExceeded", "Activating"),
    ],
)
@story
async def test_a_bad_image_in_an_update_leaves_the_old_revision_serving_until_a_revert(
    w, fault, reason, evidence
):
    acme = await w.onboard(deletionPolicy="Delete")
    w.faults.enable(fault, match="app:bad")
    acme.run_image("bad")
    await acme.stalls(reason, "containerApps/ca-acme", evidence, "Nothing is deleted")
    await w.stays_quiet()
    assert acme.answers and acme.image == w.image("1") and acme.holds("Serving")
    acme.run_image("1")
    await acme.ready()
    assert acme.image == w.image("1") and "failure" not in acme.status and w.deletes() == []


@story
async def test_a_failed_apps_own_error_outlives_the_app(w):
    w.faults.enable("image-pull-fails")
    acme = w.apply()
    await acme.stalls("ProvisioningFailed", "ImagePullBackOff", w.image(), "has been deleted")
    assert w.leftovers() == []


@story
async def test_an_app_that_never_answers_is_never_served_and_is_cleaned_up(w):
    w.faults.enable("app-unavailable")
    acme = w.apply()
    await acme.stalls("PollingDeadlineExceeded", "https://acme.saas.example.com/healthz", "503")
    await w.stays_as_at_first()


@pytest.mark.parametrize("how", ["retry", "edit"])
@story
async def test_a_kept_failure_goes_on_in_the_same_environment(w, how):
    w.fail(ACCOUNT, times=1)
    acme = w.apply(onFailure="Keep")
    await acme.stalls("ProvisioningFailed", "Nothing is deleted")
    first = acme.id
    await w.wait(10 * MINUTE)
    await w.stays_quiet()
    acme.annotate("retry", "1") if how == "retry" else acme.run_image("2")
    await acme.ready()
    assert acme.id == first and len(w.changes("create-started", SERVER)) == 1 and w.deletes() == []


@story
async def test_a_retry_token_works_once(w):
    w.fail(NETWORK)
    acme = w.apply(onFailure="Keep", metadata={"annotations": {"tenantoperator.io/retry": "from the start"}})
    await w.wait(HOUR)
    assert w.steps() == ["network"]
    acme.annotate("retry", "again")
    await w.wait(HOUR)
    w.restart()
    await w.wait(HOUR)
    assert w.steps() == ["network", "network"] and acme.holds("Stalled")


@pytest.mark.long
@pytest.mark.parametrize("how", ["retry", "edit"])
@pytest.mark.parametrize("step", ["Draining", "Deleting", "Done"])
@brisk_story
async def test_starting_again_in_mid_cleanup_never_bills_two_environments(w, how, step):
    w.fail(ENVIRONMENT, times=1)
    acme = w.apply()
    await acme.cleanup_reaches(step)
    first = acme.status["cleanup"]["environmentId"]
    acme.annotate("retry", "1") if how == "retry" else acme.run_image("2")
    await acme.ready()
    assert acme.id != first and [id for id in w.cloud.inventory() if first in id] == []
    last_of_first = max(change.index for change in w.cloud.history if first in change.id)
    assert last_of_first < min(change.index for change in w.cloud.history if acme.id in change.id)


@story
async def test_a_failure_of_inputs_that_were_already_replaced_starts_no_cleanup(w):
    w.faults.enable("image-pull-fails", match="app:1")
    acme = w.apply()
    await acme.deploying("app")
    acme.run_image("2")
    await acme.ready()
    assert w.deletes() == [] and acme.image == w.image("2")


@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("server-busy", {"times": 3}),
        ("admin-race", {"times": 2}),
        ("server-settles-late", {}),
        ("name-reserved", {"times": 1}),
        ("principal-not-found", {"times": 3}),
        ("late-role", {"seconds": 15 * MINUTE}),
        ("busy-resource", {"times": 4}),
        ("history-pruned", {"times": 2}),
    ],
)
@story
async def test_a_passing_error_is_retried_without_a_failure(w, fault, options):
    struck = w.faults.enable(fault, **options)
    acme = await w.onboard()
    assert struck.struck and w.deletes() == []
    assert [event for event in acme.events() if event[0] == "Warning"] == []


@story
async def test_retries_back_off_and_end_at_a_deadline_that_restarts_do_not_move(w):
    w.faults.enable("server-busy")
    acme = w.apply(onFailure="Keep", timeouts={"stage": "20m"})
    await w.until(lambda: acme.stage("database").get("attempts"), every=1)
    stage = acme.stage("database")
    acme.says("ServerBusy", "psql-acme", "retries")
    w.restart()
    await w.wait(1)
    assert acme.stage("database")["retryAt"] == stage["retryAt"]
    await acme.stalls("PollingDeadlineExceeded", "ServerBusy", "spec.timeouts.stage")
    assert acme.stage("database")["deadline"] == stage["deadline"] <= acme.status["failure"]["time"]
    assert 3 < w.steps().count(stage["step"]) < 20


@story
async def test_a_deadline_does_not_stop_azure_and_what_finishes_late_is_deleted(w):
    w.faults.enable("slow-resource", type=SERVER, seconds=HOUR)
    acme = w.apply()
    await acme.stalls("PollingDeadlineExceeded", "database", "deadline")
    assert len(w.changes("created", SERVER)) == 1 and w.requests(method="POST") == []
    await w.stays_as_at_first()


@story
async def test_a_deadlines_message_names_what_azure_is_still_working_on(w):
    w.faults.enable("certificate-pending")
    acme = w.apply(onFailure="Keep")
    await acme.stalls("PollingDeadlineExceeded", acme.name, "retry")
    acme.says(acme.id)


@story
async def test_a_retry_while_the_overdue_deployment_still_runs_waits_for_it(w):
    w.faults.enable("slow-resource", type=SERVER, seconds=HOUR)
    acme = w.apply(onFailure="Keep")
    await acme.stalls("PollingDeadlineExceeded")
    acme.annotate("retry", "1")
    await acme.ready()
    assert w.steps().count("server") == 1


@pytest.mark.parametrize("shape", ["nested-errors", "capitalised-errors", "generic-errors"])
@story
async def test_the_innermost_error_is_found_in_every_shape(w, shape):
    w.faults.enable(shape)
    w.fail(NETWORK, code="TheRealCause")
    acme = w.apply(onFailure="Keep")
    await acme.stalls("ProvisioningFailed", "TheRealCause", "virtualNetworks/vnet-")
    assert acme.status["failure"]["code"] == "TheRealCause"


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "options"),
    [
        ("delete-fails", {"type": SERVER, "times": 2}),
        ("server-busy", {"times": 2}),
        ("group-delete-rolls-back", {"times": 1}),
        ("lingering-dns-link", {}),
        ("lingering-platform-group", {}),
    ],
)
@story
async def test_a_delete_that_fails_for_a_while_is_repeated(w, fault, options):
    acme = await w.onboard(deletionPolicy="Delete")
    struck = w.faults.enable(fault, **options)
    acme.delete()
    await acme.gone()
    assert struck.struck and [event for event in acme.events() if event[0] == "Warning"] == []
    await w.stays_as_at_first()


@story
async def test_a_status_that_is_rolled_back_into_the_onboarding_does_not_fail_a_served_tenant(w):
    acme = w.apply(onFailure="Keep")
    await acme.deploying("pull")
    old = acme.body
    await acme.ready()
    await w.wait(3 * HOUR)
    w.store.put_back(old)
    await w.wait(HOUR)
    assert acme.reason == "Ready" and acme.events("PollingDeadlineExceeded") == []
