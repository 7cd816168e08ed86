"""From watch events to passes: which Tenant is looked at when."""

import heapq
import logging
from contextlib import suppress

from pydantic import ValidationError

from tenant_operator.api.base import FINALIZER, Json
from tenant_operator.api.status.rollout import WaitingReason
from tenant_operator.api.tenant import Tenant
from tenant_operator.blueprint.resolve import remembering_builder
from tenant_operator.cluster.port import Stale
from tenant_operator.core.peers import Peer
from tenant_operator.core.reads import Config
from tenant_operator.core.reasons import RESTED, Delay
from tenant_operator.core.upkeep.gate import ranker
from tenant_operator.core.upkeep.rollout import is_soaking
from tenant_operator.core.upkeep.slots import Schedule, next_slot
from tenant_operator.model import annotations, generated, redeploy
from tenant_operator.runtime.apps import APP_STATUS, Apps
from tenant_operator.runtime.census import Census, take_census
from tenant_operator.runtime.classes import Classes
from tenant_operator.runtime.fleet import Entry, Fleet, key_of
from tenant_operator.runtime.observe import Observer
from tenant_operator.runtime.ports import Ports
from tenant_operator.runtime.queue import FIRST_RETRY, Key, Priority, WorkQueue, is_chore
from tenant_operator.runtime.reconcile import Pass, WatchIsBehind
from tenant_operator.runtime.restores import UNCLAIMED, Restores

__all__ = ["Census", "Config", "Controller"]

log = logging.getLogger(__name__)

_LASTING = (WaitingReason.BLOCKED_IMAGE, WaitingReason.FAILED_UPDATE, WaitingReason.WINDOW)


