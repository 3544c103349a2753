"""Judges a patch from runs of the same cells: before, after, and after on amd64 alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.errors import CouldNotRunError
from harness.judging.results import CellResult
from harness.patches.applying import is_a_test
from harness.probes.changes import FileCoverage
from harness.proving.upstream_results import TESTS_ALONE, ChangedTest, changed_tests, tests_changed
from harness.reports.model import PatchFacts, Report
from harness.reports.summary import Cause, causes, counted
from harness.values.cells import Verdict

_HAS_RESULT = (Verdict.PASS, Verdict.KNOWN, Verdict.FIXED)
_CODE = (".c", ".cc", ".h", ".inc", ".proto", ".py")
# Each run with the patch, and the run of the same cells without it.
BASELINES = {"after": "before", "control": "control-before"}


@dataclass(frozen=True)
class Cells:
    extent: str
    ids: Sequence[str]

    @classmethod
    def of(cls, cells: Sequence[CellResult]) -> "Cells":
        routes = sorted({" to ".join(cell.route) for cell in cells})
        extent = f"{Cause('', cells).extent}; {', '.join(routes)}" if cells else "none"
        return cls(extent, sorted(cell.id for cell in cells))


@dataclass(frozen=True)
class FixedFault:
    finding: str
    cells_before: int
    cells_after: int
    mended: Cells
    remaining: Cells
    in_fewer_cases: Sequence[str]
    """The remaining cells in which only some cases still show it."""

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
class BrokenCase:
    """Of one of TensorFlow's own tests."""

    run: str
    test_file: str
    case: str


@dataclass(frozen=True)
class FileEffect:
    path: str
    has_run: bool
    """Whether any cell or test ran one of its changed lines."""
    mends: Sequence[str] | None
    """The known faults that are no longer mended without it. None if the rest then cannot run."""


@dataclass(frozen=True, kw_only=True)
class Proof:
    format: int = 1
    seed: int
    selection: str
    """The arguments that chose the cells."""
    profile: str
    cc: str | None
    patches: Sequence[PatchFacts]
    coverage: Sequence[FileCoverage]
    counts: dict[str, dict[Verdict, int]]
    mended: Sequence[FixedFault]
    """The known faults that it fixes. Programs read these names in the JSON, so they stay."""
    broken: Sequence[Breakage]
    broken_cases: Sequence[BrokenCase]
    changed_tests: Sequence[ChangedTest]
    failures_mended: Sequence[Breakage]
    """Failures that the ledger does not know, and that the patch ends."""
    failing_anyway: Sequence[Breakage]
    unjudged: Sequence[str]
    """Why the runs do not settle the question, if they do not."""
    unmended: Sequence[str] = ()
    """The known faults that showed without the patch, and that it leaves as they were."""
    files: Sequence[FileEffect] = ()
    """Under --xarch-patch-partly."""

    @property
    def exit_status(self) -> int:
        return 1 if self.broken else CouldNotRunError.exit_code if self.unjudged else 0

    @property
    def conclusion(self) -> str:
        if self.broken:
            return "The patch breaks something."
        if self.unjudged:
            return "The patch could not be tested."
        whole = sum(not each.cells_after for each in self.mended)
        effects = [
            f"{verb} {counted(count, noun)}"
            for verb, count, noun in (
                ("fixes", whole, "known fault"),
                ("partly fixes", len(self.mended) - whole, "known fault"),
                ("ends", len(self.failures_mended), "failure"),
            )
            if count
        ]
        if effects:
            return f"The patch {', '.join(effects)} and breaks nothing."
        return "The patch changes no result."


def prove(runs: Mapping[str, Report], selection: str) -> Proof:
    """`runs` has `after`, and whichever others of `BASELINES` there was reason to make."""
    after = runs["after"]
    earlier = {
        name: {cell.id: cell for cell in runs[baseline].cells} if baseline in runs else {}
        for name, baseline in BASELINES.items()
    }
    pairs = [
        (name, earlier[name].get(cell.id), cell)
        for name in BASELINES
        for cell in (runs[name].cells if name in runs else ())
    ]

    def grouped(cells: Iterable[tuple[str, CellResult]]) -> list[Breakage]:
        chosen = list(cells)
        return [
            Breakage(name, cause.title, cause.extent, cause.cells[0].id)
            for name in BASELINES
            for cause in causes(
                (cell for run, cell in chosen if run == name), runs.get(name, after)
            )
        ]

    failed = [(name, old, new) for name, old, new in pairs if old and old.verdict is Verdict.FAIL]
    worse = [(name, old, new) for name, old, new in pairs if _is_worse(old, new, after)]
    anyway = [each for each in failed if each[2].verdict is Verdict.FAIL and each not in worse]
    proof = Proof(
        seed=after.seed,
        selection=selection,
        profile=after.runs[0].profile,
        cc=after.runs[0].cc,
        patches=after.runs[0].patches,
        coverage=_joined([runs[name].runs[0].coverage for name in BASELINES if name in runs]),
        counts={name: dict(report.counts) for name, report in runs.items()},
        mended=_fixed_faults(earlier["after"], after),
        broken=grouped((name, new) for name, _, new in worse),
        broken_cases=[
            BrokenCase(name, str(new.test_file), case)
            for name, old, new in worse
            for case in new.newly_failing(old)
        ],
        changed_tests=changed_tests(runs),
        failures_mended=grouped(
            (name, old) for name, old, new in failed if new.verdict in _HAS_RESULT
        ),
        failing_anyway=grouped((name, old) for name, old, _ in anyway),
        unjudged=[],
    )
    unjudged = _gaps(runs) if after.cells else []
    old_cells = {cell.id for cell in after.cells if cell.test_file not in tests_changed(after)}
    if "before" in runs and (new := old_cells - earlier["after"].keys()):
        unjudged.append(f"{counted(len(new), 'cell')} did not run without the patch: {min(new)}.")
    if changed := [new.id for _, old, new in anyway if old.symptom != new.symptom]:
        unjudged.append(
            f"{counted(len(changed), 'cell')} failed without the patch, and in another way with "
            f"it, such as {changed[0]}."
        )
    unjudged += [
        f"{new.test_file} judges {old.cases - new.cases:,} fewer of its cases with the patch."
        for _, old, new in pairs
        if old and new.test_file not in (None, *tests_changed(after)) and 0 < new.cases < old.cases
    ]
    if changes_code(after) and not _has_evidence(proof):
        unjudged.append("None of the code that it changes was seen to run.")
    facts = runs["before"].findings if "before" in runs else {}
    showed = {name for cell in earlier["after"].values() for name in cell.known_faults}
    showed -= {fault.finding for fault in proof.mended}
    unmended = [name for name, each in facts.items() if name in showed and not each.intended]
    return replace(proof, unjudged=unjudged, unmended=unmended)


