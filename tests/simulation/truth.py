"""What is really in the simulated Azure, environment by environment.

Nothing here comes from the operator's code: names, marks and orders are restated from the design.
The model is read directly, since `peek` would run its clock from inside the write being reported.
"""

import json
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import lru_cache

from simulation import parts, processes, settings
from simulation.parts import ACCOUNT, APP, CONTAINER, DATABASE, SERVER
from tenant_sandbox.azure.kinds.revision import serving
from tenant_sandbox.azure.messages import dig
from tenant_sandbox.azure.state.resources import Group

GROUP = "resourcegroups"
EXTENSION_GROUP, IN_EXTENSION = "extensiongroups", "inextensions"
"""Whatever its type, a thing in an extension's group is none of the environment's own parts."""
TAGS = "tags"
RECORDS = ("cname", "txt")
GIVEN = {
    *("TENANT_NAME", "TENANT_HOSTNAME", "AZURE_CLIENT_ID", "AZURE_STORAGE_BLOB_ENDPOINT"),
    *("PGHOST", "PGUSER", "PGDATABASE", "PGSSLMODE"),
}
"""The variables that the operator sets."""
SKEW = 7
_MARK = "tenantoperator-environment"
_ACTION = re.compile(r"/(providers/microsoft\.resources/tags/default|start|stop)$", re.IGNORECASE)
_READING = "/listsecrets", "/listcustomhostnameanalysis", "/validate"
_GROUP_NAME = re.compile(r"/resourcegroups/(?:me_)?rg-[^/]+-([a-z0-9]{8})(?:/|$)")
_CERTIFICATE_NAME = re.compile(r"/managedcertificates/(?:cert|domain-[0-9a-f]+)-([a-z0-9]{8})$")


@lru_cache(4096)
def kind_of(key):
    """The last part of a resource's type, or its role if the type has several. A key is a lower-case id."""
    _, kind, name = key.rsplit("/", 2)
    if kind == APP and name.startswith("w-"):
        return parts.WORKER
    if kind == parts.JOB and name.startswith("migrate-"):
        return parts.MIGRATION
    if kind == parts.JOB and name.startswith("export-"):
        return parts.EXPORT
    if kind == parts.CERTIFICATE and name != f"cert-{environment_in(key)}":
        return parts.DOMAIN_CERTIFICATE
    return kind


def label_of(key):
    return "/".join(key.rsplit("/", 2)[1:])


def target_of(path):
    """The resource that a request is about: that of its tags or its action, if it has one."""
    return _ACTION.sub("", path)


def is_read(method, path):
    return method == "GET" or (method == "POST" and path.lower().partition("?")[0].endswith(_READING))


def is_claim(key):
    return "/txt/_tenant." in key


def claim_in(metadata):
    """A claim's metadata of either format, flat and in the words of format 1."""
    if not metadata or metadata.get("format") != "2":
        return metadata or {}
    pieces = [metadata[key] for n in range(13) if (key := f"data{n}") in metadata]
    try:
        fields = json.loads("".join(pieces))
    except ValueError:
        return {}
    flat = {
        key.lower(): str(value).lower() if type(value) is bool else value for key, value in fields.items()
    }
    flat |= {key: str(flat[key]) for key in ("epoch", "databaseversion")}
    return flat | {key: value for key, value in metadata.items() if not key.startswith("data")}


def environment_in(key):
    found = _GROUP_NAME.search(key) or _CERTIFICATE_NAME.search(key)
    return found and found[1]


def is_the_cells(key):
    """All that is in a cell's groups, or could be, but for tenants' certificates."""
    return bool(re.search("/resourcegroups/(me_cell-)?cell-", key)) and environment_in(key) is None


def group_of(key):
    return "/".join(key.split("/")[:5])


def step_of(deployment):
    """From a deployment's name. Only an extension's step has a hyphen."""
    _, is_extension, name = deployment.partition("-ext-")
    return f"ext-{name}" if is_extension else deployment.rpartition("-")[2]


