"""What the protocol knows of customers' domains: what Azure shows of one, and the writes that bind it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple, Protocol

from tenant_operator.api.base import Json
from tenant_operator.api.status.domains import DnsRecord
from tenant_operator.model.resource import Azure, Resource


class Binding(Enum):
    """How the app has a hostname."""

    ABSENT = auto()
    ADDED = auto()
    """With no certificate, so nothing is served under it."""
    BOUND = auto()
    BOUND_BY_HAND = auto()
    """With a certificate that is not ours."""

    @property
    def serves(self) -> bool:
        return self in (Binding.BOUND, Binding.BOUND_BY_HAND)


class Proof(NamedTuple):
    """What Azure finds in the customer's DNS."""

    has_txt: bool
    """Its value is the same for a whole subscription, so it says nothing of which tenant is meant."""
    points_here: bool | None
    """Whether the CNAME leads straight to this app. None if Azure does not say."""
    target: str | None = None
    is_taken: bool = False
    """Another app in the managed environment has the hostname."""

    @property
    def fault(self) -> str | None:
        if self.points_here is False and self.target:
            return f"The CNAME record points at {self.target}, and not straight at this app."
        if self.points_here is False:
            return f"Azure finds {'no CNAME record' if self.has_txt else 'neither record'}."
        if not self.has_txt:
            return "Azure finds no TXT record with the right value."
        if self.is_taken:
            return "Another app in the managed environment has this hostname. Take it away there first."
        return None


class Domains(Protocol):
    """The app's side of them. They belong to no step, so they enter no hash and have no deadline."""

    @property
    def app(self) -> Resource: ...

    def certificate(self, hostname: str) -> Resource: ...

    def records(self, azure: Azure, hostname: str) -> tuple[DnsRecord, ...] | None:
        """None while the app has no public address."""

    def bindings(self, azure: Azure) -> dict[str, Binding]:
        """Every hostname that the app has."""

    def analysis(self, hostname: str) -> Resource:
        """What to POST to, for Azure's view of the records."""

    def proof(self, azure: Azure, analysis: Json) -> Proof: ...

    def is_steady(self, azure: Azure) -> bool:
        """Whether a PATCH of the app would change its hostnames and nothing else."""

    def patch(self, azure: Azure, changes: Mapping[str, Binding]) -> Json:
        """The body that makes these changes, and keeps every other hostname."""

    def request(self, hostname: str) -> Json:
        """The body of its certificate."""
