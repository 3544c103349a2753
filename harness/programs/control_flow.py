"""A value that passes through loops, branches and calls, each of which adds to it."""

from collections.abc import Sequence
from typing import Any

from harness.programs.graph import Body, Graph, Output, Type
from harness.programs.graph_state import GraphState
from harness.programs.state import Step, start, step

# Only one half of each is set, so a condition that reads the other half is false.
_CONDITIONS = (("bool", True), ("bool", False), ("int32", 1), ("int64", 1), ("int64", 1 << 32))


def _adding(times: int) -> Body:
    """Of a value and a term, the sum with that many terms, and the term."""

    def body(graph: Graph, value: Output, term: Output) -> Sequence[Output]:
        for _ in range(times):
            value = graph("AddV2", value, term)
        return value, graph("Identity", term)

    return body


class Value(GraphState):
    dtypes = ("float32", "float64", "int32", "int64")
    usual = "Identity While If Case StatefulPartitionedCall"

    def look(self) -> list[Output]:
        return [self._value]

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            **dict.fromkeys(["input", "args", "arguments"], (self._value, step.values)),
            **dict.fromkeys(["Tout", "output_types"], [self.dtype] * 2),
            # The runtime either runs the op's own kernel or rewrites it into Switch and Merge.
            "_lower_using_switch_merge": step.random.random() < 0.5,
        }

    def _sum(self, times: int) -> str:
        return self.build.function([self.dtype] * 2, _adding(times))

    @start("Identity")
    def begin(self, step: Step) -> None:
        self._value = self.build(step.op, step.values)

    @step("(Stateless)?If")
    def choose(self, step: Step) -> None:
        kind, truth = step.random.choice(_CONDITIONS)
        branches = {"then_branch": self._sum(1), "else_branch": self._sum(2)}
        self._value, _ = self.call(step, cond=self.build.value(truth, kind), **branches)

    @step("(Stateless)?Case")
    def choose_among(self, step: Step) -> None:
        """The last branch is also that of any index out of range."""
        index, branches = step.random.randrange(1, 3), [*map(self._sum, range(1, 5))]
        self._value, _ = self.call(step, branch_index=index, branches=branches)

    @step("(Stateless)?While")
    def repeat(self, step: Step) -> None:
        kind, turns = step.random.choice(["int32", "int64"]), step.random.randrange(2, 5)
        kinds: list[Type] = [kind, self.dtype, self.dtype]
        cond = self.build.function(kinds, lambda g, turn, *_: [g("Less", turn, turns)])
        body = self.build.function(kinds, lambda g, n, *x: [g("AddV2", n, 1), *_adding(1)(g, *x)])
        first = [self.build.value(0, kind), self._value, step.values]
        _, self._value, _ = self.call(step, input=first, cond=cond, body=body)

    @step("For")
    def count(self, step: Step) -> None:
        kinds: list[Type] = ["int32", self.dtype, self.dtype]
        body = self.build.function(kinds, lambda g, _, *x: _adding(1)(g, *x))
        self._value, _ = self.call(
            step, start=1, limit=step.random.randrange(3, 9), delta=2, body=body
        )

    @step("(Stateful)?PartitionedCall MapDefun RemoteCall")
    def call_nested(self, step: Step) -> None:
        kinds, inner = [self.dtype] * 2, self._sum(1)
        outer = self.build.function(
            kinds, lambda g, *x: g.node("PartitionedCall", _adding(1)(g, *x), Tout=kinds, f=inner)
        )
        more = {"captured_inputs": [], "output_shapes": [step.row().shape] * 2}
        self._value, _ = self.call(
            step, f=outer, target="/job:localhost/replica:0/task:0/cpu:0", **more
        )
