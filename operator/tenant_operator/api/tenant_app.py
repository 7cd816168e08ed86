"""TenantApp: what many Tenants run. An edit of it is one release."""

from typing import Annotated, ClassVar

from pydantic import Field

from tenant_operator.api.base import API_VERSION, Model, Record
from tenant_operator.api.formats import Duration, lasting
from tenant_operator.api.meta import ObjectMeta
from tenant_operator.api.processes import Export, Job, Migration, Worker
from tenant_operator.api.rules import Between, Size, Unique
from tenant_operator.api.size import APP_SIZE_RULES
from tenant_operator.api.status import Condition
from tenant_operator.api.tenant_formats import Image, UrlPath, Words
from tenant_operator.api.variables import EnvFrom, EnvVar


class TenantAppSpec(Model):
    image: Image
    """Container image to run. It must be public, or in the registry of each Tenant's class."""
    command: Words | None = None
    """What to run in place of the image's entrypoint, with no shell."""
    args: Words | None = None
    """Arguments, in place of the image's own."""
    port: Annotated[int, Between(1, 65535)] = 8080
    """Port on which the container serves plain HTTP."""
    readiness_path: UrlPath = "/healthz"
    """Path that answers 2xx when the app is ready."""
    startup_timeout: Annotated[Duration, lasting("10s", "40m")] | None = None
    """How long a replica may take to answer readinessPath for the first time. When absent it is 5m."""
    env: Annotated[tuple[EnvVar, ...], Size(100), Unique("name")] = ()
    """Environment variables. A Tenant's own variable of the same name wins. Their values may take 64 KiB in
    all, and each Tenant gets generated values of its own."""
    env_from: Annotated[tuple[EnvFrom, ...], Size(10)] | None = None
    """Secrets whose keys all become variables, up to 100. Where two have a key, the later wins."""
    migration: Migration | None = None
    """Runs to its end in each tenant, before any process there gets a new image."""
    workers: Annotated[tuple[Worker, ...], Size(8), Unique("name")] | None = None
    """Processes that run all the time and take no requests."""
    jobs: Annotated[tuple[Job, ...], Size(12), Unique("name")] | None = None
    """Processes that run on a schedule."""
    export: Export | None = None
    """Runs in a tenant when it is offboarded. It must write outside the environment."""

    rules: ClassVar = APP_SIZE_RULES


class Finished(Record):
    revision: str
    """Hash of its spec."""
    image: str
    """Its image."""
    spec: str
    """Its spec, as JSON."""
    former_revision: str | None = None
    """The release that finished before it. A return to either waits for no soak."""


class TenantAppStatus(Record):
    observed_generation: int = -1
    """The generation that the conditions and the counts speak of."""
    conditions: tuple[Condition, ...] = ()
    """Ready, Reconciling and Stalled as kstatus defines them, for the whole rollout."""
    revision: str | None = None
    """Hash of the spec, which names the release."""
    tenants: int | None = None
    """The Tenants that name this TenantApp. Each is in one of the following counts."""
    updated: int | None = None
    """Those that have been Ready with this release."""
    updating: int | None = None
    """Those that are taking it now."""
    waiting: int | None = None
    """Those that wait for their turn."""
    failed: int | None = None
    """Those on which it has failed, or that cannot take it until a person acts."""
    skipped: int | None = None
    """Those that the rollout does not wait for: paused, out of service, deleted, still onboarding, or with
    an unverified domain."""
    finished: Finished | None = None
    """The last release that reached every Tenant. A new Tenant is built with it."""


class TenantApp(Model):
    """What every Tenant that names it in spec.app.ref runs. An edit goes to them ring by ring. Whoever may
    edit it runs code in those tenants. Deleting it leaves them running as they are."""

    api_version: str = API_VERSION
    kind: str = "TenantApp"
    metadata: ObjectMeta
    spec: TenantAppSpec
    """What runs. How big it is stays with each Tenant."""
    status: TenantAppStatus = Field(default_factory=TenantAppStatus)
    """How far the rollout has come. Only the operator writes it."""
