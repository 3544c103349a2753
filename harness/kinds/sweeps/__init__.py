"""`@sweep`: a cell for each op, whose results on s390x are held to those on amd64."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cache.store import BuildStep
from harness.cpp.file_lists import listed
from harness.engine.batches import PreparedCell
from harness.engine.client import Client
from harness.engine.needs import Needs, routes
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Cases, Scenario, Scope
from harness.engine.trial import Trial
from harness.errors import CouldNotRunError, UnsupportedError
from harness.judging.distortions import unswapped
from harness.judging.shrinking import Fit
from harness.kinds.sweeps.calls import catalogued, is_valid_beside, variations
from harness.kinds.sweeps.comparing import CallComparison, MakeCalls
from harness.protocol.programs import ALWAYS_BUILT_DTYPES, Ops
from harness.subjects.full import REFERENCE
from harness.values.calls import Call
from harness.values.cases import Case, tensors_in
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint
from harness.wheels.catalogue import catalogue


@dataclass(kw_only=True, eq=False)
class Sweep(Scenario):
    name: str
    body: MakeCalls
    readers: Needs
    runtime: str
    """Whose ops they are, as the catalogue names it."""
    quick: tuple[str, ...]
    always_fed: tuple[str, ...]
    """Dtypes that a loader gets wrong, which would hide what the kernel does."""

    checks = ("output *",)
    batch_size = 64
    builds_kernels = True

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        for writer, reader in routes(endpoints, REFERENCE, self.readers):
            ops = {*self.quick, *(_more_ops(scope, reader.subject) if scope else ())}
            for op in () if writer.is_big_endian else sorted(ops):
                yield Cell(scenario=self.name, op=op, writer=writer, reader=reader)

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        op, subject = str(cell.op), scope.subjects[cell.reader.subject]
        calls, obstacle = self._calls(cell, scope)
        if not calls:
            raise UnsupportedError(obstacle)
        unbuilt = set(subject.costly_dtypes(op)) - set(scope.profile.dtypes)
        if not (kept := [call for call in calls if unbuilt.isdisjoint(call.dtypes)]):
            raise UnsupportedError("Its calls need a dtype that only the night builds")
        return variations(kept, self.always_fed)

    def steps_for(self, cell: Cell, scope: Scope) -> list[BuildStep]:
        """The search for calls covers little more than the ops of the run."""
        pin = scope.subjects.wheel.pin()
        if scope.profile.sweeps_every_op:
            return [catalogue(pin, None, None)]
        swept, converted = _usual_ops()
        if self.runtime == "tflite" or cell.op in swept:
            return [catalogue(pin, swept, converted)]
        others = {*self.quick, *_more_ops(scope, cell.reader.subject), str(cell.op)} - {*swept}
        return [catalogue(pin, tuple(sorted(others)), ())]

    def kernels_for(self, cell: Cell, scope: Scope) -> Ops:
        calls, _ = self._calls(cell, scope)
        return {str(cell.op): scope.profile.dtypes} if calls else {}

    def build_for(self, prepared: PreparedCell, cases: Sequence[Case]) -> None:
        self._build(prepared.pool, prepared.cell.reader, str(prepared.cell.op), cases)

    def run(self, trial: Trial, cases: list[Any], prepared: PreparedCell) -> None:
        @functools.cache
        def control() -> Client | None:
            """Never the user's code, or a kernel that is wrong on every CPU would excuse itself."""
            stock, endpoint = prepared.pool.stock(), trial.cell.reader.control
            try:
                self._build(stock, endpoint, str(trial.cell.op), cases)
            except UnsupportedError:
                return None
            return Client(stock, endpoint)

        CallComparison(self.body, trial, prepared, control).record(cases)

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        return super().shrink(case, lambda c: c if is_valid_beside(c, case) else case, still_fails)

    def is_blind(self, cases: Sequence[Case]) -> bool:
        tensors = [each for each in tensors_in(tuple(cases)) if each.dtype.swappable and each.size]
        return bool(tensors) and all(unswapped(tensor) == tensor for tensor in tensors)

    def describe(self, case: Case) -> str:
        return str(Call.of(case))

    @property
    def location(self) -> tuple[Path, int]:
        return Path(self.body.__code__.co_filename), self.body.__code__.co_firstlineno

    def _calls(self, cell: Cell, scope: Scope) -> tuple[list[Call], str]:
        (step,) = self.steps_for(cell, scope)
        return catalogued(scope.subjects.cache.get(step) / self.runtime / str(cell.op))

    def _build(self, pool: WorkerPool, endpoint: Endpoint, op: str, cases: Sequence[Case]) -> None:
        subject = pool.subjects[endpoint.subject]
        named = {dtype for case in cases for dtype in Call.of(case).dtypes}
        dtypes = named.intersection(subject.costly_dtypes(op)).union(ALWAYS_BUILT_DTYPES)
        if reason := pool.require(endpoint, {op: dtypes}).get(op):
            # These build in every tree that we know, so one that does not is news.
            if op in self.quick and not subject.ops_lacking([op]):
                raise CouldNotRunError(f"{op} cannot be built for {endpoint}: {reason}")
            raise UnsupportedError(f"Not swept: {reason}")


def sweep(
    *, readers: Needs, runtime: str, quick: str, always_fed: str = ""
) -> Callable[[MakeCalls], Sweep]:
    """Make a function that makes calls into one test for each op. `quick` names that profile's."""
    return lambda body: Sweep(
        name=body.__name__,
        body=body,
        readers=readers,
        runtime=runtime,
        quick=tuple(quick.split()),
        always_fed=tuple(always_fed.split()),
    )


@functools.cache
def _usual_ops() -> tuple[tuple[str, ...], tuple[str, ...]]:
    """One search serves both sweeps of `quick`."""
    return tuple(listed("swept-ops")), tuple(listed("converted-ops"))


def _more_ops(scope: Scope, subject_name: str) -> Iterator[str]:
    subject = scope.subjects[subject_name]
    if scope.profile.sweeps_every_op:
        yield from subject.ops()
    yield from (op for op in scope.subjects.settings.ops if op in subject.ops())
    for path in scope.subjects.apply_patches().paths_taken_by(subject_name):
        yield from subject.ops_in(path)
