"""`tenantctl`. A command's module is imported only when that command runs, so that help is instant."""

import importlib
import io
import sys
from typing import Any, NamedTuple

import typer
from typer.core import TyperCommand, TyperGroup

from tenant_operator.cli.errors import CommandError, printable
from tenant_operator.model import WrongStage
from tenant_sandbox.errors import SandboxError


class Command(NamedTuple):
    module: str
    """Below this package. The command is its member of the same name."""
    summary: str
    has_subcommands: bool = False


COMMANDS = {
    "status": Command("status.command", "Show one Tenant's stages, or a fleet"),
    "plan": Command("plan.command", "Show what applying or deleting manifests would do"),
    "doctor": Command("doctor.command", "Check a class against Azure before any money is spent"),
    "selftest": Command("selftest.command", "Try a throw-away environment in your own Azure"),
    "audit": Command("audit.command", "Compare Azure's claims, groups and records with the Tenants"),
    "rollout": Command("rollout.command", "Show a rollout, skip its waits, or unblock an image", True),
    "redeploy": Command("rollout.redeploy", "Deploy stages again, through the rings"),
    "approve": Command("steer", "Let a Tenant be activated"),
    "reject": Command("steer", "Refuse a Tenant's activation"),
    "retry": Command("steer", "Start a failed Tenant again"),
    "pause": Command("steer", "Stop every write to Azure for a Tenant"),
    "resume": Command("steer", "Undo pause"),
    "suspend": Command("state", "Stop a tenant's processes and database, and keep its data"),
    "unsuspend": Command("state", "Bring a suspended or offboarded tenant back"),
    "offboard": Command("state", "Stop a tenant, export its data, and erase it after a while"),
    "restore": Command("restore", "Put a tenant's database back to an earlier moment"),
    "confirm-state": Command("state", "Let the spec's state count, after an adoption or a rollback"),
    "adopt": Command("steer", "Take over the environment of a restored or recreated Tenant"),
    "abandon": Command("steer", "Let a deleted Tenant go, and leave Azure as it is"),
    "accept-loss": Command("accept", "Have an empty database, container or extension made for a lost one"),
    "accept-values": Command("accept", "Let another seed or a lower revision replace generated values"),
    "retire-extension": Command("retire", "Delete an extension that was taken away, with its data"),
    "purge": Command("audit.purge", "Delete a retained environment, with its data"),
    "sandbox": Command("sandbox.command", "Run a local cluster and a simulated Azure"),
    "demo": Command("sandbox.demo", "Watch an onboarding and three accidents, in a sandbox"),
}
SANDBOX_EXTRA = {"platformdirs", "rattler", "trustme"}
_TAKE_A_VALUE = ("-n", "--namespace", "--context", "--kubeconfig")


def _word_first(args: list[str]) -> list[str]:
    start = 0
    while start < len(args) and args[start].startswith((*_TAKE_A_VALUE, "-A")):
        start += 2 if args[start] in _TAKE_A_VALUE else 1
    return args[start : start + 1] + args[:start] + args[start + 1 :]


class LazyCommands(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {name: TyperCommand(name, help=each.summary) for name, each in COMMANDS.items()}

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """As with kubectl, the flags that choose a cluster may come before the command."""
        args = _word_first(args)
        if args and args[0] in COMMANDS and COMMANDS[args[0]].has_subcommands:
            args[1:] = _word_first(args[1:])
        return super().parse_args(ctx, args)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            module = importlib.import_module(f"tenant_operator.cli.{COMMANDS[name].module}")
            command = getattr(module, name.replace("-", "_"))
            if not isinstance(group := command, typer.Typer):
                group = typer.Typer(add_completion=False, rich_markup_mode=None)
                group.command(name)(command)
            self.commands[name] = typer.main.get_command(group)
        return super().resolve_command(ctx, args)


app = typer.Typer(
    cls=LazyCommands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(importlib.import_module("importlib.metadata").version("tenant-operator"))
        raise typer.Exit


@app.callback()
def tenantctl(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """See, preview, check and recover Tenants.

    Exit status: 0 if all is well, 1 for a finding or a refusal, 2 if the command could not do its work.
    `rollout status` exits 3 while a rollout is in progress.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except ModuleNotFoundError as error:
        if error.name not in SANDBOX_EXTRA:
            raise
        _fail(CommandError("the sandbox is an extra. Install it: pip install 'tenant-operator[sandbox]'"))
    except (WrongStage, SandboxError) as error:
        _fail(CommandError(str(error)))
    except CommandError as error:
        _fail(error)


def _fail(error: CommandError) -> None:
    print("error:", *map(printable, str(error).splitlines()), file=sys.stderr)
    sys.exit(error.exit_status)