def find(cloud, key):
    return cloud.world.resources.get(key) or cloud.world.groups.get(key)


def mark_of(thing):
    if isinstance(thing, Group):
        return (thing.tags or {}).get(_MARK)
    name, _, described = str(thing.properties.get("description")).partition("=")
    if name == _MARK:
        return described
    return dig(thing.body, "tags", _MARK) or dig(thing.properties, "metadata", _MARK.replace("-", ""))


@dataclass(eq=False)
class Extension:
    environment: str
    name: str
    key: str = ""
    """Of its group."""
    made: set = field(default_factory=set)
    """All that our deployments have written in the present group."""
    unrecorded: set = field(default_factory=set)
    """Those of them that the group's tags cannot list: made since our last write of the tags, or stripped."""
    stripped: set = field(default_factory=set)
    """Those that the tags listed until a person removed the list."""
    declared: set = field(default_factory=set)
    """Those that a deployment which succeeded has written."""
    last_written: set = field(default_factory=set)
    """Those that the latest deployment has written."""
    running: set = field(default_factory=set)
    """Its nested deployments, which can outlive their parent."""
    deployed_at: float = -math.inf
    specs: list = field(default_factory=list)
    """Its Tenant's since then."""
    template: str | None = None
    """The fingerprint of the last one that succeeded in the present group. The next two are of that too."""
    parameters: dict = field(default_factory=dict)
    outputs: dict = field(default_factory=dict)
    variables: set = field(default_factory=set)
    """All that a class has ever had it give."""
    wired: dict = field(default_factory=dict)
    """Since when the app has had each of those."""
    wired_until: float = -math.inf
    in_use: bool = False
    """It has served, and nobody has retired it or accepted its loss."""
    lost_at: float = math.inf
    protected_since: float = math.inf
    ordered: bool = False
    """The claim has an order to retire it."""
    orders: set = field(default_factory=set)

    def begin_anew(self):
        self.made, self.template, self.in_use, self.lost_at = set(), None, False, math.inf
        self.stripped, self.declared = set(), set()


