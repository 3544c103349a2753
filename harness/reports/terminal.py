"""The report as plain text. It ends with a grid of dtypes by direction."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.judging.results import CellResult
from harness.reports import overview, summary
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.explanation import columns, replay_command
from harness.reports.model import Report
from harness.values.cells import Verdict

GRID_LEGEND = "Each entry is the worst verdict of its cells (and the tensors or test cases judged)."
_CELLS_NAMED = 3


def render(report: Report, comparison: Comparison | None = None) -> str:
    """After the overview the most severe comes last, where a terminal leaves it in view."""
    colour = colour_beside(report, comparison)
    return _paragraphs(
        [overview.answer(report, comparison)],
        _known_faults(report),
        _headed(overview.UNTESTED_HEADING, overview.untested(report)),
        _headed("What ran", summary.what_ran(report)),
        *(section(part.heading, part.causes) for part in reversed(summary.sections(report))),
        [summary.headline(report, colour), *colour.reasons],
        grid(report),
    )


def render_comparison(comparison: Comparison, folder: Path) -> str:
    """`folder` holds the new report."""

    def details(cause: summary.Cause) -> list[str]:
        example = cause.example
        others = [cell for cell in cause.cells if cell is not example]
        names = [cell.id for cell in [example, *others][:_CELLS_NAMED]]
        again = replay_command(example, folder)
        return [
            cause.extent,
            *names,
            *(["..."] if len(cause.cells) > len(names) else []),
            *filter(None, [again]),
        ]

    return _paragraphs(
        *(section(part.heading, part.causes, details) for part in comparison.sections),
        comparison.notes,
        [comparison.headline],
    )


def _known_faults(report: Report) -> list[str]:
    lines = []
    for part in overview.known_faults_by_harm(report):
        lines += _headed(f"{part.heading} ({len(part.causes)})", [c.title for c in part.causes])
    intended = [each.title for each in overview.intended_differences(report)]
    return [*_headed(overview.KNOWN_HEADING, lines), *_headed(overview.INTENDED_HEADING, intended)]


def _headed(heading: str, lines: Sequence[str]) -> list[str]:
    return [f"{heading}:", *(f"  {line}" for line in lines)] if lines else []


def _paragraphs(*paragraphs: Sequence[str]) -> str:
    return printable("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


def section(
    heading: str,
    causes: Sequence[summary.Cause],
    details: Callable[[summary.Cause], list[str]] = lambda cause: [cause.extent],
) -> list[str]:
    lines = []
    for cause in causes:
        lines += [cause.title, *(f"    {line}" for line in details(cause))]
    return _headed(heading, lines)


def printable(text: str) -> str:
    """Text from a file or a worker must not be able to steer the terminal."""
    return re.sub(
        r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", lambda m: ascii(m[0])[1:-1], text
    )


def grid(report: Report) -> list[str]:
    table = grid_table(report)
    return (
        [
            *columns(table),
            GRID_LEGEND,
        ]
        if report.cells
        else []
    )


def grid_table(report: Report) -> list[list[str]]:
    """The first two rows name each column's writer and reader."""

    cells = summary.grouped(report.cells, lambda c: (c.dtype or summary.NO_DTYPE, c.route))
    routes = sorted(
        {key[1] for key in cells}, key=lambda pair: ["s390x" in name for name in pair] + [*pair]
    )

    def entry(results: list[CellResult] | None) -> str:
        if not results:
            return "-"
        verdict = summary.most_severe(results)
        word = (
            verdict.upper()
            if verdict.is_red
            else "n/a"
            if verdict is Verdict.UNSUPPORTED
            else verdict
        )
        return f"{word} ({sum(result.cases for result in results)})"

    header = [["writer", *(w for w, _ in routes)], ["reader", *(r for _, r in routes)]]
    rows = [
        [d, *(entry(cells.get((d, pair))) for pair in routes)]
        for d in summary.dtypes_in(report.cells)
    ]
    return header + rows
