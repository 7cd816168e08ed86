"""All that can happen in a random history. Each act returns what it did, or None if it cannot be done now."""

from simulation import truth, weather
from simulation.saboteur import Blow, Strike
from simulation.store import merged
from simulation.truth import ACCOUNT, APP, GROUP, SERVER

NOTE = "tenantoperator.io/"
SECRET_ENV = {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "app", "key": "password"}}}
POLICIES = ("Delete", "Delete", "RetainIfServed", "Retain")
_WRITES = ("", "", "intent", "status", "finalizer", "PUT deployments", "PUT TXT/_tenant", "PUT", "DELETE")


def patch(h, store, tenant, **changes):
    store.patch(tenant["metadata"]["name"], **changes)
    return f"{tenant['metadata']['name']} in {store.name}: {changes}"


def accept_offer(h, store, tenant, field, name):
    """Set the annotation to the token that the hold offers in that field, unless it has it."""
    token = tenant["status"].get("hold", {}).get(field)
    if token and token != tenant["metadata"].get("annotations", {}).get(f"{NOTE}{name}"):
        return annotate(h, store, tenant, name, token)
    return None


def annotate(h, store, tenant, name, value=None):
    return patch(h, store, tenant, metadata={"annotations": {NOTE + name: value or h.token()}})


# What a Tenant's owner does.


def edit(h, store, tenant):
    pick, disk = h.rng.choice, tenant["spec"].get("database", {}).get("storageGiB", 32)
    changes = [
        {"app": {"image": h.trial.image(pick("123"))}},
        {"app": {"image": h.trial.image(pick("123"))}},
        {"app": {"env": pick(([], [SECRET_ENV], [{"name": "MODE", "value": pick(("a", "[b]"))}]))}},
        {"app": {"maxReplicas": pick((3, 5)), "port": pick((8080, 8000))}},
        {"database": {"storageGiB": min(2 * disk, 512)}},
        {"database": {"backupRetentionDays": pick((7, 14))}},
        {"database": {"extensions": pick(([], ["citext"]))}},
        {
            "storage": {
                "sku": pick(("Standard_LRS", "Standard_GRS")),
                "containers": ["data", pick(("one", "two"))],
            }
        },
        {"tags": {"plan": pick(("gold", "silver"))}},
        {"deletionPolicy": pick(POLICIES), "onFailure": pick(("Cleanup", "Keep"))},
    ]
    return patch(h, store, tenant, spec=merged(pick(changes), pick([{}, {}, pick(changes)])))


def shorten_timeouts(h, store, tenant):
    h.excused |= {"PollingDeadlineExceeded", "WebhookFailed"}
    return patch(h, store, tenant, spec={"timeouts": {"stage": h.rng.choice(("1m", "3m")), "cleanup": "5m"}})


def revert(h, store, tenant):
    earlier, now = h.rng.choice(h.versions[tenant["metadata"]["uid"]])["spec"], tenant["spec"]
    undone = {"app": {"image": earlier["app"]["image"], "env": earlier["app"].get("env")}}
    undone["database"] = {"backupRetentionDays": earlier.get("database", {}).get("backupRetentionDays")}
    return patch(h, store, tenant, spec=undone) if earlier != now else edit(h, store, tenant)


def bad_image(h, store, tenant):
    fault = h.rng.choice(("image-pull-fails", "image-never-ready"))
    h.spoil(":bad", fault)
    h.harm()
    return f"{fault}, " + patch(h, store, tenant, spec={"app": {"image": h.trial.image("bad")}})


def commit(h, store, tenant, tag=None):
    """One image for every Tenant, applied in any order."""
    tag = tag or h.rng.choice(("4", "5", "bad"))
    if tag == "bad":
        h.spoil(":bad", h.rng.choice(("image-pull-fails", "image-never-ready")))
        h.harm()
    for each in h.rng.sample(list(store.tenants.values()), len(store.tenants)):
        patch(h, store, each, spec={"app": {"image": h.trial.image(tag)}})
    return f"image {tag} for all in {store.name}"


