"""What every rendering begins with: is anything new wrong, what is known, what was not tested."""

import itertools
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.errors import Lack
from harness.judging.ledger import Harm
from harness.judging.results import CellResult
from harness.reports import summary
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.model import FindingFacts, Report
from harness.reports.summary import Cause, Section, counted, with_verdict
from harness.subjects import SUBJECTS
from harness.subjects.full import REFERENCE
from harness.values.cells import Verdict

KNOWN_HEADING = "Known faults, the most harmful first"
INTENDED_HEADING = "Differences that TensorFlow intends"
UNTESTED_HEADING = "Not tested"
_HARM_HEADINGS: dict[Harm | None, str] = {
    Harm.CORRUPTION: "Memory corruption",
    Harm.WRONG_VALUES: "Silently wrong values",
    Harm.CRASH: "Crashes",
    Harm.REFUSAL: "Refusals",
    None: "Harm not on record",
}


def answer(report: Report, comparison: Comparison | None = None) -> str:
    """One sentence."""
    failing = summary.causes(with_verdict(report, Verdict.FAIL), report)
    if new := comparison.new if comparison else failing:
        cells = counted(sum(len(cause.cells) for cause in new), "cell")
        others = f", and {counted(len(new) - 1, 'other cause')}" if new[1:] else ""
        return f"Something new is wrong in {cells}: {new[0].title.rstrip('.')}{others}."
    if failing:
        return f"Nothing is new since the baseline, but this still fails: {failing[0].title}."
    if failed := report.failed_tests:
        return f"Something is wrong: {counted(len(failed), 'test')} failed, such as {failed[0].id}."
    if doubt := _doubt(report, comparison):
        return f"It is not known whether anything new is wrong: {doubt}."
    ran = counted(sum(cell.has_run for cell in report.cells), "cell")
    ran = ran if report.cells else counted(len(report.other_tests), "test")
    if gone := {cell.finding for cell in with_verdict(report, Verdict.FIXED)}:
        return f"Nothing new is wrong, but the ledger has {counted(len(gone), 'fault')} now gone."
    return f"Nothing new is wrong in the {ran} that ran."


def _doubt(report: Report, comparison: Comparison | None) -> str | None:
    if errors := report.counts[Verdict.ERROR]:
        return f"{counted(errors, 'cell')} could not run"
    if not report.complete:
        return "the run is incomplete"
    if comparison and (lost := sum(len(cause.cells) for cause in comparison.lost)):
        return f"it lacks {counted(lost, 'cell')} that the baseline ran"
    is_explained = report.counts[Verdict.FIXED] or colour_beside(report, comparison).is_green
    return None if is_explained else "nothing was compared"


@dataclass(frozen=True)
class KnownFault(Cause):
    id: str
    facts: FindingFacts | None

    @property
    def smallest_input(self) -> str:
        # A cell keeps the case of only the fault that decided its verdict.
        cases = (c.problem.case for c in self.cells if c.problem and c.finding == self.id)
        return min(cases, key=len, default="not on record")

    @property
    def command(self) -> str:
        return shlex.join(["tf-crossarch", "explain", self.id, "-o", self.id])


def known_faults_by_harm(report: Report) -> list[Section]:
    """Each once. Those of one harm are in the ledger's order, which is that of importance."""
    groups: dict[Harm | None, list[Cause]] = {harm: [] for harm in _HARM_HEADINGS}
    for fault in _entries_met(report):
        if not (fault.facts and fault.facts.intended):
            groups[fault.facts.harm if fault.facts else None].append(fault)
    return [Section(_HARM_HEADINGS[harm], faults) for harm, faults in groups.items() if faults]


def intended_differences(report: Report) -> list[KnownFault]:
    return [each for each in _entries_met(report) if each.facts and each.facts.intended]


def _entries_met(report: Report) -> Iterator[KnownFault]:
    met: dict[str, list[CellResult]] = {name: [] for name in report.findings}
    for cell in report.cells:
        for name in sorted(summary.known_faults_in(cell)):
            met.setdefault(name, []).append(cell)
    for name in filter(met.get, met):
        title = summary.finding_title(name, report)
        yield KnownFault(title, met[name], name, report.findings.get(name))


