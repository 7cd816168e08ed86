"""A database put back to an earlier moment, on a new server."""

import pytest

from protocol.living import TELLS_ALL, Living, life_story, told
from protocol.story import HOUR, MINUTE, SERVER
from simulation.neighbours import GROUPS


def children(acme, kind):
    return {
        e["name"]: e["properties"]
        for e in acme.w.portal("GET", f"{acme.resource(SERVER, acme.server)}/{kind}")["value"]
    }


@pytest.mark.parametrize("fault", [None, "restore-omits-administrators"])
@life_story(klass=TELLS_ALL | {"databaseAdminGroup": GROUPS[0]})
async def test_the_app_gets_the_data_of_that_moment_and_the_server_all_that_azure_leaves_out(w, fault):
    database = {"sku": "Standard_D2ds_v5", "highAvailability": "SameZone", "extensions": ["citext"]}
    acme = await Living.onboard(w, database=database)
    first, moment = acme.server, await acme.with_history()
    tuned = {"properties": {"value": "8192", "source": "user-override"}}
    w.portal("PUT", f"{acme.resource(SERVER)}/configurations/work_mem", tuned)
    await w.wait(MINUTE)
    w.edit_class(databaseAdminGroup=GROUPS[1])
    await acme.become("Active", database={"passwordRevision": 2})
    if fault:
        w.faults.enable(fault)
    await acme.restore(time=moment).ends("Restored", f"{first} is kept")
    await acme.ready()
    assert acme.rows == ["before"] and acme.servers == {first: "Stopped", acme.server: "Ready"}
    assert {name: e["value"] for name, e in children(acme, "configurations").items()} == {
        "azure.extensions": "citext",
        "work_mem": "8192",
    }
    assert [each["objectId"] in children(acme, "administrators") for each in GROUPS] == [False, True]
    assert (
        w.cloud.peek(acme.resource(SERVER, acme.server))["properties"]["highAvailability"]["mode"]
        == "SameZone"
    )
    assert acme.migrations == [("1", "Succeeded")] * 2 and told(w) == ["activated", "restored"]
    assert w.store.config_maps["default", "acme-endpoints"]["data"]["databaseHost"].startswith(
        f"{acme.server}."
    )


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"back": 30 * 86400}, "TimeOutsideBackups"),
        ({"back": -600}, "TimeInFuture"),
        ({"replaces": "psql-other"}, "WrongServer"),
        ({"window": -5}, "Expired"),
        ({"window": 24 * HOUR + 600}, "NotAfterTooFar"),
        ({"tenantName": "nobody"}, "TenantNotFound"),
    ],
)
@life_story
async def test_a_bad_restore_names_the_cause_changes_nothing_and_never_starts_later(w, fields, reason):
    acme = await Living.onboard(w)
    await acme.with_history()
    mark = w.mark()
    await acme.restore(**fields).ends(reason)
    w.restart()
    await w.wait(HOUR)
    assert w.writes(mark) == [] and acme.holds("Ready")


@life_story
async def test_a_time_before_the_last_restore_is_refused_with_the_server_that_still_has_it(w):
    acme = await Living.onboard(w)
    first, moment = acme.server, await acme.with_history()
    await acme.restore(time=moment).ends("Restored")
    await acme.ready()
    await acme.restore("again", time=moment).ends("TimeOutsideBackups", f"Those of {first} may reach further")


@life_story(klass={"cleanup": {"minimumRetention": "5h"}})
async def test_a_restore_is_refused_for_good_beside_another_and_for_a_tenant_that_is_out_of_service(w):
    acme = await Living.onboard(w, deletionPolicy="Delete")
    await acme.with_history()
    for each in (acme.restore("one", back=10), acme.restore("two", back=20)):
        await each.ends("ConcurrentRestore")
    await acme.become("Suspended")
    await acme.restore("three", window=5 * HOUR).ends("TenantNotActive")
    await acme.become("Active")
    acme.delete()
    await acme.restore("four").ends("TenantDeleting")
    assert len(w.changes("create-started", SERVER)) == 1


@life_story
async def test_a_second_restore_is_refused_while_the_first_goes_on(w):
    acme = await Living.onboard(w)
    first = acme.restore(time=await acme.with_history())
    await acme.deploying("copy")
    await acme.restore("second").ends("ConcurrentRestore")
    await first.ends("Restored")


@pytest.mark.parametrize("outcome", ["Restored", "RestoreFailed"])
@life_story
async def test_applied_again_here_or_on_a_new_cluster_it_does_nothing(w, outcome):
    acme = await Living.onboard(w)
    if outcome == "RestoreFailed":
        w.faults.enable("restored-roles-clash", times=1)
    restore = acme.restore(time=await acme.with_history(), window=20 * HOUR)
    await restore.ends(outcome)
    await acme.ready()
    rows = acme.rows
    await restore.applied_again(w.store).ends(outcome)
    acme = acme.heir()
    await acme.needs_intervention("ClaimedElsewhere")
    acme.follow_advice("adopt")
    await acme.ready()
    await restore.applied_again(w.store).ends(outcome)
    await w.wait(HOUR)
    assert len(w.changes("create-started", SERVER)) == 2 and acme.rows == rows
    assert len(acme.servers) == (2 if outcome == "Restored" else 1)


