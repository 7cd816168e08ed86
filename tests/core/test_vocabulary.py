"""What a user reads has the terms of docs/concepts.md, and none of the words that only the code explains."""

import ast
import json
import re

import pytest
import typer
import yaml

from support.shared import ROOT
from tenant_operator.cli.main import COMMANDS, app

SOURCE = ROOT / "operator" / "tenant_operator"
CHART = ROOT / "charts" / "tenant-operator"
INSIDE = re.compile(
    r"\b(epochs?|journal\w*|intents?|drain\w*|(un)?mark(s|ed|ing)?|errands?|fenc(e|es|ed|ing)|(un)?settl\w+"
    r"|goals?|lanes?|blueprints?|strangers?|sweeps?|unwir\w+|narrow writes?|we|ours?"
    r"|(a|the|each|every|next|last|its|no|successful) pass(es)?|passes (are|by|that|end))\b",
    re.IGNORECASE,
)
# Programs match on these, so they stay as they were released: a line of the log, and the metrics.
KEPT = {"the pass failed"}
METRICS = SOURCE / "runtime" / "metrics.py"


def inside_words(text):
    """A field's path and a name in backticks are identifiers, which cannot be reworded."""
    prose = re.sub(r"`[^`\s]*`|\w+(\.\w+)+", "", " ".join(text.split()))
    return [found.group() for found in INSIDE.finditer(prose)]


def sentences_in(source):
    """Each string of several words, with an f-string's values left out. A docstring is not one."""
    nodes = list(ast.walk(ast.parse(source)))
    skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in (each for each in nodes if id(each) not in skipped):
        match node:
            case ast.Constant(value=str(text)):
                pass
            case ast.JoinedStr(values=parts):
                text = "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
            case _:
                continue
        if " " in text.strip():
            yield text


def values_of(tree, *keys):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        if isinstance(value, dict | list):
            yield from values_of(value, *keys)
        elif key in keys:
            yield value


def messages():
    for path in set(SOURCE.rglob("*.py")) - {METRICS}:
        yield from (each for each in sentences_in(path.read_text()) if each not in KEPT)


def help_texts():
    root = typer.main.get_command(app)
    commands = [root.resolve_command(typer.Context(root), [name])[1] for name in COMMANDS]
    commands += [each for group in commands for each in getattr(group, "commands", {}).values()]
    for command in (root, *commands):
        yield from filter(None, (command.help, *(getattr(each, "help", None) for each in command.params)))


def field_descriptions():
    for path in (ROOT / "crds").glob("*.yaml"):
        yield from values_of(yaml.load(path.read_text(), yaml.CSafeLoader), "description", "message")


def chart_texts():
    yield from values_of(yaml.safe_load((CHART / "alerts.yaml").read_text()), "summary", "description")
    yield from values_of(json.loads((CHART / "dashboard.json").read_text()), "title", "description")
    yield from (CHART / "templates" / "NOTES.txt").read_text().split("\n\n")


def user_pages():
    """The protocol's page explains the inside words."""
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        if page.name != "protocol.md":
            yield from re.sub(r"\]\([^)]*\)|`the pass failed`", "", page.read_text()).split("\n\n")


@pytest.mark.parametrize("read", [messages, help_texts, field_descriptions, chart_texts, user_pages])
def test_no_text_that_a_user_reads_has_an_inside_word(read):
    texts = list(read())
    assert len(texts) > 30
    assert {text: words for text in texts if (words := inside_words(text))} == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('Hold(reason, "The journal is being rebuilt.")', ["journal"]),
        ('tell(f"{name} is at epoch {claim.epoch}.")', ["epoch"]),
        ('show("It waits for the " "next pass.")', ["next pass"]),
        ("show(f\"{name} {'is gone' if gone else 'has lost its mark'}\")", ["mark"]),
        ('show("See status.environment.epoch, once the deadline has passed.")', []),
        ('def f():\n    """Reads the journal."""\n    return record["epoch"]', []),
    ],
)
def test_an_inside_word_is_found_in_a_message_and_not_in_an_identifier(source, expected):
    assert [word for text in sentences_in(source) for word in inside_words(text)] == expected
