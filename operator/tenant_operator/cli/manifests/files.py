"""Reading `-f` as kubectl does: files, directories and standard input; YAML and JSON; streams and Lists."""

import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from tenant_operator.api.base import Json
from tenant_operator.cli.errors import CommandError
from tenant_operator.cli.manifests.documents import MAX_BYTES, BadDocument, from_json, from_yaml
from tenant_operator.cli.output import note
from tenant_operator.model.errors import shorten

MAX_OBJECTS = 20_000
_SUFFIXES = (".json", ".yaml", ".yml")
_PASTED = {
    "[\u00a0\u202f\u3000]": "a no-break or wide space, which is not a space here",
    "[\u200b\ufeff]": "an invisible character",
    "[\u201c\u201d]": "curly quotes, which are not quotes here",
    "^ *//": "a // comment, which neither JSON nor YAML has",
    "^```": "the backticks of a Markdown code block",
}
_TAB = {"^ *\t": "a tab, and YAML is indented with spaces"}


class Manifest(NamedTuple):
    source: str
    body: Json


def read_manifests(paths: Sequence[str], recursive: bool = False) -> list[Manifest]:
    found: list[Manifest] = []
    empty = []
    for source in (source for path in paths for source in _sources(path, recursive)):
        before = len(found)
        for number, document in enumerate(_documents(source), 1):
            for body in _objects(document, f"{source}, document {number}"):
                found.append(Manifest(source, body))
                if len(found) > MAX_OBJECTS:
                    raise CommandError(
                        f"with {source} there are more than {MAX_OBJECTS:,} objects. Give fewer at a time."
                    )
        empty += [] if len(found) > before else [source]
    if not found:
        raise CommandError(f"there are no objects in {', '.join(paths)}.")
    if empty:
        note(f"There are no objects in {', '.join(empty)}.")
    return found


def _sources(path: str, recursive: bool) -> list[str]:
    if path == "-" or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        return [path]
    inside = Path(path).glob("**/*" if recursive else "*")
    return sorted(str(each) for each in inside if each.suffix in _SUFFIXES and each.is_file())


def _documents(source: str) -> list[Any]:
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise CommandError(f"{source} is larger than {MAX_BYTES // 2**20} MiB. Split it.")
        content = data.decode(json.detect_encoding(data))
        # JSON is YAML too, but for tabs, and for objects that follow one another with no `---`.
        if content.lstrip().startswith("{"):
            try:
                return from_json(content)
            except json.JSONDecodeError:
                if source.endswith(".json"):
                    raise
        return from_yaml(content)
    except BadDocument as error:
        raise CommandError(f"{source} {error}.") from None
    except OSError as error:
        raise CommandError(f"cannot read {source}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CommandError(f"{source}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        problem = shorten(str(error.problem), 200)
        raise CommandError(
            f"{source}, line {line + 1}: not valid YAML: {problem}.{_hint(content, line, _PASTED | _TAB)}"
        ) from None
    except json.JSONDecodeError as error:
        hint = _hint(content, error.lineno - 1, _PASTED)
        raise CommandError(f"{source}, line {error.lineno}: not valid JSON: {error.msg}.{hint}") from None
    except yaml.YAMLError as error:
        raise CommandError(f"{source} is not valid YAML: {str(error).splitlines()[0]}.") from None


def _hint(content: str, line: int, suspects: dict[str, str]) -> str:
    """What pasting leaves behind and the eye passes over. A parser may notice it two lines late."""
    first = max(0, line - 2)
    for number, text in enumerate(content.split("\n", line + 1)[first : line + 1], first + 1):
        for pattern, name in suspects.items():
            if re.search(pattern, text):
                return f" Line {number} has {name}."
    return ""


def _objects(document: Any, place: str) -> Iterator[Json]:
    if document is None:
        return
    if not isinstance(document, dict):
        raise CommandError(
            f"{place} is not a Kubernetes object: it must be a mapping with apiVersion and kind."
        )
    if "kind" not in document and "deploymenttemplate" in str(document.get("$schema")).lower():
        raise CommandError(f"{place} is an ARM template, and no manifest. Give it as --template NAME=FILE.")
    if lacking := [field for field in ("apiVersion", "kind") if not isinstance(document.get(field), str)]:
        raise CommandError(f"{place} has no {' and no '.join(lacking)}.")
    if not document["kind"].endswith("List"):
        if isinstance(document.get("items"), list):
            raise CommandError(f"{place} has items, so its kind must be List.")
        yield document
    elif isinstance(items := document.get("items") or [], list):
        for index, item in enumerate(items):
            yield from _objects(item, f"{place}, items[{index}]")
    else:
        raise CommandError(f"{place}: items must be a list of objects.")
