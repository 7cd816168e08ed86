"""Every named fault, with the options that it takes and their defaults."""

import math
from dataclasses import dataclass
from typing import Any

FOREVER = math.inf

OPTIONS: dict[str, tuple[type, str]] = {
    "match": (str, "Only where the path, id or image contains this text, in any case"),
    "times": (int, "Strike this many times, then rest"),
    "skip": (int, "Let this many matches pass first"),
    "lasts": (float, "Switch off after this many of Azure's seconds"),
    "method": (str, "Only these HTTP methods, comma-separated"),
    "caller": (str, "Only this caller; otherwise all but `person`"),
    "type": (str, "The resource type, exactly"),
    "seconds": (float, "How long it takes, in Azure's seconds; `inf` is until switched off"),
    "lag": (float, "How much later the provider finishes"),
    "code": (str, "The error code"),
    "status": (int, "The HTTP status"),
    "share": (float, "The share of calls that fail, from 0 to 1"),
    "applied": (float, "The share of the failed writes that are applied all the same, from 0 to 1"),
    "every": (int, "Every n-th call fails, instead of a share"),
    "tag": (str, "The name of the tag"),
    "exempt": (bool, "Whether an environment's ME_ group is exempt from the policy"),
}


@dataclass(frozen=True, slots=True)
class FaultSpec:
    name: str
    description: str
    options: dict[str, Any]  # With their defaults.


def _fault(name: str, description: str, **options: Any) -> FaultSpec:
    return FaultSpec(name, description, {"match": None, "times": None, "skip": 0, "lasts": None, **options})


def _call(name: str, description: str, **options: Any) -> FaultSpec:
    return _fault(name, description, **{"method": None, "caller": None, **options})


def _resource(name: str, description: str, **options: Any) -> FaultSpec:
    return _fault(name, description, type=None, **options)


_WRITES = "PUT,PATCH,DELETE,POST"

_TAG_POLICY = {"tag": "cost-center", "exempt": True}

# Faults that switch others on.
PARTS = {"landing-zone": ("required-tag", "defender", "certificate-drops-tags")}
# Where a fact is unconfirmed, the model takes the harder reading. Each of these gives the other one.
MILDER_READINGS = {
    "roomy-dns-tags": "TXT and CNAME record sets and private DNS links have only the general tag limits",
    "missing-assignment-deleted": "Deleting a missing role assignment gives 204 even under a condition",
    "reserved-words-accepted": "Any name may hold `microsoft` or `windows`",
    "long-platform-group-name": "An ME_ group's name is not cut at 63 characters",
    "auto-binding-accepted": "`bindingType: Auto` is accepted for a hostname that is already bound",
    "empty-extensions-accepted": "An empty `azure.extensions` is always accepted",
    "peerings-survive": "A PUT of a virtual network keeps the peerings that it omits",
    "put-starts-app": "A write of a stopped app starts it",
    "stopped-apps-keep-environment": "An environment whose apps are all stopped is not deleted as idle",
    "neighbours-never-collide": "Writes of different groups to one subnet or environment never get a 409",
}
# Where the operator relies on an unconfirmed fact, the model takes that for true. Each of these denies one.
CONTRARY_READINGS = {
    "dns-conditions-ignored": "A record set is written or deleted whatever its conditional headers say",
    "dns-metadata-cut": "A record set keeps only 128 characters of each metadata value",
    "own-correlation-ids": "A nested deployment has a correlation id of its own",
    "express-environment": "A managed environment refuses jobs",
    "environment-keeps-to-its-group": "A managed environment refuses apps and jobs of other groups",
    "failures-read-degraded": "An execution that has failed reads Degraded",
    "entra-sign-in-refused": "A server refuses the tokens of its Entra administrators",
    "login-keeps-its-databases": "An Entra administrator cannot use a database that the password login owns",
    "variables-expanded": "A process connects with `$(NAME)` and `$$` expanded in its plain variables",
    "secrets-expanded": "A process connects with `$(NAME)` and `$$` expanded in its secrets",
    "trigger-is-fixed": "A job's trigger type cannot be changed",
    "trigger-change-stops-executions": "Changing a job's trigger type stops its running executions",
    "patch-drops-secrets": "A PATCH of an app or a job drops the secrets that it does not name",
    "stopped-app-answers-403": "Azure answers for a stopped app with 403, and not with its 404 page",
    "parameter-reset-ignored": "A server parameter keeps its value when it is reset to the default",
    "restored-server-is-frozen": "A server that a restore made refuses every later write of itself",
    "upgrade-ignored": "A write that raises a server's version succeeds, and leaves the version as it was",
    "stopped-server-ignores-delete": "The delete of a stopped server is accepted, and fails later",
}

