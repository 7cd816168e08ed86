"""The checks that cost nothing: a TXT record, and a group with a managed identity in it."""

import asyncio
from datetime import datetime, timedelta

from tenant_operator.api.base import Json
from tenant_operator.azure.wire import Reply
from tenant_operator.blueprint.names import IDENTITY_API
from tenant_operator.cli.output import span
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.lab import IDENTITIES, Lab, describe, refuted_by
from tenant_operator.cli.selftest.report import Broken, Inconclusive
from tenant_operator.model import deployments, errors, marks, template
from tenant_operator.model.actions import Rendering
from tenant_operator.model.resource import GROUP_API, Resource

# So far from now that a skewed clock, which `doctor` checks, decides nothing.
_DAY = timedelta(days=1)
_ENTRIES, _LONGEST = 15, 256
_LIKE_A_CLAIM = '{"name":"a-b_c.d/E", "list":[1,true]}\\'


async def prepare(lab: Lab) -> None:
    await lab.write("PUT", lab.record, _text(lab))
    await lab.write("PUT", lab.group, {"location": lab.placement.location, "tags": lab.tags})


async def run(lab: Lab) -> None:
    for assumption, check in (
        (Assumption.READ_LAG, _read_lag),
        (Assumption.LIST_LAG, _list_lag),
        (Assumption.CONDITIONAL_WRITES, _conditional_writes),
        (Assumption.CLAIM_SIZE, _claim_size),
        (Assumption.TEMPLATE_EXPIRY, _template_expiry),
        (Assumption.CORRELATION, _correlation),
    ):
        await lab.report.judge(assumption, check(lab))


def _text(lab: Lab, **metadata: str) -> Json:
    named = {marks.SELFTEST: lab.report.run, **metadata}
    return {"properties": {"TTL": 60, "TXTRecords": [{"value": ["selftest"]}], "metadata": named}}


async def _send(lab: Lab, name: str, rendering: Rendering, send_by: datetime | None = None) -> Reply:
    await lab.read_when(lab.group)
    body = template.deployment(rendering, send_by, {})
    return await lab.send("PUT", deployments.resource(lab.group.id, name), body)


async def _ended(lab: Lab, name: str, sent: Reply) -> Json:
    """The deployment's record. It must have succeeded."""
    found = sent.body
    if sent.status < 300:
        resource = deployments.resource(lab.group.id, name)
        found = await lab.read_when(resource, lambda body: not deployments.is_active(body))
    if deployments.state_of(found) != "Succeeded":
        raise Inconclusive(f"The deployment {name} failed: {describe(errors.innermost(found))}.")
    return dict(found)


async def _unread(lab: Lab, *resources: Resource) -> list[str]:
    """Calls land in different regions, so one good read proves little."""
    await asyncio.sleep(lab.config.timing.settle_time.total_seconds())
    return [each.label for each in resources if None in [await lab.arm.get(each) for _ in range(3)]]


async def _read_lag(lab: Lab) -> str:
    identity, allowed = lab.identities[0], span(lab.config.timing.settle_time)
    late = await _unread(lab, lab.record, lab.group)
    declared = template.declare(identity, location=lab.placement.location, tags=lab.tags)
    if (sent := await _send(lab, "identity", Rendering([declared]))).status < 300:
        late += await _unread(lab, deployments.resource(lab.group.id, "identity"))
    if not late:
        await _ended(lab, "identity", sent)
        late = await _unread(lab, identity)
    if late:
        raise Broken(f"{', '.join(late)} still read 404 after {allowed}.")
    return f"One of each could be read, three times over, {allowed} after it was made."


async def _list_lag(lab: Lab) -> str:
    """It has an identity of its own, since the first has had longer to be listed."""
    identity = lab.identities[1]
    await lab.read_when(lab.group)
    await lab.write("PUT", identity, {"location": lab.placement.location, "tags": lab.tags})
    await lab.read_when(identity)
    await asyncio.sleep((allowed := lab.config.timing.settle_time).total_seconds())
    listings = {
        "group": (f"{lab.group.id}/resources", GROUP_API),
        "provider": (f"/subscriptions/{lab.placement.subscription_id}/providers/{IDENTITIES}", IDENTITY_API),
    }
    for whose, (path, version) in listings.items():
        listed = await lab.arm.list(path, {"api-version": version}) or []
        if identity.id.lower() not in (each["id"].lower() for each in listed):
            raise Broken(f"The {whose}'s list lacked an identity {span(allowed)} after it could be read.")
    return f"Both listed an identity {span(allowed)} after it could be read."


async def _conditional_writes(lab: Lab) -> str:
    former = (await lab.read_when(lab.record))["etag"]
    present = (await lab.write("PUT", lab.record, _text(lab, changed="yes"))).body["etag"]
    for what, method, headers in (
        ("create of a record that exists", "PUT", {"If-None-Match": "*"}),
        ("write with a former ETag", "PUT", {"If-Match": former}),
        ("delete with a former ETag", "DELETE", {"If-Match": former}),
    ):
        reply = await lab.send(method, lab.record, _text(lab) if method == "PUT" else None, headers)
        if reply.status < 300:
            raise Broken(f"Azure accepted a {what}.")
        if reply.status != 412:
            raise Inconclusive(f"A {what} got {reply.status}: {describe(errors.innermost(reply.body))}.")
    if (reply := await lab.send("PUT", lab.record, _text(lab), {"If-Match": present})).status >= 300:
        raise refuted_by(errors.innermost(reply.body), "a write with the present ETag")
    return "A second create, and a write and a delete with a former ETag, each got 412."


async def _claim_size(lab: Lab) -> str:
    """The entry that names the run is the fifteenth."""
    sent = {f"data{n}": (f"{n}{_LIKE_A_CLAIM}" * _LONGEST)[: _LONGEST - 1] + "}" for n in range(_ENTRIES - 1)}
    if (reply := await lab.send("PUT", lab.record, _text(lab, **sent))).status >= 300:
        raise refuted_by(errors.innermost(reply.body), "a record with a full claim's metadata")
    kept = marks.metadata_of(await lab.read_when(lab.record, lambda body: body["etag"] == reply.body["etag"]))
    if changed := [key for key, value in sent.items() if kept.get(key) != value]:
        raise Broken(f"{len(changed)} of the values came back changed, or not at all.")
    return "They all came back as they were sent."


async def _template_expiry(lab: Lab) -> str:
    now = lab.outside.clock()
    if (timely := await _send(lab, "timely", Rendering([]), now + _DAY)).status >= 300:
        error = errors.innermost(timely.body)
        said = f"ARM refused a template that was in time: {describe(error)}."
        raise Broken(said) if error.code in (template.EXPIRED, "InvalidTemplate") else Inconclusive(said)
    await _ended(lab, "timely", timely)
    if (late := await _send(lab, "late", Rendering([]), now - _DAY)).status < 300:
        raise Broken("ARM accepted a template that had expired a day before.")
    if (error := errors.innermost(late.body)).code != template.EXPIRED:
        raise Inconclusive(f"ARM refused the expired template for another reason: {describe(error)}.")
    return "ARM deployed the one, and refused the other with the template's own words."


async def _correlation(lab: Lab) -> str:
    nested = template.nest("inner", lab.group, template.template(Rendering([]), None), {}, ())
    outer = await _ended(lab, "outer", await _send(lab, "outer", nested))
    inner = await lab.read_when(deployments.resource(lab.group.id, "inner"))
    if not deployments.correlation(outer) or deployments.correlation(inner) != deployments.correlation(outer):
        raise Broken("The two deployments do not share a correlation id.")
    return "The two deployments have the same one."
