"""The commands that steer Tenants. Each stores one small change in the cluster, and needs no Azure."""

import secrets

from tenant_operator.api.approval import Decision, approval_name
from tenant_operator.api.base import API_VERSION
from tenant_operator.api.status.environment import Adoption
from tenant_operator.api.status.life import State
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import ApprovalMode
from tenant_operator.cli import options, outlook, state
from tenant_operator.cli.acting import NotApplicable, annotate, for_each, patch
from tenant_operator.cli.connection import Target
from tenant_operator.cli.errors import Refused
from tenant_operator.cli.output import note
from tenant_operator.cli.selection import Selection
from tenant_operator.cli.tenants import adoption_offer, awaits_approval, key, true_condition
from tenant_operator.cluster.objects import Objects
from tenant_operator.cluster.port import Forbidden
from tenant_operator.core.reasons import Doubt, Failed


def approve(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    comment: options.Comment = "",
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Let a Tenant be activated, where its class asks for approval."""

    async def act(kube: Objects, tenant: Tenant) -> str:
        return await _decide(kube, tenant, Decision.APPROVED, comment, dry_run, named=bool(names))

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def reject(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    comment: options.Comment = "",
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Refuse a Tenant's activation. The Tenant stalls, and nothing is deleted."""

    async def act(kube: Objects, tenant: Tenant) -> str:
        return await _decide(kube, tenant, Decision.REJECTED, comment, dry_run, named=bool(names))

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def retry(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Start a failed or stalled Tenant again, with new deadlines."""

    async def act(kube: Objects, tenant: Tenant) -> str:
        if not (tenant.status.failure or true_condition(tenant, "Stalled")):
            raise NotApplicable("it has not failed, so there is nothing to retry.")
        await annotate(kube, tenant, "retry", secrets.token_hex(4), dry_run)
        return "will be retried" + (" once it is resumed" if tenant.spec.paused else "")

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def pause(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Stop every write to Azure for a Tenant, deletion included. Traffic is untouched."""

    async def act(kube: Objects, tenant: Tenant) -> str:
        if tenant.spec.paused:
            return "was paused already"
        await patch(kube, tenant, {"spec": {"paused": True}}, dry_run)
        return "paused"

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def resume(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Let the operator write to Azure again. A step that was under way gets a new deadline."""

    async def act(kube: Objects, tenant: Tenant) -> str:
        if not tenant.spec.paused:
            out = tenant.spec.state not in (None, State.ACTIVE)
            return "was not paused" + f". It is {tenant.spec.state}: `tenantctl unsuspend` starts it" * out
        going = tenant.metadata.deletion_timestamp or state.erasure_has_begun(tenant)
        if not going:
            await state.show_outlook(kube, tenant, {"paused": False})
        await patch(kube, tenant, {"spec": {"paused": False}}, dry_run)
        return "resumed, and its deletion goes on" if going else "resumed"

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def adopt(
    names: options.Names = None,
    everything: options.Everything = False,
    selector: options.Selector = None,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Take over the environment that an earlier Tenant of the same namespace and name left.

    Use it after a restore, on a new cluster, or for a Tenant that was deleted and made again. If the former
    owner still runs, it stops at its next check. --dry-run says what each Tenant would then change.

    Adopting an environment whose cleanup has begun deletes it, so that is done only for a Tenant you name.
    """

    async def act(kube: Objects, tenant: Tenant) -> str:
        if offer := adoption_offer(tenant):
            effect = (tenant.status.hold and tenant.status.hold.adoption) or Adoption()
            when = " once it is resumed" if tenant.spec.paused else ""
            adopts = f"adopts environment {offer.partition(':')[0]}{when}"
            if effect.deletes and not names:
                note(
                    f"{key(tenant)}: its cleanup has begun, so adopting would delete it. Name it to do that."
                )
                raise NotApplicable("its claim is sealed.")
            await annotate(kube, tenant, "adopt", offer, dry_run)
            if effect.deletes:
                going = ", ".join(effect.deletes)
                return f"{adopts}, which is sealed, and DELETES what is left of it, data included: {going}"
            if effect.keeps:
                adopts += f", which stays {effect.keeps} until the spec says so too, or is confirmed"
            elif dry_run:
                adopts += f", and {_then_deploys(tenant, effect)}"
            return ". ".join([adopts, *outlook.of_adoption(effect, tenant.spec.state)])
        asking, environment = true_condition(tenant, "NeedsIntervention"), tenant.status.environment
        if asking and asking.reason in (Doubt.CLAIMED_ELSEWHERE, Doubt.NEWER_FORMAT):
            refusal = f"it cannot adopt this claim. {asking.message}"
            if asking.reason == Doubt.CLAIMED_ELSEWHERE:
                # An earlier release made its offer in words alone. This one stores it at its next pass.
                refusal = (
                    f"{refusal.rstrip('.')}. If the operator was just upgraded, run this again in a moment."
                )
            raise Refused(refusal)
        if environment and environment.claimed:
            raise NotApplicable(f"it owns environment {environment.id} already.")
        if stalled := true_condition(tenant, "Stalled"):
            raise Refused(f"it is stalled by {stalled.reason}. {stalled.message}")
        raise Refused("the operator has not read its claim yet. Run this again in a moment.")

    selection = Selection(names, selector, all_namespaces)
    for_each(Target(kubeconfig, context, namespace), selection, act, everything=everything, dry_run=dry_run)


def abandon(
    name: options.Name,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    context: options.Context = None,
    kubeconfig: options.Kubeconfig = None,
) -> None:
    """Let a deleted Tenant that needs intervention go, and leave Azure as it is.

    What is left goes on billing. `tenantctl audit` finds it, and `tenantctl purge` deletes it.

    For a new Tenant that has found an earlier environment with no claim, this makes a new one beside it.
    """

    async def act(kube: Objects, tenant: Tenant) -> str:
        environment, hold = tenant.status.environment, tenant.status.hold
        if hold and hold.abandon and tenant.metadata.deletion_timestamp is None:
            await annotate(kube, tenant, "abandon", hold.abandon, dry_run)
            return f"abandons environment {hold.abandon}, which goes on billing, and gets a new, empty one"
        if tenant.metadata.deletion_timestamp is None:
            raise Refused(
                "it is not being deleted. To keep Azure as it is, set deletionPolicy: Retain and delete it."
            )
        if environment is None or not true_condition(tenant, "NeedsIntervention"):
            raise Refused("it does not need intervention, so its deletion will end by itself.")
        await annotate(kube, tenant, "abandon", environment.id, dry_run)
        return f"abandons environment {environment.id}: whatever is left of it goes on billing"

    for_each(
        Target(kubeconfig, context, namespace), Selection([name]), act, everything=False, dry_run=dry_run
    )


def _then_deploys(tenant: Tenant, effect: Adoption) -> str:
    if effect.deploys == () and tenant.spec.state not in (None, State.ACTIVE):
        return f"stays {tenant.spec.state}. What differs in its spec is deployed once it is Active"
    if effect.deploys is None or tenant.status.observed_generation != tenant.metadata.generation:
        return "what it then deploys is not known"
    return f"then deploys {', '.join(effect.deploys) or 'nothing'}"


async def _is_automatic(kube: Objects, tenant: Tenant) -> bool:
    try:
        found = await kube.get("tenantclasses", None, tenant.spec.class_name)
    except Forbidden:  # An approver whose role is bound in one namespace cannot read classes.
        return False
    return found is not None and found["spec"]["activation"]["approval"] == ApprovalMode.AUTOMATIC


async def _decide(
    kube: Objects, tenant: Tenant, decision: Decision, comment: str, dry_run: bool, *, named: bool
) -> str:
    """A Tenant that was named may be decided on before it asks. A sweep takes only those that wait."""
    meta, environment = tenant.metadata, tenant.status.environment
    if environment is None:
        raise NotApplicable("it has no environment yet, and a decision is about one environment.")
    if not (named or awaits_approval(tenant)):
        raise NotApplicable("it is not waiting for approval.")
    name = approval_name(meta.name, environment.id)
    if stored := await kube.get("tenantapprovals", meta.namespace, name):
        if (earlier := stored["spec"]["decision"]) == decision:
            return f"was {decision.lower()} already"
        raise Refused(
            f"it was {earlier.lower()}, and a decision cannot be edited. "
            f"Remove it first: kubectl delete tenantapproval {name} -n {meta.namespace}"
        )
    if true_condition(tenant, "Activated"):
        raise NotApplicable("it is activated already.")
    rejected = environment.rejected or tenant.status.approval == Decision.REJECTED
    if not (rejected or awaits_approval(tenant)) and await _is_automatic(kube, tenant):
        raise Refused(
            f"its class {tenant.spec.class_name} has activation.approval: Automatic, so nobody is asked."
        )
    spec = {"tenantName": meta.name, "environmentId": environment.id, "decision": decision.value}
    approval = {
        "apiVersion": API_VERSION,
        "kind": "TenantApproval",
        "metadata": {"name": name, "namespace": meta.namespace},
        "spec": spec | {"comment": comment},
    }
    await kube.create("tenantapprovals", approval, dry_run=dry_run)
    if (
        decision is Decision.APPROVED
        and (failure := tenant.status.failure)
        and failure.reason == Failed.REJECTED
    ):
        note(f"The rejection stands until you run: tenantctl retry {meta.name} -n {meta.namespace}")
    return f"{decision.lower()} (environment {environment.id})"
