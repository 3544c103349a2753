"""Each of a series of reports, reduced to what a plot needs."""

from dataclasses import dataclass
from typing import Literal

from harness.reports.model import Report
from harness.values.cells import Verdict

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Point:
    started: str
    complete: bool
    cells: int
    red: int
    known: int

    @classmethod
    def of(cls, report: Report) -> "Point":
        counts = report.counts
        return cls(
            started=min((run.started for run in report.runs), default=""),
            complete=report.complete,
            cells=len(report.cells),
            red=sum(count for verdict, count in counts.items() if verdict.is_red),
            known=counts[Verdict.KNOWN],
        )


@dataclass(frozen=True, kw_only=True)
class Trend:
    """What one night hands to the next, so that old reports need not be kept."""

    format: Literal[1] = 1
    points: tuple[Point, ...]
