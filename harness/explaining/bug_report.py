"""Gathers what a bug report says of one occurrence, and writes its folder."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.engine.investigation import Evidence, run_control
from harness.errors import BadInputError
from harness.explaining.fix_tests import tried_tests
from harness.explaining.occurrences import Occurrence
from harness.explaining.reproducer_runs import Tried, run_on, tried
from harness.explaining.reproducers import (
    Reproducer,
    reproducers,
    templates,
    title_of,
    writing_step,
)
from harness.explaining.steps import faulty_step
from harness.fixes.catalogue import FIXES, NO_FIX, Commit
from harness.fixes.drafts import fix_for
from harness.judging.diagnosis import diagnose
from harness.judging.results import Control
from harness.patches.edit_rules import originals_of, place_of
from harness.reports.explanation import side_by_side
from harness.reports.replays import Replay
from harness.reports.storage import to_json
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.selection import Subjects
from harness.subjects.subject import sources_of_subjects

REPORT, FIX, REPLAY = "README.md", "fix.diff", "replay.json"


@dataclass(frozen=True)
class BugReport:
    occurrence: Occurrence
    control: Control
    writer: Reproducer | None
    tries: Sequence[Tried]
    is_from_the_fix: bool = False
    """Whether the reproducers are the fix's regression tests."""

    @classmethod
    def of(cls, occurrence: Occurrence) -> "BugReport":
        control = run_control(occurrence.prepared, Evidence(occurrence.cases, occurrence.check))
        if commit := _fix_of(occurrence):
            tests = tried_tests(occurrence.prepared.pool, commit)
            if tries := [each for each in tests if (each.at_fault or each.on_amd64).has_failed]:
                return cls(occurrence, control, None, tries, is_from_the_fix=True)
        is_anywhere = control.outcome == "fails" or _is_about_any_cpu(occurrence)
        is_only_there = (
            control.outcome == "passes" and not is_anywhere and occurrence.endpoint.is_big_endian
        )

        def is_faithful(each: Tried) -> bool:
            ending = each.at_fault or (each.on_amd64 if is_anywhere else None)
            shows = ending is None or ending.has_failed
            return shows and not (is_only_there and each.on_amd64.has_failed)

        step, writer = faulty_step(occurrence), writing_step(occurrence)
        # The scenario's own file has more in it than a reader should need.
        written = run_on(occurrence, writer, REFERENCE_ENDPOINT).files if writer else None
        for files in [written, None] if written else [None]:
            made = reproducers(occurrence, step, files) if step else []
            tries = [each for each in (tried(occurrence, one) for one in made) if is_faithful(each)]
            if tries and (len(tries) == len(made) or not files):
                return cls(occurrence, control, writer if files else None, tries)
        return cls(occurrence, control, None, [])

    def files(self) -> dict[str, bytes]:
        occurrence, prepared = self.occurrence, self.occurrence.prepared
        pool, name = prepared.pool, occurrence.finding.id if occurrence.finding else None
        versions = pool.subjects.wheel.pin(), pool.subjects.tree().name
        replay = Replay.of(prepared.cell, occurrence.cases, pool.settings, *versions, name)
        programs = [*filter(None, [self.writer]), *(each.reproducer for each in self.tries)]
        texts = {REPLAY: to_json(replay), **{each.name: each.text for each in programs}}
        fix, diff = _fix_of(occurrence), ""
        if fix:
            with contextlib.suppress(BadInputError):  # Our rules are for the current trees.
                diff = texts[FIX] = fix_for(pool.subjects, fix).text
        texts[REPORT] = self._markdown(fix, diff)
        inputs = {path: data for each in programs for path, data in each.files.items()}
        return inputs | {path: text.encode() for path, text in texts.items()}

    def _markdown(self, fix: Commit | None, diff: str) -> str:
        occurrence, prepared = self.occurrence, self.occurrence.prepared
        difference = diagnose(occurrence.check)
        template = templates().get_template("report.md.jinja")
        return template.render(
            report=self,
            title=title_of(occurrence),
            finding=occurrence.finding,
            sources=sources_of_subjects(),
            cell=prepared.cell,
            side=occurrence.check.side,
            endpoint=occurrence.endpoint,
            subjects=prepared.pool.subjects,
            facts=prepared.pool.facts,
            inputs="\n".join(map(prepared.scenario.describe, occurrence.cases)),
            difference=difference,
            compared="\n".join(side_by_side(difference)),
            places=[*_places(occurrence, prepared.pool.subjects)],
            fix=fix,
            needed=fix.with_those_needed[:-1] if fix else [],
            no_fix=NO_FIX.get(occurrence.finding.id) if occurrence.finding else None,
            diff=diff,
        )


def _fix_of(occurrence: Occurrence) -> Commit | None:
    return FIXES.get(occurrence.finding.id) if occurrence.finding else None


def _is_about_any_cpu(occurrence: Occurrence) -> bool:
    return occurrence.finding is not None and not occurrence.finding.byte_order


def _places(occurrence: Occurrence, subjects: Subjects) -> Iterator[str]:
    """Each as `file:line` in this run's source. A new failure has only its patch's files."""
    if occurrence.finding is None:
        yield from subjects.apply_patches().paths_taken_by(occurrence.endpoint.subject)
        return
    original = originals_of(subjects)
    for file, pattern in occurrence.finding.source.items():
        path = place_of(file, original)
        if path and (found := re.search(pattern, original(path), re.MULTILINE)):
            line = original(path).count("\n", 0, found.end()) + 1
            yield f"{path}:{line}"
