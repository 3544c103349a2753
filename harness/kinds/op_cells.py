"""What sweeps and programs share: a cell for each op, whose results are held to amd64's."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.engine.batches import PreparedCell
from harness.engine.client import Client
from harness.engine.needs import Needs
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Scenario, Scope
from harness.engine.trial import Trial
from harness.errors import CouldNotRunError, UnsupportedError
from harness.judging.computations import Outputs
from harness.judging.distortions import unswapped
from harness.judging.results import CellResult
from harness.kinds.comparing import CallComparison, Make
from harness.protocol.messages import XNNPACK
from harness.protocol.programs import ALWAYS_BUILT_DTYPES, Ops
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.calls import Call
from harness.values.cases import Case, tensors_in
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

WITH_XNNPACK = "xnnpack"
ALL_ZERO = "Every output is zero or empty, which would show no fault"


@dataclass(kw_only=True, eq=False)
class OpCells(Scenario):
    """Its cases are calls."""

    name: str
    readers: Needs
    quick: tuple[str, ...]

    builds_kernels = True

    @abstractmethod
    def expected(self, wheel: Client, calls: Sequence[Call]) -> Sequence[Outputs]: ...

    @abstractmethod
    def observed(
        self, writer: Client, reader: Client, calls: Sequence[Call]
    ) -> Sequence[Outputs]: ...

    @abstractmethod
    def ops_in(self, call: Call, pool: WorkerPool) -> Iterable[str]:
        """Those whose kernels it runs."""

    def why_blind(self, call: Call, outputs: Outputs) -> str | None:
        """Why a fault of the op would not have shown in these results, if it would not."""
        return ALL_ZERO if is_all_zero(outputs.values()) else None

    def ops_of_run(self, scope: Scope | None, subject_name: str) -> set[str]:
        return {*self.quick, *(_more_ops(scope, subject_name) if scope else ())} - {XNNPACK}

    def delegated(self, cells: Iterable[Cell], scope: Scope | None) -> Iterator[Cell]:
        """The same with XNNPACK, in the night, on request or if a patch bears on it."""
        if not (scope and self.runs_tflite):
            return
        more_ops = functools.cache(lambda subject: {*_more_ops(scope, subject)})
        for cell in cells:
            if scope.profile.sweeps_every_op or XNNPACK in more_ops(cell.reader.subject):
                yield replace(cell, variant=WITH_XNNPACK)

    @property
    @abstractmethod
    def runs_tflite(self) -> bool: ...

    def build_for(self, prepared: PreparedCell, cases: Sequence[Case]) -> None:
        for endpoint in {prepared.cell.writer, prepared.cell.reader} - {REFERENCE_ENDPOINT}:
            self._build(prepared.pool, endpoint, prepared.cell, cases)

    def run(self, trial: Trial, cases: list[Any], prepared: PreparedCell) -> None:
        cell, afresh = trial.cell, Client(prepared.pool, REFERENCE_ENDPOINT)

        def on_amd64(endpoint: Endpoint) -> Client:
            """Never the user's code, or a kernel that is wrong on every CPU would excuse itself."""
            if endpoint == REFERENCE_ENDPOINT:
                return afresh
            self._build(stock := prepared.pool.stock(), endpoint.control, cell, cases)
            return Client(stock, endpoint.control)

        @functools.cache
        def control() -> Make | None:
            try:
                return functools.partial(
                    self.observed, on_amd64(cell.writer), on_amd64(cell.reader)
                )
            except UnsupportedError:
                return None

        wheel = trial.writer if cell.writer == REFERENCE_ENDPOINT else afresh
        CallComparison(
            trial,
            prepared,
            on_wheel=functools.partial(self.expected, wheel),
            on_wheel_again=functools.partial(self.expected, afresh),
            on_cell=functools.partial(self.observed, trial.writer, trial.reader),
            control=control,
            why_blind=self.why_blind,
        ).record(cases)

    def is_blind(self, cases: Sequence[Case]) -> bool:
        tensors = [each for each in tensors_in(tuple(cases)) if each.dtype.swappable and each.size]
        return bool(tensors) and all(unswapped(tensor) == tensor for tensor in tensors)

    def _build(
        self, pool: WorkerPool, endpoint: Endpoint, cell: Cell, cases: Sequence[Case]
    ) -> None:
        subject, calls = pool.subjects[endpoint.subject], [*map(Call.of, cases)]
        named = {dtype for call in calls for dtype in call.dtypes}
        ops = {op for call in calls for op in self.ops_in(call, pool)} | {*parts_for(cell)}
        wanted = {
            op: named.intersection(subject.costly_dtypes(op)).union(ALWAYS_BUILT_DTYPES)
            for op in ops
        }
        unbuilt = pool.require(endpoint, wanted)
        for op in sorted(ops & unbuilt.keys(), key=lambda op: (op != cell.op, op)):
            reason = unbuilt[op] if op == cell.op else f"it needs {op}: {unbuilt[op]}"
            # These build in every tree that we know, so one that does not is news.
            if cell.op in self.quick and op != XNNPACK and not subject.ops_lacking([op]):
                raise CouldNotRunError(f"{cell.op} cannot be built for {endpoint}: {reason}")
            raise UnsupportedError(f"Not swept: {reason}")


def ops_to_name(cells: Iterable[CellResult]) -> set[str]:
    """As `--xarch-op`, so that a run has these cells whatever its patches."""
    return {op for cell in cells if cell.op for op in (cell.op, *parts_for(cell))}


def parts_for(cell: Cell | CellResult) -> Ops:
    """What it needs built besides kernels."""
    return {XNNPACK: ALWAYS_BUILT_DTYPES} if cell.variant == WITH_XNNPACK else {}


def is_all_zero(tensors: Iterable[Tensor]) -> bool:
    """Zeros are the same in any byte order, and are what many a misread index gives."""
    return not any(any(each.data) or any(each.strings) for each in tensors)


def _more_ops(scope: Scope, subject_name: str) -> Iterator[str]:
    subject = scope.subjects[subject_name]
    if scope.profile.sweeps_every_op:
        yield from subject.ops()
    yield from (op for op in scope.subjects.settings.ops if op == XNNPACK or op in subject.ops())
    for path in scope.subjects.apply_patches().paths_taken_by(subject_name):
        yield from subject.ops_in(path)
