"""TenantRestore: an order to put one tenant's database back to an earlier moment."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from tenant_operator.api.base import API_VERSION, Choice, Model, Record
from tenant_operator.api.formats import ObjectName
from tenant_operator.api.meta import ObjectMeta
from tenant_operator.api.rules import Rule, Size, Wire, immutable, matches
from tenant_operator.api.status import Condition

_FIXED = immutable("only formerServer can change: create another TenantRestore")
# The calendar is spelt out, since a time that CEL cannot parse gives its error in place of our message.
_DATE = (
    "2[0-9]{3}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|20([02468][048]|[13579][26])-02-29"
)
_TIME = (
    f"({_DATE})T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\\.[0-9]{{1,9}})?(Z|[-+](0[0-9]|1[0-4]):[0-5][0-9])"
)
TIME_RULE: Rule = matches(_TIME, 'must be a time with seconds and a zone, such as "2026-12-25T14:00:00Z"')

Instant = Annotated[datetime, Wire("string"), Size(40), TIME_RULE, _FIXED]


class FormerServer(Choice):
    KEEP = "Keep"
    DELETE = "Delete"


class TenantRestoreSpec(Model):
    tenant_name: Annotated[ObjectName, _FIXED]
    """Name of the Tenant, in this namespace."""
    replaces: Annotated[
        str,
        Size(63),
        matches("[a-z0-9][-a-z0-9]+", "must be the Tenant's status.environment.databaseServer"),
        _FIXED,
    ]
    """The server that is in use now, which is the Tenant's status.environment.databaseServer. Once another
    is, this object does nothing, however often it is applied."""
    time: Instant
    """The moment to bring back. It must lie within the server's backups."""
    not_after: Instant
    """The restore never starts later than this, nor more than 24 hours before it."""
    former_server: FormerServer = FormerServer.KEEP
    """What becomes of the replaced server. Keep leaves it stopped. Delete removes it, with its backups, once
    the Tenant is Ready on the new one and the class's minimumRetention has passed."""


class TenantRestoreStatus(Record):
    observed_generation: int = -1
    """The generation that the conditions speak of."""
    conditions: tuple[Condition, ...] = ()
    """Ready, Reconciling and Stalled as kstatus defines them. Their reason is the step, or the cause."""
    server: str | None = None
    """The new server, once the restore has been accepted."""
    finished_at: datetime | None = None
    """When it succeeded, failed or was refused. It never starts after that."""


class TenantRestore(Model):
    """Puts a tenant's database back to an earlier moment, on a new server. Blobs are not rolled back.
    Deleting this object does not stop a restore that has begun."""

    api_version: str = API_VERSION
    kind: str = "TenantRestore"
    metadata: ObjectMeta
    spec: TenantRestoreSpec
    """What to bring back. Only formerServer can change."""
    status: TenantRestoreStatus = Field(default_factory=TenantRestoreStatus)
    """How far the restore has come. Only the operator writes it."""
