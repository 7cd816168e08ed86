"""`tenantctl sandbox`, and the commands that look into a running one."""

import asyncio
import json
import shlex
import sys
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from tenant_operator.cli import options
from tenant_operator.cli.errors import CommandError
from tenant_operator.cli.output import QUIET, WARN, columns, emit, note, paragraph, show, text
from tenant_operator.cli.signals import run_until_signal
from tenant_operator.model.resource import Resource
from tenant_sandbox.azure import FaultError
from tenant_sandbox.azure.catalogue import CATALOGUE, OPTIONS
from tenant_sandbox.azure.control import Control
from tenant_sandbox.directory import DIRECTORY_VARIABLE, SandboxDirectory
from tenant_sandbox.errors import SandboxError
from tenant_sandbox.operator_process import DEFAULT_SPEED
from tenant_sandbox.sandbox import Sandbox
from tenant_sandbox.shipped_roles import ExtensionRights

T = TypeVar("T")
RECORDS_KEPT = 50_000
DEFAULT_DIRECTORY = Path(".sandbox")

sandbox = typer.Typer(add_completion=False, rich_markup_mode=None, name="sandbox")
Directory = Annotated[
    Path | None,
    typer.Option("--dir", help=f"Its directory. Default: ${DIRECTORY_VARIABLE}, or {DEFAULT_DIRECTORY}."),
]


@sandbox.callback(invoke_without_command=True)
def start(
    ctx: typer.Context,
    directory: Annotated[
        Path, typer.Option("--dir", envvar=DIRECTORY_VARIABLE, help="Where `env` and `logs/` go.")
    ] = DEFAULT_DIRECTORY,
    operator: Annotated[bool, typer.Option(help="Run the operator, or leave that to you.")] = True,
    speed: Annotated[float, typer.Option(help="Azure's seconds for each real one.")] = DEFAULT_SPEED,
    extension_rights: Annotated[
        ExtensionRights, typer.Option(help="What the operator's roles let extensions make.")
    ] = ExtensionRights.ANY,
) -> None:
    """Run a real control plane, a simulated Azure and the operator on loopback, until interrupted.

    Source DIR/env in another shell to use it. The commands below work on a sandbox that is running.
    """
    ctx.obj = directory
    if ctx.invoked_subcommand is None:
        if not 1 <= speed <= 10_000:
            raise CommandError(f"--speed must be from 1 to 10000, not {speed:g}.")
        make = partial(
            Sandbox, operator=operator, speed=speed, extension_rights=extension_rights, furnished=True
        )
        run_until_signal(lambda: _serve(make(directory), speed))


async def _serve(box: Sandbox, speed: float) -> None:
    box.cloud.keep(log=RECORDS_KEPT, history=RECORDS_KEPT)
    note("Starting a control plane and a simulated Azure...")
    async with box:
        show(
            f"The sandbox is up, with Azure at {speed:g} times its speed. In another shell:",
            text(f"  . {shlex.quote(str(box.directory.env))}", "bold"),
            f"Logs are in {box.directory.logs}. Ctrl-C stops everything.",
        )
        while True:
            await asyncio.sleep(0.25)
            for child in box.plane.children.values():
                if child.returncode is not None:
                    raise child.failure(f"exited with status {child.returncode}")
            if box.cluster.operators and (code := box.operator.child.returncode) is not None:
                note(f"The operator exited with status {code}. Starting it again, as Kubernetes would.")
                await box.cluster.start_operator(wait=False)
                await asyncio.sleep(2)


def _ask(ctx: typer.Context, directory: Path | None, question: Callable[[Control], Awaitable[T]]) -> T:
    place = SandboxDirectory(directory or ctx.obj)

    async def run() -> T:
        async with Control.connect(place.azure) as control:
            return await question(control)

    try:
        place.variables()
        return asyncio.run(run())
    except (SandboxError, FaultError) as error:
        raise CommandError(str(error)) from None


def _settings(given: dict[str, object]) -> str:
    shown = {name: value for name, value in given.items() if value is False or value not in (None, 0)}
    return " ".join(f"{name}={value}" for name, value in shown.items())


def _fault_names(incomplete: str) -> list[str]:
    return [name for name in CATALOGUE if name.startswith(incomplete)]


@sandbox.command()
def faults(ctx: typer.Context, directory: Directory = None) -> None:
    """List the faults that Azure can have, and those that are on."""
    running = SandboxDirectory(directory or ctx.obj).env.exists()
    active = _ask(ctx, directory, Control.active) if running else []
    for spec in CATALOGUE.values():
        own = [name for name in spec.options if name not in ("match", "times", "skip", "lasts")]
        usage = " ".join(
            name + ("=" + str(v) if (v := spec.options[name]) is not None else "") for name in own
        )
        show(text(spec.name, "bold") + text(f"  {usage}".rstrip(), QUIET), paragraph(spec.description, 4))
    show("", "Options. The first four go with every fault:")
    show(*columns(([name, meaning] for name, (_, meaning) in OPTIONS.items()), indent=2), "")
    show("Switched on:" if active else "None is switched on.")
    for fault in active:
        show(text(f"  {fault['name']} {_settings(fault['options'])} (hits: {fault['struck']})", WARN))


