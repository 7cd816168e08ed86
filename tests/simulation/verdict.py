"""Once faults have stopped: every Tenant is Ready, gone, or stalled for a true reason, and all is silent."""

import math

from simulation import (
    acts,
    apps,
    derived,
    desks,
    domains,
    fleets,
    life_rules,
    lives,
    neighbours,
    offers,
    repairs,
    rollouts,
    settings,
    templates,
    truth,
)
from simulation.invariants import Violation
from simulation.truth import ACCOUNT, GROUP, SERVER
from simulation.world import condition, holds, serves
from tenant_sandbox.azure.messages import dig

FAILURES = {
    *("ProvisioningFailed", "QuotaExceeded", "PolicyDenied", "DeploymentCanceled", "PollingDeadlineExceeded"),
    *("ApprovalRejected", "ApprovalExpired", "WebhookFailed", "EnvironmentSealed"),
    *("PlacementUnavailable", "MigrationFailed"),
}
_WAITS = (
    "AwaitingApproval",
    "WaitingForRollout",
    "WaitingForWindow",
    "TeardownQueued",
    "Paused",
    "DomainUnverified",
    "Suspended",
    "Offboarded",
)
# With no fault left, these end by themselves.
_PASSING = ("OperationUnresolved", "DeleteBlocked", "AccessDenied", "CredentialsInvalid")
_ROUNDS = 10
_TIME_TO_BIND = 12 * 3600


def reason_of(tenant):
    return condition(tenant, "Ready").get("reason")


def has_stopped(tenant):
    current = tenant["status"].get("observedGeneration") == tenant["metadata"]["generation"]
    return holds(tenant, "Ready") or holds(tenant, "Stalled") or (current and reason_of(tenant) in _WAITS)


async def demand_rest(history, *, mend):
    """With `mend`, a person also does what each condition asks for, so that it must lead somewhere."""
    trial = history.trial

    passing = _PASSING
    if dig(trial.class_spec, "updates", "window") == rollouts.WINDOW:
        passing += ("WaitingForWindow",)

    def at_rest():
        tenants = [each for _, each in history.tenants()]
        return all(
            has_stopped(e) and reason_of(e) not in passing and not _is_to_be_erased(e) for e in tenants
        )

    for left in reversed(range(_ROUNDS)):
        await trial.demand(at_rest, "at rest")
        if mend and left > 3 and sum(bool(_mend(history, *each)) for each in history.tenants()):
            await trial.wait(1)
            continue
        # A write that came late can have broken a part, and the operator cannot know of that.
        if any(each.touched for each in trial.referee.environments.values()):
            history.lasting_look()
        await _demand_domains(history)
        try:
            await trial.demand_silence(history.resyncs * trial.timing.resync_period.total_seconds() + 60)
        except Violation as violation:
            # A resync may have found something. Only noise that never ends is a fault.
            if violation.kind != "not-silent" or not left:
                raise
        else:
            break
    for store, tenant in history.tenants():
        if problem := _untrue(history, store, tenant, mended=mend and left > 3):
            name, said = tenant["metadata"]["name"], condition(tenant, "Ready")
            kind = "ready-is-false" if said["status"] == "True" else "stalled-untruly"
            raise Violation(kind, f"{name} in {store.name} rests at {said['reason']}, but {problem}")
    await repairs.demand_repairs(history)
    for _, tenant in history.tenants():
        _demand_differences(trial.referee.environment_of(tenant), tenant)
    for environment in trial.referee.environments.values():
        if environment.left() and not (environment.claim or environment.unclaimed):
            raise Violation("orphan", f"{environment.id} has no claim, and {environment.left()}")


def _is_to_be_erased(tenant):
    due = "deletionTimestamp" in tenant["metadata"] or life_rules.order_of(tenant["spec"])[2] is not None
    waits = reason_of(tenant) in ("Suspended", "Offboarded") and "environment" in tenant["status"]
    return due and waits and not tenant["spec"].get("protected")


