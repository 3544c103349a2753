"""What every rendering says about a report, worked out once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.judging.results import CellResult
from harness.reports.model import Report
from harness.values.cells import Verdict
from harness.values.dtypes import BY_NAME

K = TypeVar("K", bound=Hashable)
NO_DTYPE = "(none)"
_NAMES_SHOWN = 6


def grouped(
    cells: Iterable[CellResult], key: Callable[[CellResult], K]
) -> dict[K, list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def gravest(cells: Iterable[CellResult]) -> Verdict:
    return max((cell.verdict for cell in cells), key=lambda verdict: verdict.gravity)


def dtypes_in(cells: Iterable[CellResult]) -> list[str]:
    """In the order of the dtype table."""
    order = {name: position for position, name in enumerate(BY_NAME)}
    return sorted(
        {cell.dtype or NO_DTYPE for cell in cells}, key=lambda n: (order.get(n, len(order)), n)
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + f" and {more} more" * (more > 0)


@dataclass(frozen=True)
class Cause:
    """Cells that have one cause: a fault across 15 dtypes is one of these."""

    title: str
    cells: Sequence[CellResult]

    @property
    def extent(self) -> str:
        scenarios = sorted({cell.scenario for cell in self.cells})
        dtypes = [name for name in dtypes_in(self.cells) if name != NO_DTYPE]
        configurations = sorted({cell.configuration for cell in self.cells if cell.configuration})
        lists = (some_of(names) for names in (scenarios, dtypes, configurations) if names)
        return f"{counted(len(self.cells), 'cell')}: {'; '.join(lists)}"


def causes(cells: Iterable[CellResult], report: Report) -> list[Cause]:
    """The most widespread first."""

    def title(cell: CellResult) -> str:
        if cell.finding:
            facts = report.findings.get(cell.finding)
            return f"{cell.finding}: {facts.title}" if facts else cell.finding
        if cell.problem:
            control = cell.problem.control
            on_amd64_too = " (on amd64 too)" if control and control.outcome == "fails" else ""
            who = f"{cell.problem.endpoint} as {cell.problem.side}"
            return f"{who}: {cell.problem.difference.cause}{on_amd64_too}"
        return (cell.reason or cell.verdict).partition("\n")[0][:200]

    groups = grouped(cells, title).items()
    return sorted((Cause(*group) for group in groups), key=lambda c: (-len(c.cells), c.title))


def known_faults_met(report: Report) -> list[Cause]:
    """Unlike `causes`, this counts a cell under each known fault that showed in it."""
    return [
        Cause(f"{name}: {facts.title}", cells)
        for name, facts in report.findings.items()
        if (
            cells := [
                c
                for c in report.cells
                if name in c.known_faults or (c.verdict, c.finding) == (Verdict.KNOWN, name)
            ]
        )
    ]


def with_verdict(report: Report, verdict: Verdict) -> list[CellResult]:
    return [cell for cell in report.cells if cell.verdict is verdict]


def headline(report: Report) -> str:
    state = "GREEN" if report.is_green else "RED" if report.complete else "INCOMPLETE"
    counts = ", ".join(f"{report.counts[v]:,} {v}" for v in Verdict if report.counts[v])
    judged = (
        f"{counted(report.tensors_judged, 'tensor')} judged in {counted(len(report.cells), 'cell')}"
    )
    return f"{state}: {judged}" + f" ({counts})" * bool(counts)


def what_ran(report: Report) -> list[str]:
    lines = []
    for run in report.runs:
        shard = " shard {}/{},".format(*run.shard) * (run.shard != (1, 1))
        lines.append(
            f"run {run.configuration}:{shard} profile {run.profile}, seed {run.seed}, {run.started}"
        )
    for name, facts in sorted(report.endpoints.items()):
        build = "".join(f"; {key}: {value}" for key, value in facts.build.items())
        patched = f"; patched: {', '.join(facts.patched_files)}" * bool(facts.patched_files)
        memory = f"{facts.machine}, {facts.byteorder}-endian"
        lines.append(
            f"{name}: TensorFlow {facts.tensorflow} on {memory}, runner {facts.runner}{patched}{build}"
        )
    for patch in (patch for run in report.runs for patch in run.patches):
        lines += [
            f"patch {patch.name} ({patch.sha256[:12]}): {path}: taken by {', '.join(takers) or 'no subject'}"
            for path, takers in patch.taken_by.items()
        ]
    if any(run.inherits_ledger for run in report.runs):
        lines.append(
            "This is not a stock build. Its known faults are inherited from the ledger, and only "
            "where the wrong result is exactly the stock build's."
        )
    return list(dict.fromkeys(lines))
