"""The stories that the sweep strikes. Each calls `arm` where the writes that are to be struck begin."""

import re

from protocol.extended import CACHE_ENV, SEARCH, entry, example
from simulation import desks, lives, parts, processes, templates
from simulation.invariants import Violation
from simulation.neighbours import GROUPS
from simulation.rollouts import NIGHTS, Rollouts
from simulation.world import condition, holds
from tenant_sandbox.azure.kinds.revision import serving
from tenant_sandbox.shipped_roles import assign_extension_rights

KEY = "default", "acme"
SPEED = 4
WEBHOOK = {
    "url": "https://hooks.example.com/activated",
    "signingSecretRef": {"namespace": "default", "name": "acme", "key": "signing"},
}


def _create(trial, **fields):
    trial.store.secrets[KEY] = {"password": b"correct-horse", "signing": b"whsec_c2lnbmluZw=="}
    env = [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "acme", "key": "password"}}}]
    trial.store.create("acme", trial.spec(app={"env": env}, **fields))


async def _ready(trial, store):
    await trial.demand(lambda: holds(store.tenants[KEY], "Ready"), "Ready")


async def onboarding(trial, arm):
    arm(trial.store)
    _create(trial)
    await _ready(trial, trial.store)


async def update(trial, arm):
    await onboarding(trial, trial.run_operator)
    arm(trial.store)
    changes = {"app": {"image": trial.image("2")}, "database": {"storageGiB": 64}, "tags": {"plan": "gold"}}
    trial.store.patch("acme", spec=changes)
    await _ready(trial, trial.store)


async def failure(trial, arm):
    """Storage fails while the database is being created, and the database finishes later."""
    trial.cloud.faults.enable("resource-fails", type="Microsoft.Storage/storageAccounts")
    trial.cloud.faults.enable("slow-resource", type="Microsoft.DBforPostgreSQL/flexibleServers")
    arm(trial.store)
    _create(trial)
    await trial.demand(lambda: trial.store.tenants[KEY]["status"].get("phase") == "Failed", "Failed")


async def exposure(trial, arm):
    """The readiness path redirects, so the onboarding fails while the site answers the public."""
    trial.cloud.faults.enable("app-unavailable", match="/healthz", status=302)
    pod = trial.run_operator(trial.store)
    _create(trial)
    await _watch(trial, lambda: any(each.endswith("-hostname") for each in pod.writes), "bound")
    arm(trial.store)

    def is_kept():
        status = trial.store.tenants[KEY]["status"]
        return "failure" in status and status["environment"].get("served")

    await trial.demand(is_kept, "kept")
    # A served environment is probed, and its status settles once the probes have confirmed that they fail.
    await trial.wait(2 * trial.timing.resync_period.total_seconds())


async def deletion(trial, arm):
    trial.run_operator(trial.store)
    _create(trial, deletionPolicy="Delete")
    await _ready(trial, trial.store)
    arm(trial.store)
    trial.store.delete("acme")
    await trial.demand(lambda: not trial.store.tenants, "gone")


async def adoption(trial, arm):
    """A second cluster takes over, with a new image, while the first still runs."""
    await onboarding(trial, trial.run_operator)
    first, second = trial.store, trial.new_cluster("second")
    second.secrets = first.secrets
    arm(second)
    old = first.tenants[KEY]
    token = {"tenantoperator.io/adopt": f"{old['status']['environment']['id']}:1"}
    second.create("acme", old["spec"] | {"app": {"image": trial.image("2")}}, annotations=token)
    await _ready(trial, second)
    await trial.demand(lambda: holds(first.tenants[KEY], "NeedsIntervention"), "given up by the first")


async def _watch(trial, holds, what):
    """For what comes about in Azure, of which no Tenant need tell."""
    for _ in range(6 * 60):
        if await trial.reach(holds, 60):
            return
    raise Violation("no-convergence", f"not {what}: {trial.describe()}")