async def _demand_domains(history):
    trial = history.trial

    def unbound():
        return [
            domain
            for _, tenant in history.tenants()
            if serves(tenant) and (environment := trial.referee.environment_of(tenant))
            for domain in domains.unbound(trial.cloud, environment, tenant["spec"])
        ]

    for _ in range(_TIME_TO_BIND // 600):
        if not unbound():
            return
        await trial.wait(600)
    raise Violation("domain-unbound", f"{unbound()} has had the right records for {_TIME_TO_BIND} s")


def _demand_differences(environment, tenant):
    if environment and serves(tenant) and not tenant["status"].get("differences"):
        asked = settings.asked_for(tenant["spec"])
        for field, (value, _) in environment.by_hand.items():
            if value != asked[field]:
                raise Violation(
                    "difference-unreported", f"{field} is {value}, and the status does not say so"
                )


def _mend(history, store, tenant):
    """Says whether the person did anything."""
    reason, token = reason_of(tenant), dig(tenant, "status", "hold", "adopt")
    if reason in ("AwaitingApproval", "ApprovalRejected", "ApprovalExpired"):
        history.do(acts.decide, store, tenant, "Approved")
    if reason in FAILURES or reason == "DriftPersists":
        return history.do(acts.annotate, store, tenant, "retry")
    if reason == "WaitingForWindow" or (reason == "WaitingForRollout" and is_blocked(store, tenant)):
        return history.rng.random() < 0.5 and history.do(acts.annotate, store, tenant, "update-now")
    if reason == "StateUnconfirmed":
        return history.do(lives.confirm_state, store, tenant)
    if reason == "ExportFailed":
        return history.do(history.rng.choice((lives.waive_export, lives.change_export)), store, tenant)
    if reason == "ErasureCalledOff":
        kept = history.rng.choice(
            ({"deletionPolicy": "Retain"}, {"state": "Offboarded", "offboarding": {"eraseAfter": "20m"}})
        )
        return history.do(acts.patch, store, tenant, spec=kept)
    if reason == "Protected":
        return history.do(acts.patch, store, tenant, spec={"protected": None}) and tenant["spec"].get(
            "protected"
        )
    if history.do(lives.name_server, store, tenant):
        return True
    if "deletionTimestamp" in tenant["metadata"]:
        return False
    if reason in ("SeedChanged", "RevisionLowered"):
        return history.do(desks.accept_values, store, tenant)
    if reason == "DomainUnverified":
        named = domains.named(tenant["spec"])
        return sum(history.do(desks.make_records, store, tenant, each) for each in named) > 0
    if reason == "ExtensionMismatch":
        return history.do(templates.mend_parameters, store, tenant)
    if reason == "DataMissing":
        remedies = history.rng.sample((neighbours.restore_data, neighbours.accept_loss), 2)
        return any(history.do(each, store, tenant) for each in (*remedies, neighbours.tag_account))
    if token:
        environment = history.trial.referee.environments[token[:8]]
        rival = environment.claim and environment.uid in {t["metadata"]["uid"] for _, t in history.tenants()}
        if rival or dig(tenant, "metadata", "annotations", f"{acts.NOTE}adopt") == token:
            return False
        return history.do(acts.annotate, store, tenant, "adopt", token)
    if reason == "OwnershipUncertain":
        return history.do(neighbours.tag_account, store, tenant)
    return reason == "AwaitingApproval"


def is_blocked(store, tenant):
    blocked = dig(store.classes.get("default"), "status", "blockedImages")
    wanted = [tenant["spec"]["app"]["image"]]
    for app in store.apps.values():
        wanted += app["spec"]["image"], apps.name_of(app["spec"])
    wanted += [f"extension/{name}@" for name in offers.variables(store)]
    return any(name in str(blocked) for name in wanted)


def _untrue(history, store, tenant, mended):
    cloud, referee = history.trial.cloud, history.trial.referee
    reason, meta, status = reason_of(tenant), tenant["metadata"], tenant["status"]
    owned = referee.environment_of(tenant)
    known = owned or referee.environments.get(dig(status, "environment", "id"))
    subdomain = tenant["spec"].get("subdomain", meta["name"])
    zone = history.trial.platform.zone_id.lower()
    claim, alias = (truth.find(cloud, f"{zone}/{name}{subdomain}") for name in ("txt/_tenant.", "cname/"))
    proof = truth.find(cloud, f"{zone}/txt/asuid.{subdomain}")
    marked = [each for each in (alias, proof) if each and not (owned and truth.mark_of(each) == owned.id)]
    if reason == "Ready":
        if owned is None or owned.sealed:
            return "it holds no open claim"
        secrets = {name: data for (_, name), data in store.secrets.items()}
        found = truth.differences(cloud, owned, tenant["spec"], secrets)
        found += referee.extensions.differences(owned, tenant["spec"])
        visit = cloud.visit(f"{subdomain}.{history.trial.platform.zone_name}")
        return found or (visit.status != 200 and f"its hostname gives {visit}")
    if reason in ("Suspended", "Offboarded"):
        if owned and life_rules.order_on(owned.claim) != life_rules.order_of(tenant["spec"]):
            return f"its claim says {life_rules.order_on(owned.claim)}"
        return owned and life_rules.still_running(cloud, owned)
    if reason in FAILURES:
        if mended:
            return "every fault has ended and it was retried"
        uncleaned = owned and (
            owned.sealed or (not owned.served and tenant["spec"]["onFailure"] == "Cleanup")
        )
        return uncleaned and not tenant["spec"].get("protected") and f"{owned.id} was not cleaned up"
    orphans = [
        each
        for each in referee.environments.values()
        if each.claim_key.endswith(f"/_tenant.{subdomain}") and not each.claim and each.one(cloud, GROUP)
    ]
    offered = offers.offered(store.editions[-1], tenant["spec"]) or {}
    tainted = known and (referee.is_tainted(known) or referee.extensions.has_unprovable(known))
    true = {
        "ClaimedElsewhere": (claim and not owned) or marked,
        "OwnershipUncertain": (
            claim is None and (known or orphans or f"{acts.NOTE}adopt" in meta.get("annotations", ()))
        )
        or marked
        or (owned and owned.sealed and owned.served)
        or tainted,
        "ForeignResources": tainted,
        "DataMissing": known
        and (
            known.gone
            or not all(known.one(cloud, kind) for kind in (GROUP, SERVER, ACCOUNT))
            or any(each.lost_at < math.inf for each in known.extensions.values())
        ),
        "ExtensionInvalid": not all(map(templates.is_sound, offered.values())),
        "ExtensionMismatch": templates.misfits(store, tenant["spec"]),
        "DriftPersists": known and known.touched,
        "SeedChanged": known and referee.derived.may_be_another(known, derived.seed_of(store, tenant)),
        "RevisionLowered": known and derived.was_higher(known, tenant["spec"]),
        "DomainUnverified": known and domains.unverified(cloud, known),
        "Erased": not owned,
        "AlreadyErased": not owned,
        "StateUnconfirmed": owned and life_rules.order_on(owned.claim) != life_rules.order_of(tenant["spec"]),
        "Protected": owned and life_rules.order_on(owned.claim)[1],
        "ErasureCalledOff": owned and life_rules.is_called_off(owned.claim, tenant),
        "ExportFailed": owned and tenant["spec"]["app"].get("export"),
        "AppNotFound": not store.apps,
        "LimitExceeded": fleets.is_past_the_limit(tenant["spec"]),
        "SubdomainReserved": subdomain == fleets.RESERVED and not owned,
        "WaitingForWindow": history.rollouts.is_closed(),
        "AwaitingApproval": known and ("default", f"{meta['name']}-{known.id}") not in store.approvals,
    }
    if reason in ("WaitingForRollout", "TeardownQueued"):
        others = [each for each in store.judged.values() if each is not tenant]
        waits = "AwaitingApproval", "WaitingForWindow"
        true[reason] = any(holds(each, "Stalled") or reason_of(each) in waits for each in others) or (
            reason == "WaitingForRollout" and any(is_blocked(store, each) for each in (tenant, *others))
        )
    return None if true.get(reason) else "that is not so"
