"""Acts of people and policies in Azure, and of owners who hold an update up. See `acts` for their form."""

from simulation import acts, parts, truth
from simulation.parts import (
    ACCOUNT,
    ADMINISTRATOR,
    APP,
    CERTIFICATE,
    CONTAINER,
    DATABASE,
    ENDPOINT,
    HOST,
    IDENTITY,
    LINK,
    NETWORK,
    PULL,
    ROLE,
    SERVER,
    ZONE_GROUP,
)
from simulation.store import merged
from simulation.truth import GROUP, label_of
from tenant_sandbox.azure.messages import dig

GROUPS = [
    {"objectId": "33333333-3333-3333-3333-333333333333", "name": "admins"},
    {"objectId": "44444444-4444-4444-4444-444444444444", "name": "on-call"},
]
_TAGS = "/providers/Microsoft.Resources/tags/default"
_LARGER = {"sku": {"name": "Standard_D2ds_v5", "tier": "GeneralPurpose"}}
_LONGEST_DELETE = 60
"""In Azure's seconds, of what a person waits for before the next step."""


def _find(h, tenant, kind):
    environment = h.trial.referee.environment_of(tenant)
    found = parts.working(h.trial.cloud, environment) if environment else {}
    if kind in (ROLE, PULL):
        things = [each for each in found.get(ROLE, ()) if parts.is_pull(each) == (kind == PULL)]
    elif kind == ADMINISTRATOR:
        things = [
            each for each in found.get(kind, ()) if each.properties["principalType"] == "ServicePrincipal"
        ]
    elif kind == GROUP:
        things = [each for each in [environment and environment.one(h.trial.cloud, GROUP)] if each]
    else:
        things = found.get(kind)
    return h.rng.choice(things) if things else None


def _call(h, method, id, body=None):
    h.harm()
    h.lasting_look()
    reply = h.trial.cloud.call(method, id, body)
    return f"{method} {label_of(truth.target_of(id))} {body or ''} -> {reply.status}"


def _then(h, store, method, id):
    h.pod(store).later(_LONGEST_DELETE / h.speed, lambda: h.trial.note("ACT", _call(h, method, id)))


def _patch(h, tenant, kind, body):
    thing = _find(h, tenant, kind)
    return thing and _call(h, "PATCH", thing.ref.id, body)


def _ingress(**members):
    return {"properties": {"configuration": {"ingress": members}}}


# Adding what no spec names.


def add_to_network(h, store, tenant):
    if not (network := _find(h, tenant, NETWORK)):
        return None
    id, what = network.ref.id, h.rng.choice(("subnet", "peering", "networkSecurityGroup", "routeTable"))
    shared = f"{h.trial.platform.zone_id.partition('/providers/')[0]}/providers/Microsoft.Network"
    if what == "peering":
        remote = {"remoteVirtualNetwork": {"id": f"{shared}/virtualNetworks/hub"}}
        return _call(h, "PUT", f"{id}/virtualNetworkPeerings/hub", {"properties": remote})
    if what != "subnet":
        subnet = h.rng.choice(network.properties["subnets"])
        standard = f"{'/'.join(id.split('/')[:4])}/network/providers/Microsoft.Network/{what}s/standard"
        for each in (standard.partition("/providers/")[0], standard):
            h.trial.cloud.call("PUT", each, {"location": network.location})
        attached = subnet["properties"] | {what: {"id": standard}}
        return _call(h, "PUT", subnet["id"], {"properties": attached})
    body = h.trial.cloud.call("GET", id).body
    if not body.get("properties") or "jump" in [each["name"] for each in body["properties"]["subnets"]]:
        return None
    more = {
        "addressSpace": {
            "addressPrefixes": [*body["properties"]["addressSpace"]["addressPrefixes"], "192.168.7.0/24"]
        },
        "subnets": [
            *body["properties"]["subnets"],
            {"name": "jump", "properties": {"addressPrefix": "192.168.7.0/28"}},
        ],
    }
    h.harm()
    return f"the subnet jump -> {h.trial.cloud.call('PUT', id, merged(body, {'properties': more})).status}"


