"""A Tenant's status: the operator's journal, and the conditions derived from it.

Every list and map here has a small, fixed number of entries, and every text is cut short, so that
the status stays under 16 KiB, and 2 KiB more for each extension, however long a Tenant lives.
"""

from datetime import datetime

from pydantic import Field

from tenant_operator.api.base import Record
from tenant_operator.api.status.domains import Domain
from tenant_operator.api.status.environment import (
    Backoff,
    Cleanup,
    CleanupStep,
    Endpoints,
    Environment,
    Failure,
    Hold,
    LiveDatabase,
    Refusal,
)
from tenant_operator.api.status.health import Identity, Probe, Running
from tenant_operator.api.status.life import Erasure, Notice, RestoreFailure, Transition
from tenant_operator.api.status.rollout import Extending, Following, Granted, Proven, Update
from tenant_operator.api.status.stages import (
    AzureError,
    Errand,
    Intent,
    Operation,
    Repair,
    Settled,
    Spent,
    StageRecord,
)

__all__ = [
    "AzureError",
    "Backoff",
    "Cleanup",
    "CleanupStep",
    "Condition",
    "Endpoints",
    "Environment",
    "Errand",
    "Failure",
    "Handled",
    "Hold",
    "Identity",
    "Intent",
    "LiveDatabase",
    "Operation",
    "Probe",
    "Refusal",
    "Repair",
    "Running",
    "Settled",
    "Spent",
    "StageRecord",
    "TenantStatus",
    "Update",
]


class Condition(Record):
    type: str
    """What the condition is about."""
    status: str
    """True, False or Unknown."""
    reason: str
    """The cause, as one word that programs may rely on."""
    message: str = ""
    """The cause and the next step, for people."""
    last_transition_time: datetime
    """When `status` last changed."""
    observed_generation: int | None = None
    """The generation of the spec that this was judged against."""


class Handled(Record):
    retry: str | None = None
    """Hash of the last `retry` token."""
    update_now: str | None = None
    """Hash of the last `update-now` token."""
    adopt: str | None = None
    """Hash of the last `adopt` value that took effect."""
    redeploy: str | None = None
    """Hash of the last `redeploy` value."""
    accept_loss: str | None = None
    """Hash of the last `accept-loss` value that took effect."""
    retire_extension: str | None = None
    """Hash of the last `retire-extension` value."""
    failure: str | None = None
    """Hash of the last failure that the webhook was to be told of."""
    malformed: str | None = None
    """Hash of the malformed annotations that have been warned about."""


class TenantStatus(Record):
    observed_generation: int = -1
    """The generation that the conditions speak of."""
    conditions: tuple[Condition, ...] = ()
    """Ready, Reconciling and Stalled as kstatus defines them, NeedsIntervention, and one per part."""
    phase: str | None = None
    """A summary, for display only."""
    environment: Environment | None = None
    """Where the Tenant lives in Azure."""
    database: LiveDatabase | None = None
    """What the PostgreSQL server had at the last check. The spec may be lowered as far as this."""
    stages: dict[str, StageRecord] = Field(default_factory=dict)
    """How far each stage has come, by its name."""
    intent: Intent | None = None
    """Writes other than deployments, stored before they are sent."""
    quiet_at: datetime | None = None
    """Until when such a write, whose outcome is unknown, may still arrive."""
    hold: Hold | None = None
    """What the operator is waiting for, other than Azure's own work."""
    endpoints: Endpoints | None = None
    """Published at activation."""
    approval: str | None = None
    """The first outcome of a manual approval: Approved, Rejected or Expired."""
    probe: Probe | None = None
    """How the app's hostname has been answering."""
    certificate_expires_at: datetime | None = None
    """The end of the certificate that the app's own hostname last presented."""
    domains: tuple[Domain, ...] | None = None
    """Each of `spec.domains`: its state, and the records that the customer must make."""
    running: Running | None = None
    """What Azure ran at the last check. While an update is held or has failed, the spec says otherwise."""
    identity: Identity | None = None
    """The tenant's managed identity."""
    applied: str | None = None
    """Hash of the spec fields and Secret values that the Tenant was last ready with."""
    update: Update | None = None
    """The Tenant's place in a rollout."""
    proven: Proven | None = None
    """What the app was last ready with, by which a rollout tells what an update changes."""
    app: Following | None = None
    """Which release of its TenantApp it has."""
    extensions: Extending | None = None
    """Which of its class's extensions the Tenant has seen. Each also has a stage, named ext-NAME."""
    granted: Granted | None = None
    """What it was last allowed to deploy. A tighter limit of the class does not take that away."""
    behind_class: tuple[str, ...] | None = None
    """The stages that last deployed with other values of the class. The `redeploy` annotation sends them."""
    repairs: dict[str, Repair] | None = None
    """Recent drift, by the step that repairs it."""
    errands: dict[str, Errand] | None = None
    """Single writes under way outside any stage, which close public access, start something that has
    stopped, bind a domain, or delete a part that is no longer needed."""
    differences: tuple[str, ...] | None = None
    """Settings that were changed in Azure, and are left so until the spec changes that field."""
    tag_keys: tuple[str, ...] | None = None
    """A short hash of each tag key that the operator has set, and so may remove."""
    former_hashes: dict[str, str] | None = None
    """Step hashes of a release that also hashed the tags, by the hash that they stand for."""
    baseline: int | None = None
    """The value of environment.sequence when every part was first checked. Absent until then."""
    failure: Failure | None = None
    """The original error."""
    backoff: Backoff | None = None
    """How changed Secrets have restarted an onboarding that keeps failing."""
    cleanup: Cleanup | None = None
    """A cleanup's progress, its own errors, and what remains."""
    transition: Transition | None = None
    """How far a suspension, an offboarding, a resume or a restore has come."""
    restore_failure: RestoreFailure | None = None
    """Why the last restore that failed did."""
    erasure: Erasure | None = None
    """When an offboarded environment is to be deleted, and afterwards the record of that."""
    notices: tuple[Notice, ...] | None = None
    """Events that the class's webhook has yet to take, oldest first."""
    refusals: tuple[Refusal, ...] | None = None
    """Placements that could not take this Tenant. It moves on by itself only to one that is not here."""
    spent: Spent | None = None
    """Finished deployments that the operator has yet to remove from the history of a resource group which it
    does not own, such as the registry's."""
    handled: Handled | None = None
    """Annotations that work once and have been used."""
