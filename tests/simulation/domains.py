"""The promises about customers' domains, judged by the public DNS and by the hostnames that an app has."""

import math
from collections import defaultdict

from simulation.parts import APP
from simulation.truth import label_of
from tenant_sandbox.azure.kinds.certificate import app_with, bound_certificate, domains_of
from tenant_sandbox.azure.kinds.renewal import expiry_of
from tenant_sandbox.azure.kinds.resolver import cname_of, look_up
from tenant_sandbox.azure.messages import dig


def named(spec):
    return spec.get("domains") or ()


def points_at(cloud, domain, app):
    target = cname_of(cloud.world, domain)
    return bool(target) and target == dig(app.properties, "configuration", "ingress", "fqdn")


def has_records(cloud, domain, app):
    proofs = dig(look_up(cloud.world, f"asuid.{domain}", "TXT"), "TXTRecords") or ()
    proven = [app.properties["customDomainVerificationId"]] in [each["value"] for each in proofs]
    return proven and points_at(cloud, domain, app)


def unbound(cloud, environment, spec):
    """The spec's domains that the app does not serve, though their records are right."""
    app = environment.one(cloud, APP)
    right = [each for each in named(spec) if app and has_records(cloud, each, app)]
    # In a cell, Azure refuses a hostname that a neighbour has, and only a person may take it from that one.
    shared = app and cloud.world.find(app.properties["environmentId"])
    free = [each for each in right if app_with(cloud.world, shared, each) in (None, app)]
    return [each for each in free if not bound_certificate(cloud.world, app, each)]


def unverified(cloud, environment):
    """The domains that the app has, and whose records are no longer right."""
    app, ever = environment.one(cloud, APP), {each for spec in environment.every_spec for each in named(spec)}
    return (
        [each for each in ever & domains_of(app.properties).keys() if not has_records(cloud, each, app)]
        if app
        else []
    )


class Domains:
    def __init__(self, cloud, foul):
        self._cloud, self._foul = cloud, foul
        self._pointed_at = defaultdict(dict)
        """By environment and domain, when its CNAME was last seen to point at the app."""
        self._had = defaultdict(set)
        self._sound = defaultdict(dict)
        """By environment and domain, since when it has been served with its records right."""

    def watch(self, environment, spec):
        for domain in named(spec):
            self._pointed_at[environment].setdefault(domain, -math.inf)

    def look(self, time):
        """A customer's records change unannounced, so they are read whenever anybody calls Azure."""
        # Without the lists of records, only a certificate's issue can test the CNAME.
        blind = self._pointed_at and self._cloud.faults.enabled.get("analysis-omits-records")
        for environment, pointed_at in self._pointed_at.items():
            app, sound = environment.one(self._cloud, APP), self._sound[environment]
            for domain in pointed_at:
                if app and (blind or points_at(self._cloud, domain, app)):
                    pointed_at[domain] = time
                right = app and has_records(self._cloud, domain, app)
                certificate = right and bound_certificate(self._cloud.world, app, domain)
                # One that has run out serves nobody, and must be unbound to be made again.
                if certificate and time < expiry_of(certificate):
                    sound.setdefault(domain, time)
                else:
                    sound.pop(domain, None)

    def app_changed(self, environment, key, app, intent):
        """`intent` is that of the operator's write, at its start, if it came in time."""
        if environment not in self._pointed_at:
            return
        had, has = self._had[environment], set(domains_of(app.properties) if app else ())
        self._had[environment] = has
        for domain, pointed_at in self._pointed_at[environment].items() if intent and app else ():
            if domain in has - had and pointed_at < intent.horizon and not environment.removed_at:
                self._foul("domain-taken", f"{label_of(key)} gets {domain}, whose CNAME does not point at it")
            sound = self._sound[environment].get(domain, math.inf) < intent.horizon
            wanted = all(domain in named(each) for each in intent.specs)
            if sound and wanted and not bound_certificate(self._cloud.world, app, domain):
                self._foul("domain-lost", f"{label_of(key)} no longer serves {domain}")