def rotate_secret(h, store, tenant):
    h.secrets["default", "app"] = {"password": f"hunter-{h.token()}".encode()}
    h.lasting_look()
    return (
        "a new value"
        if SECRET_ENV in tenant["spec"]["app"].get("env", ())
        else patch(h, store, tenant, spec={"app": {"env": [SECRET_ENV]}})
    )


def delete_secret(h, store, tenant):
    return h.secrets.pop(("default", "app"), None) and "gone"


def delete(h, store, tenant):
    store.delete(tenant["metadata"]["name"])
    return f"{tenant['metadata']['name']} in {store.name}"


def create_again(h, store, tenant):
    name = next((name for name in h.names if ("default", name) not in store.tenants), None)
    return h.create(store, name) if name else tenant and delete(h, store, tenant)


def create_twin(h, store, tenant):
    if ("default", "twin") not in store.tenants:
        return h.create(store, "twin", subdomain=h.names[0])
    return None


def pause(h, store, tenant):
    return patch(h, store, tenant, spec={"paused": not tenant["spec"].get("paused")})


def retry(h, store, tenant):
    return annotate(h, store, tenant, h.rng.choice(("retry", "retry", "update-now")))


def decide(h, store, tenant, decision=None):
    environment, name = tenant["status"].get("environment"), tenant["metadata"]["name"]
    if environment is None:
        return None
    decision = decision or h.rng.choice(("Approved", "Approved", "Rejected"))
    if decision == "Rejected":
        h.excused.add("ApprovalRejected")
    store.approve(name, environment["id"], decision)
    h.day_two.note_approvals(store)
    return f"{name} is {decision}"


def adopt(h, store, tenant):
    subdomain = tenant["spec"].get("subdomain", tenant["metadata"]["name"])
    for each in reversed(h.trial.referee.environments.values()):
        if each.claim_key.endswith(f"_tenant.{subdomain}") and (each.claim or each.unclaimed):
            h.lasting_look()
            return annotate(
                h, store, tenant, "adopt", f"{each.id}:{each.claim['epoch'] if each.claim else 1}"
            )
    return None


def abandon(h, store, tenant):
    environment = tenant["status"].get("environment")
    return environment and annotate(h, store, tenant, "abandon", environment["id"])


# Accidents in the cluster.


def wipe_status(h, store, tenant):
    store.set_status(tenant["metadata"]["name"], None)
    return f"of {tenant['metadata']['name']} in {store.name}"


def _earlier(h, tenant):
    versions = h.versions[tenant["metadata"]["uid"]]
    h.lasting_look()
    # An old status brings its deadlines with it.
    h.excused |= {"PollingDeadlineExceeded", "WebhookFailed"}
    return h.rng.choice(versions[-h.rng.choice((3, 10, len(versions))) :])


def roll_back_status(h, store, tenant):
    old = _earlier(h, tenant)
    store.set_status(tenant["metadata"]["name"], old["status"])
    return f"of {old['metadata']['name']} in {store.name} to version {old['metadata']['resourceVersion']}"


def restore_etcd(h, store, tenant):
    """Half the time the operator lives through it, and remembers a future that is no more."""
    old = _earlier(h, tenant)
    if int(old["metadata"]["resourceVersion"]) % 2:
        h.pod(store).crash()
    store.put_back(old)
    return f"{old['metadata']['name']} in {store.name} to version {old['metadata']['resourceVersion']}"


