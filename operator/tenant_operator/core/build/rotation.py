"""A new password is an update of its own: the server, then every process on the image that it has.

A release that came with it may be slow or fail, and the processes must not wait for that without a password.
"""

from itertools import dropwhile

from tenant_operator.api.status import Settled
from tenant_operator.core.applied import Version, Versions
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold
from tenant_operator.model.actions import Probe
from tenant_operator.model.generated import SEED
from tenant_operator.model.stage import Stage, Step


def owed(run: Run, versions: Versions, stage: Stage) -> Version | None:
    """The version that the app's stage must finish before it takes up any other."""
    if (server := versions.of_the_server()) is None:
        return None
    ready = versions.last_ready()
    if (last := ready or _of_the_last_process(run, versions, stage)) is None:
        return None
    mine = versions.of(stage)
    behind = mine is None or _password(mine) != _password(server)
    if not behind and (run.journal.stage(stage.name).record.hash or _password(last) == _password(server)):
        return None
    if not ready:
        _note_what_runs(run, stage)
    rotated = with_servers_password(run, versions, last)
    return rotated if rotated and (behind or (mine and mine.spec == rotated.spec)) else None


def _of_the_last_process(run: Run, versions: Versions, stage: Stage) -> Version | None:
    """For a journal that was rebuilt in the middle of an update, and so knows of no spec that was Ready."""
    made = [versions.last_finished(stage, step) for step in _process_steps(run, stage)]
    return next(filter(None, reversed(made)), None)


def _note_what_runs(run: Run, stage: Stage) -> None:
    """An intent wipes out its step's hash, and a crash may then keep the deployment from being sent."""
    entry = run.journal.stage(stage.name)
    for step in _process_steps(run, stage):
        if had := entry.record.steps.get(step.name):
            entry.settle(step.name, Settled(hash=had))


def _process_steps(run: Run, stage: Stage) -> list[Step]:
    app = run.journal.blueprint.find(Probe).action.app
    return [step for step in dropwhile(lambda step: app not in step.makes, stage.steps) if step.makes]


def with_servers_password(run: Run, versions: Versions, version: Version) -> Version | None:
    """None while that cannot be derived."""
    server = versions.of_the_server()
    if server is None or _password(server) == _password(version):
        return version
    rotated = versions.with_present_secrets(versions.with_database_of(version, server))
    if isinstance(rotated, Hold) or _password(rotated) != _password(server):
        return None
    versions.keep(rotated)
    return rotated


def _password(version: Version) -> tuple[int, str | None]:
    return version.spec.database.password_revision or 1, version.secrets.get(SEED)
