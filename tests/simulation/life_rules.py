"""The promises about suspension, erasure and restore. Times are Azure's true ones, never the claim's."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from simulation import processes
from simulation.parts import APP, JOB, OTHER_SERVER, SERVER, WORKER
from simulation.truth import find, label_of
from tenant_sandbox.azure.kinds.containers import variables_of
from tenant_sandbox.azure.kinds.execution import catch_up, executions_of
from tenant_sandbox.azure.messages import dig
from tenant_sandbox.azure.state.resources import Power

NOTE = "tenantoperator.io/"
_UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(text):
    return sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)([hms])", text or ""))


def order_of(spec):
    state, after = spec.get("state", "Active"), dig(spec, "offboarding", "eraseAfter")
    return state, bool(spec.get("protected")), seconds(after) if after and state == "Offboarded" else None


def order_on(claim):
    life = (claim or {}).get("life", {})
    return life.get("state", "Active"), bool(life.get("protected")), life.get("eraseAfter")


def is_called_off(claim, tenant):
    """A deleted Tenant's policy would delete at once what an edit of its offboarding meant to save."""
    (was, _, had), (state, _, after) = order_on(claim), order_of(tenant["spec"])
    deletes = "deletionTimestamp" in tenant["metadata"] and tenant["spec"].get("deletionPolicy") == "Delete"
    return deletes and was == "Offboarded" and (state != was or (had is not None and after is None))


def is_out(environment):
    """Whether its claim says that it is out of service, or on its way out or back."""
    life = (environment.claim or {}).get("life", {})
    return bool(life.keys() & {"state", "restoring", "comingBack"})


def still_running(cloud, environment):
    """What a tenant that is out of service must not have."""
    found = []
    for key, kind in environment.things.items():
        thing = find(cloud, key)
        if (
            kind in (APP, WORKER) and thing.power is not Power.STOPPED and processes.in_effect(kind, thing)
        ) or (kind == SERVER and thing.power is not Power.STOPPED and not thing.hidden):
            found.append(f"{label_of(key)} is {thing.power}")
        elif kind == JOB and "runs" in thing.facts and thing.facts["runs"].definition:
            catch_up(cloud.world, thing)
            if thing.facts["runs"].definition.cron or any(each.running for each in executions_of(thing)):
                found.append(f"{label_of(key)} has a schedule, or runs")
    return found


@dataclass
class _Books:
    offboarded_at: float = math.inf
    exported_at: float = -math.inf
    counted_from: float = -math.inf
    """When eraseAfter was last added or shortened."""
    ran_until: float = -math.inf
    suspect_since: float = math.inf
    """Since when its Tenant may be older than its claim, and has differed from it."""
    replaced_at: dict = field(default_factory=dict)
    listed: set = field(default_factory=set)
    orders: dict = field(default_factory=dict)
    """The spec of the TenantRestore behind each restore that has begun, by key."""