def _copy(h, store, tenant):
    old = _earlier(h, tenant)
    meta = {
        key: old["metadata"][key] for key in ("labels", "annotations", "finalizers") if key in old["metadata"]
    }
    status = h.rng.choice((None, old["status"]))
    store.create(old["metadata"]["name"], old.get("own", old["spec"]), status=status, **meta)
    what = f"version {old['metadata']['resourceVersion']} {'with' if status else 'without'} status"
    new = store.tenants["default", old["metadata"]["name"]]
    adopted = h.rng.random() < 0.7 and adopt(h, store, new)
    return f"{old['metadata']['name']} in {store.name} from {what}; {adopted or 'not adopted'}"


def restore_backup(h, store, tenant):
    """The object is lost, with no cleanup, and comes back with a new UID."""
    name = tenant["metadata"]["name"]
    store.patch(name, metadata={"finalizers": None})
    if ("default", name) in store.tenants:
        store.delete(name)
    return _copy(h, store, tenant)


def second_cluster(h, store, tenant):
    other = h.other_cluster(store)
    present = other.tenants.get(("default", tenant["metadata"]["name"]))
    return adopt(h, other, present) if present else _copy(h, other, tenant)


def delete_class(h, store, tenant):
    if store.classes:
        store.delete_class("default")
        return f"in {store.name}"
    store.put_class("default", h.trial.class_spec)
    return f"undone in {store.name}"


def edit_class(h, store, tenant):
    people = {"objectId": "33333333-3333-3333-3333-333333333333", "name": "admins"}
    change = h.rng.choice(({"tags": {"product": h.token()}}, {"databaseAdminGroup": people}, {"logs": None}))
    store.put_class("default", merged(h.trial.class_spec, change))
    return f"{change} in {store.name}"


def delete_crd(h, store, tenant):
    store.crd_is_going = True
    for _, name in list(store.tenants):
        store.delete(name)
    return f"in {store.name}"


# What happens to the operator.


def crash(h, store, tenant):
    downtime = h.rng.choice((1, 20, 20, 200, 3000))
    if downtime > 1000:
        h.excused |= {"PollingDeadlineExceeded", "WebhookFailed"}
    h.pod(store).options["skew"] = h.rng.choice((0, -weather.SKEW, weather.SKEW))
    h.pod(store).crash(downtime)
    return f"{store.name} for {downtime} s, back with its clock off by {h.pod(store).options['skew']} s"


def set_trap(h, store, tenant, blows=tuple(Blow)):
    blow = h.rng.choice(blows)
    long = blow in (Blow.LATE, Blow.PAUSE)
    strike = Strike(
        blow, h.rng.choice((25, 50, 100, 300, 1500) if long else (1, 20, 150)), h.rng.choice(_WRITES)
    )
    h.pod(store).traps.append(strike)
    return f"{blow} at the next {strike.match or 'write'} in {store.name}"


def pause_leader(h, store, tenant):
    return set_trap(h, store, tenant, (Blow.PAUSE,))


def slow_watch(h, store, tenant):
    pod, seconds = h.pod(store), h.rng.choice((3, 40, 300))
    if pod.leader and h.rng.random() < 0.5:
        pod.leader.deafen(seconds)
        return f"silent for {seconds} s in {store.name}"
    pod.watch_lag = seconds
    return f"{seconds} s behind in {store.name}"


def stop_api_server(h, store, tenant):
    h.pod(store).cut_off(seconds := h.rng.choice((5, 50, 200)))
    return f"for {seconds} s in {store.name}"


def fail_webhook(h, store, tenant):
    h.excused.add("WebhookFailed")
    h.trial.webhook_fails = None if h.trial.webhook_fails else "HTTP 500"
    return str(h.trial.webhook_fails)


# What happens in Azure.


def enable_fault(h, name):
    options = weather.options_for(name, h.rng, h.speed)
    h.doomed |= name in weather.OF_DELETES
    h.faults.append(h.trial.cloud.faults.enable(name, **options))
    return f"{name} {options}"


def mild_fault(h, store, tenant):
    return enable_fault(h, h.rng.choice(weather.HARMLESS))


