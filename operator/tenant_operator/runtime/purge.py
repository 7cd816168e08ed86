"""Deleting a retained environment with the operator's own passes.

The Tenant that owned it is gone, so the passes run on a stand-in that lives in memory: a deleted Tenant
with the claim's UID and `deletionPolicy: Delete`. To the protocol that is an owner whose status was lost,
which is also why a purge can be interrupted and run again. It is an order to delete, so nothing is probed.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from random import Random
from typing import NoReturn

from tenant_operator.api.base import FINALIZER, Json
from tenant_operator.api.status import TenantStatus
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.azure.wire import Transport
from tenant_operator.cluster.port import Ref
from tenant_operator.core.reads import Config
from tenant_operator.model import annotations
from tenant_operator.model.claim import Claim
from tenant_operator.runtime.fleet import Fleet
from tenant_operator.runtime.observe import Observer
from tenant_operator.runtime.ports import Ports
from tenant_operator.runtime.reconcile import Pass
from tenant_operator.runtime.restores import Restores


class ClaimTaken(Exception):
    """A Tenant adopted the environment while it was being purged."""


async def purge(
    arm: Transport,
    config: Config,
    zone_id: str,
    subdomain: str,
    claim: Claim,
    klass: TenantClassSpec | None,
    clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    random: Random | None = None,
) -> AsyncIterator[TenantStatus]:
    """Yields the status after each pass, and ends when the claim is released.

    It does not end by itself while the status says NeedsIntervention or Stalled. Whether the claim may be
    purged is for the caller to judge.
    """
    stand_in = _StandIn(
        {
            "metadata": {
                "namespace": claim.namespace,
                "name": claim.name,
                "uid": claim.uid,
                "resourceVersion": "1",
                "generation": 1,
                "deletionTimestamp": clock().isoformat(),
                "finalizers": [FINALIZER],
                "annotations": {annotations.ZONE: zone_id},
            },
            "spec": {
                "className": "",
                "subdomain": subdomain,
                "deletionPolicy": "Delete",
                "app": {"image": "none"},
            },
        }
    )
    ports = Ports(stand_in, arm, never, never, clock, random or Random())
    config = replace(config, installation=claim.installation)
    fleet, observer = Fleet(), Observer(ports, config.timing.resync_period)
    fleet.store(stand_in.body)
    entry = fleet.entries[claim.namespace, claim.name]
    while look := await Pass(
        ports, config, observer, fleet, entry, lambda: klass, None, Restores(ports)
    ).run():
        yield TenantStatus.model_validate(stand_in.body["status"])
        await asyncio.sleep((look - clock()).total_seconds())


async def never(*arguments: object) -> NoReturn:
    raise AssertionError("a Tenant that lives in memory has no use for this")


class _StandIn:
    def __init__(self, body: Json) -> None:
        self.body = body

    async def write_status(self, tenant: Ref, status: Json) -> Json:
        self.body = {**self.body, "status": status}
        return self.body

    async def write_finalizers(
        self, tenant: Ref, finalizers: Sequence[str], annotations: Mapping[str, str]
    ) -> Json:
        return self.body

    async def definition_is_going(self) -> bool:
        return False

    async def record_event(self, tenant: Ref, kind: str, reason: str, message: str) -> None:
        if reason == "NotOwner":
            raise ClaimTaken

    read_tenant = read_secret = read_approval = read_app = write_app_status = publish = never
    list_revisions = keep_revision = drop_revision = write_class_status = write_restore_status = never
    read_config_map = never
