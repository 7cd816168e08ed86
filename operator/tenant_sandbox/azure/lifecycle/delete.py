"""How any resource is deleted, whether by a direct call or with its group."""

from tenant_sandbox.azure.kinds.postgres import SERVER
from tenant_sandbox.azure.kinds.table import kind_of_resource
from tenant_sandbox.azure.messages import Refusal
from tenant_sandbox.azure.rules.locks import check_locks
from tenant_sandbox.azure.state.records import Origin
from tenant_sandbox.azure.state.resources import Power, Resource, State, Work
from tenant_sandbox.azure.state.world import World


def start_delete(world: World, resource: Resource, origin: Origin) -> Work:
    """Start a delete, or join the one that is running."""
    kind, id, type, faults = kind_of_resource(resource), resource.ref.id, resource.type, world.faults
    check_locks(world, resource.ref, deleting=True)
    if resource.work:
        if resource.state is State.DELETING:
            return resource.work
        if not resource.work.abandon:
            raise kind.busy_error(resource)
    kind.admit_delete(world, resource)
    if resource.work and resource.work.abandon:
        resource.work.abandon()
    work, before = Work(origin, world.azure_time()), resource.state
    failure = faults.strike("delete-fails", id, type)
    code = failure and failure.code
    if (
        type == SERVER
        and resource.power is Power.STOPPED
        and faults.strike("stopped-server-ignores-delete", id)
    ):
        code = "InternalServerError"
    error = Refusal(500, code, f"The provider could not delete '{resource.ref.full_name}'.") if code else None
    if error and not kind.delete_seconds:
        raise error
    resource.state, resource.work = State.DELETING, work
    resource.hidden = kind.hidden_while_deleting or bool(faults.strike("early-404", id, type))
    world.record("delete-started", id, type, origin)

    def finish() -> None:
        resource.work = None
        if work.done:
            return
        if error:
            resource.state, resource.hidden = before, False
            world.record("delete-failed", id, type, origin, error.code)
            work.end(error)
        else:
            world.remove(resource, origin)
            work.end()

    stuck = faults.strike(kind.stuck_delete_fault, id) or (
        None if kind.conditional else faults.strike("delete-stuck", id, type)
    )
    if stuck:
        faults.postpone(stuck, f"delete of {id}", finish)
    elif kind.delete_seconds:
        world.time.schedule(world.time.with_jitter(kind.delete_seconds), f"delete of {id}", finish)
    else:
        finish()
    return work
