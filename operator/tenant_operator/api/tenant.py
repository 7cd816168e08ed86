"""Tenant: what one customer's environment is to be."""

from datetime import timedelta
from typing import Annotated, ClassVar

from pydantic import Field

from tenant_operator.api.base import API_VERSION, Choice, Model
from tenant_operator.api.extensions import MOST_EXTENSIONS, Extended, TenantExtension, Wired
from tenant_operator.api.formats import (
    MAX_TENANT_TAGS,
    DnsLabel,
    Duration,
    Location,
    ObjectName,
    Tags,
    Timeout,
    lasting,
)
from tenant_operator.api.meta import ObjectMeta
from tenant_operator.api.processes import Export, Job, Migration, Worker
from tenant_operator.api.release import Release
from tenant_operator.api.rules import Between, Internal, Rule, Size, Transition, Unique
from tenant_operator.api.size import SIZE_RULES
from tenant_operator.api.status import TenantStatus
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant_formats import (
    AddressSpace,
    ContainerName,
    Cores,
    DatabaseSku,
    DatabaseVersion,
    DiskSize,
    Domain,
    Extension,
    Image,
    Revision,
    UrlPath,
    Words,
)
from tenant_operator.api.tenant_rules import REF_RULES, SPEC_RULES, TENANT_RULES
from tenant_operator.api.variables import EnvFrom, EnvVar
from tenant_operator.api.variables import SecretKeyRef as SecretKeyRef
from tenant_operator.api.variables import ValueFrom as ValueFrom


class OnFailure(Choice):
    CLEANUP = "Cleanup"
    KEEP = "Keep"


class DeletionPolicy(Choice):
    RETAIN_IF_SERVED = "RetainIfServed"
    RETAIN = "Retain"
    DELETE = "Delete"


class Isolation(Choice):
    DEDICATED = "Dedicated"
    SHARED = "Shared"


class HighAvailability(Choice):
    DISABLED = "Disabled"
    SAME_ZONE = "SameZone"
    ZONE_REDUNDANT = "ZoneRedundant"


class DatabaseAuth(Choice):
    ENTRA = "Entra"
    PASSWORD = "Password"


class StorageSku(Choice):
    LRS = "Standard_LRS"
    GRS = "Standard_GRS"
    RAGRS = "Standard_RAGRS"
    ZRS = "Standard_ZRS"
    GZRS = "Standard_GZRS"
    RAGZRS = "Standard_RAGZRS"


class Network(Model):
    address_space: AddressSpace = "10.0.0.0/22"
    """Addresses of the virtual network: half go to the app, a quarter each to the database and to private
    endpoints. Tenants may share a range unless you peer their networks. Immutable once placed."""


class Database(Model):
    version: DatabaseVersion | None = None
    """Major version of PostgreSQL. When absent the operator chooses once, at the claim, and keeps to it.
    Raising it upgrades the server in place, with downtime. It cannot be lowered below what Azure has,
    which is status.database.version."""
    sku: DatabaseSku = "Standard_B1ms"
    """Compute size. The series gives the tier: B is Burstable, D General Purpose, E Memory Optimized."""
    storage_gib: DiskSize = Field(default=32, alias="storageGiB")
    """Size of the disk in GiB. It cannot be lowered below what Azure has, which is
    status.database.storageGiB."""
    high_availability: HighAvailability = HighAvailability.DISABLED
    """Whether a standby server runs, and where. Burstable sizes cannot have one."""
    backup_retention_days: Annotated[int, Between(7, 35)] = 7
    """How many days back the server can be restored."""
    geo_redundant_backup: bool = False
    """Whether backups are also kept in the paired region. Immutable once placed."""
    extensions: Annotated[tuple[Extension, ...], Size(64), Unique()] = ()
    """Extensions that the app may install with CREATE EXTENSION."""
    auth: DatabaseAuth | None = None
    """How the app signs in: with an Entra token, which is the case when this is absent, or with a password
    that is derived from the class's seed. Entra sign-in stays on either way. Immutable once placed."""
    password_revision: Revision | None = None
    """Raise it to change the password. When absent it is 1. That waits for the class's window."""

    rules: ClassVar = (
        Rule(
            "a Burstable sku (Standard_B...) has no high availability: "
            "set highAvailability to Disabled, or choose a sku such as Standard_D2ds_v5",
            "self.highAvailability == 'Disabled' || !self.sku.startsWith('Standard_B')",
            lambda db: db["highAvailability"] == "Disabled" or not db["sku"].startswith("Standard_B"),
            ".highAvailability",
        ),
        Rule(
            "there is no password without auth: Password",
            "!has(self.passwordRevision) || (has(self.auth) && self.auth == 'Password')",
            lambda db: "passwordRevision" not in db or db.get("auth") == "Password",
            ".passwordRevision",
        ),
    )