@dataclass(eq=False)
class Environment:
    id: str
    claim_key: str = ""
    claim: dict | None = None
    """The claim's metadata, while there is one."""
    uid: str = ""
    """The Tenant that holds the claim, or held it last."""
    lost_at: dict = field(default_factory=dict)
    """When each former owner lost the claim."""
    writer: str = ""
    """The last Tenant to have built or deleted anything since the claim last changed hands."""
    server: str = ""
    """The name of the one that its claim has last named."""
    remade: bool = False
    """Its claim has been lost."""
    served: bool = False
    served_at: float = math.inf
    answering_since: float = math.inf
    """Since when its app has answered the public, though the claim does not say that it has served."""
    sealed: bool = False
    sealed_at: float = math.inf
    patience: float = math.inf
    """The shortest time that a Tenant of it has allowed for a cleanup."""
    bound: bool = False
    """It has served, and its app has the hostname."""
    drained: bool = False
    closed: bool = False
    """Its finalizer went on the grounds that nothing is left."""
    unclaimed: bool = False
    """Someone other than an operator deleted the claim."""
    things: dict = field(default_factory=dict)
    """Every key that exists, inside the group and outside it, with its kind. Not the claim."""
    strays: set = field(default_factory=set)
    """What a create with no expiry made, by arriving later than the design allows for."""
    removed_at: dict = field(default_factory=dict)
    """When someone else deleted a thing of each kind."""
    meddled: set = field(default_factory=set)
    """The kinds that someone else has changed since the operator last wrote them."""
    edited: set = field(default_factory=set)
    """The kinds that someone else has ever changed."""
    disturbed: bool = False
    """Someone else has changed a part since the Tenant was last truly Ready."""
    touched: bool = False
    """Someone else has ever changed a part."""
    changed_at: float = -math.inf
    by_hand: dict = field(default_factory=dict)
    """The value that someone else has given a field of `settings.SIZES`, and when."""
    asked: dict = field(default_factory=lambda: defaultdict(set))
    """The values that specs have given each of those since the Tenant was last Ready."""
    ever_asked: dict = field(default_factory=lambda: defaultdict(set))
    specs: list = field(default_factory=list)
    """Those that may be the applied one: its Tenants' since the one that was last Ready."""
    every_spec: list = field(default_factory=list)
    borrowed: set = field(default_factory=set)
    """The variables that `envFrom` or a password has ever given it."""
    passwords: set = field(default_factory=set)
    """All that the operator has sent for its server."""
    doubted: bool = False
    """Its Tenant's status has ever been lost, rolled back or another's."""
    in_use: set = field(default_factory=set)
    """The databases and containers that have served, and whose loss nobody has accepted."""
    gone: dict = field(default_factory=dict)
    """When someone else deleted each database or container that is missing."""
    offers: dict = field(default_factory=dict)
    """When a status last offered each token for accepting a loss."""
    deployments: dict = field(default_factory=dict)
    """The true state of each step's newest deployment."""
    active: dict = field(default_factory=dict)
    """Each running deployment's step."""
    forgotten: set = field(default_factory=set)
    """Deployments whose intent a person rolled back out of the status before Azure listed them."""
    history_lost: bool = False
    """Someone else has deleted the record of a deployment."""
    extensions: dict = field(default_factory=dict)
    from_extensions: set = field(default_factory=set)
    """The variables that any extension of its class has ever been to give."""
    store: object = None
    """The cluster of the Tenant that holds its claim."""

    @property
    def is_shared(self):
        return any(each.get("isolation") == "Shared" for each in self.every_spec[-1:])

    @property
    def hostname(self):
        zone, _, subdomain = self.claim_key.partition("/txt/_tenant.")
        return f"{subdomain}.{zone.rpartition('/')[2]}"

    def extension(self, name):
        return self.extensions.setdefault(name, Extension(self.id, name))

    def extension_at(self, key):
        """The one whose group that is, or is in."""
        head, _, name = group_of(key).partition(f"-{self.id}-")
        if not (name and "/resourcegroups/rg-" in head):
            return None
        self.extension(name).key = group_of(key)
        return self.extensions[name]

    def given(self, spec):
        """The variables that are the operator's or an extension's. A spec's own win over the latter."""
        return GIVEN | (self.from_extensions - {each["name"] for each in dig(spec, "app", "env") or ()})

    def kind_of(self, key):
        if extension := self.extension_at(key):
            return EXTENSION_GROUP if key == extension.key else IN_EXTENSION
        name, _, rest = key.partition(f"/{SERVER}/")[2].partition("/")
        if name and self.server and name != self.server:
            return parts.IN_OTHER_SERVER if rest else parts.OTHER_SERVER
        return kind_of(key)

    def move_to(self, server):
        former, self.server = self.server, server
        if former not in ("", server):
            self.things = {key: self.kind_of(key) for key in self.things}
            self.in_use = {key for key in self.in_use if self.kind_of(key) != parts.IN_OTHER_SERVER}
            self.gone = {
                key: at for key, at in self.gone.items() if self.kind_of(key) != parts.IN_OTHER_SERVER
            }
            self.note_data_in_use()

    def note_data_in_use(self):
        self.in_use |= {key for key, kind in self.things.items() if kind in (DATABASE, CONTAINER)}

    def note_spec(self, spec, secrets, *, ready, trusted):
        """`secrets` maps a Secret's name to its data."""
        if spec not in self.every_spec:
            self.every_spec.append(spec)
        earlier = [] if ready else self.specs if trusted else self.every_spec
        self.specs = [*(each for each in earlier if each != spec), spec]
        self.borrowed |= settings.borrowed(spec, secrets).keys()
        if settings.has_password(spec):
            self.borrowed.add("PGPASSWORD")

    def owned_since(self, uid, time):
        return (self.claim is not None and self.uid == uid) or self.lost_at.get(uid, -math.inf) >= time

    def is_overdue(self, time):
        """Whether its cleanup has had its time, by any clock that the design allows for."""
        return time >= self.sealed_at + self.patience - 2 * SKEW

    def one(self, cloud, kind):
        keys = (key for key, each in self.things.items() if each == kind and "/me_rg-" not in key)
        return find(cloud, next(keys, ""))

    def left(self):
        return sorted(label_of(key) for key in self.things if key not in self.strays)


