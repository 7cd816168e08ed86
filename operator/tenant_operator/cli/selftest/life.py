"""The throw-away tenant's life. The operator does each step, and Azure is asked whether it is really done."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from tenant_operator.api.restore import TenantRestoreSpec
from tenant_operator.api.status import AzureError
from tenant_operator.blueprint import executions
from tenant_operator.blueprint.names import Names
from tenant_operator.blueprint.workload import images_of
from tenant_operator.cli.audit.strangers import Disposables, strangers_in
from tenant_operator.cli.preview import blueprint_at
from tenant_operator.cli.selftest import manifests
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.cluster import Cluster
from tenant_operator.cli.selftest.job_checks import Experiments
from tenant_operator.cli.selftest.lab import PATIENCE, Lab, describe, refuted_by
from tenant_operator.cli.selftest.report import Broken, Inconclusive
from tenant_operator.model.resource import Resource, at, state_of
from tenant_operator.model.site import Site

_LONGEST_STEP = timedelta(hours=3)


class Life:
    def __init__(self, lab: Lab, images: tuple[str, str]) -> None:
        self._lab, self._next_image = lab, images[1]
        self._spec = manifests.Spec(images[0], is_shared=bool(lab.placement.shared))
        self._cluster = Cluster(lab, lab.klass.to_json(), self._spec.to_json())
        self._experiments: Experiments | None = None
        self.former_server: Resource | None = None
        """The one that the restore has left stopped."""

    @property
    def names(self) -> Names | None:
        known = self._cluster.status.environment
        return Names(Site.of(self._lab.name, known), self._lab.config.cloud) if known else None

    @property
    def _names(self) -> Names:
        if (names := self.names) is None:
            raise Inconclusive("No environment was made.")
        return names

    async def run(self) -> None:
        """A step that fails ends it, once that failure has been looked into."""
        judge, operator = self._lab.report.judge, asyncio.create_task(self._cluster.operate())
        try:
            lived = await self._live()
        finally:
            operator.cancel()
            await asyncio.wait([operator])
        if lived:
            await judge(Assumption.LOGINS_DATABASE, self._uses_the_logins_database())
        await judge(Assumption.NOTHING_FOREIGN, self._nothing_foreign())

    async def _live(self) -> bool:
        step, judge = self._lab.step, self._lab.report.judge
        onboarded = await step("onboarding", self._serves())
        await judge(Assumption.JOBS, self._jobs())
        if self._experiments:
            await self._experiments.run()
        if not onboarded:
            return False
        await judge(Assumption.HOSTNAME_ANALYSIS, self._hostname_analysis())
        if not (await step("update", self._update()) and await step("migration", self._has_migrated())):
            return False
        await judge(Assumption.PARAMETER_RESET, self._parameter_reset())
        if not await step("suspension", self._suspend()):
            return False
        await judge(Assumption.STOPPED_PAGE, self._stopped_page())
        if not await step("resumption", self._serves(replace(self._spec, state="Active"))):
            return False
        restored = await step("restore", self._restore())
        await judge(Assumption.RESTORED_SIGN_IN, self._restored_sign_in(restored))
        if not restored:
            return False
        resized = await step("database edit", self._serves(replace(self._spec, retention=8)))
        await judge(Assumption.RESTORED_UPDATE, self._server_has("backup", "backupRetentionDays", wanted=8))
        if not resized:
            return False
        upgraded = await step("upgrade", self._serves(replace(self._spec, version=self._spec.version + 1)))
        await judge(Assumption.MAJOR_UPGRADE, self._server_has("version", wanted=str(self._spec.version)))
        return upgraded

    async def _ready(self, spec: manifests.Spec | None = None) -> None:
        cluster, told = self._cluster, set[str]()
        if spec:
            self._spec = spec
            cluster.edit(spec.to_json())

        async def is_ready() -> bool:
            if cluster.crash:
                raise Inconclusive(f"The operator raised {cluster.crash!r}. Please report this.")
            status = cluster.status
            holding = {each.type: each for each in status.conditions if each.status == "True"}
            if status.observed_generation != cluster.tenant["metadata"]["generation"]:
                return False
            if (busy := holding.get("Reconciling")) and busy.message not in told:
                told.add(busy.message)
                self._lab.report.tell(f"  {busy.message}")
            if stalled := holding.get("Stalled"):
                raise Inconclusive(
                    f"{stalled.reason}: {describe(e) if (e := self._error) else stalled.message}"
                )
            return "Ready" in holding

        try:
            await self._lab.until(is_ready, "the Tenant to be Ready", _LONGEST_STEP)
        except Inconclusive as error:
            waits = (
                e.message for e in cluster.status.conditions if (e.type, e.status) == ("Reconciling", "True")
            )
            raise Inconclusive(" ".join([str(error), *waits])) from None

    @property
    def _error(self) -> AzureError | None:
        if (failure := self._cluster.status.failure) is None:
            return None
        return AzureError(code=failure.code, message=failure.message, resource=failure.resource)

    async def _serves(self, spec: manifests.Spec | None = None) -> None:
        await self._ready(spec)

        async def answers() -> bool:
            return (await self._lab.outside.probe(self._url)).cause is None

        await self._lab.until(answers, f"{self._url} to answer")

    @property
    def _url(self) -> str:
        return f"https://{self._names.site.hostname}/healthz"

    async def _update(self) -> None:
        await self._serves(self._spec.updated(self._next_image))
        await self._lab.read_when(self._names.app, lambda app: images_of(app) == [self._next_image])

    async def _has_migrated(self) -> None:
        job = self._names.migration
        listed = await self._lab.arm.list(f"{job.id}/executions", {"api-version": job.api_version}) or []
        if [self._next_image] not in (images_of(e) for e in listed if executions.status_of(e) == "Succeeded"):
            raise Inconclusive(f"Azure lists no execution of {job.label} that succeeded with the new image.")

    async def _suspend(self) -> None:
        await self._ready(replace(self._spec, state="Suspended"))
        await self._lab.read_when(self._names.server, lambda server: state_of(server) == "Stopped")
        await self._lab.read_when(
            self._names.app, lambda app: at(app, "properties", "runningStatus") == "Stopped"
        )

    async def _restore(self) -> None:
        lab, cluster, former = self._lab, self._cluster, self._names.server

        def earliest(server: object) -> datetime | None:
            text = at(server, "properties", "backup", "earliestRestoreDate")
            return datetime.fromisoformat(text) if text else None

        async def has_backups() -> bool:
            first = earliest(await lab.arm.get(former))
            return first is not None and first <= lab.outside.clock()

        await lab.until(has_backups, "the first backup", _LONGEST_STEP)
        now = lab.outside.clock()
        spec = TenantRestoreSpec(
            tenant_name=lab.name, replaces=former.name, time=now, not_after=now + PATIENCE
        )
        cluster.add_restore(spec.to_json())

        async def has_ended() -> bool:
            return bool(cluster.restore.status.finished_at or cluster.crash)

        await lab.until(has_ended, "the restore", _LONGEST_STEP)
        for each in cluster.restore.status.conditions:
            if (each.type, each.status) == ("Stalled", "True"):
                raise Inconclusive(f"{each.reason}: {each.message}")
        await self._serves()
        await lab.read_when(former, lambda server: state_of(server) == "Stopped")
        self.former_server = former

    async def _jobs(self) -> str:
        job = self._names.migration
        if (live := await self._lab.arm.get(job)) and state_of(live) == "Succeeded":
            self._experiments = Experiments(self._lab, live)
            return "It took the migration's job."
        if (error := self._error) and error.resource.lower() == job.label.lower():
            raise refuted_by(error, "the migration's job")
        raise Inconclusive("The onboarding failed before it made a job.")

    async def _hostname_analysis(self) -> str:
        app, lab = self._names.app, self._lab
        here = at(await lab.read_when(app), "properties", "configuration", "ingress", "fqdn")
        query = {"api-version": app.api_version, "customHostname": self._names.site.hostname}
        reply = await lab.arm.read(f"{app.id}/listCustomHostNameAnalysis", query, "POST")
        targets = [str(each).lower().rstrip(".") for each in at(reply and reply.body, "cNameRecords") or ()]
        if targets[:1] != [here.lower()]:
            raise Broken(f"For the tenant's own hostname it named {', '.join(targets) or 'no target'}.")
        return "For the tenant's own hostname it named the app."

    async def _parameter_reset(self) -> str:
        parameter = await self._lab.read_when(self._names.server.child("configurations", "azure.extensions"))
        if value := at(parameter, "properties", "value"):
            raise Broken(f"It still holds {value}.")
        return f"It no longer holds {manifests.EXTENSION}."

    async def _stopped_page(self) -> str:
        """The ingress may go on answering for the app for a moment."""
        answers = []

        async def is_the_page() -> bool:
            answers.append(await self._lab.outside.probe(self._url))
            return answers[-1].is_azures_page

        with suppress(Inconclusive):
            await self._lab.until(is_the_page, "Azure's page", 5 * self._lab.config.timing.settle_time)
            return "The suspended tenant's hostname gave that page."
        kind = Broken if answers[-1].status else Inconclusive
        raise kind(
            f"The suspended tenant's hostname did not give that page: {answers[-1].cause or 'it served'}."
        )

    async def _restored_sign_in(self, restored: bool) -> str:
        if restored:
            return f"{self._url} answered, for which the app writes to {self._names.server.name}."
        failure = self._cluster.status.restore_failure
        error = failure.error if failure else self._error
        if error and (
            error.code.startswith("AadAuth") or error.resource.lower().startswith("administrators/")
        ):
            raise refuted_by(error, "the administrator")
        if error and error.code == "MigrationFailed" and self._experiments:
            await self._experiments.signs_in(self._names.database_host)
        raise Inconclusive("The restore failed for another reason.")

    async def _server_has(self, *path: str, wanted: object) -> str:
        server = self._names.server
        if (error := self._error) and error.resource.lower() == server.label.lower():
            raise refuted_by(error, "the write")
        if (has := at(await self._lab.read_when(server), "properties", *path)) == wanted:
            return f"The restored server's {path[-1]} became {wanted}."
        if not self._lab.report.steps[-1].failure:
            raise Broken(f"The deployment succeeded, and the server's {path[-1]} is still {has}.")
        raise Inconclusive("The step failed for another reason.")

    async def _uses_the_logins_database(self) -> str:
        assert self._experiments
        return await self._experiments.uses_the_logins_database(self._names.server)

    async def _nothing_foreign(self) -> str:
        lab, site = self._lab, self._names.site
        if await lab.arm.get(site.group) is None:
            raise Inconclusive("No group was made.")
        found = await strangers_in(lab.arm, blueprint_at(site, lab.config.cloud), Disposables(lab.klass))
        if foreign := [each.label for each in found if not each.goes]:
            raise Broken(f"The group holds {', '.join(foreign)}.")
        if any(each.failure for each in lab.report.steps if each.name == "onboarding"):
            raise Inconclusive("Only a part of the environment was made.")
        return "The group held nothing else."
