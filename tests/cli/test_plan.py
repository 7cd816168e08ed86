import codecs
import json

import pytest
import yaml

from support.chart import CLASS_SPEC
from support.shared import shared
from support.tenantctl import path_of, tenant, tenant_class, wait_for
from tenant_operator.cli.preview import blueprint_at

STEPS = blueprint_at(None, "AzurePublicCloud").steps
CLASS = yaml.safe_dump(tenant_class("default", CLASS_SPEC))
ACME = yaml.safe_dump(tenant("acme"))
BOTH = f"{CLASS}---\n{ACME}"
AS_JSON = [json.dumps(yaml.safe_load(each), indent="\t") for each in (CLASS, ACME)]
HEAD = "apiVersion: tenantoperator.io/v1alpha1\nkind: Tenant\nmetadata: {name: tried}\n"
MERGE = b"a%d: &a%d {<<: [*a%d, *a%d]}\n"


def aliased_lists(levels):
    """Under 1 KB, and five times as many Tenants with each level."""
    lists = [f"&l0 {json.dumps(tenant('acme'))}"] + [
        f"&l{n + 1} {{apiVersion: v1, kind: List, items: [{f'*l{n}, ' * 5}]}}" for n in range(levels)
    ]
    return f"apiVersion: v1\nkind: List\nitems: [{', '.join(lists)}]".encode()


def planned(tenantctl, *objects, arguments=()):
    result = tenantctl("plan", "-f", "-", "-o", "json", *arguments, stdin=yaml.safe_dump_all(objects))
    return {item["name"]: item for item in result.json["items"] if item["kind"] == "Tenant"}


def steps_of(item):
    return sorted(step for stage in item["stages"] for step in stage["deployments"])


def deployed(sandbox, environment, since=0):
    sent = (
        e.path
        for e in sandbox.log()[since:]
        if e.method == "PUT" and f"/deployments/{environment}-" in e.path
    )
    return sorted({path.rpartition("-")[2] for path in sent})


def test_it_names_exactly_the_deployments_that_the_operator_then_sends(sandbox, plane, tenantctl):
    stored = wait_for(plane, "planned", "changing", "Ready")
    environment, app = stored["status"]["environment"]["id"], {"app": stored["spec"]["app"]}
    assert steps_of(planned(tenantctl, tenant("new"))["new"]) == deployed(sandbox, environment)

    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "app"},
        "stringData": {"token": "second"},
    }
    database = {"database": {"extensions": ["pg_trgm"]}, "storage": {"containers": ["other"]}}
    changes = [
        ([tenant("changing", **app, timeouts={"stage": "1h"})], []),
        ([secret, tenant("changing", **app)], ["app"]),
        ([tenant("changing", **app, **database)], ["access", "storage"]),
        ([tenant("changing", **app, **database, tags={"a": "b"})], []),
    ]
    for objects, expected in changes:
        item = planned(tenantctl, *objects, arguments=("-n", "planned"))["changing"]
        seen = len(sandbox.log())
        plane.apply(*objects, namespace="planned")
        wait_for(plane, "planned", "changing", "Ready")
        assert steps_of(item) == deployed(sandbox, environment, seen) == expected
        assert {stage["name"] for stage in item["stages"]} - {"claim"} == {
            STEPS[step][0].name for step in expected
        }


def test_it_says_that_a_tag_edit_deploys_nothing(plane, tenantctl):
    wait_for(plane, "shown", "acme", "Ready")
    result = tenantctl("plan", "-n", "shown", "-f", "-", stdin=json.dumps(tenant("acme", tags={"a": "b"})))
    said = " ".join(result.out.split())
    assert (result.code, "would set the tags of environment" in said) == (0, True)
    assert "claim setting the tags of the group and of its parts Tags are set in place." in said


