"""What a claim that is made again says. Whatever is unsure errs towards keeping data."""

from collections.abc import Sequence

from tenant_operator.api.status import Environment
from tenant_operator.api.status.life import Life, OtherServer, State
from tenant_operator.api.tenant_class import TenantClassSpec
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import life, marks
from tenant_operator.model.annotations import SERVER
from tenant_operator.model.resource import ROLE_API, ROLES, Resource, at
from tenant_operator.model.site import Site


def marked_grants(reads: Reads, site: Site, klass: TenantClassSpec) -> tuple[Resource, ...]:
    """For when their names cannot be worked out, since a cleanup has deleted the identity."""
    if klass.registry is None:
        return ()
    prefix = klass.registry.id + ROLES
    try:
        listed = reads.listing(prefix.rstrip("/"), ROLE_API) or ()
    except Unreadable as problem:
        if not problem.denied:
            raise
        return ()
    ours = (each for each in listed if marks.mark_of(each) == site.id)
    return tuple(
        Resource(prefix + e["name"], ROLE_API) for e in ours if e["id"].lower().startswith(prefix.lower())
    )


def servers_of(reads: Reads, site: Site, mirror: marks.Mirror) -> list[str] | Hold:
    """The present one, and then the others. An empty name stands for the one that it was built with."""
    found, named = reads.resolver.servers(site, reads), reads.annotations.values.get(SERVER)
    if named in found or (len(found) <= 1 and mirror.server in ("", *found)):
        present = named if named in found else next(iter(found), "")
        return [present, *(each for each in found if each != present)]
    if not found:
        return [""]
    hint = f" The group's tags say that {mirror.server} was in use." if mirror.server else ""
    return Hold(
        Doubt.OWNERSHIP_UNCERTAIN,
        f"The environment has {', '.join(found)}, and no claim says which has the customer's data.{hint} "
        f"Annotate the Tenant with {SERVER}=<the name of that one>",
    )


def life_of(
    reads: Reads, site: Site, known: Environment | None, mirror: marks.Mirror, others: Sequence[str]
) -> Life:
    """No time is carried over, so a retention and an erasure are counted afresh."""
    was = (known and known.life) or life.UNTOUCHED
    power = reads.resolver.blueprint(site).power
    stopped = at(reads.get(power.server), "properties", "state") == "Stopped"
    order = life.Order.on(was)._replace(
        protected=bool(was.protected or mirror.protected or reads.spec.protected)
    )
    if stopped and not known:
        order = order._replace(state=State.SUSPENDED)
    if not (others or mirror.server or was.serial) and order == life.Order.on(life.UNTOUCHED):
        return Life(retention=was.retention)
    return Life(
        state=None if order.state is State.ACTIVE else order.state,
        protected=order.protected or None,
        erase_after=order.erase_after,
        retention=was.retention,
        serial=((known and known.life_serial) or 0) + 1,
        # Webhook ids and waivers of an earlier turn must not come again.
        turn=int(reads.now.timestamp()) // 60,
        others=tuple(OtherServer(name=each, since=reads.at) for each in others) or None,
        tried=was.tried or ((site.server_name.rpartition("-")[2],) if mirror.server else None),
    )
