"""What a held Tenant is told, and what it is not."""

import pytest

from protocol.manifests import from_secret
from protocol.story import MINUTE, RESYNC, brisk_story
from protocol.test_domains import NAME, bound, serves
from protocol.test_ownership import retained, second_cluster
from tenant_operator.cli import outlook
from tenant_operator.cli.tenants import parse

LONG = {"name": "n" * 238, "namespace": "s" * 63, "subdomain": "d" * 47}


@brisk_story
async def test_a_long_name_costs_neither_the_field_nor_the_messages_remedy(w):
    environment = await retained(w, **LONG)
    heir = w.apply(**LONG)
    await heir.needs_intervention("ClaimedElsewhere", f"adopt={environment}:1")
    assert heir.status["hold"]["adopt"] == f"{environment}:1"
    assert len(heir.status["hold"]["message"].encode()) <= 560
    heir.follow_advice("adopt")
    await heir.ready()
    rival = w.apply(subdomain=LONG["subdomain"])
    await rival.needs_intervention("ClaimedElsewhere", "another subdomain")


@pytest.mark.parametrize("claim", ["whole", "damaged", "of a later release"])
@brisk_story(klass={"allowedNamespaces": ["default"]})
async def test_a_namespace_that_is_not_allowed_learns_nothing_of_a_claim(w, claim):
    environment = await retained(w, name="secretive", subdomain="shop")
    if claim != "whole":
        metadata = {"format": "2" if claim == "damaged" else "3", "tenantoperatorenvironment": environment}
        body = {"properties": {"TTL": 60, "TXTRecords": [{"value": ["reserved"]}], "metadata": metadata}}
        w.portal("PUT", w.record("TXT", "_tenant.shop"), body)
    snoop = w.apply("snoop", namespace="other", subdomain="shop")
    await snoop.stalls("NamespaceNotAllowed")
    told = f"{snoop.status} {snoop.events()}"
    assert environment not in told and "secretive" not in told and "_tenant" not in told


@brisk_story
async def test_foreign_resources_are_listed_within_a_bound(w):
    acme = await w.onboard(deletionPolicy="Delete")
    for n in range(25):
        w.portal("PUT", f"{acme.group}/providers/Microsoft.Compute/disks/d{n:02}", {"location": "westeurope"})
    acme.delete()
    await acme.needs_intervention("ForeignResources", "24 more", "disposableResourceTypes")
    named = [f"Microsoft.Compute/disks/d{n:02}" for n in range(10)]
    assert acme.status["hold"]["foreign"] == {"count": 25, "resources": named}


@pytest.mark.parametrize(
    ("change", "stages", "steps"),
    [
        ({}, [], []),
        ({"app": {"port": 9000}}, ["app"], ["pull", "app"]),
        ({"database": {"storageGiB": 64}}, ["database"], ["server"]),
        ({"storage": {"containers": ["data", "more"]}}, ["storage"], ["storage"]),
    ],
)
@brisk_story
async def test_an_offer_says_what_the_adoption_then_deploys(w, change, stages, steps):
    await retained(w)
    mark = w.mark()
    heir = w.apply(**change)
    await heir.needs_intervention("ClaimedElsewhere")
    await w.stays_quiet(2 * RESYNC)
    assert heir.status["hold"]["adoption"]["deploys"] == stages
    assert len(w.requests(mark, match="/deployments")) <= 4
    heir.follow_advice("adopt")
    await heir.ready()
    assert w.steps(mark) == steps


@brisk_story
async def test_an_offer_does_not_hide_that_the_manifest_has_lost_its_workers(w):
    queue, mail = ({"name": name, "args": ["work"]} for name in ("queue", "mail"))
    acme = await w.onboard(app={"workers": [queue, mail]})
    heir = w.apply(store=second_cluster(w), app={"workers": [mail]})
    for going in (["queue"], ["mail", "queue"]):
        await w.wait(MINUTE)
        effect = parse(heir.body).status.hold.adoption
        labels = ", ".join(f"containerApps/w-{name}-{acme.id}" for name in going)
        assert list(outlook.of_adoption(effect)) == [f"It DELETES {labels}, which the spec does not name"]
        assert effect.deploys == ("app",)
        heir.edit(app={"workers": None})