def verdicts(plane, tenantctl, text, namespace="default"):
    server = plane.kubectl("apply", "--dry-run=server", "-n", namespace, "-f", "-", stdin=text, check=False)
    ours = tenantctl("plan", "-f", "-", "-n", namespace, stdin=text)
    return server.returncode == 0, not (ours.code == 2 or "would be refused" in ours.out)


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        *(
            (HEAD + f"spec: {{app: {{image: a, env: [{{name: A, value: {word}}}]}}}}", accepted)
            for word, accepted in {
                "12:30": True,
                "2025-01-01": True,
                "=": True,
                "123e4567": True,
                "0x_": True,
                "!!binary aGk=": True,
                "y": False,
                "1e3": False,
            }.items()
        ),
        (HEAD + "spec: {app: {image: a, port: 0x50}, storage: null}", True),
        (HEAD + "spec: {app: {image: a, replicas: 2}}", False),
        ('{"apiVersion": "v1", "kind": "list", "items": [' + AS_JSON[1] + "]}", False),
        (HEAD.replace("v1alpha1", "v1") + "spec: {app: {image: a}}", False),
        (HEAD.replace("tried", "tried, namespace: other") + "spec: {app: {image: a}}", False),
    ],
)
def test_it_accepts_and_refuses_as_the_api_server_does(plane, tenantctl, text, accepted):
    assert verdicts(plane, tenantctl, text) == (accepted, accepted)


def test_it_refuses_a_namespace_that_does_not_exist_and_a_change_to_what_is_fixed(plane, tenantctl):
    assert verdicts(plane, tenantctl, ACME, "nowhere") == (False, False)
    wait_for(plane, "planned", "kept", "Ready")
    moved = yaml.safe_dump(tenant("kept", network={"addressSpace": "10.9.0.0/22"}))
    assert verdicts(plane, tenantctl, moved, "planned") == (False, False)


def test_it_refuses_every_document_that_is_meant_to_be_refused(tenantctl):
    items = tenantctl("plan", "-f", shared("manifests/refused.yaml"), "-o", "json").json["items"]
    assert [item["action"] for item in items] == ["refuse"] * len(
        list(yaml.safe_load_all(shared("manifests/refused.yaml").read_text()))
    )


def test_a_field_that_apply_would_keep_is_kept_and_a_delete_goes_by_the_stored_policy(
    sandbox, plane, tenantctl
):
    wait_for(plane, "planned", "kept", "Ready")
    arguments = ("-n", "planned", "--delete")
    item = planned(tenantctl, tenant("kept", deletionPolicy="Delete"), arguments=arguments)["kept"]
    assert (item["action"], item["goes"], "only once it is applied" in item["notes"][0]) == (
        "retain",
        [],
        True,
    )

    plane.request("PATCH", path_of("planned", "kept"), {"spec": {"deletionPolicy": "Delete", "paused": True}})
    assert (
        "It is paused"
        in planned(tenantctl, tenant("kept", tags={"a": "b"}), arguments=arguments[:2])["kept"]["notes"][0]
    )
    item = planned(tenantctl, tenant("kept"), arguments=arguments)["kept"]
    assert item["action"] == "delete"
    assert all(any(id.endswith(label) for id in sandbox.inventory()) for label in item["goes"])


def test_it_says_why_a_tenant_would_wait(offline):
    small = CLASS_SPEC | {
        "allowedNamespaces": ["default"],
        "placements": [CLASS_SPEC["placements"][0] | {"maxTenants": 1}],
    }
    outsider = tenant("outsider") | {"metadata": {"name": "outsider", "namespace": "other"}}
    items = planned(
        offline,
        tenant("a"),
        tenant("twin", subdomain="a"),
        tenant("b"),
        outsider,
        tenant_class("default", small),
    )
    reasons = [item["summary"].rpartition(" ")[2] for item in items.values()]
    assert reasons == ["westeurope", "ClaimedElsewhere", "NoCapacity", "NamespaceNotAllowed"]


