"""`upstream_test`: a cell for each of TensorFlow's own test files, with a case for each of its."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.cache.store import BuildStep
from harness.cpp.trees import PINNED
from harness.cpp.upstream.bazel import XLA_ROOT
from harness.cpp.upstream.files import all_tests, is_for_other_hardware, tests_below
from harness.engine.batches import PreparedCell
from harness.engine.client import Client
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Cases, Scenario, Scope
from harness.engine.trial import Trial
from harness.errors import CouldNotRunError, Lack, UnsupportedError
from harness.judging.observations import Check
from harness.judging.shrinking import Fit
from harness.kinds.upstream_tests.running import (
    PATIENT,
    Ending,
    Pace,
    UpstreamProgram,
    endpoint_for,
)
from harness.subjects.selection import Subjects
from harness.values.cases import Case
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint

_CHECK, _PASSES = "result", "that the case passes"
_DATA_PATH = re.compile(r"\b(?:tensorflow|xla)/[\w/]*?testdata(?:/[\w/.-]*\w)?")
# A TEST_P is a case only of the file that instantiates it.
_ANY_CASE = re.compile(r"^ *((TYPED_)?TEST(_F)?|INSTANTIATE_\w+)\(", re.MULTILINE)
_FOR_HARDWARE = re.compile(
    r"^# *if.*(CUDA|ROCM|MKL|ANDROID|APPLE|NEON|AVX|WINDOWS|STACKTRACE)", re.MULTILINE
)
_OTHER_HARDWARE = "Not run: it is meant for other hardware"
_NO_DATA = "It needs test data that this tree lacks, and a checkout has"
_TOO_LARGE = "It takes gigabytes of memory"
_TOO_SLOW = "It is too slow for the emulator, and slow on amd64 too"
# If the first try leaves cases over, amd64 times them, and the quick ones get all that they need.
_FIRST_TRY, _TIMING, _SLOW = Pace(case=1 / 15, file=1 / 15), Pace(case=1 / 300), 1 / 2000
_NO_CONTROL = "With controls turned off, it is unknown whether the case fails on amd64 too."


@dataclass(kw_only=True, eq=False)
class UpstreamTests(Scenario):
    quick: Sequence[str]
    too_large: Collection[str]
    _programs_used: dict[tuple[WorkerPool, str], list[UpstreamProgram]] = field(
        default_factory=dict
    )
    """For each test that is running. The last is the one to use."""

    name = "upstream_test"
    batch_size = sys.maxsize
    builds_kernels = True
    has_named_cases = True

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        more = [*_named_tests(scope.subjects), *_tests_in_bulk(scope)] if scope else []
        for test in sorted({*self.quick, *more}):
            endpoint = endpoint_for(test)
            yield Cell(scenario=self.name, test_file=test, writer=endpoint, reader=endpoint)

    def steps_for(self, cell: Cell, scope: Scope) -> list[BuildStep]:
        program = self._first_program(scope.subjects, cell)
        return [] if is_for_other_hardware(program.test) else [program.step_for_set_up]

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        return Cases()

    def named_cases(self, prepared: PreparedCell) -> list[str]:
        program = self._program(prepared)
        if names := program.case_names(prepared.pool):
            return names
        if not _ANY_CASE.search(program.text):
            raise UnsupportedError("Not run: it has no test case of its own")
        if _FOR_HARDWARE.search(program.text):
            raise UnsupportedError(_OTHER_HARDWARE, Lack.HARDWARE)
        raise CouldNotRunError(f"the program of {program.test} has no case to run")

    def run(self, trial: Trial, cases: list[Any], prepared: PreparedCell) -> None:
        spared = self.too_large if cases[1:] else ()  # A replay file may still ask for one.
        endings = self._endings(trial, prepared, [name for name in cases if name not in spared])
        program, unexplained = self._program(prepared), {}
        for at, name in enumerate(cases):
            ending = endings.get(name, Ending(skipped=_TOO_LARGE))
            trial.checks[at] = [Check(Side.READER, _CHECK, _PASSES, ending.failure or _PASSES)]
            if ending.failure and _lacks_data(program.root, ending):
                trial.set_aside[at] = _NO_DATA
            elif ending.skipped and not ending.failure:
                trial.set_aside[at] = ending.skipped
            elif prepared.judge(name, trial.checks[at]).failed:
                unexplained[name] = at
        # With those that ran before them, since a case may depend on what they left behind.
        earlier = cases[: max(unexplained.values(), default=-1) + 1]
        asked = [n for at, n in enumerate(earlier) if at not in trial.set_aside]
        for name, ending in _on_amd64(trial, prepared, program, asked, PATIENT).items():
            if ending.failure and name in unexplained:
                trial.set_aside[unexplained[name]] = "It fails on amd64 too"
                trial.notes.append(f"{name} fails on amd64 too: {ending.in_brief}")
                trial.notes += (f"It lacks {op}: {why}" for op, why in program.unbuilt.items())

    def finish(self, cell: Cell, pool: WorkerPool) -> None:
        for program in self._programs_used.pop((pool, str(cell.test_file)), ()):
            for each in program, program.stock, program.on_amd64, program.stock.on_amd64:
                each.discard(pool)

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        return case

    def describe(self, case: Case) -> str:
        return str(case)

    def _endings(self, trial: Trial, prepared: PreparedCell, names: list[str]) -> dict[str, Ending]:
        program, pool = self._program(prepared), prepared.pool
        endings = program.run(pool, trial.reader, names, _FIRST_TRY)
        left = [name for name in names if name not in endings or endings[name].is_out_of_time]
        for name, timed in _on_amd64(trial, prepared, program, left, _TIMING).items():
            is_slow = name not in endings and timed.cpu_seconds > pool.settings.timeout * _SLOW
            if is_slow or timed.is_out_of_time:
                endings[name] = Ending(skipped=_TOO_SLOW)
                left.remove(name)
        endings |= program.run(pool, trial.reader, left) if left else {}
        while (richer := program.with_ops_missed_in(endings.values())) != program:
            self._programs_used[pool, program.test].append(richer)
            if richer.why_unbuilt:
                self._programs_used[pool, program.test].append(program)
                break
            program, failed = richer, [name for name in names if endings[name].failure]
            endings |= program.run(pool, trial.reader, failed)
        return endings

    def _first_program(self, subjects: Subjects, cell: Cell) -> UpstreamProgram:
        test = str(cell.test_file)
        is_kept = test in self.quick or test in _named_tests(subjects)
        return UpstreamProgram(subjects, cell.reader, test, is_kept)

    def _program(self, prepared: PreparedCell) -> UpstreamProgram:
        subjects, test = prepared.pool.subjects, str(prepared.cell.test_file)
        if is_for_other_hardware(test):
            raise UnsupportedError(_OTHER_HARDWARE, Lack.HARDWARE)
        first = self._first_program(subjects, prepared.cell)
        used = self._programs_used.setdefault((prepared.pool, test), [first])
        program = replace(first, more_ops=used[-1].more_ops)
        if not program.text:
            raise UnsupportedError(f"TensorFlow {subjects.tree()} does not have this test")
        if (reason := program.why_unbuilt) is None:
            return program
        is_expected = test in self.quick and subjects.tree().name == PINNED
        if is_expected or program.is_patched or not program.stock.why_unbuilt:
            raise CouldNotRunError(f"{test} does not build: {reason}")
        raise UnsupportedError(f"It does not build: {reason}", Lack.BUILD)


def upstream_tests(*, quick: str, too_large: str = "") -> UpstreamTests:
    """`quick` names that profile's files, and `too_large` the cases that no profile runs."""
    return UpstreamTests(quick=quick.split(), too_large=too_large.split())


