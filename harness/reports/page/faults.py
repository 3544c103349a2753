"""The page's table of the known faults that a report met."""

import shlex
from dataclasses import dataclass

from harness.reports.model import FindingFacts, Report
from harness.reports.summary import known_faults_in


@dataclass(frozen=True)
class FaultRow:
    id: str
    facts: FindingFacts
    smallest_input: str

    @property
    def command(self) -> str:
        return shlex.join(["tf-crossarch", "explain", self.id, "-o", self.id])


def fault_rows(report: Report) -> list[FaultRow]:
    rows = []
    for name, facts in report.findings.items():
        if cells := [cell for cell in report.cells if name in known_faults_in(cell)]:
            # A cell keeps the case of only the fault that decided its verdict.
            cases = (cell.problem.case for cell in cells if cell.problem and cell.finding == name)
            rows.append(FaultRow(name, facts, min(cases, key=len, default="not on record")))
    return rows
