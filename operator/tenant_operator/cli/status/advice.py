"""The command that a person should run next."""

import shlex
from collections.abc import Iterator

from tenant_operator.api.status.rollout import WaitingReason
from tenant_operator.api.tenant import Tenant
from tenant_operator.blueprint.resolve import TenantResolver
from tenant_operator.cli.tenants import adoption_offer, awaits_approval, kept_extensions, true_condition
from tenant_operator.core.conditions import SUBDOMAIN_TAKEN
from tenant_operator.core.reasons import Delay, Doubt, Missing
from tenant_operator.core.upkeep.health import is_down
from tenant_operator.model import extensions, life
from tenant_operator.model.actions import Probe
from tenant_operator.model.site import Site


def next_steps(tenant: Tenant) -> list[tuple[str, str]]:
    """Each is a purpose and a command. Empty where there is nothing to do but wait."""
    steps = [*_for_an_outage(tenant), *_for_its_state(tenant), *_for_a_loss(tenant)]
    return steps or list(_for_kept_extensions(tenant))


def _for_kept_extensions(tenant: Tenant) -> Iterator[tuple[str, str]]:
    meta = tenant.metadata
    if not (meta.deletion_timestamp or life.is_out(tenant.spec, tenant.status)):
        for name in kept_extensions(tenant):
            yield (
                f"if the data of the extension {name} is no longer needed, delete it",
                f"tenantctl retire-extension {meta.name} {name} -n {meta.namespace}",
            )


def _for_an_outage(tenant: Tenant) -> Iterator[tuple[str, str]]:
    """A Tenant that needs intervention has told of the likelier cause."""
    running, environment = tenant.status.running, tenant.status.environment
    if not (is_down(tenant.status) and environment) or true_condition(tenant, "NeedsIntervention"):
        return
    if running and running.probe_url:
        yield "ask it as the operator does", shlex.join(["curl", "-i", running.probe_url])
    site = Site.of(tenant.subdomain, environment)
    app = TenantResolver(tenant, None, "AzurePublicCloud").blueprint(site).find(Probe).action.app
    where = ["-n", app.name, "-g", environment.resource_group, "--subscription", environment.subscription_id]
    yield "read the app's log", shlex.join(["az", "containerapp", "logs", "show", *where])


def _for_a_loss(tenant: Tenant) -> Iterator[tuple[str, str]]:
    meta, hold = tenant.metadata, tenant.status.hold
    if hold and hold.accept_loss:
        yield (
            "or, if it cannot be restored, give the data up and have an empty one made",
            f"tenantctl accept-loss {meta.name} -n {meta.namespace}",
        )


