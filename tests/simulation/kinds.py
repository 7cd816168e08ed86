"""The histories that dwell on one feature: processes, a tenant's life, a TenantApp or extensions."""

from collections import defaultdict

from simulation import acts, desks, fleets, lives, repairs, templates
from simulation.fleet_rules import FleetRules
from simulation.history import FAMILIES, History
from simulation.rollouts import RING
from simulation.saboteur import Blow, Strike
from simulation.store import merged
from simulation.template_rules import TemplateRules
from tenant_sandbox.shipped_roles import assign_extension_rights

_OF_A_RELEASE = "POST jobs", "POST jobs", "PUT deployments", "DELETE", "intent"


class DeskHistory(History):
    """Its Tenants have some of the features in `desks`."""

    races = (*acts.RACES, *(act for family in desks.FAMILIES for act in family))
    owners = desks.release, desks.release, desks.rotate_password, desks.edit_processes, acts.delete

    def __init__(self, *arguments):
        super().__init__(*arguments)
        desks.give_secrets(self.secrets)

    def furnish(self, fields):
        return desks.draw(self.rng, fields)

    async def run_desks(self, *, long):
        rng, how = self.rng, self.rng.random()
        families = rng.choices(list(desks.FAMILIES), list(desks.FAMILIES.values()), k=4 if long else 2)
        if how < 0.25:
            await self.unfold(long=long, more=families * 2)
        elif how < 0.35:
            await self.ambush(rounds=3 if long else 1)
        else:
            await self._release_often(families, rng.choice((8, 12) if long else (1, 2, 2, 3, 4)))

    async def _release_often(self, families, rounds):
        """The Tenants come to rest first. Accidents then fall among the writes of their updates."""
        rng, trial = self.rng, self.trial
        accidents = rng.choices(list(FAMILIES), list(FAMILIES.values()), k=2)
        await self._settle_in()

        def do(choices):
            usable = [each for each in self.tenants() if not each[0].crd_is_going]
            return usable and self.do(rng.choice(choices), *rng.choice(usable))

        for store, tenant in self.tenants():
            if tenant["spec"].get("domains") and rng.random() < 0.7:
                self.do(desks.make_records, store, tenant)
                await trial.wait(rng.choice((0, 2000)))
        for _ in range(rounds):
            if rng.random() < 0.3:
                blow, seconds = rng.choice(list(Blow)), rng.choice((20, 40))
                self.pod(trial.store).traps.append(Strike(blow, seconds, rng.choice(_OF_A_RELEASE)))
            family = rng.choice(families)
            if not do(family):
                do(family)
            if rng.random() < 0.5:
                await self._until_stored(rng.randrange(1, 14))
                do(rng.choice(accidents))
            await (self._until_at_rest() if rng.random() < 0.6 else self._let_time_pass())
        await self._until_at_rest()
        await repairs.demand_repairs(self)


class LifeHistory(DeskHistory):
    """Its Tenants are suspended, offboarded and restored. Accidents fall among the writes of that."""

    def furnish(self, fields):
        fields = super().furnish(fields) if self.rng.random() < 0.6 else fields
        return merged(fields, {"app": {"export": lives.EXPORT}} if self.rng.random() < 0.6 else {})

    async def live(self, rounds):
        rng, trial = self.rng, self.trial
        orders, accidents = rng.choice(lives.ORDERS), rng.sample(lives.ACCIDENTS, 2)
        if rng.random() < 0.85:
            await self._settle_in()
            await trial.wait(600 / self.speed)
        else:
            trial.note("ACT", f"create: {self.create(trial.store, self.names[0])}")
            await self._until_stored(rng.randrange(25))

        def do(choices):
            return self.tenants() and self.do(rng.choice(choices), *rng.choice(self.tenants()))

        for _ in range(rounds):
            do(orders)
            for _ in range(rng.choice((0, 1, 1, 2))):
                await (self._until_stored(rng.randrange(14)) if rng.random() < 0.7 else self._until_at_rest())
                do(rng.choice(accidents))
            await (self._until_at_rest() if rng.random() < 0.6 else self._let_time_pass())
            await trial.wait(rng.choice((0, 0, 0, 1100)))


