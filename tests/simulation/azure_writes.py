"""The part of the referee that judges each request to Azure, and each true change there."""

import json
import math

from simulation import offers, parts, processes, truth
from simulation.parts import DOMAIN_CERTIFICATE, EXPORT, IN_OTHER_SERVER, JOB, MIGRATION, OTHER_SERVER, WORKER
from simulation.truth import (
    ACCOUNT,
    APP,
    EXTENSION_GROUP,
    GROUP,
    RECORDS,
    SERVER,
    is_claim,
    kind_of,
    label_of,
)
from tenant_sandbox.azure import Change, Delivery
from tenant_sandbox.azure.messages import dig

_STAGES = (["network"], ["server", "access"], ["storage"], ["pull", "environment", "app"], ["hostname"])
_NEEDS = {
    step: [s for stage in _STAGES[:n] for s in stage] for n, each in enumerate(_STAGES) for step in each
}
_NEEDS |= {"access": ["network", "server"], "storage": ["network"], "app": [*_NEEDS["app"], "environment"]}
_NEEDS |= {"job": _NEEDS["app"], "processes": _NEEDS["hostname"]}
_NEEDS |= {step: ["network"] for step in ("ext", "pull", "environment")}
_PARALLEL = ({"server", "storage"}, {"access", "storage"})
_PARALLEL += tuple(
    {one, other} for one in ("ext", "pull", "environment") for other in ("server", "access", "storage", "ext")
)
_DELETE_ORDER = (
    RECORDS,
    (APP, WORKER, JOB, MIGRATION, EXPORT),
    ("managedcertificates", DOMAIN_CERTIFICATE),
    ("managedenvironments",),
    (SERVER, OTHER_SERVER, ACCOUNT, "privateendpoints", EXTENSION_GROUP),
    ("virtualnetworks", "privatednszones", "virtualnetworklinks", "userassignedidentities"),
    (GROUP,),
)
_RANK = {kind: rank for rank, kinds in enumerate(_DELETE_ORDER) for kind in kinds}
# Past a cleanup's deadline, a thing may go early if nothing that is left needs it.
_NETWORK = "virtualnetworks", "privatednszones", "virtualnetworklinks"
_DOES_WITHOUT = {
    "managedcertificates": (SERVER, ACCOUNT, "privateendpoints", *_NETWORK[1:], "userassignedidentities"),
    "managedenvironments": (SERVER, ACCOUNT, "privateendpoints", *_NETWORK[1:], "userassignedidentities"),
    SERVER: ("userassignedidentities", "blob"),
    "privateendpoints": ("userassignedidentities", "postgres"),
    ACCOUNT: (*_NETWORK, "userassignedidentities"),
}
_DOES_WITHOUT[DOMAIN_CERTIFICATE] = _DOES_WITHOUT["managedcertificates"]
_DOES_WITHOUT[OTHER_SERVER] = _DOES_WITHOUT[SERVER]
_MAKES = {
    **dict.fromkeys(("copy", "settings"), (SERVER,)),
    "ground": ("managedenvironments",),
    "exporter": (EXPORT,),
    "ext": (EXTENSION_GROUP,),
    "network": ("virtualnetworks",),
    "server": (SERVER,),
    "storage": ("privateendpoints",),
    "environment": ("managedenvironments",),
    "app": (APP,),
    "hostname": (APP,),
    "job": (MIGRATION,),
    "processes": (WORKER, JOB),
}
_METHODS = {
    "create-started": "PUT",
    "deployment-started": "PUT",
    "delete-started": "DELETE",
    "starting": "POST",
    "stopping": "POST",
}


