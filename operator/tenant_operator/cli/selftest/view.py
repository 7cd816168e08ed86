"""A run's report, for a person."""

from collections import Counter
from datetime import timedelta

from tenant_operator.cli.output import BAD, GOOD, QUIET, WARN, hanging, paragraph, show, span, text
from tenant_operator.cli.selftest.assumptions import Assumption
from tenant_operator.cli.selftest.report import Report, Result

_STYLES = {Result.HELD: GOOD, Result.BROKEN: BAD, Result.NOT_TESTED: WARN}


def show_steps(report: Report) -> None:
    for step in report.steps:
        label = text(f"{'failed' if step.failure else 'done':<10}", BAD if step.failure else GOOD)
        show(hanging(label, text(f"{step.name}, in {span(timedelta(seconds=step.seconds))}")))
        if step.failure:
            show(paragraph(step.failure, 11))


def show_findings(report: Report) -> None:
    for each in Assumption:
        result, evidence, was_due = report.finding(each)
        label = text(f"{result:<10}", _STYLES[result] if was_due else QUIET)
        show(hanging(label, text(f"{each.id}: {each.statement}")), paragraph(evidence, 11, QUIET))
        lead = "So:" if result is Result.BROKEN else "If it were broken:"
        show(paragraph(f"{lead} {each.consequence}", 11, BAD if result is Result.BROKEN else QUIET))


def show_verdict(report: Report) -> None:
    totals = Counter(report.finding(each).result for each in Assumption)
    counted = ", ".join(f"{totals[result]} {result}" for result in Result)
    ending = "passed" if report.passed else "was interrupted" if report.interrupted else "did not pass"
    show(text(f"The test {ending}: {counted}.", GOOD if report.passed else BAD))
    if broken := [each.id for each in Assumption if report.finding(each).result is Result.BROKEN]:
        show(text(f"Broken: {', '.join(broken)}.", BAD))


def show_leftovers(report: Report, command: str) -> None:
    if report.left is None:
        show(text("Azure could not be asked what is left.", WARN))
    elif report.left:
        show(text("These are left in Azure, and some may be billed:", WARN), *(f"  {e}" for e in report.left))
    elif report.interrupted:
        show("Azure shows nothing of this run, but a write that was on its way can still arrive.")
    else:
        show("Nothing of this run is left in Azure.")
        return
    show("To remove all that is left:", text(f"  {command}", "bold"))