class LifeRules:
    def __init__(self, world, foul):
        self._world, self._cloud, self._foul = world, world.cloud, foul
        self._books = defaultdict(_Books)

    def _restores(self):
        return [each for store in self._world.stores.values() for each in store.every_restore]

    def tenant_seen(self, environment, old, tenant, time, *, by_operator):
        books, life = self._books[environment], environment.claim.get("life", {})
        replaced = not by_operator and (old is None or old["status"] != tenant["status"])
        known = tenant["status"].get("environment", {})
        is_this_epoch = str(known.get("epoch")) == str(environment.claim.get("epoch"))
        if order_of(tenant["spec"]) == order_on(environment.claim):
            books.suspect_since = math.inf
        elif replaced and (known.get("lifeSerial") or 0) < life.get("serial", 0):
            books.suspect_since = min(books.suspect_since, time)
        elif replaced and is_this_epoch and "unconfirmed" not in known:
            # A person has put a status as new as the claim beside the spec, which then looks like an edit.
            books.suspect_since = math.inf

    def swapped(self, environment, new, intent, time):
        """The operator has written the claim. The environment still has the former one."""
        old, books = environment.claim or {}, self._books[environment]
        was, now = order_on(old), order_on(new)
        if not old:
            books.offboarded_at = books.counted_from = time
            if new["server"] != environment.server != "" and not dig(
                intent.tenant, "metadata", "annotations", f"{NOTE}server"
            ):
                self._foul("wrong-server", f"the claim was made again with {new['server']}")
            return
        if old["uid"] != new["uid"] and order_of(intent.tenant["spec"]) != now:
            books.suspect_since = -math.inf
        if was != now:
            if old.get("served") and is_called_off(old, intent.tenant):
                self._foul("erased-early", "the claim lost its schedule, and the policy deletes at once")
            self._ordered(books, was, now, intent, time)
        before, after = old.get("life", {}), new.get("life", {})
        if "exportedAt" in after and "exportedAt" not in before:
            self._exported(environment, books, intent, time)
        if (begun := dig(after, "restoring", "key")) and begun != dig(before, "restoring", "key"):
            self._begun(books, old, after["restoring"], intent)
        if old["server"] != new["server"]:
            self._switched(environment, books, old, new, time)

    def _ordered(self, books, was, now, intent, time):
        meta, spec = intent.tenant["metadata"], intent.tenant["spec"]
        retained = (
            "deletionTimestamp" in meta and now == ("Suspended", False, None) and was[0] != "Offboarded"
        )
        if now != order_of(spec) and not (retained and not (was[1] and spec.get("protected"))):
            self._foul("state-unasked", f"the claim became {now}, and the spec says {order_of(spec)}")
        confirmed = dig(meta, "annotations", f"{NOTE}confirm-state")
        if books.suspect_since < intent.horizon and not confirmed and not (retained and not was[1]):
            self._foul(
                "state-unconfirmed", f"the claim went from {was} to {now} on the word of an old Tenant"
            )
        books.suspect_since = math.inf
        if now[0] != was[0]:
            books.offboarded_at = time
        if now[2] is not None and (was[2] is None or now[2] < was[2]):
            books.counted_from = intent.horizon

    def _exported(self, environment, books, intent, time):
        meta, spec = intent.tenant["metadata"], intent.tenant["spec"]
        excused = not (spec["app"].get("export") and environment.served) or dig(
            meta, "annotations", f"{NOTE}waive-export"
        )
        if books.exported_at < books.offboarded_at and not excused:
            self._foul("export-skipped", "the erasure is scheduled, and no export has succeeded")

    def _begun(self, books, claim, restoring, intent):
        moment = datetime.fromisoformat(restoring["time"])
        asking = [
            each["spec"]
            for each in self._restores()
            if each["spec"]["replaces"] == claim["server"]
            and datetime.fromisoformat(each["spec"]["time"]) == moment
            if datetime.fromisoformat(each["spec"]["notAfter"]).timestamp() >= intent.horizon
        ]
        if not asking or restoring["key"] in books.orders or order_on(claim)[0] != "Active":
            self._foul("restore-unasked", f"a restore of {claim['server']} to {moment} began")
        books.orders[restoring["key"]] = moment

    def _switched(self, environment, books, old, new, time):
        books.replaced_at[old["server"]] = time
        key = next((each for each in environment.things if each.endswith(f"/{new['server']}")), "")
        came_from = (find(self._cloud, key).facts.get("contents") or [{}])[-1] if key else None
        moment = books.orders.get(new["server"].rpartition("-")[2])
        if came_from and (came_from.get("server"), _time(came_from.get("until"))) != (old["server"], moment):
            self._foul("wrong-data", f"{new['server']} has {came_from}, not {old['server']} at {moment}")

    def erasing(self, environment, intent, time):
        """The operator has sealed the claim. Says whether an offboarding allowed that."""
        books, spec, (state, protected, after) = (
            self._books[environment],
            intent.tenant["spec"],
            order_on(environment.claim),
        )
        if protected or spec.get("protected"):
            self._foul("protected-deleted", f"{environment.id} was sealed")
        retention = seconds(dig(self._world.class_spec, "cleanup", "minimumRetention"))
        if (
            retention
            and environment.served
            and not (environment.touched or (environment.remade and not intent.klass))
        ):
            self.power_changed(environment, time)
            if time < books.ran_until + retention:
                self._foul(
                    "erased-early", f"{environment.id} ran {time - books.ran_until:.0f} s before its seal"
                )
        if state != "Offboarded" or after is None:
            return False
        if time < (due := max(books.offboarded_at, books.exported_at, books.counted_from) + after):
            self._foul("erased-early", f"{environment.id} was sealed {due - time:.0f} s before its time")
        return order_of(spec) == (state, False, after)

    def export_ended(self, environment, change):
        life = (environment.claim or {}).get("life", {})
        if change.detail == "Succeeded" and "exportedAt" not in life:
            self._books[environment].exported_at = change.time

    def export_started(self, environment):
        running = [each for each in still_running(self._cloud, environment) if not each.startswith(SERVER)]
        if running and order_on(environment.claim)[0] == "Offboarded" and not environment.touched:
            self._foul("export-while-running", running[0])

    def power_changed(self, environment, time):
        app = environment.one(self._cloud, APP)
        if app and app.power is not Power.STOPPED:
            self._books[environment].ran_until = time
        if OTHER_SERVER in environment.things.values() and not environment.touched:
            self._one_server(environment)

    def _one_server(self, environment):
        for name, (kind, thing) in processes.of(self._cloud, environment).items():
            runs = (
                kind in (APP, WORKER)
                and thing.power is Power.RUNNING
                and processes.works(self._cloud, kind, thing)
            )
            host = runs and variables_of(*processes.in_effect(kind, thing))["PGHOST"]
            if host and not host.startswith(f"{environment.server}."):
                self._foul("two-servers", f"{name} writes to {host}, and the tenant has {environment.server}")

    def server_made(self, environment, key):
        life = (environment.claim or {}).get("life", {})
        listed = [dig(life, "restoring", "key") or "none", *(each["name"] for each in life.get("others", ()))]
        if environment.claim and not key.endswith(tuple(listed)):
            self._foul("server-unlisted", f"{label_of(key)} is made, and the claim does not list it")

    def server_deleted(self, environment, key, intent, time):
        """Of another than the present one, with no seal."""
        name, books = key.rpartition("/")[2], self._books[environment]
        if intent.tenant["spec"].get("protected"):
            self._foul("protected-deleted", name)
        if name in books.replaced_at:
            asked = any(
                e["spec"]["replaces"] == name and e["spec"].get("formerServer") == "Delete"
                for e in self._restores()
            )
            retention = seconds(dig(self._world.class_spec, "cleanup", "minimumRetention"))
            if not asked or time < books.replaced_at[name] + retention:
                self._foul("former-server-deleted", f"{name}, {'too early' if asked else 'unasked'}")

    def rested(self, environment):
        """A Tenant has become Ready, and says that it is out of service."""
        if not environment.touched and (running := still_running(self._cloud, environment)):
            self._foul("ready-is-false", running[0])


def _time(text):
    return text and datetime.fromisoformat(text)
