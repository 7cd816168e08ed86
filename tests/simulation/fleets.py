"""Tenants that share a TenantApp, and what happens to them. See `acts` for the form of an act."""

from simulation import acts, desks
from simulation.store import merged
from tenant_sandbox.azure.messages import dig

APP, RESERVED, MOST_GIB = "desk", "www", 64
RINGS = {"acme": "first", "bolt": "second", "core": "none"}
NAMES = list(RINGS)
BROKEN_PATH = "/broken"


def klass_for(rng, drawn):
    updates = {
        "rings": ["first", "second"],
        "maxConcurrent": rng.choice((1, 2)),
        "soak": rng.choice(("0s", "10m")),
    }
    limits = {"limits": {"maxStorageGiB": MOST_GIB}, "reservedSubdomains": [RESERVED]}
    return (
        {key: drawn[key] for key in ("tags", "cleanup") if key in drawn}
        | limits
        | {"activation": {}, "updates": updates}
    )


def is_past_the_limit(spec):
    return (dig(spec, "database", "storageGiB") or 0) > MOST_GIB


def first_release(h):
    drawn = desks.draw(h.rng, {})["app"] if h.rng.random() < 0.7 else {}
    return {"image": h.trial.image()} | {key: drawn[key] for key in ("migration", "workers") if key in drawn}


# What the TenantApp's owner does.


def _put(h, store, spec):
    h.releases.append(spec)
    store.put_app(APP, spec)
    return str(spec)


def release(h, store, tenant):
    pick = h.rng.choice
    changes = (
        {"image": h.trial.image(pick("2345")), "readinessPath": None},
        {"image": h.trial.image(pick("2345"))},
        {"env": pick(([], [acts.SECRET_ENV], [{"name": "MODE", "value": pick("ab")}]))},
        {"workers": pick(([desks.worker("mail")], None)), "readinessPath": None},
    )
    return _put(h, store, merged(h.releases[-1], pick(changes)))


def release_bad_image(h, store, tenant):
    faults = ["image-pull-fails", "image-never-ready", *["job-fails"] * ("migration" in h.releases[-1])]
    h.spoil(":bad", h.rng.choice(faults))
    h.harm()
    return _put(h, store, h.releases[-1] | {"image": h.trial.image("bad")})


def release_bad_setting(h, store, tenant):
    h.trial.cloud.faults.enable("app-unavailable", match=BROKEN_PATH)
    h.harm()
    return _put(h, store, h.releases[-1] | {"readinessPath": BROKEN_PATH})


def revert_release(h, store, tenant):
    return _put(h, store, h.releases[-2] if h.releases[1:] else h.releases[0])


def delete_app(h, store, tenant):
    if not store.apps:
        return _put(h, store, h.releases[-1])
    store.delete_app(APP)
    return "gone"


def wipe_app_status(h, store, tenant):
    if store.apps:
        store.wipe_app_status(APP)
    return store.apps and "wiped"


# What the Tenants' owners do.


def sign_up(h, store, tenant):
    name = h.rng.choice(("dawn", "dawn", "dawn", RESERVED))
    return ("default", name) not in store.tenants and h.create(store, name)


def resize(h, store, tenant):
    disk = dig(tenant, "spec", "database", "storageGiB") or 32
    changes = (
        {"app": {"maxReplicas": h.rng.choice((3, 5))}},
        {"app": {"env": h.rng.choice(([], [{"name": "MODE", "value": "mine"}]))}},
        {"database": {"storageGiB": min(disk * h.rng.choice((2, 4)), 256)}},
        {"tags": {"plan": h.rng.choice(("gold", "silver"))}},
    )
    return acts.patch(h, store, tenant, spec=h.rng.choice(changes))


def remove_canary(h, store, tenant):
    canary = store.judged.get(("default", NAMES[0]))
    return canary and h.rng.choice((acts.pause, acts.delete, acts.wipe_status))(h, store, canary)


RELEASES = (
    *[release] * 4,
    release_bad_image,
    release_bad_image,
    release_bad_setting,
    revert_release,
    revert_release,
    delete_app,
)
OWNERS = (
    sign_up,
    sign_up,
    resize,
    resize,
    remove_canary,
    remove_canary,
    revert_release,
    delete_app,
    acts.pause,
    acts.retry,
)
ACCIDENTS = (
    (acts.set_trap, acts.set_trap, acts.crash),
    (acts.pause_leader, acts.slow_watch, acts.stop_api_server),
    (acts.wipe_status, acts.roll_back_status, acts.restore_etcd, acts.restore_backup, wipe_app_status),
    (acts.mild_fault, acts.outage, acts.delete_class),
    (acts.drift, acts.rotate_secret),
)
