"""Queues, and the other places in which a graph leaves values for later."""

from collections.abc import Mapping
from typing import Any, ClassVar

from harness.formats.op_graphs import text
from harness.programs.encodings import sparse_parts
from harness.programs.graph import Output
from harness.programs.graph_state import GraphState
from harness.programs.state import COLUMNS, FLOATS, ROWS, Step, start, step
from harness.values.tensor import Tensor

_TAKEN = 1


class Queue(GraphState):
    """An element is a priority and a row. No step may wait on an empty queue."""

    spellings: ClassVar[Mapping[str, str]] = {"V2": "V2"}
    usual = "FIFOQueue<V2> QueueEnqueue<V2> QueueDequeue<V2>"
    is_changed_in_place = True

    def arguments(self, step: Step) -> dict[str, Any]:
        return {"handle": lambda: self._queue, "component_types": ["int64", self.dtype]}

    def look(self) -> list[Output]:
        kinds = {"component_types": ["int64", self.dtype]}
        every = self.build.node(
            self.spelt("QueueDequeueMany<V2>"), self._queue, self._size, **kinds
        )
        self.build.node(self.spelt("QueueEnqueueMany<V2>"), self._queue, every)
        return every

    def _new(self, step: Step, op: str) -> Output:
        # A priority queue adds the first component itself.
        shapes = {"shapes": [(), (COLUMNS,)], "seed": 1, "seed2": step.seed + 1}
        if "Priority" in op:
            return self.call(
                step, op, component_types=[self.dtype], **shapes | {"shapes": [(COLUMNS,)]}
            )[0]
        return self.call(step, op, **shapes)[0]

    @start("(FIFO|PaddingFIFO|Priority|RandomShuffle)Queue<V2>")
    def begin(self, step: Step) -> None:
        self._queue: Output = self._new(step, step.op)
        self._size = 0
        self.put(Step(self.spelt("QueueEnqueueMany<V2>"), step.values, step.seed))

    @step("QueueEnqueue(Many)?<V2>")
    def put(self, step: Step) -> None:
        count = [ROWS] if "Many" in step.op else []
        priorities = Tensor.seeded("int64", count, step.seed + self._size)
        self.call(step, components=[priorities, step.values.resized([*count, COLUMNS])])
        self._size += priorities.size

    @step("QueueDequeue(Many|UpTo)?<V2>")
    def take_out(self, step: Step) -> list[Output]:
        self._size -= _TAKEN
        return self.call(step, n=_TAKEN)

    @step("QueueSize<V2>")
    def count(self, step: Step) -> list[Output]:
        return self.call(step)

    @step("Queue(Close|IsClosed)<V2>")
    def close_another(self, step: Step) -> list[Output]:
        other = self._new(step, "FIFOQueue<V2>")
        self.call(step, "QueueClose<V2>", other)
        return self.call(step, "QueueIsClosed<V2>", other)


class ReferenceQueue(Queue):
    spellings: ClassVar[Mapping[str, str]] = {"V2": ""}