class Storage(Model):
    sku: StorageSku = StorageSku.LRS
    """Redundancy of the storage account. Azure adds or removes zone redundancy (ZRS, GZRS) only by a
    conversion that you start there; set the new value here once that has finished."""
    containers: Annotated[tuple[ContainerName, ...], Size(50), Unique()] = ("data",)
    """Private blob containers to create. A container taken off the list is kept, with its blobs."""


class App(Model):
    image: Image = Field(default="", exclude_if=lambda image: not image)
    """Container image to run. It must be public, or in the class's registry. Give either this or ref."""
    ref: ObjectName | None = None
    """A TenantApp in this namespace, which says what runs. The Tenant then keeps only cpu, minReplicas,
    maxReplicas, concurrentRequests, zoneRedundant and env."""
    command: Words | None = None
    """What to run in place of the image's entrypoint, with no shell."""
    args: Words | None = None
    """Arguments, in place of the image's own."""
    port: Annotated[int, Between(1, 65535)] = 8080
    """Port on which the container serves plain HTTP."""
    cpu: Cores = 0.5
    """Cores for each replica, in quarter steps to 4. Memory is 2 GiB a core. Write a fraction as 500m or
    in quotes."""
    min_replicas: Annotated[int, Between(0, 1000)] = 1
    """Fewest replicas to run."""
    max_replicas: Annotated[int, Between(1, 1000)] = 3
    """Most replicas to run under load."""
    concurrent_requests: Annotated[int, Between(1, 100000)] | None = None
    """Requests for each replica above which Azure adds one. When absent, Azure's default of 10 applies."""
    startup_timeout: Annotated[Duration, lasting("10s", "40m")] | None = None
    """How long a replica may take to answer readiness.path for the first time. When absent it is 5m."""
    zone_redundant: bool = False
    """Whether replicas are spread over availability zones. Immutable once placed."""
    env: Annotated[tuple[EnvVar, ...], Size(100), Unique("name")] = ()
    """Environment variables, besides those that the operator sets. Their values may take 1 MiB in all. Above
    256 KiB, kubectl apply needs --server-side."""
    env_from: Annotated[tuple[EnvFrom, ...], Size(10)] | None = None
    """Secrets whose keys all become variables, up to 100. Where two have a key, the later wins."""
    migration: Migration | None = None
    """Runs to its end before any process gets a new image, and at onboarding. It may run more than once, and
    the former image goes on serving meanwhile."""
    workers: Annotated[tuple[Worker, ...], Size(8), Unique("name")] | None = None
    """Processes that run all the time and take no requests. One that is taken off the list is deleted."""
    jobs: Annotated[tuple[Job, ...], Size(12), Unique("name")] | None = None
    """Processes that run on a schedule. One that is taken off the list is deleted."""
    export: Export | None = None
    """Runs when the Tenant is offboarded, before its erasure is scheduled. It must write outside the
    environment, and it may run more than once."""

    rules: ClassVar = (
        Rule(
            "minReplicas must not exceed maxReplicas (3 unless set): lower the one or raise the other",
            "self.minReplicas <= self.maxReplicas",
            lambda app: app["minReplicas"] <= app["maxReplicas"],
            ".minReplicas",
        ),
        *REF_RULES,
    )


class Readiness(Model):
    path: UrlPath = "/healthz"
    """Path that answers 2xx when the app is ready. Azure's probes and the operator both ask for it."""


class Timeouts(Model):
    stage: Timeout = timedelta(minutes=45)
    """Time allowed for each step of a stage, retries included. Azure is not stopped when it runs out."""
    cleanup: Timeout = timedelta(hours=2)
    """Time allowed for deleting the environment before the Tenant asks for intervention."""


