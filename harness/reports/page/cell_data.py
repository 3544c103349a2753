"""The cells in the compact form from which the page's script draws the grids and the details."""

from typing import Any
from urllib.parse import quote

from harness.judging.results import CellResult, Problem
from harness.reports import summary
from harness.reports.comparison import Comparison
from harness.reports.explanation import control_in_words, replay_command
from harness.reports.model import Report
from harness.values.cells import Verdict

_ABSENT = "absent"


class CellData:
    def __init__(self, report: Report, comparison: Comparison | None) -> None:
        self._report = report
        self._changes = {
            cell.id: section.heading.lower()
            for section in (comparison.sections if comparison else ())
            for cause in section.causes
            for cell in cause.cells
        }
        present = {id(cell) for cell in report.cells}
        lost = (cell for cause in (comparison.lost if comparison else ()) for cell in cause.cells)
        self._cells = [*report.cells, *(cell for cell in lost if id(cell) not in present)]
        self._positions = {id(cell): position for position, cell in enumerate(self._cells)}

    def positions(self, cause: summary.Cause) -> str:
        """Of its cells in `document`, its example first."""
        cells = (cause.example, *cause.cells)
        return ",".join(dict.fromkeys(str(self._positions[id(cell)]) for cell in cells))

    def document(self) -> dict[str, Any]:
        """Each cell is a row of positions in `values`, since most values repeat."""
        values: dict[object, int] = {}
        records = [self._record(position, cell) for position, cell in enumerate(self._cells)]
        rows = [[values.setdefault(v, len(values)) for v in r.values()] for r in records]
        return {
            "fields": list(records[0]) if records else [],
            "rows": rows,
            "values": [_problem(v) if isinstance(v, Problem) else v for v in values],
            "dtypes": summary.dtypes_in(self._cells),
            "verdicts": [
                *(v for v in Verdict if v.is_red),
                _ABSENT,
                *(v for v in Verdict if not v.is_red),
            ],
        }

    def _record(self, position: int, result: CellResult) -> dict[str, object]:
        is_absent = position >= len(self._report.cells)
        has_cause = result.verdict is not Verdict.PASS and not is_absent
        return {
            "id": result.id,
            "scenario": result.scenario,
            "dtype": result.dtype or summary.NO_DTYPE,
            "direction": result.direction,
            "route": " to ".join(result.route),
            "configuration": result.configuration,
            "verdict": _ABSENT if is_absent else result.verdict,
            "change": self._changes.get(result.id),
            "cases": 0 if is_absent else result.cases,
            "test_file": result.test_file,
            "failed_cases": () if is_absent else result.failed_cases,
            "cause": summary.cause_of(result, self._report) if has_cause else None,
            "reason": f"The old report had it as: {result.verdict}" if is_absent else result.reason,
            "problem": None if is_absent else result.problem,
            "control": control_in_words(result),
            "again": replay_command(result),
            "link": result.replay and f"./{quote(result.replay, errors='replace')}",
        }


def _problem(problem: Problem) -> dict[str, object]:
    difference = problem.difference
    return {
        "what": f"wrong {difference.what} for {problem.case}",
        "who": f"the {problem.side}, {problem.endpoint}",
        "why": difference.cause,
        "expected": difference.expected,
        "observed": difference.observed,
        "rows": [vars(row) for row in difference.rows],
        "more": max(difference.elements_differing - len(difference.rows), 0),
    }
