"""A random history: let things happen to a world, and then heal it all."""

import itertools
from collections import defaultdict

from simulation import acts, desks, neighbours, repairs, templates, verdict
from simulation.day_two import DayTwo
from simulation.rollouts import RING, Rollouts
from simulation.saboteur import Blow, Strike

FAMILIES = acts.FAMILIES | neighbours.FAMILIES
# These are part of the scene, and hinder no repair.
_SCENERY = {"landing-zone", "required-tag", "defender", "certificate-drops-tags"}
_NEED_NO_TENANT = *acts.NEED_NO_TENANT, *templates.NEED_NO_TENANT


class History:
    races, owners = acts.RACES, (acts.edit, acts.edit, acts.delete)
    """What may happen behind a write that is held up, and what gives the operator something to write."""

    def __init__(self, trial, rng, names, speed):
        self.trial, self.rng, self.names, self.speed = trial, rng, names, speed
        self.versions = defaultdict(list)
        self.faults = []
        self.doomed = False
        """A fault is on that only a cleanup meets."""
        self.excused = {"EnvironmentSealed", "ApprovalExpired"}
        """The reasons for which a Tenant may fail, given what has happened. DayTwo judges an expiry."""
        self.resyncs = 1
        """How many the operator may need, to see all that has happened."""
        self.secrets = trial.store.secrets
        self.secrets["default", "app"] = {"password": b"correct-horse"}
        self.secrets["default", "webhook"] = {"signing": b"whsec_c2lnbmluZw=="}
        self._tokens = itertools.count(100)
        self._stored = 0
        self._latency = rng.choice((0, 0, 0.5, 2))
        self.day_two = DayTwo(trial)
        self.rollouts = Rollouts(trial)
        trial.observers.append(self._keep_version)
        trial.note("world", f"speed {speed}, latency {self._latency} s, class {_policies(trial.class_spec)}")
        trial.run_operator(trial.store, latency=self._latency)

    def token(self):
        return f"t{next(self._tokens)}"

    def pod(self, store):
        return self.trial.pods[store.name]

    def harm(self):
        self.excused |= verdict.FAILURES

    def lasting_look(self):
        """A resync looks at the group, the history and each part by turns."""
        self.resyncs = repairs.ROUNDS

    def spoil(self, image, fault):
        """Enabling a fault again would end its first spell, and let a bad image come up after all."""
        faults = self.trial.cloud.faults
        if not any((each.name, each.options.get("match")) == (fault, image) for each in faults.active()):
            faults.enable(fault, match=image)

    def is_calm(self):
        """Whether nothing hinders the operator, and nobody is still at work."""
        for fault in self.trial.cloud.faults.active():
            spent = fault.struck == fault.options.get("times")
            harmless = fault.name in _SCENERY or fault.options.get("match") in (":bad", f":{desks.BROKEN}")
            if not harmless and not (spent and fault.name == "resource-fails"):
                return False
        return not any(pod.traps or pod.in_the_air or pod.watch_lag for pod in self.trial.pods.values())

    def other_cluster(self, store):
        if len(self.trial.stores) == 1:
            second = self.trial.new_cluster("second")
            second.secrets = self.secrets
            self.trial.run_operator(second, latency=self._latency)
        return next(each for each in self.trial.stores.values() if each is not store)

    def create(self, store, name, **fields):
        pick = self.rng.choice
        fields |= {"deletionPolicy": pick(acts.POLICIES), "onFailure": pick(("Cleanup", "Cleanup", "Keep"))}
        if self.rng.random() < 0.2:
            fields["app"] = {"env": [acts.SECRET_ENV]}
        ring, fields = pick(("first", "second", "none")), self.furnish(fields)
        store.create(name, self.trial.spec(**fields), labels={RING: ring})
        return f"{name} in {store.name}, ring {ring}: {fields}"

    def furnish(self, fields):
        return fields

    def tenants(self):
        return [(store, each) for store in self.trial.stores.values() for each in store.judged.values()]

    def do(self, act, store, tenant, *arguments, **changes):
        if (tenant or act in _NEED_NO_TENANT) and (said := act(self, store, tenant, *arguments, **changes)):
            self.trial.note("ACT", f"{act.__name__}: {said}")
            self.trial.reached[f"act {act.__name__}"] += 1
            return True
        return False

    async def unfold(self, *, long, more=()):
        rng, trial = self.rng, self.trial
        families = rng.choices(
            list(FAMILIES), list(FAMILIES.values()), k=rng.choice((3, 5, 7) if long else (2, 3, 4))
        )
        families += more
        activation = trial.class_spec["activation"]
        families += [(acts.decide,)] * ("approval" in activation)
        families += [(acts.fail_webhook,)] * ("webhook" in activation)
        families += [(acts.commit,)] * 2 * (len(self.names) > 1)
        if (faults := [each for each in families if each in acts.FAULTS]) and rng.random() < 0.6:
            self.do(rng.choice(faults)[0], trial.store, None)
        for name in self.names:
            trial.note("ACT", f"create: {self.create(trial.store, name)}")
        if rng.random() < (0.7 if self.names[1:] else 0.2):
            await self._until_at_rest()
        for _ in range(rng.choice((10, 16, 24) if long else (1, 2, 2, 3, 3, 4, 5, 8))):
            await self._let_time_pass()
            usable = [each for each in self.tenants() if not each[0].crd_is_going]
            store, tenant = rng.choice(usable or [(trial.store, None)])
            if not store.crd_is_going:
                family = rng.choice(families)
                self.do(rng.choice(family), store, tenant)
                # A fault needs some work to strike.
                if family in acts.FAULTS and tenant and verdict.has_stopped(tenant):
                    self.do(rng.choice(self.owners), store, tenant)
        await self._let_time_pass()
        if self.tenants() and rng.random() < (0.6 if self.doomed else 0.04):
            await self._disturb_a_teardown(families)
        if any(fault.on for fault in self.faults) or any(pod.traps for pod in trial.pods.values()):
            await self._until_at_rest()
        if any(each.touched for each in trial.referee.environments.values()):
            await repairs.demand_repairs(self)

    async def live_in(self, rounds):
        """Others change a served environment, most often while an update of it is held or has failed."""
        rng, trial, store = self.rng, self.trial, self.trial.store
        await self._settle_in()

        def do(choices):
            self.do(rng.choice(choices), *rng.choice(self.tenants() or [(store, None)]))

        holds = [neighbours.edit_database_and_image] * ("window" in trial.class_spec.get("updates", {}))
        holds += [neighbours.fail_canary] * (len(self.names) > 1)
        meddling = neighbours.ADD, neighbours.BREAK, neighbours.BREAK, neighbours.LOSE, (acts.drift,)
        owners = (
            *[acts.edit] * 4,
            acts.revert,
            acts.retry,
            neighbours.redeploy,
            neighbours.replace_admin_group,
        )
        accidents = (
            acts.set_trap,
            acts.crash,
            acts.mild_fault,
            acts.wipe_status,
            acts.restore_backup,
            acts.delete,
        )
        for _ in range(rounds):
            if rng.random() < (0.85 if holds else 0.55):
                do(holds or neighbours.HOLD)
                await (self._until_at_rest() if rng.random() < 0.7 else self._let_time_pass())
            family = rng.choice(meddling)
            for _ in range(rng.choice((1, 2, 2, 3))):
                do(rng.choice((family, family, rng.choice(meddling))))
                await trial.wait(rng.choice((0, 20, 200, 200)))
            if rng.random() < (0.9 if family is neighbours.ADD else 0.35):
                do(owners)
            if rng.random() < 0.2:
                do(accidents)
            await trial.wait(70)
            await repairs.demand_repairs(self)
            if neighbours.fail_canary in holds and rng.random() < 0.5:
                await trial.wait(900)
                do([neighbours.give_up_canary])

    async def ambush(self, rounds):
        """Hold one write up, and change the world behind it. Chance alone seldom lines these up."""
        rng, trial = self.rng, self.trial
        pod = self.pod(trial.store)
        for name in self.names:
            trial.note("ACT", f"create: {self.create(trial.store, name)}")
        for _ in range(rounds):
            goal = len(pod.struck) + 1
            # Counted in writes to Azure, of which an onboarding has 14.
            skip = rng.choice((0, 1, rng.randrange(14), rng.randrange(14), rng.randrange(22)))
            blow, seconds = rng.choice((Blow.LATE, Blow.PAUSE)), rng.choice((35, 55, 100, 400, 1500))
            pod.traps.append(Strike(blow, seconds, "/", skip))
            for _ in range(2):
                await trial.wait(0)
                await trial.reach(lambda goal=goal: len(pod.struck) >= goal or self._at_rest(), 4000)
                if len(pod.struck) < goal and self.tenants():
                    self.do(rng.choice(self.owners), *rng.choice(self.tenants()))
            for _ in range(rng.choice((1, 2, 2, 3))):
                store, tenant = rng.choice(self.tenants() or [(trial.store, None)])
                self.do(rng.choice(self.races), store, tenant)
                await trial.wait(rng.choice((0, 0, 1, 25, 130)))

    async def _settle_in(self):
        trial, store = self.trial, self.trial.store
        for name in self.names:
            trial.note("ACT", f"create: {self.create(store, name)}")
        await self._until_at_rest()
        if "approval" in trial.class_spec["activation"]:
            for _, tenant in self.tenants():
                self.do(acts.decide, store, tenant, "Approved")
            await self._until_at_rest()

    async def _disturb_a_teardown(self, families):
        rng = self.rng
        store, tenant = rng.choice(self.tenants())
        self.do(acts.patch, store, tenant, spec={"deletionPolicy": "Delete"})
        self.do(acts.delete, store, tenant)
        for _ in range(2):
            await self._until_stored(rng.randrange(20))
            if (tenant := store.judged.get(("default", tenant["metadata"]["name"]))) is None:
                return
            self.do(rng.choice(rng.choice([*families, (acts.outage,)])), store, tenant)

    async def heal(self):
        trial = self.trial
        trial.note("ACT", "heal")
        trial.cloud.faults.clear()
        trial.webhook_fails = None
        self.secrets.setdefault(("default", "app"), {"password": b"battery-staple"})
        for pod in trial.pods.values():
            pod.traps.clear()
            pod.watch_lag = 0
            trial.reached.update(f"blow {blow}" for blow in pod.struck)
            if not pod.store.classes:
                pod.store.put_class("default", trial.class_spec)
        for store, tenant in self.tenants():
            if tenant["spec"].get("paused"):
                self.do(acts.pause, store, tenant)
            if "timeouts" in tenant["spec"]:
                self.do(acts.patch, store, tenant, spec={"timeouts": None})
        struck = [each.name for each in self.faults if each.struck or each.name == "clock-skew"]
        trial.reached.update(f"fault {name}" for name in struck)
        while any(pod.in_the_air for pod in trial.pods.values()):
            await trial.wait(60)

    async def _let_time_pass(self):
        """Counting stored versions, and not only seconds, spreads the acts evenly over the protocol."""
        how = self.rng.random()
        if how < 0.55:
            await self._until_stored(self.rng.choice((1, 1, 2, 3, 5, 8, 13, 21)))
        elif how < 0.75:
            await self.trial.wait(self.rng.choice((1, 10, 70, 200)) * self.rng.uniform(0.5, 1.5))
        elif how < 0.85:
            await self._until_at_rest()

    async def _until_stored(self, more):
        goal = self._stored + more
        await self.trial.reach(lambda: self._stored >= goal, 900)

    async def _until_at_rest(self):
        await self.trial.wait(1)
        await self.trial.reach(self._at_rest, 4000)

    def _at_rest(self):
        return all(verdict.has_stopped(each) for _, each in self.tenants())

    def _keep_version(self, store, old, new, by_operator):
        if new is None:
            return
        self._stored += by_operator
        self.versions[new["metadata"]["uid"]].append(new)
        failure = new["status"].get("failure")
        # Once a cleanup has begun nothing is retried, so even a passing error is the last word on its stage.
        ending = "deletionTimestamp" in new["metadata"] or "cleanup" in old["status"] if old else False
        if by_operator and failure and not ending and failure["reason"] not in self.excused:
            self.trial.referee.foul("failed-without-cause", str(failure))


def _policies(klass):
    return {key: klass[key] for key in ("activation", "cleanup", "updates") if key in klass}
