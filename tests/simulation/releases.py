"""The promises about migrations, judged by the executions that Azure has truly run."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from simulation import processes
from simulation.life_rules import is_out
from simulation.parts import APP, DATABASE, MIGRATION
from simulation.truth import kind_of, label_of
from simulation.world import serves
from tenant_sandbox.azure.messages import dig

_ORDERS = "tenantoperator.io/redeploy", "tenantoperator.io/accept-loss"


@dataclass
class _Books:
    cleared: set = field(default_factory=set)
    """The images that a process may have: migrated, once Ready, or given while there was no migration."""
    ready: list = field(default_factory=list)
    """The last two images that it was Ready with."""
    orders: tuple = (None, None)
    ordered: bool = False
    """A person has asked for what takes a migration, and it has not been Ready after one since."""
    obeyed: bool = False
    put_off: bool = False
    """An update or a fix goes ahead of the order, and the migration of that one's image obeys nothing."""
    empty: bool = False
    """Its database is new, every spec since has had a migration, and none has succeeded."""
    starts: dict = field(default_factory=dict)
    """The intent of each execution that was started in time."""


class Releases:
    def __init__(self, cloud, foul):
        self._cloud, self._foul = cloud, foul
        self._books = defaultdict(_Books)

    def written(self, environment, key, thing, intent):
        """The operator starts to write a resource."""
        books, kind = self._books[environment], kind_of(key)
        if kind == DATABASE and environment.gone.get(key):
            self.data_replaced(environment)
        if kind not in processes.KINDS or kind == MIGRATION:
            return
        image = processes.image_of(processes.last_sent(thing)[0])
        specs = [each for each in intent.specs if each["app"]["image"] == image]
        if image not in books.cleared and specs and all(each["app"].get("migration") for each in specs):
            self._foul("image-before-migration", f"{label_of(key)} gets {image}, which was not migrated")
        books.cleared.add(image)

    def execution(self, environment, change, intent):
        """Of the migration's job. `intent` is that of a start which came in time."""
        books, every = self._books[environment], processes.migrations(self._cloud, environment)
        if not (this := next((each for each in every if each.id == change.id), None)):
            return
        image = processes.image_of(this.definition.template)
        if change.detail == "Succeeded":
            books.cleared.add(image)
            books.empty, books.obeyed = False, books.ordered and (not books.put_off or image in books.ready)
        if intent is None:
            return
        if other := self._seen_running(environment, intent, but=this):
            self._foul("migrations-overlap", f"{this.name} started while {other.name} ran")
        books.starts[this.id] = intent
        # Azure may run the former template, and a lost status has lost the images that it was Ready with.
        meant = processes.in_effect(MIGRATION, environment.one(self._cloud, MIGRATION))[0]
        if processes.image_of(meant) in books.ready and not (books.ordered or environment.doubted):
            self._foul("migrated-again", f"{this.name} was started for {image}, which has been Ready")

    def data_replaced(self, environment):
        """The data is new or of an earlier time, so the migration must run on it before any process does."""
        books = self._books[environment]
        books.empty, books.ordered, books.obeyed, books.put_off = True, True, False, False

    def deleting(self, environment, key, intent, time):
        """A cleanup waits for the migration, and so does the retiring of its job."""
        waits = not environment.is_overdue(time) if environment.sealed else kind_of(key) == MIGRATION
        if waits and (running := self._seen_running(environment, intent)):
            self._foul("delete-before-drain", f"DELETE {label_of(key)} while {running.name} runs")

    def _seen_running(self, environment, intent, but=None):
        """One that was listed before that intent's pass, or whose own intent that pass must have known."""
        for each in processes.migrations(self._cloud, environment):
            earlier = not environment.doubted and self._books[environment].starts.get(each.id)
            known = earlier and earlier.uid == intent.uid and earlier.send_by < intent.send_by
            if each is not but and each.running and (known or each.started < intent.horizon):
                return each
        return None

    def tenant_seen(self, environment, old, tenant, *, by_operator):
        books, app = self._books[environment], tenant["spec"]["app"]
        orders = tuple(dig(tenant, "metadata", "annotations", name) for name in _ORDERS)
        if orders != books.orders:
            books.orders, books.ordered, books.obeyed = orders, True, False
            books.put_off = not serves(tenant)
        books.empty &= bool(app.get("migration"))
        if not by_operator:
            return
        if serves(tenant) and not serves(old):
            if books.empty:
                self._foul("ready-is-false", "its database was made again, and has not been migrated")
            books.cleared.add(app["image"])
            books.ready = [*(each for each in books.ready if each != app["image"]), app["image"]][-2:]
            books.ordered &= not books.obeyed
        failure = tenant["status"].get("failure")
        if failure != old["status"].get("failure") and dig(failure, "reason") == "MigrationFailed":
            self._failed(environment)

    def _failed(self, environment):
        if not any(each.status != "Succeeded" for each in processes.migrations(self._cloud, environment)):
            if environment.removed_at.get(MIGRATION, -math.inf) < 0:
                self._foul("failed-without-cause", "MigrationFailed, though no execution has failed")
        elif environment.served and not (environment.touched or environment.sealed or is_out(environment)):
            web = environment.one(self._cloud, APP)
            if not (web and processes.works(self._cloud, APP, web)):
                self._foul("former-revision-lost", "the migration failed, and no revision serves")
