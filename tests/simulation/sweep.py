"""Every fault at every write of each story. Each run must end as the run without faults does."""

import json
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from simulation import processes
from simulation.invariants import Violation
from simulation.saboteur import Blow, Strike
from simulation.stories import CLASSES, SPEED, STORIES, WEBHOOK
from simulation.trial import attempt
from simulation.truth import label_of
from simulation.world import condition
from tenant_sandbox.azure import Change

STRIKES = {
    "crash-before": Strike(Blow.CRASH_BEFORE),
    "crash-after": Strike(Blow.CRASH_AFTER),
    "reply-lost": Strike(Blow.REPLY_LOST),
    # After the caller's timeout, and inside the send window.
    "late": Strike(Blow.LATE, 40),
    # After the work has been done again, or the next stage has.
    "very-late": Strike(Blow.LATE, 600),
}
_START = "start of the migration"
_CRASHES = ("crash-before", "crash-after")
# What differs between two environments that were made alike.
_CHANCE = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z?|(?<=\.)[a-z]+-[0-9a-f]{8}(?=\.)"
    r"|(?<=\"migrate-)\w+-\w+|(?<=rediss://:)[^@]+|(?<=/redis-url/)\w+"
    r"|(?<=[\"-])r\d+\w{4}-[0-9a-f]{12}|(?<=ENV-e\d-)\d+\w{4}|[a-z]+-[0-9a-f]{8}(?=\.westeurope)"
)


class Ending(NamedTuple):
    writes: list
    state: dict
    counts: Counter


class Case(NamedTuple):
    story: str
    strikes: tuple = ()
    """Pairs of a write's position and a name in STRIKES."""

    def __str__(self):
        return ",".join([self.story, *(f"{name}@{position}" for position, name in self.strikes)])

    @classmethod
    def parse(cls, text):
        story, *strikes = text.split(",")
        found = [re.fullmatch(rf"({'|'.join(STRIKES)})@(\d+)", each) for each in strikes]
        if story not in STORIES or not all(found):
            raise ValueError(
                f"a case is one of {', '.join(STORIES)}, then any number of ,FAULT@POSITION "
                f"with one of {', '.join(STRIKES)}"
            )
        return cls(story, tuple((int(each[2]), each[1]) for each in found))


def play(case, *, tell=False):
    wanted = baseline(case.story) if case.strikes else None

    async def main(trial):
        armed, trial.counted = [], None

        def arm(store):
            pod = trial.pods.get(store.name) or trial.run_operator(store)
            pod.writes.clear()
            pod.plan = {position: STRIKES[name] for position, name in case.strikes}
            armed.append(pod)

        await STORIES[case.story](trial, arm)
        (pod,) = armed
        while pod.in_the_air:
            await trial.wait(120)
        await trial.wait(180)
        writes = pod.writes[:]
        await trial.demand_silence(trial.timing.resync_period.total_seconds())
        if pod.plan:
            raise Violation("no-such-write", f"the writes are numbered 0 to {len(writes) - 1}")
        ending = Ending(writes[: trial.counted], _state(trial), _counts(trial))
        if wanted:
            cut_short = case.story.endswith("failure")
            _compare(ending, wanted, cut_short=cut_short, repeats=_late_starts(case, writes))
        return ending

    klass = {"activation": {"webhook": WEBHOOK}} | CLASSES.get(case.story, {})
    world = {"cells": int(case.story.startswith("shared-")), "wildcard": False}
    world |= {"list_from": 1} if case.story.startswith("listed-") else {}
    return attempt(str(case), main, tell=tell, speed=SPEED, klass=klass, **world)


@cache
def baseline(story):
    result = play(Case(story))
    if result.kind:
        raise Violation(result.kind, str(result))
    return result.value


def singles(story):
    for position, write in enumerate(baseline(story).writes):
        for name in STRIKES:
            # A late write to Kubernetes is conditional on a version, so one delay stands for all.
            if name != "very-late" or write.startswith(("PUT", "PATCH", "POST", "DELETE")):
                yield Case(story, ((position, name),))


def first_crashes(story):
    return [case for case in singles(story) if case.strikes[0][1] in _CRASHES]


def seconds_after(first):
    """Each crash that can follow that one, at the writes of the recovery as it really goes."""
    ending = play(first).value
    later = range(first.strikes[0][0] + 1, len(ending.writes) if ending else 0)
    return [Case(first.story, (*first.strikes, (position, name))) for position in later for name in _CRASHES]


def demand_clean(cases):
    results = [play(case) for case in cases]
    failed = [result for result in results if result.kind]
    assert results
    assert not failed, f"{failed[0]}\nReplay any of these with --replay: {[each.name for each in failed]}"


def _scrub(trial, text):
    for environment in trial.referee.environments:
        text = text.replace(environment, "ENV")
    return _CHANCE.sub("*", text)


def _state(trial):
    inventory = json.loads(_scrub(trial, json.dumps(list(trial.cloud.inventory().values()))))
    state = {body["id"]: body for body in inventory}
    for body in inventory:
        # A certificate's end follows from the moment of its issue.
        body.get("truth", {}).pop("expires", None)
        if "/secrets/" in body["id"]:
            # So do a secret's times.
            del body["properties"]["attributes"]
    for body in (each for each in inventory if "executions" in each.get("truth", ())):
        # Their names and times are chance, and `_counts` has their number.
        ran = [each for each in body["truth"]["executions"] if each["by"] != "azure"]
        body["truth"]["executions"] = {(processes.image_of(each["template"]), each["status"]) for each in ran}
    for store in trial.stores.values():
        for tenant in store.tenants.values():
            failure = tenant["status"].get("failure", {})
            state[store.name] = {
                **{each["type"]: each["status"] for each in tenant["status"]["conditions"]},
                "reason": condition(tenant, "Ready")["reason"],
                "failure": (failure.get("stage"), failure.get("code")),
                "ConfigMaps": _scrub(trial, str(store.config_maps)),
            }
    state["webhook ids"] = len({id for id, _ in trial.deliveries})
    return state


def _counts(trial):
    def counted(change: Change):
        return change.kind in ("create-started", "deleted", "deployment-started")

    changes = [f"{each.kind} {label_of(each.id)}" for each in trial.cloud.history if counted(each)]
    changes += [
        _START for each in trial.cloud.history if each.kind == "execution-started" and each.by != "azure"
    ]
    return Counter(_scrub(trial, "\n".join(changes)).splitlines())


def _late_starts(case, writes):
    """A start has no expiry, so one that comes after it was given up runs the migration once more."""
    return sum(name == "very-late" and writes[at].startswith("POST jobs/") for at, name in case.strikes)


def _compare(got, wanted, *, cut_short, repeats):
    """A failure can come before a delayed parallel stage has begun, which then makes and deletes nothing."""
    more, fewer = got.counts - wanted.counts - Counter({_START: repeats}), wanted.counts - got.counts
    if more or (fewer and not cut_short):
        raise Violation("counts-differ", f"more: {dict(more)}, fewer: {dict(fewer)}")
    for key in sorted(got.state.keys() | wanted.state.keys()):
        if got.state.get(key) != wanted.state.get(key):
            raise Violation("end-state-differs", f"{got.state.get(key)} in place of {wanted.state.get(key)}")
