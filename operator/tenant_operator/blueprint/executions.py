"""A job that is run once, to its end: a deployment writes it, and a call starts it with no override.

The token is in the job's template, which the expiry fences. So a start that comes late can only repeat the
present run. It is the container's name, which takes no variable's name away from the app.
"""

from functools import partial

from tenant_operator.api.base import Json
from tenant_operator.api.processes import Export, Migration
from tenant_operator.api.status import AzureError
from tenant_operator.blueprint.inputs import Inputs
from tenant_operator.blueprint.processes import container_of, job_settings
from tenant_operator.blueprint.workload import images_of, workload
from tenant_operator.model.actions import Attempt, Call, Progress, Rendering
from tenant_operator.model.resource import Azure, NotYet, Resource, at, required

NOTHING_TO_RUN = "none"
FINAL = "Succeeded", "Failed", "Stopped"


def render(
    inputs: Inputs, azure: Azure, attempt: Attempt, job: Resource, process: Migration | Export, run: str
) -> Rendering:
    name = f"{job.name.partition('-')[0]}-{run}-{attempt.token}"
    template = {"containers": [container_of(inputs, process, name)]}
    return workload(inputs, azure, attempt, job, job_settings("Manual", process.timeout), template)


def start(inputs: Inputs, job: Resource, what: str) -> Call:
    """`what` begins its error codes."""
    review = partial(_review, inputs, job, what)
    return Call(job, "/start", review, lambda azure: bool(active(executions_of(azure, job))))


def tokens(body: Json | None) -> tuple[str, str]:
    """Of a job or an execution: which run it is for, and which deployment wrote it."""
    containers = at(body, "properties", "template", "containers") or [{"name": ""}]
    run, _, deployment = containers[0]["name"].partition("-")[2].partition("-")
    return run, deployment


def executions_of(azure: Azure, job: Resource) -> list[Json]:
    return azure.listing(f"{job.id}/executions", job.api_version) or []


def status_of(execution: Json) -> str:
    return str(at(execution, "properties", "status"))


def active(executions: list[Json]) -> list[Json]:
    return [each for each in executions if status_of(each) not in FINAL]


def _review(
    inputs: Inputs, job: Resource, what: str, azure: Azure, deployment: str | None, served: bool
) -> Progress | AzureError:
    image = inputs.spec.app.image
    run, writer = tokens(live := required(azure, job))
    if images_of(live) != [image] or not writer or (deployment and writer not in deployment.split("-")):
        raise NotYet("JobNotCurrent", "Azure does not show the job as it was deployed", job)
    if run == NOTHING_TO_RUN:
        return Progress.DONE
    executions = executions_of(azure, job)
    # A start soon after a deployment can run the former template.
    ours = [each for each in executions if tokens(each)[0] == run and images_of(each) == [image]]
    if any(status_of(each) == "Succeeded" for each in ours):
        return Progress.DONE
    if running := active(executions):
        raise NotYet(f"{what}Running", f"the execution {running[0]['name']} has not ended", job)
    # At first, a role that is still spreading through Azure fails it just as a mistake does.
    if len(ours) < (1 if served else 2):
        return Progress.DUE
    said = f"the execution {ours[0]['name']} is {status_of(ours[0])}. {_where_logs_are(inputs)}"
    return AzureError(code=f"{what}Failed", message=said, resource=job.label)


def _where_logs_are(inputs: Inputs) -> str:
    if not (logs := inputs.klass and inputs.klass.logs):
        return "Its output was not kept, since the class names no logs.workspaceId"
    workspace = logs.workspace_id.rpartition("/")[2]
    return f"Its output is in the workspace {workspace}: ContainerAppConsoleLogs, by that ContainerGroupName"
