"""Direct calls on one resource."""

from dataclasses import replace

from tenant_sandbox.azure.arm.call import Call
from tenant_sandbox.azure.arm.routes.operations import offer_polling
from tenant_sandbox.azure.arm.routes.tags import set_tags
from tenant_sandbox.azure.ids import Ref, parse
from tenant_sandbox.azure.kinds import revision as revisions
from tenant_sandbox.azure.kinds.authorization import RoleAssignment
from tenant_sandbox.azure.kinds.base import not_found
from tenant_sandbox.azure.kinds.dns import check_conditions
from tenant_sandbox.azure.kinds.network import find_subnet
from tenant_sandbox.azure.kinds.postgres import EXTENSIONS, default_extensions
from tenant_sandbox.azure.kinds.table import kind_of, kind_of_resource
from tenant_sandbox.azure.lifecycle.checks import (
    check_api_version,
    linked_rights,
    parent_missing,
    refusing_bad_shapes,
)
from tenant_sandbox.azure.lifecycle.delete import start_delete
from tenant_sandbox.azure.lifecycle.write import change_subnet, start_write
from tenant_sandbox.azure.messages import PERSON, Json, Response, dig, invalid
from tenant_sandbox.azure.rights.conditions import attributes_of
from tenant_sandbox.azure.rules.locks import check_locks
from tenant_sandbox.azure.state.resources import Resource


def _authorize(call: Call, verb: str) -> None:
    """A condition sees the role assignment that is sent, or else the one that is stored."""
    world, ref = call.world, call.ref
    action, attributes = f"{ref.type}/{verb}", None
    if ref.type_key == RoleAssignment.type.lower():
        if verb == "write":
            attributes = attributes_of("request", dig(call.body, "properties"))
        elif stored := world.resources.get(ref.key):
            attributes = attributes_of("resource", stored.properties)
        elif verb == "delete" and world.faults.strike("missing-assignment-deleted", ref.id):
            grants = world.access.grants(call.caller, ref.id)
            if any(replace(grant, condition=None).allows(action) for grant in grants):
                return
    call.authorize(action, attributes=attributes)


def _check_request(call: Call, verb: str) -> None:
    ref = call.ref
    _authorize(call, verb)
    if ref.group:
        call.world.group(ref)
    elif kind_of(ref).tracked:
        raise invalid("InvalidResourceId", f"A resource of type '{ref.type}' must be in a resource group.")
    check_api_version(ref, call.version)
    if verb == "read":
        kind_of(ref).admit_read(call.world, ref)


def _shown(call: Call, key: str) -> Resource | None:
    resource = call.world.resources.get(key)
    if not resource:
        return None if call.caller == PERSON else call.world.lag.ghosts.get(key)
    return None if resource.hidden or call.next_read_misses(key) else resource


def read_parent(call: Call) -> Resource:
    if parent := _shown(call, call.ref.parent_key):
        return parent
    raise parent_missing(call.ref)


def read_resource(call: Call, ref: Ref) -> Resource:
    """The resource as a read finds it, which may be neither all that exists nor only that."""
    if resource := _shown(call, ref.key):
        return resource
    if ref.parent_key and not _shown(call, ref.parent_key):
        raise parent_missing(ref)
    raise kind_of(ref).missing_error(ref)


def get(call: Call) -> Response:
    _check_request(call, "read")
    resource = read_resource(call, call.ref)
    return _reply(call, 200, resource)


def _reply(call: Call, status: int, resource: Resource) -> Response:
    body = kind_of_resource(resource).view(call.world, resource)
    return Response(status, {"etag": body["etag"]} if "etag" in body else {}, body)


def subnet(call: Call) -> Response:
    _check_request(call, "read")
    read_parent(call)
    if found := find_subnet(call.world, call.ref.id):
        return Response(200, body=found[1])
    raise not_found(call.ref, call.ref.type)


def put_subnet(call: Call) -> Response:
    _check_request(call, "write")
    world, ref = call.world, call.ref
    status = 200 if find_subnet(world, ref.id) else 201
    network, work = start_write(world, ref, call.content, call.version, call.origin)
    headers = offer_polling(call, work, kind_of(ref).retry_after, network.location)
    del headers["location"]
    found = find_subnet(world, ref.id)
    assert found
    properties = {**found[1]["properties"], "provisioningState": "Updating"}
    return Response(status, headers, {**found[1], "properties": properties})


