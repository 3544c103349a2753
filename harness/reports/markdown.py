"""The report as GitHub's Markdown, short enough for a job summary."""

import html
import re
from collections.abc import Sequence

from harness.reports import overview, summary
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.explanation import replay_command
from harness.reports.model import Report
from harness.reports.ownership import sealed
from harness.reports.terminal import GRID_LEGEND, grid_table, printable

# GitHub drops a job summary of over 1 MiB.
_CAUSES_SHOWN = 25
_LINES_SHOWN = 150
_LONGEST_TEXT = 600
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")


def render(report: Report, comparison: Comparison | None = None) -> str:
    colour = colour_beside(report, comparison)
    blocks = [f"# tf-crossarch: {colour.name}", f"**{text(overview.answer(report, comparison))}**"]
    blocks += [_list(colour.reasons), *_known_faults(report)]
    blocks += [f"## {overview.UNTESTED_HEADING}", _list(overview.untested(report))]
    blocks += ["## Results", f"{summary.totals(report)}."]
    if comparison:
        blocks += [f"**{text(comparison.headline)}**", *map(_section, comparison.sections)]
        if comparison.notes:
            blocks += ["## Notes on the comparison", _list(comparison.notes)]
    else:
        blocks += ["There is no baseline to compare with."]
    blocks += map(_section, summary.sections(report))
    if report.cells:
        writers, readers, *rows = grid_table(report)
        routes = [f"{w} to {r}" for w, r in zip(writers[1:], readers[1:], strict=True)]
        blocks += [
            "## By dtype",
            GRID_LEGEND,
        ]
        blocks += [table([["dtype", *routes], *rows])]
    blocks += ["## What ran", _list(summary.what_ran(report))]
    return sealed("\n\n".join(filter(None, blocks)) + "\n\n", "{}.")


def text(raw: str) -> str:
    """On one line, and with nothing in it that Markdown or HTML would act on."""
    line = _one_line(raw)
    line = line[:_LONGEST_TEXT] + ("..." if len(line) > _LONGEST_TEXT else "")
    return html.escape(_MARKUP.sub(r"\\\g<0>", line), quote=False)


def table(rows: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    lines = [f"| {' | '.join(map(text, row))} |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]])


def _one_line(raw: str) -> str:
    return " ".join(printable(raw).split())


def code(raw: str) -> str:
    fence, space = _fence_for(raw, 1), (" " if "`" in raw else "")
    return f"{fence}{space}{_one_line(raw)}{space}{fence}"


def block(raw: str, language: str = "") -> str:
    fence = _fence_for(raw, 3)
    return f"{fence}{language}\n{printable(raw).rstrip()}\n{fence}"


def _fence_for(raw: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", raw))])


def _list(lines: Sequence[str]) -> str:
    return _shortened([f"- {text(line)}" for line in lines], _LINES_SHOWN)


def _known_faults(report: Report) -> list[str]:
    blocks = []
    for part in overview.known_faults_by_harm(report):
        blocks += [f"### {part.heading}", _list([cause.title for cause in part.causes])]
    blocks = [f"## {overview.KNOWN_HEADING}", *blocks] if blocks else []
    if intended := [each.title for each in overview.intended_differences(report)]:
        blocks += [f"## {overview.INTENDED_HEADING}", _list(intended)]
    return blocks


def _section(section: summary.Section) -> str:
    return f"## {section.heading}\n\n{_causes(section.causes) or 'None.'}"


def _causes(causes: Sequence[summary.Cause]) -> str:
    def item(cause: summary.Cause) -> str:
        lines = [f"- **{text(cause.title)}**", f"  - {text(cause.extent)}"]
        if problem := cause.example.problem:
            expected, observed = problem.difference.expected, problem.difference.observed
            lines.append(f"  - Expected {text(expected)}, observed {text(observed)}")
        if again := replay_command(cause.example):
            lines.append(f"  - {code(again)}")
        return "\n".join(lines)

    return _shortened([item(cause) for cause in causes], _CAUSES_SHOWN)


def _shortened(items: Sequence[str], most: int) -> str:
    more = (
        [f"- and {len(items) - most:,} more, which the HTML report shows"]
        if len(items) > most
        else []
    )
    return "\n".join([*items[:most], *more])
