"""What Azure's answers do and do not prove of whose something is."""

from collections.abc import Iterable

from tenant_operator.api.base import Json
from tenant_operator.core.journal import Journal
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.run import Run
from tenant_operator.core.verdicts import Hold, Wait, from_later_release
from tenant_operator.model import marks
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.claim import later_format
from tenant_operator.model.resource import (
    GROUP_API,
    Resource,
)
from tenant_operator.model.stage import Mark


def check_mark(reads: Reads, blueprint: Blueprint, resource: Resource, body: Json) -> Hold | None:
    mark, part, environment = marks.mark_of(body), blueprint.parts.get(resource), blueprint.site.id
    if mark is None and part and part.mark is Mark.OWN_OR_PARENT and part.parent:
        # It cannot outlive its parent, so a parent that is gone leaves nothing to doubt.
        parent = reads.get(part.parent)
        return check_mark(reads, blueprint, part.parent, parent) if parent else None
    if mark is None and part and part.mark is Mark.OWN_OR_CONTENT and part.resembles_ours(body):
        return None
    if mark == environment:
        return None
    where, key = ("metadata", marks.RECORD_ENVIRONMENT) if resource.is_record else ("tag", marks.ENVIRONMENT)
    return Hold(
        Doubt.OWNERSHIP_UNCERTAIN,
        f"{resource.id} has the expected name, but nothing shows that the operator made it. If it is this "
        f"tenant's, give it the {where} {key}={environment}. If it is not, move or delete it.",
    )


def check_marks(reads: Reads, blueprint: Blueprint, resources: Iterable[Resource]) -> Hold | None:
    """Of those that are there."""
    holds = (check_mark(reads, blueprint, each, body) for each in resources if (body := reads.get(each)))
    return next(filter(None, holds), None)


def note_parts_found(reads: Reads, journal: Journal) -> None:
    """A spec that is gone may have named them. Each is still checked for its mark before it is touched."""
    places = Resource(f"{journal.site.group.id}/resources", GROUP_API), *journal.blueprint.elsewhere
    journal.note_parts(each["id"] for place in places for each in reads.listing(*place) or ())


def wait_out_read_lag(run: Run) -> Wait | None:
    """Continue only once a 404 has lasted too long to be Azure's read lag."""
    reads, journal, effects = run
    since = journal.environment.missing_since or reads.at
    journal.note_missing_since(since)
    if not effects.waits_for(since + reads.timing.settle_time):
        return None
    journal.keep_former_hold()
    return Wait()


def check_unreadable_claim(body: Json) -> Hold | None:
    """A claim that we cannot read may guard a customer's data, so it is never taken for a stranger's."""
    if version := later_format(body):
        return from_later_release(f"The claim {body['id']} has format {version}")
    if environment := marks.mark_of(body):
        return Hold(
            Doubt.OWNERSHIP_UNCERTAIN,
            f"The claim {body['id']} of environment {environment} cannot be read: its metadata was "
            "changed. Put that back, or delete the record and adopt the environment, which makes it again.",
        )
    return None


def hostname_taken(by: Resource) -> Hold:
    return Hold(
        Doubt.CLAIMED_ELSEWHERE,
        f"The hostname is in use: {by.id} exists and is not this Tenant's. Delete that record if it is "
        "obsolete, or create the Tenant with another subdomain.",
    )
