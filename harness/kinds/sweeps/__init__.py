"""`@sweep`: a cell for each op, whose results on s390x are held to those on amd64."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.cache.store import BuildStep
from harness.cpp.file_lists import listed
from harness.engine.client import Client
from harness.engine.needs import Needs, routes
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Cases, Scope
from harness.errors import UnsupportedError
from harness.judging.computations import Outputs
from harness.judging.shrinking import Fit
from harness.kinds.op_cells import OpCells, parts_for
from harness.kinds.sweeps.calls import catalogued, is_valid_beside, variations
from harness.protocol.programs import Ops
from harness.subjects.full import REFERENCE
from harness.values.calls import Call
from harness.values.cases import Case
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint
from harness.wheels.catalogue import catalogue

MakeCalls = Callable[[Client, Client, Sequence[Call]], Sequence[Outputs]]
"""Given the wheel, for any file that must be written, and the endpoint that is to make them."""


@dataclass(kw_only=True, eq=False)
class Sweep(OpCells):
    body: MakeCalls
    runtime: str
    """Whose ops they are, as the catalogue names it."""
    always_fed: tuple[str, ...]
    """Dtypes that a loader gets wrong, which would hide what the kernel does."""

    checks = ("output *",)
    batch_size = 64

    @property
    def runs_tflite(self) -> bool:
        return self.runtime == "tflite"

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        cells = [
            Cell(scenario=self.name, op=op, writer=writer, reader=reader)
            for writer, reader in routes(endpoints, REFERENCE, self.readers)
            if not writer.is_big_endian
            for op in sorted(self.ops_of_run(scope, reader.subject))
        ]
        yield from (*cells, *self.delegated(cells, scope))

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        op, subject = str(cell.op), scope.subjects[cell.reader.subject]
        calls, obstacle = self._calls(cell, scope)
        if not calls:
            raise UnsupportedError(obstacle)
        unbuilt = set(subject.costly_dtypes(op)) - set(scope.profile.dtypes)
        if not (kept := [call for call in calls if unbuilt.isdisjoint(call.dtypes)]):
            raise UnsupportedError("Its calls need a dtype that only the night builds")
        if options := [*parts_for(cell)]:
            kept = [replace(call, settings={**call.settings, "options": options}) for call in kept]
        return variations(kept, self.always_fed)

    def steps_for(self, cell: Cell, scope: Scope) -> list[BuildStep]:
        """The search for calls covers little more than the ops of the run."""
        pin = scope.subjects.wheel.pin()
        if scope.profile.sweeps_every_op:
            return [catalogue(pin, None, None)]
        swept, converted = _usual_ops()
        if self.runs_tflite or cell.op in swept:
            return [catalogue(pin, swept, converted)]
        others = {*self.ops_of_run(scope, cell.reader.subject), str(cell.op)} - {*swept}
        return [catalogue(pin, tuple(sorted(others)), ())]

    def kernels_for(self, cell: Cell, scope: Scope) -> Ops:
        calls, _ = self._calls(cell, scope)
        return {str(cell.op): scope.profile.dtypes, **parts_for(cell)} if calls else {}

    def ops_in(self, call: Call, pool: WorkerPool) -> Iterable[str]:
        return [call.op]

    def expected(self, wheel: Client, calls: Sequence[Call]) -> Sequence[Outputs]:
        return self.body(wheel, wheel, calls)

    def observed(self, writer: Client, reader: Client, calls: Sequence[Call]) -> Sequence[Outputs]:
        return self.body(writer, reader, calls)

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        return super().shrink(case, lambda c: c if is_valid_beside(c, case) else case, still_fails)

    def describe(self, case: Case) -> str:
        return str(Call.of(case))

    @property
    def location(self) -> tuple[Path, int]:
        return Path(self.body.__code__.co_filename), self.body.__code__.co_firstlineno

    def _calls(self, cell: Cell, scope: Scope) -> tuple[list[Call], str]:
        (step,) = self.steps_for(cell, scope)
        return catalogued(scope.subjects.cache.get(step) / self.runtime / str(cell.op))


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
