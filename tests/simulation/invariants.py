"""The invariants, judged at every request, every true change in Azure and every stored Tenant.

    referee = Referee(world)    # before the first Tenant
    ...                         # world.wait and world.until raise the first Violation
    referee.check()             # so does this

There are three allowances, for what no client of ARM can fence:

- A resource can change between the operator's read and its write. A write is not blamed for what others
  did after its `horizon`: the start of the pass that stored its intent, less the settle time.
- A direct write has no expiry. What a create makes by arriving later than its `sendBy` plus the settle
  time is a stray, and is not counted. What any other write breaks by being so late counts as drift.
- A status that is rolled back over an intent, before Azure shows that write, cannot be told from a true
  one. Such a deployment may overlap with others and its changes count as drift. Such a create is a stray.
"""

from collections import defaultdict, deque

from simulation.azure_writes import AzureWrites
from simulation.claims import ClaimRules
from simulation.derived import Derived
from simulation.domains import Domains
from simulation.extension_rules import ExtensionRules
from simulation.harm import Harm
from simulation.life_rules import LifeRules
from simulation.releases import Releases
from simulation.tenant_writes import TenantWrites


class Violation(AssertionError):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


class Referee(AzureWrites, TenantWrites, ClaimRules):
    def __init__(self, world):
        super().__init__(world.cloud, world.timing.settle_time.total_seconds())
        self.world = world
        self.secrets = set()
        self.on_write = []
        """Each is told the key and the intent as the operator starts to write a resource."""
        self.on_retire = []
        self.on_extension = []
        """Each is told the environment, the name, the request and the intent as an extension is sent."""
        self._harm = Harm(self.cloud, self.foul)
        self.life = LifeRules(world, self.foul)
        self._releases, self._domains = Releases(self.cloud, self.foul), Domains(self.cloud, self.foul)
        self.derived = Derived(self.cloud, self.foul, self._learn_secret)
        self.extensions = ExtensionRules(world, self.foul, self._learn_secret)
        self._outside = set()
        """What a template has made outside its group."""
        self._lately_written, self._revisions_read = deque(maxlen=100), set()
        self._lead = world.timing.send_window.total_seconds() + self._settle
        self._sent = set()
        self._deletes, self._updating = {}, set()
        self._tenants, self._born_ready = {}, set()
        self._events_read = defaultdict(int)
        self.cloud.watch(self._azure)
        world.observers.append(self._tenant)

    def check(self):
        self.cloud.advance()
        for store in self.world.stores.values():
            self._read_events(store)
        if self.world.errors:
            raise self.world.errors[0]

    def foul(self, kind, detail):
        self.world.errors.append(Violation(kind, detail))

    def keep_secret(self, text, where):
        self._lately_written.append((text, where))
        if any(secret in text for secret in self.secrets):
            self.foul("secret-leaked", f"a secret value is in {where}")

    def _learn_secret(self, secret):
        """A derived value is known only once Azure has it, and may have leaked before."""
        self.secrets.add(secret)
        for text, where in self._lately_written:
            if secret in text:
                self.foul("secret-leaked", f"a secret value is in {where}")