@sandbox.command()
def fault(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", autocompletion=_fault_names)],
    settings: Annotated[list[str] | None, typer.Argument(metavar="OPTION=VALUE")] = None,
    directory: Directory = None,
) -> None:
    """Switch a fault on: fault resource-fails match=storageAccounts times=1"""
    if bare := [each for each in settings or () if "=" not in each]:
        raise CommandError(
            f"write {bare[0]!r} as OPTION=VALUE. `tenantctl sandbox faults` lists the options."
        )
    given = dict(each.split("=", 1) for each in settings or ())
    _ask(ctx, directory, lambda control: control.enable(name, **given))
    show(f"{name} is on.")


@sandbox.command()
def heal(
    ctx: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="NAME", autocompletion=_fault_names)] = None,
    directory: Directory = None,
) -> None:
    """Switch a fault off, or all of them."""
    _ask(ctx, directory, lambda control: control.disable(name) if name else control.clear())
    show(f"{name or 'Every fault'} is off.")


@sandbox.command()
def record(
    ctx: typer.Context,
    kind: Annotated[str, typer.Argument(metavar="TYPE", help="CNAME, TXT or CAA.")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
    value: Annotated[str | None, typer.Argument(metavar="VALUE", help="Leave it out to remove it.")] = None,
    directory: Directory = None,
) -> None:
    """Set a DNS record as a customer would, in the form that `tenantctl status` prints."""
    _ask(ctx, directory, lambda control: control.set_public_record(name, kind.upper(), value))
    show(f"The {kind.upper()} record {name} is {'removed' if value is None else 'set'}.")


@sandbox.command()
def inventory(
    ctx: typer.Context,
    match: Annotated[str, typer.Argument(metavar="TEXT", help="Only ids that contain this.")] = "",
    output: options.Output = None,
    directory: Directory = None,
) -> None:
    """List all that exists in Azure, even what ARM does not show yet."""
    everything = _ask(ctx, directory, Control.inventory)
    found = {id: everything[id] for id in sorted(everything, key=str.lower) if match.lower() in id.lower()}
    if output:
        emit(found, output)
        return
    rows = [
        [
            id.split("/")[4],
            body["truth"]["state"] + ", hidden" * body["truth"]["hidden"],
            Resource(id, "").label,
        ]
        for id, body in found.items()
    ]
    show(*columns([["GROUP", "STATE", "RESOURCE"], *rows]))


@sandbox.command()
def log(
    ctx: typer.Context,
    match: Annotated[str, typer.Argument(metavar="TEXT", help="Only paths that contain this.")] = "",
    reads: Annotated[bool, typer.Option("--reads", help="Also GET and HEAD.")] = False,
    output: options.Output = None,
    directory: Directory = None,
) -> None:
    """List the writes that Azure has received."""
    rows = [
        {"time": datetime.fromtimestamp(entry.time, UTC).isoformat(timespec="milliseconds")}
        | {part: getattr(entry, part) for part in ("caller", "method", "status", "code", "delivery", "path")}
        for entry in _ask(ctx, directory, Control.log)
        if (reads or entry.method not in ("GET", "HEAD")) and match.lower() in entry.path.lower()
    ]
    if output:
        emit(rows, output)
        return
    lines = (
        [
            r["time"][11:23],
            r["caller"],
            r["method"],
            str(r["status"] or r["delivery"]),
            f"{r['path']} {r['code'] or ''}",
        ]
        for r in rows
    )
    show(*columns([["TIME", "CALLER", "METHOD", "STATUS", "PATH"], *lines]))


@sandbox.command()
def arm(
    ctx: typer.Context,
    method: Annotated[str, typer.Argument(metavar="METHOD")],
    path: Annotated[str, typer.Argument(metavar="PATH", help="An id. The api-version may be left out.")],
    body: Annotated[str | None, typer.Option(help="JSON, or - for standard input.")] = None,
    header: Annotated[list[str] | None, typer.Option("--header", "-H", help="Such as 'If-Match: *'.")] = None,
    directory: Directory = None,
) -> None:
    """Make a plain ARM call, as a person in the portal would. Exits 1 if Azure refuses."""
    if method.upper() not in ("GET", "HEAD", "PUT", "PATCH", "POST", "DELETE"):
        raise CommandError(f"{method!r} is not a method of ARM: use GET, HEAD, PUT, PATCH, POST or DELETE.")
    if bare := [each for each in header or () if ":" not in each]:
        raise CommandError(f"write the header {bare[0]!r} as 'Name: value'.")
    try:
        content = None if body is None else json.loads(sys.stdin.buffer.read() if body == "-" else body)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"--body is not valid JSON: {error}.") from None
    headers = {name.strip(): value.strip() for name, value in (each.split(":", 1) for each in header or ())}
    reply = _ask(ctx, directory, lambda control: control.call(method.upper(), path, content, headers))
    note(f"HTTP {reply.status}")
    if reply.body is not None:
        emit(reply.body, options.Format.JSON)
    raise typer.Exit(0 if 200 <= reply.status < 300 else 1)
