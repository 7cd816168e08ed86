"""The production controller and work queue, wired to the simulated Azure and the in-memory store."""

import asyncio
import random
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from tenant_operator.azure.budget import Budgeted
from tenant_operator.azure.wire import NoReply, Reply
from tenant_operator.model.answer import Answer, Handshake
from tenant_operator.runtime.controller import Config, Controller
from tenant_operator.runtime.ports import Ports
from tenant_operator.runtime.queue import WorkQueue
from tenant_sandbox.azure import Delivery, Outcome, Request
from tenant_sandbox.azure.outsiders.visit import handshake

TIMEOUT = 30


class Wire:
    """The operator's Transport, straight onto the model."""

    def __init__(self, cloud, caller, latency=0):
        self.cloud, self.caller, self.latency = cloud, caller, latency

    async def send(self, request):
        if self.latency:
            await asyncio.sleep(self.latency)
        reply = self.cloud.handle(
            Request(request.method, request.path, request.query, request.headers, request.body, self.caller)
        )
        if reply.delivery is Delivery.HELD:
            await asyncio.sleep(TIMEOUT)
        if reply.delivery is not Delivery.ANSWERED:
            raise NoReply
        return Reply(reply.status, {name.lower(): value for name, value in reply.headers.items()}, reply.body)


class Visitor:
    """The operator's probes, straight onto the model."""

    def __init__(self, cloud):
        self.cloud = cloud

    async def handshake(self, hostname):
        self.cloud.advance()
        reached, expires = handshake(self.cloud.world, hostname)
        if isinstance(reached, Outcome):
            return Handshake(is_invalid=reached is Outcome.NO_CERTIFICATE, has_expired=expires is not None)
        return Handshake(expires and datetime.fromtimestamp(int(expires), UTC))

    async def probe(self, url):
        parts = urlsplit(url)
        visit = self.cloud.visit(parts.hostname, parts.path)
        if visit.outcome is not Outcome.ANSWERED:
            return Answer(str(visit.outcome))
        cause = None if 200 <= visit.status < 300 else f"HTTP {visit.status}"
        return Answer(cause, visit.status, is_azures_page=visit.status == 404 and not visit.revision)


class Process:
    """One operator process. `rewire` may replace its ports, to stand between it and the world."""

    def __init__(self, world, store, *, skew=0, workers=8, budgeted=False, latency=0, rewire=None, **config):
        self.world, self.store = world, store
        arm, visitor = Wire(world.cloud, store.name, latency), Visitor(world.cloud)
        ports = Ports(
            cluster=store,
            arm=Budgeted(arm) if budgeted else arm,
            probe=visitor.probe,
            handshake=visitor.handshake,
            deliver=world.deliver,
            clock=lambda: world.now() + timedelta(seconds=skew),
            random=random.Random(world.random.getrandbits(64)),
        )
        self.queue = WorkQueue()
        config = Config(**{"installation": store.name, "timing": world.timing} | config)
        self.controller = Controller(rewire(ports) if rewire else ports, config, self.queue)
        for body in store.classes.values():
            self.controller.class_seen(body)
        for body in store.tenants.values():
            self.controller.tenant_seen(body)
        for body in store.apps.values():
            self.controller.app_seen(body)
        for body in store.restores.values():
            self.controller.restore_seen(body)
        self.controller.start()
        store.watchers.append(self.watch)
        self.task = asyncio.create_task(self.queue.run(self._work, workers))

    def watch(self, what, body):
        asyncio.get_running_loop().call_soon(getattr(self.controller, what), body)

    def kill(self):
        if self.watch in self.store.watchers:
            self.store.watchers.remove(self.watch)
        self.task.cancel()

    async def _work(self, key):
        try:
            await self.controller.work(key)
        except Exception as error:
            self.world.errors.append(error)
            raise
