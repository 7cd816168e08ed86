"""The promises about an environment's extensions: their groups, what is in them, and their variables.

As everywhere, a write is not blamed for what others did after its horizon. No watch tells of a ConfigMap,
so the operator has `lag` seconds more in which to learn of what a class offers.
"""

import math

from simulation import offers, processes, truth
from simulation.life_rules import NOTE, order_on, seconds
from simulation.parts import APP, JOB, WORKER
from simulation.truth import label_of
from simulation.world import serves
from tenant_sandbox.azure.kinds.containers import variables_of
from tenant_sandbox.azure.messages import dig

_SLOWEST_WATCH = 700


def own_names(spec):
    return {each["name"] for each in dig(spec, "app", "env") or ()}


class ExtensionRules:
    def __init__(self, world, foul, learn_secret):
        self._world, self._cloud, self._foul, self._learn_secret = world, world.cloud, foul, learn_secret
        self.lag = world.timing.recheck_interval.total_seconds() + _SLOWEST_WATCH
        self._bodies = {}
        """Each request for an extension's deployment, by name."""

    # Deployments.

    def sent(self, environment, name, entry, intent):
        """The operator has sent a deployment of that extension, whether or not it arrives."""
        self._bodies[entry.path.lower().rpartition("/")[2]] = entry
        store, template = self._world.stores[entry.caller], template_in(entry)
        offered = offers.since(store, intent.horizon - self.lag, environment.every_spec, name)
        if not any(each and each.template == template for each in offered):
            self._foul("template-unoffered", f"{name} is deployed with a template that no class has for it")

    def started(self, environment, extension, time):
        extension.deployed_at, extension.last_written = time, set()
        extension.specs = list(environment.specs)

    def ended(self, extension, change):
        group = truth.find(self._cloud, extension.key)
        nested = group and group.deployments.get("extension")
        if change.detail == "Succeeded" and nested:
            extension.declared |= extension.last_written
            outputs = nested.on_success.get("outputs") or {}
            extension.outputs = {name.lower(): each.get("value") for name, each in outputs.items()}
            extension.template = template_in(self._bodies[label_of(change.id.lower()).partition("/")[2]])
            extension.parameters = {
                name: each.get("value") for name, each in (nested.properties.get("parameters") or {}).items()
            }

    # Groups, and what is in them.

    def group_made(self, environment, extension, intent):
        listed = (environment.claim or {}).get("extensions", ())
        if environment.claim and extension.name not in listed:
            self._foul("extension-unlisted", f"{label_of(extension.key)} is made, and the claim has {listed}")
        if extension.in_use and extension.lost_at < intent.horizon:
            self._foul("data-replaced", f"an empty {label_of(extension.key)} was put where a served one was")

    def changed(self, extension, key, change, by_operator):
        """Keeps the books of whose each thing is. A child goes with its parent."""
        thing = truth.find(self._cloud, key)
        if key == extension.key:
            if change.kind in ("delete-started", "deleted") and not by_operator:
                extension.lost_at = min(extension.lost_at, change.time)
            if change.kind == "delete-failed":
                extension.lost_at = math.inf
            if change.kind == "create-started" and by_operator:
                extension.begin_anew()
            if change.kind == "updated":
                extension.unrecorded = set() if by_operator else set(extension.made)
                if not by_operator and not any("-made" in name for name in thing.tags or ()):
                    extension.stripped = set(extension.made)
        elif change.kind in ("create-started", "update-started") and change.deployment and by_operator:
            extension.unrecorded |= {key} - extension.made
            extension.made.add(key)
            extension.last_written.add(key)
        if thing is None or key in extension.made or truth.mark_of(thing) == extension.environment:
            return False
        return key == extension.key or (not by_operator and thing.parent is None)

    def has_unprovable(self, environment):
        """Whether a template made something of which no mark, no record and no history tells any more."""
        keys = set()
        for each in environment.extensions.values():
            # Azure's account of what a failed deployment wrote lasts only until the next one.
            keys |= each.stripped - each.declared - each.last_written
            keys |= each.unrecorded if environment.history_lost else set()
        return not all(map(truth.mark_of, filter(None, (truth.find(self._cloud, key) for key in keys))))

    def was_foreseen(self, change):
        """Validation does not enter a module whose parameters read a resource."""
        entry = self._bodies.get(change.deployment.lower().rpartition("/")[2])
        return entry is None or any(scope.lower() == change.id.lower() for _, scope in entry.actions)

    def group_deleted(self, environment, extension, intent):
        """With no seal."""
        what = label_of(extension.key)
        if not extension.ordered:
            self._foul("delete-without-seal", f"{what}, and nobody has retired it")
        if intent.tenant["spec"].get("protected") or extension.protected_since < intent.horizon:
            self._foul("protected-deleted", what)
        if told := self.told_of(environment, extension, intent.tenant["spec"]):
            self._foul("retired-while-wired", f"{what} is deleted, and {told}")

    def swapped(self, environment, new, intent, time):
        """The operator has written the claim. The environment still has the former one."""
        old, protected = environment.claim or {}, order_on(new)[1]
        for name, extension in environment.extensions.items():
            extension.protected_since = min(extension.protected_since, time) if protected else math.inf
            if name not in new.get("retiring", ()):
                extension.ordered = False
            elif name not in old.get("retiring", ()):
                self._ordered(environment, extension, intent, time)
            there = extension.key in environment.things and extension.key not in environment.strays
            if there and name in old.get("extensions", ()) and name not in new.get("extensions", ()):
                self._foul("extension-unlisted", f"{label_of(extension.key)} exists, and has left the claim")

    def _ordered(self, environment, extension, intent, time):
        order = (dig(intent.tenant, "metadata", "annotations", f"{NOTE}retire-extension") or "").strip()
        if not order.startswith(f"{extension.name}:{environment.id}:") or order in extension.orders:
            self._foul("retired-unasked", f"{extension.name} is retiring on the order {order!r}")
        retention = seconds(dig(intent.klass, "cleanup", "minimumRetention"))
        if time < extension.wired_until + retention - truth.SKEW * 2:
            self._foul("erased-early", f"{extension.name} was wired {time - extension.wired_until:.0f} s ago")
        extension.orders.add(order)
        extension.ordered, extension.in_use = True, False

    # Processes.

    def _running(self, environment):
        for name, (kind, thing) in processes.of(self._cloud, environment).items():
            if kind in (APP, WORKER, JOB) and (running := processes.in_effect(kind, thing)):
                yield name, thing, running

    def told_of(self, environment, extension, spec):
        names = extension.variables - own_names(spec) - environment.borrowed
        # Another extension may have taken a name over.
        names -= {n for e in environment.extensions.values() if e is not extension for n in e.variables}
        for name, _, running in self._running(environment):
            if found := names & variables_of(*running).keys():
                return f"{name} has {sorted(found)}"
        return None

    def app_written(self, environment, thing, intent, time):
        has = {each["name"] for each in processes.last_sent(thing)[0]["containers"][0].get("env") or ()}
        has -= own_names(intent.tenant["spec"]) | environment.borrowed
        for extension in environment.extensions.values():
            if extension.wired:
                extension.wired_until = time
            for name in has & extension.variables:
                extension.wired.setdefault(name, intent.horizon)
            for name in extension.wired.keys() - has:
                offered = offers.since(
                    environment.store,
                    extension.wired.pop(name) - self.lag,
                    environment.every_spec,
                    extension.name,
                )
                taken = any(name in own_names(each) for each in environment.every_spec)
                if not taken and all(each and name in each.names for each in offered):
                    self._foul("unwired-unasked", f"the app loses {name}, which no class has taken away")

    # Tenants.

    def tenant_seen(self, environment, store, tenant, *, by_operator):
        environment.store = store
        for name, given in offers.variables(store).items():
            environment.from_extensions |= given
            if name in environment.extensions:
                environment.extensions[name].variables |= given
        accepted = (dig(tenant, "metadata", "annotations", f"{NOTE}accept-loss") or "").strip()
        for extension in environment.extensions.values():
            if tenant["spec"] not in extension.specs:
                extension.specs.append(tenant["spec"])
            if extension.lost_at <= environment.offers.get(accepted, -math.inf):
                extension.in_use = False
            elif by_operator and serves(tenant) and extension.template and extension.lost_at == math.inf:
                extension.in_use = not extension.ordered

    def taken_up(self, environment):
        """Each that has been deployed, and has been on offer ever since, with those offers."""
        for name, each in environment.extensions.items():
            if each.deployed_at > -math.inf:
                specs = environment.every_spec if environment.doubted else each.specs
                offered = offers.since(environment.store, each.deployed_at - self.lag, specs, name)
                if offered and all(offered):
                    yield each, offered

    def differences(self, environment, spec):
        """What must not be so of a Tenant that is Ready, as pairs of a kind and a text."""
        for extension, offered in self.taken_up(environment):
            name, state = extension.name, environment.deployments.get(f"ext-{extension.name}")
            if extension.key not in environment.things or not extension.template:
                yield truth.EXTENSION_GROUP, f"the extension {name} is not there"
            elif state != "Succeeded":
                yield truth.EXTENSION_GROUP, f"the last deployment of the extension {name} is {state}"
            else:
                faults = [list(self.miswired(environment, extension, each.env, spec)) for each in offered]
                yield from ((APP, text) for text in min(faults, key=len))

    def miswired(self, environment, extension, env, spec):
        for process, thing, running in self._running(environment):
            has = variables_of(*running)
            for variable in (each for each in env if each["name"] not in own_names(spec)):
                name, wanted = variable["name"], extension.outputs.get(offers.output_of(variable))
                got = has.get(name)
                if got and "keyVaultSecretOutput" in variable:
                    self._learn_secret(got)
                    got = _vault_url(thing, running[0], name)
                if got is None or (isinstance(wanted, str) and got != wanted):
                    yield f"{process} has {name}={got!r}, and {extension.name} gave {wanted!r}"


def template_in(request):
    return offers.fingerprint(
        request.body["properties"]["template"]["resources"][0]["properties"]["template"]
    )


def _vault_url(thing, template, name):
    secret = next(each.get("secretRef") for each in template["containers"][0]["env"] if each["name"] == name)
    sent = dig(thing.spec, "properties", "configuration", "secrets") or ()
    return next((each.get("keyVaultUrl") for each in sent if each["name"] == secret), None)
