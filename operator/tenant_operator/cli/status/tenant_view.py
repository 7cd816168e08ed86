"""One Tenant, for a person: problems first, then the facts, the stages, and what to run next."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from tenant_operator.api.base import RING_LABEL
from tenant_operator.api.status import AzureError, Cleanup, CleanupStep
from tenant_operator.api.tenant import Tenant
from tenant_operator.cli.outlook import clock
from tenant_operator.cli.output import BAD, BUSY, GOOD, QUIET, WARN, columns, paragraph, span, text
from tenant_operator.cli.status.advice import next_steps
from tenant_operator.cli.status.domains import domain_sections
from tenant_operator.cli.status.health import differences, is_unwatched, running_image
from tenant_operator.cli.status.progress import Progress, State, progress
from tenant_operator.cli.tenants import condition, key, outline, stages_of, true_condition
from tenant_operator.core.reasons import RESTED, Delay
from tenant_operator.core.upkeep.health import is_down
from tenant_operator.model import life
from tenant_operator.model.errors import describe as describe_error

STYLES = {
    State.PENDING: QUIET,
    State.RUNNING: BUSY,
    State.RETRYING: WARN,
    State.STOPPED: QUIET,
    State.FAILED: BAD,
    State.DONE: GOOD,
    State.KEPT: WARN,
    State.RETIRING: BUSY,
}


def phase(tenant: Tenant) -> Text:
    style = BAD if true_condition(tenant, "Stalled") else GOOD if true_condition(tenant, "Ready") else BUSY
    return text(tenant.status.phase or "Pending", style)


def headline(tenant: Tenant) -> Text:
    """Ready means that Azure runs the spec, and by itself would read as "all is well"."""
    return text(f"{phase(tenant).plain} but not serving", BAD) if is_down(tenant.status) else phase(tenant)


def describe(tenant: Tenant, now: datetime) -> list[RenderableType]:
    status = tenant.status
    at_rest = status.phase in RESTED
    sections: list[Sequence[RenderableType]] = [
        [Text.assemble(text(f"Tenant {key(tenant)}: ", "bold"), headline(tenant))],
        list(_problems(tenant, now)),
        columns(_facts(tenant)),
        *domain_sections(tenant),
        list(_differences(tenant)),
        [stage_tree(tenant, now)]
        if status.stages and (status.failure or not status.cleanup) and not at_rest
        else [],
        list(cleanup_lines(status.cleanup, now)) if status.cleanup else [],
        list(_next(tenant)),
    ]
    return [part for section in sections if section for part in ("", *section)][1:]


def _problems(tenant: Tenant, now: datetime) -> Iterator[RenderableType]:
    status, generation = tenant.status, tenant.metadata.generation
    if status.observed_generation < generation:
        yield text(f"The operator has not seen generation {generation} yet.", WARN)
    serving, ready = condition(tenant, "Serving"), condition(tenant, "Ready")
    served = status.environment is not None and status.environment.served and not status.cleanup
    worst = true_condition(tenant, "NeedsIntervention") or true_condition(tenant, "Stalled")
    out = life.is_out(tenant.spec, status)
    down = (
        serving if served and (is_down(status) or not out) and serving and serving.status == "False" else None
    )
    said, may_lag = "", status.app or status.extensions or out
    for problem in (worst, down):
        if problem and problem.message not in said:
            age = span(now - problem.last_transition_time)
            title = "Not serving" if problem is down else problem.type
            yield text(f"{title}: {problem.reason} (for {age})", BAD)
            yield paragraph(problem.message)
            said += problem.message
    if not said and ready and ready.status != "True" and (status.hold or not status.stages):
        yield text(ready.reason, WARN)
        yield paragraph(ready.message)
    elif not said and may_lag and status.hold and status.hold.reason != Delay.PAUSED:
        yield text(status.hold.reason, WARN)
        yield paragraph(status.hold.message)
    errors: list[tuple[str, AzureError]] = []
    if failure := status.failure:
        first = AzureError(code=failure.code, message=failure.message, resource=failure.resource)
        errors.append((f"First error, in {failure.stage}", first))
    errors += [(f"Error in {each.stage}", each.error) for each in progress(tenant, now) if each.error]
    errors += [("Error in cleanup", each) for each in (status.cleanup.errors if status.cleanup else ())]
    seen = set()
    for title, error in errors:
        if (error.code, error.resource) not in seen and describe_error(error) not in said:
            seen.add((error.code, error.resource))
            yield text(f"{title}: {error.code}" + (f" on {error.resource}" if error.resource else ""), WARN)
            if error.message:
                yield paragraph(error.message)


def _facts(tenant: Tenant) -> Iterator[tuple[Text, str]]:
    status, spec = tenant.status, tenant.spec
    ring = tenant.metadata.labels.get(RING_LABEL)
    runs = running_image(tenant)
    facts = {"Running": runs} if runs else {}
    if runs != spec.app.image:
        facts["Wanted" if runs else "Image"] = spec.app.image
    if tenant.app_name:
        facts["App"] = tenant.app_name
    if status.endpoints:
        facts["URL"] = status.endpoints.url
    if is_unwatched(tenant):
        facts["Serving"] = "not probed, since it scales to zero"
    facts["Class"] = spec.class_name + (f", ring {ring}" if ring else "")
    if environment := status.environment:
        served = "has served" if environment.served else "has never served"
        adopted = ", adopted" if environment.epoch > 1 else ""
        facts["Environment"] = f"{environment.id} in {environment.location}{adopted}, {served}"
        facts["Subscription"] = environment.subscription_id
        facts["Group"] = environment.resource_group
        if environment.cell:
            facts["Cell"] = f"{environment.placement}, shared with other tenants"
    if identity := status.identity:
        facts["Client id"], facts["Principal id"] = identity.client_id, identity.principal_id
    facts |= _of_its_life(tenant)
    facts["On delete"] = spec.deletion_policy
    return ((text(name, QUIET), value) for name, value in facts.items())


def _of_its_life(tenant: Tenant) -> dict[str, str]:
    known, record, erasure = tenant.status.environment, life.of_status(tenant.status), tenant.status.erasure
    facts = {"Protected": "yes"} if record.protected else {}
    if known and record.others:
        facts["Server"] = known.database_server
        facts["Other servers"] = ", ".join(
            f"{e.name} ({'deleted' if e.doomed_at else 'kept'})" for e in record.others
        )
    if erasure and erasure.erased_at and erasure.backups_expire_at:
        facts["Erased"] = f"{clock(erasure.erased_at)}, {sum((erasure.resources or {}).values())} resources"
        facts["Backups expire"] = clock(erasure.backups_expire_at)
    elif erasure:
        facts["Erasure due"] = clock(erasure.due_at)
    return facts


def _differences(tenant: Tenant) -> Iterator[RenderableType]:
    if found := differences(tenant):
        yield text("Azure differs from the spec:", WARN)
        yield from map(paragraph, found)


def stage_tree(tenant: Tenant, now: datetime) -> RenderableType:
    """Stages that run side by side hang from the one before them."""
    blueprint = outline(tenant)
    branches = {
        stage.name: "" if len(level) == 1 else "└─ " if stage is level[-1] else "├─ "
        for level in blueprint.levels_of(stages_of(tenant, blueprint))
        for stage in level
    }
    table = Table(box=None, pad_edge=False, padding=(0, 1), header_style=QUIET)
    for heading in ("STAGE", "STATE", "TIME", "LEFT"):
        table.add_column(heading, no_wrap=True, min_width=len(heading))
    table.add_column("", overflow="fold")
    for each in progress(tenant, now):
        left = "" if not each.deadline else span(each.deadline - now) if each.deadline > now else "overdue"
        table.add_row(
            Text.assemble((branches.get(each.stage, ""), QUIET), each.stage),
            text(each.state, STYLES[each.state]),
            "" if each.elapsed is None else span(each.elapsed),
            left,
            text(_detail(each, now)),
        )
    return table


def _detail(stage: Progress, now: datetime) -> str:
    if stage.state is State.RETRYING and stage.retry_at:
        return f"{stage.doing}, again in {span(stage.retry_at - now)}"
    return stage.doing


def cleanup_lines(cleanup: Cleanup, now: datetime) -> Iterator[RenderableType]:
    title = f"Cleanup of {cleanup.environment_id}: {cleanup.step}"
    if cleanup.step is CleanupStep.DONE:
        yield text(title, GOOD)
        return
    title += f", {span(now - cleanup.started_at)} so far"
    if cleanup.deadline:
        title += f", {span(cleanup.deadline - now)} left" if cleanup.deadline > now else ", overdue"
    yield text(title, BUSY)
    if cleanup.remaining:
        yield paragraph(f"Still to delete, in order: {', '.join(cleanup.remaining)}")


def _next(tenant: Tenant) -> Iterator[RenderableType]:
    for index, (purpose, command) in enumerate(next_steps(tenant)):
        yield text(f"{purpose.capitalize() if index else f'Next, {purpose}'}:")
        yield text(f"  {command}", "bold")
