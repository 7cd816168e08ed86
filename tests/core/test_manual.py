"""The manual against the code."""

import re
import runpy

import pytest
import yaml

from support.shared import ROOT
from tenant_operator.api.admission import check
from tenant_operator.core.reasons import Delay, Doubt, Failed, Missing

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    headings = re.findall(r"^#+ (.+)$", prose, re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_reason_that_stalls_and_every_alert_has_a_section():
    alerts = re.findall(r'RUNBOOK#([a-z-]+)"', (ROOT / "charts/tenant-operator/alerts.yaml").read_text())
    wanted = {reason.lower() for reason in (*Doubt, *Missing, *Failed)} | set(alerts)
    page = ROOT / "docs/troubleshooting.md"
    assert wanted <= anchors(page)
    assert all(f"`{reason}`" in page.read_text() for reason in Delay)


def test_the_architecture_pages_diagrams_are_those_of_the_code():
    diagrams = runpy.run_path(str(ROOT / "docs/development/diagrams.py"))
    assert diagrams["page"]() == diagrams["PAGE"].read_text(), "run: python docs/development/diagrams.py"


def test_the_readmes_tenant_is_admitted():
    (manifest,) = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "README.md").read_text())
    assert check(yaml.safe_load(manifest)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
