"""One cell's result in words: what differed, who did it, why probably, how to see it again."""

import shlex
import textwrap
from collections.abc import Sequence
from pathlib import Path

from harness.judging.diagnosis import Difference
from harness.judging.results import CellResult
from harness.values.architectures import AMD64


def explain(result: CellResult, again: str | None = None) -> str:
    lines = []
    if problem := result.problem:
        difference = problem.difference
        lines += [f"What:    wrong {difference.what} for {problem.case}"]
        lines += textwrap.indent("\n".join(side_by_side(difference)), " " * 9).splitlines()
        if others := [name for name in result.failed_cases if name != problem.case]:
            lines += [f"Also:    {', '.join(others)}"]
        lines += [f"Who:     the {problem.side}, {problem.endpoint}"]
        lines += [f"Why:     {difference.cause}"]
        if control := control_in_words(result):
            lines += [f"Control: {control}"]
    if result.reason:
        lines += [f"Note:    {result.reason}" if problem else result.reason]
    if again:
        lines += [f"Again:   {again}"]
    return "\n".join(lines)


def replay_command(result: CellResult, folder: Path = Path()) -> str | None:
    """`folder` holds the report."""
    if not result.replay:
        return None
    path = str(folder / result.replay)
    return shlex.join(["tf-crossarch", "replay", f"./{path}" if path.startswith("-") else path])


def control_in_words(result: CellResult) -> str | None:
    if not result.problem or not (control := result.problem.control):
        return None
    if control.outcome == "not run":
        return f"Not run: {control.reason}"
    if control.outcome == "fails":
        return "The same case fails amd64 to amd64 too: this is NOT a byte-order fault."
    if result.problem.endpoint.endswith(AMD64.name):
        cause = "reading the other order"
    else:
        cause = (
            "byte order, or how s390x computes" if result.op or result.test_file else "byte order"
        )
    return f"The same case passes amd64 to amd64, so this is about {cause}."


def side_by_side(difference: Difference) -> list[str]:
    if not difference.rows:
        return [f"expected {difference.expected}", f"observed {difference.observed}"]
    table = [("element", "expected", "", "observed", "")]
    table += [
        (str(row.index), row.expected_hex, row.expected_value, row.observed_hex, row.observed_value)
        for row in difference.rows
    ]
    more = difference.elements_differing - len(difference.rows)
    return columns(table) + ([f"and {more} more"] if more else [])


def columns(table: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
