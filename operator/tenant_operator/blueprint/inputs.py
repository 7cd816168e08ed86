"""All that a stage is worked out from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tenant_operator.api.extensions import Deployable
from tenant_operator.api.tenant import TenantSpec
from tenant_operator.api.tenant_class import Placement, TenantClassSpec
from tenant_operator.blueprint.names import DATABASE_LOGIN, Names
from tenant_operator.model import generated, marks
from tenant_operator.model.site import Site
from tenant_operator.model.zone import spot_of

DEFAULT_VERSION = 17
"""Of PostgreSQL."""
DNS_TAG_LIMIT = 15
_DNS_TAG_KEY = re.compile("[A-Za-z][-_.A-Za-z0-9]*")


@dataclass(frozen=True)
class Inputs:
    """Equal inputs give the same stages, so a stage must look at nothing else."""

    site: Site
    names: Names
    name: str
    """The Tenant's."""
    spec: TenantSpec = field(hash=False)
    klass: TenantClassSpec | None = field(hash=False)
    own_tags: Mapping[str, str] = field(hash=False)
    """Those of the present spec, though `spec` may be an earlier one. A tag edit is never held."""
    at_hand: Mapping[str, Deployable] = field(default_factory=dict, hash=False)
    """The class's templates, by an extension's revision."""

    @cached_property
    def tags(self) -> dict[str, str]:
        shared = self.klass.tags if self.klass else {}
        return marks.merge_tags(shared, self.own_tags, {marks.ENVIRONMENT: self.site.id})

    @property
    def placement(self) -> Placement | None:
        """As the class has it now. One that was renamed is still told by where it is."""
        here = (
            [each for each in self.klass.placements if spot_of(each) == spot_of(self.site)]
            if self.klass
            else []
        )
        return min(here, key=lambda each: each.name != self.site.placement, default=None)

    @property
    def database_user(self) -> str:
        return DATABASE_LOGIN if generated.has_password(self.spec) else self.names.identity.name

    @property
    def dns_tags(self) -> dict[str, str]:
        """Those that Azure DNS takes. The class's go first, since they are what a policy asks for."""
        shared = {key.lower() for key in self.klass.tags} if self.klass else set()
        allowed = [(key, value) for key, value in self.tags.items() if _DNS_TAG_KEY.fullmatch(key)]
        allowed.sort(key=lambda tag: (tag[0] != marks.ENVIRONMENT, tag[0].lower() not in shared, tag[0]))
        return dict(allowed[:DNS_TAG_LIMIT])
