"""The promises about updates, for a class whose policy does not change.

A status says when an update starts. Whether it might, whether it then failed, and what reached Azure
meanwhile are worked out from people's edits and from Azure.
"""

from dataclasses import dataclass

from simulation import settings, truth
from simulation.ledger import operations_in
from simulation.truth import APP, kind_of
from simulation.world import holds, serves
from tenant_sandbox.azure import Change
from tenant_sandbox.azure.kinds.revision import latest, serving
from tenant_sandbox.azure.messages import dig

RING = "tenantoperator.io/ring"
WINDOW = {"days": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], "start": "10:30", "duration": "20h30m"}
"""Closed from 07:00. A history starts at 09:00."""
NIGHTS = WINDOW | {"start": "23:00", "duration": "8h"}
"""Also closed from 07:00, and for longer than most histories last."""
_CLOSES = "07:00"
_KINDS = {"database": "database", "storage": "storage", "app": "app", "dns": "app", "readiness": "app"}
"""The kind of change that a failure of each stage holds."""
_TIME_TO_BLOCK = 600


@dataclass
class Books:
    """Of a Tenant since it was last Ready. There are none while its status may be another age's."""

    environment: str
    ready: dict
    """What its spec asked for then."""
    tags: dict
    admitted: dict
    """By field, the values that may reach Azure."""
    started: bool = False
    troubled: bool = False
    """Since an update started, Azure has refused or failed something, or someone has interfered."""
    failed: bool = False
    failed_release: str | None = None
    failed_alone: dict | None = None
    """The app's settings that have failed with the image that it was Ready with."""
    outside_window: tuple = ()
    """The update that started while the window was closed."""

    @property
    def needs_secret(self):
        return any(value is None for variables in self.admitted["app.env"] for _, value in variables)

    def kinds_changed(self, spec):
        asked = settings.asked_for(spec)
        return {name.partition(".")[0] for name, value in asked.items() if value != self.ready[name]}

    def app_changes(self, spec, *, tried=False):
        """A failure of the app need hold only the same image, or settings if it had changed some too."""
        asked = settings.asked_for(spec)
        changed = (name for name in asked if name.startswith("app.") and asked[name] != self.ready[name])
        changed = (name for name in changed if not tried or asked[name] in self.admitted[name])
        if tried and _besides_the_image(asked) == self.failed_alone:
            changed = (name for name in changed if name != "app.image")
        return {asked[name] if name == "app.image" else "settings" for name in changed}


def _besides_the_image(asked):
    return {name: value for name, value in asked.items() if name.startswith("app.") and name != "app.image"}


