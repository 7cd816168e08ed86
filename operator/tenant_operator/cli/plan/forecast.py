"""What the operator would do with a Tenant. The hashes and the policies are the operator's own."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum

from tenant_operator.api import size
from tenant_operator.api.base import Model
from tenant_operator.api.status import CleanupStep
from tenant_operator.api.status.life import State
from tenant_operator.api.status.rollout import WaitingReason
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.blueprint.names import Names
from tenant_operator.blueprint.resolve import TenantResolver
from tenant_operator.cli import outlook
from tenant_operator.cli.manifests.overlay import Entry, NotVisible, Overlay, mapping
from tenant_operator.cli.manifests.templates import Templates
from tenant_operator.cli.plan import cautions, cost, processes, work
from tenant_operator.cli.plan.recorded import recorded_azure
from tenant_operator.cli.plan.rehearsal import Rehearsal
from tenant_operator.cli.plan.secrets import Secrets, gather
from tenant_operator.cli.plan.work import PlannedStage
from tenant_operator.cli.preview import new_blueprint
from tenant_operator.cli.tenants import key, outline, parse, stages_of, true_condition
from tenant_operator.core.life.keeping import may_delete
from tenant_operator.core.ownership import placement
from tenant_operator.core.reasons import Doubt, Missing
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import life, limits
from tenant_operator.model.annotations import ACCEPT_VALUES, REDEPLOY
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.catalogue import Catalogue, extend
from tenant_operator.model.hashes import Goal
from tenant_operator.model.life import Order
from tenant_operator.model.release import resolve
from tenant_operator.model.site import Site, hostname_problem
from tenant_operator.model.zone import Spot, spot_of


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    NONE = "none"
    WAIT = "wait"
    REFUSE = "refuse"
    DELETE = "delete"
    RETAIN = "retain"


@dataclass(frozen=True, slots=True)
class Forecast:
    action: Action
    summary: str
    notes: Sequence[str] = ()
    stages: Sequence[PlannedStage] = ()
    """Those that would run."""
    goes: Sequence[str] = ()
    stays: Sequence[str] = ()
    blueprint: Blueprint | None = None
    estimate: cost.Estimate | None = None
    former_estimate: cost.Estimate | None = None


class _Waits(Exception):
    def __init__(self, reason: str, why: str) -> None:
        self.forecast = Forecast(Action.WAIT, f"would be accepted, and wait: {reason}", [why])


class _Refused(_Waits):
    """Waiting would not help."""

    def __init__(self, reason: str, why: str) -> None:
        self.forecast = Forecast(Action.REFUSE, f"would be refused by the operator: {reason}", [why])


def _need_known(what: str, model: Model | None) -> None:
    if model and (choice := model.unknown_choice()):
        why = f"{what} has {choice}, from a later release. Upgrade tenantctl to see what would happen."
        raise _Waits(Doubt.NEWER_FORMAT, why)


class Forecaster:
    """Each new Tenant takes a hostname and a place from those that follow it."""

    def __init__(
        self, overlay: Overlay, fleet: Sequence[Tenant], cloud: str, templates: Templates | None = None
    ) -> None:
        self._overlay, self._cloud = overlay, cloud
        self.templates = templates or Templates(overlay)
        self._counts: Counter[tuple[str, Spot]] = Counter()
        self._hostnames: dict[tuple[str, str], str] = {}
        for tenant in fleet:
            if environment := tenant.status.environment:
                self._occupy(tenant, Site.of(tenant.subdomain, environment))

    def _occupy(self, tenant: Tenant, site: Site) -> None:
        self._counts[site.zone_id.lower(), spot_of(site)] += 1
        self._hostnames[site.zone_id.lower(), site.subdomain] = key(tenant)

    async def apply(self, entry: Entry) -> Forecast:
        return await self.of(entry.tenant(), parse(entry.stored) if entry.stored else None)

    async def of(self, tenant: Tenant, before: Tenant | None) -> Forecast:
        """Both are as the API server has them, with no TenantApp and no extension filled in."""
        try:
            former = before and await self._with_its_app(before, as_stored=True)
            former = former and extend(former, await self.templates.judged(former.spec.class_name))
            resolved = await self._with_its_app(tenant, as_stored=False)
            resolved = extend(resolved, await self._catalogue(tenant.spec.class_name))
            return await self._priced(await self._apply(resolved, former), resolved, former)
        except _Waits as waits:
            return waits.forecast

    async def _priced(self, forecast: Forecast, tenant: Tenant, before: Tenant | None) -> Forecast:
        klass, known = await self._overlay.klass(tenant.spec.class_name), tenant.status.environment
        site = forecast.blueprint.site if forecast.blueprint else known and Site.of(tenant.subdomain, known)
        if not (klass and site):
            return forecast
        was = (
            cost.estimate(before.spec, klass, site)
            if before and forecast.action is not Action.CREATE
            else None
        )
        return replace(forecast, estimate=cost.estimate(tenant.spec, klass, site), former_estimate=was)

    async def _catalogue(self, name: str) -> Catalogue | None:
        klass = None
        with suppress(NotVisible):
            klass = await self._overlay.klass(name)
        return await self.templates.catalogue(name, klass) if klass else None

    async def _with_its_app(self, tenant: Tenant, *, as_stored: bool) -> Tenant:
        if (name := tenant.app_name) is None:
            return tenant
        try:
            return resolve(
                tenant, await self._overlay.app(tenant.metadata.namespace, name, as_stored=as_stored)
            )
        except NotVisible:
            if as_stored:
                return resolve(tenant, None)
            raise _Waits("AppUnknown", f"Cannot read the TenantApp {name}. Give it with -f.") from None

    async def _apply(self, tenant: Tenant, before: Tenant | None) -> Forecast:
        status, name = tenant.status, tenant.spec.class_name
        if tenant.metadata.deletion_timestamp:
            raise _Waits("Deleting", f"The Tenant is being deleted. {outlook.way_back(tenant)}")
        if doubt := true_condition(tenant, "NeedsIntervention"):
            raise _Waits(doubt.reason, doubt.message)
        _need_known("The Tenant", tenant)
        if (stored := size.stored_bytes(tenant.to_json())) > size.MAX_VARIABLE_BYTES:
            raise _Refused(Missing.TOO_LARGE, size.too_large(stored))
        try:
            klass = await self._overlay.klass(name)
        except NotVisible:
            raise _Waits("ClassUnknown", f"Cannot read the TenantClass {name}. Give it with -f.") from None
        _need_known(f"The spec of TenantClass {name}", klass)
        if status.erasure and status.erasure.erased_at:
            if tenant.spec.state is State.OFFBOARDED:
                return Forecast(Action.NONE, "stays the record of an erasure")
            raise _Refused(Missing.ALREADY_ERASED, "It is the record of an erasure, and never builds again.")
        notes, order = outlook.of_order(tenant, klass, datetime.now(UTC)), Order.of(tenant.spec)
        ordered = status.environment is not None and order != Order.on(life.of_status(status))
        if order.state is not State.ACTIVE:
            if order.state is State.OFFBOARDED and status.hold and status.hold.waive_export:
                if tenant.spec.app.export is None:
                    raise _Waits(
                        Missing.EXPORT_FAILED, "The export has not succeeded. Removing it is no waiver."
                    )
                ordered |= before is not None and tenant.spec.app != before.spec.app
            if not ordered:
                return Forecast(Action.NONE, f"stays {order}: nothing would be deployed until it is Active")
            return Forecast(
                Action.UPDATE if order.erase_after is None else Action.DELETE, f"would be {order}", notes
            )
        known = outline(tenant).known
        if later := [stage for stage in status.stages if stage not in known]:
            notes.append(f"This plan leaves out the stages of a later release: {', '.join(later)}.")
        had = stages_of(before, outline(before)) if before and status.environment else set()
        for off in (
            name
            for name, stage in known.items()
            if name in had and stage.only_if is False and not (stage.purpose or stage.extension)
        ):
            notes.append(f"The stage {off} is switched off. What it made is kept, and goes on billing.")
        secrets = await gather(self._overlay, tenant, klass)
        rehearsal = await self._rehearse(tenant, klass, secrets)
        _need_values(tenant, secrets)
        if isinstance(goal := rehearsal.load_goal(), Hold):
            raise _Waits(goal.reason, goal.message)
        if hold := rehearsal.past_limits(goal):
            raise _Waits(hold.reason, hold.message)
        if status.failure and rehearsal.stays_failed():
            raise _Waits(
                status.failure.reason, "It failed with this spec, so only `tenantctl retry` starts it."
            )
        unread = ", ".join(sorted(secrets.unread))
        if before is None or status.cleanup or status.environment is None:
            forecast = self._create(tenant, _needed(klass, name), rehearsal)
            if unread and (tenant.spec.app.env_from or secrets.has_stand_in_seed):
                notes.append(
                    f"Cannot read the Secret {unread}, so its keys are not checked or in a template."
                )
        else:
            if unread:
                notes.append(f"Cannot read the Secret {unread}, so a change to it would not show.")
                former = Rehearsal(before, klass, await gather(self._overlay, before, klass), self._cloud)
                if unedited := former.unchecked_goal():
                    goal = rehearsal.assume_same_secrets(goal, unedited)
            forecast = self._update(before, tenant, klass, rehearsal, goal)
            notes += (unwired := list(cautions.of_unwiring(tenant)))
            if unwired and forecast.action is Action.NONE:
                forecast = Forecast(Action.UPDATE, "would give up an extension, which deploys nothing")
            notes += (domains := list(cautions.of_changed_domains(before, tenant)))
            if domains and forecast.action is Action.NONE:
                forecast = Forecast(Action.UPDATE, "would change its domains, which deploys nothing")
        if ordered and forecast.action is Action.NONE:
            forecast = Forecast(Action.UPDATE, f"would be {order}")
        notes += [*cautions.of_domains(tenant, klass), *cautions.of_ring(tenant, klass)]
        notes += (
            f"Cannot read the template of {each.stage.name}, so parameters are not checked against it."
            for each in forecast.stages
            if each.nested == {}
        )
        if tenant.spec.paused and forecast.stages:
            notes.append("It is paused, so none of this starts until it is resumed.")
        return replace(forecast, notes=[*notes, *forecast.notes])

    async def _rehearse(self, tenant: Tenant, klass: TenantClassSpec | None, secrets: Secrets) -> Rehearsal:
        if secrets.unread and (failure := tenant.status.failure):
            # A stand-in for a Secret's value must not pass for a new one.
            unknown = tenant.status.model_copy(update={"failure": failure.model_copy(update={"inputs": ""})})
            tenant = tenant.model_copy(update={"status": unknown})
        rehearsal = Rehearsal(tenant, klass, secrets, self._cloud)
        stored, lifted = await self._overlay.blocks(tenant.spec.class_name)
        rehearsal.blocklist.note_stored(stored)
        for image in lifted:
            rehearsal.blocklist.lift_as_asked(image)
        return rehearsal

    def _create(self, tenant: Tenant, klass: TenantClassSpec, rehearsal: Rehearsal) -> Forecast:
        blueprint, cleanup, notes = self._place(tenant, klass), tenant.status.cleanup, []
        if cleanup and cleanup.step is not CleanupStep.DONE:
            notes.append(f"The cleanup of environment {cleanup.environment_id} finishes first.")
        if block := rehearsal.blocklist.get(tenant.spec.app.image):
            notes.append(
                f"The class has blocked this image, which failed on {block.tenant}. "
                "That holds only updates, so a new Tenant would get it."
            )
        if tenant.release and tenant.release.revision != tenant.release.latest:
            image = tenant.spec.app.image
            notes.append(f"It starts on the last release that finished, {image}, and follows in its ring.")
        summary = f"would be created as {blueprint.site.hostname} in {blueprint.site.location}"
        if blueprint.site.cell:
            app = tenant.spec.app
            notes.append(
                f"It shares the cell {blueprint.site.placement}, whose apps can reach each other and every "
                f"database's port. Identity is the only wall. Its app takes {app.cpu * app.min_replicas:g} "
                f"to {app.cpu * app.max_replicas:g} of the cell's cores, which `doctor` counts."
            )
        stages = work.first_build(blueprint, klass, rehearsal.secrets)
        notes += processes.describe(tenant.spec, Names(blueprint.site, self._cloud), stages)
        return Forecast(Action.CREATE, summary, notes, stages, blueprint=blueprint)

    def _update(
        self,
        before: Tenant,
        tenant: Tenant,
        klass: TenantClassSpec | None,
        rehearsal: Rehearsal,
        goal: Goal,
    ) -> Forecast:
        journal, again = rehearsal.journal, rehearsal.request_update(goal)
        if not (due := work.due_steps(journal, goal, klass)):
            return Forecast(Action.NONE, "is up to date: nothing would be deployed")
        klass, blueprint = _needed(klass, tenant.spec.class_name), journal.blueprint
        azure = recorded_azure(before, klass, blueprint, rehearsal.secrets, self._cloud)
        returning = rehearsal.is_returning
        stages = work.further_build(journal, goal, due, rehearsal.secrets, azure, returning=returning)
        notes = [f"The annotation {REDEPLOY} sends again: {', '.join(again)}."] if again else []
        notes += processes.describe(
            tenant.spec, Names(blueprint.site, self._cloud), stages, returning=returning
        )
        notes += [*cautions.of_data(before, tenant), *cautions.of_values(before, tenant, rehearsal)]
        notes += cautions.of_extensions(tenant, stages)
        notes += cautions.of_timing(rehearsal, klass, stages)
        if journal.environment.served and any(each.deployments for each in stages):
            notes += cautions.of_changes_by_hand(tenant)
        if why := rehearsal.wait_for(WaitingReason.BLOCKED_IMAGE):
            return replace(
                _Waits(WaitingReason.BLOCKED_IMAGE, why).forecast, notes=[why, *notes], stages=stages
            )
        if not tenant.status.applied:
            summary = f"would go on building environment {blueprint.site.id}"
        elif all(each.only_tags for each in stages):
            summary = f"would set the tags of environment {blueprint.site.id}"
        else:
            summary = f"would redeploy in environment {blueprint.site.id}"
        goes = processes.retired(blueprint, stages)
        return Forecast(Action.UPDATE, summary, notes, stages, goes, blueprint=blueprint)

    def _place(self, tenant: Tenant, klass: TenantClassSpec) -> Blueprint:
        spec, zone, namespace = tenant.spec, klass.dns_zone_id.lower(), tenant.metadata.namespace
        if not placement.allows(klass, namespace):
            raise _Waits(
                Missing.NAMESPACE_NOT_ALLOWED, f"The class {spec.class_name} does not allow {namespace}."
            )
        if problem := hostname_problem(zone, tenant.subdomain):
            raise _Refused(Missing.HOSTNAME_TOO_LONG, problem)
        if limits.matches(tenant.subdomain, klass.reserved_subdomains or ()):
            raise _Refused(
                Missing.SUBDOMAIN_RESERVED, f"The class reserves the subdomain {tenant.subdomain}."
            )
        if (owner := self._hostnames.get((zone, tenant.subdomain), key(tenant))) != key(tenant):
            raise _Waits(Doubt.CLAIMED_ELSEWHERE, f"The Tenant {owner} has the subdomain {tenant.subdomain}.")
        counts = {spot: number for (where, spot), number in self._counts.items() if where == zone}
        if not (fitting := placement.emptiest_first(klass, spec, counts)):
            raise _Waits(Missing.NO_CAPACITY, placement.no_room(klass, spec))
        blueprint = new_blueprint(tenant, klass, fitting[0], self._cloud)
        self._occupy(tenant, blueprint.site)
        return blueprint

    async def delete(self, entry: Entry) -> Forecast:
        """The stored policy counts, not the file's. With no cluster, the Tenant is taken to have served."""
        if self._overlay.kube is None:
            forecast, tenant = await self.apply(entry), entry.tenant()
            if forecast.blueprint is None:
                return forecast
            taken = "With no cluster to ask, it is taken to have served."
            return replace(_deletion(tenant, forecast.blueprint, True), notes=[taken])
        if entry.stored is None:
            return Forecast(Action.NONE, "is not in the cluster")
        tenant = await self._with_its_app(parse(entry.stored), as_stored=True)
        try:
            _need_known("The Tenant", tenant)
        except _Waits as waits:
            return waits.forecast
        environment = tenant.status.environment
        if environment is None or not environment.claimed:
            return Forecast(Action.NONE, "would go, and it owns nothing in Azure")
        blueprint = TenantResolver(tenant, None, self._cloud).blueprint(
            Site.of(tenant.subdomain, environment)
        )
        forecast = _deletion(tenant, blueprint, environment.served)
        notes = ["It is paused, so it stays until it is resumed."] if tenant.spec.paused else []
        klass = None
        with suppress(NotVisible):
            klass = await self._overlay.klass(tenant.spec.class_name)
        notes += outlook.of_deletion(tenant, klass, deletes=forecast.action is Action.DELETE)
        if tenant.spec.protected:
            return Forecast(Action.REFUSE, "would not be deleted", notes)
        wanted = mapping(entry.body.get("spec")).get("deletionPolicy")
        if wanted not in (None, tenant.spec.deletion_policy):
            notes.append(f"The file says deletionPolicy: {wanted}, but that counts only once it is applied.")
        return replace(forecast, notes=notes)


