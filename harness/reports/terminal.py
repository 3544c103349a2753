"""The report as plain text. It ends with a grid of dtypes by direction."""

import re

from harness.judging.results import CellResult
from harness.reports import summary
from harness.reports.explanation import columns
from harness.reports.model import Report
from harness.values.cells import Verdict

_HEADINGS = {
    Verdict.UNSUPPORTED: "Unsupported on any CPU",
    Verdict.FIXED: "Known faults that no longer show (update the ledger)",
    Verdict.ERROR: "Could not run",
    Verdict.FAIL: "Failures",
}


def render(report: Report) -> str:
    sections = [
        summary.what_ran(report),
        section("Known faults met", summary.known_faults_met(report)),
    ]
    for verdict, heading in _HEADINGS.items():
        sections.append(
            section(heading, summary.causes(summary.with_verdict(report, verdict), report))
        )
    sections += [[summary.headline(report), *report.gaps], grid(report)]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def section(heading: str, causes: list[summary.Cause]) -> list[str]:
    lines = [line for cause in causes for line in (f"  {cause.title}", f"      {cause.extent}")]
    return [f"{heading}:", *lines] if causes else []


def printable(text: str) -> str:
    """Text from a file or a worker must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def grid(report: Report) -> list[str]:
    table = grid_table(report)
    return (
        [*columns(table), "Each entry is the gravest verdict, and the tensors judged."]
        if report.cells
        else []
    )


def grid_table(report: Report) -> list[list[str]]:
    """The first two rows name each column's writer and reader."""

    def route(result: CellResult) -> tuple[str, str]:
        return result.cell.writer, result.cell.reader

    cells = summary.grouped(report.cells, lambda c: (c.dtype or summary.NO_DTYPE, route(c)))
    routes = sorted(
        {key[1] for key in cells}, key=lambda pair: ["s390x" in name for name in pair] + [*pair]
    )

    def entry(results: list[CellResult] | None) -> str:
        if not results:
            return "-"
        verdict = summary.gravest(results)
        word = (
            verdict.upper()
            if verdict.is_red
            else "n/a"
            if verdict is Verdict.UNSUPPORTED
            else verdict
        )
        return f"{word} {sum(result.cases for result in results)}"

    header = [["writer", *(w for w, _ in routes)], ["reader", *(r for _, r in routes)]]
    rows = [
        [d, *(entry(cells.get((d, pair))) for pair in routes)]
        for d in summary.dtypes_in(report.cells)
    ]
    return header + rows
