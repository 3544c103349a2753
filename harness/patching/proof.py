"""Judges a patch from three runs of the same cells: before, after, and after on amd64 alone."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from harness.judging.results import CellResult
from harness.reports.model import PatchFacts, Report
from harness.reports.summary import causes, counted
from harness.values.cells import Verdict

_JUDGED = (Verdict.PASS, Verdict.KNOWN, Verdict.FIXED)


@dataclass(frozen=True)
class Mended:
    finding: str
    cells_before: int
    cells_after: int

    @property
    def state(self) -> str:
        return "partly fixed" if self.cells_after else "fixed"


@dataclass(frozen=True)
class Breakage:
    run: str
    cause: str
    extent: str
    example: str


@dataclass(frozen=True)
class Proof:
    format: int
    seed: int
    patches: Sequence[PatchFacts]
    counts: dict[str, dict[Verdict, int]]
    mended: Sequence[Mended]
    broken: Sequence[Breakage]
    unjudged: Sequence[str]
    """Why the runs do not settle the question, if they do not."""

    @property
    def conclusion(self) -> str:
        if self.broken:
            return "The patch breaks something."
        if self.unjudged:
            return "The patch could not be judged."
        if self.mended:
            return f"The patch mends {counted(len(self.mended), 'known fault')} and breaks nothing."
        return "The patch changes no result."


def prove(before: Report, after: Report, control: Report) -> Proof:
    earlier = {cell.id: cell for cell in before.cells}
    newly_bad = [cell for cell in after.cells if _is_worse(earlier.get(cell.id), cell)]
    bad_on_amd64 = [cell for cell in control.cells if cell.verdict is Verdict.FAIL]
    broken = [
        Breakage(run, cause.title, cause.extent, cause.cells[0].id)
        for run, report, cells in (("after", after, newly_bad), ("control", control, bad_on_amd64))
        for cause in causes(cells, report)
    ]
    runs = {"before": before, "after": after, "control": control}
    unjudged = [f"{name}: {gap}" for name, report in runs.items() for gap in report.gaps]
    unjudged += [
        f"{name}: {counted(report.counts[Verdict.ERROR], 'cell')} could not run."
        for name, report in runs.items()
        if report.counts[Verdict.ERROR]
    ]
    counts = {name: dict(report.counts) for name, report in runs.items()}
    return Proof(
        1, after.seed, after.runs[0].patches, counts, _mended(earlier, after), broken, unjudged
    )


def _is_worse(old: CellResult | None, new: CellResult) -> bool:
    if old is None or old.verdict is Verdict.ERROR:
        return new.verdict is Verdict.FAIL
    if old.verdict is Verdict.FAIL:
        return new.verdict is Verdict.FAIL and new.problem != old.problem
    if old.verdict is Verdict.UNSUPPORTED:
        return new.verdict in (Verdict.FAIL, Verdict.ERROR)
    return new.verdict not in _JUDGED or not set(new.known_faults) <= set(old.known_faults)


def _mended(earlier: dict[str, CellResult], after: Report) -> list[Mended]:
    showed = Counter(name for cell in earlier.values() for name in cell.known_faults)
    # A fault that gave way to a failure is not mended.
    gone = Counter(
        name
        for cell in after.cells
        if cell.verdict is Verdict.FIXED and cell.id in earlier
        for name in set(earlier[cell.id].known_faults) - set(cell.known_faults)
    )
    return [
        Mended(name, showed[name], showed[name] - count) for name, count in sorted(gone.items())
    ]