@brisk_story
async def test_an_offer_follows_the_secrets_and_a_former_owner_that_goes_on_deploying(w):
    w.store.secrets["default", "app"] = {"key": b"a secret value"}
    acme = await w.onboard(app={"env": [from_secret()]})
    heir = w.apply(store=second_cluster(w), app={"env": [from_secret()]})
    await heir.needs_intervention("ClaimedElsewhere")
    assert "adoption" not in heir.status["hold"]
    heir.store.secrets["default", "app"] = {"key": b"a secret value"}
    await w.wait(2 * MINUTE)
    assert heir.status["hold"]["adoption"]["deploys"] == []
    acme.run_image("2")
    await w.wait(2 * RESYNC)
    assert heir.status["hold"]["adoption"]["deploys"] == ["app"]


@brisk_story
async def test_the_offer_of_a_sealed_claim_says_what_it_deletes(w):
    acme = await w.onboard(deletionPolicy="Delete")
    acme.delete()
    await acme.cleanup_reaches("Draining")
    w.operator.kill()
    heir = w.apply(store=second_cluster(w))
    await heir.needs_intervention("ClaimedElsewhere", "deletes", "database and blobs")
    kinds = [each.partition("/")[0] for each in heir.status["hold"]["adoption"]["deletes"]]
    assert kinds == ["flexibleServers", "storageAccounts", "resourceGroups"]


@brisk_story
async def test_an_offer_says_what_an_older_manifest_takes_away(w):
    acme = await bound(w.apply(domains=[NAME]))
    older = acme.body["spec"]["app"]["image"]
    acme.run_image("2")
    await acme.ready()
    newer = acme.body["spec"]["app"]["image"]
    acme.delete()
    await acme.gone()
    heir = w.apply()
    await heir.needs_intervention("ClaimedElsewhere")
    image, domain = outlook.of_adoption(parse(heir.body).status.hold.adoption)
    assert f"REPLACES the image {newer} " in image and f"TAKES DOWN {NAME}," in domain
    heir.follow_advice("adopt")
    await heir.ready()
    await w.until(lambda: any(each[1] == "DomainRemoved" and NAME in each[2] for each in heir.events()))
    assert heir.status["running"]["image"] == older and not serves(heir)


@pytest.mark.parametrize("state", ["Active", "Suspended"])
@brisk_story
async def test_an_offer_for_a_suspended_environment_says_what_its_start_takes_away(w, state):
    acme = await bound(w.apply(domains=[NAME]))
    acme.edit(state="Suspended")
    await acme.reaches("Suspended")
    acme.delete()
    await acme.gone()
    heir = w.apply(state=state, app={"image": w.image("2")})
    await heir.needs_intervention("ClaimedElsewhere")
    tenant = parse(heir.body)
    image, domain = outlook.of_adoption(tenant.status.hold.adoption, tenant.spec.state)
    assert f"on this spec, it REPLACES the image {w.image()} " in image
    assert f"As soon as it is Active, it TAKES DOWN {NAME}," in domain


@brisk_story
async def test_an_offer_says_what_must_be_set_first_and_no_more_once_it_is(w):
    await retained(w, database={"geoRedundantBackup": True})
    heir = w.apply()
    await heir.needs_intervention("ClaimedElsewhere")
    assert heir.status["hold"]["adoption"]["needs"] == ["spec.database.geoRedundantBackup to true"]
    heir.edit(database={"geoRedundantBackup": True})
    await w.wait(MINUTE)
    assert list(outlook.of_adoption(parse(heir.body).status.hold.adoption)) == []


@brisk_story
async def test_an_offer_says_that_a_tenant_which_stays_active_takes_the_manifest_unconfirmed(w):
    await retained(w)
    heir = w.apply(state="Suspended", app={"image": w.image("2")})
    await heir.needs_intervention("ClaimedElsewhere")
    tenant = parse(heir.body)
    [image] = outlook.of_adoption(tenant.status.hold.adoption, tenant.spec.state)
    assert image.startswith(f"Without waiting for that, it REPLACES the image {w.image()} ")
    heir.follow_advice("adopt")
    await w.until(lambda: heir.status.get("running", {}).get("image") == w.image("2"))
    await heir.stalls("StateUnconfirmed")
