"""A Tenant's place in a rollout."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from tenant_operator.api.base import Record

UNKNOWN = "unknown"
"""In place of a hash, where a rebuilt status shows that a deployment failed and not what it was for."""


class WaitingReason(StrEnum):
    """The words of `update.waitingReason`. The field is a string, so that a later release may add one."""

    BLOCKED_IMAGE = "BlockedImage"
    FAILED_UPDATE = "FailedUpdate"
    EARLIER_RING = "EarlierRing"
    GATHER = "Gather"
    MISSED_PROBE = "MissedProbe"
    SOAK = "Soak"
    WINDOW = "Window"
    MAX_CONCURRENT = "MaxConcurrent"
    DOMAIN_UNVERIFIED = "DomainUnverified"
    RELEASE = "Release"


NEED_A_PERSON = WaitingReason.BLOCKED_IMAGE, WaitingReason.FAILED_UPDATE, WaitingReason.MISSED_PROBE


class Change(Record):
    kinds: tuple[str, ...] = ()
    """The stages that change, and `secrets` for new values of Secrets."""
    image: str | None = None
    """The image, if it is new or is pulled again."""
    settings: str | None = None
    """Hash of the app's other fields, if they change."""
    secrets: str | None = None
    """Hash of the Secrets' values, if they change."""
    release: str | None = None
    """The TenantApp and its revision, if the change brings a release."""
    extensions: tuple[str, ...] | None = None
    """The extensions that it deploys, each with its revision."""

    @property
    def tried(self) -> tuple[str, ...]:
        """All of it that a class can block."""
        return tuple(filter(None, (self.image, self.release, *(self.extensions or ()))))


class Update(Record):
    inputs: str
    """Hash of the spec fields and Secret values to roll out."""
    change: Change | None = None
    """What it changes. Where that is not known, it counts as a change of every kind."""
    redeploy: tuple[str, ...] | None = None
    """The stages that the `redeploy` annotation has asked for."""
    requested_at: datetime
    """When the change was first seen."""
    started_at: datetime | None = None
    """When the rollout let it start."""
    finished_at: datetime | None = None
    """When the Tenant was ready again."""
    failed: bool = False
    """Whether an update that had started has failed since the Tenant was last ready."""
    failed_at: datetime | None = None
    """When it last did."""
    blamed: Change | None = None
    """The part of that update which failed. It holds changes of the same kind in the rest of the class."""
    admitted: tuple[str, ...] | None = None
    """The kinds with which a failed or superseded update had started. A fix of these does not wait again."""
    waiting_for: str | None = None
    """The Tenant, as namespace/name, that holds this one."""
    waiting_reason: str | None = None
    """What the wait is for: BlockedImage, FailedUpdate, EarlierRing, Gather, MissedProbe, Soak, Window,
    MaxConcurrent, DomainUnverified, or Release for its turn in a TenantApp's rollout."""


class Proven(Record):
    image: str
    """The image that the Tenant was last ready with."""
    former_image: str | None = None
    """The one before that. A return to either runs no migration and waits for no soak."""
    settings: str
    """Hash of the app's other fields."""
    secrets: str | None = None
    """Hash of the Secrets' values."""
    generated: dict[str, str] | None = None
    """The revision and the length of each generated value, by a short hash of its name."""
    release: str | None = None
    """The release that its last update brought."""
    extensions: tuple[str, ...] | None = None
    """The extensions that its last update deployed."""
    kept_image: bool | None = None
    """Whether that release had no new image."""
    updated_at: datetime | None = None
    """When its last update finished."""
    succeeded_at: datetime | None = None
    """When an update to this image finished, or the app last came back after `downAt`."""
    down_at: datetime | None = None
    """When the app stopped answering, while later rings relied on it to try this image."""

    @property
    def tried(self) -> tuple[str, ...]:
        """All that its last update brought, and that a class can block."""
        image = None if self.kept_image else self.image
        return tuple(filter(None, (image, self.release, *(self.extensions or ()))))


class Following(Record):
    revision: str | None = None
    """The release that the Tenant is to run. It is absent while there is no such TenantApp."""
    image: str | None = None
    """That release's image."""
    ready: str | None = None
    """The release that it was last ready with."""
    own: str | None = None
    """Hash of what its own spec asked for then."""
    begun: bool | None = None
    """Whether it has begun to take another release since."""


class Extending(Record):
    revision: str | None = None
    """Hash of the class's extensions as the Tenant last saw them."""
    own: str | None = None
    """Hash of what its own spec asked for when it was last ready."""


class Granted(Record):
    database_sku: str
    """The database's size."""
    storage_gib: int = Field(alias="storageGiB")
    """Its disk."""
    replicas: int
    """The most replicas of any process."""
    millicores: int
    """The most of any process."""
    image: str
    """Hash of the image."""
