"""Tenants with workers, jobs, a migration, derived values and domains, and what happens to those.

See `acts` for the form of an act.
"""

from simulation import acts, parts, settings, weather
from simulation.store import merged
from simulation.truth import label_of
from tenant_sandbox.azure.messages import dig

SEEDS = (
    b"0123456789abcdef0123456789abcdef",
    b"another-seed-of-thirty-two-bytes",
    b"a-third-seed-of-thirty-two-bytes",
)
SEEDED = {"seedSecretRef": {"namespace": "ops", "name": "seed", "key": "seed"}}
BROKEN = "broken"
"""The tag of an image whose migration fails."""
DOMAINS = "help.customer.example", "shop.customer.example"
MIGRATION = {"args": ["rails", "db:migrate"]}
KEY = {"name": "SECRET_KEY_BASE", "valueFrom": {"generated": {"length": 64}}}
URL = {"name": "DATABASE_URL", "valueFrom": {"tenant": "databaseUrl"}}


def give_secrets(secrets):
    secrets["ops", "seed"] = {"seed": SEEDS[0]}
    secrets["default", "mail"] = {"SMTP_PASSWORD": b"not-a-real-password"}


def worker(name, task="sidekiq", **more):
    return {"name": name, "args": [task], **more}


def job(name, schedule="0 3 * * *"):
    return {"name": name, "schedule": schedule, "args": ["rake", name]}


def draw(rng, fields):
    """Those fields of a spec, with some of these features."""
    for share, feature in (
        (0.8, {"app": {"migration": MIGRATION}}),
        (0.6, {"app": {"workers": [worker("queue")]}}),
        (0.4, {"app": {"jobs": [job("digest")]}}),
        (0.6, {"database": {"auth": "Password"}}),
        (0.3, {"app": {"command": ["bundle", "exec"], "args": ["rails", "server"]}}),
        (0.3, {"app": {"envFrom": [{"secretRef": {"name": "mail"}}]}}),
        (0.3, {"domains": [DOMAINS[0]]}),
    ):
        if rng.random() < share:
            fields = merged(fields, feature)
    more = [each for each in (URL, KEY) if rng.random() < 0.6]
    return merged(fields, {"app": {"env": [*(dig(fields, "app", "env") or ()), *more]}})


# Releases.


def _image(h):
    return {"app": {"image": h.trial.image(h.rng.choice("12378"))}}


def _broken_image(h):
    h.spoil(f":{BROKEN}", h.rng.choice(("job-fails", "job-fails", "job-hangs")))
    h.harm()
    return {"app": {"image": h.trial.image(BROKEN)}}


def release(h, store, tenant):
    return acts.patch(h, store, tenant, spec=_image(h))


def bad_migration(h, store, tenant):
    return acts.patch(h, store, tenant, spec=_broken_image(h))


def edit_processes(h, store, tenant):
    pick = h.rng.choice
    changes = (
        {"workers": pick((None, [worker("mail")], [worker("queue"), worker("mail")]))},
        {"workers": [worker("queue", pick(("sidekiq", "resque")), replicas=pick((0, 1, 2)))]},
        {"jobs": pick((None, [job("digest")], [job("digest", "30 4 * * 0")], [job("prune"), job("digest")]))},
        {"migration": pick((None, None, MIGRATION, {"args": ["rails", "db:prepare"]}))},
    )
    return acts.patch(h, store, tenant, spec=merged({"app": pick(changes)}, pick(({}, {}, _image(h)))))


def break_process(h, store, tenant):
    environment = h.trial.referee.environment_of(tenant)
    have = parts.working(h.trial.cloud, environment) if environment else {}
    kinds = [each for each in (parts.WORKER, parts.WORKER, parts.JOB, parts.MIGRATION) if each in have]
    if not kinds:
        return None
    kind = h.rng.choice(kinds)
    id, stops = h.rng.choice(have[kind]).ref.id, kind == parts.WORKER and h.rng.random() < 0.5
    h.harm()
    h.lasting_look()
    reply = h.trial.cloud.call(*(("POST", f"{id}/stop") if stops else ("DELETE", id)))
    return f"{'stop' if stops else 'DELETE'} {label_of(id)} -> {reply.status}"


def desk_fault(h, store, tenant):
    name = h.rng.choice(weather.OF_DESKS)
    if name not in weather.HARMLESS:
        h.harm()
    return acts.enable_fault(h, name)


# Passwords and generated values.


def rotate_password(h, store, tenant):
    if not settings.has_password(tenant["spec"]):
        return None
    revision = dig(tenant, "spec", "database", "passwordRevision") or 1
    along = h.rng.choice((None, None, _image, _broken_image))
    change = {"database": {"passwordRevision": revision + 1}} | (along(h) if along else {})
    return acts.patch(h, store, tenant, spec=change)


def change_revision(h, store, tenant):
    had = settings.generated(tenant["spec"]).get(KEY["name"], (1,))[0]
    revision = had - 1 if had > 1 and h.rng.random() < 0.6 else had + 1
    others = [each for each in tenant["spec"]["app"].get("env") or () if each["name"] != KEY["name"]]
    key = merged(KEY, {"valueFrom": {"generated": {"revision": revision}}})
    return acts.patch(h, store, tenant, spec={"app": {"env": [*others, key]}})


def swap_seed(h, store, tenant):
    """Most often a second swap puts the first seed back."""
    now = h.secrets["ops", "seed"]["seed"]
    seed = h.rng.choice([each for each in (SEEDS[0], *SEEDS) if each != now])
    h.secrets["ops", "seed"] = {"seed": seed}
    h.lasting_look()
    return f"to number {SEEDS.index(seed)}"


def accept_values(h, store, tenant):
    return acts.accept_offer(h, store, tenant, "acceptValues", "accept-values")


# Customers' domains.


def edit_domains(h, store, tenant):
    domains = h.rng.choice((None, DOMAINS[:1], DOMAINS[:1], DOMAINS[1:], DOMAINS))
    return acts.patch(h, store, tenant, spec={"domains": domains and list(domains)})


def make_records(h, store, tenant, domain=None):
    """The customer does as told. If another Tenant has the domain, it moves to this one."""
    environment = h.trial.referee.environment_of(tenant)
    app = environment and environment.one(h.trial.cloud, parts.APP)
    if not (target := app and dig(app.properties, "configuration", "ingress", "fqdn")):
        return None
    domain = domain or h.rng.choice(tenant["spec"].get("domains") or DOMAINS)
    h.trial.cloud.set_public_record(f"asuid.{domain}", "TXT", app.properties["customDomainVerificationId"])
    h.trial.cloud.set_public_record(domain, "CNAME", target)
    h.lasting_look()
    return f"{domain} points at {tenant['metadata']['name']}"


def spoil_records(h, store, tenant):
    domain = h.rng.choice(tenant["spec"].get("domains") or DOMAINS)
    record = h.rng.choice(
        (
            (domain, "CNAME", None),
            (domain, "CNAME", "elsewhere.example.net"),
            (f"asuid.{domain}", "TXT", None),
        )
    )
    h.trial.cloud.set_public_record(*record)
    h.lasting_look()
    return str(record)


FAMILIES = {
    (release, release, release, bad_migration, acts.revert, desk_fault): 5,
    (edit_processes, edit_processes, edit_processes, break_process): 4,
    (rotate_password, rotate_password, change_revision, release): 4,
    (change_revision, change_revision, swap_seed, swap_seed, accept_values, accept_values): 3,
    (edit_domains, make_records, make_records, make_records, spoil_records, release): 3,
}
