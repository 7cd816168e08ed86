"""Writes the manual's list. Run `python -m tenant_operator.cli.selftest.page` in a checkout."""

from pathlib import Path

from tenant_operator.cli.selftest.assumptions import Assumption, Needs

PAGE = Path("docs/selftest.md")
_MARKER = f"<!-- Below this line: written by `python -m {__package__}.page` from assumptions.py. -->"
_HEADINGS = {
    Needs.NOTHING: "Tested at no cost",
    Needs.ENVIRONMENT: "Tested in the environment",
    Needs.DAYS: "Not tested, since that takes days or more",
    Needs.A_SETUP: "Not tested, since that takes a cell or an extension of your own",
}


def with_the_list(page: str) -> str:
    lines = [page.partition(_MARKER)[0] + _MARKER]
    for needs, heading in _HEADINGS.items():
        lines += ["", f"### {heading}", "", "| Name | Assumption | If it is broken |", "|---|---|---|"]
        lines += (f"| `{e.id}` | {e.statement} | {e.consequence} |" for e in Assumption if e.needs is needs)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(with_the_list(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
