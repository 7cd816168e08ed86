"""Approval and the webhook: what stands between an environment that works and one that is announced."""

from datetime import datetime, timedelta

import pytest

from protocol.manifests import SIGNING_SECRET, WEBHOOK
from protocol.story import ACCOUNT, HOUR, MINUTE, RESYNC, brisk_story
from tenant_operator.core.timing import Timing

MANUAL = {"activation": {"approval": "Manual", "approvalTimeout": "1h"}}
HOOKED = {"activation": {"webhook": WEBHOOK}}


async def awaiting(w, **fields):
    acme = w.apply(**fields)
    await acme.reaches("AwaitingApproval")
    return acme


async def until_deadline(w, acme, offset):
    deadline = datetime.fromisoformat(acme.stage("activation")["deadline"])
    await w.wait((deadline - w.now()).total_seconds() + offset)


def is_unannounced(w, acme):
    return "endpoints" not in acme.status and not w.store.config_maps and not w.deliveries


@brisk_story(klass=MANUAL, operator={"workers": 1})
async def test_approval_gates_the_announcement_but_neither_traffic_nor_other_tenants(w):
    acme = await awaiting(w)
    acme.says("tenantctl approve -n default acme")
    assert acme.answers and acme.claim["served"] and is_unannounced(w, acme) and not acme.holds("Stalled")
    other = w.apply("other")
    await other.reaches("AwaitingApproval")
    w.store.approve("other", other.id)
    await other.ready(within=5)
    assert acme.reason == "AwaitingApproval"


@pytest.mark.parametrize("down", [False, True], ids=["operator up", "operator down"])
@pytest.mark.parametrize(
    ("offset", "decision", "reason"),
    [
        (-0.5, "Approved", "Ready"),
        (0.5, "Approved", "ApprovalExpired"),
        (-0.5, "Rejected", "ApprovalRejected"),
    ],
)
@brisk_story(klass=MANUAL)
async def test_a_decision_counts_if_it_was_stored_before_the_deadline(w, down, offset, decision, reason):
    acme = await awaiting(w)
    if down:
        w.operator.kill()
    await until_deadline(w, acme, offset)
    w.store.approve("acme", acme.id, decision)
    await w.wait(HOUR)
    w.restart()
    await acme.reaches(reason, within=MINUTE)
    assert is_unannounced(w, acme) == acme.holds("Stalled") == (reason != "Ready")
    assert acme.answers and w.deletes() == []


@brisk_story(klass=MANUAL)
async def test_neither_a_restart_nor_an_update_moves_the_approvals_deadline(w):
    acme = await awaiting(w)
    deadline = acme.stage("activation")["deadline"]
    await w.wait(10 * MINUTE)
    w.restart()
    acme.run_image("2")
    await acme.reaches("AwaitingApproval")
    assert acme.stage("activation")["deadline"] == deadline and acme.image == w.image("2")


@brisk_story(klass=MANUAL)
async def test_a_rejection_is_latched_until_a_retry(w):
    acme = await awaiting(w)
    w.store.approve("acme", acme.id, "Rejected")
    await acme.stalls("ApprovalRejected", "TenantApproval", "Nothing is deleted", "retry")
    w.store.approve("acme", acme.id)
    await w.stays_quiet()
    acme.run_image("2")
    await acme.stalls("ApprovalRejected")
    acme.annotate("retry", "1")
    await acme.ready()


@brisk_story(klass=MANUAL)
async def test_an_approval_that_came_too_late_counts_after_a_retry(w):
    acme = await awaiting(w)
    await acme.stalls("ApprovalExpired", "TenantApproval", "retry")
    w.store.approve("acme", acme.id)
    await w.stays_quiet(10 * MINUTE)
    acme.annotate("retry", "1")
    await acme.ready(within=MINUTE)


@brisk_story(klass=MANUAL)
async def test_an_approval_of_another_environment_does_not_count(w):
    w.store.approve("acme", "zzzzzzzz")
    await (await awaiting(w)).stalls("ApprovalExpired")


@brisk_story(klass=MANUAL)
async def test_a_tenant_deleted_while_awaiting_approval_is_retained(w):
    acme = await awaiting(w)
    acme.delete()
    await acme.gone()
    assert w.deletes() == []


@brisk_story(klass=MANUAL)
async def test_the_approval_policy_is_live(w):
    acme = await awaiting(w)
    w.edit_class(activation={"approval": "Automatic"})
    await acme.ready(within=5)