@life_story
async def test_a_failure_after_the_processes_were_stopped_starts_the_tenant_again_as_it_was(w):
    acme = await Living.onboard(w)
    first, moment = acme.server, await acme.with_history()
    w.faults.enable("forbidden", match=f"{first}/stop", method="POST")
    await acme.restore(time=moment).ends("RestoreFailed", "has not stopped")
    await acme.ready()
    await w.until(lambda: acme.servers == {first: "Ready"})
    assert acme.rows == ["before", "after"]


@life_story
async def test_a_copy_that_outlasts_its_deployment_is_asked_for_once_and_waited_for(w):
    acme = await Living.onboard(w)
    moment, mark = await acme.with_history(), w.mark()
    w.faults.enable("deployment-timeout", type=SERVER, times=1, lag=30 * HOUR)
    await acme.restore(time=moment).ends("Restored")
    assert w.steps(mark).count("copy") == 1


@life_story(klass={"cleanup": {"minimumRetention": "2h"}})
async def test_the_former_server_goes_only_when_asked_unprotected_and_past_the_retention(w):
    w.faults.enable("stopped-server-stays")
    acme = await Living.onboard(w, protected=True)
    first, restore = acme.server, acme.restore(time=await acme.with_history())
    await restore.ends("Restored")
    acme.edit(tags={"plan": "gold"})
    restore.edit(formerServer="Delete")
    await w.wait(HOUR)
    assert "no longer protected" in restore.said["message"] and acme.holds("Ready")
    acme.edit(protected=False)
    await w.wait(30 * MINUTE)
    assert acme.servers[first] == "Stopped" and "minimumRetention" in restore.said["message"]
    await w.until(lambda: list(acme.servers) == [acme.server])


@life_story
async def test_a_revert_that_comes_with_the_restore_goes_first(w):
    acme = await Living.onboard(w)
    moment = await acme.with_history()
    await acme.become("Active", app={"image": w.image("2")})
    restore = acme.restore(time=moment)
    await acme.deploying("copy")
    acme.run_image("1")
    await restore.ends("Restored")
    assert [tag for tag, _ in acme.migrations] == ["1", "2", "1"] and acme.images == ["1"] * 3


@pytest.mark.parametrize("status", ["kept", "lost"])
@life_story
async def test_the_new_server_gets_what_an_update_gave_the_former_after_the_copy(w, status):
    acme = await Living.onboard(w, database={"extensions": ["citext"]})
    restore = acme.restore(time=await acme.with_history())
    await acme.deploying("copy")
    database = {"sku": "Standard_D2ds_v5", "storageGiB": 64, "backupRetentionDays": 9, "version": 18}
    acme.edit(database=database | {"extensions": []}, app={"image": w.image("2")})
    if status == "lost":
        await acme.deploying("app")
        acme.set_status(None)
    await restore.ends("Restored")
    await acme.ready()
    server = w.cloud.peek(acme.resource(SERVER, acme.server))
    has = server["properties"]
    assert database == {
        "sku": server["sku"]["name"],
        "storageGiB": has["storage"]["storageSizeGB"],
        "backupRetentionDays": has["backup"]["backupRetentionDays"],
        "version": int(has["version"]),
    }
    assert not any(each["value"] for each in children(acme, "configurations").values())
    assert acme.rows == ["before"]


@life_story
async def test_a_restore_brings_back_a_database_that_was_dropped(w):
    acme = await Living.onboard(w)
    moment = await acme.with_history()
    await w.remove(f"{acme.resource(SERVER)}/databases/app")
    await acme.needs_intervention("DataMissing")
    await acme.restore(time=moment).ends("Restored")
    await acme.ready()
    assert acme.rows == ["before"]


@life_story
async def test_with_two_servers_and_no_claim_an_adoption_must_name_one_and_a_deletion_takes_both(w):
    acme = await Living.onboard(w, deletionPolicy="Delete")
    await acme.restore(time=await acme.with_history()).ends("Restored")
    await w.wait(10 * MINUTE)
    server = acme.server
    w.operator.kill()
    await w.remove(w.record("TXT", "_tenant.acme"))
    acme = acme.heir()
    await acme.needs_intervention("OwnershipUncertain")
    acme.follow_advice("adopt")
    await w.until(lambda: f"tags say that {server}" in acme.message)
    acme.annotate("server", server)
    await acme.ready()
    assert acme.rows == ["before"]
    acme.delete()
    await acme.gone()
    await w.stays_as_at_first()


@life_story
async def test_a_former_server_that_is_deleted_by_hand_is_forgotten(w):
    acme = await Living.onboard(w)
    former = acme.resource(SERVER)
    await acme.restore(time=await acme.with_history()).ends("Restored")
    await w.remove(former)
    await w.until(lambda: "others" not in acme.claim["life"])
    await acme.ready()
    assert acme.rows == ["before"]