class FleetHistory(History):
    """Its Tenants, one to a ring, take their app from a TenantApp."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.judge = FleetRules(self.trial, self.rollouts)
        self.releases = [fleets.first_release(self)]
        self.trial.store.put_app(fleets.APP, self.releases[0])

    def create(self, store, name, **fields):
        fields |= {
            **self.trial.isolation,
            "app": {"ref": fleets.APP},
            "deletionPolicy": self.rng.choice(acts.POLICIES),
            "onFailure": "Cleanup",
        }
        ring = fleets.RINGS.get(name) or self.rng.choice(list(fleets.RINGS.values()))
        store.create(name, fields, labels={RING: ring})
        return f"{name}, ring {ring}: {fields}"

    async def release_often(self, rounds):
        rng, store = self.rng, self.trial.store
        accidents = rng.sample(fleets.ACCIDENTS, 2)
        await self._settle_in()

        def do(choices):
            act, (_, tenant) = rng.choice(choices), rng.choice(self.tenants() or [(store, None)])
            self.do(act, store, tenant)

        for _ in range(rounds):
            do(fleets.RELEASES)
            for _ in range(rng.choice((0, 1, 1, 2))):
                await (self._until_stored(rng.randrange(1, 25)) if rng.random() < 0.6 else self._settle())
                do(rng.choice((fleets.OWNERS, fleets.OWNERS, *accidents)))
            await (self._settle() if rng.random() < 0.6 else self._let_time_pass())

    async def _settle(self):
        """Tenants stay Ready while a release waits, so that tells nothing of its end."""
        await self.trial.wait(1)
        await self.trial.reach(lambda: self._at_rest() and not self.judge.is_rolling_out(), 4000)

    async def heal(self):
        if not self.trial.store.apps and self.rng.random() < 0.7:
            self.trial.store.put_app(fleets.APP, self.releases[-1])
        await super().heal()


class ExtensionHistory(History):
    """Its class has extensions. Accidents fall among the writes of their updates."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        trial = self.trial
        self.judge = TemplateRules(trial, self.rollouts)
        self.config_maps, self.published, self.locks = {}, defaultdict(list), []
        assign_extension_rights(trial.cloud, trial.platform)
        for subscription in trial.platform.subscriptions:
            group = f"/subscriptions/{subscription}/resourceGroups/{templates.ELSEWHERE}"
            trial.cloud.call("PUT", group, {"location": "westeurope"})

    def create(self, store, name, **fields):
        pick = self.rng.choice
        fields |= {"deletionPolicy": pick(acts.POLICIES), "onFailure": pick(("Cleanup", "Cleanup", "Keep"))}
        if self.rng.random() < 0.25:
            fields["app"] = {"workers": [desks.worker("mail")], "jobs": [desks.job("digest")]}
        store.create(name, self.trial.spec(**fields), labels={RING: fleets.RINGS[name]})
        return f"{name} in {store.name}: {fields}"

    def other_cluster(self, store):
        other = super().other_cluster(store)
        for source, content in self.config_maps.items():
            if content is not None:
                other.put_template(source, content)
        return other

    async def extend(self, rounds):
        rng, trial = self.rng, self.trial
        edits = templates.TEMPLATES, templates.TEMPLATES, templates.SOURCES, templates.MEMBERSHIP
        accidents = [*rng.sample(templates.ACCIDENTS, 2), templates.OWNERS]

        def do(*choices):
            self.do(rng.choice(choices), *rng.choice(self.tenants() or [(trial.store, None)]))

        async def with_accidents():
            for _ in range(rng.choice((0, 1, 1, 2))):
                await (self._until_stored(rng.randrange(16)) if rng.random() < 0.7 else self._settle())
                do(*rng.choice(accidents))
            await (self._settle() if rng.random() < 0.7 else self._let_time_pass())

        for _ in range(rng.choice((0, 1, 1, 1, 1, 2))):
            self.do(templates.add_extension, trial.store, None)
        if rng.random() < 0.75:
            await self._settle_in()
            await trial.wait(800 * (len(self.names) > 1))
        else:
            self.do(rng.choice(templates.TEMPLATES), trial.store, None)
            for name in self.names:
                trial.note("ACT", f"create: {self.create(trial.store, name)}")
            await self._until_stored(rng.randrange(20))
            await with_accidents()
        for _ in range(rounds):
            how = rng.random()
            if how < 0.2:
                do(templates.take_away)
                await self._settle()
                do(templates.retire_extension)
                if rng.random() < 0.4:
                    await with_accidents()
                    do(templates.add_extension)
            elif how < 0.35:
                do(*templates.STRANGERS)
                await trial.wait(rng.choice((0, 200)))
                do(templates.new_template, acts.delete)
            else:
                do(*rng.choice(edits))
            await with_accidents()

    async def _settle(self):
        """Tenants stay Ready until they hear of a ConfigMap, and while they wait for their ring."""
        await self.trial.wait(self.trial.timing.recheck_interval.total_seconds() + 60)
        await self.trial.reach(self._at_rest, 4000)

    async def heal(self):
        for lock in self.locks:
            self.trial.cloud.call("DELETE", lock)
        for name in templates.entries(self):
            if templates.ELSEWHERE in str(self.published[name][-1]):
                self.trial.note("ACT", templates.publish(self, name, templates.good(name, self.token())))
        if self.rng.random() < 0.7:
            self.do(templates.put_template_back, self.trial.store, None)
        await super().heal()
