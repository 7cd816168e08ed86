"""What lies between a caller and a handler: the network's faults, throttling, and the log."""

from email.utils import formatdate
from functools import lru_cache
from urllib.parse import parse_qsl, unquote, urlsplit

from tenant_sandbox.azure.arm.call import Call
from tenant_sandbox.azure.arm.router import route
from tenant_sandbox.azure.ids import Ref, parse
from tenant_sandbox.azure.kinds.network import another_operation
from tenant_sandbox.azure.lifecycle.checks import API_VERSION
from tenant_sandbox.azure.messages import (
    PERSON,
    Delivery,
    Refusal,
    Request,
    Response,
    dig,
    invalid,
    status_word,
)
from tenant_sandbox.azure.rights.access import forbidden
from tenant_sandbox.azure.state.faults import Fault
from tenant_sandbox.azure.state.records import LogEntry
from tenant_sandbox.azure.state.throttle import throttled, verb_of
from tenant_sandbox.azure.state.world import World
from tenant_sandbox.azure.templates.parameters import redacted

Actions = list[tuple[str, str]]


def normalised(request: Request) -> Request:
    path, query = request.path, dict(request.query)
    if "?" in path or "://" in path:
        url = urlsplit(path)
        path, query = unquote(url.path), dict(parse_qsl(url.query)) | query
    return Request(
        request.method.upper(),
        path,
        {name.lower(): value for name, value in query.items()},
        {name.lower(): value for name, value in request.headers.items()},
        request.body,
        request.caller,
    )


def send(world: World, request: Request) -> Response:
    if not world.faults.enabled:
        return _answer_and_log(world, request, Delivery.ANSWERED)
    if _strike(world, "request-lost", request):
        return _log(world, request, Response(0, delivery=Delivery.LOST), Delivery.LOST, [])
    if fault := _strike(world, "flaky", request):
        return _flake(world, request, fault)
    if _strike(world, "gateway-timeout", request):
        _log(world, request, Response(0), Delivery.ANSWERED, [])
        return _gateway_timeout(world)
    if fault := _strike(world, "late-delivery", request):

        def deliver() -> None:
            _answer_and_log(world, request, Delivery.HELD)

        world.faults.postpone(fault, f"delivery of {request.method} {request.path}", deliver)
        return _log(world, request, Response(0, delivery=Delivery.HELD), Delivery.HELD, [])
    if _strike(world, "reply-lost", request):
        _answer_and_log(world, request, Delivery.LOST)
        return Response(0, delivery=Delivery.LOST)
    if _strike(world, "gateway-timeout-applied", request):
        _answer_and_log(world, request, Delivery.LOST)
        return _gateway_timeout(world)
    return _answer_and_log(world, request, Delivery.ANSWERED)


def _strike(world: World, name: str, request: Request) -> Fault | None:
    return world.faults.strike_call(name, request.method, request.path, request.caller)


def _flake(world: World, request: Request, fault: Fault) -> Response:
    status, message = fault.options["status"], "The gateway got no valid response from the provider."
    reply = Refusal(status, status_word(status), message, headers={"date": date_of(world)}).response()
    if request.method == "HEAD":
        reply.body = None
    if verb_of(request.method) != "reads" and fault.dice.random() < fault.options["applied"]:
        _answer_and_log(world, request, Delivery.LOST)
        return reply
    return _log(world, request, reply, Delivery.ANSWERED, [])


def _gateway_timeout(world: World) -> Response:
    message = "The gateway did not receive a response from the provider within the specified time period."
    return Refusal(504, "GatewayTimeout", message, headers={"date": date_of(world)}).response()


def _answer_and_log(world: World, request: Request, delivery: Delivery) -> Response:
    actions: Actions = []
    remaining: dict[str, str] = {}
    try:
        ref = parse(request.path)
        if world.faults.enabled:
            _refuse_by_fault(world, request, ref)
        _check_version(request.query.get("api-version"))
        world.subscription(ref)
        if verb_of(request.method) != "reads":
            world.refuse_disabled(ref)
        if request.caller != PERSON:
            remaining = world.throttle.admit(request.caller, request.method, ref)
        reply = route(
            Call(
                world,
                request.method,
                ref,
                request.query,
                request.headers,
                request.body,
                request.caller,
                actions,
            )
        )
    except Refusal as refusal:
        reply = refusal.response()
    if not _strike(world, "no-quota-headers", request):
        reply.headers |= remaining
    reply.headers["date"] = date_of(world)
    # The id is the request's index in the log, so that a client's log line leads to its entry.
    id = f"00000000-0000-0000-0000-{world.records.requests:012d}"
    reply.headers |= {"x-ms-request-id": id, "x-ms-correlation-request-id": id}
    _log(world, request, reply, delivery, actions)
    if request.method == "HEAD":
        reply.body = None
    return reply


def _check_version(version: str | None) -> None:
    if not version:
        message = "The api-version query parameter (?api-version=) is required for all requests."
        raise invalid("MissingApiVersionParameter", message)
    if not API_VERSION.fullmatch(version):
        raise invalid("InvalidApiVersionParameter", f"The api-version '{version}' is invalid.")


def _refuse_by_fault(world: World, request: Request, ref: Ref) -> None:
    verb = verb_of(request.method)
    if _strike(world, "bad-credentials", request):
        raise Refusal(401, "InvalidAuthenticationToken", "The access token is invalid.")
    if fault := _strike(world, "server-error", request):
        raise Refusal(fault.options["status"], fault.code, "Encountered an internal server error.")
    if fault := _strike(world, "throttled", request):
        raise throttled(ref, verb, world.throttle.retry_after(fault.seconds))
    if fault := _strike(world, "forbidden", request):
        action = f"{ref.type or 'Microsoft.Resources/subscriptions/resourceGroups'}/{verb.removesuffix('s')}"
        raise forbidden(request.caller, action, ref.id, fault.code)
    if _strike(world, "busy-resource", request):
        raise another_operation(ref.id)


def _log(world: World, request: Request, reply: Response, delivery: Delivery, actions: Actions) -> Response:
    records = world.records
    index = records.requests
    records.requests += 1
    records.counts[request.caller, request.method, reply.status] += 1
    if records.log.maxlen != 0 or records.watchers:
        code = (dig(reply.body, "error", "code") or dig(reply.body, "code")) if reply.status >= 400 else None
        records.add_request(
            LogEntry(
                index,
                world.time.now,
                request.caller,
                request.method,
                request.path,
                request.query,
                request.headers,
                redacted(request.body),
                reply.status,
                code,
                delivery,
                tuple(actions),
            )
        )
    return reply


def date_of(world: World) -> str:
    return _date(int(world.azure_time()))


@lru_cache(maxsize=64)
def _date(second: int) -> str:
    return formatdate(second, usegmt=True)
