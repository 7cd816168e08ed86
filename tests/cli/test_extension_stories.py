"""What the commands say of extensions, held against what the operator then does, in virtual time."""

import json
from contextlib import nullcontext
from unittest import mock

import pytest

from protocol.extended import BUS, SEARCH, entry, extension_story, offer, resource, template, variables
from protocol.fleets import blocked, fleet, policy
from protocol.story import MINUTE, RESYNC
from support.tenantctl import API_VERSION, tenant, tenant_class
from tenant_operator.api.tenant_class import TenantClass
from tenant_operator.cli.connection import Target
from tenant_operator.cli.manifests.files import Manifest
from tenant_operator.cli.plan import command
from tenant_operator.cli.plan.forecast import Action
from tenant_operator.cli.retire import refusal
from tenant_operator.cli.rollout.report import Report
from tenant_operator.cli.rollout.standing import Outcome, standing_of
from tenant_operator.cli.status.advice import next_steps
from tenant_operator.cli.status.fleet_view import waiting_for
from tenant_operator.cli.status.progress import progress
from tenant_operator.cli.tenants import parse
from tenant_operator.cluster.port import Forbidden


class Cluster:
    namespace = "default"

    def __init__(self, store, blind):
        self._store, self._blind = store, blind

    async def list(self, plural, namespace):
        return list((self._store.tenants if plural == "tenants" else self._store.classes).values())

    async def get(self, plural, namespace, name):
        if plural == "configmaps":
            if self._blind:
                raise Forbidden(name)
            found = self._store.config_maps.get((namespace, name))
            return found and found | {"metadata": {"name": name}}
        if plural == "tenantclasses":
            return {"apiVersion": API_VERSION, "kind": "TenantClass"} | self._store.classes[name]
        stored = (
            {"kind": "Namespace"} if plural == "namespaces" else self._store.tenants.get((namespace, name))
        )
        return stored and {"apiVersion": API_VERSION, "kind": "Tenant"} | stored


async def plan(w, *bodies, blind=False, delete=False):
    """By name."""
    with mock.patch.object(command, "connect", lambda _: nullcontext(Cluster(w.store, blind))):
        read = [Manifest("-", each) for each in bodies]
        found = await command.make_plan(read, Target(), False, delete, "tenant-operator", {})
    assert list(command._describe(found, 0))[-1].endswith("Nothing was changed.")
    return {each.name: forecast for each, forecast in found}


