"""From a manifest to Ready: the order, the placement, and input that is bad or merely odd."""

from collections import Counter
from itertools import pairwise

import pytest

from protocol.manifests import EVERY_OPTION, apply_manifest
from protocol.story import ACCOUNT, APP, HOUR, MINUTE, SERVER, STEPS, brisk_story, story
from simulation.store import merged
from tenant_operator.api.formats import MAX_CLASS_TAGS, MAX_TENANT_TAGS


def placed(tenants):
    return Counter(each.status.get("environment", {}).get("placement") for each in tenants)


def limit_placements(w, *limits):
    placements = zip(w.class_spec["placements"], limits, strict=True)
    w.edit_class(placements=[each | {"maxTenants": limit} for each, limit in placements])


@story(jitter=0.3)
async def test_stages_run_in_order_with_database_and_storage_overlapping(w):
    await w.onboard()
    times = {(change.kind, change.id.rpartition("-")[2]): change.time for change in w.cloud.history}
    start, end = (
        {step: times[kind, step] for step in STEPS} for kind in ("deployment-started", "deployment-ended")
    )
    for line in (
        ["network", "server", "access", "app", "hostname"],
        ["network", "storage", "app"],
        ["network", "pull", "environment", "app"],
    ):
        assert all(end[first] <= start[then] for first, then in pairwise(line))
    assert max(start["server"], start["storage"]) < min(end["server"], end["storage"])
    direct = [write.rpartition("-")[0] or write for write in w.writes() if "deployments/" not in write]
    assert direct == [
        "PUT TXT/_tenant.acme",
        "PUT resourceGroups/rg-acme",
        "PUT TXT/_tenant.acme",  # It lists the grant on the registry before that is made.
        "PUT TXT/asuid.acme",
        "PUT CNAME/acme",
        "PUT TXT/_tenant.acme",
    ]


@pytest.mark.parametrize("manifest", ["minimal", "full"])
@story(klass=EVERY_OPTION)
async def test_a_ready_tenant_answers_has_a_usable_database_and_publishes_its_endpoints(w, manifest):
    tenant = apply_manifest(w, manifest)
    await tenant.ready()
    [database] = w.existing(f"{SERVER}/databases")
    assert tenant.answers and w.cloud.peek(database)["truth"]["usable"]
    endpoints = {
        "url": f"https://{tenant.subdomain}.saas.example.com",
        "databaseHost": w.cloud.peek(tenant.resource(SERVER))["properties"]["fullyQualifiedDomainName"],
        "blobEndpoint": w.cloud.peek(tenant.resource(ACCOUNT))["properties"]["primaryEndpoints"]["blob"],
    }
    assert (
        tenant.status["endpoints"]
        == endpoints
        == w.store.config_maps["default", f"{tenant.name}-endpoints"]["data"]
    )
    false = {each["type"] for each in tenant.status["conditions"] if each["status"] != "True"}
    assert false == {"Reconciling", "Stalled", "NeedsIntervention"}
    await w.stays_quiet()


@story
async def test_events_and_transition_times_come_only_with_transitions(w):
    acme = w.apply()
    for step in ("server", "app"):
        await acme.deploying(step)
        w.restart()
    await acme.ready()
    assert max(Counter(reason for _, reason, _ in acme.events()).values()) == 1
    before = {each["type"]: each["lastTransitionTime"] for each in acme.status["conditions"]}
    acme.run_image("2")
    await acme.ready()
    moved = {
        each["type"]
        for each in acme.status["conditions"]
        if each["lastTransitionTime"] != before[each["type"]]
    }
    assert moved == {"Ready", "Reconciling", "AppReady"}


@brisk_story(klass={"registry": None, "logs": None})
async def test_a_class_needs_neither_registry_nor_logs(w):
    acme = await w.onboard(app={"image": "docker.io/library/nginx:1"}, deletionPolicy="Delete")
    acme.set_status(None)
    await acme.ready()
    assert w.steps() == [step for step in STEPS if step != "pull"]
    acme.delete()
    await acme.gone()
    assert w.leftovers() == []


