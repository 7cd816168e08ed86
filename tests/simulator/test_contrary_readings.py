"""Each fault that denies what the operator relies on, as a story that is told without it and with it."""

import pytest

from simulator.estate import HOSTNAME, Site, deployment, outcome, template
from simulator.test_day_two import do, grant, shown
from simulator.test_nested_deployments import nested
from tenant_sandbox.azure.catalogue import CONTRARY_READINGS

STORIES = {}
MANUAL = {"properties": {"configuration": {"triggerType": "Manual"}}}


def denies(name, usually, then):
    def register(story):
        STORIES[name] = story, usually, then
        return story

    return register


@denies("dns-conditions-ignored", "PreconditionFailed", 200)
def a_second_create(site):
    site.txt("a")
    return outcome(site.txt("a", headers={"If-None-Match": "*"}))


@denies("dns-metadata-cut", 256, 128)
def the_longest_metadata(site):
    return len(site.txt("a", metadata={"key": "x" * 256}).body["properties"]["metadata"]["key"])


@denies("own-correlation-ids", 1, 2)
def the_ids_of_two_levels(site):
    do(site, "PUT", site.deployment_id(), deployment(nested("inner", template())))
    return len({site.record(name)["correlationId"] for name in ("d", "inner")})


@denies("express-environment", (False, False), (True, True))
@denies("environment-keeps-to-its-group", (False, False), (False, True))
def a_job_is_refused_beside_its_environment_and_in_another_group(site):
    site.make("vnet", "identity", "environment")
    site.cloud.call("PUT", f"{site.group}2", {"location": "westeurope"})
    beside = site.put("job")
    site.settle()
    apart = site.call("PUT", site.id("job").replace(site.group, f"{site.group}2") + "2", site.body("job"))
    return beside.status >= 400, apart.status >= 400


@denies("failures-read-degraded", "Failed", "Degraded")
def an_execution_past_its_timeout(site):
    site.make("vnet", "identity", "environment")
    do(site, "PUT", site.id("job"), site.body("job", configuration={"replicaTimeout": 5}))
    do(site, "POST", f"{site.id('job')}/start")
    return site.executions()[0]["properties"]["status"]


@denies("trigger-is-fixed", ("Manual", "Succeeded", 1), ("Schedule", "Succeeded", 1))
@denies("trigger-change-stops-executions", ("Manual", "Succeeded", 1), ("Manual", "Stopped", 1))
@denies("patch-drops-secrets", ("Manual", "Succeeded", 1), ("Manual", "Succeeded", 0))
def a_running_job_is_made_manual(site):
    site.make("vnet", "identity", "environment")
    do(site, "PUT", site.id("job"), site.body("job", cron="0 0 30 6 *", secrets={"key": "value"}))
    site.start_job()
    site.call("PATCH", site.id("job"), MANUAL)
    site.wait(600)
    has = shown(site, "job", "configuration")
    return has["triggerType"], site.executions()[0]["properties"]["status"], len(has["secrets"] or ())


@denies("entra-sign-in-refused", [True, True, False, False], [False, False, False, False])
@denies("login-keeps-its-databases", [True, True, False, False], [True, False, False, False])
@denies("variables-expanded", [True, True, False, False], [True, True, True, False])
@denies("secrets-expanded", [True, True, False, False], [True, True, False, True])
def the_databases_that_a_job_reaches(site):
    site.make("vnet", "zone", "link", "identity", "server", "account", "environment")
    grant(site)
    site.make("database")
    login = {"administratorLogin": "app", "administratorLoginPassword": "Pw1-pw1-pw1"}
    do(site, "PATCH", site.id("server"), {"properties": {"authConfig": {"passwordAuth": "Enabled"}, **login}})
    do(site, "PUT", f"{site.id('server')}/databases/owned", {"properties": {}})
    given = {
        "AZURE_CLIENT_ID": shown(site, "identity", "clientId"),
        "PGHOST": shown(site, "server", "fullyQualifiedDomainName"),
        "PGUSER": "identity",
        "NAME": "app",
    }
    reached = []
    for database in ({"value": "app"}, {"value": "owned"}, {"value": "$(NAME)"}, {"secretRef": "name"}):
        env = [*({"name": k, "value": v} for k, v in given.items()), {"name": "PGDATABASE", **database}]
        do(site, "PUT", site.id("job"), site.body("job", env=env, secrets={"name": "$(NAME)"}))
        do(site, "POST", f"{site.id('job')}/start")
        reached.append(site.executions()[0]["properties"]["status"] == "Succeeded")
    return reached


@denies("stopped-app-answers-403", 404, 403)
def a_visit_to_a_stopped_app(site):
    site.go_live()
    do(site, "POST", f"{site.id('app')}/stop")
    return site.cloud.visit(HOSTNAME).status


@denies("parameter-reset-ignored", "", "pg_trgm")
def a_parameter_is_reset(site):
    site.make("vnet", "zone", "server")
    site.extensions("pg_trgm")
    site.extensions("", "system-default")
    return site.call("GET", f"{site.id('server')}/configurations/azure.extensions").body["properties"][
        "value"
    ]


@denies("restored-server-is-frozen", (202, 202), (202, "PropertyCannotBeUpdated"))
def a_write_of_each_server_after_a_restore(site):
    site.make("vnet", "zone", "server")
    site.wait(3600)
    site.restore(site.now)
    site.settle()
    return tuple(outcome(site.call("PUT", site.id("server") + end, site.body("server"))) for end in ("", "2"))


@denies("upgrade-ignored", "18", "17")
def a_version_is_raised(site):
    site.make("vnet", "zone", "server")
    do(site, "PUT", site.id("server"), site.body("server", version="18", createMode="Update"))
    return shown(site, "server", "version")


@denies("stopped-server-ignores-delete", 404, 200)
def a_stopped_server_is_deleted(site):
    site.make("vnet", "zone", "server")
    do(site, "POST", f"{site.id('server')}/stop")
    do(site, "DELETE", site.id("server"))
    return site.get("server").status


@pytest.mark.parametrize("name", CONTRARY_READINGS)
def test_the_fault_denies_it(name):
    story, usually, then = STORIES[name]
    faulty = Site()
    faulty.faults.enable(name)
    assert (story(Site()), story(faulty)) == (usually, then)
    assert usually != then
