"""Where a Tenant lives, and how that ends: by a failure, or by a cleanup."""

from datetime import datetime

from pydantic import Field

from tenant_operator.api.base import Choice, Record
from tenant_operator.api.status.life import Life
from tenant_operator.api.status.stages import AzureError


class PinnedCell(Record):
    environment_id: str
    """The managed environment."""
    database_subnet_id: str
    """The subnet of the servers."""
    endpoint_subnet_id: str
    """The subnet of the private endpoints."""
    database_zone_id: str
    """The private DNS zone of the servers."""
    blob_zone_id: str
    """The private DNS zone of the blob endpoints."""
    certificate_id: str | None = None
    """The wildcard certificate, if the tenant uses one."""


class Environment(Record):
    id: str
    """Random, part of every resource's name, and never reused."""
    epoch: int = 1
    """Raised by each adoption."""
    subscription_id: str
    """The subscription that holds the environment."""
    location: str
    """Its Azure region."""
    resource_group: str
    """Its resource group."""
    placement: str = ""
    """The placement's name in the class when it was chosen."""
    cell: PinnedCell | None = None
    """The cell of a Shared tenant, as the placement then gave it."""
    dns_zone_id: str = ""
    """The zone that holds the claim and the hostname."""
    database_version: int | None = None
    """The PostgreSQL version that was resolved at the claim."""
    database_server: str = ""
    """The name of the PostgreSQL server."""
    name_stem: str | None = None
    """What stands for the subdomain in resources' names, where Azure would refuse the subdomain itself."""
    owner: str = ""
    """Installation and Tenant UID that wrote this status. A restored copy differs, and is not trusted."""
    claimed: bool = False
    """Whether the claim has been seen in Azure."""
    served: bool = False
    """Whether customer data may exist."""
    made: tuple[str, ...] | None = None
    """The optional stages whose data has been made."""
    extensions: tuple[str, ...] | None = None
    """The extensions that may have a resource group."""
    retiring: tuple[str, ...] | None = None
    """Those of them whose group is to be deleted."""
    parts: tuple[str, ...] | None = None
    """The workers, jobs, certificates and other servers that may exist. A cleanup also looks for them in
    Azure."""
    seed: str | None = None
    """A fingerprint of the seed that its password and generated values are derived from."""
    revisions: dict[str, int] | None = None
    """Those of their revisions that have been raised, by a short hash of the name."""
    rejected: bool | None = None
    """Whether its activation was refused. Under any class, only an approval then activates it."""
    disposable: str | None = None
    """Hashes of the class's name and of its cleanup.disposableResourceTypes, for when the class is gone."""
    disposable_changed: bool | None = None
    """Whether the class has changed those types since the claim took them."""
    life: Life | None = None
    """What the claim says of its state, its protection, its erasure and its servers."""
    life_serial: int | None = None
    """The last life.serial that the operator set out to write. A claim with a later one shows that this
    status is old."""
    unconfirmed: bool | None = None
    """Whether the spec may be older than the claim, and differs from it in state, protected or eraseAfter."""
    sequence: int = 0
    """How many deployments the operator has set out to send."""
    recover_at: datetime | None = None
    """When this status may be rebuilt from Azure. Nothing is written to Azure until then."""
    missing_since: datetime | None = None
    """Since when Azure has answered 404 for something that should exist."""


class LiveDatabase(Record):
    version: int
    """Its major version."""
    storage_gib: int = Field(alias="storageGiB")
    """The size of its disk, which Azure also grows by itself."""


class Endpoints(Record):
    url: str
    """Where the app answers."""
    database_host: str
    """The PostgreSQL server's name inside the tenant's network."""
    blob_endpoint: str
    """The storage account's blob endpoint inside the tenant's network."""


class Failure(Record):
    reason: str
    """The kind of failure, as a condition's reason."""
    stage: str
    """The stage that failed first."""
    code: str
    """The innermost error code."""
    message: str = ""
    """What was said with it."""
    resource: str = ""
    """What it was about."""
    generation: int
    """The generation that failed. A later one starts again."""
    spec: str | None = None
    """Hash of its fields but tags and paused. For a tenant that has served, they start nothing."""
    inputs: str = ""
    """Hash of the spec fields and Secret values that failed."""
    time: datetime
    """When it was seen."""