def add_rule(h, store, tenant):
    office = {"name": "office", "action": "Allow", "ipAddressRange": "198.51.100.0/24"}
    window = {"customWindow": "Enabled", "dayOfWeek": 0, "startHour": 2, "startMinute": 0}
    choices = (
        (
            ACCOUNT,
            {"properties": {"networkAcls": {"ipRules": [{"value": "198.51.100.7", "action": "Allow"}]}}},
        ),
        (APP, _ingress(ipSecurityRestrictions=[office])),
        (APP, _ingress(corsPolicy={"allowedOrigins": ["https://portal.example.com"]})),
        (SERVER, {"properties": {"maintenanceWindow": window}}),
    )
    return _patch(h, tenant, *h.rng.choice(choices))


def add_app_secret(h, store, tenant):
    if not (app := _find(h, tenant, APP)):
        return None
    vaulted = {"keyVaultUrl": "https://keys.vault.azure.net/secrets/theirs", "identity": "system"}
    kept = [
        each
        for each in app.spec["properties"]["configuration"].get("secrets") or ()
        if each["name"] != "theirs"
    ]
    secrets = [*kept, {"name": "theirs", **h.rng.choice((vaulted, {"value": "their-own-value"}))}]
    h.trial.referee.secrets.add("their-own-value")
    h.harm()
    reply = h.trial.cloud.call("PATCH", app.ref.id, {"properties": {"configuration": {"secrets": secrets}}})
    return f"{secrets[-1]} -> {reply.status}"


def add_hostname(h, store, tenant):
    app, certificate = _find(h, tenant, APP), _find(h, tenant, CERTIFICATE)
    if not (app and certificate):
        return None
    platform, name = h.trial.platform, f"www-{truth.environment_in(app.ref.key)}"
    proof = {"TTL": 60, "TXTRecords": [{"value": [app.properties["customDomainVerificationId"]]}]}
    h.trial.cloud.call("PUT", f"{platform.zone_id}/TXT/asuid.{name}", {"properties": proof})
    own = {
        "name": certificate.properties["subjectName"],
        "bindingType": "SniEnabled",
        "certificateId": certificate.ref.id,
    }
    second = {"name": f"{name}.{platform.zone_name}", "bindingType": "Disabled"}
    return _call(h, "PATCH", app.ref.id, _ingress(customDomains=[own, second]))


def add_tag(h, store, tenant):
    thing = _find(h, tenant, h.rng.choice((GROUP, NETWORK, SERVER, ACCOUNT, APP, HOST, IDENTITY)))
    change = {"operation": "Merge", "properties": {"tags": {"audited": h.token()}}}
    return thing and _call(h, "PATCH", thing.ref.id + _TAGS, change)


def add_administrator(h, store, tenant):
    server = _find(h, tenant, SERVER)
    person = {
        "principalName": "dba@example.com",
        "principalType": "User",
        "tenantId": h.trial.cloud.tenant_id,
    }
    id = server and f"{server.ref.id}/administrators/55555555-5555-5555-5555-555555555555"
    return id and _call(h, "PUT", id, {"properties": person})


def enlarge(h, store, tenant):
    choices = (
        (SERVER, _LARGER),
        (SERVER, _LARGER | {"properties": {"highAvailability": {"mode": "SameZone"}}}),
        (SERVER, {"properties": {"backup": {"backupRetentionDays": 35}}}),
        (ACCOUNT, {"sku": {"name": "Standard_GRS"}}),
    )
    return _patch(h, tenant, *h.rng.choice(choices))


def enlarge_and_edit(h, store, tenant):
    """The owner changes another field of the same server, a little later."""
    done, name = enlarge(h, store, tenant), tenant["metadata"]["name"]

    def edit():
        if now := store.tenants.get(("default", name)):
            disk = min(2 * (dig(now, "spec", "database", "storageGiB") or 32), 512)
            h.do(acts.patch, store, now, spec={"database": {"storageGiB": disk}})

    h.pod(store).later(200, edit)
    return done


# Breaking what the operator owns.


def open_account(h, store, tenant):
    name = h.rng.choice(list(parts.SHUT))
    return _patch(h, tenant, ACCOUNT, {"properties": {name: name != "publicNetworkAccess" or "Enabled"}})


def stop(h, store, tenant):
    thing = _find(h, tenant, h.rng.choice((SERVER, APP)))
    return thing and _call(h, "POST", f"{thing.ref.id}/stop")


def delete_part(h, store, tenant):
    kind = h.rng.choice((ENDPOINT, ZONE_GROUP, LINK, ROLE, PULL, IDENTITY, ADMINISTRATOR, APP, APP))
    thing = _find(h, tenant, kind)
    return thing and _call(h, "DELETE", thing.ref.id)


