"""The report as JUnit XML: a suite for each scenario, and a test case for each cell."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from harness.judging.results import CellResult
from harness.reports import summary
from harness.reports.colour import Colour
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.explanation import explain, replay_command
from harness.reports.model import Report
from harness.reports.terminal import printable
from harness.values.cells import Verdict

_TAGS = {
    Verdict.FAIL: "failure",
    Verdict.FIXED: "failure",
    Verdict.ERROR: "error",
    Verdict.UNSUPPORTED: "skipped",
}
_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: Report, comparison: Comparison | None = None) -> str:
    root = Element("testsuites", name="tf-crossarch")
    for scenario, cells in summary.grouped(report.cells, lambda cell: cell.scenario).items():
        suite = SubElement(root, "testsuite", name=scenario)
        suite.extend([_test_case(cell, report) for cell in cells])
    root.append(_about_the_run(report, colour_beside(report, comparison)))
    for group in (root, *root):
        for total, tag in _TOTALS.items():
            group.set(total, str(sum(1 for _ in group.iter(tag))))
    # XML has no way to spell most control characters.
    return printable(ElementTree.tostring(root, encoding="unicode")) + "\n"


def _test_case(cell: CellResult, report: Report) -> Element:
    case = Element("testcase", classname=cell.scenario, name=cell.id)
    if cell.verdict is not Verdict.PASS:
        cause, text = summary.cause_of(cell, report), explain(cell, replay_command(cell))
        if cell.verdict in _TAGS:
            SubElement(case, _TAGS[cell.verdict], message=cause, type=cell.verdict).text = text
        else:
            facts = report.findings.get(cell.finding or "")
            kind = "Intended difference" if facts and facts.intended else "Known fault"
            SubElement(case, "system-out").text = f"{kind} {cause}\n{text}"
    return case


def _about_the_run(report: Report, colour: Colour) -> Element:
    """JUnit has no notion of a run cut short or of a baseline, so those are an error of its own."""
    suite = Element("testsuite", name="run")
    for test in report.other_tests:
        case = SubElement(suite, "testcase", classname="other tests", name=test.id)
        if test.failure is not None:
            SubElement(case, "failure", message=test.failure)
    if not report.complete or len(colour.reasons) > len(report.failed_tests):
        case = SubElement(suite, "testcase", classname="run", name="the run is complete")
        message = colour.reasons[-1] if report.complete else "the report is incomplete"
        SubElement(case, "error", message=message).text = "\n".join(colour.reasons)
    SubElement(suite, "system-out").text = "\n".join(summary.what_ran(report))
    return suite