class AzureWrites:
    def _azure(self, record):
        if not isinstance(record, Change):
            self._domains.look(record.time)
            if not truth.is_read(record.method, record.path) and record.caller in self.world.stores:
                self._request(record)
            elif record.method == "DELETE":
                self._note_lost_history(record.path.lower())
            return
        key, by_operator = record.id.lower(), record.by in self.world.stores
        if by_operator and truth.is_the_cells(key):
            self.foul("foreign-write", f"{label_of(key)} is the cell's: {record.kind}")
        if kind_of(key) == "deployments":
            if by_operator and key == (record.deployment or key).lower():
                self._deployment(record, key)
            elif by_operator and (extension := self._extension_at(key)):
                (extension.running.add if record.kind == "deployment-started" else extension.running.discard)(
                    key
                )
            return
        if self._is_outside(record, key, by_operator):
            return
        if extension := self._extension_at(key):
            self._in_extension(extension, record, key, by_operator)
            return
        if kind_of(key) == "executions":
            self._execution(record, key.rsplit("/", 2)[0], by_operator)
            return
        intent = self._intent_of(record, key) if by_operator and not is_claim(key) else None
        if by_operator and not is_claim(key):
            self._change(record, key, intent)
        if is_claim(key) and record.kind in ("created", "updated", "deleted"):
            self._claim(record, key, by_operator)
        former, ours = self._members.get(key), by_operator or record.by == "azure"
        self._track(key, record.kind, record.time, ours)
        environment = self._members.get(key)
        if (owner := environment or former) and record.kind in ("started", "stopping", "revision-ready"):
            self.life.power_changed(owner, record.time)
        if owner and owner.kind_of(key) in (OTHER_SERVER, IN_OTHER_SERVER):
            return
        if owner:
            timely = intent and (record.deployment or not self._is_unfenced(intent, record.time))
            self._harm.changed(owner, record, key, intent if timely else None, ours)
            self._listen(owner, record.time)
            if kind_of(key) == APP:
                self._domains.app_changed(owner, key, truth.find(self.cloud, key), intent if timely else None)
        if intent and record.kind in ("create-started", "update-started"):
            if environment:
                self._written(environment, key, intent)
            for watcher in self.on_write:
                watcher(key, intent)
        if environment and record.kind == "created" and record.by == "azure" and environment.closed:
            self.foul("appeared-after-release", f"Azure brought back {label_of(key)}")
        if environment and record.kind in ("updated", "revision-ready") and environment.uid in self._tenants:
            self._ready(self._tenants[environment.uid])

    def _is_outside(self, change, key, by_operator):
        """What a template writes outside its group is a stranger's from then on, even with our mark."""
        name = (change.deployment or "").lower().rpartition("/")[2]
        if by_operator and (step := truth.step_of(name)).startswith("ext-"):
            environment = self._environment(name[:8])
            own = environment.extension_at(key) is environment.extension(step.removeprefix("ext-"))
            if not own and key not in self._members:
                self._outside.add(key)
        if key not in self._outside:
            return False
        thing = truth.find(self.cloud, key)
        if getattr(thing, "parent", None) is None:
            self._foreign_since.setdefault(key, change.time)
            if by_operator and change.kind in ("delete-started", "deleted"):
                self.foul("foreign-write", f"{label_of(key)}, which a template made outside its group, goes")
        if thing is None:
            self._outside.remove(key)
            self._foreign_since.pop(key, None)
        return True

    def _in_extension(self, extension, change, key, by_operator):
        environment, ours = self.environments[extension.environment], by_operator or change.by == "azure"
        intent = self._intent_of(change, key) if by_operator else None
        cause = intent or (self._deletes.get(extension.key) if by_operator else None)
        if cause and self._foreign_since.get(key, math.inf) < cause.horizon:
            unseen = change.deployment and not self.extensions.was_foreseen(change)
            late = not change.deployment and self._is_unfenced(cause, change.time) and key == extension.key
            if not (unseen or late or self._disposable(change, cause)):
                self.foul("foreign-write", f"{label_of(key)} is not ours: {change.kind}")
        if intent and not change.deployment:
            self._extension_written(environment, extension, change, key, intent)
        elif intent and change.kind == "create-started":
            self._create(environment, intent, key, change)
        foreign = self.extensions.changed(extension, key, change, ours)
        # Only a mark, or a template that writes it, makes a stranger's thing ours.
        thing = truth.find(self.cloud, key)
        if thing and key in self._foreign_since and key not in extension.made:
            foreign |= truth.mark_of(thing) != environment.id
        self._track_extension(environment, key, change.time, foreign=foreign, by_operator=ours)

    def _extension_written(self, environment, extension, change, key, intent):
        """By a request of the operator's own."""
        label, late = label_of(key), self._is_unfenced(intent, change.time)
        if key != extension.key:
            self.foul("foreign-write", f"{label} is the template's to write: {change.kind}")
        if change.kind == "delete-started":
            self._deletes[key] = intent
        if late and not (change.kind == "delete-started" and environment.sealed):
            if change.kind == "create-started":
                environment.strays.add(key)
            environment.disturbed = environment.touched = True
            if change.kind != "delete-started":
                return
        if not late:
            self._one_writer(environment, intent, label)
        if change.kind == "create-started":
            self._create(environment, intent, key, change)
            self.extensions.group_made(environment, extension, intent)
        elif change.kind == "delete-started":
            if extension.running and not environment.is_overdue(change.time):
                self.foul("delete-before-drain", f"{label} while {sorted(extension.running)} runs")
            if not environment.sealed or (extension.ordered and not environment.drained):
                self.extensions.group_deleted(environment, extension, intent)
                return
            environment.drained = True
            for other, kind in environment.things.items():
                ours = other not in environment.strays and other not in self._foreign_since
                if ours and _RANK.get(kind, math.inf) <= _RANK[APP]:
                    self.foul("delete-order", f"{label} is deleted while {label_of(other)} exists")

    def _written(self, environment, key, intent):
        thing = truth.find(self.cloud, key)
        if kind_of(key) == APP and environment.extensions:
            self.extensions.app_written(environment, thing, intent, self.cloud.world.time.now)
        self._releases.written(environment, key, thing, intent)
        self.derived.written(environment, key, thing, intent)
        if self.secrets and kind_of(key) in processes.KINDS:
            self.keep_secret(json.dumps(processes.last_sent(thing)[0]), f"the template of {label_of(key)}")

    def _execution(self, change, job, by_operator):
        if kind_of(job) not in (MIGRATION, EXPORT) or not (environment := self._members.get(job)):
            return
        intent = by_operator and change.kind == "execution-started" and self._intent(change.by, "POST", job)
        timely = intent and not self._is_unfenced(intent, change.time)
        if timely:
            self._one_writer(environment, intent, label_of(job))
            if environment.drained:
                self.foul("deployment-after-drain", f"{label_of(job)} was started")
        if kind_of(job) == MIGRATION:
            self._releases.execution(environment, change, intent if timely else None)
        elif timely:
            self.life.export_started(environment)
        else:
            self.life.export_ended(environment, change)

    def _request(self, entry):
        path = truth.target_of(entry.path)
        key, what = path.lower(), f"{entry.method} {label_of(path)}"
        held = entry.delivery is Delivery.HELD
        if truth.is_the_cells(key):
            self.foul("foreign-write", f"{what}, which is the cell's")
        if "/dnszones/" in key and not (entry.headers.get("if-match") or entry.headers.get("if-none-match")):
            self.foul("unconditional-dns", what)
        deploys = kind_of(key) == "deployments" and entry.method == "PUT"
        if deploys and not (held and entry.status):
            if key in self._sent:
                self.foul("deployment-sent-twice", what)
            self._sent.add(key)
            if self.secrets:
                self.keep_secret(json.dumps(entry.body), f"the history of {what}")
        uid = truth.claim_in(dig(entry.body, "properties", "metadata")).get("uid")
        intent = self._intent(entry.caller, entry.method, key, uid)
        environment = self.environments.get(intent and dig(intent.tenant, "status", "environment", "id"))
        step = truth.step_of(key.rpartition("/")[2])
        if deploys and environment and step.startswith("ext-") and not (held and entry.status):
            for watcher in (self.extensions.sent, *self.on_extension):
                watcher(environment, step.removeprefix("ext-"), entry, intent)
        if entry.method == "DELETE" and kind_of(key) == "deployments":
            if intent and key not in self._sent:
                self.foul("foreign-write", f"{what}, which no operator sent")
        elif entry.method == "DELETE" and environment and self._disturbs(environment, key, entry.time):
            late_retire = not environment.sealed and self._is_unfenced(intent, entry.time)
            # No deployment needs a server that has been replaced.
            if not (late_retire or (not environment.sealed and environment.kind_of(key) == OTHER_SERVER)):
                self.foul("delete-before-drain", f"{what} while {list(environment.active)} runs")
        if intent is None:
            self.foul("write-without-intent", what)
        elif not deploys and (entry.status or not held):
            self._intents[entry.caller, entry.method, label_of(key)].remove(intent)

    def _disturbs(self, environment, key, time):
        """Whether a delete takes away what a running deployment needs."""
        if not environment.active or not environment.is_overdue(time):
            return bool(environment.active)
        making = [kind for step in environment.active.values() for kind in _MAKES.get(_sort(step), ())]
        if extension := environment.extension_at(key):
            its_own = f"ext-{extension.name}" in environment.active.values()
            return its_own or any(_RANK[kind] <= _RANK[APP] for kind in making)
        if environment.is_shared:
            making = [parts.IDENTITY if kind == "virtualnetworks" else kind for kind in making]
        return kind_of(key) == GROUP or any(_needs(kind, key, overdue=True) for kind in making)

    def _deployment(self, change, key):
        if change.kind not in ("deployment-started", "deployment-ended"):
            return
        name = key.rpartition("/")[2]
        environment, step = self._environment(name[:8]), truth.step_of(name)
        extension = environment.extension(step.removeprefix("ext-")) if _sort(step) == "ext" else None
        if change.kind == "deployment-ended":
            environment.active.pop(name, None)
            environment.deployments[step] = change.detail
            if extension:
                self.extensions.ended(extension, change)
            return
        self._started[name] = key
        if environment.drained:
            self.foul("deployment-after-drain", name)
        unknown = environment.forgotten & {name, *environment.active}
        for other, other_step in environment.active.items():
            apart = {_sort(step), _sort(other_step)} in _PARALLEL
            apart |= offers.is_taken_away(other_step, self._deployments.get(name))
            if (step == other_step or not apart) and not unknown:
                self.foul("deployments-overlap", f"{name} started while {other} ran")
        # A served environment has all that a step builds on, whatever became of a later deployment of it.
        for need in () if unknown or environment.served else self._needs_of(environment, step):
            state = environment.deployments.get(need, "Succeeded" if need == "pull" else "not started")
            if state != "Succeeded":
                self.foul("stage-order", f"{name} started, and {need} is {state}")
        environment.active[name], environment.deployments[step] = step, "Running"
        if intent := self._deployments.get(name):
            self._one_writer(environment, intent, name)
        if extension:
            self.extensions.started(environment, extension, change.time)

    def _needs_of(self, environment, step):
        taken_up = self.extensions.taken_up(environment) if step in ("job", "app") else ()
        needs = (each for each in _NEEDS[_sort(step)] if each != "environment" or not environment.is_shared)
        return [*needs, *(f"ext-{each.name}" for each, _ in taken_up)]

    def _one_writer(self, environment, intent, what):
        if not environment.owned_since(intent.uid, intent.horizon):
            self.foul("write-by-non-owner", f"{what} by {intent.uid}; the claim is {environment.uid}'s")
        elif environment.writer == environment.uid != intent.uid:
            self.foul("two-writers", f"{what} by {intent.uid}, after {environment.uid} had begun")
        environment.writer = intent.uid

    def _intent_of(self, change, key):
        if change.deployment:
            return self._intent(change.by, "PUT", change.deployment.lower())
        # A write that takes time is judged at its start. Its end may come long after its intent.
        at_once = change.kind == "updated" and key not in self._updating
        (self._updating.add if change.kind == "update-started" else self._updating.discard)(key)
        if at_once or change.kind == "update-started":
            return self._intent(change.by, "PATCH", key) or self._intent(change.by, "PUT", key)
        return self._intent(change.by, _METHODS.get(change.kind), key)

    def _change(self, change, key, intent):
        """A change that an operator's own request or deployment made."""
        kind, label, thing = kind_of(key), label_of(key), truth.find(self.cloud, key)
        # What goes with its group has the intent of the group's delete.
        cause = intent or self._deletes.get(truth.environment_in(key))
        if cause is None:
            return
        foreign = self._foreign_since.get(key, math.inf) < cause.horizon
        if foreign and change.kind != "create-started" and not self._disposable(change, cause):
            self.foul("foreign-write", f"{label} is not ours: {change.kind}")
        owner = dig(cause.tenant, "status", "environment", "id")
        if intent is None or owner is None:
            return
        environment = self._environment(owner)
        if self._members.get(key, environment) is not environment and key not in self._members[key].strays:
            self.foul("foreign-write", f"{label} is of environment {self._members[key].id}: {change.kind}")
        if not change.deployment and self._is_unfenced(intent, change.time):
            if change.kind == "create-started":
                environment.strays.add(key)
            if change.kind != "delete-started" or not environment.sealed:
                environment.disturbed = environment.touched = True
                return
        elif not change.deployment:
            self._one_writer(environment, intent, label)
        if (
            kind == APP
            and change.kind == "update-started"
            and environment.bound
            and not parts.has_expired(self.cloud, environment)
            and not parts.is_bound(thing, environment.hostname)
        ):
            self.foul("hostname-lost", label)
        # A PATCH of an app's hostnames leaves the rest as somebody else has made it, until the next resync.
        whole = change.deployment or kind != APP
        if (change.kind in ("create-started", "update-started") and whole) or (kind in RECORDS and thing):
            environment.meddled.discard(kind)
        if change.deployment and change.deployment.rpartition("/")[2] in environment.forgotten:
            environment.meddled.add(kind)
            environment.disturbed = environment.touched = True
        if change.kind == "delete-started":
            self._delete(environment, intent, key, change.time)
        elif change.kind == "create-started":
            self._create(environment, intent, key, change)
        if kind == "cname" and change.kind != "delete-started":
            target = dig(thing.properties, "CNAMERecord", "cname") or dig(
                thing.spec, "properties", "CNAMERecord", "cname"
            )
            app = environment.one(self.cloud, APP)
            there = app and dig(app.properties, "configuration", "ingress", "fqdn") == target
            if not there and environment.removed_at.get(APP, -math.inf) < intent.horizon:
                self.foul("dangling-record", f"{label} was pointed at {target}, which is not there")

    def _disposable(self, change, intent):
        klass = self.world.stores[change.by].classes.get(intent.tenant["spec"].get("className", "default"))
        kinds = dig(klass, "spec", "cleanup", "disposableResourceTypes") or ()
        return change.type.lower() in map(str.lower, kinds)

    def _create(self, environment, intent, key, change):
        kind, label = environment.kind_of(key), label_of(key)
        if kind == OTHER_SERVER:
            self.life.server_made(environment, key)
        # A cleanup that is overdue goes on beside a deployment that has not ended.
        awaited = change.deployment and environment.is_overdue(change.time)
        if (environment.drained and not awaited) or environment.closed:
            self.foul("created-after-drain", label)
        lost = kind in (GROUP, SERVER, ACCOUNT) and environment.served
        if lost and environment.removed_at.get(kind, -math.inf) < intent.horizon:
            self.foul("data-replaced", f"an empty {label} was put where a served one had been")
        for other in self.environments.values() if kind == GROUP else ():
            twin = other is not environment and other.claim_key == environment.claim_key
            if twin and not (other.unclaimed or environment.unclaimed) and other.left():
                self.foul("two-environments", f"{label} was made while {other.id} has {other.left()}")

    def _delete(self, environment, intent, key, time):
        kind, label = kind_of(key), label_of(key)
        self._releases.deleting(environment, key, intent, time)
        if environment.sealed_at > intent.horizon and environment.kind_of(key) in (
            OTHER_SERVER,
            IN_OTHER_SERVER,
        ):
            if environment.kind_of(key) == OTHER_SERVER:
                self.life.server_deleted(environment, key, intent, time)
            return
        if environment.sealed_at > intent.horizon and self._harm.may_retire(environment, key, intent):
            for watcher in self.on_retire:
                watcher(key, intent)
            return
        if not environment.sealed:
            self.foul("delete-without-seal", label)
        environment.drained = True
        if kind == GROUP:
            self._deletes[environment.id] = intent
        for other, other_kind in environment.things.items():
            ours = other not in environment.strays and other not in self._foreign_since
            if ours and _needs(other_kind, key, environment.is_overdue(time)):
                problem = "dangling-record" if (kind, other_kind) == (APP, "cname") else "delete-order"
                self.foul(problem, f"{label} is deleted while {label_of(other)} exists")


def _sort(step):
    """All extensions' steps are of one sort."""
    return step.partition("-")[0]


def _needs(kind, key, overdue):
    """Whether a thing of that kind must be gone before the thing with that key is deleted."""
    spared = _DOES_WITHOUT.get(kind, ()) if overdue else ()
    zone = "/privatednszones/" in key and ("blob" if ".blob." in key else "postgres")
    earlier = _RANK.get(kind, math.inf) < _RANK.get(kind_of(key), 0)
    return earlier and kind_of(key) not in spared and zone not in spared
