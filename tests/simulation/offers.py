"""What a class has offered its Tenants over time, from what people have stored. No status is read."""

import json
import math
from functools import lru_cache
from typing import NamedTuple

from tenant_sandbox.azure.messages import dig


class Offer(NamedTuple):
    template: str | None
    """Its fingerprint. None if the ConfigMap is missing, or holds no JSON object."""
    parameters: dict
    env: list

    @property
    def names(self):
        return {each["name"] for each in self.env}


def fingerprint(template):
    return json.dumps(template, sort_keys=True)


@lru_cache(64)
def _parse(text):
    try:
        template = json.loads(text)
    except (TypeError, ValueError):
        return None
    return fingerprint(template) if isinstance(template, dict) else None


def output_of(variable):
    return (variable.get("output") or variable["keyVaultSecretOutput"]).lower()


def _entries_for(klass, spec):
    asked = spec.get("extensions") or {}
    return [
        each for each in klass.get("extensions") or () if each["name"] in asked or not each.get("optional")
    ]


def is_taken_away(step, intent):
    """Whether it is the step of an extension that the Tenant was no longer to have at that intent."""
    if not (step.startswith("ext-") and intent and intent.klass):
        return False
    return all(step != f"ext-{each['name']}" for each in _entries_for(intent.klass, intent.tenant["spec"]))


def offered(edition, spec):
    """By name, the extensions that a Tenant with that spec is to have. None if there is no class."""
    if (klass := edition.classes.get(spec.get("className", "default"))) is None:
        return None
    found, asked = {}, spec.get("extensions") or {}
    for entry in _entries_for(klass, spec):
        name, source, env = entry["name"], entry["template"]["configMapRef"], entry.get("env") or []
        template = _parse(dig(edition.templates, source["name"], source["key"]))
        parameters = (entry.get("parameters") or {}) | (dig(asked, name, "parameters") or {})
        found[name] = Offer(template, parameters, env)
    return found


def since(store, time, specs, name):
    """What each edition of the class has offered those specs since then, with None where it offered nothing.

    A time without a class says nothing either way, and has no entry.
    """
    ends = [*(each.time for each in store.editions[1:]), math.inf]
    editions = [each for each, end in zip(store.editions, ends, strict=True) if end >= time]
    found = (offered(edition, spec) for edition in editions for spec in specs)
    return [each.get(name) for each in found if each is not None]


def variables(store):
    """The names of all that any extension has ever been to give, by extension."""
    found = {}
    for klass in (klass for edition in store.editions for klass in edition.classes.values()):
        for entry in klass.get("extensions") or ():
            found.setdefault(entry["name"], set()).update(each["name"] for each in entry.get("env") or ())
    return found