def changes_code(after: Report) -> bool:
    """A file that no subject's source has cannot be read, so its name has to tell."""
    run = after.runs[0]
    paths = {path for patch in run.patches for path in patch.taken_by}
    unread = paths - {file.path for file in run.coverage}
    return any(file.executable or file.declarations for file in run.coverage) or any(
        path.endswith(_CODE) and not is_a_test(path) for path in unread
    )


def _has_evidence(proof: Proof) -> bool:
    """That a changed macro or constant was used shows only in a changed result."""
    has_declarations = any(file.declarations for file in proof.coverage)
    has_changed_results = bool(proof.mended or proof.failures_mended or proof.broken)
    return any(file.ran for file in proof.coverage) or (has_declarations and has_changed_results)


def _gaps(runs: Mapping[str, Report]) -> list[str]:
    named: dict[str, list[str]] = {}
    for name, report in runs.items():
        # A test may need the rest of its patch in order to compile.
        errors = report.counts[Verdict.ERROR] if name != TESTS_ALONE else 0
        not_run = [f"{counted(errors, 'cell')} could not run."] if errors else []
        for gap in *report.gaps, *not_run:
            named.setdefault(gap, []).append(name)
    if not any(cell.has_run or cell.verdict.is_red for cell in runs["after"].cells):
        named["Nothing was compared."] = ["after"]
    return [f"{', '.join(names)}: {gap}" for gap, names in named.items()]


def _joined(of_each_run: Sequence[Sequence[FileCoverage]]) -> list[FileCoverage]:
    joined = []
    for first, *others in zip(*of_each_run, strict=True):
        ran = dict(first.ran)
        for endpoint, lines in (pair for other in others for pair in other.ran.items()):
            ran[endpoint] = tuple(sorted({*lines, *ran.get(endpoint, ())}))
        joined.append(replace(first, ran=ran))
    return joined


def _shows_in_fewer_cases(cell: CellResult) -> bool:
    return cell.verdict is Verdict.FAIL and cell.finding is not None


def _is_worse(old: CellResult | None, new: CellResult, after: Report) -> bool:
    if old is None:
        return new.verdict is Verdict.FAIL and new.test_file in tests_changed(after)
    if old.verdict is Verdict.ERROR:
        return False
    if old.verdict is Verdict.FAIL:
        return bool(new.newly_failing(old))
    if old.verdict is Verdict.UNSUPPORTED:
        return new.verdict in (Verdict.FAIL, Verdict.ERROR)
    has_result = new.verdict in _HAS_RESULT or _shows_in_fewer_cases(new)
    return not has_result or not set(new.known_faults) <= set(old.known_faults)


def _fixed_faults(earlier: Mapping[str, CellResult], after: Report) -> list[FixedFault]:
    fixed = []
    judged = [cell for cell in earlier.values() if cell.verdict in _HAS_RESULT]
    for name in sorted({name for cell in judged for name in cell.known_faults}):
        showed = {cell.id for cell in judged if name in cell.known_faults}
        now = [cell for cell in after.cells if cell.id in showed]
        # A fault that gave way to a failure is not fixed.
        ended = (c for c in now if c.verdict is Verdict.FIXED or _shows_in_fewer_cases(c))
        gone = {cell.id: cell for cell in ended if name not in cell.known_faults}
        # Those that the patch cannot reach were not run again, and still have it.
        latest = {each: earlier[each] for each in showed} | {cell.id: cell for cell in now}
        left = [cell for cell in latest.values() if cell.id not in gone]
        fewer = [cell.id for cell in left if _shows_in_fewer_cases(cell) and cell.finding == name]
        if gone or fewer:
            counts = len(showed), len(showed) - len(gone)
            fixed.append(
                FixedFault(name, *counts, Cells.of([*gone.values()]), Cells.of(left), fewer)
            )
    return fixed
