"""What every part of a run works with: its names, Azure, the clock and the report."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from random import Random
from typing import NamedTuple, TypeVar

from tenant_operator.api.base import Json
from tenant_operator.api.status import AzureError
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.azure.arm import Arm
from tenant_operator.azure.wire import Reply, Request, Transport
from tenant_operator.blueprint.names import IDENTITY_API
from tenant_operator.cli.cloud import RetryingTransport
from tenant_operator.cli.doctor import denials
from tenant_operator.cli.output import span
from tenant_operator.cli.selftest.report import NO_ANSWER, Broken, Inconclusive, Report, Step, why
from tenant_operator.core.reads import Config
from tenant_operator.model import errors, marks
from tenant_operator.model.answer import Answer, Handshake
from tenant_operator.model.resource import APP_API, Resource, at, group, record

T = TypeVar("T")
IDENTITIES = "Microsoft.ManagedIdentity/userAssignedIdentities"
PATIENCE = timedelta(minutes=15)
"""For anything that should take a minute or two."""


class Outside(NamedTuple):
    """As in the operator's own ports."""

    probe: Callable[[str], Awaitable[Answer]]
    handshake: Callable[[str], Awaitable[Handshake]]
    clock: Callable[[], datetime]
    random: Random


class Witness:
    """Passes every call on, and notes each right that Azure has found missing."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.denials: dict[str, None] = {}

    async def send(self, request: Request) -> Reply:
        reply = await self._transport.send(request)
        refusal = reply.body if reply.status >= 400 else at(reply.body, "properties", "error")
        if refusal and is_denial(errors.innermost(refusal)):
            said = describe(denials.cause(refusal))
            self.denials[f"{request.method} of {Resource(request.path, '').label}: {said}"] = None
        return reply


def is_denial(error: AzureError) -> bool:
    return error.code.endswith("AuthorizationFailed") or "Authorization failed for template" in error.message


def describe(error: AzureError) -> str:
    return errors.describe(errors.fit_for_status(error))


def refuted_by(error: AzureError, what: str) -> Broken | Inconclusive:
    """A refusal for a right, a policy, a quota or a passing trouble says nothing about an assumption."""
    beside_the_point = any(word in error.code for word in ("Policy", "Quota", "Capacity", "Restricted"))
    kind = Inconclusive if beside_the_point or is_denial(error) or errors.is_transient(error) else Broken
    return kind(f"Azure refused {what}: {describe(error)}.")


@dataclass
class Lab:
    klass: TenantClassSpec
    placement: Placement
    config: Config
    azure: Witness
    outside: Outside
    report: Report
    _direct: RetryingTransport = field(init=False)

    def __post_init__(self) -> None:
        self._direct = RetryingTransport(self.azure)

    @cached_property
    def arm(self) -> Arm:
        return Arm(self._direct)

    @property
    def name(self) -> str:
        """Of the Tenant, and so its subdomain."""
        return f"{marks.SELFTEST_PREFIX}{self.report.run}"

    @property
    def tags(self) -> dict[str, str]:
        return marks.merge_tags(self.klass.tags, {marks.SELFTEST: self.report.run})

    @property
    def group(self) -> Resource:
        """For the experiments. The operator would find them foreign in the environment's own group."""
        return group(self.placement.subscription_id, f"rg-{self.name}-checks")

    @property
    def record(self) -> Resource:
        return record(self.klass.dns_zone_id, "TXT", f"_checks.{self.name}")

    @property
    def identities(self) -> list[Resource]:
        return [
            Resource(f"{self.group.id}/providers/{IDENTITIES}/{name}", IDENTITY_API)
            for name in ("read", "listed")
        ]

    @property
    def jobs(self) -> list[Resource]:
        """In a cell, no two groups may use one name."""
        path = f"{self.group.id}/providers/Microsoft.App/jobs"
        return [Resource(f"{path}/{name}-{self.report.run}", APP_API) for name in ("checks", "short")]

    async def send(
        self,
        method: str,
        resource: Resource,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        """It may be sent more than once."""
        query = {"api-version": resource.api_version}
        return await self._direct.send(Request(method, resource.id, query, body, headers or {}))

    async def write(self, method: str, resource: Resource, body: Json | None = None) -> Reply:
        """For what only prepares a test, so that a refusal proves nothing."""
        reply = await self.send(method, resource, body)
        if reply.status >= 300:
            said = describe(denials.cause(reply.body))
            raise Inconclusive(f"Azure refused a {method} of {resource.label}: {said}.")
        return reply

    async def until(
        self, look: Callable[[], Awaitable[T | None]], what: str, limit: timedelta = PATIENCE
    ) -> T:
        began, is_told = self.outside.clock(), False
        while not (found := await look()):
            if (waited := self.outside.clock() - began) >= limit:
                raise Inconclusive(f"It gave up waiting for {what} after {span(limit)}.")
            if waited > self.config.timing.slow_poll_interval * 2 and not is_told:
                self.report.tell(f"  Waiting for {what}, for up to {span(limit)}.")
                is_told = True
            await asyncio.sleep(self.config.timing.poll_interval.total_seconds())
        return found

    async def read_when(self, resource: Resource, holds: Callable[[Json], object] = bool) -> Json:
        async def look() -> Json | None:
            body = await self.arm.get(resource)
            return body if body and holds(body) else None

        return await self.until(look, resource.label)

    async def step(self, name: str, work: Awaitable[object]) -> bool:
        """Whether it has worked."""
        self.report.tell(f"{name}: started")
        began, failure = self.outside.clock(), None
        try:
            await work
        except NO_ANSWER as error:
            failure = why(error)
        took = self.outside.clock() - began
        self.report.steps.append(Step(name, failure, took.total_seconds()))
        self.report.tell(f"{name}: {'failed' if failure else 'done'} after {span(took)}")
        return failure is None
