"""The colour of a run. The exit status and every rendering take it from here."""

from dataclasses import dataclass
from typing import Literal

from harness.errors import CouldNotRunError
from harness.reports.model import Report
from harness.values.cells import Verdict

_FINDINGS = 1


@dataclass(frozen=True)
class Colour:
    name: Literal["GREEN", "RED", "INCOMPLETE"]
    exit_status: int
    reasons: tuple[str, ...] = ()
    """Whatever keeps it from being green, beside the verdicts of its cells."""

    @property
    def is_green(self) -> bool:
        return self.name == "GREEN"


def colour_of(report: Report, regressed: bool = False) -> Colour:
    counts = report.counts
    has_run = any(cell.has_run for cell in report.cells) if report.cells else report.other_tests
    reasons = [*report.gaps, *(f"{t.id} failed: {t.failure}" for t in report.failed_tests)]
    if regressed:
        reasons.append("It is worse than its baseline.")
    if report.complete and not has_run and not any(verdict.is_red for verdict in counts):
        reasons.append("Nothing was compared.")

    has_findings = counts[Verdict.FAIL] or counts[Verdict.FIXED] or report.failed_tests or regressed
    status = _FINDINGS if has_findings else CouldNotRunError.exit_code
    if not report.complete:
        return Colour("INCOMPLETE", status, tuple(reasons))
    if has_findings or counts[Verdict.ERROR] or not has_run:
        return Colour("RED", status, tuple(reasons))
    return Colour("GREEN", 0)
