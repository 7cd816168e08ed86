"""Whose environment it is: strangers, lost journals, restores and second clusters."""

import pytest

from protocol.interference import before_send
from protocol.story import APP, HOUR, MINUTE, RESYNC, SERVER, STEPS, brisk_story, story
from simulation.truth import claim_in
from tenant_operator.cli.rollout.standing import outcome_of, standing_of
from tenant_operator.cli.tenants import parse

ALIAS = {"properties": {"TTL": 60, "CNAMERecord": {"cname": "shop.example.net"}}}
TEXT = {"properties": {"TTL": 60, "TXTRecords": [{"value": ["someone's"]}]}}
ADDRESS = {"properties": {"TTL": 60, "ARecords": [{"ipv4Address": "192.0.2.7"}]}}


def second_cluster(w):
    other = w.new_cluster("other")
    w.start(other)
    return other


async def adopts(w, **fields):
    heir = w.apply(**fields)
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    return heir


async def retained(w, **fields):
    acme = await w.onboard(**fields)
    environment = acme.id
    acme.delete()
    await acme.gone()
    return environment


@pytest.mark.parametrize(
    ("kind", "name", "body"),
    [
        ("CNAME", "acme", ALIAS),
        ("A", "acme", ADDRESS),
        ("TXT", "asuid.acme", TEXT),
        ("TXT", "_tenant.acme", TEXT),
    ],
)
@brisk_story
async def test_a_hostname_in_use_is_refused_before_anything_is_billed(w, kind, name, body):
    w.portal("PUT", w.record(kind, name), body)
    acme = w.apply()
    await acme.needs_intervention("ClaimedElsewhere", f"{kind}/{name}", "another subdomain")
    await w.stays_quiet()
    assert w.writes() == []
    w.portal("DELETE", w.record(kind, name))
    await acme.ready()


@story
async def test_a_strangers_record_that_appears_in_mid_onboarding_is_never_written_or_deleted(w):
    acme = w.apply()
    await acme.deploying("server")
    theirs = w.portal("PUT", w.record("CNAME", "acme"), ALIAS)
    await acme.needs_intervention("ClaimedElsewhere", "CNAME/acme")
    acme.delete()
    await acme.gone()
    assert w.writes(match="CNAME/acme") == []
    assert w.leftovers() == [theirs["id"]]


@story
async def test_a_strangers_record_that_appears_between_read_and_write_is_not_overwritten(w):
    freeze = before_send("PUT", "CNAME/acme")
    w.restart(rewire=freeze.rewire)
    acme = w.apply()
    await w.until(lambda: freeze.frozen)
    theirs = w.portal("PUT", w.record("CNAME", "acme"), ALIAS)
    freeze.wake()
    await acme.needs_intervention("ClaimedElsewhere", "CNAME/acme")
    assert w.portal("GET", theirs["id"]) == theirs


@pytest.mark.parametrize("apart", [False, True], ids=["one cluster", "two clusters"])
@brisk_story(operator={"latency": 0.1})
async def test_of_two_tenants_that_want_one_subdomain_one_gets_it(w, apart):
    store = w.new_cluster("other") if apart else w.store
    if apart:
        w.start(store, latency=0.1)
    rivals = [
        w.apply("one", subdomain="shop", deletionPolicy="Delete"),
        w.apply("two", store=store, subdomain="shop", deletionPolicy="Delete"),
    ]
    await w.until(lambda: any(each.holds("Ready") for each in rivals))
    loser, winner = sorted(rivals, key=lambda each: each.holds("Ready"))
    await loser.needs_intervention("ClaimedElsewhere", f"default/{winner.name}", "another subdomain")
    assert len(w.existing(SERVER)) == 1 and "environment" not in loser.status
    winner.delete()
    await loser.ready()
    assert len(w.existing(SERVER)) == 1