@pytest.mark.parametrize(
    ("change", "reason", "words"),
    [
        (None, "ClassNotFound", ["TenantClass gold", "Create it"]),
        (
            {"allowedNamespaces": ["tenants-*"]},
            "NamespaceNotAllowed",
            ["gold", "default", "allowedNamespaces"],
        ),
        (
            {
                "placements": [
                    {
                        "name": "full",
                        "subscriptionId": "0" * 8 + "-0000" * 3 + "-" + "0" * 12,
                        "location": "westeurope",
                        "maxTenants": 0,
                    }
                ]
            },
            "NoCapacity",
            ["gold", "maxTenants"],
        ),
    ],
)
@brisk_story
async def test_what_the_class_lacks_is_waited_for_with_no_deadline_and_stops_nobody_else(
    w, change, reason, words
):
    if change:
        w.store.put_class("gold", merged(w.class_spec, change))
    acme = w.apply(className="gold")
    await acme.stalls(reason, *words, within=MINUTE)
    await w.stays_quiet(HOUR)
    assert w.writes() == []
    await w.onboard("other")
    w.store.put_class("gold", w.class_spec)
    await acme.ready()


@story
async def test_a_missing_zone_is_named(w):
    w.store.put_class("gold", w.class_spec | {"dnsZoneId": f"{w.platform.zone_id}.typo"})
    await w.apply(className="gold").stalls("DnsZoneNotFound", "saas.example.com.typo", within=MINUTE)


@pytest.mark.parametrize("what", ["registry", "workspace", "subscription"])
@brisk_story
async def test_a_typo_in_the_class_is_named_and_the_tenant_can_still_be_deleted(w, what):
    nowhere = w.class_spec["placements"][0] | {"subscriptionId": "12345678-0000-0000-0000-000000000000"}
    change, typo = {
        "registry": ({"registry": {"id": f"{w.platform.registry_id}typo"}}, "platformtypo"),
        "workspace": ({"logs": {"workspaceId": f"{w.platform.workspace_id}typo"}}, "platformtypo"),
        "subscription": ({"placements": [nowhere]}, "12345678"),
    }[what]
    w.edit_class(**change)
    acme = w.apply()
    await w.until(lambda: acme.holds("Stalled"))
    acme.says(typo)
    acme.delete()
    await acme.gone()
    assert w.leftovers() == []


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        ("bad-credentials", "CredentialsInvalid", ["InvalidAuthenticationToken", "identity"]),
        ("forbidden", "AccessDenied", ["_tenant.acme", "AuthorizationFailed", "roles"]),
    ],
)
@brisk_story
async def test_bad_credentials_are_named_and_waited_out(w, fault, reason, words):
    w.faults.enable(fault)
    acme = w.apply()
    await acme.stalls(reason, *words, within=MINUTE)
    await w.stays_quiet(HOUR)
    w.faults.clear()
    await acme.ready()


@pytest.mark.parametrize(
    ("fault", "options", "reason", "words"),
    [
        ("quota-exceeded", {"type": SERVER}, "QuotaExceeded", ["Raise the quota"]),
        (
            "policy-denial",
            {"type": ACCOUNT},
            "PolicyDenied",
            ["RequestDisallowedByPolicy", "stacme", "exemption"],
        ),
        ("policy-denial", {"match": "/rg-"}, "PolicyDenied", ["RequestDisallowedByPolicy", "rg-acme"]),
        ("name-taken", {"type": ACCOUNT}, "ProvisioningFailed", ["stacme", "taken"]),
        (
            "resource-refused",
            {"type": SERVER, "code": "SkuNotAvailable"},
            "PlacementUnavailable",
            ["SkuNotAvailable", "psql-acme"],
        ),
    ],
)
@brisk_story
async def test_a_refusal_is_not_retried_and_says_what_to_do(w, fault, options, reason, words):
    w.faults.enable(fault, **options)
    acme = w.apply()
    await acme.stalls(reason, *words, "does not retry", "tenantctl retry -n default acme")
    assert len(w.steps()) == len(set(w.steps())) and w.leftovers() == []
    w.faults.clear()
    acme.annotate("retry", "1")
    await acme.ready()


@pytest.mark.parametrize("latency", [0, 0.2])
@story(subscriptions=2)
async def test_tenants_placed_at_once_spread_out_and_do_not_overfill(w, latency):
    w.restart(latency=latency)
    limit_placements(w, 2, 4)
    tenants = [w.apply(f"t{n}") for n in range(4)]
    await w.wait(10)
    assert placed(tenants) == {"weu-0": 2, "weu-1": 2}
    tenants += [w.apply(f"t{n}") for n in range(4, 9)]
    await w.wait(3 * MINUTE)
    assert placed(tenants) == {"weu-0": 2, "weu-1": 4, None: 3}


