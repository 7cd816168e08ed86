"""Deleting a retained environment, whose Tenant is gone."""

import pytest

from protocol.extended import extension_story, offer
from protocol.story import APP, HOUR, SERVER, brisk_story
from simulation.process import Wire
from tenant_operator.azure.arm import Arm
from tenant_operator.cli.audit.purge import survey
from tenant_operator.cli.audit.strangers import Disposables
from tenant_operator.cli.preview import blueprint_at
from tenant_operator.core.reads import Config
from tenant_operator.model.claim import Claim
from tenant_operator.runtime.purge import ClaimTaken, purge


async def retain(w):
    acme = await w.onboard()
    acme.delete()
    await acme.gone()


def purging(w):
    claim = Claim.parse(w.portal("GET", w.record("TXT", "_tenant.acme")))
    return purge(Wire(w.cloud, "purge"), Config("a laptop"), w.platform.zone_id, "acme", claim, None, w.now)


async def until(w, statuses, holds):
    """Whether `holds` came true of a status before the purge ended."""
    start = w.now()
    async for status in statuses:
        assert (w.now() - start).total_seconds() < 3 * HOUR, status.hold
        if holds(status):
            return True
    return False


async def finish(w, statuses):
    await until(w, statuses, lambda _: False)


@brisk_story
async def test_a_purge_deletes_a_retained_environment_and_no_other(w):
    await w.onboard("neighbour")
    w.at_first = w.cloud.inventory()
    await retain(w)
    await finish(w, purging(w))
    await w.stays_as_at_first()


@brisk_story
async def test_an_interrupted_purge_is_finished_by_running_it_again(w):
    await retain(w)
    assert await until(w, purging(w), lambda _: not w.existing(APP))
    assert w.existing(SERVER)
    await finish(w, purging(w))
    await w.stays_as_at_first()


@brisk_story
async def test_a_purge_deletes_nothing_under_doubt(w):
    await retain(w)
    w.faults.enable("foreign-resource")
    statuses = purging(w)
    assert await until(w, statuses, lambda status: status.hold and status.hold.reason == "ForeignResources")
    assert w.deletes() == [] and w.writes(caller="purge") == []
    w.faults.clear()
    await finish(w, statuses)
    assert w.leftovers() == []


@brisk_story
async def test_a_purge_stops_when_a_tenant_adopts_the_environment_first(w):
    await retain(w)
    statuses = purging(w)
    heir = w.apply()
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    await heir.ready()
    with pytest.raises(ClaimTaken):
        await finish(w, statuses)
    assert w.writes(caller="purge") == []


@extension_story
async def test_a_purge_lists_and_deletes_extensions_with_their_class_and_template_gone(w):
    offer(w)
    await retain(w)
    w.store.delete_template("queue")
    w.store.delete_class("default")
    claim = Claim.parse(w.portal("GET", w.record("TXT", "_tenant.acme")))
    site = claim.site(w.platform.zone_id, "acme")
    disk = f"{site.group.id}-queue/providers/Microsoft.Compute/disks/theirs"
    w.portal("PUT", disk, {"location": "westeurope"})
    arm, blueprint = Arm(Wire(w.cloud, "person")), blueprint_at(site, "AzurePublicCloud")
    found = await survey(arm, claim, blueprint, Disposables(None))
    assert [each for each in found.contents if "queue" in each or "theirs" in each] == [
        f"namespaces/bus-{site.id} (extension queue)",
        f"resourceGroups/{site.group.name}-queue",
        "Microsoft.Compute/disks/theirs (foreign)",
    ]
    statuses = purging(w)
    assert await until(w, statuses, lambda status: status.hold and "disks/theirs" in status.hold.message)
    await w.remove(disk)
    await finish(w, statuses)
    assert (w.leftovers(), (await survey(arm, claim, blueprint, Disposables(None))).contents) == ([], [])