async def repair(trial, arm):
    """While an update waits for the window, someone breaks four parts."""
    cloud, store = trial.cloud, trial.store
    Rollouts(trial)
    await onboarding(trial, trial.run_operator)
    store.patch("acme", spec={"app": {"image": trial.image("2")}, "database": {"storageGiB": 64}})

    def is_held():
        return condition(store.tenants[KEY], "Ready")["reason"] == "WaitingForWindow"

    await trial.demand(is_held, "held")
    arm(store)
    environment = trial.referee.environment_of(store.tenants[KEY])
    for kind in (parts.APP, parts.IDENTITY):
        cloud.call("DELETE", environment.one(cloud, kind).ref.id)
    cloud.call("POST", f"{environment.one(cloud, parts.SERVER).ref.id}/stop")
    opened = {"properties": {"publicNetworkAccess": "Enabled"}}
    cloud.call("PATCH", environment.one(cloud, parts.ACCOUNT).ref.id, opened)

    def is_repaired():
        checks = parts.unreachable, parts.out_of_place, parts.cannot_pull
        return is_held() and not environment.active and not any(check(cloud, environment) for check in checks)

    await _watch(trial, is_repaired, "repaired")


async def retire(trial, arm):
    """The class names another group of administrators, and the Tenant is told to take that up."""
    store = trial.store
    await onboarding(trial, trial.run_operator)
    arm(store)
    store.put_class("default", trial.class_spec | {"databaseAdminGroup": GROUPS[1]})
    store.patch("acme", metadata={"annotations": {"tenantoperator.io/redeploy": "database:1"}})
    environment = trial.referee.environment_of(store.tenants[KEY])

    def is_replaced():
        names = {key.rpartition("/")[2] for key in environment.things}
        return [each["objectId"] in names for each in GROUPS] == [False, True]

    await _watch(trial, is_replaced, "replaced")
    await _ready(trial, store)


async def _desk(trial, arm):
    desks.give_secrets(trial.store.secrets)
    trial.store.secrets[KEY] = {"signing": b"whsec_c2lnbmluZw=="}
    trial.run_operator(trial.store)
    app = {
        "env": [desks.URL, desks.KEY],
        "migration": desks.MIGRATION,
        "workers": [desks.worker("queue"), desks.worker("mail")],
        "jobs": [desks.job("digest")],
    }
    trial.store.create("acme", trial.spec(app=app, database={"auth": "Password"}))
    await _ready(trial, trial.store)
    arm(trial.store)
    return trial.referee.environment_of(trial.store.tenants[KEY])


async def _migration_fails(trial, **changes):
    trial.cloud.faults.enable("job-fails", match=f":{desks.BROKEN}")
    trial.store.patch("acme", spec={"app": {"image": trial.image(desks.BROKEN)}, **changes})
    await trial.demand(
        lambda: condition(trial.store.tenants[KEY], "Ready")["reason"] == "MigrationFailed", "failed"
    )


async def release(trial, arm):
    """A new image for a migration, the web process, a worker and a job. Another worker leaves the spec."""
    await _desk(trial, arm)
    trial.store.patch("acme", spec={"app": {"image": trial.image("2"), "workers": [desks.worker("queue")]}})
    await _ready(trial, trial.store)


async def bad_release(trial, arm):
    """The migration fails, and the former revision serves throughout."""
    environment = await _desk(trial, arm)
    app = environment.one(trial.cloud, parts.APP)
    former = serving(app)

    def still_serves(record):
        if serving(app) is not former or not parts.answers(trial.cloud, environment):
            trial.referee.foul("former-revision-lost", f"{former.name} does not answer")

    trial.cloud.watch(still_serves)
    await _migration_fails(trial)


async def rotation(trial, arm):
    """A new password comes with a release whose migration fails."""
    environment = await _desk(trial, arm)
    await _migration_fails(trial, database={"passwordRevision": 2})
    if len(environment.passwords) != 2:
        raise Violation("password-stale", "the server has the former password")
    for _, text in processes.wrong_passwords(trial.cloud, environment):
        raise Violation("password-stale", text)


