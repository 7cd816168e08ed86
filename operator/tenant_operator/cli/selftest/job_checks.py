"""Experiments inside the environment's network, as jobs that run with the tenant's identity.

An execution tells only how it ended. So each experiment is given the variables of just the backend that it is
about, and one whose answer is a failure is made only once the same run has been seen to succeed.
"""

import itertools
import secrets
from collections.abc import Mapping
from contextlib import suppress

from tenant_operator.api.base import Json
from tenant_operator.blueprint import executions
from tenant_operator.blueprint.names import DATABASE_LOGIN, DATABASE_NAME
from tenant_operator.blueprint.power import MANUAL
from tenant_operator.blueprint.processes import job_settings
from tenant_operator.cli.selftest import manifests
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.lab import PATIENCE, Lab, refuted_by
from tenant_operator.cli.selftest.report import Broken, Inconclusive
from tenant_operator.model import errors
from tenant_operator.model.resource import Resource, at, state_of

_DATABASE = "AZURE_CLIENT_ID", "PGHOST", "PGUSER", "PGDATABASE"
_BLOBS = "AZURE_CLIENT_ID", "AZURE_STORAGE_BLOB_ENDPOINT"
_SECRET, _NAME = "reference", "SELFTEST_DATABASE"
_REFERENCE = f"$({_NAME})"
"""As the database's name, it lets the process connect only if it has been expanded."""
_TIMEOUT, _SHORT_TIMEOUT, _LONG_RUN = PATIENCE * 2 / 3, PATIENCE / 60, 120


