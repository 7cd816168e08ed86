"""What the public gets from a hostname: DNS, then the app behind it, its certificate and its revision."""

from dataclasses import dataclass
from enum import StrEnum

from tenant_sandbox.azure.kinds.backends import reaches_backends
from tenant_sandbox.azure.kinds.certificate import bound_certificate, renew_if_due
from tenant_sandbox.azure.kinds.renewal import expiry_of
from tenant_sandbox.azure.kinds.resolver import canonical, end_of_chain
from tenant_sandbox.azure.kinds.revision import is_scaled_to_zero, keep_awake, serving
from tenant_sandbox.azure.messages import dig
from tenant_sandbox.azure.state.resources import Power, Resource, State
from tenant_sandbox.azure.state.world import World


class Outcome(StrEnum):
    NO_SUCH_HOST = "no-such-host"
    NO_SUCH_APP = "no-such-app"  # The CNAME dangles.
    NO_CERTIFICATE = "no-certificate"
    ANSWERED = "answered"


@dataclass(frozen=True, slots=True)
class Visit:
    outcome: Outcome
    status: int = 0
    revision: str | None = None  # None where Azure answers in the app's place.
    expires: float | None = None  # Of the hostname's managed certificate, in epoch seconds.


def handshake(world: World, hostname: str) -> tuple[Resource | Outcome, float | None]:
    """The app that a TLS handshake would end at, or why there is none, and the certificate's expiry."""
    hostname = canonical(hostname)
    target = end_of_chain(world, hostname)
    apps = world.users(f"app at {target or hostname}")
    if not apps or apps[0].state is State.DELETING:
        return Outcome.NO_SUCH_APP if target else Outcome.NO_SUCH_HOST, None
    if not dig(apps[0].properties, "configuration", "ingress", "external"):
        return Outcome.NO_SUCH_APP, None
    if not target:
        return apps[0], None
    if not (certificate := bound_certificate(world, apps[0], hostname)):
        return Outcome.NO_CERTIFICATE, None
    renew_if_due(world, certificate)
    expires = expiry_of(certificate)
    return apps[0] if world.time.now < expires else Outcome.NO_CERTIFICATE, expires


def reach(world: World, hostname: str) -> Resource | Outcome:
    return handshake(world, hostname)[0]


def visit(world: World, hostname: str, path: str) -> Visit:
    app, expires = handshake(world, hostname)
    if isinstance(app, Outcome):
        return Visit(app, expires=expires)
    return Visit(Outcome.ANSWERED, *_answer(world, app, hostname + path), expires)


def _answer(world: World, app: Resource, address: str) -> tuple[int, str | None]:
    if app.power is not Power.RUNNING:
        return 403 if world.faults.strike("stopped-app-answers-403", app.ref.id) else 404, None
    if not (revision := serving(app)):
        return 503, None
    if is_scaled_to_zero(world, revision):
        app.facts["wakes"] = app.facts.get("wakes", 0) + 1
    keep_awake(world, revision)
    if not reaches_backends(world, app, revision.template, revision.secrets):
        return 503, revision.name
    fault = world.faults.strike("app-unavailable", " ".join([address, app.ref.id, *revision.images]))
    return fault.options["status"] if fault else 200, revision.name
