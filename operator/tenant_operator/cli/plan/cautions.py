"""What a person should know before applying a change to an environment that exists."""

from collections.abc import Iterator, Sequence

from tenant_operator.api.base import RING_LABEL
from tenant_operator.api.status.rollout import WaitingReason
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.cli.plan.rehearsal import Rehearsal
from tenant_operator.cli.plan.work import PlannedStage
from tenant_operator.cli.tenants import outline
from tenant_operator.core import seeds
from tenant_operator.model import extensions, generated
from tenant_operator.model.hashes import short


def of_data(before: Tenant, after: Tenant) -> Iterator[str]:
    old, new, status = before.spec, after.spec, before.status
    claimed = status.environment.database_version if status.environment else None
    running = status.database.version if status.database else old.database.version or claimed
    if new.database.version and running and new.database.version > running:
        yield f"PostgreSQL goes from {running} to {new.database.version}, with downtime and no way back."
    if new.database.sku != old.database.sku:
        yield "A new database sku restarts the server."
    if dropped := sorted(set(old.storage.containers) - set(new.storage.containers)):
        yield f"Kept in Azure, with their blobs: the containers {', '.join(dropped)}."


def of_values(before: Tenant, after: Tenant, rehearsal: Rehearsal) -> Iterator[str]:
    """The stored spec is ahead of Azure while its update is held or has failed, so the status counts."""
    if not ((known := before.status.environment) and known.seed and known.served):
        return
    old, wanted, proven = generated.wanted(before.spec), generated.wanted(after.spec), before.status.proven
    had, now = (proven.generated or {}) if proven else seeds.versions(before.spec), seeds.versions(after.spec)
    sent = (known.revisions or {}).get(short(generated.PASSWORD), 1)
    password = wanted.get(generated.PASSWORD)
    if password and (rehearsal.has_another_seed or password.revision != sent):
        yield (
            "The database password changes: first on the server, then in every process on the image that it "
            "has, and only then does the rest follow. In between, new connections fail."
        )
    kept = (name for name in wanted if short(name) in had)
    if names := [n for n in kept if rehearsal.has_another_seed or had[short(n)] != now[short(n)]]:
        yield f"A new value for {', '.join(names)}. What was encrypted with the former one may be lost."
    if gone := [name for name in old if short(name) in had and name not in wanted]:
        yield (
            f"The app loses the generated value of {', '.join(gone)}, and a variable of another name gets "
            "another value. What was encrypted with it may be lost."
        )


def of_unwiring(tenant: Tenant) -> Iterator[str]:
    wired = {each.name for each in tenant.spec.wired or ()}
    for name in (each for each in extensions.in_use(tenant.status) if each not in wired):
        yield (
            f"The extension {name} is disconnected from the app, and kept. Its group goes on billing until "
            f"`tenantctl retire-extension TENANT {name}` deletes it."
        )
        if new := sorted(wired - {*extensions.listed(tenant.status)}):
            yield (
                f"The extension {new[0]} starts empty. If that is {name} under another name, it gets none of "
                "its data, and fails on any resource name that the former still holds."
            )


def of_extensions(tenant: Tenant, stages: Sequence[PlannedStage]) -> Iterator[str]:
    """For a Tenant that is updated."""
    due, app = [each.stage for each in stages], outline(tenant).app_stage.name
    names = ", ".join(each.name for each in due if each.extension)
    if any(each.name == app for each in due):
        if names:
            yield f"It deploys {names}, and then the app and its other processes again."
        elif any(of_unwiring(tenant)):
            yield "It deploys the app and its other processes again, without that extension's variables."
    elif names:
        yield f"It deploys {names}, and leaves the app as it is."


def of_domains(tenant: Tenant, klass: TenantClassSpec | None) -> Iterator[str]:
    zone = klass and klass.dns_zone_id.rpartition("/")[2].lower()
    for name in (each for each in tenant.spec.domains or () if zone and f".{each}".endswith(f".{zone}")):
        yield f"The domain {name} is in the operator's own zone, so it would be refused."


def of_changed_domains(before: Tenant, after: Tenant) -> Iterator[str]:
    old, new = before.spec.domains or (), after.spec.domains or ()
    for name in (each for each in old if each not in new):
        yield f"The domain {name} is TAKEN OFF the app, and its certificate is deleted."
    for name in (each for each in new if each not in old):
        yield f"The domain {name} is bound once its owner has made the records that the status then shows."


def of_ring(tenant: Tenant, klass: TenantClassSpec | None) -> Iterator[str]:
    ring, rings = tenant.metadata.labels.get(RING_LABEL), klass.updates.rings if klass else ()
    if ring and rings and ring not in rings:
        yield f"The class has no ring {ring}, only {', '.join(rings)}. So this Tenant is updated last."


def of_timing(rehearsal: Rehearsal, klass: TenantClassSpec, stages: Sequence[PlannedStage]) -> Iterator[str]:
    status = rehearsal.journal.status
    if any(each.only_tags for each in stages):
        yield "Tags are set in place. That deploys nothing, and waits for no rollout and no window."
    kinds = status.update.change.kinds if status.update and status.update.change else ()
    disruptive = (each.stage.name for each in stages if each.stage.waits_for_window)
    if not (
        klass.updates.window and (what := " and the ".join(name for name in disruptive if name in kinds))
    ):
        return
    if rehearsal.wait_for(WaitingReason.WINDOW) or rehearsal.wait_for(WaitingReason.BLOCKED_IMAGE):
        yield f"It changes the {what}, so it waits for the class's window."
    else:
        yield f"It changes the {what}. Applied now, it would not wait for the class's window."


def of_changes_by_hand(tenant: Tenant) -> Iterator[str]:
    yield (
        "Settings that were made by hand in Azure are kept, except in the app's revision and in what keeps "
        "the environment private. A database field is written only when the spec changes that field. "
        "plan does not read Azure, so its templates lack those settings."
    )
    yield from (f"At the operator's last check, {each}" for each in tenant.status.differences or ())
