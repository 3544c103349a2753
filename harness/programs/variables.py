"""Variables, and the optimisers that train them: as resources, and as TensorFlow 1's references."""

from collections.abc import Mapping
from typing import Any, ClassVar

from harness.programs.graph import Output
from harness.programs.graph_state import GraphState
from harness.programs.state import COLUMNS, FLOATS, NUMBERS, REALS, ROWS, Saved, Step, start, step
from harness.values.dtypes import as_dtype
from harness.values.tensor import Tensor

_AS_RESOURCES = {"Resource": "Resource", "VariableOp": "VariableOp", "Variable": "VarHandleOp"}
_AS_REFERENCES = {"Resource": "", "VariableOp": "", "Variable": "Variable(V2)?"}
_RESOURCE = 20
_CHOSEN = 3
# A larger l1 would set every weight to zero.
_FIXED_SETTINGS = {"l1": 0.01, "lr_power": -0.5, "global_step": 3}


class NamedVariables(GraphState):
    spellings: ClassVar[Mapping[str, str]] = _AS_RESOURCES
    saves = Saved.VALUES
    is_changed_in_place = True

    def declare(self, op: str) -> None:
        self._op = op
        self._held: dict[str, tuple[Output, Tensor]] = {}

    def variable(self, name: str, initial: Tensor) -> Output:
        """It is made on first use."""
        if name not in self._held:
            shared_name = self.build.new_name(name)
            like = {"dtype": initial.dtype, "shape": initial.shape, "shared_name": shared_name}
            self._held[name] = self.build(self._op, **like), initial
            self.restore({name: self.build.value(initial)})
        return self._held[name][0]

    def saved(self) -> Mapping[str, Output]:
        # A reference would show later changes too.
        read = "ReadVariableOp" if self.spellings["Resource"] else "DeepCopy"
        return {n: self.build(read, held, dtype=t.dtype) for n, (held, t) in self._held.items()}

    def restore(self, saved: Mapping[str, Output]) -> None:
        for name, value in saved.items():
            self.build.node(self.spelt("Assign<VariableOp>"), self._held[name][0], value)

    def look(self) -> list[Output]:
        return [*self.saved().values()]

    def indices(self, step: Step, depth: int = 1) -> Output:
        """Of different rows. With a depth of 2, each is in a row of its own."""
        rows = step.random.sample(range(ROWS), _CHOSEN)
        chosen = rows if depth == 1 else [[row] for row in rows]
        return self.build.value(chosen, step.random.choice(["int32", "int64"]))


class _Updates(NamedVariables):
    dtypes = NUMBERS

    @start("<Variable>")
    def begin(self, step: Step) -> None:
        self.declare(step.op)
        self._variable = self.variable("var", step.values)

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            **dict.fromkeys(["resource", "ref", "input", "data", "x"], self._variable),
            "dtype": self.dtype,
            "indices": lambda: self.indices(step, 2 if "Nd" in step.op else 1),
            "updates": step.rows(_CHOSEN),
            "value": step.values,
        }

    @step("Assign(Add|Sub)?<VariableOp> <Resource>Scatter(Nd)?(Update|Add|Sub|Mul)")
    def update(self, step: Step) -> None:
        self.call(step)

    @step("<Resource>Scatter(Nd)?(Div|Max|Min)", REALS)
    def update_by_order(self, step: Step) -> None:
        self.call(step)

    @step("<Resource>StridedSliceAssign")
    def assign_rows(self, step: Step) -> None:
        first, kind = step.random.randrange(2), step.random.choice(["int32", "int64"])
        bounds = {"begin": [first, 0], "end": [ROWS, COLUMNS], "strides": [2, 1]}
        self.call(step, value=step.rows(ROWS // 2), Index=kind, **bounds)

    @step("<Resource>CountUpTo")
    def count(self, step: Step) -> list[Output]:
        dtype = step.random.choice(["int32", "int64"])
        counter = self.variable(f"count_{dtype}", Tensor.telling(dtype, []))
        return self.call(step, "", counter, T=dtype, limit=2 ** (as_dtype(dtype).bits - 1) - 1)


class Variables(_Updates):
    usual = "VarHandleOp AssignAddVariableOp ResourceScatterUpdate ResourceGather"

    @step("ResourceGather(Nd)? ReadVariableOp VariableShape VarIsInitializedOp")
    def read(self, step: Step) -> list[Output]:
        return self.call(step, out_type=step.random.choice(["int32", "int64"]))


class ReferenceVariables(_Updates):
    spellings = _AS_REFERENCES
    usual = "VariableV2 AssignAdd ScatterUpdate"

    @step("IsVariableInitialized DeepCopy")
    def read(self, step: Step) -> list[Output]:
        return self.call(step)

    @step("Ref(Identity|Select|Merge|Switch) DebugGradientRefIdentity")
    def pass_on(self, step: Step) -> list[Output]:
        inputs = [self.variable("other", step.values)] * (step.op == "RefSelect")
        outputs = self.call(step, inputs=[*inputs, self._variable], index=1, pred=False)
        return [self.build("DeepCopy", outputs[0])]

    @step("(Destroy)?TemporaryVariable")
    def use_briefly(self, step: Step) -> list[Output]:
        like = {"shape": step.values.shape, "var_name": self.build.new_name("temporary")}
        assigned = self.build("Assign", *self.call(step, "TemporaryVariable", **like), step.values)
        return self.call(step, "DestroyTemporaryVariable", assigned, **like)


class Optimisers(NamedVariables):
    dtypes = FLOATS
    usual = "VarHandleOp ResourceApplyAdam ResourceSparseApplyAdagrad"

    @start("<Variable>")
    def begin(self, step: Step) -> None:
        self.declare(step.op)
        self.variable("var", step.values)

    @step(r"<Resource>(Sparse)?Apply\w+")
    def train(self, step: Step) -> None:
        """Its definition names its slots and its settings."""
        gradient = step.rows(_CHOSEN) if "Sparse" in step.op else step.values
        given: dict[str, Any] = {"grad": gradient, "delta": gradient, **_FIXED_SETTINGS}
        for argument in self.build.definition(step.op).input_arg:
            if argument.is_ref or argument.type == _RESOURCE:
                given[argument.name] = self.variable(argument.name, step.values)
            given.setdefault(argument.name, step.random.uniform(0.15, 0.85))
        given |= {"indices": lambda: self.indices(step), "T": self.dtype}
        self.call(step, use_nesterov=step.random.random() < 0.5, **given)


class ReferenceOptimisers(Optimisers):
    spellings = _AS_REFERENCES
    usual = "VariableV2 ApplyAdam SparseApplyAdagrad"