def _need_values(tenant: Tenant, secrets: Secrets) -> None:
    if secrets.lacking:
        raise _Waits(
            Missing.SECRET_NOT_FOUND,
            "The Secret {} is missing, or has no text under the key {}.".format(*secrets.lacking),
        )
    hold, token = tenant.status.hold, tenant.metadata.annotations.get(ACCEPT_VALUES, "").strip()
    # Of a seed that we cannot read, only the operator's word counts.
    if (
        secrets.has_stand_in_seed
        and hold
        and hold.reason == Missing.SEED_CHANGED
        and token != hold.accept_values
    ):
        raise _Waits(hold.reason, hold.message)


def _needed(klass: TenantClassSpec | None, name: str) -> TenantClassSpec:
    if klass is None:
        raise _Waits(Missing.CLASS_NOT_FOUND, f"There is no TenantClass {name}, in the cluster or the files.")
    return klass


def _deletion(tenant: Tenant, blueprint: Blueprint, served: bool) -> Forecast:
    site, policy, had = blueprint.site, tenant.spec.deletion_policy, stages_of(tenant, blueprint)
    possible = {
        part.resource for name, stage in blueprint.known.items() if name in had for part in stage.parts
    }
    # A cleanup also looks in the cell for a certificate, which a tenant with the cell's own never had.
    in_cell = tuple(each.id for each in blueprint.elsewhere)
    possible -= {each for each in possible if each.id.startswith(in_cell)} - blueprint.made_by(had)
    labels = [each.label for each in blueprint.resources if each in possible] + [site.claim.label]
    if Order.of(tenant.spec).erase_after is not None:
        return Forecast(Action.DELETE, f"would go once environment {site.id} has been erased", goes=labels)
    if may_delete(policy, served) or tenant.status.cleanup:
        data = "with its customer's data" if served else "which never served"
        return Forecast(Action.DELETE, f"would delete environment {site.id}, {data} ({policy})", goes=labels)
    summary = f"would go, but environment {site.id} stays and bills ({policy})"
    return Forecast(Action.RETAIN, summary, stays=labels)