def _for_its_state(tenant: Tenant) -> list[tuple[str, str]]:
    meta, status, klass = tenant.metadata, tenant.status, tenant.spec.class_name
    it = f"{meta.name} -n {meta.namespace}"
    if status.observed_generation < 0:
        return [
            ("check that the operator runs", "kubectl get pods -A -l app.kubernetes.io/name=tenant-operator")
        ]
    adopt = [("take the environment over", f"tenantctl adopt {it}")] if adoption_offer(tenant) else []
    if tenant.spec.paused:
        return [("let it go on", f"tenantctl resume {it}"), *adopt]
    if adopt and not meta.deletion_timestamp:
        return adopt
    if true_condition(tenant, SUBDOMAIN_TAKEN):
        return [("delete it, and create it with another subdomain", f"kubectl delete tenant {it}")]
    if status.hold and status.hold.reason == Missing.APP_NOT_FOUND:
        return [("see which TenantApps exist", f"kubectl get tenantapps -n {meta.namespace}")]
    if status.hold and status.hold.reason == Missing.EXTENSION_INVALID:
        return [("see what is wrong with the class's extensions", f"tenantctl doctor {klass}")]
    if doubt := true_condition(tenant, "NeedsIntervention"):
        if doubt.reason == Doubt.NEWER_FORMAT:
            return [("find the operator's release, and upgrade it", "helm list -A")]
        if meta.deletion_timestamp:
            return [
                *adopt,
                ("fix the cause, and it goes on by itself", f"tenantctl status {it} --watch"),
                ("or give up, and leave Azure as it is", f"tenantctl abandon {it}"),
            ]
        return [("compare Azure with the cluster", "tenantctl audit")]
    if stalled := true_condition(tenant, "Stalled"):
        match stalled.reason:
            case Missing.CLASS_NOT_FOUND:
                return [("see which classes exist", "kubectl get tenantclasses")]
            case Missing.NAMESPACE_NOT_ALLOWED | Missing.NO_CAPACITY:
                return [("change the class", f"kubectl edit tenantclass {klass}")]
            case Missing.DRIFT_PERSISTS:
                return [("once whatever changes it has been stopped", f"tenantctl retry {it}")]
            case Missing.HOSTNAME_TOO_LONG:
                return [("delete it, and create it with a shorter subdomain", f"kubectl delete tenant {it}")]
            case Missing.DOMAIN_UNVERIFIED:
                return [
                    ("have the records put back, or take the domain off", f"kubectl edit tenant {it}"),
                    ("or update now, though that may unbind the domain", f"tenantctl rollout skip {it}"),
                ]
            case Missing.SEED_CHANGED | Missing.REVISION_LOWERED:
                back = "the former seed" if stalled.reason == Missing.SEED_CHANGED else "the higher revision"
                purpose = f"unless you put {back} back, see which values would change"
                return [(purpose, f"tenantctl accept-values {it} --dry-run")]
            case Missing.LIMIT_EXCEEDED:
                return [
                    ("ask for less", f"kubectl edit tenant {it}"),
                    ("or raise the limit", f"kubectl edit tenantclass {klass}"),
                ]
            case Missing.APP_MISMATCH:
                return [
                    ("change its TenantApp", f"kubectl edit tenantapp {tenant.app_name} -n {meta.namespace}")
                ]
            case Missing.EXTENSION_MISMATCH:
                kept = list(_for_kept_extensions(tenant)) if "Retire one" in stalled.message else []
                return [
                    ("correct spec.extensions", f"kubectl edit tenant {it}"),
                    ("or the class", f"kubectl edit tenantclass {klass}"),
                    *kept,
                ]
            case Missing.STATE_UNCONFIRMED:
                return [
                    (
                        "unless the spec is the older one, see what it would do",
                        f"tenantctl confirm-state {it} --dry-run",
                    )
                ]
            case Missing.EXPORT_FAILED:
                return [("once the cause is fixed", f"tenantctl retry {it}")]
            case Missing.PROTECTED:
                return [("lift the protection, or keep the environment", f"kubectl edit tenant {it}")]
            case Missing.ERASURE_CALLED_OFF:
                return [("keep the environment, or offboard it again", f"kubectl edit tenant {it}")]
            case Missing.ALREADY_ERASED:
                return [("delete it, and create it anew", f"kubectl delete tenant {it}")]
            case Missing.TOO_LARGE:
                return [("shorten its variables", f"kubectl edit tenant {it}")]
            case Missing.SECRET_NOT_FOUND:
                return [("see which Secrets exist", f"kubectl get secrets -n {meta.namespace}")]
    if status.failure and not meta.deletion_timestamp:
        retry = "once the cause is fixed", f"tenantctl retry {it}"
        if extensions.is_stage_name(status.failure.stage):
            return [("check the template and the operator's rights", f"tenantctl doctor {klass}"), retry]
        return [retry]
    if stalled:
        return [("check the class against Azure", f"tenantctl doctor {klass}")]
    if awaits_approval(tenant):
        return [("activate it", f"tenantctl approve {it}"), ("or refuse", f"tenantctl reject {it}")]
    held = status.hold and status.hold.reason in (Delay.WAITING_FOR_ROLLOUT, Delay.WAITING_FOR_WINDOW)
    if held and (update := status.update):
        namespace, _, name = (update.waiting_for or "").partition("/")
        look = [("see what holds it", f"tenantctl status {name} -n {namespace}")] if name else []
        if update.waiting_reason == WaitingReason.RELEASE:
            look = [("follow the release", f"tenantctl rollout status {tenant.app_name} -n {meta.namespace}")]
        if update.waiting_reason == WaitingReason.BLOCKED_IMAGE:
            what = "update" if update.change and update.change.extensions else "image"
            return [*look, (f"see why the {what} is blocked", f"tenantctl rollout status --class {klass}")]
        return [*look, ("skip the rings and the window", f"tenantctl rollout skip {it}")]
    return []
