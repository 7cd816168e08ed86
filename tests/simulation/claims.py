"""The part of the referee that judges each change of a claim."""

import math

from simulation import parts, truth
from simulation.ledger import Ledger
from simulation.truth import APP, label_of
from tenant_sandbox.azure.messages import dig


class ClaimRules(Ledger):
    def __init__(self, cloud, settle):
        super().__init__(cloud)
        self._settle = settle
        self._released = set()

    def foul(self, kind, detail):
        raise NotImplementedError

    def _is_unfenced(self, intent, time):
        return intent.forgotten or time > intent.send_by + self._settle

    def _listen(self, environment, time):
        """The public does not wait for the claim to say that an environment has served."""
        if not (environment.served or environment.sealed):
            answers = parts.answers(self.cloud, environment)
            environment.answering_since = min(environment.answering_since, time) if answers else math.inf

    def _claim(self, change, key, by_operator):
        thing = truth.find(self.cloud, key)
        data = truth.claim_in(thing and thing.properties.get("metadata"))
        before = next(
            (each for each in self.environments.values() if each.claim and each.claim_key == key), None
        )
        after = self._environment(data["tenantoperatorenvironment"]) if "uid" in data else None
        if by_operator:
            intent = self._intent(change.by, "DELETE" if thing is None else "PUT", key, data.get("uid"))
            if key in self._foreign_since or (before and after not in (None, before)):
                self.foul("foreign-write", f"{label_of(key)} was another's: {change.kind}")
            elif intent and after:
                self._swap(after, data, intent, change.time)
            elif before and (before.left() or before.active or not before.sealed):
                self.foul("released-early", f"the claim went, leaving {before.left()} {list(before.active)}")
        if before and before.uid != data.get("uid"):
            before.lost_at[before.uid], before.writer = change.time, ""
        if before and before is not after:
            before.claim, before.unclaimed = None, not by_operator
            before.remade = True
        if after:
            after.claim_key, after.claim, after.uid = key, data, data["uid"]
            if after.server not in ("", data["server"]):
                self._releases.data_replaced(after)
            after.move_to(data["server"])
            self.life.power_changed(after, change.time)
            if "served" in data and not after.served:
                after.served_at = change.time
                after.note_data_in_use()
            after.served, after.sealed = after.served or "served" in data, "sealed" in data
            after.bound = (
                after.served and (app := after.one(self.cloud, APP)) and parts.is_bound(app, after.hostname)
            )
            after.drained &= after.sealed
            after.sealed_at = min(after.sealed_at, change.time) if after.sealed else math.inf

    def _swap(self, environment, data, intent, time):
        old, tenant = environment.claim or {}, intent.tenant
        meta, spec = tenant["metadata"], tenant["spec"]
        if cleared := [mark for mark in ("served", "sealed") if mark in old and mark not in data]:
            self.foul("mark-cleared", f"the claim of {environment.id} lost {cleared}")
        if not old and not self._is_unfenced(intent, time):
            if intent.uid in self._released:
                self.foul("appeared-after-release", f"the claim of {environment.id}")
            if environment.uid and not environment.unclaimed:
                self.foul("environment-id-reused", environment.id)
        if old and old["uid"] != data["uid"]:
            asked = dig(meta, "annotations", "tenantoperator.io/adopt") or ""
            same = all(old[part] == data[part] for part in ("namespace", "name"))
            if (
                asked.strip() != f"{environment.id}:{old['epoch']}"
                or not same
                or data["epoch"] == old["epoch"]
            ):
                self.foul("adopted-unasked", f"{data['uid']} took {environment.id} with {asked!r}")
        self.life.swapped(environment, data, intent, time)
        self.extensions.swapped(environment, data, intent, time)
        if "sealed" in data and not environment.sealed:  # A claim that is made again keeps its seal.
            erased = self.life.erasing(environment, intent, time)
            policy = spec.get("deletionPolicy", "RetainIfServed")
            if "deletionTimestamp" in meta:
                allowed = policy == "Delete" or (policy == "RetainIfServed" and not environment.served)
            else:
                failed = "failure" in tenant["status"] and spec.get("onFailure", "Cleanup") == "Cleanup"
                allowed = failed and not environment.served
            if not (allowed or erased) or intent.crd_was_going:
                kind = "served-sealed" if environment.served else "sealed-unasked"
                self.foul(kind, f"{environment.id} was sealed under {policy}")
            ordered = erased or ("deletionTimestamp" in meta and policy == "Delete")
            self._listen(environment, time)
            if not ordered and environment.answering_since < intent.horizon:
                self.foul("public-sealed", f"{environment.hostname} answers, and was sealed under {policy}")
        if "sealed" in old and "served" in data and "served" not in old:
            self.foul("sealed-serves", environment.id)
