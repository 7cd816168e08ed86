"""TenantClass: where tenants may live, and the policy of the fleet."""

import re
import zoneinfo
from datetime import time, timedelta
from typing import Annotated, ClassVar

from pydantic import Field, PlainSerializer

from tenant_operator.api.base import API_VERSION, Choice, Model
from tenant_operator.api.class_status import TenantClassStatus
from tenant_operator.api.extensions import MOST_EXTENSIONS, ClassExtension
from tenant_operator.api.formats import (
    LABEL_VALUE,
    MAX_CLASS_TAGS,
    Delay,
    DnsLabel,
    Duration,
    Guid,
    ObjectName,
    SecretKey,
    Tags,
    Timeout,
    lasting,
    resource_id,
)
from tenant_operator.api.meta import ObjectMeta
from tenant_operator.api.placements import Placement as Placement
from tenant_operator.api.prices import Prices
from tenant_operator.api.rules import Between, Rule, Size, Unique, Wire, immutable, matches
from tenant_operator.api.status.life import Event
from tenant_operator.api.tenant_formats import Cores


class PullRole(Choice):
    ACR_PULL = "AcrPull"
    REPOSITORY_READER = "RepositoryReader"


class ApprovalMode(Choice):
    AUTOMATIC = "Automatic"
    MANUAL = "Manual"


class Day(Choice):
    """In the order of `datetime.weekday`."""

    MON = "Mon"
    TUE = "Tue"
    WED = "Wed"
    THU = "Thu"
    FRI = "Fri"
    SAT = "Sat"
    SUN = "Sun"


NamespaceGlob = Annotated[
    str, Size(63), matches(r"[-a-z0-9*?!\[\]]+", "must be a namespace or a glob, such as tenants-* or '*'")
]
SubdomainGlob = Annotated[
    str, Size(63), matches(r"[-a-z0-9*?!\[\]]+", "must be one label in lower case or a glob, such as login*")
]
SkuGlob = Annotated[
    str, Size(40), matches(r"[-A-Za-z0-9_*?!\[\]]+", "must be a size or a glob, such as Standard_B*")
]
ImageGlob = Annotated[
    str,
    Size(512),
    matches(
        r"[A-Za-z0-9*]([-A-Za-z0-9_.:@*?!\[\]]|/[-A-Za-z0-9_.:@*?!\[\]])*",
        "must be an image or a glob with no scheme, such as registry.example.com/*",
    ),
]
ResourceType = Annotated[
    str,
    Size(200),
    matches(
        r"[A-Za-z0-9]+(\.[A-Za-z0-9]+)+(/[A-Za-z0-9]+)+",
        "must be an Azure resource type, such as Microsoft.Insights/metricAlerts",
    ),
]
Ring = Annotated[str, Size(63), matches(LABEL_VALUE, "must be a label value, such as canary")]
WebhookUrl = Annotated[
    str,
    Size(2048),
    matches(
        r"(https://([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:]+\])"
        r"|http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\]|[a-z0-9][-a-z0-9.]*\.svc(\.cluster\.local)?))"
        '(:[0-9]{1,5})?([/?][!"$-~]*)?',
        "must be an https:// URL with no user name, spaces or #; "
        "http:// is only for loopback and for <service>.<namespace>.svc",
    ),
]
TimeOfDay = Annotated[
    time,
    PlainSerializer(lambda start: f"{start:%H:%M}", when_used="json"),
    Wire("string"),
    Size(16),
    matches("([01][0-9]|2[0-3]):[0-5][0-9]", 'must be a 24-hour time in quotes, such as "02:00"'),
]

_ZONE = "[A-Z][-+A-Za-z0-9_]*(/[A-Z][-+A-Za-z0-9_]*)*"

TimeZone = Annotated[
    str,
    Size(64),
    Rule(
        "must be an IANA time zone, such as UTC or Europe/Amsterdam",
        # getHours fails for a zone that the API server does not know. Local is Go's own invention.
        f"self.matches('^{_ZONE}$') && self != 'Local'"
        " && timestamp('2025-01-01T00:00:00Z').getHours(self) >= 0",
        lambda name: re.fullmatch(_ZONE, name) and name in zoneinfo.available_timezones(),
    ),
]