def outage(h, store, tenant):
    """The tenants' subscription refuses every call for a while, and the zone's goes on answering."""
    name = h.rng.choice(("forbidden", "forbidden", "server-error", "throttled"))
    h.faults.append(h.trial.cloud.faults.enable(name, match="/rg-", lasts=600 * h.speed))
    return name


def harsh_fault(h, store, tenant):
    h.harm()
    h.lasting_look()
    return enable_fault(h, h.rng.choice(weather.HARMFUL + weather.OF_CLEANUP_RACES + weather.OF_PROBES))


def meddle(h, tenant, kind, method, change=None):
    environment = h.trial.referee.environment_of(tenant)
    thing = environment and (
        truth.find(h.trial.cloud, environment.claim_key)
        if kind == "claim"
        else environment.one(h.trial.cloud, kind)
    )
    if not thing:
        return None
    h.harm()
    h.lasting_look()
    reply = h.trial.cloud.call(method, thing.ref.id, change and change(thing.spec))
    return f"{method} {truth.label_of(thing.ref.id)} -> {reply.status}"


def drift(h, store, tenant):
    def other_image(spec):
        container = spec["properties"]["template"]["containers"][0] | {"image": h.trial.image("rogue")}
        return {"properties": {"template": {"containers": [container], "revisionSuffix": None}}}

    def changing(properties):
        return lambda spec: merged(spec, {"properties": properties})

    choices = (
        ("cname", "DELETE"),
        ("txt", "DELETE"),
        (APP, "DELETE"),
        (APP, "PATCH", other_image),
        ("cname", "PUT", changing({"CNAMERecord": {"cname": "elsewhere.example.net"}})),
        (ACCOUNT, "PUT", changing({"publicNetworkAccess": "Enabled"})),
    )
    return meddle(h, tenant, *h.rng.choice(choices))


def destroy(h, store, tenant):
    return meddle(h, tenant, h.rng.choice((SERVER, ACCOUNT, GROUP, "claim", "claim")), "DELETE")


def squat(h, store, tenant):
    """A stranger's record takes the hostname."""
    h.harm()
    h.lasting_look()
    id = f"{h.trial.platform.zone_id}/CNAME/{h.rng.choice(h.names)}"
    body = {"properties": {"TTL": 60, "CNAMERecord": {"cname": "stranger.example.net"}}}
    return f"PUT {truth.label_of(id)} -> {h.trial.cloud.call('PUT', id, body).status}"


# A history draws a few of these families, so that rare pairs of acts meet often. Each has its weight.
FAMILIES = {
    (edit, edit, revert): 10,
    (bad_image, revert, retry): 3,
    (rotate_secret, rotate_secret, delete_secret): 3,
    (delete, delete, delete, create_again, create_again, abandon): 10,
    (create_twin, squat): 2,
    (pause,): 3,
    (retry, shorten_timeouts): 3,
    (wipe_status, roll_back_status, roll_back_status, restore_etcd): 7,
    (restore_backup, adopt): 4,
    (second_cluster, second_cluster, adopt): 4,
    (edit_class, edit_class, delete_class, delete_class, delete_crd): 3,
    (set_trap, set_trap, crash): 9,
    (pause_leader,): 4,
    (slow_watch, slow_watch, stop_api_server): 4,
    (mild_fault, mild_fault, mild_fault, outage): 10,
    (harsh_fault,): 10,
    (drift, drift, destroy): 5,
}
FAULTS = (
    (set_trap, set_trap, crash),
    (pause_leader,),
    (mild_fault, mild_fault, mild_fault, outage),
    (harsh_fault,),
)
RACES = (
    *(delete, delete, delete, create_again, edit, edit, revert, pause, create_twin, squat, destroy),
    *(wipe_status, roll_back_status, restore_etcd, restore_backup, second_cluster, crash, harsh_fault),
)
NEED_NO_TENANT = (create_again, delete_class, crash, set_trap, pause_leader, mild_fault, harsh_fault, squat)
