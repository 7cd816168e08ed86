"""The journal of each stage."""

from datetime import datetime

from pydantic import Field

from tenant_operator.api.base import Record


class AzureError(Record):
    code: str
    """The innermost error code."""
    message: str = ""
    """What was said with it."""
    resource: str = ""
    """What it was about."""


class Operation(Record):
    name: str
    """The deployment's name. It is sent at most once."""
    step: str
    """The step that it carries out."""
    inputs: str
    """The hash that the step gets if it succeeds."""
    send_by: datetime
    """After this time ARM refuses it."""
    group_id: str | None = None
    """The resource group that runs it, where that is not the environment's."""
    accepted_at: datetime | None = None
    """When ARM was first known to have it."""
    unseen_since: datetime | None = None
    """Since when ARM has denied knowing a deployment that it had accepted."""


class Settled(Record):
    hash: str = ""
    """The step's hash when this was noted."""
    values: dict[str, str] | None = None
    """Its settings as the spec then had them, with ? for any that a deployment has been sent to change."""
    contents: tuple[str, ...] = ()
    """A short hash of each database or container that it has made."""


class StageRecord(Record):
    hash: str | None = None
    """Hash of the spec fields that the stage last completed with. Absent while it is under way."""
    generation: int | None = None
    """The generation that the stage last worked on."""
    steps: dict[str, str] = Field(default_factory=dict)
    """Per finished step, the hash of its inputs."""
    target: str | None = None
    """Hash of the spec fields that the present attempt is for."""
    step: str | None = None
    """The step under way, or the one that failed."""
    deadline: datetime | None = None
    """When that step fails if it has not ended. Restarts and automatic retries never move it."""
    operation: Operation | None = None
    """The deployment in flight. It is stored before it is sent."""
    sequence: int | None = None
    """The number of the stage's newest deployment."""
    deployment: str | None = None
    """The name of the stage's newest deployment."""
    deployed_step: str | None = None
    """The step that it carried out."""
    attempts: int | None = None
    """How many temporary errors the step has met."""
    retry_at: datetime | None = None
    """When the step is tried again."""
    error: AzureError | None = None
    """The step's latest error."""
    failed: str | None = None
    """Why the stage gave up, as a condition's reason."""
    untracked: dict[str, datetime] | None = None
    """Resources that a cancelled, timed-out or vanished deployment may have left Azure at work on."""
    used: dict[str, str] | None = None
    """What the stage last took from the class."""
    settled: dict[str, Settled] | None = None
    """Per step, what it last finished with. By this an edit of a field is told from a change made by hand."""
    must_call: bool | None = None
    """Whether the next migration runs even for an image that the Tenant has been ready with."""
    outputs: dict[str, str] | None = None
    """Those outputs of an extension that the app takes."""
    validated: str | None = None
    """The hash with which ARM has validated the extension's next deployment."""
    unrecorded: bool | None = None
    """Whether its last deployment may have made something that its group's tags do not list yet."""
    unwired_at: datetime | None = None
    """Since when the extension has been only kept, and no process has been told of it."""
    started_at: datetime | None = None
    """When the stage last started."""
    finished_at: datetime | None = None
    """When it then completed."""


class Intent(Record):
    writes: tuple[str, ...]
    """The direct writes that may be on their way, as method and name."""
    send_by: datetime
    """None of them is sent after this time."""


class Spent(Record):
    deployments: tuple[str, ...]
    """Their ids."""
    attempts: int = 0
    """Deletes that have not succeeded. After a few the records are left."""
    retry_at: datetime | None = None
    """When the next delete may be sent."""


class Repair(Record):
    count: int
    """How often it has been repaired."""
    since: datetime
    """When it was first repaired."""
    inherited: bool | None = None
    """It is older than the upgrade of the operator, so it is only reported."""


class Errand(Record):
    since: datetime
    """When the write was first wanted."""
    attempts: int = 0
    """How often it has been sent."""
    retry_at: datetime | None = None
    """When it may be sent again."""
    error: AzureError | None = None
    """Why Azure last refused it."""