class Registry(Model):
    id: Annotated[str, Size(512), resource_id("Microsoft.ContainerRegistry/registries")]
    """Resource id of the registry."""
    pull_role: PullRole = PullRole.ACR_PULL
    """The role that each tenant's identity gets on it. A registry with attribute-based repository
    permissions ignores AcrPull and needs RepositoryReader."""


class Logs(Model):
    workspace_id: Annotated[str, Size(512), resource_id("Microsoft.OperationalInsights/workspaces")]
    """Resource id of the Log Analytics workspace (not its GUID)."""


class AdminGroup(Model):
    object_id: Guid
    """Object id of the Entra group."""
    name: Annotated[str, Size(63, least=1)]
    """Display name of the group. Its members give it as their PostgreSQL user name."""


class CleanupPolicy(Model):
    max_concurrent: Annotated[int, Between(1, 1000)] = 5
    """Most served tenants being cleaned up at once. The rest wait, still serving."""
    disposable_resource_types: Annotated[tuple[ResourceType, ...], Size(50), Unique()] = ()
    """Types of resource that Azure Policy puts in tenants' groups and that may be deleted with them.
    Anything else that the operator did not make stops a cleanup."""
    minimum_retention: Annotated[Duration, lasting("0s", "87600h")] | None = None
    """How long an environment that has served must have been out of service before anything deletes it. It
    is kept on each claim, and lowering it does not reach a tenant that is out of service already."""


class SigningSecretRef(Model):
    namespace: DnsLabel
    """Namespace of the Secret, which must be one where the operator may read Secrets."""
    name: ObjectName
    """Name of the Secret."""
    key: SecretKey
    """Key within the Secret."""


class Webhook(Model):
    url: WebhookUrl
    """Where to POST. Any 2xx answer counts as delivered."""
    signing_secret_ref: SigningSecretRef
    """The Standard Webhooks signing secret: whsec_ and then base64."""
    events: Annotated[tuple[Event, ...], Size(7, least=1), Unique()] | None = None
    """What to tell, each with the Tenant's labels. When absent, only activated is told, with no labels."""


class Activation(Model):
    approval: ApprovalMode = ApprovalMode.AUTOMATIC
    """With Manual, activation waits for a TenantApproval. It gates the announcement, not the traffic."""
    approval_timeout: Timeout = timedelta(hours=72)
    """How long to wait for a TenantApproval. After that the Tenant stalls, and nothing is deleted."""
    webhook: Webhook | None = None
    """A receiver to tell of each activation, or of other events, in the Standard Webhooks format."""


class Window(Model):
    days: Annotated[tuple[Day, ...], Size(7, least=1), Unique()] = (Day.SAT, Day.SUN)
    """Days on which the window opens."""
    start: TimeOfDay = time(2)
    """Time of day at which it opens."""
    duration: Annotated[Duration, lasting("1m", "24h")] = timedelta(hours=4)
    """How long it stays open. It may run past midnight."""
    time_zone: TimeZone = "UTC"
    """Time zone of days and start."""


class Updates(Model):
    rings: Annotated[tuple[Ring, ...], Size(20)] = ()
    """Values of the label tenantoperator.io/ring, in the order in which they are updated. Tenants with no
    label go last."""
    max_concurrent: Annotated[int, Between(1, 10000)] = 10
    """Most Tenants being updated at once."""
    gather: Delay = timedelta(minutes=1)
    """How long later rings wait for the rest of a commit to arrive."""
    soak: Delay = timedelta()
    """How long a ring must have run an update before the next ring starts."""
    window: Window | None = None
    """When changes to a database may start. Other changes do not wait for it."""

    # Not a set list, whose order server-side apply may change.
    rules: ClassVar = (
        Rule(
            "name each ring only once",
            "self.rings.all(a, self.rings.exists_one(b, a == b))",
            lambda updates: len(set(updates["rings"])) == len(updates["rings"]),
            ".rings",
        ),
    )