@dataclass(frozen=True)
class OpCount:
    whose: str
    compared: int
    """Those that gave values."""
    total: int | None

    def __str__(self) -> str:
        if not self.compared:
            return f"{self.whose}'s ops: none was compared"
        if self.total is None:
            return f"{self.whose}'s ops: all but {self.compared:,}, of a total not on record"
        left = f"{self.total - self.compared:,} of {self.total:,}"
        return f"{self.whose}'s ops: {left}, since {self.compared:,} were compared"


def op_counts(report: Report) -> dict[OpCount, list[str]]:
    """Each with the configurations that it is true of."""
    counts = defaultdict(list)
    for configuration, cells in _by_configuration(report).items():
        runs = [run for run in report.runs if run.configuration == configuration]
        for name, subject in sorted(SUBJECTS.items()):
            if subject.owner_of_ops:
                ops = (each for (own, _), each in summary.cells_by_op(cells).items() if own == name)
                compared = sum(any(cell.cases for cell in each) for each in ops)
                total = next((run.op_totals[name] for run in runs if name in run.op_totals), None)
                count = OpCount(subject.owner_of_ops, compared, total)
                counts[count].append(configuration)
    return counts


def untested(report: Report) -> list[str]:
    remarks = (remark for run in report.runs for remark in run.remarks)
    parts = (left(report) for left in (_cells_left, _ops_left, _tests_left, _parts_left))
    return list(dict.fromkeys(itertools.chain(*parts, remarks)))


def _by_configuration(report: Report) -> dict[str, list[CellResult]]:
    only = report.configuration
    return summary.grouped(report.cells, lambda cell: cell.configuration or only) or {only: []}


def _ops_left(report: Report) -> Iterator[str]:
    everywhere = len(_by_configuration(report))
    for count, configurations in op_counts(report).items():
        yield str(count) + _only_in(configurations, everywhere)


def _tests_left(report: Report) -> Iterator[str]:
    by_configuration = _by_configuration(report)
    for configuration, cells in by_configuration.items():
        runs = (run for run in report.runs if run.configuration == configuration)
        ran = len({cell.test_file for cell in cells if cell.test_file and cell.cases})
        total = max([ran, *(run.test_file_total for run in runs)])
        left = f"{total - ran:,} of {total:,}, since {ran:,} ran" if ran else "none ran"
        lacks = Counter(cell.lack for cell in cells if cell.test_file and cell.lack)
        left += "".join(f"; {lack}: {lacks[lack]:,}" for lack in Lack if lacks[lack])
        yield f"TensorFlow's own test files: {left}" + _only_in(
            [configuration], len(by_configuration)
        )


def _cells_left(report: Report) -> Iterator[str]:
    by_configuration = _by_configuration(report)
    for configuration, cells in by_configuration.items():
        runs = [run for run in report.runs if run.configuration == configuration]
        if (total := max((run.cell_total for run in runs), default=0)) > len(cells):
            yield (
                f"Cells of the {runs[0].profile} profile: {total - len(cells):,} of {total:,}"
                + _only_in([configuration], len(by_configuration))
            )
    if idle := sum(not cell.has_run for cell in report.cells):
        yield f"Cells that are unsupported or compared nothing: {idle:,} of {len(report.cells):,}"
    if set_aside := report.cases_set_aside:
        yield f"Cases that were set aside, since they would prove nothing: {set_aside:,}"


def _parts_left(report: Report) -> Iterator[str]:
    on_s390x = {
        name.partition("-")[0]: facts
        for name, facts in report.endpoints.items()
        if facts.byteorder == "big"
    }
    if not on_s390x:
        yield "Anything on a big-endian CPU"
    elif REFERENCE not in on_s390x:
        parts = [SUBJECTS[name].about if name in SUBJECTS else name for name in sorted(on_s390x)]
        yield f"A whole TensorFlow on s390x. There it was only: {'; '.join(parts)}"
    if any("qemu" in facts.build for facts in on_s390x.values()):
        yield "A real IBM Z: the CPU was QEMU's model of one"


def _only_in(configurations: Sequence[str], everywhere: int) -> str:
    return f" ({', '.join(configurations)})" if len(configurations) < everywhere else ""
