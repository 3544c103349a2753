"""What every rendering says about a report, worked out once."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from harness.judging.results import CellResult
from harness.probes.changes import FileCoverage
from harness.probes.places import Place
from harness.reports.colour import Colour
from harness.reports.model import Report
from harness.values.cells import Verdict
from harness.values.dtypes import BY_NAME

K = TypeVar("K", bound=Hashable)
NO_DTYPE = "no dtype"
_NAMES_SHOWN = 6


def grouped(
    cells: Iterable[CellResult], key: Callable[[CellResult], K]
) -> dict[K, list[CellResult]]:
    groups = defaultdict(list)
    for cell in cells:
        groups[key(cell)].append(cell)
    return dict(groups)


def most_severe(cells: Iterable[CellResult]) -> Verdict:
    return max((cell.verdict for cell in cells), key=lambda verdict: verdict.severity)


def dtypes_in(cells: Iterable[CellResult]) -> list[str]:
    """In the order of the dtype table."""
    order = {name: position for position, name in enumerate(BY_NAME)}
    return sorted(
        {cell.dtype or NO_DTYPE for cell in cells}, key=lambda n: (order.get(n, len(order)), n)
    )


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def some_of(names: Sequence[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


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
        topics = sorted({cell.topic for cell in self.cells} - {*scenarios})
        lists = (some_of(names) for names in (scenarios, topics, dtypes, configurations) if names)
        return f"{counted(len(self.cells), 'cell')}: {'; '.join(lists)}"

    @property
    def example(self) -> CellResult:
        """The cell to show first: one whose case is of this cause, with wrong bytes if any has."""

        def usefulness(cell: CellResult) -> tuple[bool, ...]:
            has_bytes = bool(cell.problem and cell.problem.difference.rows)
            return self.title.startswith(cell.finding or ""), has_bytes, bool(cell.replay)

        return max(self.cells, key=usefulness)


@dataclass(frozen=True)
class Section:
    heading: str
    causes: Sequence[Cause]


def cause_of(cell: CellResult, report: Report) -> str:
    if cell.finding:
        partly = " (in only some of its cases)" if cell.verdict is Verdict.FAIL else ""
        return finding_title(cell.finding, report) + partly
    if cell.problem:
        control = cell.problem.control
        on_amd64_too = " (on amd64 too)" if control and control.outcome == "fails" else ""
        who = f"{cell.problem.endpoint} as {cell.problem.side}"
        return f"{who}: {cell.problem.difference.cause}{on_amd64_too}"
    if cell.reason:
        return cell.reason.partition("\n")[0][:200]
    return f"{cell.verdict} in {cell.scenario}, with no cause on record"


def finding_title(name: str, report: Report) -> str:
    facts = report.findings.get(name)
    return f"{name}: {facts.title}" if facts else name


def by_title(titled: Iterable[tuple[str, CellResult]]) -> list[Cause]:
    """The most widespread first."""
    groups = defaultdict(list)
    for title, cell in titled:
        groups[title].append(cell)
    return sorted((Cause(*g) for g in groups.items()), key=lambda c: (-len(c.cells), c.title))


def causes(cells: Iterable[CellResult], report: Report) -> list[Cause]:
    return by_title((cause_of(cell, report), cell) for cell in cells)


def known_faults_in(cell: CellResult) -> set[str]:
    decisive = [cell.finding] if cell.finding and cell.verdict is Verdict.KNOWN else []
    return {*cell.known_faults, *decisive}


def sections(report: Report) -> list[Section]:
    """Everything but the passes and the known faults, from the most severe down."""

    def of(verdict: Verdict) -> list[Cause]:
        return causes(with_verdict(report, verdict), report)

    everything = [
        Section("Failures", of(Verdict.FAIL)),
        Section("Could not run", of(Verdict.ERROR)),
        Section("Known faults that no longer show (update the ledger)", of(Verdict.FIXED)),
        Section("Unsupported on any CPU", of(Verdict.UNSUPPORTED)),
    ]
    return [section for section in everything if section.causes]


def with_verdict(report: Report, verdict: Verdict) -> list[CellResult]:
    return [cell for cell in report.cells if cell.verdict is verdict]


def headline(report: Report, colour: Colour) -> str:
    return f"{colour.name}: {totals(report)}"


def totals(report: Report) -> str:
    tally = report.counts
    counts = ", ".join(f"{tally[v]:,} {v}" for v in Verdict if tally[v])
    tensors, cells = counted(report.tensors_compared, "tensor"), counted(len(report.cells), "cell")
    tests = f" and {counted(run, 'test case')} run" if (run := report.test_cases_run) else ""
    compared = f"{tensors} compared{tests} in {cells}"
    stopped = sum(cell.cases_stopped for cell in report.cells)
    beside = f"; {stopped:,} more ended in a refusal or a crash" if stopped else ""
    if set_aside := report.cases_set_aside:
        beside += f"; {counted(set_aside, 'case')} set aside"
    if report.other_tests:
        beside += f"; {counted(len(report.other_tests), 'other test')}"
    return compared + (f" ({counts})" if counts else "") + beside


def cells_by_op(cells: Iterable[CellResult]) -> dict[tuple[str, str], list[CellResult]]:
    """By subject and op, without those that run an op in a second way."""
    plain = (cell for cell in cells if cell.op and not cell.variant)
    return grouped(plain, lambda cell: (cell.reader.partition("-")[0], str(cell.op)))


def ops_without_values(report: Report) -> list[str]:
    """Each with one reason: a program's if it has one, since a sweep takes no op with state."""
    uncompared = (
        each for each in cells_by_op(report.cells).values() if not any(c.cases for c in each)
    )
    telling = (max(cells, key=lambda c: c.scenario.startswith("program_")) for cells in uncompared)
    return [
        f"{scenario}: {reason}: {' '.join(sorted(str(cell.op) for cell in group))}"
        for (scenario, reason), group in grouped(
            telling, lambda c: (c.scenario, cause_of(c, report))
        ).items()
    ]


