"""`programs_on`: a cell for each op of some kinds of state, as one step of short programs."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.engine.client import Client
from harness.engine.needs import routes
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Cases, Scope
from harness.formats.schema import Proto
from harness.judging.computations import Outputs
from harness.judging.shrinking import Fit
from harness.kinds.op_cells import ALL_ZERO, OpCells, is_all_zero, parts_for
from harness.kinds.programs.drawing import Drawing
from harness.kinds.programs.running import run_in_interpreter, run_moved, run_whole
from harness.programs.graph import Graph
from harness.programs.graph_state import GraphState, Run
from harness.programs.lite_model import model_of
from harness.programs.program import AFTER_THE_STOP, Program
from harness.programs.state import Saved, State
from harness.protocol.programs import Ops
from harness.subjects.full import REFERENCE
from harness.values.calls import Call
from harness.values.cases import Case
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

MOVED = "moved"
_COMMONEST_DTYPES = ("float32", "int32", "int64", "string")
_NO_CHANGE = "The step changes nothing that the program shows"


@dataclass(kw_only=True, eq=False)
class ProgramCells(OpCells):
    states: Sequence[type[State[Any]]]

    checks = ("step *",)

    @property
    def runs_tflite(self) -> bool:
        return not issubclass(self.states[0], GraphState)

    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterator[Cell]:
        for writer, reader in routes(endpoints, REFERENCE, self.readers):
            if not writer.is_big_endian:
                ops = sorted(filter(self._state_for, self.ops_of_run(scope, reader.subject)))
                whole = [
                    Cell(scenario=self.name, op=op, writer=writer, reader=reader) for op in ops
                ]
                yield from (*whole, *self.delegated(whole, scope))
                yield from (moved for cell in whole for moved in self._moved(cell))

    def _moved(self, whole: Cell) -> Iterator[Cell]:
        """The other byte order refuses any variant, so the ops of `quick` stand for the rest."""
        wheel, other, state = whole.writer, whole.reader, self._state_for(str(whole.op))
        assert state
        ways = [(other, other)] if state.saves is Saved.VARIANTS else []
        if state.saves is Saved.VALUES or (ways and whole.op in self.quick):
            ways += [(wheel, other), (other, wheel)]
        for writer, reader in ways:
            yield Cell(scenario=self.name, op=whole.op, variant=MOVED, writer=writer, reader=reader)

    def can_test(self, op: str) -> bool:
        return self._state_for(op) is not None

    def cases_in(self, cell: Cell, scope: Scope) -> Cases:
        drawing, profile = self._drawing(cell, scope), scope.profile
        strategy = drawing.programs().map(_as_case)
        return Cases(
            [*map(_as_case, drawing.examples())], strategy, share=profile.share_for_programs
        )

    def kernels_for(self, cell: Cell, scope: Scope) -> Ops:
        drawing, definitions = self._drawing(cell, scope), scope.subjects.wheel.op_definitions
        if not self.runs_tflite and cell.op not in definitions:
            return {}
        ops = {op for each in drawing.with_all_company() for op in _ops_in(each, definitions)}
        return {**dict.fromkeys(ops, scope.profile.dtypes), **parts_for(cell)}

    def ops_in(self, call: Call, pool: WorkerPool) -> Iterable[str]:
        return _ops_in(self._program(call), pool.subjects.wheel.op_definitions)

    def expected(self, wheel: Client, calls: Sequence[Call]) -> Sequence[Outputs]:
        """A program never moves here."""
        if self.runs_tflite:
            return self.observed(wheel, wheel, calls)
        return run_whole(wheel, [*map(self._program, calls)])

    def observed(self, writer: Client, reader: Client, calls: Sequence[Call]) -> Sequence[Outputs]:
        programs = [*map(self._program, calls)]
        if self.runs_tflite:
            return [run_in_interpreter(reader, writer, each) for each in programs]
        return (
            run_moved(writer, reader, programs) if programs[0].stop else run_whole(reader, programs)
        )

    def why_blind(self, call: Call, outputs: Outputs) -> str | None:
        program = self._program(call)

        def named(beginning: str) -> list[Tensor]:
            return [each for name, each in outputs.items() if name.startswith(beginning)]

        if program.stop:
            return ALL_ZERO if is_all_zero(named(AFTER_THE_STOP.format(program.stop))) else None
        why = None
        for at in (at for at, step in enumerate(program.steps) if step.op == program.op):
            own, state = named(f"{program.label(at)}: output"), named(f"{program.label(at)}: state")
            is_as_before = at and state == named(f"{program.label(at - 1)}: state")
            if is_all_zero(own or state):
                why = ALL_ZERO
            elif not own and is_as_before and program.state.is_changed_in_place:
                why = _NO_CHANGE
            else:
                return None
        return why

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        """To the fewest steps."""
        program = self._program(Call.of(case))
        for at in reversed(range(1, len(program.steps))):
            if still_fails(_as_case(shorter := program.without(at))):
                program = shorter
        return _as_case(program)

    def describe(self, case: Case) -> str:
        return str(self._program(Call.of(case)))

    def _program(self, call: Call) -> Program:
        return Program.of(call, self.states)

    def _state_for(self, op: str) -> type[State[Any]] | None:
        return next((state for state in self.states if state.move_for(op)), None)

    def _drawing(self, cell: Cell, scope: Scope) -> Drawing:
        state = self._state_for(str(cell.op))
        assert state
        dtypes = (*_COMMONEST_DTYPES, *scope.profile.dtypes)
        return Drawing(state, str(cell.op), dtypes, cell.variant == MOVED, (*parts_for(cell),))


def programs_on(*states: type[State[Any]], name: str, quick: str = "") -> ProgramCells:
    """One test for each op that these states have a step for. `quick` names that profile's."""
    needs = run_whole if issubclass(states[0], GraphState) else run_in_interpreter
    return ProgramCells(name=name, states=states, quick=(*quick.split(),), readers=[needs])


def _as_case(program: Program) -> Case:
    return program.as_call().as_case()


def _ops_in(program: Program, definitions: Mapping[str, Proto]) -> set[str]:
    if not issubclass(program.state, GraphState):
        return {*model_of(program)[0].ops}
    graph = Graph(definitions)
    if program.stop:
        Run(graph, program, 0).from_the_stop(Run(graph, program, 0).until_the_stop())
    else:
        Run(graph, program, 0).whole()
    return graph.ops