class Experiments:
    def __init__(self, lab: Lab, migration: Json) -> None:
        """Its jobs are copies of the tenant's own migration."""
        self._lab, self._migration, self._numbers = lab, migration, itertools.count()
        self._container = migration["properties"]["template"]["containers"][0]
        self._given = {each["name"]: each for each in self._container["env"]}
        self._job, self._short = lab.jobs

    async def run(self) -> None:
        judge = self._lab.report.judge
        await judge(Assumption.OTHER_GROUPS, self._other_groups())
        await judge(Assumption.COMMAND, self._command())
        await judge(Assumption.DATABASE_SIGN_IN, self._reaches("its database", _DATABASE))
        await judge(Assumption.BLOB_ACCESS, self._reaches("its blobs", _BLOBS))
        await judge(Assumption.FAILURE_ENDS, self._failure_ends())
        await judge(Assumption.PLAIN_VALUES, self._not_expanded({"value": _REFERENCE}))
        await judge(Assumption.SECRET_VALUES, self._not_expanded({"secretRef": _SECRET}))
        before, running = dict[str, object](), list[str]()
        await judge(Assumption.TRIGGER_CHANGE, self._trigger_change(before, running))
        await judge(Assumption.PATCH_MERGES, self._patch_merges(before))
        await judge(Assumption.EXECUTIONS_GO_ON, self._goes_on(running))

    async def signs_in(self, host: str, database: str = DATABASE_NAME) -> str:
        self._lab.report.need(Assumption.DATABASE_SIGN_IN)
        given = {"PGHOST": {"value": host}, "PGDATABASE": {"value": database}}
        return await self._reaches(f"the database {database} of {host.partition('.')[0]}", _DATABASE, given)

    async def uses_the_logins_database(self, server: Resource) -> str:
        """The server gets a password that nobody keeps, and a database that is made after that."""
        lab = self._lab
        lab.report.need(Assumption.DATABASE_SIGN_IN)
        had = (await lab.read_when(server, lambda body: state_of(body) == "Ready"))["properties"]
        login = {
            "authConfig": had["authConfig"] | {"passwordAuth": "Enabled"},
            "administratorLogin": had.get("administratorLogin") or DATABASE_LOGIN,
            "administratorLoginPassword": (password := f"Pw1{secrets.token_hex(16)}"),
        }
        if (reply := await lab.send("PATCH", server, {"properties": login})).status >= 300:
            error = errors.fit_for_status(errors.innermost(reply.body), secrets=[password])
            raise Inconclusive(f"Azure would not give the server a password: {errors.describe(error)}.")

        def takes_it(body: Json) -> bool:
            return state_of(body) == "Ready" and at(body, "properties", "authConfig") == login["authConfig"]

        await lab.read_when(server, takes_it)
        await lab.write("PUT", database := server.child("databases", "owned"), {"properties": {}})
        await lab.read_when(database)
        await lab.read_when(server, takes_it)
        return await self.signs_in(had["fullyQualifiedDomainName"], database.name)

    async def _create(self, job: Resource, settings: Json) -> None:
        lab, had = self._lab, self._migration["properties"]
        registries = [
            {key: each[key] for key in ("server", "identity")}
            for each in had["configuration"].get("registries") or ()
        ]
        identities = {id: dict[str, str]() for id in self._migration["identity"]["userAssignedIdentities"]}
        body = {
            "location": lab.placement.location,
            "tags": lab.tags,
            "identity": {"type": "UserAssigned", "userAssignedIdentities": identities},
            "properties": {
                **{key: had.get(key) for key in ("environmentId", "workloadProfileName")},
                "configuration": settings
                | {"registries": registries, "secrets": [{"name": _SECRET, "value": _REFERENCE}]},
                "template": {"containers": [self._process("check", (), {}, 0)]},
            },
        }
        await self._change("PUT", job, body, "a job")

    async def _change(self, method: str, job: Resource, body: Json, what: str) -> None:
        async def accepted() -> bool:
            """In a cell, a neighbour's write can be in the way."""
            reply = await self._lab.send(method, job, body)
            if reply.status >= 300 and "InProgress" not in (error := errors.innermost(reply.body)).code:
                raise refuted_by(error, what)
            return reply.status < 300

        await self._lab.until(accepted, f"Azure to accept {what}")

    async def _at_rest(self, job: Resource, trigger: str) -> Json:
        def has_ended(body: Json) -> bool:
            shown = at(body, "properties", "configuration", "triggerType") == trigger
            return state_of(body) in ("Failed", "Canceled") or (state_of(body) == "Succeeded" and shown)

        if (state := state_of(body := await self._lab.read_when(job, has_ended))) != "Succeeded":
            raise Broken(f"Azure accepted the write of {job.label}, which then read {state}.")
        return body

    def _process(
        self, name: str, variables: tuple[str, ...], given: Mapping[str, Json], seconds: int
    ) -> Json:
        env = [self._given[manifests.PROGRAM], {"name": _NAME, "value": DATABASE_NAME}]
        env += [{"name": each, **given[each]} if each in given else self._given[each] for each in variables]
        resources = {key: self._container["resources"][key] for key in ("cpu", "memory")}
        same = {key: self._container[key] for key in ("image", "command")}
        return same | {"name": name, "args": manifests.arguments(seconds), "env": env, "resources": resources}

    async def _start(
        self,
        job: Resource,
        variables: tuple[str, ...] = (),
        given: Mapping[str, Json] | None = None,
        seconds: int = 0,
    ) -> str:
        """Gives the execution's name. If Azure's reply lacks it, the list has it beside the container's."""
        process = self._process(f"check-{next(self._numbers)}", variables, given or {}, seconds)
        start = Resource(f"{job.id}/start", job.api_version)
        reply = await self._lab.write("POST", start, {"containers": [process]})

        async def listed() -> str | None:
            for each in await self._executions(job):
                if process["name"] in (
                    c["name"] for c in at(each, "properties", "template", "containers") or ()
                ):
                    return str(each["name"])
            return None

        return str(at(reply.body, "name") or await self._lab.until(listed, "an execution to be listed"))

    async def _executions(self, job: Resource) -> list[Json]:
        return await self._lab.arm.list(f"{job.id}/executions", {"api-version": job.api_version}) or []

    async def _status(self, job: Resource, execution: str) -> str:
        found = (each for each in await self._executions(job) if each["name"] == execution)
        return at(next(found, None), "properties", "status") or "unlisted"

    async def _end(self, job: Resource, execution: str) -> str:
        """Its final status, or the one that it has well after its timeout."""

        async def is_final() -> bool:
            return await self._status(job, execution) in executions.FINAL

        with suppress(Inconclusive):
            await self._lab.until(is_final, execution)
        return await self._status(job, execution)

    async def _other_groups(self) -> str:
        await self._create(self._job, job_settings("Schedule", _TIMEOUT, cronExpression=manifests.NEW_YEAR))
        await self._at_rest(self._job, "Schedule")
        return f"It took a job in {self._lab.group.name}."

    async def _command(self) -> str:
        self._lab.report.need(Assumption.OTHER_GROUPS)
        if (status := await self._end(self._job, name := await self._start(self._job))) != "Succeeded":
            raise Broken(f"The execution {name}, which only checks its arguments, is {status}.")
        return "An execution that only checks its arguments succeeded."

    async def _reaches(
        self, what: str, variables: tuple[str, ...], given: Mapping[str, Json] | None = None
    ) -> str:
        self._lab.report.need(Assumption.COMMAND)
        name = await self._start(self._job, variables, given)
        if (status := await self._end(self._job, name)) != "Succeeded":
            raise Broken(f"The execution {name}, which writes to {what}, is {status}.")
        return f"An execution wrote to {what}."

    async def _failure_ends(self) -> str:
        self._lab.report.need(Assumption.COMMAND)
        await self._create(self._short, job_settings("Manual", _SHORT_TIMEOUT))
        await self._at_rest(self._short, "Manual")
        started = {
            "has no database": (
                self._job,
                await self._start(self._job, _DATABASE, {"PGDATABASE": {"value": "no"}}),
            ),
            "outlasts its timeout": (self._short, await self._start(self._short, seconds=_LONG_RUN)),
        }
        for which, (job, name) in started.items():
            if (status := await self._end(job, name)) != "Failed":
                raise Broken(f"The execution {name}, which {which}, is {status}.")
        return "One of each ended as Failed."

    async def _not_expanded(self, value: Json) -> str:
        self._lab.report.need(Assumption.DATABASE_SIGN_IN, Assumption.FAILURE_ENDS)
        status = await self._end(self._job, await self._start(self._job, _DATABASE, {"PGDATABASE": value}))
        if status == "Succeeded":
            raise Broken(f"A process that was given {_REFERENCE} got the value of that variable.")
        if status != "Failed":
            raise Inconclusive(f"The execution is {status}.")
        return f"A process that was given {_REFERENCE} as its database's name found no such database."

    async def _trigger_change(self, before: Json, running: list[str]) -> str:
        """It also notes what the two checks after it look at."""
        self._lab.report.need(Assumption.COMMAND)
        before |= _kept_by_a_patch(await self._lab.read_when(self._job))
        execution = await self._start(self._job, seconds=_LONG_RUN)
        await self._change("PATCH", self._job, {"properties": {"configuration": MANUAL}}, "the PATCH")
        if await self._status(self._job, execution) != "Succeeded":
            running.append(execution)
        await self._at_rest(self._job, "Manual")
        return "The job read Manual afterwards."

    async def _patch_merges(self, before: Json) -> str:
        self._lab.report.need(Assumption.TRIGGER_CHANGE)
        after = _kept_by_a_patch(await self._lab.read_when(self._job))
        if lost := [key for key, value in before.items() if after[key] != value]:
            raise Broken(f"The PATCH changed the job's {' and '.join(lost)}.")
        return "The job kept its secrets, registries, timeout and containers."

    async def _goes_on(self, running: list[str]) -> str:
        self._lab.report.need(Assumption.TRIGGER_CHANGE)
        if not running:
            raise Inconclusive("The execution had ended before the job was changed.")
        if (status := await self._end(self._job, running[0])) != "Succeeded":
            raise Broken(f"The execution {running[0]} is {status}.")
        return "It succeeded."


def _kept_by_a_patch(job: Json) -> Json:
    has = {
        key: at(job, "properties", "configuration", key)
        for key in ("secrets", "registries", "replicaTimeout")
    }
    return has | {"containers": at(job, "properties", "template", "containers")}
