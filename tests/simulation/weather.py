"""The simulator's named faults, with random options that stay inside what the design promises."""

from simulation.truth import SKEW
from tenant_sandbox.azure.catalogue import CATALOGUE, CONTRARY_READINGS, MILDER_READINGS

# Read lag, clock skew and a direct write's delay must fit into the settle time together.
READ_LAG = 28

# None of these is a cause for a Tenant to fail, as long as it ends well inside a deadline.
_OF_CALLS = (
    *("reply-lost", "request-lost", "gateway-timeout", "gateway-timeout-applied", "server-error"),
    *("forbidden", "bad-credentials", "throttled", "busy-resource", "flaky"),
)
_LAGS = ("read-lag", "flapping-reads", "stale-lists", "stale-reads", "executions-lag")
_ODDITIES = (
    *("no-quota-headers", "empty-pages", "visible-while-creating", "early-404", "group-reappears"),
    *("nested-errors", "capitalised-errors", "generic-errors", "lingering-dns-link"),
    *("lingering-platform-group", "server-settles-late", "late-delivery", "clock-skew"),
    *("defender", "certificate-drops-tags"),
)
_BRIEF = ("admin-race", "server-busy", "principal-not-found", "group-delete-rolls-back", "delete-fails")
HARMLESS = (*_OF_CALLS, *_LAGS, *_ODDITIES, *_BRIEF)
# The invariants rest on these not happening, which is what `tenantctl selftest` looks for.
_RULED_OUT = ("expiry-ignored", *CONTRARY_READINGS)
HARMFUL = tuple(name for name in CATALOGUE if name not in (*HARMLESS, *MILDER_READINGS, *_RULED_OUT))
# These leave Azure at work behind a failure, which is what the drain is for. They are drawn more often.
OF_CLEANUP_RACES = ("deployment-timeout", "deployment-canceled", "resource-fails", "slow-resource") * 3
# The readiness path may redirect, and the site be public though the probe never passes.
OF_PROBES = ("app-unavailable",) * 6
OF_DESKS = (
    *(
        "executions-lag",
        "executions-lag",
        "job-starts-stale-template",
        "job-starts-stale-template",
        "job-fails",
    ),
    *("job-hangs", "app-starts-slowly", "negative-dns-cache", "recheck-bound-hostnames"),
    *("failed-certificate-sticks", "analysis-omits-records"),
)
OF_DELETES = (
    *(
        "stale-reads",
        "early-404",
        "group-reappears",
        "group-delete-rolls-back",
        "delete-fails",
        "delete-stuck",
    ),
    *("lingering-dns-link", "lingering-platform-group", "lingering-subnet", "stuck-environment"),
    *("foreign-resource", "policy-resource", "lock"),
)

_PATHS = (None, None, None, "deployments", "dnszones", "_tenant.", "flexibleServers", "containerApps")
_TYPES = (
    "Microsoft.DBforPostgreSQL/flexibleServers",
    "Microsoft.Storage/storageAccounts",
    "Microsoft.Network/virtualNetworks",
    "Microsoft.Network/privateEndpoints",
    "Microsoft.App/managedEnvironments",
    "Microsoft.App/containerApps",
    "Microsoft.App/managedEnvironments/managedCertificates",
)
_STEPS = (None, "-network", "-server", "-storage", "-access", "-pull", "-environment", "-app", "-hostname")


def options_for(name, rng, speed):
    """A fault's durations are in Azure's seconds, of which `speed` pass in each of the operator's."""
    if name == "flaky":
        return {"share": rng.choice((0.1, 0.3)), "lasts": rng.choice((600, 3000)) * speed}
    if name in _OF_CALLS:
        options = {"match": rng.choice(_PATHS), "skip": rng.choice((0, 0, 1, 3, 8))}
        options |= {"times": rng.choice((1, 1, 2, None)), "lasts": rng.choice((100, 600)) * speed}
        return options | ({"seconds": rng.choice((5, 60, 200)) * speed} if name == "throttled" else {})
    if name in _LAGS:
        return {"seconds": rng.choice((10, READ_LAG)) * speed}
    if name == "late-delivery":
        return {"match": "deployments", "times": 1, "seconds": rng.choice((20, 55, 100, 900, 4000)) * speed}
    if name == "clock-skew":
        return {"seconds": rng.choice((-SKEW, SKEW))}
    if name in _BRIEF:
        return {"times": rng.choice((1, 2))}
    if name in _ODDITIES:
        return {}
    if name == "subscription-disabled":
        return {"lasts": rng.choice((100, 3000)) * speed}
    options = {"times": rng.choice((1, 1, None))}
    if name in ("history-pruned", "deployment-canceled", "deployment-stuck"):
        options["match"] = rng.choice(_STEPS)
    elif name in ("lock", "tags-overwritten"):
        options |= {"type": rng.choice((None, None, *_TYPES[:6])), "match": "/rg-"}
    elif name == "no-capacity":
        options["type"] = rng.choice((_TYPES[0], _TYPES[4]))
    elif name == "provider-unregistered":
        options["match"] = rng.choice(_TYPES).partition("/")[0]
    elif CATALOGUE[name].options.get("type", "") is None:
        options["type"] = rng.choice(_TYPES[:2] if name == "name-taken" else _TYPES)
    if name == "app-unavailable":
        options |= rng.choice(({"status": 503}, {"status": 302, "match": "/healthz", "times": None}))
    if name == "slow-resource":
        options["seconds"] = rng.choice((600, 3000)) * speed
    if name == "deployment-timeout":
        options["lag"] = rng.choice((200, 1500)) * speed
    return options