def cases_set_aside(report: Report) -> list[str]:
    by_reason: dict[str, Counter[str]] = defaultdict(Counter)
    for cell in report.cells:
        for reason, count in cell.cases_set_aside.items():
            by_reason[reason][cell.topic] += count
    return [
        f"{counted(counts.total(), 'case')} set aside. {reason}: "
        + some_of([f"{name} ({count:,})" for name, count in counts.most_common()])
        for reason, counts in sorted(by_reason.items())
    ]


def places_in(report: Report) -> dict[str, list[Place]]:
    """By configuration. A place has run if it has in any shard."""
    found: dict[str, dict[str, Place]] = defaultdict(dict)
    for run in report.runs:
        for place in run.places:
            if place.ran or str(place) not in found[run.configuration]:
                found[run.configuration][str(place)] = place
    return {configuration: [*places.values()] for configuration, places in found.items()}


def places_counted(configuration: str, places: Sequence[Place]) -> str:
    ran, unexplained = sum(p.ran for p in places), [str(p) for p in places if p.is_unexplained]
    return (
        f"{configuration}: {ran} of {len(places)} places that branch on byte order ran on s390x, "
        f"and {len(places) - ran - len(unexplained)} are out of reach"
        + (f". No scenario reached {', '.join(unexplained)}" if unexplained else "")
    )


def reach(report: Report) -> list[str]:
    """How much of TensorFlow it got to."""
    places = itertools.starmap(places_counted, places_in(report).items())
    return [*ops_without_values(report), *cases_set_aside(report), *places]


def what_ran(report: Report) -> list[str]:
    lines = [
        f"run {run.name}: profile {run.profile}, seed {run.seed}"
        + (f" of Hypothesis {run.hypothesis}" if run.hypothesis else "")
        + (f", from the night's seed {run.night_seed}" if run.night_seed is not None else "")
        + f", {run.started}"
        for run in report.runs
    ] or [f"seed {report.seed}"]
    for name, facts in sorted(report.endpoints.items()):
        build = "".join(f"; {key}: {value}" for key, value in facts.build.items())
        patched = f"; patched: {', '.join(facts.patched_files)}" if facts.patched_files else ""
        memory = f"{facts.machine}, {facts.byteorder}-endian"
        lines.append(
            f"{name}: TensorFlow {facts.tensorflow} on {memory}, runner {facts.runner}"
            f"{patched}{build}"
        )
    return list(dict.fromkeys(lines + changes_to_the_build(report) + reach(report)))


def as_ranges(lines: Sequence[int]) -> str:
    runs = itertools.groupby(enumerate(lines), lambda pair: pair[1] - pair[0])
    spans = ([line for _, line in run] for _, run in runs)
    return ", ".join(f"{span[0]}" + (f"-{span[-1]}" if len(span) > 1 else "") for span in spans)


def lines_run(file: FileCoverage) -> str:
    ran = f"{file.count_run} of {counted(len(file.executable), 'changed executable line')} ran"
    return f"{file.path}: {ran}" + (f"; not {as_ranges(file.not_run)}" if file.not_run else "")


def changes_to_the_build(report: Report) -> list[str]:
    lines = []
    for patch in (patch for run in report.runs for patch in run.patches):
        lines += [
            f"patch {patch.name} ({patch.sha256[:12]}): {path}: "
            f"taken by {', '.join(takers) or 'no subject'}"
            for path, takers in patch.taken_by.items()
        ]
    lines += [lines_run(file) for run in report.runs for file in run.coverage]
    if any(run.inherits_ledger for run in report.runs):
        lines.append(
            "This is not a stock build. Its known faults are inherited from the ledger, and only "
            "where the wrong result is exactly the stock build's."
        )
    return list(dict.fromkeys(lines))
