"""Where each stage of a Tenant stands, read from its journal."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from tenant_operator.api.status import AzureError, StageRecord, TenantStatus
from tenant_operator.api.tenant import Tenant
from tenant_operator.cli.tenants import outline, stages_of
from tenant_operator.model.blueprint import Blueprint


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    RETRYING = "retrying"
    STOPPED = "stopped"
    FAILED = "failed"
    DONE = "done"
    KEPT = "kept"
    RETIRING = "retiring"


@dataclass(frozen=True, slots=True)
class Progress:
    stage: str
    state: State
    elapsed: timedelta | None = None
    doing: str = ""
    deadline: datetime | None = None
    retry_at: datetime | None = None
    error: AzureError | None = None


def progress(tenant: Tenant, now: datetime) -> list[Progress]:
    """Stages that only a later release knows come last."""
    blueprint = outline(tenant)
    had = stages_of(tenant, blueprint)
    names = dict.fromkeys([*blueprint.known, *tenant.status.stages])
    return [_of(name, blueprint, tenant.status, now) for name in names if name in had]


def _of(stage: str, blueprint: Blueprint, status: TenantStatus, now: datetime) -> Progress:
    record = status.stages.get(stage, StageRecord())
    started, finished = record.started_at, record.finished_at
    if (extension := blueprint.extensions.get(stage)) and (known := status.environment):
        group = f"{known.resource_group}-{extension.name}"
        if extension.name in (known.retiring or ()):
            errand = (status.errands or {}).get(f"{stage}:delete")
            error = errand.error if errand else None
            return Progress(stage, State.RETIRING, None, f"deleting {group}", error=error)
        if record.unwired_at:
            return Progress(stage, State.KEPT, None, f"disconnected, and {group} is still billed")
    if record.hash is not None:
        return Progress(stage, State.DONE, finished - started if started and finished else None)
    doing = blueprint.steps[record.step][1].doing if record.step in blueprint.steps else record.step or ""
    if record.failed:
        return Progress(stage, State.FAILED, None, doing, error=record.error)
    served = status.environment is not None and status.environment.served
    halted = status.cleanup is not None or (status.failure is not None and not served)
    if halted and started and not record.operation:
        return Progress(stage, State.STOPPED, error=record.error)
    if record.step is None:
        return Progress(stage, State.PENDING)
    state = State.RETRYING if record.retry_at and not record.operation else State.RUNNING
    elapsed = now - started if started else None
    return Progress(stage, state, elapsed, doing, record.deadline, record.retry_at, record.error)
