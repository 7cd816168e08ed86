"""A cluster in memory, with one class and one Tenant, on which the operator's own controller runs."""

import asyncio
import itertools
import uuid
from collections.abc import Mapping, Sequence

from tenant_operator.api.base import Json
from tenant_operator.api.restore import TenantRestore
from tenant_operator.api.status import TenantStatus
from tenant_operator.cli.selftest.lab import Lab
from tenant_operator.cluster.port import Ref, Stale
from tenant_operator.runtime.controller import Controller
from tenant_operator.runtime.ports import Ports
from tenant_operator.runtime.purge import never
from tenant_operator.runtime.queue import Key, WorkQueue

NAMESPACE = "selftest"


class Cluster:
    def __init__(self, lab: Lab, klass: Json, spec: Json) -> None:
        self._lab, self._versions = lab, map(str, itertools.count(1))
        self._class, self.tenant = self._new("default", klass), self._new(lab.name, spec)
        self._restore: Json = {}
        self._revisions: dict[str, Json] = {}
        self._queue = WorkQueue()
        probe, handshake, clock, random = lab.outside
        ports = Ports(self, lab.azure, probe, never, clock, random, handshake=handshake)
        self._controller = Controller(ports, lab.config, self._queue)
        self.crash: Exception | None = None
        """What the controller has raised, if anything."""

    async def operate(self) -> None:
        """Until it is cancelled."""
        self._controller.class_seen(self._class)
        self._controller.tenant_seen(self.tenant)
        self._controller.start()
        await self._queue.run(self._work, workers=2)

    async def _work(self, key: Key) -> None:
        try:
            await self._controller.work(key)
        except Exception as error:
            self.crash = error
            raise

    @property
    def status(self) -> TenantStatus:
        return TenantStatus.model_validate(self.tenant["status"])

    @property
    def restore(self) -> TenantRestore:
        return TenantRestore.model_validate(self._restore)

    def edit(self, spec: Json) -> None:
        generation = self.tenant["metadata"]["generation"] + 1
        self.tenant = self._changed(self.tenant, {"generation": generation}, spec=spec)
        self._controller.tenant_seen(self.tenant)

    def add_restore(self, spec: Json) -> None:
        self._restore = self._new("restore", spec)
        self._controller.restore_seen(self._restore)

    def _new(self, name: str, spec: Json) -> Json:
        metadata = {
            "namespace": NAMESPACE,
            "name": name,
            "uid": str(uuid.UUID(int=self._lab.outside.random.getrandbits(128))),
            "generation": 1,
            "creationTimestamp": self._lab.outside.clock().isoformat(),
        }
        return self._changed({"metadata": metadata}, {}, spec=spec, status={})

    def _changed(self, body: Json, metadata: Json, **parts: Json) -> Json:
        return (
            body
            | parts
            | {"metadata": body["metadata"] | metadata | {"resourceVersion": next(self._versions)}}
        )

    def _written(self, body: Json, version: str, metadata: Json, **parts: Json) -> Json:
        if body["metadata"]["resourceVersion"] != version:
            raise Stale
        return self._changed(body, metadata, **parts)

    # What the controller asks of a cluster.

    async def read_tenant(self, namespace: str, name: str) -> Json | None:
        return self.tenant

    async def write_status(self, tenant: Ref, status: Json) -> Json:
        self.tenant = self._written(self.tenant, tenant.resource_version, {}, status=status)
        return self.tenant

    async def write_finalizers(
        self, tenant: Ref, finalizers: Sequence[str], annotations: Mapping[str, str]
    ) -> Json:
        metadata = {"finalizers": list(finalizers), "annotations": dict(annotations)}
        self.tenant = self._written(self.tenant, tenant.resource_version, metadata)
        return self.tenant

    async def write_class_status(self, name: str, resource_version: str, status: Json) -> Json:
        self._class = self._written(self._class, resource_version, {}, status=status)
        asyncio.get_running_loop().call_soon(self._controller.class_seen, self._class)
        return self._class

    async def write_restore_status(
        self, namespace: str, name: str, resource_version: str, status: Json
    ) -> Json:
        self._restore = self._written(self._restore, resource_version, {}, status=status)
        return self._restore

    async def list_revisions(
        self, namespace: str, environment: str, cached: bool = False
    ) -> Mapping[str, Json]:
        return dict(self._revisions)

    async def keep_revision(self, tenant: Ref, environment: str, name: str, data: Json) -> None:
        self._revisions.setdefault(name, data)

    async def drop_revision(self, namespace: str, name: str) -> None:
        self._revisions.pop(name, None)

    async def definition_is_going(self) -> bool:
        return False

    async def publish(self, tenant: Ref, name: str, data: Mapping[str, str]) -> None:
        """Nobody reads its endpoints."""

    async def record_event(self, tenant: Ref, kind: str, reason: str, message: str) -> None:
        if kind == "Warning":
            self._lab.report.tell(f"  {reason}: {message}")

    read_secret = read_config_map = read_approval = read_app = write_app_status = never