@brisk_story(klass={"activation": MANUAL["activation"] | HOOKED["activation"]})
async def test_the_webhook_is_told_once_after_approval_and_neither_is_asked_again(w):
    w.store.secrets["ops", "hook"] = SIGNING_SECRET
    acme = await awaiting(w)
    assert w.deliveries == []
    w.store.approve("acme", acme.id)
    await acme.ready()
    w.store.approvals.clear()
    acme.run_image("2")
    await acme.ready()
    acme.set_status(None)
    await acme.ready(within=5 * MINUTE)
    [(id, payload)] = w.deliveries
    assert acme.id in id and acme.status["endpoints"].items() <= payload["data"].items()


@brisk_story(klass=HOOKED)
async def test_a_failing_webhook_is_repeated_with_one_id_then_stalls_and_deletes_nothing(w):
    w.store.secrets["ops", "hook"] = SIGNING_SECRET
    w.webhook_fails = "HTTP 500"
    acme = w.apply()
    await w.until(lambda: len(w.deliveries) > 2)
    acme.says("webhook", "HTTP 500")
    w.restart()
    await acme.stalls("WebhookFailed", "HTTP 500", "Nothing is deleted", "retry")
    assert 10 < len(w.deliveries) < 60 and "endpoints" not in acme.status
    await w.stays_quiet()
    w.webhook_fails = None
    acme.annotate("retry", "1")
    await acme.ready()
    assert all(delivery == w.deliveries[0] for delivery in w.deliveries) and w.deletes() == []


@brisk_story(klass=HOOKED)
async def test_a_missing_signing_secret_is_waited_for(w):
    acme = w.apply()
    await acme.stalls("SecretNotFound", "ops/hook")
    await w.wait(2 * HOUR)
    w.store.secrets["ops", "hook"] = SIGNING_SECRET
    await acme.ready(within=2 * MINUTE)


@brisk_story
async def test_someone_elses_config_map_is_named_and_never_overwritten(w):
    theirs = w.store.config_maps["default", "acme-endpoints"] = {"data": {"mine": "yes"}}
    acme = w.apply()
    await w.until(lambda: acme.holds("Stalled"))
    acme.says("ConfigMap", "acme-endpoints", "Nothing is deleted")
    assert w.store.config_maps.pop(("default", "acme-endpoints")) is theirs
    acme.annotate("retry", "1")
    await acme.ready()


async def rejected_and_made_again(w, *, keep_approval, in_advance=False):
    acme = w.apply(deletionPolicy="Retain")
    await (acme.deploying("server") if in_advance else acme.reaches("AwaitingApproval"))
    w.store.approve("acme", acme.id, "Rejected")
    if not in_advance:
        await acme.stalls("ApprovalRejected")
    acme.delete()
    await acme.gone()
    if not keep_approval:
        w.store.approvals.clear()
    w.store.put_class("lax", w.class_spec | {"activation": {"approval": "Automatic"}})
    heir = w.apply(className="lax")
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    return heir


@pytest.mark.parametrize(("keep_approval", "in_advance"), [(True, False), (False, False), (True, True)])
@brisk_story(klass=MANUAL)
async def test_a_rejection_holds_under_an_automatic_class_until_an_approval(w, keep_approval, in_advance):
    heir = await rejected_and_made_again(w, keep_approval=keep_approval, in_advance=in_advance)
    await heir.stalls("ApprovalRejected", "TenantApproval")
    w.store.approvals.clear()
    heir.annotate("retry", "1")
    await w.wait(HOUR)
    assert heir.reason == "ApprovalRejected" and is_unannounced(w, heir)
    w.store.approve("acme", heir.id)
    heir.annotate("retry", "2")
    await heir.ready()
    assert "rejected" not in heir.claim and heir.claim["activated"]


@brisk_story(klass=MANUAL)
async def test_a_rejection_outlives_the_journal_and_a_retry_asks_again(w):
    acme = await awaiting(w)
    w.store.approve("acme", acme.id, "Rejected")
    await acme.stalls("ApprovalRejected")
    w.store.approvals.clear()
    acme.set_status(None)
    await w.wait(10 * MINUTE)
    await acme.stalls("ApprovalRejected", "the decision holds")
    acme.annotate("retry", "1")
    await acme.reaches("AwaitingApproval")


@brisk_story(klass=MANUAL, timing=Timing(recheck_interval=timedelta(minutes=30)))
async def test_the_first_resync_comes_within_its_period_while_approval_is_awaited(w):
    account = (await awaiting(w)).resource(ACCOUNT)
    w.portal("PATCH", account, {"properties": {"allowBlobPublicAccess": True}})
    await w.until(lambda: not w.cloud.peek(account)["properties"]["allowBlobPublicAccess"], RESYNC + MINUTE)