_FAULTS = (
    _call("reply-lost", "A request is applied, and the connection drops", method=_WRITES),
    _call("request-lost", "The connection drops before ARM sees the request"),
    _call("late-delivery", "A request gets no reply, and is applied later", method=_WRITES, seconds=90),
    _call("gateway-timeout", "504, and the request is not applied"),
    _call("gateway-timeout-applied", "504, but the request is applied", method=_WRITES),
    _call("server-error", "ARM answers 5xx", status=500, code="InternalServerError"),
    _call(
        "flaky",
        "A share of all calls fails, and some of the writes among them are applied",
        share=0.3,
        applied=0.5,
        every=None,
        status=502,
    ),
    _call("forbidden", "ARM answers 403", code="AuthorizationFailed"),
    _call("bad-credentials", "No token is issued, and ARM answers 401"),
    _call("throttled", "A subscription answers 429, with this Retry-After", seconds=6),
    _call("busy-resource", "One resource answers 429, as Network does when it is busy", method="PUT,DELETE"),
    _call("no-quota-headers", "Replies lack the remaining-quota headers"),
    _call("empty-pages", "A list starts with an empty page that has a nextLink"),
    _resource("read-lag", "A new group, deployment or resource reads 404 for a while", seconds=28),
    _resource("flapping-reads", "Something new reads 404 and 200 by turns for a while", seconds=28),
    _resource("stale-lists", "Lists lack what is new and still show what is deleted", seconds=28),
    _resource("stale-reads", "A deleted resource still reads 200 for a while", seconds=28),
    _resource("visible-while-creating", "A resource created with a 202 can be read before it is done"),
    _resource("early-404", "A resource reads 404 while its delete is still running"),
    _fault("history-pruned", "Someone deletes a deployment's record once it has ended", seconds=0),
    _fault("deployment-canceled", "Someone cancels a deployment; started resources go on", seconds=10),
    _resource("deployment-timeout", "ARM gives up on a resource, which finishes later", seconds=60, lag=600),
    _fault("deployment-stuck", "A deployment makes its resources but does not end", seconds=FOREVER),
    _fault("nested-errors", "A deployment's error is JSON inside strings, two levels deep"),
    _fault("capitalised-errors", "A deployment's error is JSON inside a string, with capitalised keys"),
    _fault("generic-errors", "A deployment's error is generic; only its operations have the cause"),
    _fault("expiry-ignored", "ARM does not act on fail() in a template"),
    _resource(
        "resource-fails",
        "A create or update fails, after its usual time or `seconds`",
        code="ProvisioningFailed",
        seconds=None,
    ),
    _resource(
        "resource-refused", "A provider refuses a create or update at once", code="BadRequest", status=400
    ),
    _resource("slow-resource", "A create or update takes this long", seconds=1800),
    _resource("quota-exceeded", "Preflight refuses a new resource for want of quota", code="QuotaExceeded"),
    _resource("policy-denial", "Azure Policy denies a group or resource"),
    _fault("required-tag", "Azure Policy denies a group or resource that lacks a tag", **_TAG_POLICY),
    _fault("subnet-needs-nsg", "Azure Policy denies a subnet that has no network security group"),
    _fault("defender", "Defender gives each storage account a system topic and an access rule"),
    _fault("certificate-drops-tags", "A managed certificate loses the tags that it is created with"),
    _fault("landing-zone", "required-tag, defender and certificate-drops-tags together", **_TAG_POLICY),
    _fault("subscription-disabled", "A subscription answers reads, and refuses all else"),
    _fault(
        "no-capacity",
        "A new environment or server fails for want of capacity; `match` also takes a location",
        type="Microsoft.App/managedEnvironments",
        code=None,
    ),
    _fault("no-zone-redundancy", "A location is closed to new zone-redundant servers", match="westeurope"),
    _fault("environment-never-ready", "A new environment stays Waiting, but can be deleted", seconds=FOREVER),
    _fault("provider-unregistered", "Providers whose namespace matches are not registered"),
    _resource("name-taken", "Someone else has a resource's global name"),
    _resource("delete-fails", "A delete fails after its usual time", code="InternalServerError"),
    _resource("delete-stuck", "A delete does not end", seconds=FOREVER),
    _fault("stuck-environment", "A managed environment stays in ScheduledForDelete", seconds=FOREVER),
    _fault("group-delete-rolls-back", "A group's delete is blocked and its state rolled back"),
    _fault("group-reappears", "A deleted group comes back, empty", seconds=20),
    _fault("lingering-subnet", "A subnet stays in use after its server or environment", seconds=FOREVER),
    _fault("lingering-dns-link", "A private zone refuses deletion after its link is gone", seconds=130),
    _fault("lingering-platform-group", "An environment's ME_ group outlives it", seconds=300),
    _fault("admin-race", "PostgreSQL refuses an administrator though the server reads Ready"),
    _fault("server-busy", "PostgreSQL refuses writes and deletes", code="ServerBusy"),
    _fault("server-settles-late", "A server stays Updating after its deployment has ended", seconds=120),
    _fault("stopped-server-stays", "PostgreSQL refuses to delete a stopped server, or to restore from it"),
    _fault("restore-omits-administrators", "A restored server has none of its source's administrators"),
    _fault("restored-roles-clash", "A restored server lists no administrators, and refuses their names"),
    _fault("name-reserved", "A server's name is still reserved by a deleted one"),
    _fault("principal-not-found", "A role assignment cannot see the identity yet"),
    _fault("late-role", "A role assignment takes this long to have effect", seconds=300),
    _fault("certificate-pending", "A managed certificate stays Pending", seconds=FOREVER),
    _fault("failed-certificate-sticks", "A failed certificate fails again until it is deleted"),
    _fault("recheck-bound-hostnames", "An app's write is refused if a bound hostname has lost its TXT"),
    _fault("negative-dns-cache", "Azure remembers this long that a DNS record was missing", seconds=900),
    _fault("analysis-omits-records", "A hostname's analysis has no lists of records"),
    _fault("image-pull-fails", "An image cannot be pulled, and the app fails after this long", seconds=600),
    _fault("image-never-ready", "A revision is provisioned but does not become ready", seconds=FOREVER),
    _fault(
        "app-starts-slowly", "A revision needs this long, and fails if its probe allows less", seconds=120
    ),
    _fault("job-fails", "An execution whose job id, image, command or args match fails"),
    _fault("job-hangs", "Such an execution runs until its replicaTimeout, and then fails"),
    _fault("job-pull-hangs", "An execution that cannot pull its image reads Running until its timeout"),
    _fault("job-starts-stale-template", "A start this soon after an update runs the former job", seconds=60),
    _fault("executions-lag", "A new execution is unlisted, and reads 404, for a while", seconds=10),
    _fault("app-unavailable", "An app whose hostname, id or image matches answers 503", status=503),
    _fault("foreign-resource", "A stranger puts a resource into groups", type="Microsoft.Compute/disks"),
    _fault(
        "policy-resource",
        "Azure Policy drops a resource into groups, after a delay",
        type="Microsoft.Insights/activityLogAlerts",
        seconds=30,
    ),
    _resource("lock", "A stranger puts a delete lock on groups, or on the resources that match"),
    _resource("tags-overwritten", "A stranger replaces the tags of groups, or of the resources that match"),
    *(_fault(name, description) for name, description in (MILDER_READINGS | CONTRARY_READINGS).items()),
    FaultSpec(
        "clock-skew",
        "Azure's clock is ahead by this many seconds, unscaled; behind if negative",
        {"seconds": 300, "lasts": None},
    ),
)

CATALOGUE = {fault.name: fault for fault in _FAULTS}
