"""The restore stage: a new server from one moment of the present one, with all that Azure leaves out of it.

It runs only for a TenantRestore. What the new server gets is read from the present one, so settings that
were made by hand come along.
"""

from datetime import UTC, timedelta
from functools import partial

from tenant_operator.api.base import Json
from tenant_operator.blueprint import keep, server
from tenant_operator.blueprint.inputs import Inputs
from tenant_operator.blueprint.names import DATABASE_NAME
from tenant_operator.model import generated
from tenant_operator.model.actions import Attempt, Deploy, Rendering
from tenant_operator.model.resource import Azure, NotYet, Resource, at, exists, required
from tenant_operator.model.stage import Purpose, Stage, Step
from tenant_operator.model.template import declare, parameter

_LONGEST_COPY = timedelta(hours=12)
"""Azure replays the log since the last snapshot, which for a busy server takes hours."""


def stage(inputs: Inputs) -> Stage:
    restoring, password = inputs.site.restoring, generated.has_password(inputs.spec)
    copy = inputs.names.restored_server(restoring.key if restoring else "")
    uses, makes = {"restore": restoring and restoring.key}, (copy,) if restoring else ()
    return Stage(
        "restore",
        needs=("database",),
        only_if=False,
        purpose=Purpose.RESTORE,
        steps=(
            Step(
                "copy",
                "making the new server from the backups",
                Deploy(partial(_render_copy, inputs, copy), makes),
                uses=uses,
                extra_time=_LONGEST_COPY,
            ),
            Step(
                "settings",
                "giving the new server its password and high availability",
                Deploy(partial(_render_settings, inputs, copy), makes, sends_secrets=password),
                uses=uses | {"password": inputs.spec.database.password_revision},
            ),
            Step(
                "admission",
                "giving the new server its administrators and parameters",
                Deploy(partial(_render_children, inputs, copy), displaces=partial(_unwanted, inputs, copy)),
                uses=uses,
            ),
        ),
    )


def _render_copy(inputs: Inputs, copy: Resource, azure: Azure, attempt: Attempt) -> Rendering | None:
    """The source and the time can be given only once."""
    if azure.get(copy):
        return None
    assert inputs.site.restoring
    source = required(azure, inputs.names.server)
    properties = {
        "createMode": "PointInTimeRestore",
        "sourceServerResourceId": inputs.names.server.id,
        "pointInTimeUTC": f"{inputs.site.restoring.time.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%f}Z",
        **keep.without({key: source["properties"].get(key) for key in ("network", "authConfig")}),
    }
    tags = keep.tags_over(source, inputs.tags)
    body = {"location": inputs.site.location, "tags": tags, **keep.identity_of(source)}
    return Rendering([declare(copy, **body, properties=properties)])


def _wanted_settings(body: Json) -> Json:
    wanted: Json = keep.without(
        {key: at(body, "properties", key) for key in ("authConfig", "maintenanceWindow")}
    )
    return wanted


def _render_settings(inputs: Inputs, copy: Resource, azure: Azure, attempt: Attempt) -> Rendering | None:
    live, source = required(azure, server.ready(azure, copy)), required(azure, inputs.names.server)
    wanted, values = _wanted_settings(source), server.values_after(source, live)
    # The backup has the password of its own time.
    password = generated.with_derived(inputs.spec, inputs.site.id, attempt.secrets).get(generated.PASSWORD)
    if not password and (wanted, values) == (_wanted_settings(live), server.values_after(live, live)):
        return None
    login = {"administratorLoginPassword": parameter("password")} if password else None
    sku, properties = server.sized(live, values)
    declared = declare(
        copy,
        location=inputs.site.location,
        tags=keep.tags_over(live, inputs.tags),
        sku=sku,
        **keep.identity_of(live),
        properties=keep.laid_over(properties, wanted, login),
    )
    return Rendering([declared], {"password": password} if password else {})


def _overrides(azure: Azure, parent: Resource) -> dict[str, Json]:
    listed = azure.listing(f"{parent.id}/configurations", parent.api_version) or []
    return {
        each["name"]: each["properties"]
        for each in listed
        if each["properties"].get("source") == "user-override" and not each["properties"].get("isReadOnly")
    }


def _unwanted(inputs: Inputs, copy: Resource, azure: Azure, attempt: Attempt) -> list[Resource]:
    """A backup brings back administrators who have been removed since."""
    wanted, had = (server.administrators(azure, server.ready(azure, e)) for e in (inputs.names.server, copy))
    return [copy.child("administrators", object_id) for object_id in had if object_id not in wanted]


def _render_children(inputs: Inputs, copy: Resource, azure: Azure, attempt: Attempt) -> Rendering | None:
    source, had = inputs.names.server, server.administrators(azure, server.ready(azure, copy))
    if not exists(azure, database := copy.child("databases", DATABASE_NAME)):
        raise NotYet("DatabaseNotFound", "the server had no such database at that time", database)
    children = [
        (
            copy.child("administrators", object_id),
            {k: each[k] for k in ("principalName", "principalType", "tenantId")},
        )
        for object_id, each in server.administrators(azure, source).items()
        if object_id not in had
    ]
    has = _overrides(azure, copy)
    wanted = {name: each["value"] for name, each in _overrides(azure, source).items() if each["value"]}
    children += [
        (copy.child("configurations", name), {"value": value, "source": "user-override"})
        for name, value in wanted.items()
        if at(has, name, "value") != value
    ]
    children += [
        (
            copy.child("configurations", name),
            {"value": each.get("defaultValue") or "", "source": "system-default"},
        )
        for name, each in has.items()
        if each["value"] and name not in wanted
    ]
    return server.one_by_one(children) if children else None
