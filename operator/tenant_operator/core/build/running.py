"""Saying what Azure really runs, and why it does not yet run what was asked for."""

from contextlib import suppress

from tenant_operator.api.status import AzureError
from tenant_operator.core.observed import Unreadable
from tenant_operator.core.run import Run, secret_values
from tenant_operator.model import actions, errors
from tenant_operator.model.resource import NotYet

_MOST_REPORTS = 8


def note_what_runs(run: Run) -> None:
    """For a run that reads the app anyway. It only informs, so a read that fails stops nothing."""
    reads, journal, _ = run
    action = journal.blueprint.find(actions.Probe).action
    with suppress(Unreadable):
        journal.health.note_running(action.running(reads, journal.status.running))
        journal.health.note_identity(action.identity(reads, journal.status.identity))


def note_what_last_ran(run: Run) -> None:
    """Of a stopped app. An export may take its image from this, so it outlasts the app, and must be read."""
    reads, journal, _ = run
    if found := journal.blueprint.find(actions.Probe).action.running(reads, journal.status.running):
        journal.health.note_running(found)


def note_database(run: Run) -> None:
    """For a run that has read the data anyway."""
    reads, journal, _ = run
    journal.health.note_database(journal.blueprint.find(actions.Probe).action.database(reads))


def steady(run: Run, stage: str, problem: NotYet) -> NotYet:
    """What to report of a problem that lasts.

    An app that crashes goes round the same few states, and Azure counts its restarts. So each account is
    given once, and only so many in one attempt. The last word, at the deadline, is always the newest.
    """
    reads, journal, effects = run
    was, secrets = journal.stage(stage).record, secret_values(run, reads.spec)
    said = errors.fit_for_status(AzureError(code=problem.code, message=problem.message), secrets=secrets)
    reported = effects.memory.reported if was.error else frozenset()
    repeats = said.message in reported or len(reported) >= _MOST_REPORTS
    overdue = was.deadline is not None and was.deadline <= reads.now
    if was.error and was.error.code == said.code and repeats and not overdue:
        said = was.error
    effects.memory.reported = reported | {said.message}
    return NotYet(said.code, said.message, problem.resource)
