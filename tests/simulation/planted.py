"""Bugs to plant in the operator, to show that the checks can fail. Each is a monkeypatch."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tenant_operator.blueprint import executions, keep
from tenant_operator.blueprint.stages import dns
from tenant_operator.core import conditions, outcomes, tally
from tenant_operator.core.build import (
    activation,
    calls,
    extension,
    guard,
    operations,
    rotation,
    settled,
    steps,
    walk,
)
from tenant_operator.core.effects import Effects
from tenant_operator.core.journal import Journal
from tenant_operator.core.life import export, keeping, switches
from tenant_operator.core.ownership import adoption, claims, evidence, extension_groups, recovery
from tenant_operator.core.reads import Reads
from tenant_operator.core.removal import cleanup, deletion, drain, exposure, inventory
from tenant_operator.core.upkeep import drift, fixes, rollout
from tenant_operator.core.upkeep.gate import Gate
from tenant_operator.core.writes import Accepted
from tenant_operator.model import errors, extensions, template
from tenant_operator.model.actions import Progress, Rendering
from tenant_operator.model.blueprint import Blueprint
from tenant_operator.model.release import Releases
from tenant_operator.model.resource import Resource, group_of
from tenant_operator.runtime.reconcile import Pass
from tenant_operator.runtime.survey import Survey


class Bug(NamedTuple):
    plant: Callable
    kinds: tuple
    """The violations that it is known by."""
    witness: str | int
    """A story of the sweep, perhaps with a fault to try at each write. Or the seed to try first."""


BUGS = {}


def _around(owner, name, kinds, witness):
    """The decorated function takes the place of `owner.name`, and gets the real one first."""

    def register(wrong):
        def plant(monkeypatch):
            real = getattr(owner, name)
            monkeypatch.setattr(owner, name, lambda *args, **kwargs: wrong(real, *args, **kwargs))

        BUGS[wrong.__name__] = Bug(plant, tuple(kinds.split()), witness)

    return register


@_around(drain, "drain", "delete-before-drain", "failure")
def skip_the_drain(real, run):
    for stage in run.journal.records:
        run.journal.stage(stage).end_operation()


@_around(Effects, "write", "unconditional-dns", "deletion")
def drop_if_match(real, effects, *args, **kwargs):
    real(effects, *args, **kwargs)
    if "If-Match" in effects.writes[-1].headers:
        effects.writes[-1] = replace(effects.writes[-1], headers={})


@_around(operations, "follow", "deadline-moved", "onboarding,crash-after")
def reset_the_deadline_on_restart(real, run, stage, operation):
    entry = run.journal.stage(stage)
    if entry.record.deadline and run.effects.memory.goal is None:
        entry.set_deadline(run.reads.now + run.reads.spec.timeouts.stage)
    real(run, stage, operation)


@_around(Pass, "_record", "write-without-intent", "onboarding")
async def send_before_the_intent_is_stored(real, one, status):
    await real(one, status.model_copy(update={"intent": None}))


@_around(template, "template", "stage-order deployments-overlap counts-differ", "onboarding,very-late")
def leave_out_the_expiry(real, rendering, send_by):
    return real(rendering, None)


@_around(template, "template", "secret-leaked", "onboarding")
def pass_a_secret_as_plain_text(real, rendering, send_by):
    made = real(rendering, send_by)
    made["parameters"] |= {name: {"type": "string"} for name in rendering.secrets}
    return made


@_around(operations, "_give_up_if_lost", "deployments-overlap counts-differ", "onboarding,late")
def believe_a_deployments_first_404(real, run, stage, operation):
    run.journal.stage(stage).end_operation()
    return True


@_around(Blueprint, "__init__", "dangling-record delete-order", "deletion")
def delete_the_app_before_its_records(real, blueprint, *arguments):
    real(blueprint, *arguments)
    alias, proof, app, *rest = blueprint.tiers
    blueprint.tiers = [app, alias, proof, *rest]


@_around(outcomes, "_of_cleanup", "delete-order released-early", "deletion")
def take_an_accepted_delete_for_done(real, journal, write, outcome):
    real(journal, write, outcome)
    if write.method == "DELETE" and isinstance(outcome, Accepted):
        journal.cleanup.strike_off(write.resource)
        journal.cleanup.finish_tier()


@_around(deletion, "delete", "released-early", "deletion")
def release_the_claim_first(real, *arguments):
    return None


@_around(conditions, "make_condition", "transition-time", "onboarding")
def stamp_every_condition_anew(real, kind, state, old, *rest):
    return real(kind, state, None, *rest)


@_around(adoption, "adopt_or_give_way", "write-by-non-owner two-writers no-convergence", "adoption")
def take_any_claim_for_ours(real, run, zone_id, claim):
    ours = replace(claim, installation=run.reads.config.installation, uid=run.reads.meta.uid)
    return claims._align_journal(run, zone_id, ours) or claim


@_around(calls, "call", "image-before-migration", "release")
def skip_the_migration(real, run, task, action):
    return task.finish(run) if run.journal.environment.served else real(run, task, action)


@_around(executions, "_review", "image-before-migration", "bad-release")
def believe_any_execution_that_succeeded(real, inputs, job, what, azure, *rest):
    states = map(executions.status_of, executions.executions_of(azure, job))
    return Progress.DONE if "Succeeded" in states else real(inputs, job, what, azure, *rest)


@_around(rotation, "owed", "password-stale former-revision-lost", "rotation")
def leave_the_old_password_on_the_processes(real, *arguments):
    return None


@_around(errors, "means_absent", "delete-order released-early finalizer-dropped failed-without-cause", 2)
def take_403_for_gone(real, status, body):
    return status == 403 or real(status, body)


@_around(cleanup, "may_delete", "served-sealed", 380)
def clean_up_a_served_claim(real, policy, served):
    return real(policy, False)


@_around(evidence, "check_mark", "foreign-write", 118)
def trust_a_name_without_its_mark(real, *arguments):
    return None


@_around(inventory, "verify_group", "foreign-write", 942)
def delete_a_group_with_strangers_in_it(real, reads, blueprint):
    return [] if reads.get(blueprint.site.group) else None


@_around(guard, "check_data", "data-replaced ready-is-false", 287)
def overlook_a_lost_database(real, *arguments):
    return None


@_around(activation, "_need_answer", "ready-is-false", 96)
def call_any_revision_ready(real, *arguments):
    return None


@_around(recovery, "distrust_if_behind", "deployments-overlap ready-is-false stage-order", 15)
def trust_a_status_that_was_rolled_back(real, *arguments):
    return None


@_around(Reads, "pause", "write-while-paused", 53)
def ignore_a_pause(real, *arguments):
    return None


@_around(rollout, "_gate", "rollout-jumped", 22)
def open_the_rollout_gate(real, *arguments):
    return None


@_around(
    steps, "_attempt", "deployment-sent-twice write-without-intent no-convergence", "onboarding,very-late"
)
def reuse_a_deployments_name(real, *arguments):
    return replace(real(*arguments), token="1")


@_around(walk, "_version_to_mend", "held-change-shipped window-ignored", 11)
def repair_from_the_newest_spec(real, run, versions, stage):
    return real(run, versions, stage) and versions.present


@_around(fixes, "attend", "drift-unrepaired", 31)
def leave_an_account_open_while_an_update_is_held(real, run, **options):
    return None if run.journal.before.hold else real(run, **options)


@_around(keep, "without", "unnamed-changed", 111)
def write_over_what_others_have_added(real, live, *read_only):
    return type(live)()


@_around(settled, "changed_settings", "shrunk-unasked", 516)
def write_every_field_of_the_server(real, journal, stage, step):
    return frozenset(step.settings)


@_around(settled, "check_contents", "data-replaced", 6)
def make_a_lost_database_or_container_again(real, *arguments):
    return None


@_around(drift, "_checks", "ready-is-false", 61)
def check_only_the_app_and_its_records(real, *arguments):
    return (each for each in real(*arguments) if each.turn is None)


@_around(exposure, "mark_served_if_it_answers", "public-sealed", "exposure")
def seal_without_asking_the_hostname(real, *arguments):
    return None


@_around(Gate, "_earlier_ring", "rollout-jumped", 65)
def release_to_every_ring_at_once(real, gate):
    return None if gate._change.release else real(gate)


@_around(tally, "standing_of", "ready-is-false", 65)
def call_a_release_done_while_tenants_wait(real, peer, revision):
    standing = real(peer, revision)
    return tally.Standing.UPDATED if standing is tally.Standing.WAITING else standing


@_around(Releases, "__init__", "unfinished-release", 5)
def build_a_sign_up_with_the_newest_release(real, releases, app):
    real(releases, app)
    releases.for_onboarding = releases.latest, app.spec


@_around(Reads, "past_limits", "limit-ignored", 365)
def ignore_the_limits(real, *arguments):
    return None


@_around(keeping, "seal_time", "erased-early", "offboard")
def erase_before_the_time(real, *arguments):
    return None


@_around(export, "_is_needed", "export-skipped", "offboard")
def skip_the_export(real, *arguments):
    return False


@_around(switches, "stop_processes", "two-servers ready-is-false", "suspend")
def leave_the_processes_running(real, *arguments):
    return None


@_around(keeping, "is_protected", "protected-deleted", 130)
def ignore_a_protection(real, *arguments):
    return False


@_around(Journal, "note_unconfirmed", "state-unconfirmed", 110)
def believe_an_old_manifests_state(real, *arguments):
    return None


@_around(calls, "insist", "ready-is-false", "restore")
def start_on_restored_data_with_no_migration(real, *arguments):
    return None


@_around(extension, "prepare", "extension-unlisted", "extension")
def make_a_group_that_the_claim_does_not_list(real, run, task, one, claim, rendering):
    return real(run, task, one, replace(claim, extensions=(*claim.extensions, one.name)), rendering)


@_around(extension_groups, "strangers", "foreign-write", 77)
def take_all_in_an_extensions_group_for_ours(real, *arguments):
    return []


@_around(guard, "data_of", "data-replaced", 377)
def make_a_lost_extension_again(real, journal):
    return journal.blueprint.data(())


@_around(extensions, "why_kept", "retired-while-wired", 37)
def retire_an_extension_that_is_in_use(real, status, name, *rest):
    return None if name in extensions.listed(status) else real(status, name, *rest)


@_around(Gate, "_earlier_ring", "rollout-jumped", 117)
def send_a_template_to_every_ring_at_once(real, gate):
    return None if gate._change.extensions else real(gate)


@_around(Blueprint, "__init__", "delete-order", "shared-deletion")
def forget_the_certificate_in_the_cell(real, blueprint, *arguments):
    real(blueprint, *arguments)
    blueprint.tiers = [[e for e in tier if "managedCertificates" not in e.id] for tier in blueprint.tiers]


@_around(dns, "_render_hostname", "foreign-write", "shared-onboarding")
def record_a_deployment_in_the_cell(real, inputs, *arguments):
    group = Resource(group_of(inputs.names.managed_environment.id), "")
    nested = template.nest("certificate", group, template.template(Rendering([]), None), {}, ())
    ours = real(inputs, *arguments)
    return replace(ours, resources=[*ours.resources, *nested.resources])


@_around(walk, "_early_steps", "stage-order deployments-overlap", "onboarding")
def start_the_app_beside_the_database(real, run, goal, stage):
    return real(run, goal, stage) and list(stage.steps)


@_around(Survey, "_is_fresh", "no-convergence", "listed-repair")
def keep_a_listing_for_ever(real, survey, listing):
    return True