async def _living(trial):
    """A tenant with a row in its database. What was saved must be there after anything."""
    desks.give_secrets(trial.store.secrets)
    trial.store.secrets[KEY] = {"signing": b"whsec_c2lnbmluZw=="}
    trial.run_operator(trial.store)
    app = {
        "migration": desks.MIGRATION,
        "export": lives.EXPORT,
        "workers": [desks.worker("queue")],
        "jobs": [desks.job("digest")],
    }
    trial.store.create("acme", trial.spec(app=app, database={"auth": "Password"}))
    await _ready(trial, trial.store)
    hostname = trial.referee.environment_of(trial.store.tenants[KEY]).hostname
    assert trial.cloud.save(hostname, "before")
    return hostname


async def _become(trial, phase, **spec):
    trial.store.patch("acme", spec=spec)
    await trial.demand(
        lambda: holds(body := trial.store.tenants[KEY], "Ready") and body["status"]["phase"] == phase, phase
    )


async def _demand_rows(trial, hostname):
    if (rows := trial.cloud.load(hostname)) != ["before"]:
        raise Violation("wrong-data", f"the app finds {rows}")


async def suspend(trial, arm):
    await _living(trial)
    arm(trial.store)
    await _become(trial, "Suspended", state="Suspended")


async def resume(trial, arm):
    hostname = await _living(trial)
    await _become(trial, "Suspended", state="Suspended")
    arm(trial.store)
    await _become(trial, "Ready", state="Active")
    await _demand_rows(trial, hostname)


async def offboard(trial, arm):
    """Up to the seal. What follows that is the story of a deletion, and ends with the record."""
    await _living(trial)
    arm(trial.store)
    trial.store.patch("acme", spec={"state": "Offboarded", "offboarding": {"eraseAfter": "10m"}})
    environment = trial.referee.environment_of(trial.store.tenants[KEY])
    await trial.demand(lambda: environment.sealed, "sealed")
    trial.counted = len(trial.pods[trial.store.name].writes)
    await trial.demand(lambda: trial.store.tenants[KEY]["status"]["phase"] == "Erased", "Erased")


async def restore(trial, arm):
    """With the former server deleted at the end."""
    hostname, store = await _living(trial), trial.store
    await trial.wait(200)
    spec = lives.restore_spec(trial, store.tenants[KEY], formerServer="Delete")
    await trial.wait(5)
    assert trial.cloud.save(hostname, "after")
    arm(store)
    store.put_restore("back", spec)
    environment = trial.referee.environment_of(store.tenants[KEY])
    await _watch(
        trial,
        lambda: (
            environment.server != spec["replaces"] and parts.OTHER_SERVER not in environment.things.values()
        ),
        "restored",
    )
    await _ready(trial, store)
    await _demand_rows(trial, hostname)
    if not holds(store.restores["default", "back"], "Ready"):
        raise Violation(
            "no-convergence", f"the TenantRestore says {store.restores['default', 'back']['status']}"
        )


def _offer(trial, content, name="queue", **fields):
    assign_extension_rights(trial.cloud, trial.platform)
    trial.store.put_template(name, content)
    trial.store.put_class("default", trial.class_spec | {"extensions": [entry(name, **fields)]})


async def _onboard_up_to_the_extension(trial, arm, **fields):
    """Other stories have the writes before it."""
    pod = trial.run_operator(trial.store)
    _create(trial, **fields)
    await trial.demand(lambda: any(each.endswith("-network") for each in pod.writes), "at the network")
    arm(trial.store)
    return pod


async def extension(trial, arm):
    """An onboarding with the Redis example, up to the app's deployment."""
    _offer(trial, example("cache"), "cache", env=CACHE_ENV)
    pod = await _onboard_up_to_the_extension(trial, arm)
    await _ready(trial, trial.store)
    trial.counted = next((n for n, each in enumerate(pod.writes) if each.endswith("-app")), None)