class Containers(GraphState):
    """Each program is one step, which puts values in and takes them out."""

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            **dict.fromkeys(["dtype", "elem_type"], self.dtype),
            "dtypes": [self.dtype],
            "shared_name": self.folder.strip("./-"),
        }

    @start("Stack(Push|Pop)?(V2)?")
    def stack(self, step: Step) -> list[Output]:
        version = "V2" * step.op.endswith("V2")
        (stack,) = self.call(step, f"Stack{version}", max_size=258)
        pushed = [self.build(f"StackPush{version}", stack, x) for x in (step.values, step.row())]
        return [*pushed, *(self.call(step, f"StackPop{version}", stack)[0] for _ in pushed)]

    @start("Stage(Peek|Size)? Unstage")
    def stage(self, step: Step) -> list[Output]:
        for values in step.values, step.row():
            self.call(step, "Stage", [values])
        ops = "StagePeek", "StageSize", "Unstage"
        return [self.call(step, op, index=1)[0] for op in ops]

    @start("(Ordered)?Map(Stage|Peek|Size|Unstage|UnstageNoKey)")
    def stage_by_key(self, step: Step) -> list[Output]:
        kind, keys = step.op.partition("Map")[0] + "Map", step.random.sample(range(1 << 62), 2)
        for key, values in zip(keys, (step.values, step.row()), strict=True):
            self.call(step, f"{kind}Stage", key, [0], [values])
        ops = (kind + way for way in ("Peek", "Size", "Unstage", "UnstageNoKey"))
        return [each for op in ops for each in self.call(step, op, key=keys[0], indices=[0])]

    @start("(Resource)?(ConditionalAccumulator|Accumulator(Apply|Take)Gradient)", FLOATS)
    def accumulate(self, step: Step) -> list[Output]:
        kind = "Resource" * step.op.startswith("Resource")
        (held,) = self.call(step, f"{kind}ConditionalAccumulator", shape=step.values.shape)
        for _ in range(2):
            self.call(step, f"{kind}AccumulatorApplyGradient", held, 258, step.values)
        count = self.build(f"{kind}AccumulatorNumAccumulated", held)
        return [count, *self.call(step, f"{kind}AccumulatorTakeGradient", held, 2)]

    @start("Sparse(ConditionalAccumulator|Accumulator(Apply|Take)Gradient)", FLOATS)
    def accumulate_rows(self, step: Step) -> list[Output]:
        (held,) = self.call(step, "SparseConditionalAccumulator", shape=step.values.shape)
        for rows in [1, 4], [2, 4]:
            given = held, 258, rows, step.rows(2), step.values.shape
            self.call(step, "SparseAccumulatorApplyGradient", *given, has_known_shape=True)
        return self.call(step, "SparseAccumulatorTakeGradient", held, 2)

    @start("Add(Many)?SparseToTensorsMap TakeManySparseFromTensorsMap")
    def keep_sparse(self, step: Step) -> list[Output]:
        adding = step.op if step.op.startswith("Add") else "AddManySparseToTensorsMap"
        (handles,) = self.call(step, adding, **sparse_parts(step))
        return self.call(step, "TakeManySparseFromTensorsMap", self.build("Reshape", handles, [-1]))

    @start("Save(V2|Slices)? Restore(V2|Slice)? MergeV2Checkpoints", ("float32", "int64", "string"))
    def checkpoint(self, step: Step) -> list[Output]:
        version, path = "V2" * ("V2" in step.op), f"{self.folder}variables"
        saving = step.op if step.op.startswith("Save") else f"Save{version}"
        names = {"tensor_names": ["v"], "tensor_name": "v", "shape_and_slice": ""}
        names |= dict.fromkeys(["shape_and_slices", "shapes_and_slices"], ("",))
        self.call(step, saving, path, data=[step.values], tensors=[step.values], **names)
        if step.op.startswith("Merge"):
            self.build.node(step.op, [path], path := f"{path}-merged", delete_old_dirs=False)
        restoring = step.op if step.op.startswith("Restore") else f"Restore{version}"
        return self.call(step, restoring, path, dt=self.dtype, **names)


class Summaries(GraphState):
    """An event file. The time in each event is left out."""

    dtypes = ("float32",)
    _AFTER_THE_TIME = 9

    @start("Write(Scalar|Histogram|Audio|Image)?Summary (CreateSummaryFile|(Flush)?Summary)Writer")
    def write(self, step: Step) -> list[Output]:
        graph, folder = self.build, f"{self.folder}events"
        writer = graph("SummaryWriter", shared_name=graph.new_name("writer"))
        graph.node("CreateSummaryFileWriter", writer, folder, 258, 1 << 30, ".v2")
        op = step.op if step.op.startswith("Write") else "WriteScalarSummary"
        tensor = step.values.resized([1, ROWS, COLUMNS, 1]) if "Image" in op else step.values
        given = {"tensor": tensor, "values": tensor, "value": tensor.resized([]), "tag": "tag"}
        given |= {"summary_metadata": "", "sample_rate": 8000.0, "bad_color": [1, 2, 3]}
        graph.node(op, writer, step.random.getrandbits(62), max_images=1, max_outputs=1, **given)
        graph.node("FlushSummaryWriter", writer)
        structure = {"output_types": ["string"], "output_shapes": [()]}
        pattern = text(f"{folder}/*")  # Fed, or the wheel would match it before the run.
        events = graph("TFRecordDataset", graph("MatchingFiles", pattern), "", 258)
        # The first says only which version the file has.
        event = graph(
            "DatasetToSingleElement", graph("SkipDataset", events, 1, **structure), **structure
        )
        return [graph("Substr", event, self._AFTER_THE_TIME, 1 << 20)]