def test_it_refuses_what_the_operator_would_never_build(offline):
    room = 64 - len(CLASS_SPEC["dnsZoneId"].rpartition("/")[2]) - 1

    def with_values(name, character):
        return tenant(
            name, app={"image": "a", "env": [{"name": f"V{n}", "value": character * 8000} for n in range(30)]}
        )

    objects = [
        tenant_class("default", CLASS_SPEC),
        tenant("fits", subdomain="a" * room),
        tenant("long", subdomain="a" * (room + 1)),
        with_values("plain", "x"),
        with_values("escaped", "<"),
    ]
    result = offline("plan", "-f", "-", "-o", "json", stdin="".join(map(json.dumps, objects)))
    seen = [(item["action"], item["summary"].partition("operator: ")[2]) for item in result.json["items"][1:]]
    assert seen == [
        ("create", ""),
        ("refuse", "HostnameTooLong"),
        ("create", ""),
        ("refuse", "TenantTooLarge"),
    ]


def test_its_templates_have_the_names_that_the_operator_gives_a_subdomain_with_a_reserved_word(
    offline, tmp_path
):
    planned(
        offline, tenant_class("default", CLASS_SPEC), tenant("windows"), arguments=("--templates", tmp_path)
    )
    assert "psql-wndws-" in (tmp_path / "default" / "windows" / "server.json").read_text()


def test_with_no_cluster_and_no_class_it_asks_for_the_class(offline):
    assert "give the TenantClass default with -f" in offline("plan", "-f", "-", stdin=ACME).error


def test_templates_are_written_without_the_values_of_secrets(offline, tmp_path):
    variable = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "app", "key": "token"}}}
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "app"},
        "stringData": {"token": "hunter2"},
    }
    objects = (
        tenant_class("default", CLASS_SPEC),
        secret,
        tenant("acme", app={"image": "a", "env": [variable]}),
    )
    item = planned(offline, *objects, arguments=("--templates", tmp_path))["acme"]
    written = {path.stem: path.read_text() for path in (tmp_path / "default" / "acme").iterdir()}
    assert sorted(written) == steps_of(item)
    assert "securestring" in written["app"]
    assert "hunter2" not in str(written)