class Offboarding(Model):
    erase_after: Annotated[Duration, lasting("0s", "87600h")] | None = None
    """How long after the export the environment is deleted, customer data included. When absent it is kept.
    Adding or shortening it counts from when the operator sees that."""


class TenantSpec(Model):
    class_name: ObjectName = "default"
    """The TenantClass that gives the DNS zone, the placements and the policies. Immutable once placed."""
    subdomain: DnsLabel | None = None
    """First label of the hostname, in the class's zone. When absent it is metadata.name. The whole
    hostname may have 64 characters. Immutable."""
    location: Location | None = None
    """Use only the class's placements in this Azure region. Immutable once placed."""
    isolation: Isolation | None = None
    """Dedicated, which is the case when this is absent, has a network and a managed environment of its own.
    Shared runs in one of the class's cells, where apps can reach each other and every database's port, and
    identity is the only wall. It still has its own server, account and identity. Immutable once placed."""
    network: Network = Network()
    """The virtual network of a Dedicated tenant."""
    database: Database = Database()
    """The tenant's PostgreSQL flexible server: private, and by default with Entra sign-in only."""
    storage: Storage = Storage()
    """The tenant's storage account: private, with no shared keys."""
    app: App
    """The tenant's Container App."""
    domains: Annotated[tuple[Domain, ...], Size(8), Unique()] | None = None
    """The customer's own hostnames for the app. status.domains gives the DNS records that each needs."""
    extensions: Annotated[dict[str, TenantExtension], Size(MOST_EXTENSIONS)] | None = None
    """By the name of one of the class's extensions. To name an optional one, even as {}, is to ask for it."""
    wired: Annotated[tuple[Wired, ...] | None, Internal()] = None
    """The extensions that it is to have, once they have been filled in from the class."""
    readiness: Readiness = Readiness()
    """How to tell that the app works."""
    timeouts: Timeouts = Timeouts()
    """How long Azure may take."""
    on_failure: OnFailure = OnFailure.CLEANUP
    """What becomes of a failed onboarding that never served: Cleanup deletes what was made, Keep leaves it
    to inspect and retry. A tenant that has served is never deleted for a failure."""
    deletion_policy: DeletionPolicy = DeletionPolicy.RETAIN_IF_SERVED
    """What deleting the Tenant does in Azure. RetainIfServed deletes only an environment that never served,
    Retain deletes nothing, and Delete deletes everything, customer data included. A retained environment
    goes on serving and billing."""
    state: State | None = None
    """Active, which is the case when this is absent, serves. Suspended stops every process and the database
    server, and keeps the data. Offboarded also runs app.export, and then follows offboarding."""
    offboarding: Offboarding | None = None
    """What becomes of the data while state is Offboarded. In any other state it has no effect."""
    protected: bool | None = None
    """A legal hold. While it is true, nothing deletes the environment or one of its servers."""
    paused: bool = False
    """Stops every write to Azure, deletion included. Traffic is untouched."""
    tags: Annotated[Tags, Size(MAX_TENANT_TAGS)] = Field(default_factory=dict)
    """Azure tags for the tenant's resources, besides those of the class. The certificate keeps those that it
    was issued with."""

    rules: ClassVar = SPEC_RULES

    @property
    def is_shared(self) -> bool:
        return self.isolation is Isolation.SHARED


class Tenant(Model):
    """One customer's dedicated Azure environment: network, database, storage, app and hostname."""

    api_version: str = API_VERSION
    kind: str = "Tenant"
    metadata: ObjectMeta
    spec: TenantSpec
    """What the environment is to be. Only app.image or app.ref is required."""
    status: TenantStatus = Field(default_factory=TenantStatus)
    """What the operator has done and seen. Only the operator writes it."""
    release: Release | None = Field(default=None, exclude=True)
    """Not part of the API. It is set once a TenantApp's fields have taken the place of `spec.app.ref`."""
    extended: Extended | None = Field(default=None, exclude=True)
    """Nor is this. It is set with `spec.wired`, if the Tenant or its class has extensions."""

    rules: ClassVar[tuple[Rule | Transition, ...]] = (*TENANT_RULES, *SIZE_RULES)

    @property
    def subdomain(self) -> str:
        return self.spec.subdomain or self.metadata.name

    @property
    def app_name(self) -> str | None:
        """Of its TenantApp."""
        return self.release.app if self.release else self.spec.app.ref