class Rollouts:
    def __init__(self, trial):
        self._trial, self._referee = trial, trial.referee
        self._policy = trial.class_spec.get("updates", {})
        self._books, self._edited = {}, set()
        self._bad_images = {}
        """By cluster and image: whose update it failed, when, and under which class."""
        trial.observers.append(self._tenant)
        trial.referee.on_write.append(self._written)
        trial.referee.on_retire.append(self._retired)
        trial.cloud.watch(self._azure)

    def books_of(self, tenant):
        return self._books.get(tenant["metadata"]["uid"])

    def is_closed(self, time=None):
        time = time or f"{self._trial.now():%H:%M}"
        return "window" in self._policy and _CLOSES <= time < self._policy["window"]["start"]

    def _azure(self, record):
        if isinstance(record, Change):
            ended_badly = record.kind.endswith("-ended") and record.detail != "Succeeded"
            trouble = (
                ended_badly
                or record.kind.endswith("failed")
                or record.by not in (*self._trial.stores, "azure")
            )
            if record.kind == "revision-ready" and self._bad_images:
                image = serving(truth.find(self._trial.cloud, record.id.lower())).images[0]
                self._bad_images = {key: each for key, each in self._bad_images.items() if key[1] != image}
        else:
            trouble = not 200 <= record.status < 300 and (record.method, record.status) != ("GET", 404)
        for books in self._books.values() if trouble else ():
            books.troubled |= books.started

    def _written(self, key, intent):
        if not (books := self.books_of(intent.tenant)):
            return
        thing = truth.find(self._trial.cloud, key)
        asked, name = settings.asked_for(intent.tenant["spec"]), intent.tenant["metadata"]["name"]
        environment = self._referee.environments[books.environment]
        if operations_in(intent.tenant["status"]) & environment.forgotten:
            # The books that admitted it went with the status, and what it changes counts as drift.
            return
        given = environment.given(intent.tenant["spec"])
        has = settings.carried(kind_of(key), thing, intent.tenant["spec"], given, environment.borrowed)
        for what, value in has.items():
            if what == "storage.containers":
                held = value in asked[what] and not any(value in each for each in books.admitted[what])
            else:
                held = value == asked[what] and value not in books.admitted[what]
            if held and environment.by_hand.get(what, (None,))[0] != value:
                kind = "window-ignored" if books.outside_window else "held-change-shipped"
                shown = sorted(value) if isinstance(value, frozenset) else value
                self._referee.foul(
                    kind, f"{what} of {name} became {shown}, which no update was allowed to do"
                )

    def _retired(self, key, intent):
        books, name = self.books_of(intent.tenant), key.rpartition("/")[2]
        if books and all(
            name.removesuffix(books.environment) in each for each in books.admitted["app.processes"]
        ):
            self._referee.foul(
                "held-change-shipped", f"{name} was retired, which no update was allowed to do"
            )

    def _tenant(self, store, old, new, by_operator):
        uid = (new or old)["metadata"]["uid"]
        if not store.classes or store.crd_is_going:
            self._bad_images.clear()
        if not by_operator:
            self._edited.add(uid)
            if not (old and new and old["status"] == new["status"]):
                self._books.pop(uid, None)
            return
        if new is None or new["status"] is old["status"]:
            return
        self._edited.discard(uid)
        status, books = new["status"], self._books.get(uid)
        environment = status.get("environment", {})
        if serves(new):
            asked = settings.asked_for(new["spec"])
            admitted = {name: {value} for name, value in asked.items()}
            self._books[uid] = Books(environment["id"], asked, new["spec"].get("tags"), admitted)
        elif books and (environment.get("id") != books.environment or "recoverAt" in environment):
            del self._books[uid]
        elif books:
            self._follow(store, books, old["status"], new)

    def _follow(self, store, books, old, tenant):
        status, update = tenant["status"], tenant["status"].get("update", {})
        if "startedAt" in update and "finishedAt" not in update:
            which = update["startedAt"], update["inputs"]
            if update["startedAt"] != dig(old, "update", "startedAt"):
                free = self._is_never_held(books, old, tenant)
                if not free:
                    self._judge_start(store, books, tenant)
                books.outside_window = which if not free and self.is_closed(which[0][11:16]) else ()
                books.started = True
            if books.outside_window and not self.is_closed():
                books.outside_window = ()
            for name, value in settings.asked_for(tenant["spec"]).items():
                if not (name.startswith("database.") and which == books.outside_window):
                    books.admitted[name].add(value)
        if (failure := status.get("failure")) and books.started and failure != old.get("failure"):
            # A revision that never starts and a deadline leave no error in Azure's history.
            books.failed |= books.troubled or failure["reason"] == "PollingDeadlineExceeded"
            books.failed_release = tenant.get("release")
            asked = settings.asked_for(tenant["spec"])
            if books.app_changes(tenant["spec"]) == {"settings"}:
                books.failed_alone = _besides_the_image(asked)
            self._note_bad_image(store, books, tenant)
        if "finishedAt" in update:
            books.started = books.troubled = books.failed = False

    def _is_never_held(self, books, old, tenant):
        status = tenant["status"]
        hurried = dig(tenant, "metadata", "annotations", "tenantoperator.io/update-now") and (
            dig(status, "handled", "updateNow") != dig(old, "handled", "updateNow")
        )
        # Only the hashes know of Secrets' values.
        same = status["update"]["inputs"] == status.get("applied") or tenant["spec"].get("tags") != books.tags
        return hurried or books.failed or (same and not books.kinds_changed(tenant["spec"]))

    def _note_bad_image(self, store, books, tenant):
        environment, image = self._referee.environments[books.environment], tenant["spec"]["app"]["image"]
        app = environment.one(self._trial.cloud, APP)
        revision = app and latest(app)
        tried = revision and revision.images == [image] and not revision.ready
        if tried and image != books.ready["app.image"] and not environment.touched:
            now = self._trial.now().timestamp()
            self._bad_images.setdefault(
                (store.name, image), (tenant["metadata"]["name"], now, store.classes.get("default"))
            )

    def _judge_start(self, store, books, tenant):
        """A peer that a person has just edited is left out: the watch may not have told of that yet."""
        name, image, running = tenant["metadata"]["name"], tenant["spec"]["app"]["image"], 0
        mine, now = books.kinds_changed(tenant["spec"]), self._trial.now().timestamp()
        victim, since, klass = self._bad_images.get((store.name, image), (name, now, None))
        # A class that is deleted and made again has lost its status.
        lasting = dig(klass, "spec") is dig(store.classes.get("default"), "spec")
        if victim != name and lasting and now > since + _TIME_TO_BLOCK and image != books.ready["app.image"]:
            self._referee.foul("failed-image-shipped", f"{name} takes {image}, which {victim} could not run")
        for peer in store.judged.values():
            meta, update, theirs = peer["metadata"], peer["status"].get("update"), self.books_of(peer)
            out = peer["spec"].get("paused") or "deletionTimestamp" in meta or meta["uid"] in self._edited
            out = out or peer["spec"].get("state", "Active") != "Active" or "transition" in peer["status"]
            if peer is tenant or out or not theirs or not update or "finishedAt" in update:
                continue
            shared = mine & theirs.kinds_changed(peer["spec"])
            if holds(peer, "Stalled") or theirs.failed:
                kind = _KINDS.get(dig(peer, "status", "failure", "stage"))
                in_the_way = theirs.failed and kind in shared
                if kind == "app":
                    # A release is not held by the failure of another one, which it may mend.
                    in_the_way &= tenant.get("release") == theirs.failed_release
                    in_the_way &= bool(
                        books.app_changes(tenant["spec"]) & theirs.app_changes(peer["spec"], tried=True)
                    )
            else:
                running += "startedAt" in update
                in_the_way = shared and self.ring(peer) < self.ring(tenant)
            if in_the_way:
                self._referee.foul("rollout-jumped", f"{name} started before {meta['name']} had finished")
        if running >= self._policy.get("maxConcurrent", 10):
            self._referee.foul("rollout-jumped", f"{name} started while {running} others ran")

    def ring(self, tenant):
        rings = self._policy.get("rings", [])
        ring = dig(tenant, "metadata", "labels", RING)
        return rings.index(ring) if ring in rings else len(rings)