@pytest.mark.parametrize(
    "content",
    [
        BOTH.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + BOTH.encode(),
        BOTH.encode("utf-16"),
        f"---\n# nothing\n---\n{BOTH}---\n".encode(),
        "\n".join(AS_JSON).encode(),
        codecs.BOM_UTF8 + f'{{"apiVersion": "v1", "kind": "List", "items": [{", ".join(AS_JSON)}]}}'.encode(),
        f"{AS_JSON[0].expandtabs()}\n---\n{ACME}".encode(),
        f"{BOTH}---\napiVersion: capsule.clastix.io/v1beta2\nkind: Tenant".encode(),
    ],
    ids=[
        "crlf",
        "bom",
        "utf-16",
        "empty documents",
        "json stream",
        "list",
        "json then yaml",
        "another's kind",
    ],
)
def test_a_file_as_people_save_it_works_like_a_clean_one(offline, tmp_path, content):
    (tmp_path / "tenants.yaml").write_bytes(content)
    clean = offline("plan", "-f", "-", "-o", "json", stdin=BOTH)
    assert offline("plan", "-f", tmp_path, "-o", "json") == clean
    assert [item["action"] for item in clean.json["items"]] == ["none", "create"]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "no objects"),
        (b"kind: Tenant\n\tspec: {}", "line 2: not valid YAML"),
        (b'{"kind": "Tenant",\n"spec" {}}', "line 2: not valid"),
        (b"spec:\n\tapp: {}", "Line 2 has a tab"),
        ("kind:\u00a0Tenant\nspec: {}".encode(), "Line 1 has a no-break"),
        (b"```yaml\nkind: Tenant\n```", "Line 1 has the backticks"),
        (b"kind: Tenant\n# caf\xe9", "line 2: this is not UTF-8"),
        (b"- a\n- b", "not a Kubernetes object"),
        (b"kind: Tenant", "has no apiVersion"),
        (b"[" * 5000, "nest"),
        (b"&self [*self]", "nested too deeply"),
        (b"- &a0 [x]\n" + b"".join(b"- &a%d [*a%d, *a%d]\n" % (n + 1, n, n) for n in range(60)), "aliases"),
        (aliased_lists(7), "aliases"),
        (b"a: &a " + b"x" * 2**20 + b"\nb: [" + b"*a, " * 999 + b"]", "aliases"),
        (b"a0: &a0 {k: v}\n" + b"".join(MERGE % (n + 1, n + 1, n, n) for n in range(60)), "aliases"),
        (b"a: " + b"[" * 300 + b"]" * 300, "100 levels"),
        (b'{"a": ' * 900 + b"1" + b"}" * 900, "100 levels"),
        (b'{"a": ' * 200_000, "100 levels"),
        (b"- " * 200_000, "100 levels"),
        (b'{"kind": "a\\ud800"}', r"\ud800, which is half of a character"),
        (b'{"\\udc00": 1}', "half of a character"),
        (b'kind: "\\ud800"', "line 1: not valid YAML: found invalid Unicode"),
        (b"kind: a\0", "control characters"),
        (b"kind: !!bool maybe", "this is no !!bool"),
        (b"kind: !!int ''", "this is no !!int"),
        (b"kind: !!set {a}", "line 1: not valid YAML"),
        (b'{"a": ' + b"1" * 5000 + b"}", "thousands of digits"),
        (b'{"a": [' + b"1," * 2_000_000 + b"1]}", "2,000,000 values"),
        (b'{"apiVersion": "v1", "kind": "A"}' * 20_001, "20,000 objects"),
        (b"#" * 17 * 2**20, "larger than 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_gets_one_line(offline, tmp_path, content, said):
    (tmp_path / "bad.yaml").write_bytes(content)
    assert said in offline("plan", "-f", tmp_path / "bad.yaml").error


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({"tags": {"a": "x" * 4 * 2**20}}, "larger than the 3 MiB"),
        ({f"field{n}": 1 for n in range(20_000)}, "the limit is 20,000"),
        ({f"field{n}": 1 for n in range(60)}, "and 10 more"),
        ({"x" * 2**20: 1}, "xx: unknown field"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_huge_object_gets_a_short_refusal(offline, spec, said):
    result = offline("plan", "-f", "-", stdin=AS_JSON[0] + json.dumps(tenant("acme", **spec)))
    assert (result.code, said in result.out, len(result.out) < 20_000) == (1, True, True)


def test_tenants_may_share_a_spec_through_an_alias(offline):
    items = "".join(
        f"- {{<<: *first, metadata: {{name: other{n}}}}}\n"
        for n in range(CLASS_SPEC["placements"][0]["maxTenants"] - 1)
    )
    listed = f"{CLASS}---\napiVersion: v1\nkind: List\nitems:\n- &first {json.dumps(tenant('acme'))}\n{items}"
    result = offline("plan", "-f", "-", stdin=listed)
    assert (result.code, result.out.count("would be created")) == (0, items.count("\n") + 1)


def test_a_users_text_cannot_steer_the_terminal(offline):
    result = offline("plan", "-f", "-", stdin=f"{CLASS}---\n" + yaml.safe_dump(tenant("[red]\x1b[2J:smile:")))
    assert (result.code, r"[red]\x1b[2J:smile:" in result.out, "\x1b" in result.out) == (1, True, False)


def test_a_config_map_that_no_class_uses_is_nothing_to_plan(tenantctl):
    unused = '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "unused"}}'
    assert "No TenantClass takes a template from these" in tenantctl("plan", "-f", "-", stdin=unused).error
    assert "--filename" in tenantctl("plan").error