def delete_subnet(call: Call) -> Response:
    _check_request(call, "delete")
    world, ref = call.world, call.ref
    read_parent(call)
    if not (found := find_subnet(world, ref.id)):
        return Response(204)
    check_locks(world, ref, deleting=True)
    network, work = change_subnet(world, found[0], ref.name, None, call.origin)
    return Response(202, offer_polling(call, work, kind_of(ref).retry_after, network.location))


def server_parameter(call: Call) -> Response:
    """A parameter that nobody has set still reads, with its default."""
    if call.ref.name.lower() != EXTENSIONS or _shown(call, call.ref.key):
        return get(call)
    _check_request(call, "read")
    read_parent(call)
    return Response(200, body=default_extensions(call.ref))


def revision(call: Call) -> Response:
    _check_request(call, "read")
    app = read_parent(call)
    if found := revisions.revisions_of(app).get(call.ref.name.lower()):
        return Response(200, body=revisions.view(call.world, app, found))
    raise not_found(call.ref, call.ref.type)


def put(call: Call) -> Response:
    _check_request(call, "write")
    return _write(call, call.content)


def patch(call: Call) -> Response:
    _check_request(call, "write")
    resource, sent = read_resource(call, call.ref), call.content
    if resource.tracked and sent.keys() == {"tags"}:
        set_tags(call, resource, sent["tags"])
        return _reply(call, 200, resource)
    with refusing_bad_shapes(call.ref):
        properties = {**resource.spec.get("properties", {}), **sent.get("properties", {})}
        unsent = frozenset(properties.keys() - sent.get("properties", {}).keys())
    spec = {**resource.spec, **sent, "properties": properties}
    if kind_of_resource(resource).merges_patch:
        spec = _merged(resource.spec, sent) | ({"tags": sent["tags"]} if "tags" in sent else {})
    if dig(spec, "properties", "configuration", "secrets") and call.world.faults.strike(
        "patch-drops-secrets", call.ref.id
    ):
        named = dig(sent, "properties", "configuration", "secrets")
        spec = _merged(spec, {"properties": {"configuration": {"secrets": named}}})
    if dig(sent, "properties", "configuration", "ingress", "customDomains") is None:
        unsent |= {"customDomains"}
    return _write(call, spec, unsent)


def _merged(old: object, sent: Json) -> Json:
    """JSON Merge Patch: objects are merged, a list is replaced whole, and a null takes a member away."""
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in sent.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = _merged(new.get(key), value) if isinstance(value, dict) else value
    return new


def _write(call: Call, spec: Json, unsent: frozenset[str] = frozenset()) -> Response:
    world, ref, kind = call.world, call.ref, kind_of(call.ref)
    for action, scope in linked_rights(ref, spec):
        call.authorize(action, scope, linked=True)
    existing = world.resources.get(ref.key)
    if kind.conditional:
        read_parent(call)
        check_conditions(world, ref, existing, call.headers)
    resource, work = start_write(world, ref, spec, call.version, call.origin, unsent)
    if work.error:
        raise work.error
    reply = _reply(call, 200 if existing else 201, resource)
    if work.done or (call.method == "PATCH" and kind.patch_answers_200):
        return reply
    headers = offer_polling(call, work, kind.retry_after, resource.location)
    if kind.answers_202:
        return Response(202, headers, kind.accepted_body(world, resource))
    del headers["location"]
    reply.headers |= headers
    return reply


def delete(call: Call) -> Response:
    _check_request(call, "delete")
    world, ref = call.world, call.ref
    if ref.group:
        world.refuse_platform_owned(world.group(ref))
    resource = world.resources.get(ref.key)
    if not resource and ref.parent_key not in ("", parse(ref.scope).key):
        read_parent(call)
    if kind_of(ref).conditional:
        check_conditions(world, ref, resource, call.headers)
    if not resource:
        return Response(204)
    work = start_delete(world, resource, call.origin)
    if not work.done:
        return Response(
            202, offer_polling(call, work, kind_of_resource(resource).retry_after, resource.location)
        )
    return Response(200, body=resource.body if resource.type == RoleAssignment.type else None)
