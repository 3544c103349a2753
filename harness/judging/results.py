"""What became of one cell."""

from dataclasses import dataclass, fields
from typing import Literal

from harness.judging.diagnosis import Difference
from harness.values.cells import Cell, Side, Verdict


@dataclass(frozen=True, kw_only=True)
class Control:
    """The same case, run amd64 to amd64 on the same subjects."""

    outcome: Literal["passes", "fails", "not run"]
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The smallest case found that shows a failure or a known fault."""

    side: Side
    endpoint: str
    case: str
    difference: Difference
    control: Control | None = None


@dataclass(frozen=True, kw_only=True)
class CellResult:
    id: str
    scenario: str
    dtype: str | None
    encoding: str | None
    placement: str | None
    variant: str | None = None
    writer: str
    reader: str
    cases: int
    """How many tensors were really judged."""
    verdict: Verdict
    finding: str | None = None
    replay: str | None = None
    known_faults: tuple[str, ...] = ()
    """Every ledger entry that showed here; `finding` is the one that decided the verdict."""
    reason: str | None = None
    problem: Problem | None = None
    configuration: str | None = None
    """Set in a report that joins runs on different versions or runners."""

    @property
    def cell(self) -> Cell:
        axes = {field.name: getattr(self, field.name) for field in fields(Cell)}
        ends = {side: axes[side].partition("@")[0] for side in ("writer", "reader")}
        return Cell(**(axes | ends))