async def extension_failure(trial, arm):
    """A module fails halfway and leaves an untagged resource. Counted up to the delete of its group."""
    trial.cloud.faults.enable("resource-fails", type=SEARCH)
    # However late the failure comes, it finds the database's stage at the same step.
    server = "Microsoft.DBforPostgreSQL/flexibleServers"
    trial.cloud.faults.enable("slow-resource", type=server, seconds=1000 * SPEED)
    _offer(trial, templates.failing("queue", "one"))
    pod = await _onboard_up_to_the_extension(trial, arm)
    await trial.demand(lambda: trial.store.tenants[KEY]["status"].get("phase") == "Failed", "Failed")
    deletes = (n for n, each in enumerate(pod.writes) if re.fullmatch("DELETE .*-queue", each))
    trial.counted = next(deletes, -2) + 2


async def _extended(trial):
    _offer(trial, templates.good("queue", "one"))
    await onboarding(trial, trial.run_operator)
    await trial.wait(180)
    return trial.referee.environment_of(trial.store.tenants[KEY])


async def new_template(trial, arm):
    """It adds a module, and has another output."""
    environment = await _extended(trial)
    arm(trial.store)
    trial.store.put_template("queue", templates.good("queue", "two", "more"))
    app = environment.one(trial.cloud, parts.APP).ref.id
    await _watch(trial, lambda: trial.cloud.variables(app)["QUEUE"] == "two-one", "updated")
    await _ready(trial, trial.store)


async def retire_extension(trial, arm):
    """It has been taken out of the class, and is unwired."""
    environment, store = await _extended(trial), trial.store
    store.put_class("default", trial.class_spec)
    await _watch(trial, lambda: any(event[2] == "ExtensionKept" for event in store.events), "kept")
    await trial.wait(180)
    arm(store)
    order = {"tenantoperator.io/retire-extension": f"queue:{environment.id}:1"}
    store.patch("acme", metadata={"annotations": order})
    await trial.demand(lambda: "extensions" not in store.tenants[KEY]["status"]["environment"], "retired")
    await _ready(trial, store)


async def shared_onboarding(trial, arm):
    """In a cell with no wildcard, where its certificate is a direct write."""
    await onboarding(trial, arm)


async def shared_deletion(trial, arm):
    await deletion(trial, arm)


async def listed_repair(trial, arm):
    """Resyncs come from listings, and someone opens the storage account after the first of them."""
    await onboarding(trial, trial.run_operator)
    arm(trial.store)
    await trial.wait(2 * trial.timing.resync_period.total_seconds())
    cloud, environment = trial.cloud, trial.referee.environment_of(trial.store.tenants[KEY])
    opened = {"properties": {"publicNetworkAccess": "Enabled"}}
    cloud.call("PATCH", environment.one(cloud, parts.ACCOUNT).ref.id, opened)
    await _watch(
        trial, lambda: not environment.active and not parts.out_of_place(cloud, environment), "closed"
    )
    await _ready(trial, trial.store)


OF_DESKS = "release", "bad-release", "rotation"
OF_LIFE = "suspend", "resume", "offboard", "restore"
STORIES = {
    story.__name__.replace("_", "-"): story
    for story in (
        onboarding,
        update,
        failure,
        exposure,
        deletion,
        adoption,
        repair,
        retire,
        release,
        bad_release,
        rotation,
        suspend,
        resume,
        offboard,
        restore,
        extension,
        extension_failure,
        new_template,
        retire_extension,
        shared_onboarding,
        shared_deletion,
        listed_repair,
    )
}
CLASSES = {"repair": {"updates": {"window": NIGHTS}}, "retire": {"databaseAdminGroup": GROUPS[0]}}
CLASSES |= dict.fromkeys(OF_DESKS, desks.SEEDED)
CLASSES |= dict.fromkeys(
    OF_LIFE, lives.klass_telling_all(desks.SEEDED | {"activation": {"webhook": WEBHOOK}})
)
