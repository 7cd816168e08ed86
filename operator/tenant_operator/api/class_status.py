"""A TenantClass's status: how full its placements are, what it has blocked, and how its extensions stand."""

from datetime import datetime
from enum import StrEnum

from tenant_operator.api.base import Record
from tenant_operator.api.status import Condition


class BlockReason(StrEnum):
    UPDATE_FAILED = "UpdateFailed"
    MISSED_PROBE = "MissedProbe"


class PlacementUse(Record):
    name: str
    """The placement."""
    used: int
    """Environments of the class's zone in its cell, or dedicated in its subscription and region, retained
    ones included."""
    free: int
    """How many more maxTenants allows."""


class BlockedImage(Record):
    image: str
    """The image, exactly as the spec gave it. A TenantApp's release is listed as
    tenantapp/NAMESPACE/NAME@REVISION, and an extension as extension/NAME@REVISION."""
    tenant: str
    """The Tenant, as namespace/name, on which it last failed."""
    reason: str
    """UpdateFailed, or MissedProbe if the update finished and the app then stopped answering."""
    failed_at: datetime
    """When it last failed."""


class LiftedImage(Record):
    image: str
    """The image."""
    failed_at: datetime
    """Failures up to this time no longer count."""


class Unblock(Record):
    handled: str
    """Hash of the annotation's value."""
    outcome: str
    """What came of it."""


class ExtensionStatus(Record):
    name: str
    """The extension."""
    problem: str | None = None
    """Why it cannot be deployed as the class has it now."""
    template: str | None = None
    """Hash of the last template that was sound."""
    accepted: str | None = None
    """The class's entry for that one, as JSON. It stands in for an entry that has a problem."""


class TenantClassStatus(Record):
    observed_generation: int | None = None
    """The generation that the operator has seen."""
    placements: tuple[PlacementUse, ...] | None = None
    """How full each placement was when the zone could last be read."""
    used: int | None = None
    """The environments in all of them."""
    free: int | None = None
    """The room in all of them."""
    in_unlisted_cells: int | None = None
    """Environments of the class's zone that live in a cell which no class of that zone has any more.
    `tenantctl doctor` names those cells."""
    blocked_images: tuple[BlockedImage, ...] | None = None
    """Images that no update may start with, until one succeeds or a person lifts the block. At most 50."""
    lifted_images: tuple[LiftedImage, ...] | None = None
    """The latest blocks that were lifted, so that the same failure does not block an image again."""
    unblock: Unblock | None = None
    """The last value of the annotation tenantoperator.io/unblock."""
    extensions: tuple[ExtensionStatus, ...] | None = None
    """Whether each extension can be deployed."""
    conditions: tuple[Condition, ...] | None = None
    """ExtensionsReady, for a class that has extensions."""
