"""A TFLite model, through whose operators pass any number of rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from harness.programs.lite_model import Kind, Subgraph, Value
from harness.programs.state import COLUMNS, ROWS, State, Step, start, step
from harness.values.arrays import as_tensor
from harness.values.dtypes import as_dtype
from harness.values.tensor import Tensor

_ROWS, _ONE = Kind("float32", (ROWS, COLUMNS)), Kind("float32", (1,))
_SEQUENCE, _HANDLE = Kind("float32", (ROWS, 1, COLUMNS)), Kind("resource", (1,))
_COUNT, _TRUTH = Kind("int32", (1,)), Kind("bool", (1,))
_TANH, _INT64, _STRING = 4, 4, 5
Body = Callable[[Subgraph, Value], list[Value]]


def _numbers(values: Any, dtype: str = "int32") -> Tensor:
    return as_tensor(np.array(values), as_dtype(dtype))


def _weights(step: Step, *shape: int) -> Tensor:
    values = [step.random.uniform(-0.8, 0.8) for _ in range(int(np.prod(shape)))]
    return _numbers(np.reshape(values, shape), "float32")


def _with_row(op: str, step: Step) -> Body:
    return lambda graph, rows: graph.operator(op, [rows, step.row()], [_ROWS], op.title())


class _Rows(State[Subgraph]):
    """The first input has a free dimension, and is resized between runs."""

    dtypes = ("float32",)

    def feed(self, step: Step) -> None:
        self.rows = self.build.fed(step.values, shapeSignature=[-1, COLUMNS])

    def through(self, op: str, inputs: Sequence[Value], options: str, **fields: Any) -> list[Value]:
        (self.rows,) = self.build.operator(op, [*inputs, self.rows], [_ROWS], options, **fields)
        return [self.rows]


class LiteCase(_Rows):
    """Its kernel takes every subgraph of the model for a branch, so it has no company."""

    @start("STABLEHLO_CASE")
    def choose_among(self, step: Step) -> list[Value]:
        self.feed(step)
        ops = "ADD", "MUL", "SUB"
        branches = [self.build.subgraph([_ROWS], _with_row(op, step)) for op in ops]
        index = self.build.fed(_numbers([1]))
        return self.through(step.op, [index], "StablehloCase", branchSubgraphIndices=branches)


class LiteChain(_Rows):
    usual = "ADD WHILE IF READ_VARIABLE UNIDIRECTIONAL_SEQUENCE_LSTM"

    @start("ADD")
    def begin(self, step: Step) -> list[Value]:
        self.feed(step)
        (self.rows,) = _with_row(step.op, step)(self.build, self.rows)
        return [self.rows]

    @step("IF")
    def choose(self, step: Step) -> list[Value]:
        yes, no = (self.build.subgraph([_ROWS], _with_row(op, step)) for op in ("ADD", "MUL"))
        truth = self.build.fed(_numbers([step.random.random() < 0.5], "bool"))
        return self.through(step.op, [truth], "If", thenSubgraphIndex=yes, elseSubgraphIndex=no)

    @step("WHILE")
    def repeat(self, step: Step) -> list[Value]:
        kinds, turns = [_COUNT, _ROWS], _numbers([step.random.randrange(2, 5)])

        def turn(graph: Subgraph, count: Value, rows: Value) -> list[Value]:
            counted = graph.operator("ADD", [count, _numbers([1])], [_COUNT], "Add")
            return [*counted, *_with_row("ADD", step)(graph, rows)]

        cond = self.build.subgraph(kinds, lambda g, n, _: g.operator("LESS", [n, turns], [_TRUTH]))
        places = {"condSubgraphIndex": cond, "bodySubgraphIndex": self.build.subgraph(kinds, turn)}
        first = [self.build.fed(_numbers([0])), self.rows]
        count, self.rows = self.build.operator(step.op, first, kinds, "While", **places)
        return [count, self.rows]

    @step("STABLEHLO_COMPOSITE")
    def call(self, step: Step) -> list[Value]:
        body = self.build.subgraph([_ROWS], _with_row("MUL", step))
        named = {"name": "scale", "compositeAttributes": [0], "decompositionSubgraphIndex": body}
        return self.through(step.op, [], "StableHLOComposite", **named)

    @step("CALL_ONCE VAR_HANDLE (READ|ASSIGN)_VARIABLE")
    def keep(self, step: Step) -> list[Value]:
        """A variable that is set once, and grows with each run."""
        name, row = f"variable_{len(self.build.buffers)}", Kind("float32", (COLUMNS,))

        def handle(graph: Subgraph) -> Value:
            return graph.operator("VAR_HANDLE", [], [_HANDLE], "VarHandle", sharedName=name)[0]

        first = self.build.subgraph(
            [], lambda g: g.operator("ASSIGN_VARIABLE", [handle(g), step.row()], [])
        )
        self.build.operator("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=first)
        (read,) = self.build.operator("READ_VARIABLE", [variable := handle(self.build)], [row])
        (grown,) = self.build.operator("ADD", [read, step.row()], [row], "Add")
        self.build.operator("ASSIGN_VARIABLE", [variable, grown], [])
        return [grown]

    @step("HASHTABLE(_FIND|_IMPORT|_SIZE)?")
    def look_up(self, step: Step) -> list[Value]:
        """Strings are fed, since loaders get a constant's wrong."""
        pairs = [
            (Tensor.seeded(d, [4], step.seed + 1), n)
            for d, n in (("int64", _INT64), ("string", _STRING))
        ]
        step.random.shuffle(pairs)
        (keys, key_type), (values, value_type) = pairs
        fields = {"tableId": len(self.build.feeds), "keyDtype": key_type, "valueDtype": value_type}
        graph, wanted = self.build, keys.resized([5])
        (table,) = graph.operator("HASHTABLE", [], [_HANDLE], "Hashtable", **fields)
        graph.operator("HASHTABLE_IMPORT", [table, graph.fed(keys), graph.fed(values)], [])
        default, found = graph.fed(Tensor.telling(values.dtype, [1])), Kind(values.dtype.name, (5,))
        return [
            *graph.operator("HASHTABLE_FIND", [table, graph.fed(wanted), default], [found]),
            *graph.operator("HASHTABLE_SIZE", [table], [Kind("int64", (1,))]),
        ]

    def _memory(self, batch: int = 1) -> Value:
        return self.build.tensor(Kind("float32", (batch, COLUMNS)), isVariable=True)

    def _sequence(self) -> Value:
        return self.build.operator("RESHAPE", [self.rows, _numbers([-1, 1, COLUMNS])], [_SEQUENCE])[
            0
        ]

    @step("LSTM (UNI|BI)DIRECTIONAL_SEQUENCE_LSTM")
    def lstm(self, step: Step) -> list[Value]:
        def cell() -> list[Tensor | None]:
            """Weights for the input and the state, peepholes and biases, and no projection."""
            matrices = [_weights(step, COLUMNS, COLUMNS) for _ in range(8)]
            return [*matrices, *(_weights(step, COLUMNS) for _ in range(7)), None, None]

        ways, is_plain = 2 if step.op.startswith("BI") else 1, step.op == "LSTM"
        inputs: list[Any] = [self.build.fed(step.rows(1)) if is_plain else self._sequence()]
        inputs += [each for _ in range(ways) for each in cell()]
        inputs += [self._memory() for _ in range(2 * ways)] + [None] * (9 if ways == 2 else 4)
        options = step.op.removesuffix("LSTM").title().replace("_", "") + "LSTM"
        fields = {"fusedActivationFunction": _TANH, "cellClip": 3.7, "timeMajor": True}
        return self.build.operator(step.op, inputs, [_SEQUENCE] * ways, options, **fields)

    @step("BIDIRECTIONAL_SEQUENCE_RNN")
    def rnn(self, step: Step) -> list[Value]:
        inputs: list[Any] = [self._sequence()]
        for _ in "forward", "backward":
            inputs += [_weights(step, COLUMNS, COLUMNS), _weights(step, COLUMNS, COLUMNS)]
            inputs += [_weights(step, COLUMNS), self._memory()]
        fields = {"fusedActivationFunction": _TANH, "timeMajor": True}
        options = "BidirectionalSequenceRNN"
        return self.build.operator(step.op, inputs + [None] * 3, [_SEQUENCE] * 2, options, **fields)

    def _sum(self) -> int:
        return self.build.subgraph([_ONE] * 2, lambda g, *x: g.operator("STABLEHLO_ADD", x, [_ONE]))

    def _indices(self, step: Step) -> Value:
        rows = [[row] for row in step.random.sample(range(ROWS), 3)]
        return self.build.fed(_numbers(rows, step.random.choice(["int32", "int64"])))

    @step("STABLEHLO_GATHER")
    def gather(self, step: Step) -> list[Value]:
        fields = {"offsetDims": [1], "collapsedSliceDims": [0], "startIndexMap": [0]}
        sizes = {"indexVectorDim": 1, "sliceSizes": [1, COLUMNS]}
        inputs = [self.build.fed(step.values), self._indices(step)]
        return self.build.operator(step.op, inputs, [_ROWS], "StablehloGather", **fields, **sizes)

    @step("STABLEHLO_SCATTER")
    def scatter(self, step: Step) -> list[Value]:
        fields = {
            "updateWindowDims": [1],
            "insertedWindowDims": [0],
            "scatterDimsToOperandDims": [0],
        }
        more = {"indexVectorDim": 1, "updateComputationSubgraphIndex": self._sum()}
        inputs: list[Any] = [
            self.build.fed(step.values),
            self._indices(step),
            _weights(step, 3, COLUMNS),
        ]
        return self.build.operator(step.op, inputs, [_ROWS], "StablehloScatter", **fields, **more)

    @step("(STABLEHLO_)?REDUCE_WINDOW")
    def reduce_windows(self, step: Step) -> list[Value]:
        inputs: list[Any] = [self.build.fed(step.values), _weights(step, 1)]
        window = {"windowDimensions": [2, 1], "windowStrides": [2, 1], "windowDilations": [2, 1]}
        if step.op == "REDUCE_WINDOW":
            inputs += [_numbers(each, "int64") for each in window.values()]
            return self.build.operator(step.op, inputs, [_ROWS], "ReduceWindow", reduceFunction=1)
        more = {"baseDilations": [1, 2], "padding": [1, 0, 0, 1], "bodySubgraphIndex": self._sum()}
        return self.build.operator(
            step.op, inputs, [_ROWS], "StablehloReduceWindow", **window, **more
        )

    @step("RFFT2D")
    def transform(self, step: Step) -> list[Value]:
        inputs: list[Any] = [self.build.fed(step.values), _numbers([4, COLUMNS])]
        return self.build.operator(step.op, inputs, [Kind("complex64", (4, COLUMNS))])

    @step("NumericVerify")
    def compare(self, step: Step) -> list[Value]:
        scale = {"_": "QuantizationParametersT", "scale": [0.007], "zeroPoint": [3]}
        quantized = self.build.fed(
            Tensor.seeded("int16", _ROWS.shape, step.seed), quantization=scale
        )
        options = [*flexbuffers.Dumps({"tolerance": 5.0, "log_if_failed": False})]
        inputs = [quantized, self.build.fed(step.values)]
        return self.build.operator(step.op, inputs, [_ROWS], customOptions=options)

    @step("TFLite_Detection_PostProcess")
    def detect(self, step: Step) -> list[Value]:
        settings = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": COLUMNS}
        limits = {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.6}
        scales = {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
        way = {"use_regular_nms": step.random.random() < 0.5}
        anchors = _numbers([[at + 0.5, 0.5, 1.1, 0.9] for at in range(ROWS)], "float32")
        scores = step.values.resized([1, ROWS, COLUMNS])
        inputs: list[Any] = [
            self.build.fed(_weights(step, 1, ROWS, 4)),
            self.build.fed(scores),
            anchors,
        ]
        options = [*flexbuffers.Dumps({**settings, **limits, **scales, **way})]
        return self.build.operator(step.op, inputs, [_ONE] * 4, customOptions=options)