def delete_in_two_steps(h, store, tenant):
    """Azure refuses these until what uses them has gone."""
    first, then = h.rng.choice(((LINK, None), (APP, HOST), (APP, CERTIFICATE)))
    user = _find(h, tenant, first)
    if not (used := user and (_find(h, tenant, then) if then else user.parent)):
        return None
    _then(h, store, "DELETE", used.ref.id)
    if then == CERTIFICATE:
        return _call(h, "PATCH", user.ref.id, _ingress(customDomains=[]))
    return _call(h, "DELETE", user.ref.id)


def delete_data(h, store, tenant):
    thing = _find(h, tenant, h.rng.choice((DATABASE, DATABASE, CONTAINER, CONTAINER, ACCOUNT)))
    return thing and _call(h, "DELETE", thing.ref.id)


def restore_data(h, store, tenant):
    cloud, environment = h.trial.cloud, h.trial.referee.environment_of(tenant)
    group = environment and not environment.sealed and environment.one(cloud, GROUP)
    # An account comes before its containers.
    back = [label_of(key) for key in sorted(group.deleted if group else ()) if cloud.restore(key)]
    if back and h.rng.random() < 0.7:
        back.append(tag_account(h, store, tenant))
    return back and str(back)


def tag_account(h, store, tenant):
    """As the operator advises for one that has come back."""
    cloud, environment = h.trial.cloud, h.trial.referee.environment_of(tenant)
    group, server = (environment and environment.one(cloud, kind) for kind in (GROUP, SERVER))
    for key, thing in group.resources.items() if group and server else ():
        if truth.kind_of(key) == ACCOUNT and not thing.body.get("tags") and truth.mark_of(server):
            tags = {name: value for name, value in server.body["tags"].items() if name != "audited"}
            return _call(h, "PATCH", key + _TAGS, {"operation": "Merge", "properties": {"tags": tags}})
    return None


# What owners do about it.


def accept_loss(h, store, tenant):
    return acts.accept_offer(h, store, tenant, "acceptLoss", "accept-loss")


def redeploy(h, store, tenant):
    stages = h.rng.choice(("app", "database", "database", "storage", "network", "database,app"))
    return acts.annotate(h, store, tenant, "redeploy", f"{stages}:{h.token()}")


def replace_admin_group(h, store, tenant):
    if not (klass := store.classes.get("default")):
        return None
    group = GROUPS[klass["spec"].get("databaseAdminGroup") == GROUPS[0]]
    store.put_class("default", klass["spec"] | {"databaseAdminGroup": group})
    return f"with {group['name']} in {store.name}"


# Updates that do not go through.


def edit_database_and_image(h, store, tenant):
    """A closed window holds all of it."""
    database = h.rng.choice(({"storageGiB": 512}, {"backupRetentionDays": 21}, {"extensions": ["pg_trgm"]}))
    return acts.patch(h, store, tenant, spec={"database": database, "app": {"image": h.trial.image("6")}})


def fail_canary(h, store, tenant):
    return acts.commit(h, store, tenant, "bad")


def give_up_canary(h, store, tenant):
    """Only the Tenant whose update has failed is put back, and the others keep the image."""
    failed = next((each for each in store.tenants.values() if "failure" in each["status"]), None)
    return failed and acts.patch(h, store, failed, spec={"app": {"image": h.trial.image()}})


def fail_database_update(h, store, tenant):
    h.harm()
    h.trial.cloud.faults.enable("resource-fails", type="Microsoft.DBforPostgreSQL/flexibleServers", times=1)
    return acts.patch(h, store, tenant, spec={"database": {"backupRetentionDays": 28}})


def lose_secret(h, store, tenant):
    h.secrets.pop(("default", "app"), None)
    return acts.patch(h, store, tenant, spec={"app": {"env": [acts.SECRET_ENV]}})


ADD = (
    add_to_network,
    add_to_network,
    add_rule,
    add_rule,
    add_app_secret,
    add_hostname,
    add_tag,
    add_administrator,
    enlarge,
    enlarge_and_edit,
)
BREAK = (open_account, open_account, stop, delete_part, delete_part, delete_part, delete_in_two_steps)
LOSE = (delete_data, delete_data, restore_data, accept_loss)
HOLD = (edit_database_and_image, fail_canary, fail_database_update, lose_secret, lose_secret)
FAMILIES = {ADD: 4, BREAK: 5, LOSE: 3, HOLD: 2, (replace_admin_group, redeploy): 2}
