"""What a proof says of the tests that its patch changes or adds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.cpp.upstream.files import is_test_file
from harness.judging.results import CellResult
from harness.reports.model import Report

TESTS_ALONE = "tests-alone"
"""The run with only the patch's changes to tests."""


@dataclass(frozen=True)
class ChangedTest:
    path: str
    with_the_patch: str
    without_the_rest: str
    regression_cases: Sequence[str]
    """Those that fail without the rest of the patch, and pass with it."""


def tests_changed(after: Report) -> list[str]:
    return sorted({p for patch in after.runs[0].patches for p in patch.taken_by if is_test_file(p)})


def changed_tests(runs: Mapping[str, Report]) -> list[ChangedTest]:
    found = []
    for path in tests_changed(runs["after"]):
        after, alone = (_cell_of(runs.get(name), path) for name in ("after", TESTS_ALONE))
        cases = alone.newly_failing(after) if alone else []
        without = _in_words(alone)
        if alone and alone.cases and not cases:
            without = "No more cases fail, so it would not catch the fault's return"
        found.append(ChangedTest(path, _in_words(after), without, cases))
    return found


def _cell_of(report: Report | None, path: str) -> CellResult | None:
    return next((cell for cell in report.cells if cell.test_file == path), None) if report else None


def _in_words(cell: CellResult | None) -> str:
    if cell is None:
        return "Not run"
    if cell.failed_cases:
        return f"Fails in {', '.join(cell.failed_cases)}"
    return f"None of {cell.cases:,} cases fails" if cell.cases else str(cell.reason)