@pytest.mark.parametrize("restart", [False, True])
@story
async def test_a_retained_environment_keeps_its_place(w, restart):
    limit_placements(w, 1)
    acme = w.apply(deletionPolicy="Retain")
    await acme.deploying("network")
    acme.delete()
    await acme.gone()
    if restart:
        w.restart()
    await w.apply("next").stalls("NoCapacity", "Retained", within=MINUTE)


@brisk_story
async def test_a_cleanup_frees_its_place(w):
    limit_placements(w, 1)
    acme = w.apply()
    await acme.deploying("network")
    waiting = w.apply("next")
    await waiting.stalls("NoCapacity")
    acme.delete()
    await waiting.ready()


@story(subscriptions=2)
async def test_a_location_narrows_the_placements(w):
    first, second = w.class_spec["placements"]
    w.edit_class(placements=[first, second | {"location": "northeurope"}])
    await w.apply("far", location="japaneast").stalls("NoCapacity", "japaneast")
    acme = await w.onboard(location="northeurope")
    assert w.cloud.peek(acme.resource(APP))["location"].replace(" ", "").lower() == "northeurope"
    assert second["subscriptionId"] in acme.group


@pytest.mark.parametrize(
    ("name", "subdomain"),
    [
        ("a" * 47, None),
        ("0", None),
        ("9-lives--and-a-half-x-" + "y" * 25, None),
        ("shop.eu." * 30 + "com", "a-" * 23 + "z"),
    ],
    ids=["longest", "one digit", "digit first and hyphens", "dots"],
)
@brisk_story
async def test_an_odd_but_valid_name_lives_a_whole_life(w, name, subdomain):
    fields = {"subdomain": subdomain} if subdomain else {}
    tenant = await w.onboard(name, namespace="n" * 63, deletionPolicy="Delete", **fields)
    tenant.run_image("2")
    await tenant.ready()
    assert tenant.answers and all(len(name) <= 253 for _, name in w.store.config_maps)
    tenant.delete()
    await tenant.gone()
    assert w.leftovers() == []


@story
async def test_users_text_in_square_brackets_reaches_azure_as_text(w):
    texts = [
        "[gold]",
        "[[twice]]",
        "[resourceGroup().id]",
        "[open",
        "[[open",
        "[]",
        " [padded] ",
        "",
        "[parameters('receivedAt')]",
    ]
    given = {f"V{n}": text for n, text in enumerate(texts)}
    tags = given | {"[key]": "v"}
    acme = await w.onboard(
        tags=tags, app={"env": [{"name": name, "value": text} for name, text in given.items()]}
    )
    seen = {each["name"]: each["value"] for each in acme.serving["template"]["containers"][0]["env"]}
    assert given.items() <= seen.items()
    for id in (acme.group, acme.resource(SERVER), acme.resource(APP)):
        assert tags.items() <= w.cloud.peek(id)["tags"].items()


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("adopt", "yes", "<environmentId>:<number>"),
        ("abandon", "true", "environment's id"),
        ("retry", "", "token"),
        ("retyr", "1", "retry, update-now"),
    ],
)
@brisk_story
async def test_a_malformed_annotation_gets_one_warning_and_does_nothing(w, key, value, advice):
    acme = await w.onboard()
    acme.annotate(key, value)
    await w.wait(1)
    w.restart()
    await w.stays_quiet()
    [(kind, _, message)] = acme.events("MalformedAnnotation")
    assert (
        kind == "Warning"
        and f"tenantoperator.io/{key}" in message
        and advice in message
        and acme.holds("Ready")
    )


@brisk_story
async def test_a_malformed_annotation_that_is_there_from_the_start_gets_one_warning(w):
    acme = await w.onboard(metadata={"annotations": {"tenantoperator.io/adopt": "yes"}})
    assert len(acme.events("MalformedAnnotation")) == 1


@brisk_story(klass={"tags": {f"class-{n}": "x" for n in range(MAX_CLASS_TAGS)}})
async def test_the_most_tags_that_the_api_allows_fit_in_azure(w):
    tags = {f"tenant {n}": "v" * 256 for n in range(MAX_TENANT_TAGS)}
    acme = await w.onboard(tags=tags)
    assert tags.items() <= w.cloud.peek(acme.group)["tags"].items()
