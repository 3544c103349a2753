"""A sweep: a scenario with a cell for each op, whose cases are calls from the wheel's catalogue."""

import functools
import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hypothesis import strategies as st

from harness.engine.client import Client
from harness.engine.needs import Needs
from harness.engine.scenario import Cases, Scenario, Scope
from harness.environments.catalogue import catalogue
from harness.environments.programs import Ops
from harness.errors import UnsupportedError
from harness.protocol.wire import from_wire
from harness.subjects.full import REFERENCE
from harness.subjects.selection import Subjects
from harness.values.calls import Call
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.workers.python.frames import read_frame

MakeCalls = Callable[[Client, Client, Sequence[Call]], Sequence[Mapping[str, Tensor]]]
"""Given the wheel, for any file that must be written, and the endpoint that is to make them."""
_CALLS_IN_A_REQUEST = 64


@dataclass(frozen=True, kw_only=True)
class Sweep(Scenario):
    runtime: str
    """Whose ops they are, as the catalogue names it."""
    quick: tuple[str, ...]
    always_fed: tuple[str, ...]
    """Dtypes that a loader gets wrong, which would hide what the kernel does."""

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        for cell in super().cells(endpoints):
            ops = {*self.quick, *(_more_ops(scope, cell.reader.subject) if scope else ())}
            yield from (replace(cell, op=op) for op in sorted(ops))

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        calls = self._calls(cell, scope)

        def variant(call: Call, seed: int, constant: Sequence[bool]) -> Call:
            return self._with_constants(call.varied(seed), constant)

        most = max(len(call.inputs) for call in calls)
        examples = [calls[0], variant(calls[0], 0, [True] * most)]
        for number, call in enumerate(calls):
            examples.append(variant(call, number, []))
            fixed = [at not in call.free for at in range(len(call.inputs))]
            examples += [self._with_constants(call, fixed)] if any(fixed) and call.free else []
        flags = st.lists(st.booleans(), min_size=most, max_size=most)
        drawn = st.builds(variant, st.sampled_from(calls), st.integers(0, 2**32), flags)
        return Cases([call.as_case() for call in examples], drawn.map(Call.as_case))

    def _with_constants(self, call: Call, chosen: Sequence[bool]) -> Call:
        pairs = enumerate(zip(call.inputs, chosen, strict=False))
        return call.with_constants(
            {
                at
                for at, (each, is_one) in pairs
                if is_one and each.dtype.name not in self.always_fed
            }
        )

    def _calls(self, cell: Cell, scope: Scope) -> list[Call]:
        assert cell.op is not None
        calls, obstacle = _entry(scope.subjects, self.runtime, cell.op)
        costly = scope.subjects[cell.reader.subject].costly_dtypes(cell.op) if calls else ()
        spared = set(costly) - set(scope.profile.dtypes)
        if not (kept := [call for call in calls if spared.isdisjoint(call.dtypes)]):
            raise UnsupportedError(
                "Its calls need a dtype that only the night builds" if calls else obstacle
            )
        return kept


def sweep(
    *, readers: Needs, runtime: str, quick: str, always_fed: str = ""
) -> Callable[[MakeCalls], Sweep]:
    """Make a function that makes calls into one test for each op. `quick` names that profile's."""
    return lambda body: Sweep(
        body,
        REFERENCE,
        readers,
        batch_size=_CALLS_IN_A_REQUEST,
        where=lambda cell: not cell.writer.is_big_endian,
        runtime=runtime,
        quick=tuple(quick.split()),
        always_fed=tuple(always_fed.split()),
    )


def kernels_for(cells: Sequence[tuple[Scenario, Cell]], scope: Scope) -> Callable[[Endpoint], Ops]:
    """By endpoint, what these cells need built. An op with no call needs no kernel."""

    @functools.cache
    def planned(endpoint: Endpoint) -> Ops:
        return {
            cell.op: scope.profile.dtypes
            for scenario, cell in cells
            if isinstance(scenario, Sweep) and cell.op and cell.reader == endpoint
            if _entry(scope.subjects, scenario.runtime, cell.op)[0]
        }

    return planned


def _more_ops(scope: Scope, subject_name: str) -> Iterator[str]:
    subject = scope.subjects[subject_name]
    if scope.profile.sweeps_every_op:
        yield from subject.ops()
    yield from (op for op in scope.subjects.settings.ops if op in subject.ops())
    for path in scope.subjects.patched().paths_taken_by(subject_name):
        yield from subject.ops_in(path)


@functools.lru_cache(maxsize=4096)
def _entry(subjects: Subjects, runtime: str, op: str) -> tuple[list[Call], str]:
    """The op's calls, and what to say if there are none."""
    file = subjects.cache.get(catalogue(subjects.wheel.pin())) / runtime / op
    if not file.is_file():
        return [], "The wheel offers no such op"
    _, entry = read_frame(io.BytesIO(file.read_bytes()).read)
    calls = [
        Call(op, c["settings"], (*map(from_wire, c["inputs"]),), (*c["free"],), (*c["dtypes"],))
        for c in entry["calls"]
    ]
    return calls, f"Not swept: {entry['obstacle']}"