def config_map(content):
    metadata = {"name": "queue", "namespace": "tenant-operator"}
    data = {"template.json": json.dumps(content)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def same(one, **spec):
    return tenant(one.name) | {"spec": spec}


def steps(forecast):
    return [step for each in forecast.stages for step in each.deployments]


def says(forecast, words):
    return any(words in note for note in forecast.notes)


def klass(w):
    return TenantClass.model_validate(w.store.classes["default"])


def rollout(w):
    return Report("default", klass(w), [standing_of(parse(e), klass(w)) for e in w.store.tenants.values()])


def advice(one):
    return [command for _, command in next_steps(parse(one.body))]


def states(one):
    return {each.stage: each.state for each in progress(parse(one.body), one.w.now())}


async def rolled_out(w):
    await w.until(lambda: rollout(w).outcome is Outcome.COMPLETE)


@pytest.mark.long
@extension_story(klass=policy())
async def test_plan_and_rollout_status_follow_an_extension_that_comes_changes_and_goes(w):
    last, canary = await fleet(w, None, "canary")
    w.store.put_template("queue", template())

    async def agrees(body, apply, expected):
        found, mark = await plan(w, body, same(last)), w.mark()
        assert found["default"].summary == "would update 2 Tenants"
        assert found["default"].notes[1:3] == ["1. Ring canary: t1", "2. No ring: t0"]
        apply()
        await w.until(lambda: rollout(w).outcome is Outcome.IN_PROGRESS)
        await rolled_out(w)
        assert steps(found["t0"]) == w.steps(mark, match=last.group) == expected
        assert canary.group in w.deployments(mark)[0].path
        return found["default"]

    def edit(extensions):
        body = tenant_class("default", {"extensions": extensions})
        return body, lambda: w.edit_class(extensions=extensions)

    assert says(await agrees(*edit([entry()]), ["ext-queue", "app"]), "ext-queue, and then the app")
    second = template(said="two")
    await agrees(config_map(second), lambda: w.store.put_template("queue", second), ["ext-queue", "app"])
    assert variables(last)["QUEUE"] == "two"
    assert (await plan(w, config_map(second)))["default"].action is Action.NONE
    renamed = edit([w.class_spec["extensions"][0] | {"name": "renamed"}])[0]
    assert says((await plan(w, renamed))["default"], "The extension renamed starts empty")
    assert says(await agrees(*edit([]), ["app"]), "queue is disconnected from the app, and kept. Its group")
    assert f"resourceGroups/rg-t0-{last.id}-queue" in (await plan(w, same(last), delete=True))["t0"].stays


@extension_story
async def test_one_who_may_not_read_the_template_plans_by_the_operators_word(w):
    offer(w, parameters={"note": "one"})
    acme = await w.onboard()
    assert (await plan(w, same(acme), blind=True))["acme"].action is Action.NONE
    edit = {"extensions": {"queue": {"parameters": {"note": "mine"}}}}
    found, mark = await plan(w, same(acme, **edit), tenant("new"), blind=True), w.mark()
    assert found["new"].action is Action.CREATE and says(
        found["new"], "Cannot read the template of ext-queue"
    )
    acme.edit(**edit)
    await acme.ready()
    assert steps(found["acme"]) == w.steps(mark) == ["ext-queue", "app"]


@extension_story
async def test_a_broken_template_halts_the_class_and_holds_only_new_tenants(w):
    offer(w)
    acme = await w.onboard()
    found = await plan(w, config_map({}), same(acme), tenant("new"))
    assert [found[each].action for each in ("default", "acme", "new")] == ["wait", "none", "wait"]
    w.store.put_template("queue", "{}")
    await w.until(lambda: rollout(w).outcome is Outcome.HALTED)
    assert "no resources" in rollout(w).to_json()["extensionProblems"]["queue"]
    new = w.apply("new")
    await new.stalls("ExtensionInvalid")
    assert (advice(new), acme.holds("Ready")) == (["tenantctl doctor default"], True)
    w.store.put_template("queue", template())
    acme.edit(extensions={"qeue": {}})
    await acme.stalls("ExtensionMismatch")
    assert advice(acme)[0] == "kubectl edit tenant acme -n default"
    assert standing_of(parse(acme.body), klass(w)).halts


@extension_story(klass=policy())
async def test_a_failed_template_shows_as_a_block(w):
    canary, last = await fleet(w, "canary", None)
    w.fail(SEARCH)
    offer(w, template(resource(SEARCH, "search")))
    await w.until(lambda: blocked(w) and last.status.get("update", {}).get("waitingReason") == "BlockedImage")
    shown = "\n".join(line.plain for line in rollout(w).lines(w.now()))
    assert rollout(w).outcome is Outcome.HALTED
    assert f"If the extension is sound:\n    tenantctl rollout unblock {blocked(w)[0]} " in shown
    assert advice(canary) == ["tenantctl doctor default", "tenantctl retry t0 -n default"]
    assert (states(canary)["ext-queue"], states(last)["ext-queue"]) == ("failed", "pending")
    assert waiting_for(parse(last.body), w.now()) == "WaitingForRollout"
    assert (await plan(w, same(last)))["t1"].summary.endswith("BlockedImage")


@extension_story
async def test_a_kept_extension_is_shown_and_may_be_retired_only_when_the_operator_would(w):
    def why(name="queue", **spec):
        body = acme.body | {"spec": acme.body["spec"] | spec}
        return refusal(parse(body), klass(w), name, w.now())

    offer(w)
    acme = await w.onboard()
    assert "still in use" in why() and "no extension qeue. It has queue" in why("qeue")
    w.edit_class(extensions=None, cleanup={"minimumRetention": "1h"})
    await w.until(lambda: states(acme)["ext-queue"] == "kept")
    assert advice(acme) == ["tenantctl retire-extension acme queue -n default"]
    assert "minimumRetention" in why()
    w.edit_class(cleanup={"minimumRetention": None})
    assert "protected" in why(protected=True) and "paused" in why(paused=True)
    assert "out of service" in why(state="Suspended") and "still names" in why(extensions={"queue": {}})
    assert why() is None
    acme.annotate("retire-extension", f"queue:{acme.id}:1")
    assert "has not been taken yet" in why()
    await w.until(lambda: states(acme).get("ext-queue") == "retiring")
    assert "being deleted already" in why()
    await w.until(lambda: "ext-queue" not in states(acme))
    assert (w.existing(BUS), advice(acme)) == ([], [])


@pytest.mark.parametrize(("said", "deploys"), [("one", []), ("two", ["ext-queue", "app"])])
@extension_story
async def test_what_an_adoption_is_said_to_deploy_is_what_it_deploys(w, said, deploys):
    offer(w)
    acme = await w.onboard()
    acme.delete()
    await acme.gone()
    heir = w.apply()
    await heir.needs_intervention("ClaimedElsewhere")
    offer(w, template(said=said))
    await w.wait(RESYNC + MINUTE)
    assert list(parse(heir.body).status.hold.adoption.deploys) == deploys
    mark = w.mark()
    heir.follow_advice("adopt")
    await w.until(lambda: heir.holds("Ready") and variables(heir)["QUEUE"] == said)
    assert [step for step in w.steps(mark) if step != "pull"] == deploys


@extension_story(klass=policy())
async def test_plan_says_when_the_first_ring_would_not_try_a_parameter(w):
    offer(w, parameters={"note": "one"})
    _, canary = await fleet(w, None, "canary")
    canary.edit(extensions={"queue": {"parameters": {"note": "own"}}})
    await canary.ready()
    edited = tenant_class("default", {"extensions": [entry(parameters={"note": "two"})]})
    assert says((await plan(w, edited))["default"], "the ring canary, so that tries nothing first")


@extension_story
async def test_plan_of_starting_an_adopted_tenant_shows_an_extension_with_no_step_due(w):
    offer(w)
    acme = await w.onboard()
    acme.edit(state="Suspended")
    await acme.reaches("Suspended")
    acme.delete()
    await acme.gone()
    heir = w.apply(state="Suspended")
    await heir.needs_intervention("ClaimedElsewhere")
    heir.follow_advice("adopt")
    await heir.reaches("Suspended")
    found = (await plan(w, same(heir, state="Active")))["acme"]
    assert [each.steps for each in found.stages if each.stage.extension] == [()]