class Controller:
    def __init__(self, ports: Ports, config: Config, queue: WorkQueue) -> None:
        self._ports, self._config, self._queue = ports, config, queue
        self._fleet = Fleet()
        self._observer = Observer(ports, config.timing.resync_period)
        self._classes = Classes(ports, config, queue, self._fleet, self._observer)
        self._apps = Apps(ports, queue, self._fleet)
        self._restores = Restores(ports)
        self._builder = remembering_builder()
        self._at_rest: dict[Key, bool] | None = {}
        """Until the start: the Tenants that need no pass at once, and whether each has Secrets to watch."""

    def start(self) -> None:
        """Call once this process leads and has seen every class and Tenant."""
        at_rest, self._at_rest = self._at_rest or {}, None
        now, timing = self._ports.clock(), self._config.timing
        self._classes.start()
        self._apps.start()
        for key, entry in self._fleet.entries.items():
            peer, releases = self._fleet.peer(key), self._apps.releases(entry.app)
            if key not in at_rest or (entry.app and not releases) or (peer and peer.unseen):
                self._queue.add(key, Priority.POLL if entry.placed else Priority.CHANGE, lane=entry.lane)
                continue
            schedule = Schedule.among(self._fleet, self._config, entry.uid, entry.lane)
            entry.memory.resync_at = schedule.next_resync(now)
            entry.memory.probe_at = schedule.first_probe(now)
            look = min(entry.memory.resync_at, entry.memory.probe_at)
            has_secrets = at_rest[key] or (releases and releases.has_secrets)
            if has_secrets or (peer and is_soaking(peer.update, self._classes.spec(entry.class_name), now)):
                look = min(look, next_slot(entry.uid, now, timing.recheck_interval))
            self._queue.add(key, Priority.RESYNC, (look - now).total_seconds(), entry.lane)
        for key in self._restores.tenants():
            self._judge_restores(key)

    def tenant_seen(self, body: Json) -> None:
        key, meta = key_of(body), body["metadata"]
        entry, version = self._fleet.entries.get(key), meta["resourceVersion"]
        if entry and entry.uid == meta["uid"]:
            if version in entry.ahead:
                del entry.ahead[: entry.ahead.index(version) + 1]
                return
            if version == entry.version:
                return
            entry.ahead.clear()
        before = self._fleet.peer(key)
        try:
            tenant = self._fleet.store(body)
        except ValidationError as problem:
            log.error("cannot read the Tenant: %s", _first_line(problem), extra={"tenant": "/".join(key)})
            self._forget(key)
            return
        self._take_news()
        if self._at_rest is None:
            self._wake(key)
            self._wake_waiters(tenant.spec.class_name, before, self._fleet.peer(key))
        elif _is_at_rest(tenant):
            self._at_rest[key] = generated.has_secrets(tenant.spec)
        else:
            self._at_rest.pop(key, None)

    def tenant_gone(self, body: Json) -> None:
        entry = self._fleet.entries.get(key_of(body))
        if entry and entry.uid == body["metadata"]["uid"]:
            self._forget(key_of(body))

    def class_seen(self, body: Json) -> None:
        name = body["metadata"]["name"]
        former = self._classes.spec(name)
        try:
            edited = self._classes.seen(body)
        except ValidationError as problem:
            log.error("cannot read the TenantClass %s: %s", name, _first_line(problem))
            return
        self._apps.blocks_changed()
        if edited and (spec := self._classes.spec(name)):
            repin = former and former.cleanup != spec.cleanup
            for key, entry in self._fleet.entries.items():
                if entry.class_name == name and (entry.phase != "Ready" or entry.held or repin):
                    self._wake(key)

    def class_gone(self, body: Json) -> None:
        self._classes.gone(body["metadata"]["name"])

    def app_seen(self, body: Json) -> None:
        try:
            self._apps.seen(body)
        except ValidationError as problem:
            log.error("cannot read the TenantApp %s/%s: %s", *key_of(body), _first_line(problem))
        self._take_news()

    def app_gone(self, body: Json) -> None:
        self._apps.gone(body)
        self._take_news()

    def approval_seen(self, body: Json) -> None:
        key = body["metadata"]["namespace"], body["spec"]["tenantName"]
        if key in self._fleet.entries and self._fleet.entries[key].phase != "Ready":
            self._wake(key)

    def restore_seen(self, body: Json) -> None:
        try:
            self._judge_restores(self._restores.seen(body))
        except ValidationError as problem:
            log.error("cannot read the TenantRestore %s/%s: %s", *key_of(body), _first_line(problem))

    def restore_gone(self, body: Json) -> None:
        self._restores.gone(body)

    def _judge_restores(self, tenant: Key) -> None:
        if tenant in self._fleet.entries:
            self._wake(tenant)
        elif self._at_rest is None and self._restores.of(tenant):
            self._queue.add((UNCLAIMED, "/".join(tenant)), Priority.CHANGE)

    def census(self) -> Census:
        vitals = {key: entry.vitals for key, entry in self._fleet.entries.items() if entry.vitals}
        return take_census(vitals, self._observer.zones(), self._config.installation, self._ports.clock())

    async def work(self, key: Key) -> None:
        try:
            if key[0] == APP_STATUS:
                await self._apps.work(key[1])
            elif key[0] == UNCLAIMED:
                namespace, _, name = key[1].partition("/")
                with suppress(Stale):  # The watch brings the newer version, and this chore with it.
                    await self._restores.refuse_if_absent((namespace, name))
            else:
                await (self._classes.work(key) if is_chore(key) else self._pass(key))
        finally:
            self._take_news()

    def _take_news(self) -> None:
        unblocked, entries = self._classes.take_news(), self._fleet.entries.items()
        held = (
            [key for key, each in entries if each.held and each.class_name in unblocked] if unblocked else []
        )
        for key in (*held, *self._apps.take_news(), *self._classes.take_woken()):
            self._wake(key)

    async def _pass(self, key: Key) -> None:
        entry = await self._entry(key)
        if entry is None:
            return
        catalogue = await self._classes.catalogue(class_name := entry.class_name)
        if self._fleet.entries.get(key) is not entry or entry.class_name != class_name:
            return  # What changed it while the templates were read has asked for another pass.
        if entry.failed_image and self._classes.owes_block(entry.class_name, entry.failed_image):
            # A revert or a deletion would wipe out the only stored trace of the failure.
            self._queue.add(key, Priority.CHANGE, FIRST_RETRY, entry.lane)
            return
        before = self._fleet.peer(key)
        one = Pass(
            self._ports,
            self._config,
            self._observer,
            self._fleet,
            entry,
            lambda: self._classes.spec(entry.class_name),
            self._apps.releases(entry.app),
            self._restores,
            catalogue,
            self._builder,
        )
        try:
            look = await one.run()
        except WatchIsBehind:
            self._queue.add(key, Priority.POLL, self._config.timing.poll_interval.total_seconds(), entry.lane)
            return
        except Stale:
            entry.doubtful = True
            self._wake(key)
            return
        except Exception:
            entry.doubtful = True
            raise
        if look is not None and key in self._fleet.entries:
            priority = (
                Priority.RESYNC if entry.phase in ("Ready", *RESTED) or entry.stalled else Priority.POLL
            )
            priority = Priority.CHANGE if entry.phase == "Deleting" and not entry.stalled else priority
            self._queue.add(key, priority, max((look - self._ports.clock()).total_seconds(), 0), entry.lane)
        after = self._fleet.peer(key)
        if after and after.follows and after.unseen and not (before and before.unseen):
            # It has finished onboarding, on an earlier release.
            self._wake(key)
        self._wake_waiters(entry.class_name, before, after)

    async def _entry(self, key: Key) -> Entry | None:
        entry = self._fleet.entries.get(key)
        if entry is None or not entry.doubtful:
            return entry
        version = entry.version
        body = await self._ports.cluster.read_tenant(*key)
        if self._fleet.entries.get(key) is entry and entry.version == version:
            if body is None:
                self._forget(key)
                return None
            self._fleet.store(body)
            if entry.version != version:
                entry.ahead.append(entry.version)
        entry.doubtful = False
        return self._fleet.entries.get(key)

    def _wake(self, key: Key) -> None:
        if self._at_rest is None and key in self._fleet.entries:
            self._queue.add(key, Priority.CHANGE, lane=self._fleet.entries[key].lane)

    def _forget(self, key: Key) -> None:
        entry, before = self._fleet.entries.get(key), self._fleet.peer(key)
        self._fleet.drop(key)
        self._queue.forget(key)
        self._judge_restores(key)
        self._take_news()
        if entry:
            self._wake_waiters(entry.class_name, before, None)

    def _wake_waiters(self, class_name: str, before: Peer | None, after: Peer | None) -> None:
        """Hand a freed place to the next in line. The rest find out at their next look."""
        if before is None:
            return
        klass = self._classes.spec(class_name)
        if before.tearing_down and not (after and after.tearing_down):
            entries = self._fleet.entries.items()
            queued = (
                k for k, e in entries if e.reason == Delay.TEARDOWN_QUEUED and e.class_name == class_name
            )
            if key := next(queued, None):
                self._wake(key)
        if klass and before.pending and not (after and after.pending):
            rank = ranker(klass.updates)
            pending = [peer for peer in self._fleet.of_class(class_name) if peer.pending]
            waiting = [peer for peer in pending if not peer.running]
            # Each that is woken looks at all the others, so no more are than could start.
            free = klass.updates.max_concurrent - (len(pending) - len(waiting))

            def place(peer: Peer) -> tuple[bool, int, str]:
                """Those whose wait a free place is unlikely to end go last."""
                lasting = peer.update is not None and peer.update.waiting_reason in _LASTING
                return lasting, rank(peer.ring), peer.name

            for peer in heapq.nsmallest(max(free, 1), waiting, place):
                namespace, _, name = peer.name.partition("/")
                self._wake((namespace, name))


def _is_at_rest(tenant: Tenant) -> bool:
    meta, status = tenant.metadata, tenant.status
    settled = status.phase == "Ready" and status.observed_generation == meta.generation
    untouched = FINALIZER in meta.finalizers and annotations.ZONE in meta.annotations
    mine = bool(status.environment and status.environment.owner.endswith(meta.uid))
    unwell = bool(status.probe and status.probe.misses)
    settled = settled and status.baseline is not None and not redeploy.asked_of(tenant)
    settled = settled and not status.errands and status.hold is None and status.granted is not None
    settled = settled and not (status.notices or status.transition)
    return settled and not unwell and untouched and mine and meta.deletion_timestamp is None


def _first_line(problem: ValidationError) -> str:
    error = problem.errors(include_input=False)[0]
    return f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
