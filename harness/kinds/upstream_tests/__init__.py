"""`upstream_test`: a cell for each of TensorFlow's own test files, with a case for each of its."""

import re
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cache.store import BuildStep
from harness.cpp.trees import PINNED
from harness.cpp.upstream.bazel import XLA_ROOT
from harness.cpp.upstream.files import is_for_other_hardware, tests_below
from harness.engine.batches import PreparedCell
from harness.engine.client import Client
from harness.engine.scenario import Cases, Scenario, Scope
from harness.engine.trial import Trial
from harness.errors import CouldNotRunError, UnsupportedError
from harness.judging.observations import Check
from harness.judging.shrinking import Fit
from harness.kinds.upstream_tests.running import Ending, UpstreamProgram
from harness.subjects.cc import Cc
from harness.subjects.lite import Lite
from harness.subjects.lite.recipe import is_lites
from harness.subjects.selection import Subjects
from harness.values.architectures import S390X
from harness.values.cases import Case
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint

_CHECK, _PASSES = "result", "that the case passes"
_DATA_PATH = re.compile(r"\b(?:tensorflow|xla)/[\w/]*?testdata(?:/[\w/.-]*\w)?")
_ANY_CASE = re.compile(r"^ *(TYPED_)?TEST(_[FP])?\(", re.MULTILINE)
_FOR_HARDWARE = re.compile(r"^# *if.*(CUDA|ROCM|MKL|ANDROID|APPLE|NEON|WINDOWS)", re.MULTILINE)
_OTHER_HARDWARE = "Not run: it is meant for other hardware"
_NO_DATA = "It needs test data that this tree lacks, and a checkout has"
_TOO_LARGE = "It takes gigabytes of memory"
_NO_CONTROL = "With controls turned off, it is unknown whether the case fails on amd64 too."


@dataclass(kw_only=True, eq=False)
class UpstreamTests(Scenario):
    quick: Sequence[str]
    too_large: Collection[str]

    name = "upstream_test"
    batch_size = sys.maxsize
    builds_kernels = True
    has_named_cases = True

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        for test in sorted({*self.quick, *(_more_tests(scope.subjects) if scope else ())}):
            endpoint = Endpoint.of(Lite.name if is_lites(test) else Cc.name, S390X)
            yield Cell(scenario=self.name, test_file=test, writer=endpoint, reader=endpoint)

    def steps_for(self, cell: Cell, scope: Scope) -> list[BuildStep]:
        program = UpstreamProgram(scope.subjects, cell.reader, str(cell.test_file))
        return [] if is_for_other_hardware(program.test) else [program.step]

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        return Cases()

    def named_cases(self, prepared: PreparedCell) -> list[str]:
        program = self._program(prepared)
        if names := program.case_names(prepared.pool):
            return names
        if not _ANY_CASE.search(program.text):
            raise UnsupportedError("Not run: it has no test case of its own")
        if _FOR_HARDWARE.search(program.text):
            raise UnsupportedError(_OTHER_HARDWARE)
        raise CouldNotRunError(f"the program of {program.test} has no case to run")

    def run(self, trial: Trial, cases: list[Any], prepared: PreparedCell) -> None:
        program, pool = self._program(prepared), prepared.pool
        spared = self.too_large if cases[1:] else ()  # A replay file may still ask for one.
        endings = program.run(pool, trial.reader, [name for name in cases if name not in spared])
        unexplained = {}
        for at, name in enumerate(cases):
            ending = endings.get(name, Ending(skipped=_TOO_LARGE))
            trial.checks[at] = [Check(Side.READER, _CHECK, _PASSES, ending.failure or _PASSES)]
            if ending.failure and _lacks_data(program.root, ending):
                trial.set_aside[at] = _NO_DATA
            elif ending.skipped and not ending.failure:
                trial.set_aside[at] = ending.skipped
            elif prepared.judge(name, trial.checks[at]).failed:
                unexplained[name] = at
        for name, ending in _on_amd64(trial, prepared, program, [*unexplained]).items():
            if ending.failure:
                trial.set_aside[unexplained[name]] = "It fails on amd64 too"
                trial.notes.append(f"{name} fails on amd64 too: {ending.in_brief}")

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        return case

    def describe(self, case: Case) -> str:
        return str(case)

    def _program(self, prepared: PreparedCell) -> UpstreamProgram:
        subjects, test = prepared.pool.subjects, str(prepared.cell.test_file)
        if is_for_other_hardware(test):
            raise UnsupportedError(_OTHER_HARDWARE)
        program = UpstreamProgram(subjects, prepared.cell.reader, test)
        if not program.text:
            raise UnsupportedError(f"TensorFlow {subjects.tree()} does not have this test")
        if (reason := program.why_unbuilt) is None:
            return program
        is_expected = test in self.quick and subjects.tree().name == PINNED
        if is_expected or program.is_patched or not program.stock.why_unbuilt:
            raise CouldNotRunError(f"{test} does not build: {reason}")
        raise UnsupportedError(f"It does not build: {reason}")


def upstream_tests(*, quick: str, too_large: str = "") -> UpstreamTests:
    """`quick` names that profile's files, and `too_large` the cases that no profile runs."""
    return UpstreamTests(quick=quick.split(), too_large=too_large.split())


def _more_tests(subjects: Subjects) -> Iterator[str]:
    for named in subjects.settings.tests:
        yield from tests_below(subjects.tree().root(subjects.cache), named) or [named]
    for subject in subjects:
        for path in subjects.apply_patches().paths_taken_by(subject.name):
            yield from subject.tests_of(path)


def _lacks_data(root: Path, ending: Ending) -> bool:
    """A path may be only the beginning of its files' names, as a checkpoint's is."""
    paths = _DATA_PATH.findall(f"{ending.failure}\n{ending.log}")
    return any(not [*root.glob(f"{path}*"), *root.glob(f"{XLA_ROOT}/{path}*")] for path in paths)


def _on_amd64(
    trial: Trial, prepared: PreparedCell, program: UpstreamProgram, names: Sequence[str]
) -> dict[str, Ending]:
    """Never with the patch, or a change that is wrong on every CPU would excuse itself."""
    pool, control = prepared.pool, program.stock.on_amd64
    if names and not pool.settings.may_use_controls:
        trial.notes.append(_NO_CONTROL)
    elif names and control.text and not control.why_unbuilt:
        return control.run(pool, Client(pool, control.endpoint), names)
    return {}
