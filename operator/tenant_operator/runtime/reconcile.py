"""One pass: observe, decide, record, act, and again while there is something to send."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from tenant_operator.api.base import FINALIZER, Json
from tenant_operator.api.status import TenantStatus
from tenant_operator.api.tenant import Tenant
from tenant_operator.api.tenant_app import TenantAppSpec
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.blueprint.resolve import Builder, TenantResolver, build
from tenant_operator.cluster.port import Forbidden, Ref, Stale
from tenant_operator.core.decide import Decision, decide
from tenant_operator.core.observed import Observed, Query, Source, Unobserved
from tenant_operator.core.outcomes import record_outcomes
from tenant_operator.core.reads import Config, Context, Reads
from tenant_operator.core.upkeep.slots import Schedule
from tenant_operator.core.writes import ArmWrite, ConfigMap
from tenant_operator.model import annotations
from tenant_operator.model.catalogue import Catalogue, extend
from tenant_operator.model.release import Releases, resolve, revision_of
from tenant_operator.model.resource import Resource, group
from tenant_operator.runtime.act import act
from tenant_operator.runtime.fleet import Entry, Fleet, trimmed
from tenant_operator.runtime.observe import Observer
from tenant_operator.runtime.ports import Ports, log_fields
from tenant_operator.runtime.restores import Restores

log = logging.getLogger(__name__)

_ROUNDS = 12


class WatchIsBehind(Exception):
    """The watch has yet to bring an edit of the TenantApp or of a TenantRestore. Nothing was sent."""


class Pass:
    """Raises `Stale` as soon as a conditional write shows that the Tenant has changed."""

    def __init__(
        self,
        ports: Ports,
        config: Config,
        observer: Observer,
        fleet: Fleet,
        entry: Entry,
        klass: Callable[[], TenantClassSpec | None],
        releases: Releases | None,
        restores: Restores,
        catalogue: Catalogue | None = None,
        builder: Builder = build,
    ) -> None:
        self._ports, self._config, self._observer, self._fleet = ports, config, observer, fleet
        self._entry, self._klass, self._restores, self._builder = entry, klass, restores, builder
        self._stored = extend(resolve(Tenant.model_validate_json(entry.text), releases), catalogue)
        self._resolver = TenantResolver(self._stored, klass(), config.cloud, builder)
        now = ports.clock()
        # Every round shares these reads and their start, and so one `sendBy`.
        self._observed = Observed(now, now, at_hand=self._at_hand)
        self._listed: set[Query] | None = set() if self._entry.phase == "Ready" else None
        """The answers that came from a listing or a cache. None once every read must be direct."""
        self._uses_survey = self._is_a_crowded_resync(now)

    def _is_a_crowded_resync(self, now: datetime) -> bool:
        entry, due = self._entry, self._entry.memory.resync_at
        crowded = Schedule.among(self._fleet, self._config, entry.uid, entry.lane).crowd is not None
        return crowded and due is not None and due <= now

    async def run(self) -> datetime | None:
        """Returns the time of the next look."""
        ports, tenant = self._ports, self._stored
        for _ in range(_ROUNDS):
            entropy = ports.random.getrandbits(64)
            decision = await self._decide(tenant, entropy)
            to_azure = any(isinstance(write, ArmWrite) for write in decision.writes)
            await self._confirm_release(decision.status)
            await self._report(decision)
            await self._keep_revisions(decision, tenant)
            if decision.finalizer is None and (to_azure or decision.status != self._stored.status):
                await self._record(decision.status)
            self._entry.memory = decision.memory
            for event in decision.events:
                log.log(logging.WARNING if event.kind == "Warning" else logging.INFO, "%s: %s", *event[1:])
                await ports.cluster.record_event(self._ref, *event)
            if decision.finalizer is not None:
                await self._set_finalizer(decision)
                if not decision.finalizer:
                    return None
                tenant = self._stored.model_copy(update={"status": tenant.status})
                continue
            if not decision.writes:
                return decision.next_look
            outcomes = [
                (write, await act(ports, self._observer, self._observed, self._ref, write))
                for write in decision.writes
            ]
            self._observed.at = ports.clock()
            status = record_outcomes(Reads(self._stored, self._observed, self._context(entropy)), outcomes)
            tenant = self._stored.model_copy(update={"status": status})
            if ports.clock() >= self._observed.began + self._config.timing.send_window / 2:
                break
        if tenant.status != self._stored.status:
            await self._record(tenant.status)
        return ports.clock()

    async def _decide(self, tenant: Tenant, entropy: int) -> Decision:
        _describe(tenant)
        while True:
            try:
                decision = decide(tenant, self._observed, self._context(entropy), self._entry.memory)
            except Unobserved as lacking:
                queries = lacking.queries
            else:
                listed, self._listed = self._listed, None
                for query in listed or ():
                    del self._observed.answers[query]
                if listed is not None and self._changes_nothing(decision):
                    self._listed = set()
                    return decision
                if not listed:
                    return decision
                queries = tuple(sorted(listed, key=lambda query: query.name))
            await self._read(queries)

    async def _read(self, queries: Sequence[Query]) -> None:
        direct = [query for query in queries if not await self._take_from_listing(query)]
        if len(direct) == 1:
            await self._observer.read(self._observed, direct[0])
        elif direct:
            async with asyncio.TaskGroup() as reads:
                for query in direct:
                    reads.create_task(self._observer.read(self._observed, query))

    async def _take_from_listing(self, query: Query) -> bool:
        if query.source is Source.REVISIONS and self._listed is not None:
            self._observed.answers[query] = await self._observer.revisions(query, cached=True)
            self._listed.add(query)
        elif wanted := self._for_the_survey(query):
            await self._observer.survey.fetch(*wanted)
            self._observed.at = self._ports.clock()
            if body := self._at_hand(query):
                self._observed.answers[query] = body
        return query in self._observed.answers

    def _for_the_survey(self, query: Query) -> tuple[Resource, str] | None:
        known = self._stored.status.environment
        if self._listed is None or not self._uses_survey or query.source is not Source.RESOURCE or not known:
            return None
        return Resource(query.name, query.api_version), group(known.subscription_id, known.resource_group).id

    def _at_hand(self, query: Query) -> Any:
        if (wanted := self._for_the_survey(query)) is None:
            return self._observer.recent(query)
        if (body := self._observer.survey.find(*wanted)) and self._listed is not None:
            self._listed.add(query)
        return body

    def _changes_nothing(self, decision: Decision) -> bool:
        """But for the ConfigMap, which follows from the status alone."""
        acts = decision.events or decision.keep or decision.drop or decision.restores
        writes = any(not isinstance(each, ConfigMap) for each in decision.writes)
        return not (acts or writes) and decision.finalizer is None and decision.status == self._stored.status

    def _context(self, entropy: int) -> Context:
        """The spec cannot change within a pass, since every write is conditional on it. The class can."""
        if (klass := self._klass()) is not self._resolver.klass:
            self._resolver = TenantResolver(self._stored, klass, self._config.cloud, self._builder)
        restores = self._restores.of(self._ref[:2])
        return Context(self._config, klass, self._resolver, self._fleet, entropy, restores)

    @property
    def _ref(self) -> Ref:
        meta = self._stored.metadata
        return Ref(meta.namespace, meta.name, meta.uid, meta.resource_version)

    async def _confirm_release(self, status: TenantStatus) -> None:
        """Nothing fences the TenantApp, so it is read before a release is noted or begun."""
        release, meta = self._stored.release, self._stored.metadata
        if release is None or _release_steps(status) == _release_steps(self._stored.status):
            return
        body = await self._ports.cluster.read_app(meta.namespace, release.app)
        if (body and revision_of(TenantAppSpec.model_validate(body["spec"]))) != release.latest:
            raise WatchIsBehind

    async def _report(self, decision: Decision) -> None:
        try:
            for restore, status in decision.restores:
                await self._restores.write(restore, status)
        except Stale:
            raise WatchIsBehind from None

    async def _record(self, status: TenantStatus) -> None:
        before, recorded = self._stored.status, self._stored.model_copy(update={"status": status})
        self._fleet.index(recorded)
        self._took(await self._ports.cluster.write_status(self._ref, status.to_json()))
        _describe(recorded)
        for name, record in status.stages.items():
            earlier = before.stages.get(name)
            if record.started_at and record.finished_at and not (earlier and earlier.finished_at):
                self._ports.stage_ended(name, (record.finished_at - record.started_at).total_seconds())

    async def _keep_revisions(self, decision: Decision, tenant: Tenant) -> None:
        """Without them only repairs during a held update are lost, so a refusal stops nothing."""
        if not (decision.keep or decision.drop) or (environment := decision.status.environment) is None:
            return
        cluster, namespace = self._ports.cluster, tenant.metadata.namespace
        try:
            for name, data in decision.keep.items():
                await cluster.keep_revision(self._ref, environment.id, name, data)
            for name in decision.drop:
                await cluster.drop_revision(namespace, name)
        except Forbidden as refusal:
            await cluster.record_event(
                self._ref, "Warning", "SpecNotKept", f"Cannot keep the spec: {refusal}"
            )
        self._observed.answers.pop(Query(Source.REVISIONS, f"{namespace}/{environment.id}"), None)

    async def _set_finalizer(self, decision: Decision) -> None:
        others = [each for each in self._stored.metadata.finalizers if each != FINALIZER]
        finalizers, notes = ([*others, FINALIZER], {annotations.ZONE: decision.zone})
        if not decision.finalizer:
            finalizers, notes = others, {}
        self._took(await self._ports.cluster.write_finalizers(self._ref, finalizers, notes))

    def _took(self, body: Json) -> None:
        entry, ref = self._entry, self._ref
        # If the watch has been quicker than the reply, what it brought is at least as new.
        if (
            self._fleet.entries.get((ref.namespace, ref.name)) is entry
            and entry.version == ref.resource_version
        ):
            stored = self._fleet.store(body)
            if entry.version != ref.resource_version:
                entry.ahead = [*entry.ahead[-63:], entry.version]
        else:
            stored = Tenant.model_validate(trimmed(body))
        resolved = {name: getattr(self._stored, name) for name in ("spec", "release", "extended")}
        self._stored = stored.model_copy(update=resolved)


def _release_steps(status: TenantStatus) -> tuple[str | None, datetime | None]:
    return status.app.revision if status.app else None, status.update.started_at if status.update else None


def _describe(tenant: Tenant) -> None:
    meta, status = tenant.metadata, tenant.status
    log_fields.set(
        {
            "tenant": f"{meta.namespace}/{meta.name}",
            "environment": status.environment.id if status.environment else None,
            "stage": ",".join(name for name, record in status.stages.items() if record.step) or None,
            "generation": meta.generation,
        }
    )
