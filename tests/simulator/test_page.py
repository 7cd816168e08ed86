"""The simulator's page says what the code does."""

from support.shared import ROOT
from tenant_sandbox.azure.catalogue import CATALOGUE
from tenant_sandbox.azure.kinds.table import KINDS

PAGE = ROOT / "docs" / "development" / "simulator.md"


def test_the_page_describes_every_fault():
    text = PAGE.read_text()
    assert [f.name for f in CATALOGUE.values() if f"| `{f.name}` | {f.description} |" not in text] == []


def run_examples():
    names = {}
    for example in PAGE.read_text().split("```")[1::2]:
        exec(example.removeprefix("python"), names)
    return names


def test_the_pages_examples_run():
    names = run_examples()
    assert names["reply"].status == 412
    subscription = f"/subscriptions/{names['id']}"
    assert names["cloud"].call("PUT", f"{subscription}/resourceGroups/a", {}, caller="operator").status == 403


def test_the_pages_new_kind_needs_only_its_entry_in_the_table(monkeypatch):
    names = run_examples()
    monkeypatch.setitem(KINDS, "microsoft.signalrservice/webpubsub", names["PubSub"]())
    cloud, group = names["cloud"], names["zone"].partition("/providers/")[0]
    id = f"{group}/providers/Microsoft.SignalRService/webPubSub/chat"

    def put(sku):
        return cloud.call("PUT", id, {"location": "westeurope", "sku": {"name": sku}})

    assert put("gold").status == 400
    assert put("Free_F1").body["properties"]["hostName"] == "chat.webpubsub.azure.com"
    assert cloud.peek(id)["truth"]["state"] == "creating"
    names["now"] += 20
    assert cloud.peek(id)["truth"]["state"] == "ready"
