"""One whole run, in order."""

from tenant_operator.blueprint.names import Names
from tenant_operator.cli.selftest import free_checks, removal
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.lab import Lab
from tenant_operator.cli.selftest.life import Life
from tenant_operator.cli.selftest.report import Broken, DoesNotApply, Inconclusive
from tenant_operator.core.reasons import Doubt
from tenant_operator.model.resource import Resource


async def run(lab: Lab, images: tuple[str, str]) -> None:
    life, judge = Life(lab, images), lab.report.judge
    if await lab.step("preparation", free_checks.prepare(lab)):
        await free_checks.run(lab)
    is_safe = all(lab.report.has_held(each) for each in Assumption if each.guards_cleanup)
    if lab.report.quick or not is_safe:
        if not lab.report.quick:
            lab.report.tell("No environment is built, since it could not be cleaned up safely.")
        await lab.step("removal of the checks", removal.remove_checks(lab))
        return
    await life.run()
    failure = await remove(lab)
    await judge(Assumption.STOPPED_SERVER_GOES, _stopped_server_goes(life.former_server, failure))
    await judge(Assumption.PLATFORM_GROUP_GOES, _platform_group_goes(lab, life.names, is_clean=not failure))
    await judge(Assumption.ROLES, _roles(lab))


async def remove(lab: Lab) -> str | None:
    """Why the environment is not gone. What costs money is removed even if the rest cannot be."""
    await lab.step("removal of the checks", removal.remove_checks(lab))
    await lab.step("cleanup", removal.remove_environment(lab))
    return lab.report.steps[-1].failure


async def _stopped_server_goes(stopped: Resource | None, failure: str | None) -> str:
    """A server reads 404 all through a delete that will fail, so only the cleanup's end can tell."""
    if not stopped:
        raise Inconclusive("No restore has left a server stopped.")
    if not failure:
        return f"The cleanup deleted {stopped.name}, which the restore had stopped."
    if failure.startswith(f"{Doubt.DELETE_BLOCKED}: {stopped.label} "):
        raise Broken(f"The cleanup could not delete {stopped.name}, which the restore had stopped.")
    raise Inconclusive("The cleanup failed for another reason.")


async def _platform_group_goes(lab: Lab, names: Names | None, *, is_clean: bool) -> str:
    if lab.placement.shared:
        raise DoesNotApply("A shared tenant has no managed environment of its own.")
    if not names or await lab.arm.get(names.managed_environment):
        raise Inconclusive("No managed environment was deleted.")
    if await lab.arm.get(names.platform_group):
        raise Broken(f"{names.platform_group.name} is still there.")
    if not (is_clean and lab.report.has_held(Assumption.JOBS)):
        raise Inconclusive("The environment was not built, or not cleaned up, in full.")
    return f"{names.platform_group.name} is gone."


async def _roles(lab: Lab) -> str:
    if denied := list(lab.azure.denials):
        more = f", and {len(denied) - 1} more" if denied[1:] else ""
        raise Broken(f"Azure denied a {denied[0]}{more}.")
    if any(each.failure for each in lab.report.steps):
        raise Inconclusive("No call was denied, but not every step was done.")
    return "No call of the identity that ran this test was denied."