class Backoff(Record):
    restarts: int
    """How often in a row. A spec change or `retry` starts the count again."""
    until: datetime | None = None
    """When the next restart is due, if a changed Secret is waiting for it."""


class CleanupStep(Choice):
    SEALING = "Sealing"
    DRAINING = "Draining"
    VERIFYING = "Verifying"
    DELETING = "Deleting"
    RELEASING = "Releasing"
    DONE = "Done"


class Cleanup(Record):
    step: CleanupStep
    """How far the cleanup has come."""
    environment_id: str
    """The environment that is being removed."""
    started_at: datetime
    """When it began."""
    deadline: datetime | None = None
    """When an unfinished cleanup asks for intervention. It goes on trying afterwards."""
    drain_at: datetime | None = None
    """When every write that was sent before the claim was sealed has arrived or expired."""
    remaining: tuple[str, ...] = ()
    """What is still to be deleted, in order."""
    absent_since: dict[str, datetime] = Field(default_factory=dict)
    """Since when each resource that is being deleted has been reported absent."""
    appeared: tuple[str, ...] | None = None
    """What a deployment that outlived the deadline was making, and has been seen. It cannot appear again."""
    progressed_at: datetime | None = None
    """When the resources that are being deleted now came up."""
    attempts: int | None = None
    """Refusals since then."""
    retry_at: datetime | None = None
    """When the next write may be sent."""
    errors: tuple[AzureError, ...] = ()
    """The latest errors since the first one, which stays in `failure`."""


class Adoption(Record):
    deletes: tuple[str, ...] | None = None
    """Present if the claim is sealed: the group and the data that go when its cleanup is finished."""
    deploys: tuple[str, ...] | None = None
    """The stages whose last deployment differs from this Tenant's spec. Absent if that is not known."""
    replaces_image: str | None = None
    """The image that serves, if the spec has another."""
    removes_domains: tuple[str, ...] | None = None
    """The customer's domains that the operator has bound, and that the spec does not name."""
    removes_processes: tuple[str, ...] | None = None
    """The workers and jobs that the environment has, and that the spec does not name."""
    needs: tuple[str, ...] | None = None
    """The fields that differ and that Azure cannot change, each with the value that it must get first."""
    keeps: str | None = None
    """The claim's state, protection and eraseAfter, where the spec differs. They wait for a confirmation."""
    inputs: str | None = None
    """Hash of the offer, spec fields and Secret values that this was worked out for."""


class Foreign(Record):
    count: int
    """How many there are."""
    resources: tuple[str, ...]
    """The first of them, as type and name. `tenantctl audit` names them all."""


class Hold(Record):
    reason: str
    """Why the operator is not going on, as a condition's reason."""
    message: str
    """The evidence and the way out."""
    resource: str | None = None
    """What is missing, for DataMissing."""
    adopt: str | None = None
    """The value of the adopt annotation that would take the environment over."""
    adoption: Adoption | None = None
    """What that adoption would do."""
    abandon: str | None = None
    """The value of the abandon annotation that would leave an unclaimed environment, and make a new one."""
    foreign: Foreign | None = None
    """What the group holds that the operator did not make, for ForeignResources."""
    accept_loss: str | None = None
    """The value of the accept-loss annotation that would have an empty one made in its place."""
    accept_values: str | None = None
    """The value of the accept-values annotation that would let another seed or a lower revision deploy."""
    confirm_state: str | None = None
    """The value of the confirm-state annotation that would let the spec's state take effect."""
    waive_export: str | None = None
    """The value of the waive-export annotation that would schedule the erasure with no export."""
    stalls_at: datetime | None = None
    """Until then, what is lacking may simply not have been applied yet, and the Tenant is not Stalled."""


class Refusal(Record):
    subscription_id: str
    """The placement's subscription."""
    location: str
    """Its region."""
    cell: str | None = None
    """A hash of the id of its cell's managed environment, if it has one."""
    time: datetime
    """When it had no capacity or quota for this Tenant. Other new Tenants avoid it for a while after."""
