"""Container Apps jobs. A write starts nothing, and reaches executions only once it has succeeded."""

from tenant_sandbox.azure.kinds.base import Put, check_between, check_one_of
from tenant_sandbox.azure.kinds.containers import shown_containers
from tenant_sandbox.azure.kinds.execution import (
    Definition,
    catch_up,
    definition_of,
    end_all,
    executions_of,
    redefine,
    stop,
    true_executions,
)
from tenant_sandbox.azure.kinds.workload import Workload, environment_id, resolved_secrets
from tenant_sandbox.azure.messages import Json, Refusal, conflict, dig, invalid, not_simulated
from tenant_sandbox.azure.rules.cron import Cron, parse_cron
from tenant_sandbox.azure.state.resources import Resource
from tenant_sandbox.azure.state.world import World

_BAD = "InvalidRequestParameterWithDetails"
_LARGEST = 2**31 - 1
_TRIGGERS = {"Manual": "manualTriggerConfig", "Schedule": "scheduleTriggerConfig"}
_REPLICAS = {"replicaCompletionCount": 1, "parallelism": 1}
_CONFIGURATION: Json = {
    "replicaRetryLimit": 0,
    "identitySettings": [],
    **dict.fromkeys((*_TRIGGERS.values(), "eventTriggerConfig", "registries", "dapr")),
}


def _cron(configuration: Json) -> Cron | None:
    if configuration["triggerType"] != "Schedule":
        return None
    text = dig(configuration, "scheduleTriggerConfig", "cronExpression") or ""
    try:
        return parse_cron(text)
    except ValueError as error:
        raise invalid("InvalidCronExpression", f"The cron expression '{text}' is invalid: {error}.") from None


def _changes_trigger(put: Put) -> bool:
    had = dig(put.kept("configuration"), "triggerType")
    return had not in (None, put.properties["configuration"]["triggerType"])


class Job(Workload):
    type = "Microsoft.App/jobs"
    create_seconds = 20.0
    update_seconds = 15.0
    delete_seconds = 15.0

    def validate(self, put: Put) -> None:
        super().validate(put)
        configuration = put.properties["configuration"]
        if (trigger := configuration.get("triggerType")) == "Event":
            raise not_simulated("jobs that events trigger")
        check_one_of(trigger, _TRIGGERS, "triggerType", _BAD)
        check_between(configuration.get("replicaTimeout") or 0, 1, _LARGEST, "replicaTimeout", _BAD)
        check_between(configuration.get("replicaRetryLimit"), 0, _LARGEST, "replicaRetryLimit", _BAD)
        for name in _REPLICAS:
            check_between(dig(configuration, _TRIGGERS[trigger], name), 1, _LARGEST, name, _BAD)
        _cron(configuration)
        for section, member in (("configuration", "ingress"), ("template", "scale")):
            if put.properties[section].get(member):
                raise invalid(_BAD, f"A job has no '{section}.{member}'.")

    def admit(self, put: Put) -> None:
        super().admit(put)
        if put.world.faults.strike("express-environment", put.ref.id):
            raise invalid("ExpressEnvironmentFeatureNotSupported", "An Express environment has no jobs.")
        if _changes_trigger(put) and put.world.faults.strike("trigger-is-fixed", put.ref.id):
            raise invalid(_BAD, "The trigger type of a job cannot be changed.")

    def busy_error(self, resource: Resource) -> Refusal:
        return conflict(
            "ContainerAppsJobOperationInProgress",
            f"Cannot modify the job '{resource.ref.name}': a provisioning operation is in progress.",
        )

    def render(self, put: Put) -> Json:
        configuration, template = self.shown_configuration(put, _CONFIGURATION), put.properties["template"]
        trigger = _TRIGGERS[configuration["triggerType"]]
        configuration[trigger] = _REPLICAS | (configuration[trigger] or {})
        properties = {
            "environmentId": environment_id(put.properties),
            "workloadProfileName": put.properties.get("workloadProfileName"),
            "configuration": configuration,
            "template": {
                **dict.fromkeys(("initContainers", "volumes")),
                **template,
                "containers": shown_containers(template),
            },
            "eventStreamEndpoint": f"https://{put.location}.azurecontainerapps.dev{put.ref.id}/eventstream",
        }
        return {**self.envelope(put), "properties": properties}

    def start(self, put: Put, resource: Resource) -> float:
        resource.facts["secrets"] = resolved_secrets(put)
        was = definition_of(resource)
        changes = was and bool(was.cron) != bool(_cron(put.properties["configuration"]))
        if changes and put.world.faults.strike("trigger-change-stops-executions", put.ref.id):
            for each in executions_of(resource):
                stop(put.world, resource, each)
        return super().start(put, resource)

    def finish(self, world: World, resource: Resource) -> None:
        sent = resource.spec["properties"]
        configuration = sent["configuration"]
        definition = Definition(
            sent["template"],
            resource.facts["secrets"],
            configuration["replicaTimeout"],
            configuration.get("replicaRetryLimit") or 0,
            _cron(configuration),
        )
        redefine(world, resource, definition)

    def catch_up(self, world: World, resource: Resource) -> None:
        catch_up(world, resource)

    def admit_delete(self, world: World, resource: Resource) -> None:
        catch_up(world, resource)

    def after_removal(self, world: World, resource: Resource) -> None:
        end_all(world, resource)

    def truth(self, resource: Resource) -> Json:
        secrets = resource.facts.get("secrets", {})
        return {"secrets": secrets, "executions": true_executions(resource)}