class Limits(Model):
    database_skus: Annotated[tuple[SkuGlob, ...], Size(50, least=1), Unique()] | None = None
    """The values that database.sku may have, as names or globs."""
    max_storage_gib: Annotated[int, Between(32, 32767)] | None = Field(default=None, alias="maxStorageGiB")
    """The largest database.storageGiB."""
    max_replicas: Annotated[int, Between(1, 1000)] | None = None
    """The largest app.maxReplicas, and the most replicas of each worker."""
    max_cpu: Cores | None = None
    """The most cores for a replica of any process."""
    images: Annotated[tuple[ImageGlob, ...], Size(50, least=1), Unique()] | None = None
    """The images that may run, as globs. A * also matches slashes, so end a registry's name with one, as in
    registry.example.com/*."""


class TenantClassSpec(Model):
    allowed_namespaces: Annotated[tuple[NamespaceGlob, ...], Size(100, least=1), Unique()]
    """Namespaces whose Tenants may use this class, as names or globs. Checked at a claim or an adoption."""
    dns_zone_id: Annotated[
        str,
        Size(512),
        resource_id("Microsoft.Network/dnszones"),
        immutable("dnsZoneId cannot change, because the zone holds the claims: create another TenantClass"),
    ]
    """Resource id of the public DNS zone that holds tenants' hostnames and claims. Immutable."""
    placements: Annotated[tuple[Placement, ...], Size(500, least=1), Unique("name")]
    """Where environments may be made. The emptiest with room wins, unless Azure has lately had no
    capacity there. A tenant that has served never moves."""
    registry: Registry | None = None
    """An Azure container registry from which every tenant may pull."""
    logs: Logs | None = None
    """Where the apps' logs go."""
    database_admin_group: AdminGroup | None = None
    """An Entra group to make administrator of every database: people's way in."""
    tags: Annotated[Tags, Size(MAX_CLASS_TAGS)] = Field(default_factory=dict)
    """Azure tags for every tenant's resources. Private DNS zones and their links take only 14, these before a
    Tenant's and in the order of their keys, and only keys of letters, digits, '-', '_' and '.' that start
    with a letter."""
    seed_secret_ref: SigningSecretRef | None = None
    """At least 32 random bytes, from which database passwords and generated values are derived. Keep a copy
    outside the cluster: without it they cannot be derived again."""
    limits: Limits | None = None
    """What a Tenant may ask for. One that asks for more waits with LimitExceeded. What a Tenant already has
    is left alone when a limit is tightened."""
    reserved_subdomains: Annotated[tuple[SubdomainGlob, ...], Size(500), Unique()] | None = None
    """Subdomains that no new Tenant gets, as names or globs. A Tenant that has one already keeps it."""
    extensions: Annotated[tuple[ClassExtension, ...], Size(MOST_EXTENSIONS), Unique("name")] | None = None
    """Your own templates, each deployed into a resource group of its own for every tenant. A new or changed
    one is an update, and goes through the rings. One that is taken off the list is disconnected from the
    app, and kept."""
    prices: Prices | None = None
    """What you pay, in place of the list prices with which `tenantctl plan` estimates a Tenant's cost."""
    cleanup: CleanupPolicy = CleanupPolicy()
    """Limits on deleting environments."""
    activation: Activation = Activation()
    """What happens between an environment being ready and its being announced."""
    updates: Updates = Updates()
    """How changes to many Tenants are let through. Onboarding is never held."""


class TenantClass(Model):
    """Where tenants may live, and the policy of the fleet. Editing or deleting a class never moves a
    tenant or blocks a cleanup, and only an edit of its extensions starts deployments."""

    api_version: str = API_VERSION
    kind: str = "TenantClass"
    metadata: ObjectMeta
    spec: TenantClassSpec
    """Zone and placement are pinned at a Tenant's claim. registry, logs, databaseAdminGroup and tags reach
    a tenant when a stage next deploys. The policies apply at once."""
    status: TenantClassStatus | None = None
    """Written by the operator. A class can be used before it has one."""
