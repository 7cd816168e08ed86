"""`tenantctl demo`."""

import asyncio
import sys
import tempfile
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.console import RenderableType
from rich.live import Live
from rich.padding import Padding

from tenant_operator.cli.output import BAD, GOOD, QUIET, console, paragraph, show, text
from tenant_operator.cli.sandbox import scenes
from tenant_operator.cli.sandbox.scenes import Progress, Scene
from tenant_operator.cli.signals import run_until_signal
from tenant_operator.cli.status.tenant_view import stage_tree
from tenant_operator.cli.tenants import true_condition
from tenant_sandbox.sandbox import Sandbox

SPEED = 200
INTERRUPTED = 130


def demo(
    directory: Annotated[
        Path | None, typer.Option("--dir", help="Keep the logs here. Default: a temporary directory.")
    ] = None,
) -> None:
    """Onboard, suspend and resume a Tenant, then kill the operator, fail a stage and meet a foreign resource.

    It needs no cluster and no Azure account. Exits 0 only if every outcome was right.
    """
    with nullcontext(directory) if directory else tempfile.TemporaryDirectory(prefix="tenant-demo-") as place:
        right = run_until_signal(lambda: _perform(Sandbox(Path(place), speed=SPEED)))
    raise typer.Exit(INTERRUPTED if right is None else not right)


async def _perform(box: Sandbox) -> bool:
    began = time.monotonic()
    show(
        "Starting a real Kubernetes API server, the operator, and a simulated Azure",
        f"whose clock runs {SPEED} times as fast as yours.",
    )
    async with box, asyncio.TaskGroup() as group:
        first, *accidents = every = [
            Scene("1. A Tenant is onboarded, suspended and resumed", "acme", scenes.onboarding, box),
            Scene("2. The operator is killed, and resumes", "globex", scenes.crash, box),
            Scene("3. Storage fails while the database is being created", "initech", scenes.failure, box),
            Scene("4. A foreign resource stops a deletion", "acme", scenes.stranger, box),
        ]
        group.create_task(first.run())
        await _present(first, keep_stages=True)
        if first.right:
            show("", text("The next three acts run at once, and are told in turn.", QUIET))
            for scene in accidents:
                group.create_task(scene.run())
            for scene in accidents:
                await _present(scene, keep_stages=False)
    if not all(scene.right for scene in every):
        show("", text("An outcome was wrong. `tenantctl demo --dir DIR` keeps the logs.", BAD))
        return False
    show("", text(f"Every outcome was right, in {time.monotonic() - began:.0f} s.", GOOD))
    show("To try it yourself: tenantctl sandbox")
    return True


async def _present(scene: Scene, *, keep_stages: bool) -> None:
    show("", text(scene.title, "bold"))
    if not sys.stdout.isatty():
        while line := await scene.lines.get():
            show(line)
        return
    with Live(console=console(), transient=not keep_stages, get_renderable=lambda: _picture(scene)) as live:
        while line := await scene.lines.get():
            if not isinstance(line, Progress):
                live.console.print(line)


def _picture(scene: Scene) -> RenderableType:
    if (tenant := scene.tenant) is None:
        return ""
    if tenant.status.cleanup and (working := true_condition(tenant, "Reconciling")):
        return paragraph(working.message, 4, QUIET)
    return Padding(stage_tree(tenant, datetime.now(UTC)), (1, 0, 0, 2))
