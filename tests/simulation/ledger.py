"""The referee's books: whose each thing in Azure is, and which intents have been stored."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass

from simulation import parts, truth
from simulation.truth import APP, RECORDS, is_claim, kind_of, label_of
from tenant_sandbox.azure.messages import dig


@dataclass(eq=False)
class Intent:
    tenant: dict
    send_by: float
    horizon: float
    crd_was_going: bool
    klass: dict | None
    """The spec of the Tenant's class."""
    specs: list
    """Those that may then have been the applied one."""
    forgotten: bool = False

    @property
    def uid(self):
        return self.tenant["metadata"]["uid"]

    @property
    def tags(self):
        return (dig(self.klass, "tags") or {}) | self.tenant["spec"].get("tags", {})


def operations_in(status):
    return {dig(record, "operation", "name") for record in status.get("stages", {}).values()} - {None}


class Ledger:
    def __init__(self, cloud):
        self.cloud = cloud
        self.environments = {}
        self._members = {}
        """The environment that each key belongs to."""
        self._foreign_since = {}
        self._intents = defaultdict(list)
        """For direct writes, by cluster, method and label."""
        self._deployments = {}
        """Their intents, by name."""
        self._started = {}
        """The key of each that Azure has begun, by name."""
        for key in [*cloud.world.groups, *cloud.world.resources]:
            self._track(key, "created", -math.inf, by_operator=False)

    def environment_of(self, tenant):
        """The one whose claim is truly this Tenant's."""
        uid = tenant["metadata"]["uid"]
        return next((each for each in self.environments.values() if each.claim and each.uid == uid), None)

    def is_tainted(self, environment):
        """Whether its group holds anything without our mark."""
        return any(self._within(key) == environment.id for key in self._foreign_since)

    def _extension_at(self, key):
        """An extension's name can look like an id, so only the ids that are known tell its group."""
        return next(filter(None, (each.extension_at(key) for each in self.environments.values())), None)

    def _within(self, key):
        extension = self._extension_at(key)
        return extension.environment if extension else truth.environment_in(key)

    def _intent(self, caller, method, key, uid=None):
        """The newest stored intent that no request has used."""
        if kind_of(key) == "deployments" and method == "PUT":
            return self._deployments.get(key.rpartition("/")[2])
        within = self._within(key)
        for intent in reversed(self._intents.get((caller, method, label_of(key)), ())):
            if uid in (None, intent.uid) and within in (
                None,
                dig(intent.tenant, "status", "environment", "id"),
            ):
                return intent
        return None

    def _roll_back(self, uid, old, new):
        """A status with no trace of an environment is plainly lost, and excuses nothing."""
        if any(old.get(key) not in (None, new.get(key)) for key in ("intent", "quietAt")):
            for intent in itertools.chain(*self._intents.values()):
                intent.forgotten |= intent.uid == uid and ("environment" in new or "cleanup" in new)
        if old == new or "environment" not in new:
            return
        # A status that was wiped in between names none of them, so those that may still be sent count too.
        now = self.cloud.world.time.now
        fresh = {name for name, each in self._deployments.items() if each.uid == uid and each.send_by >= now}
        for name in (fresh | operations_in(old)) - operations_in(new):
            if name not in self._started or self.cloud.world.lag.unlisted(self._started[name]):
                self._environment(name[:8]).forgotten.add(name)

    def _track(self, key, kind, time, by_operator):
        """`by_operator` includes what Azure does on its behalf."""
        thing = truth.find(self.cloud, key)
        environment = self._members.get(key)
        if thing is None:
            self._foreign_since.pop(key, None)
            if self._members.pop(key, None):
                del environment.things[key]
                environment.strays.discard(key)
        else:
            mark = truth.mark_of(thing)
            # A child or an extension is owned through its parent. A DNS record is not.
            alone = getattr(thing, "parent", None) is None or truth.environment_in(key) is None
            # Azure removes a system topic with its source.
            source = str(dig(getattr(thing, "properties", None), "source")).lower()
            if mark or by_operator or (kind_of(key) == "systemtopics" and source in self._members):
                self._foreign_since.pop(key, None)
            elif alone:
                self._foreign_since.setdefault(key, time)
            if environment and key in self._foreign_since and kind_of(key) in RECORDS:
                # A record has no other sign of whose it is.
                del self._members[key], environment.things[key]
            owner = truth.environment_in(key) or mark
            if owner and not environment and not is_claim(key) and key not in self._foreign_since:
                environment = self._members[key] = self._environment(owner)
                environment.things[key] = environment.kind_of(key)
        if environment and kind_of(key) == APP:
            environment.bound = environment.served and thing and parts.is_bound(thing, environment.hostname)
        if environment:
            environment.changed_at = time
        if environment and not by_operator:
            environment.meddled.add(kind_of(key))
            environment.edited.add(kind_of(key))
            environment.disturbed = environment.touched = True
            if kind in ("delete-started", "deleted"):
                environment.removed_at[environment.kind_of(key)] = time

    def _note_lost_history(self, key):
        """Someone else has asked for that to be deleted."""
        if kind_of(key) == "deployments" and (environment := self.environments.get(self._within(key))):
            environment.history_lost = True

    def _track_extension(self, environment, key, time, *, foreign, by_operator):
        if foreign:
            self._foreign_since.setdefault(key, time)
        else:
            self._foreign_since.pop(key, None)
        if truth.find(self.cloud, key) is None:
            self._members.pop(key, None)
            environment.things.pop(key, None)
            environment.strays.discard(key)
        elif not foreign:
            self._members[key], environment.things[key] = environment, environment.kind_of(key)
        environment.changed_at = time
        if not by_operator:
            environment.disturbed = environment.touched = True

    def _environment(self, id):
        return self.environments.get(id) or self.environments.setdefault(id, truth.Environment(id))
