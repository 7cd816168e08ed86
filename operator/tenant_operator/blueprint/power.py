"""Stopping and starting the processes. None of it needs a Secret or the applied spec."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from tenant_operator.blueprint.executions import active, executions_of
from tenant_operator.blueprint.inputs import Inputs
from tenant_operator.blueprint.workload import names_the_server
from tenant_operator.model.power import Fix, Switch
from tenant_operator.model.resource import Azure, Resource, at, state_of

_APP, _JOB = "Microsoft.App/containerApps", "Microsoft.App/jobs"
# Azure's own suspension of a job ends its running executions, and has broken jobs afterwards.
MANUAL = {
    "triggerType": "Manual",
    "manualTriggerConfig": {"parallelism": 1, "replicaCompletionCount": 1},
    "scheduleTriggerConfig": None,
}


@dataclass(frozen=True)
class AppPower:
    inputs: Inputs

    @property
    def server(self) -> Resource:
        return self.inputs.names.server

    @property
    def certificate(self) -> Resource | None:
        return None if self.inputs.names.wildcard else self.inputs.names.certificate

    def server_named(self, name: str) -> Resource:
        return self.inputs.names.server_named(name)

    def restored_server(self, key: str) -> Resource:
        return self.inputs.names.restored_server(key)

    def earliest_backup(self, azure: Azure) -> datetime | None:
        text = at(azure.get(self.server), "properties", "backup", "earliestRestoreDate")
        return datetime.fromisoformat(text) if text else None

    def processes(self, parts: Iterable[Resource]) -> list[Resource]:
        return [each for each in parts if each.type in (_APP, _JOB)]

    def _scheduled(self, parts: Iterable[Resource]) -> list[Resource]:
        called = self.inputs.names.migration, self.inputs.names.export
        return [each for each in parts if each.type == _JOB and each not in called]

    def to_stop(self, azure: Azure, parts: Iterable[Resource]) -> list[Switch]:
        found, processes = [], self.processes(parts)
        for each in (each for each in processes if each.type == _APP):
            live = at(azure.get(each), "properties")
            # Azure will not stop an app whose image it cannot pull, and such an app runs nothing.
            never_ran = at(live, "provisioningState") == "Failed" and not at(live, "latestReadyRevisionName")
            if live and not never_ran and (status := live.get("runningStatus")) != "Stopped":
                found.append(
                    Switch(each, None if status == "Progressing" else Fix("POST", each, action="/stop"))
                )
        for each in self._scheduled(processes):
            if (live := azure.get(each)) is None:
                continue
            if (state := state_of(live)) == "InProgress":
                found.append(Switch(each, None))
            elif state == "Failed" or at(live, "properties", "configuration", "triggerType") != "Manual":
                found.append(Switch(each, Fix("PATCH", each, {"properties": {"configuration": MANUAL}})))
        return found

    def to_start(self, azure: Azure, parts: Iterable[Resource]) -> list[Switch]:
        found = []
        for each in (each for each in parts if each.type == _APP):
            live = azure.get(each) or {}
            status = at(live, "properties", "runningStatus")
            if status in ("Stopped", "Progressing") and names_the_server(self.inputs, live):
                can = status == "Stopped" and state_of(live) != "InProgress"
                found.append(Switch(each, Fix("POST", each, action="/start") if can else None))
        return found

    def running_execution(self, azure: Azure, parts: Iterable[Resource]) -> str | None:
        jobs = (each for each in parts if each.type == _JOB and azure.get(each))
        return next((each["name"] for job in jobs for each in active(executions_of(azure, job))), None)

    def needs_deployment(self, azure: Azure, parts: Iterable[Resource]) -> bool:
        apps = (azure.get(each) for each in parts if each.type == _APP)
        triggers = (
            at(azure.get(e), "properties", "configuration", "triggerType") for e in self._scheduled(parts)
        )
        unfit = any(live is None or not names_the_server(self.inputs, live) for live in apps)
        return unfit or any(each != "Schedule" for each in triggers)