def _named_tests(subjects: Subjects) -> Iterator[str]:
    """One by one, by the user or by a patch."""
    for named in subjects.settings.tests:
        if not (subjects.tree().root(subjects.cache) / named).is_dir():
            yield named
    for subject in subjects:
        for path in subjects.apply_patches().paths_taken_by(subject.name):
            yield from subject.tests_of(path)


def _tests_in_bulk(scope: Scope) -> Iterator[str]:
    tree, cache, settings = scope.subjects.tree, scope.subjects.cache, scope.subjects.settings
    for named in settings.tests:
        yield from tests_below(tree().root(cache), named)
    if scope.profile.runs_every_test and not settings.has_only_quick_tests:
        yield from all_tests(tree().root(cache))


def _lacks_data(root: Path, ending: Ending) -> bool:
    """A path may be only the beginning of its files' names, as a checkpoint's is."""
    paths = _DATA_PATH.findall(f"{ending.failure}\n{ending.log}")
    return any(not [*root.glob(f"{path}*"), *root.glob(f"{XLA_ROOT}/{path}*")] for path in paths)


def _on_amd64(
    trial: Trial, prepared: PreparedCell, program: UpstreamProgram, names: list[str], pace: Pace
) -> dict[str, Ending]:
    """Never with the patch, or a change that is wrong on every CPU would excuse itself."""
    pool, control = prepared.pool, program.stock.on_amd64
    if names and not pool.settings.may_use_controls:
        trial.notes.append(_NO_CONTROL)
    elif names and control.text and not control.why_unbuilt:
        return control.run(pool, Client(pool, control.endpoint), names, pace)
    return {}
