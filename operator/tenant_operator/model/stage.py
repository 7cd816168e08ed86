"""A stage: its steps, and the parts that it owns."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, IntEnum, auto

from tenant_operator.api.base import Json
from tenant_operator.model.actions import Action, Create, Deploy, Explanation, Hashes, Value
from tenant_operator.model.domains import Domains
from tenant_operator.model.power import Fix as Fix
from tenant_operator.model.power import Power
from tenant_operator.model.resource import Azure, Resource


class Mark(Enum):
    """How a part shows that it is ours."""

    OWN = auto()
    """By a tag, a record's metadata or a role assignment's description."""
    OWN_OR_PARENT = auto()
    """Azure may drop its tags. It is then ours if its parent is."""
    OWN_OR_CONTENT = auto()
    """Azure may drop its tags, and its parent is not ours. It is then ours if it `resembles_ours`."""
    MANAGED = auto()
    """Azure makes and removes it with its parent. We never write it, and only wait for it to go."""


@dataclass(frozen=True, slots=True)
class Part:
    """One thing that an environment owns."""

    resource: Resource
    tier: int = 0
    """The order of deletion within its stage: a tier is gone before the next begins."""
    mark: Mark = Mark.OWN
    parent: Resource | None = None
    holds_data: bool = False
    """Once the tenant has served, its loss is DataMissing, and it is never made again."""
    watched: bool = False
    """Its mark is checked at every resync, as that of a part with data is."""
    needs: tuple[Resource, ...] | None = None
    """What must stay while this is stuck, besides the group. By default, all that is deleted after it."""
    brings: tuple[Resource, ...] = ()
    """What Azure adds to the group for it, without our mark, and removes with it."""
    resembles_ours: Callable[[Json], bool] = lambda body: False
    """With no mark: whether it is, or as a DNS record may be, ours all the same."""
    of_upkeep: bool = False
    """It is made and retired outside any step."""


class Turn(IntEnum):
    """A resync reads only one of these, unless it has cause for doubt."""

    RIGHTS, NETWORK, ENDPOINTS, CONTENTS = range(4)


class Purpose(Enum):
    """What a stage is for that is no part of building, and runs only on an order."""

    EXPORT = auto()
    RESTORE = auto()


@dataclass(frozen=True, slots=True)
class Check:
    """One thing that can be wrong with a served tenant."""

    find: Callable[[Azure], str | None]
    turn: Turn | None = None
    """With none, it is checked at every resync."""
    fix: Callable[[Azure], Fix | None] | None = None
    """With none, the step runs again. It gives None while Azure is already at work on it."""
    starts: bool = False
    """Its fix starts something, and so is not for a tenant that is out of service."""
    of_spec: bool = False
    """It compares with the spec, and says nothing where the applied one is not known."""
    of_class: bool = False
    """It checks what the step took from the class, and says nothing while the step is behind that."""
    even_if_inherited: bool = False
    """It is repaired even where it was so before the operator was upgraded."""
    calls_again: bool = False
    """Its repair also runs the stage's migration."""


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    """Unique in the blueprint. It is stored, as is the stage's."""
    doing: str
    """For conditions: "deploying the server"."""
    action: Action
    uses: Json = field(default_factory=dict)
    """The spec fields whose change runs the step again."""
    needs: tuple[str, ...] | None = None
    """For the first steps of a stage: the fewer stages that an onboarding waits for before it runs them."""
    hashed_tags: Mapping[str, str] | None = None
    """The Tenant's tags, if the first release hashed them with `uses`, and the class's with `takes`."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """Fields that are written only when the spec changes them, with their values."""
    contents: tuple[Resource, ...] = ()
    """What it makes inside a part to hold data. Once made, its loss is DataMissing."""
    takes: tuple[str, ...] = ()
    """Class fields. A change runs the step again only when its stage next runs anyway."""
    uses_variables: bool = False
    """It also runs again when a Secret's value changes, or what a stage gives. It waits for those."""
    uses_seed: bool = False
    """It sets the password, and so also runs again for another seed."""
    extra_time: timedelta = timedelta()
    """What the spec allows it besides `timeouts.stage`."""
    reads: tuple[Resource, ...] = ()
    """What the step is sure to ask for. It only saves round trips."""
    drift: Callable[[Azure, Hashes], str | None] = lambda azure, hashes: None
    """What differs in Azure, among the things that running the step again repairs at no risk to data."""
    checks: tuple[Check, ...] = ()
    differences: Callable[[Azure], Iterable[str]] = lambda azure: ()
    """Those of its `settings` that Azure has otherwise. They are only reported."""
    explain: Explanation = lambda azure, error: None
    """A better account of its failure than the error that Azure gave."""
    rerun_on_retry: tuple[str, ...] = ()
    """The stages after whose failure a `retry` runs it again, though it had succeeded."""

    @property
    def makes(self) -> tuple[Resource, ...]:
        if isinstance(self.action, Create):
            return (self.action.resource,)
        return self.action.makes if isinstance(self.action, Deploy) else ()


@dataclass(frozen=True, slots=True)
class Extension:
    """What the protocol must know of a stage that deploys a user's template into a group of its own."""

    name: str
    group: Resource
    tags: Mapping[str, str]
    is_at_hand: bool
    """The applied spec keeps no template, so only one that the class still has can be deployed."""
    while_spreading: frozenset[str] = frozenset()
    """Error codes that the app's processes meet until a right that it has granted has spread."""


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    steps: tuple[Step, ...]
    needs: tuple[str, ...] = ()
    """The stages that must be built before it, and deleted after it."""
    follows: str | None = None
    """A stage whose spec fields it works with. It then runs on the version of the spec that that one has."""
    parts: tuple[Part, ...] = ()
    families: tuple[Callable[[str], Part | None], ...] = ()
    """For parts that the spec names. Each gives the part that a label in lower case would be, if any."""
    elsewhere: tuple[Resource, ...] = ()
    """The collections outside the group that may hold such parts."""
    domains: Domains | None = None
    """For the one stage whose app takes customers' domains."""
    power: Power | None = None
    """For the one stage that has the processes."""
    purpose: Purpose | None = None
    extension: Extension | None = None
    dormant: tuple[Step, ...] = ()
    """Steps that only another spec has. One may be in flight, so they are known, and they enter no hash."""
    gives: Mapping[str, Value] = field(default_factory=dict)
    """The app's variables."""
    condition: str | None = None
    done_reason: str = "Succeeded"
    """The condition's reason once it is true."""
    waits_for_window: bool = False
    """An update of it can interrupt the tenant."""
    only_if: bool | None = None
    """Makes the stage optional, and says whether this Tenant has it. A cleanup knows its parts either way."""

    @property
    def deploys(self) -> bool:
        return any(isinstance(step.action, Deploy) for step in self.steps)

    @property
    def deployments(self) -> set[str]:
        """The steps that the history of the environment's group has a record of."""
        return {s.name for s in self.steps if isinstance(s.action, Deploy) and not s.action.outside}

    @property
    def data(self) -> tuple[Resource, ...]:
        return tuple(part.resource for part in self.parts if part.holds_data)
