"""Verifying, before anything is deleted, that all there is to delete is ours."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from tenant_operator.api.base import Json
from tenant_operator.core.journal import Journal
from tenant_operator.core.ownership import evidence, extension_groups
from tenant_operator.core.reads import Reads
from tenant_operator.core.reasons import Doubt
from tenant_operator.core.removal import pinning
from tenant_operator.core.verdicts import Hold
from tenant_operator.model import actions, extensions, marks, topics
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.resource import GROUP_API, LOCK_API, Resource, state_of
from tenant_operator.model.stage import Mark, Part


def verify(reads: Reads, journal: Journal) -> list[Resource] | Hold:
    """All that exists or could, in the order of deletion. Grants are checked when their turn comes."""
    if isinstance(contents := verify_group(reads, journal.blueprint), Hold):
        return contents
    journal.note_parts(entry["id"] for entry in contents or ())
    for place in journal.blueprint.elsewhere:
        journal.note_parts(entry["id"] for entry in reads.listing(*place) or ())
    blueprint, site = journal.blueprint, journal.site
    if hold := next(
        filter(None, (verify_extension(reads, journal, each) for each in blueprint.extensions)), None
    ):
        return hold
    inside = f"{site.group.id}/"
    everything = [each for each in blueprint.resources if contents is not None or inside not in each.id]
    reads.gather(*everything)
    # Azure can hide what it is still making, so a 404 clears only what was never asked for.
    tried = blueprint.made_by(name for name, each in journal.records.items() if each.sequence)
    if not never_made(reads, journal):
        tried |= {site.group, *(extensions.group_of(site, name) for name in site.extensions)}
    remaining = []
    for resource in everything:
        body = reads.get(resource)
        ours = resource in tried if body is None else is_ours(reads, journal, resource, body)
        if isinstance(ours, Hold):
            return ours
        if ours:
            remaining.append(resource)
    return remaining


def types_in(reads: Reads, blueprint: Blueprint, resources: Iterable[Resource]) -> Iterator[str]:
    """One for each that exists, and for all that goes with an extension's group."""
    whole = {each.group for each in blueprint.extensions.values()}
    for resource in filter(reads.get, resources):
        yield resource.type
        if resource in whole:
            yield from (each["type"] for each in reads.listing(f"{resource.id}/resources", GROUP_API) or ())


def never_made(reads: Reads, journal: Journal) -> bool:
    """Whether Azure refused the group, the first thing that we ask for, and no write is unaccounted for."""
    stage, step, _ = journal.blueprint.find(actions.MakeGroup)
    was = journal.stage(stage.name).record
    refused = was.step == step.name and was.error is not None and step.name not in was.steps
    quiet = (journal.status.quiet_at or reads.now) <= reads.now
    return refused and quiet and not journal.environment.sequence


def is_ours(reads: Reads, journal: Journal, resource: Resource, body: Json) -> bool | Hold:
    """False only for a stranger's DNS record that we never held. Any other doubt holds the cleanup."""
    part = journal.blueprint.parts.get(resource) or Part(resource)
    if part.mark is Mark.MANAGED:
        return True
    hold = evidence.check_mark(reads, journal.blueprint, resource, body)
    if hold and resource.is_record and not part.resembles_ours(body):
        stage, step, _ = journal.blueprint.find(actions.WriteRecords)
        return hold if step.name in journal.stage(stage.name).record.steps else False
    return hold or True


def verify_group(reads: Reads, blueprint: Blueprint) -> list[Json] | Hold | None:
    """What the group holds that must go before it does. None if there is no group."""
    site = blueprint.site
    if (body := reads.get(site.group)) is None:
        return None
    if hold := evidence.check_mark(reads, blueprint, site.group, body):
        return hold
    listed = reads.listing(f"{site.group.id}/resources", GROUP_API) or []
    ours = [entry for entry in listed if _belongs(reads, blueprint, entry)]
    return _check_is_free(reads, site.group, [each for each in listed if each not in ours]) or ours


def verify_extension(reads: Reads, journal: Journal, stage: str) -> Hold | None:
    """Its group is deleted whole, so all that is in it must be ours."""
    group = journal.blueprint.extensions[stage].group
    if (body := reads.get(group)) is None:
        return None
    if hold := evidence.check_mark(reads, journal.blueprint, group, body):
        return hold
    if state_of(body) == "Deleting":
        return None
    hold = _check_is_free(reads, group, extension_groups.strangers(reads, journal, stage, body))
    if hold and hold.foreign:
        tag = f"If the extension made it, give it the tag {marks.ENVIRONMENT}={journal.site.id}."
        return replace(hold, message=f"{hold.message} {tag}")
    return hold


def _check_is_free(reads: Reads, group: Resource, strangers: list[Json]) -> Hold | None:
    locks = reads.listing(f"{group.id}/providers/Microsoft.Authorization/locks", LOCK_API)
    others = (each for each in strangers if not pinning.is_disposable(reads, each["type"]))
    if foreign := sorted(others, key=lambda entry: entry["id"]):
        more = f" and {len(foreign) - 1} more" if foreign[1:] else ""
        return Hold(
            Doubt.FOREIGN_RESOURCES,
            f"The operator did not make {foreign[0]['id']}{more}. Move it out of the group or delete it, or "
            "name its type in the class's cleanup.disposableResourceTypes.",
            foreign=tuple(f"{entry['type']}/{entry['name']}" for entry in foreign),
        )
    if locks:
        lock = min(each["id"] for each in locks)
        return Hold(Doubt.DELETE_BLOCKED, f"The lock {lock} protects the environment. Remove it to go on.")
    return None


def _belongs(reads: Reads, blueprint: Blueprint, entry: Json) -> bool:
    if entry["type"].lower() != topics.TOPIC:
        return blueprint.names(entry["id"])
    # One that is listed and cannot be read is just coming or going. The group waits for it.
    topic = reads.get(Resource(entry["id"], topics.TOPIC_API))
    return topic is None or topics.goes_with(blueprint, topic)
