"""What a change of state, a restore or an adoption would do. The commands and `plan` say the same."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from tenant_operator.api.durations import format_duration
from tenant_operator.api.restore import FormerServer, TenantRestoreSpec
from tenant_operator.api.status import CleanupStep
from tenant_operator.api.status.environment import Adoption
from tenant_operator.api.status.life import Life, State
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.model import life
from tenant_operator.model.life import Order


def clock(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def retention_of(tenant: Tenant, klass: TenantClassSpec | None) -> timedelta:
    pinned = timedelta(seconds=life.of_status(tenant.status).retention or 0)
    return max(pinned, (klass and klass.cleanup.minimum_retention) or pinned)


def way_back(tenant: Tenant) -> str:
    """For one that is being deleted."""
    meta, cleanup = tenant.metadata, tenant.status.cleanup
    if tenant.status.environment is None or (cleanup and cleanup.step is not CleanupStep.SEALING):
        return "Apply it again once it is gone."
    keep = '{"spec":{"deletionPolicy":"Retain","offboarding":null}}'
    return (
        "To keep its data, let it go with this, then apply it again and adopt its environment: "
        f"kubectl patch tenant {meta.name} -n {meta.namespace} --type merge -p '{keep}'"
    )


def of_order(tenant: Tenant, klass: TenantClassSpec | None, now: datetime) -> list[str]:
    """`tenant` has the spec that is about to be stored."""
    record, known = life.of_status(tenant.status), tenant.status.environment
    was, order = Order.on(record), Order.of(tenant.spec)
    if known is None:
        builds = order.state is State.ACTIVE
        return [] if builds else ["It has no environment, and gets none until it is Active."]
    lines: list[str] = []
    if order.state is State.ACTIVE and was.state is not State.ACTIVE:
        lines += (
            "Its server and processes start with the spec that it last ran.",
            "If its spec differs from that, as an old manifest may, an update follows in its ring, perhaps "
            "at once. `tenantctl plan` shows it. A domain that spec.domains does not name goes at once.",
        )
        if known.served and not tenant.status.proven:
            lines.append(
                "It has not run since its adoption or the loss of its status. If its spec differs, its jobs "
                "may get their schedules back only with that update, however long that is held."
            )
    if order.state is not State.ACTIVE and was.state is State.ACTIVE:
        lines.append("Its app, workers and schedules stop at once, and its hostname no longer answers.")
    if order.state is State.SUSPENDED and was.state is not State.SUSPENDED:
        lines.append("Its database server is kept stopped. All data is kept, and storage is still billed.")
    if order.state is State.OFFBOARDED:
        lines += _of_offboarding(tenant, record, order, retention_of(tenant, klass), now)
    else:
        lines += _called_off(record)
    if order.protected != was.protected:
        lines.append(
            "Nothing can delete it or its data." if order.protected else "It is no longer protected."
        )
    if tenant.spec.paused:
        lines.append("It is paused, so none of this starts until it is resumed.")
    if known.unconfirmed and order != was:
        lines.append("Its state is unconfirmed, so this also waits for `tenantctl confirm-state`.")
    return lines


def _called_off(record: Life) -> list[str]:
    return [f"The erasure that was due at {clock(record.due_at)} is called off."] if record.due_at else []


def _of_offboarding(
    tenant: Tenant, record: Life, order: Order, kept: timedelta, now: datetime
) -> Iterator[str]:
    after = life.taking(record, order, now)
    if not after.exported_at:
        if export := tenant.spec.app.export:
            yield (
                f"Its export runs, for at most {format_duration(export.timeout)}. The export must write "
                "outside the environment, since the database and the storage account are erased with it."
            )
        else:
            yield "It has no app.export, so no copy of its data is made."
    if order.erase_after is None:
        yield "Its database server is then kept stopped. With no eraseAfter, its data is kept."
        yield from _called_off(record)
        return
    due = (after if after.exported_at else life.exported(after, now)).due_at
    assert due is not None
    due = max(due, (after.stopped_at or now) + kept, now)
    when = f"at {clock(due)}" if after.exported_at else f"no sooner than {clock(due)}"
    if order.protected:
        yield f"It is protected. Once it is not, its database and blobs are ERASED FOR GOOD, {when}."
    else:
        yield f"Its database and blobs are ERASED FOR GOOD {when}. Until then, making it Active saves them."


def of_deletion(tenant: Tenant, klass: TenantClassSpec | None, *, deletes: bool) -> list[str]:
    """What holds it back. `deletes` is whether the policy deletes the environment."""
    record, known, order = life.of_status(tenant.status), tenant.status.environment, Order.of(tenant.spec)
    if order.protected or record.protected:
        return ["It is protected, so the chart's admission policy refuses this, and nothing is deleted."]
    lines = []
    if order.state is State.OFFBOARDED and not record.exported_at:
        lines.append("It stays until its export has ended.")
    if order.erase_after is not None:
        due = life.erasure_time(record)
        lines.append(
            f"It stays until its erasure, {f'at {clock(due)}' if due else 'which keeps its schedule'}."
        )
    elif record.state and not deletes:
        lines.append("It is stopped. Once the Tenant is gone, Azure starts its server within seven days.")
    if deletes and known and known.served and (kept := retention_of(tenant, klass)):
        lines.append(f"It is first kept out of service for the minimumRetention of {format_duration(kept)}.")
    return lines


def of_adoption(effect: Adoption, state: State | None = None) -> Iterator[str]:
    """What a manifest that is older than the environment would do to it."""
    # The claim's state is in force until the spec's is confirmed, and one that serves takes its updates.
    later = not (effect.keeps or state or State.ACTIVE).startswith(State.ACTIVE)
    it = "Without waiting for that, it" if effect.keeps else "It"
    it = "Once it runs on this spec, it" if later else it
    if effect.needs:
        update = "Any update" if later or effect.keeps else "That"
        yield f"{update} waits until you set {' and '.join(effect.needs)}"
    if image := effect.replaces_image:
        yield f"{it} REPLACES the image {image} with the spec's, and runs that one's migration"
    if effect.removes_processes:
        yield f"{it} DELETES {', '.join(effect.removes_processes)}, which the spec does not name"
    if effect.removes_domains:
        # No rollout holds that back.
        it = "As soon as it is Active, it" if later else it
        yield f"{it} TAKES DOWN {', '.join(effect.removes_domains)}, which spec.domains does not name"


def of_restore(tenant: Tenant, restore: TenantRestoreSpec) -> list[str]:
    image, deletes = tenant.spec.app.image, restore.former_server is FormerServer.DELETE
    fate = "is DELETED, with its backups, once the Tenant is Ready" if deletes else "is kept, stopped"
    lines = [
        f"A new server gets the database as it was at {clock(restore.time)}, while the tenant serves.",
        "The tenant then stops for some minutes, and starts on the new server.",
        f"All that was written since is only on {restore.replaces}, which {fate}.",
        "Blobs are not rolled back.",
        "A second restore cannot reach a time before the new server was made, so choose this one with care.",
    ]
    if tenant.spec.app.migration:
        lines.append(
            f"The migration of {image} runs on the restored data. If that did the harm, revert it first."
        )
    return [
        *lines,
        f"It starts at once if the backups reach that far, and never after {clock(restore.not_after)}.",
    ]
