"""State in a TensorFlow graph, and the graphs that run a program whole or in two parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.programs.graph import Graph, Output
from harness.programs.program import AFTER_THE_STOP, Program
from harness.programs.state import State, Step


@dataclass(frozen=True)
class InAnyOrder:
    """Rows whose order TensorFlow does not promise. The first output has their keys."""

    outputs: Sequence[Output]


Result = Output | InAnyOrder
Results = dict[str, Result]


class GraphState(State[Graph]):
    def __init__(self, builder: Graph, first: Step, folder: str) -> None:
        """`folder` begins the names of its files, which move with it."""
        super().__init__(builder, first)
        self.folder = folder

    def look(self) -> Sequence[Result]:
        """What shows the state, after each step."""
        return ()

    def saved(self) -> Mapping[str, Output]:
        """What TensorFlow's own checkpoints hold of it."""
        return {}

    def restore(self, saved: Mapping[str, Output]) -> None:
        """The steps before the stop have been built, and will not run."""

    def arguments(self, step: Step) -> dict[str, Any]:
        """For any op that has an input or an attribute of that name."""
        return {}

    def call(self, step: Step, op: str = "", /, *inputs: Any, **named: Any) -> list[Output]:
        """The step's own op, or another, with `arguments` for all that is not given."""
        return self.build.node(self.spelt(op or step.op), *inputs, **self.arguments(step) | named)


class Run:
    """One program's part in one graph."""

    def __init__(self, graph: Graph, program: Program, number: int) -> None:
        assert issubclass(program.state, GraphState)
        graph.last = None
        self._graph, self._program, self._checkpoint = graph, program, f"./{number}-checkpoint"
        # Each has random numbers of its own, which another run would have used up.
        self._steps = [*map(replace, program.steps)]
        self._state = program.state(graph, self._steps[0], f"./{number}-")
        self._stop = program.stop or len(program.steps)

    def whole(self) -> Results:
        """If it has a stop, only the results that follow count."""
        before = self._take(range(self._stop))
        return self._go_on() if self._program.stop else before

    def until_the_stop(self) -> dict[str, int]:
        """Gives the dtype of each tensor in the checkpoint."""
        self._take(range(self._stop))
        if saved := self._state.saved():
            self._graph.node("SaveV2", *self._entries(saved), [*saved.values()])
        return {name: output.dtype for name, output in saved.items()}

    def from_the_stop(self, dtypes: Mapping[str, int]) -> Results:
        with self._graph.out_of_order():
            for step in self._steps[: self._stop]:
                self._state.take(step)
        if dtypes:
            read = self._graph.node("RestoreV2", *self._entries(dtypes), dtypes=dtypes.values())
            self._state.restore(dict(zip(dtypes, read, strict=True)))
        return self._go_on()

    def _entries(self, names: Mapping[str, object]) -> tuple[str, list[str], list[str]]:
        return self._checkpoint, [*names], [""] * len(names)

    def _go_on(self) -> Results:
        restored = _named(f"{AFTER_THE_STOP.format(self._stop)}: state", self._state.look())
        return restored | self._take(range(self._stop, len(self._steps)))

    def _take(self, positions: range) -> Results:
        results: Results = {}
        for at in positions:
            label = self._program.label(at)
            results |= _named(f"{label}: output", self._state.take(self._steps[at]))
            results |= _named(f"{label}: state", self._state.look())
        return results


def _named(stem: str, results: Sequence[Result]) -> Results:
    return {f"{stem} {at}": each for at, each in enumerate(results)}
