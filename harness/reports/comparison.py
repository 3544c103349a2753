"""What changed between two reports, grouped by cause."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.judging.results import CellResult
from harness.reports import summary
from harness.reports.colour import Colour, colour_of
from harness.reports.merging import cells_by_key, facts_in_brief
from harness.reports.model import Report
from harness.reports.summary import Cause, Section
from harness.values.cells import Verdict

_Change = Literal["new", "fixed", "lost", "still_failing"]


@dataclass(frozen=True, kw_only=True)
class Comparison:
    new: Sequence[Cause]
    fixed: Sequence[Cause]
    lost: Sequence[Cause]
    """No longer run. A cell that the new report lacks is given as the old one had it."""
    still_failing: Sequence[Cause]
    complete: bool
    """Whether the new report is."""
    notes: Sequence[str]
    new_failed_tests: Sequence[str] = ()

    @property
    def is_regression(self) -> bool:
        return bool(self.new or self.lost or self.new_failed_tests) or not self.complete

    @property
    def sections(self) -> list[Section]:
        return [
            Section("New", self.new),
            Section("Fixed", self.fixed),
            Section("No longer run", self.lost),
        ]

    @property
    def headline(self) -> str:
        def amount(causes: Sequence[Cause], word: str) -> str:
            cells = summary.counted(sum(len(cause.cells) for cause in causes), "cell")
            return f"{len(causes):,} {word}" + (f" ({cells})" if causes else "")

        parts = [amount(section.causes, section.heading.lower()) for section in self.sections]
        if self.still_failing:
            parts.append(amount(self.still_failing, "still failing"))
        if not self.complete:
            parts.append("and the new report is incomplete")
        return f"{'REGRESSION' if self.is_regression else 'No regression'}: {', '.join(parts)}"


def colour_beside(report: Report, comparison: Comparison | None) -> Colour:
    return colour_of(report, regressed=bool(comparison and (comparison.new or comparison.lost)))


def compare(old: Report, new: Report) -> Comparison:
    changes: dict[_Change, list[tuple[str, CellResult]]] = defaultdict(list)
    added = 0
    for before, after in _pairs(old, new):
        added += before is None
        if after is None:
            assert before is not None
            # Its replay path is relative to the old report.
            changes["lost"].append(("Absent from the new report", replace(before, replay=None)))
        elif change := _change(before, after):
            changes[change].append((_title(change, before, after, old, new), after))
    notes = [f"The new report is incomplete. {gap}" for gap in new.gaps if not new.complete]
    if not old.complete:
        notes.append("The old report is incomplete, so a lost cell may go unseen.")
    if added:
        notes.append(f"Not in the old report: {summary.counted(added, 'cell')}.")
    failed_before = {test.id for test in old.failed_tests}
    newly_failed = [test.id for test in new.failed_tests if test.id not in failed_before]
    notes += [f"The test {name} fails, and did not." for name in newly_failed]
    return Comparison(
        new_failed_tests=newly_failed,
        new=summary.by_title(changes["new"]),
        fixed=summary.by_title(changes["fixed"]),
        lost=summary.by_title(changes["lost"]),
        still_failing=summary.by_title(changes["still_failing"]),
        complete=new.complete and bool(new.cells),
        notes=[*notes, *_changes_in_what_ran(old, new)],
    )


def _pairs(old: Report, new: Report) -> Iterator[tuple[CellResult | None, CellResult | None]]:
    """Two reports of one configuration each are compared even if it is not the same one."""
    befores, afters = cells_by_key(old), cells_by_key(new)
    if not any(cell.configuration for cell in (*old.cells, *new.cells)):
        befores = {(new.configuration, name): cell for (_, name), cell in befores.items()}
    for key in befores | afters:
        yield befores.get(key), afters.get(key)


def _has_result(cell: CellResult | None) -> bool:
    if cell is None or cell.verdict in (Verdict.ERROR, Verdict.UNSUPPORTED):
        return False
    return cell.has_run or cell.verdict is Verdict.FAIL


def _change(before: CellResult | None, after: CellResult) -> _Change | None:
    was, now = before.verdict if before else None, after.verdict
    if _has_result(before) and not _has_result(after):
        return "lost"
    if now in (Verdict.FAIL, Verdict.ERROR):
        same = before is not None and was is now and before.symptom == after.symptom
        return "still_failing" if same and not after.newly_failing(before) else "new"
    if now is Verdict.FIXED:
        return "still_failing" if was is now else "fixed"
    if before is None or not _has_result(before):
        return None
    if now is Verdict.PASS:
        return "fixed" if was in (Verdict.FAIL, Verdict.KNOWN) else None
    if was is Verdict.FAIL:  # The ledger has come to describe it: neither worse nor fixed.
        return None
    faults_before, faults_now = summary.known_faults_in(before), summary.known_faults_in(after)
    if was is Verdict.PASS or faults_now - faults_before:
        return "new"
    return "fixed" if was is Verdict.KNOWN and faults_before - faults_now else None


def _title(
    change: _Change, before: CellResult | None, after: CellResult, old: Report, new: Report
) -> str:
    if change == "lost":
        words = {Verdict.ERROR: "Could not run", Verdict.UNSUPPORTED: "Now unsupported"}
        if after.verdict in words:
            return f"{words[after.verdict]}: {summary.cause_of(after, new)}"
        return "No tensor was compared"
    if before and before.verdict is after.verdict is Verdict.KNOWN:
        faults_before, faults_now = summary.known_faults_in(before), summary.known_faults_in(after)
        if change == "new":
            return summary.finding_title(min(faults_now - faults_before), new)
        return summary.finding_title(min(faults_before - faults_now), old)
    if before and after.verdict is Verdict.PASS:
        return summary.cause_of(before, old)
    return summary.cause_of(after, new)


def _changes_in_what_ran(old: Report, new: Report) -> list[str]:
    lines = [
        f"{name} was {facts_in_brief(old.endpoints[name])}; it is {facts_in_brief(facts)}."
        for name, facts in sorted(new.endpoints.items())
        if name in old.endpoints and facts_in_brief(old.endpoints[name]) != facts_in_brief(facts)
    ]
    was, now = (", ".join(sorted({run.profile for run in r.runs})) for r in (old, new))
    return lines + ([f"The profile was {was}; it is {now}."] if was and now and was != now else [])
