"""The part of the referee that judges each stored Tenant, event and ControllerRevision."""

import json
from datetime import datetime

from simulation import status_rules, truth
from simulation.derived import seed_of
from simulation.ledger import Intent
from simulation.life_rules import seconds
from simulation.truth import (
    APP,
)
from simulation.world import holds, serves
from tenant_sandbox.azure.messages import dig

FINALIZER = "tenantoperator.io/cleanup"


class TenantWrites:
    def _tenant(self, store, old, new, by_operator):
        # Azure's clock is lazy. What fell due before this write is judged against the Tenant as it was.
        self.cloud.advance()
        uid = (new or old)["metadata"]["uid"]
        self._read_events(store)
        self._tenants.pop(uid, None)
        if new and by_operator and dig(new, "status", "intent"):
            self.derived.claim_intended(store, new)
        if new and (environment := self.environment_of(new)):
            now = self.cloud.world.time.now
            trusted = by_operator or (old is not None and old["status"] == new["status"])
            trusted &= dig(new, "status", "environment", "recoverAt") is None
            self._harm.tenant_seen(environment, new, now, by_operator=by_operator, trusted=trusted)
            secrets = {
                name: data for (at, name), data in store.secrets.items() if at == new["metadata"]["namespace"]
            }
            environment.note_spec(new["spec"], secrets, ready=by_operator and serves(new), trusted=trusted)
            self.extensions.tenant_seen(environment, store, new, by_operator=by_operator)
            self.life.tenant_seen(environment, old, new, now, by_operator=by_operator)
            self._releases.tenant_seen(environment, old, new, by_operator=by_operator)
            self.derived.tenant_seen(environment, store, new, by_operator=by_operator)
            self._domains.watch(environment, new["spec"])
            if seed := seed_of(store, new):
                self.secrets.add(seed.hex())
            self._listen(environment, now)
        if not by_operator:
            if old and new:
                self._roll_back(uid, old["status"], new["status"])
            if new and serves(new) and (old is None or old["status"] != new["status"]):
                self._born_ready.add(uid)
            return
        if _has_finalizer(old) and not _has_finalizer(new):
            self._release(store, old)
        if new is None or new["status"] is old["status"]:
            return
        self._tenants[uid] = new
        if not serves(new):
            self._born_ready.discard(uid)
        before, status = old["status"], new["status"]
        text = json.dumps(status, separators=(",", ":"), ensure_ascii=False)
        self.keep_secret(text, "the status")
        for found in (
            *status_rules.shape(before, status, text),
            *status_rules.conditions(before, status),
            *status_rules.deadlines(before, status),
        ):
            self.foul(*found)
        self._note_intents(store, new)
        self._ready(new)
        environment = self.environment_of(new)
        if (
            environment
            and holds(new, "Ready")
            and not (serves(new) or dig(before, "transition", "step") == "Resting")
        ):
            self.life.rested(environment)
        if environment:
            allowed = dig(new, "spec", "timeouts", "cleanup") or "2h"
            environment.patience = min(environment.patience, seconds(allowed))
        if environment and dig(status, "cleanup", "step") in ("Verifying", "Deleting", "Releasing"):
            environment.drained |= environment.sealed and status["cleanup"]["environmentId"] == environment.id

    def _note_intents(self, store, tenant):
        status, environment = tenant["status"], self.environment_of(tenant)
        specs = environment.specs if environment else [tenant["spec"]]

        def intent(send_by, what):
            if not _has_finalizer(tenant):
                self.foul("intent-without-finalizer", what)
            if tenant["spec"].get("paused"):
                self.foul("write-while-paused", what)
            time = datetime.fromisoformat(send_by).timestamp()
            klass = dig(store.classes.get(tenant["spec"].get("className", "default")), "spec")
            return Intent(tenant, time, time - self._lead, store.crd_is_going, klass, specs)

        for write in dig(status, "intent", "writes") or ():
            method, _, label = write.partition(" ")
            self._intents[store.name, method, label.lower()].append(intent(status["intent"]["sendBy"], write))
        for record in status.get("stages", {}).values():
            if (operation := record.get("operation")) and operation["name"] not in self._deployments:
                self._deployments[operation["name"]] = intent(operation["sendBy"], operation["name"])

    def _ready(self, tenant):
        """Drift, a lost claim and a restored Ready are found by a resync, so they are judged at rest."""
        if tenant["metadata"]["uid"] in self._born_ready:
            return
        if tenant["status"].get("phase") not in ("Ready", "Paused") or not serves(tenant):
            return
        environment = self.environments.get(dig(tenant, "status", "environment", "id"))
        if environment is None or not environment.served or environment.drained:
            if environment is None or environment.uid == tenant["metadata"]["uid"]:
                self.foul("ready-is-false", "its environment has not served, or is being deleted")
        elif environment.claim and environment.uid == tenant["metadata"]["uid"]:
            found = truth.differences(self.cloud, environment, tenant["spec"])
            found += self.extensions.differences(environment, tenant["spec"])
            # One part that is changed takes others with it, and `repairs` judges how long that may last.
            environment.disturbed &= bool(found)
            excused = environment.meddled | ({"cname"} if APP in environment.meddled else set())
            for kind, text in () if environment.disturbed else found:
                if kind not in excused:
                    self.foul("ready-is-false", text)

    def _release(self, store, tenant):
        uid, policy = tenant["metadata"]["uid"], tenant["spec"].get("deletionPolicy", "RetainIfServed")
        self._released.add(uid)
        abandoned = (dig(tenant, "metadata", "annotations", "tenantoperator.io/abandon") or "").strip()
        if "deletionTimestamp" not in tenant["metadata"]:
            self.foul("finalizer-dropped", "of a Tenant that is not deleted")
        for environment in self.environments.values():
            if environment.uid != uid or environment.closed:
                continue
            retained = policy == "Retain" or (policy == "RetainIfServed" and environment.served)
            if retained or store.crd_is_going or abandoned == environment.id:
                continue
            if environment.unclaimed and not environment.claim:
                continue
            environment.closed = True
            if environment.claim or environment.left() or environment.active:
                left = [*environment.left(), *environment.active, *["the claim"] * bool(environment.claim)]
                self.foul("finalizer-dropped", f"{environment.id} still has {left}")

    def _read_events(self, store):
        for data in store.secrets.values():
            # A shorter value turns up in any text by chance.
            self.secrets.update(value.decode(errors="replace") for value in data.values() if len(value) >= 8)
        for event in store.events[self._events_read[store.name] :]:
            self.keep_secret(event[3], f"the event {event[2]}")
        self._events_read[store.name] = len(store.events)
        for (_, name), revision in store.revisions.items():
            if (store.name, name) not in self._revisions_read:
                self._revisions_read.add((store.name, name))
                self.keep_secret(str(revision["data"]), f"the ControllerRevision {name}")


def _has_finalizer(tenant):
    return tenant is not None and FINALIZER in tenant["metadata"].get("finalizers", ())
