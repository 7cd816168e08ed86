"""The activation stage: from an environment that works to one that is announced."""

from tenant_operator.api.status import Endpoints
from tenant_operator.blueprint.inputs import Inputs
from tenant_operator.model.actions import Announce, AwaitApproval, MarkServed, Publish
from tenant_operator.model.stage import Stage, Step


def stage(inputs: Inputs) -> Stage:
    endpoints = Endpoints(
        url=f"https://{inputs.site.hostname}",
        database_host=inputs.names.database_host,
        blob_endpoint=inputs.names.blob_endpoint,
    )
    return Stage(
        "activation",
        needs=("readiness",),
        follows="readiness",
        condition="Activated",
        done_reason="Activated",
        steps=(
            Step("serve", "recording that the tenant has served", MarkServed()),
            Step("approval", "waiting for approval", AwaitApproval()),
            Step("webhook", "telling the webhook", Announce(endpoints)),
            Step("publish", "publishing the endpoints", Publish(endpoints)),
        ),
    )