def wrong_tags(cloud, environment, spec):
    found = []
    for kind in (GROUP, SERVER, ACCOUNT, APP) if spec.get("tags") else ():
        if thing := environment.one(cloud, kind):
            tags = (thing.tags if kind == GROUP else thing.body.get("tags")) or {}
            found += [
                (TAGS, f"{kind} tag {name} is {tags.get(name)!r}, not {value!r}")
                for name, value in spec["tags"].items()
                if tags.get(name) != value
            ]
    return found


def differences(cloud, environment, spec, secrets=None):
    """How Azure differs from a Tenant's spec, as pairs of a kind and a text. A size set by hand may stay.

    `secrets` maps a Secret's name to its data. Without it, secret values are not compared.
    """
    found = [*parts.unreachable(cloud, environment), *parts.out_of_place(cloud, environment)]
    server, account, app = (environment.one(cloud, kind) for kind in (SERVER, ACCOUNT, APP))
    if not (server and account and app and (revision := serving(app))):
        return found
    asked, container = settings.asked_for(spec), revision.template["containers"][0]
    variables = settings.own_variables(container, spec, environment.given(spec), environment.borrowed)
    containers = {key.rpartition("/")[2] for key, kind in environment.things.items() if kind == CONTAINER}
    allowed = environment.one(cloud, "configurations")
    extensions = set((allowed.properties["value"] if allowed else "").split(","))
    if "configurations" in environment.edited or environment.doubted:
        extensions &= set(asked["database.extensions"].split(","))
    pairs = [
        (
            APP,
            "server",
            next(e["value"] for e in container["env"] if e["name"] == "PGHOST").partition(".")[0],
            server.ref.name,
        ),
        (APP, "image", container["image"], asked["app.image"]),
        (APP, "port", dig(app.properties, "configuration", "ingress", "targetPort"), asked["app.port"]),
        (APP, "maxReplicas", dig(revision.template, "scale", "maxReplicas"), asked["app.maxReplicas"]),
        (APP, "command", settings.words(container), settings.words(spec["app"])),
        (APP, "env", dict(sorted(variables)), dict(sorted(asked["app.env"]))),
        ("configurations", "extensions", ",".join(sorted(extensions)), asked["database.extensions"]),
        (CONTAINER, "missing", sorted(asked["storage.containers"] - containers), []),
    ]
    for kind, thing in ((SERVER, server), (ACCOUNT, account)):
        for name, got in settings.sizes(kind, thing.body).items():
            grown = name == "database.storageGiB" and got > asked[name]
            # Where nobody can tell who raised a size, it is not lowered.
            grown |= environment.doubted and got in environment.ever_asked[name]
            if not grown and environment.by_hand.get(name, (None,))[0] != got:
                pairs.append((kind, name, got, asked[name]))
    if secrets is not None:
        given = {each["name"]: revision.secrets.get(each.get("secretRef")) for each in container["env"]}
        for name, wanted in settings.from_secrets(spec, secrets, environment.given(spec)).items():
            pairs.append((APP, f"secret {name}", given.get(name) or "", wanted))
    return [
        *found,
        *wrong_tags(cloud, environment, spec),
        *processes.differences(cloud, environment, spec, GIVEN),
        *(
            (kind, f"{kind} {what} is {got!r}, not {want!r}")
            for kind, what, got, want in pairs
            if got != want
        ),
    ]