@brisk_story
async def test_every_dns_write_is_conditional(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await acme.gone()
    writes = w.requests(method="PUT,PATCH,DELETE", match="/dnszones/")
    assert len(writes) >= 8
    assert all({"if-match", "if-none-match"} & set(write.headers) for write in writes)


@pytest.mark.parametrize("step", ["server", "hostname", None])
@story
async def test_a_wiped_status_is_rebuilt_without_deploying_anything_twice(w, step):
    acme = w.apply()
    await (acme.deploying(step) if step else acme.ready())
    environment = acme.id
    acme.set_status(None)
    await acme.ready()
    assert acme.id == environment and sorted(w.steps()) == sorted(STEPS)
    assert acme.status["endpoints"]["url"] == "https://acme.saas.example.com"
    await w.stays_quiet()


@story
async def test_a_status_rolled_back_to_mid_onboarding_is_rebuilt(w):
    acme = w.apply()
    await acme.deploying("server")
    old = acme.status
    await acme.ready()
    acme.set_status(old)
    await acme.ready()
    assert sorted(w.steps()) == sorted(STEPS) and acme.status["environment"]["served"]


@story
async def test_a_whole_object_rolled_back_brings_azure_back_to_its_spec(w):
    acme = await w.onboard()
    old = acme.status
    acme.edit(app={"image": w.image("2")}, database={"backupRetentionDays": 9})
    await acme.ready()
    w.operator.kill()
    acme.edit(app={"image": w.image("1")}, database=None)
    acme.set_status(old)
    w.restart()
    await acme.ready()
    assert acme.image == w.image("1")
    assert w.cloud.peek(acme.resource(SERVER))["properties"]["backup"]["backupRetentionDays"] == 7


@pytest.mark.parametrize("stale", ["wiped", "failed before it served"])
@story
async def test_a_status_that_has_forgotten_serving_costs_no_data(w, stale):
    w.fail(APP, times=1)
    acme = w.apply(onFailure="Keep")
    await acme.stalls("ProvisioningFailed")
    old = acme.status
    acme.edit(onFailure="Cleanup")
    await acme.ready()
    w.operator.kill()
    acme.set_status(None if stale == "wiped" else old)
    acme.delete()
    w.restart()
    await acme.gone()
    assert w.deletes() == [] and "sealed" not in claim_in(
        w.cloud.peek(w.record("TXT", "_tenant.acme"))["properties"]["metadata"]
    )


@story
async def test_a_status_wiped_in_mid_cleanup_does_not_stop_it(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await w.until(lambda: not w.existing(APP))
    acme.set_status(None)
    await acme.gone()
    await w.stays_as_at_first()


@pytest.mark.parametrize("with_status", [False, True])
@brisk_story
async def test_a_restore_with_a_new_uid_writes_nothing_until_it_adopts(w, with_status):
    acme = await w.onboard()
    backup, environment = acme.body, acme.id
    w.operator.kill()
    del w.store.tenants["default", "acme"]
    copied = {key: backup["metadata"][key] for key in ("finalizers", "annotations")}
    mark = w.mark()
    restored = w.apply(metadata=copied | ({"status": backup["status"]} if with_status else {}))
    w.restart()
    await restored.needs_intervention("ClaimedElsewhere", f"adopt={environment}:1", within=MINUTE)
    await w.stays_quiet()
    restored.follow_advice("adopt")
    await restored.ready()
    assert w.writes(mark) == ["PUT TXT/_tenant.acme"]
    assert (restored.id, restored.status["environment"]["epoch"]) == (environment, 2)


@brisk_story
async def test_after_an_adoption_only_the_new_cluster_writes(w):
    acme = await w.onboard(deletionPolicy="Delete")
    heir = await adopts(w, store=second_cluster(w))
    mark = w.mark()
    await heir.ready()
    heir.run_image("2")
    await heir.ready()
    await acme.needs_intervention("ClaimedElsewhere", "another installation", within=2 * RESYNC)
    acme.run_image("3")
    await w.wait(HOUR)
    acme.delete()
    await acme.gone()
    assert w.writes(mark, caller="cluster") == [] and heir.image == w.image("2")


@brisk_story
async def test_two_clusters_with_the_same_adopt_annotation_do_not_take_turns(w):
    environment = await retained(w)
    note = {"annotations": {"tenantoperator.io/adopt": f"{environment}:1"}}
    rivals = [w.apply(metadata=note), w.apply(store=second_cluster(w), metadata=note)]
    await w.wait(HOUR)
    assert sorted(each.reason for each in rivals) == ["ClaimedElsewhere", "Ready"]
    assert rivals[0].claim["epoch"] == "2"


@story
async def test_an_adopter_waits_for_the_former_owners_deployment(w):
    acme = await w.onboard()
    w.faults.enable("slow-resource", type=APP, seconds=20 * MINUTE, times=1)
    acme.run_image("2")
    await acme.deploying("app")
    heir = await adopts(w, store=second_cluster(w))
    await heir.ready()
    theirs = w.deployments(caller="other")[0]
    assert theirs.time > w.deployments(caller="cluster")[-1].time + 20 * MINUTE
    assert heir.image == w.image("1")


@pytest.mark.parametrize("who", [{"namespace": "elsewhere"}, {"name": "other", "subdomain": "acme"}])
@brisk_story
async def test_only_the_same_namespace_and_name_may_adopt(w, who):
    environment = await retained(w)
    mark = w.mark()
    thief = w.apply(**who, metadata={"annotations": {"tenantoperator.io/adopt": f"{environment}:1"}})
    await thief.needs_intervention("ClaimedElsewhere", "default/acme")
    assert "adopt=" not in thief.message and w.writes(mark) == []


@brisk_story
async def test_an_adoption_needs_a_namespace_that_the_class_still_allows(w):
    environment = await retained(w)
    w.edit_class(allowedNamespaces=["tenants-*"])
    mark = w.mark()
    heir = w.apply(metadata={"annotations": {"tenantoperator.io/adopt": f"{environment}:1"}})
    await heir.stalls("NamespaceNotAllowed")
    assert w.writes(mark) == []


@brisk_story
async def test_data_that_was_served_retained_and_adopted_survives_a_failing_stage(w):
    await retained(w)
    w.faults.enable("image-pull-fails", match="app:bad")
    heir = await adopts(w, app={"image": w.image("bad")})
    await heir.stalls("ProvisioningFailed", "Nothing is deleted")
    await w.until(lambda: heir.holds("Serving") and "running" in heir.status, within=RESYNC)
    await w.stays_quiet()
    assert heir.answers
    heir.delete()
    await heir.gone()
    assert w.deletes() == []


@brisk_story
async def test_an_adopter_with_a_smaller_spec_neither_shrinks_nor_downgrades_the_server(w):
    await retained(w, database={"storageGiB": 128, "version": 17})
    heir = await adopts(w, database={"version": 16})
    await w.until(lambda: heir.holds("Ready") or heir.reason == "ProvisioningFailed")
    server = w.cloud.peek(heir.resource(SERVER))["properties"]
    assert (server["version"], server["storage"]["storageSizeGB"]) == ("17", 128)


@brisk_story
async def test_an_environment_sealed_by_one_cluster_never_serves_for_another(w):
    acme = await w.onboard(deletionPolicy="Delete")
    sealed = acme.id
    acme.delete()
    await acme.cleanup_reaches("Draining")
    w.operator.kill()
    heir = w.apply(store=second_cluster(w))
    await heir.needs_intervention("ClaimedElsewhere", "finish its cleanup")
    heir.follow_advice("adopt")
    await heir.stalls("EnvironmentSealed", "retry")
    assert w.leftovers() == [] and w.deployments(caller="other") == [] and heir.events("Ready") == []
    heir.annotate("retry", "1")
    await heir.ready()
    assert heir.id != sealed


@story
async def test_a_deletion_that_races_the_served_mark_keeps_the_data_if_the_mark_wins(w):
    acme = w.apply()
    await acme.deploying("hostname")
    freeze = before_send("PUT", "_tenant.acme")
    w.restart(rewire=freeze.rewire)
    await w.until(lambda: freeze.frozen)
    w.faults.enable("app-unavailable")
    sealing = before_send("PUT", "_tenant.acme")
    leader, w.operator = w.operator, w.start(rewire=sealing.rewire)
    acme.delete()
    await w.until(lambda: sealing.frozen)
    freeze.wake()
    await w.wait(1)
    leader.kill()
    sealing.wake()
    await acme.gone()
    assert w.requests(method="PUT")[-1].status == 412 and w.deletes() == []


@brisk_story
async def test_a_missing_claim_is_made_again_from_the_marks_as_served(w):
    acme = await w.onboard()
    before = acme.claim
    w.portal("DELETE", w.record("TXT", "_tenant.acme"))
    mark = w.mark()
    await acme.needs_intervention("OwnershipUncertain", "_tenant.acme", "is gone")
    acme.run_image("2")
    await w.wait(HOUR)
    assert w.writes(mark) == []
    acme.follow_advice("adopt")
    await acme.ready()
    assert acme.claim == before | {"epoch": "2"} and acme.image == w.image("2")


@brisk_story
async def test_losing_both_claim_and_status_makes_no_second_environment_and_names_the_way_back(w):
    acme = await w.onboard()
    environment = acme.id
    w.portal("DELETE", w.record("TXT", "_tenant.acme"))
    mark = w.mark()
    acme.set_status(None)
    await w.until(lambda: acme.holds("NeedsIntervention"))
    assert w.writes(mark) == []
    acme.follow_advice("adopt")
    await acme.ready()
    assert acme.id == environment


@brisk_story
async def test_an_environment_retained_in_mid_onboarding_is_finished_by_its_adopter(w):
    acme = w.apply(deletionPolicy="Retain")
    await acme.deploying("server")
    acme.delete()
    await acme.gone()
    heir = await adopts(w)
    await heir.ready()
    assert sorted(w.steps()) == sorted(STEPS)


@pytest.mark.parametrize(
    ("part", "field", "value"),
    [
        ("network", "addressSpace", "10.8.0.0/22"),
        ("database", "geoRedundantBackup", True),
        ("app", "zoneRedundant", True),
    ],
)
@brisk_story
async def test_an_adopter_is_told_of_a_field_that_cannot_change_while_it_can_still_be_corrected(
    w, part, field, value
):
    await retained(w, **{part: {field: value}})
    mark = w.mark()
    heir = await adopts(w)
    await w.wait(10 * MINUTE)
    heir.says(field, str(value))
    assert w.writes(mark) == []
    heir.edit(**{part: {field: value}})
    await heir.ready()
    assert w.deployments(mark) == []


@brisk_story
async def test_a_rollout_does_not_call_a_tenant_that_awaits_adoption_onboarding(w):
    await retained(w)
    heir = w.apply()
    await heir.needs_intervention("ClaimedElsewhere")
    standing = standing_of(parse(heir.body), None)
    assert (standing.state, standing.reason) == ("needs intervention", "ClaimedElsewhere")
    assert outcome_of([standing]) == "complete"
    heir.follow_advice("adopt")
    await heir.ready()
    assert standing_of(parse(heir.body), None).state == "updated"
