"""A `tf.data` pipeline, which each step lengthens, and an iterator over it."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.programs.graph import VARIANT, Graph, Output, Type
from harness.programs.graph_state import GraphState
from harness.programs.state import COLUMNS, ROWS, Saved, Step, start, step
from harness.values.tensor import Tensor

_DOZEN, _SHOWN = 12, 8
# A serialized Options that turns off the rewrites and the autotuning, for which we lack Grappler.
_AS_WRITTEN = b"\x1a\x02\x08\x00\x3a\x02\x08\x00"
_CAPTURES = """other_arguments key_func_other_arguments init_func_other_arguments
    reduce_func_other_arguments finalize_func_other_arguments window_size_func_other_arguments
    reader_func_other_args shard_func_other_args""".split()
_NUMBERS = {
    **dict.fromkeys(["count", "cycle_length", "block_length", "num_parallel_calls"], 2),
    **dict.fromkeys(["buffer_output_elements", "prefetch_input_elements", "shift"], 2),
    **dict.fromkeys(["num_shards", "num_threads", "num_replicas", "window_shift"], 2),
    **dict.fromkeys(["index", "stride", "window_stride", "max_intra_op_parallelism"], 1),
    **dict.fromkeys(["buffer_size", "batch_size", "size", "window_size"], 3),
    **dict.fromkeys(["drop_remainder", "sloppy"], False),
    "sleep_microseconds": 1,
    "cardinality": _DOZEN,
    "rate": 0.7,
}


def same(graph: Graph, *arguments: Output) -> list[Output]:
    return [graph("Identity", each) for each in arguments]


class Datasets(GraphState):
    """What is common to a pipeline and to its files. An element is one tensor."""

    dtypes = ("float32", "int64", "string")

    def __init__(self, builder: Graph, first: Step, folder: str) -> None:
        super().__init__(builder, first, folder)
        self.element: Type = self.dtype

    def dataset(self, op: str, *inputs: Any, **named: Any) -> Output:
        structure = {"output_types": [self.element], "output_shapes": [None]}
        return self.build(op, *inputs, **structure | named)

    def slices(self, values: Tensor) -> Output:
        return self.dataset("TensorSliceDataset", [values])

    def iterator_over(
        self, dataset: Output, op: str = "AnonymousIteratorV3", **named: Any
    ) -> Output:
        plain = self.dataset("OptionsDataset", dataset, serialized_options=_AS_WRITTEN, **named)
        iterator = self.dataset(op, shared_name=self.build.new_name("it"), container="", **named)
        self.build.node("MakeIterator", plain, iterator)
        return iterator

    def first_of(self, dataset: Output) -> Output:
        return self.dataset("IteratorGetNext", self.iterator_over(dataset))

    def batched(self, dataset: Output, size: int) -> Output:
        return self.dataset("BatchDatasetV2", dataset, size, False)

    def constant(self, kinds: Sequence[Type], value: Any, kind: Type) -> str:
        return self.build.function(kinds, lambda graph, *_: [graph.value(value, kind)])

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            **_NUMBERS,
            **dict.fromkeys(_CAPTURES, ()),
            **dict.fromkeys(["seed", "seed2"], step.random.getrandbits(62)),
            "seed_generator": lambda: self.build("DummySeedGenerator"),
            "cache": lambda: self.build("DummyMemoryCache"),
            "output_types": [self.element],
            "output_shapes": [None],
            "deterministic": "true",
            "reader_func": lambda: self.build.function([VARIANT], self._flattened),
            "shard_func": lambda: self.constant([self.element], 0, "int64"),
        }

    def _flattened(self, graph: Graph, datasets: Output) -> list[Output]:
        structure = {"output_types": [self.element], "output_shapes": [None]}
        return [
            graph("FlatMapDataset", datasets, [], f=graph.function([VARIANT], same), **structure)
        ]


class Pipeline(Datasets):
    usual = "TensorSliceDataset ShuffleDatasetV3 MapDataset"
    saves = Saved.VARIANTS
    _iterator: Output | None = None

    def becomes(self, dataset: Output) -> None:
        self._dataset, self._iterator = dataset, None

    def dozen(self) -> Output:
        """So that a step which drops elements leaves some."""
        return self.dataset("TakeDataset", self.dataset("RepeatDataset", self._dataset, -1), _DOZEN)

    def endless(self) -> Output:
        return self.batched(self.dataset("RepeatDataset", self._dataset, -1), _SHOWN)

    def iterator(self) -> Output:
        self._iterator = self._iterator or self.iterator_over(self.endless())
        return self._iterator

    def look(self) -> list[Output]:
        return [self.dataset("IteratorGetNext", self.iterator())]

    def saved(self) -> Mapping[str, Output]:
        return {"iterator": self.build("SerializeIterator", self.iterator())}

    def restore(self, saved: Mapping[str, Output]) -> None:
        self._iterator = None
        self.build.node("DeserializeIterator", self.iterator(), saved["iterator"])

    def arguments(self, step: Step) -> dict[str, Any]:
        graph, one = self.build, [self.element]

        def twice(inner: Graph, element: Output) -> list[Output]:
            single = inner("TensorDataset", [element], output_shapes=[None])
            return [inner("RepeatDataset", single, 2, output_types=one, output_shapes=[None])]

        makes_datasets = "FlatMap" in step.op or "Interleave" in step.op
        return super().arguments(step) | {
            **dict.fromkeys(["input_dataset", "another_dataset", "dataset"], lambda: self._dataset),
            **dict.fromkeys(
                ["input_datasets", "data_input_datasets"],
                lambda: [self._dataset] * (1 + ("Zip" not in step.op)),
            ),
            **dict.fromkeys(["filename", "serialized_options", "counter_prefix"], ""),
            "f": lambda: graph.function(one, twice if makes_datasets else same),
            "predicate": lambda: self.constant(one, True, "bool"),
            "tag": "tag",
            "thread_pool": lambda: graph("ThreadPoolHandle", num_threads=1, display_name="pool"),
            "stats_aggregator": lambda: graph("StatsAggregatorHandle"),
            "selector_input_dataset": lambda: graph(
                "TensorSliceDataset", [graph.value([1, 0, 1], "int64")], output_shapes=[()]
            ),
        }

    @start("TensorSliceDataset TensorDataset ListDataset")
    def from_tensors(self, step: Step) -> None:
        rows = [step.row(), _last_row(step)]
        self.becomes(self.call(step, components=[step.values], tensors=rows)[0])

    @start("RangeDataset (Experimental)?RandomDataset(V2)?", ("int64",))
    def from_numbers(self, step: Step) -> None:
        first = step.random.getrandbits(60)
        (numbers,) = self.call(step, start=first, stop=first + (ROWS << 33), step=0x102030405)
        self.becomes(self.dataset("TakeDataset", numbers, _DOZEN))

    @start("TextLineDataset FixedLengthRecordDataset(V2)? (Experimental)?CSVDataset(V2)?")
    def from_text(self, step: Step) -> None:
        lines = [step.values.value_at(at).replace(",", "")[:12] for at in range(ROWS)]
        lines = [f"{line.replace(chr(34), ''):>12}\n" for line in lines]
        self.element, path = self.dtype if "CSV" in step.op else "string", f"{self.folder}text"
        self.build.node("WriteFile", path, "".join(lines))
        layout = {"header_bytes": 13, "record_bytes": 13, "footer_bytes": 0, "compression_type": ""}
        layout |= {"header": False, "field_delim": ",", "use_quote_delim": True, "na_value": ""}
        columns = {
            "select_cols": [],
            "exclude_cols": [],
            "record_defaults": [step.values.resized([1])],
        }
        self.becomes(self.call(step, filenames=path, **layout, **columns)[0])

    @step(
        """Shuffle(AndRepeat)?Dataset ShuffleDatasetV3 ShuffleAndRepeatDatasetV2
        (Repeat|Prefetch|Concatenate|Zip|Options|Finalize|Model|FlatMap|Interleave)Dataset
        (Parallel)?(Map|Filter)Dataset(V2)? (Legacy)?ParallelInterleaveDataset(V.)?
        (Experimental)?(Sleep|IgnoreErrors|NonSerializable|MaxIntraOpParallelism|TakeWhile)Dataset
        (Experimental)?((Private)?ThreadPool|(Latency|BytesProduced)Stats|SetStatsAggregator)Dataset
        (Experimental)?DirectedInterleaveDataset
        ExperimentalParallelInterleaveDataset GlobalShuffleDataset"""
    )
    def transform(self, step: Step) -> None:
        self.becomes(self.call(step)[0])

    @step("(Take|Skip|Shard|Sampling|AssertCardinality)Dataset")
    def thin_out(self, step: Step) -> None:
        self.becomes(self.call(step, input_dataset=self.dozen())[0])

    @step("(Experimental)?UniqueDataset", ("int64", "string"))
    def drop_repeats(self, step: Step) -> None:
        self.becomes(self.call(step, input_dataset=self.slices(step.values.resized([ROWS])))[0])

    @step("(Experimental)?ScanDataset ReduceDataset")
    def accumulate(self, step: Step) -> list[Output]:
        """The state is the last element, and a scan gives the one before."""
        count = 1 if step.op == "ReduceDataset" else 2
        f = self.build.function([self.element] * 2, lambda g, old, new: same(g, new, old)[:count])
        (made,) = self.call(step, initial_state=[step.row()], f=f)
        if count == 1:
            return [made]
        self.becomes(made)
        return []

    @step(
        """(Parallel)?BatchDataset(V2)? (Experimental)?(MapAndBatch|SlidingWindow|Unbatch)Dataset
        (Experimental)?RebatchDataset RebatchDatasetV2"""
    )
    def batch(self, step: Step) -> list[Output]:
        """Unbatching hides where a batch ends, so the first is shown too."""
        batches = self.batched(self.dozen(), 4) if "batch" in step.op else self.dozen()
        if "Unbatch" not in step.op:
            (batches,) = self.call(step, input_dataset=batches, batch_sizes=[3, 1])
        self.becomes(self.dataset(step.op if "Unbatch" in step.op else "UnbatchDataset", batches))
        return [self.first_of(batches)]

    @step("PaddedBatchDataset(V2)? (Experimental)?DenseToSparseBatchDataset")
    def pad(self, step: Step) -> list[Output]:
        rows = self.build("TensorSliceDataset", [step.values], output_shapes=[(COLUMNS,)])
        padding = {
            "padded_shapes": [[5]],
            "row_shape": [5],
            "padding_values": [step.values.resized([])],
        }
        kind = self.dtype if "Padded" in step.op else VARIANT
        structure: dict[str, Any] = {"output_types": [kind], "output_shapes": [None]}
        (padded,) = self.call(step, input_dataset=rows, **padding, **structure)
        first = self.build("IteratorGetNext", self.iterator_over(padded, **structure), **structure)
        return (
            [first]
            if kind != VARIANT
            else self.build.node("DeserializeSparse", first, dtype=self.dtype)
        )

    @step("WindowDataset (Experimental)?GroupByWindowDataset")
    def window(self, step: Step) -> None:
        grouping = {
            "key_func": lambda: self.constant([self.element], 258, "int64"),
            "window_size_func": lambda: self.constant(["int64"], 3, "int64"),
            "reduce_func": lambda: self.build.function(
                ["int64", VARIANT], lambda g, _, w: same(g, w)
            ),
        }
        if "Group" in step.op:
            self.becomes(self.call(step, **grouping)[0])
        else:
            (windows,) = self.call(step, output_types=[VARIANT], output_shapes=[()])
            self.becomes(
                self.dataset("FlatMapDataset", windows, [], f=self.build.function([VARIANT], same))
            )

    @step("(Experimental)?GroupByReducerDataset")
    def group(self, step: Step) -> None:
        functions = {
            "key_func": self.constant([self.element], 258, "int64"),
            "init_func": self.build.function(["int64", self.element], lambda g, _, x: same(g, x)),
            "reduce_func": self.build.function([self.element] * 2, lambda g, _, x: same(g, x)),
            "finalize_func": self.build.function([self.element], same),
        }
        self.becomes(self.call(step, init_func_other_arguments=[step.row()], **functions)[0])

    @step("(Un)?[wW]rapDatasetVariant Dataset(FromGraph|ToGraph|ToGraphV2)")
    def pack(self, step: Step) -> None:
        ops = ["WrapDatasetVariant", "UnwrapDatasetVariant"]
        if "Graph" in step.op:
            ops = [step.op.replace("FromGraph", "ToGraphV2"), "DatasetFromGraph"]
        self.becomes(self.build(ops[1], self.build(ops[0], self._dataset)))

    @step("(Experimental)?DatasetCardinality ComputeBatchSize DatasetToSingleElement")
    def measure(self, step: Step) -> list[Output]:
        if step.op == "DatasetToSingleElement":
            return self.call(step, "", self.dataset("TakeDataset", self._dataset, 1))
        return self.call(step, "", self.dataset("BatchDatasetV2", self.dozen(), 3, True))

    @step("GetElementAtIndex")
    def pick(self, step: Step) -> list[Output]:
        rows = self.build("TensorSliceDataset", [step.values], output_shapes=[None])
        return self.call(step, "", rows, step.random.randrange(1, ROWS), output_types=[self.dtype])

    @step("MakeIterator Iterator(V2)? AnonymousIteratorV3")
    def iterate_anew(self, step: Step) -> None:
        op = "AnonymousIteratorV3" if step.op == "MakeIterator" else step.op
        self._iterator = self.iterator_over(self.endless(), op)

    @step("Iterator(To|From)StringHandle(V2)?")
    def iterate_by_name(self, step: Step) -> None:
        name = self.build(
            "IteratorToStringHandle", self.iterator_over(self.endless(), "IteratorV2")
        )
        self._iterator = self.dataset(step.op.replace("ToS", "FromS"), name)

    @step("IteratorGetNext(Sync|AsOptional)?")
    def advance(self, step: Step) -> list[Output]:
        given = self.dataset(step.op, self.iterator())
        return [self.dataset("OptionalGetValue", given) if "Optional" in step.op else given]

    @step("(Des|S)erializeIterator")
    def save_and_restore(self, _: Step) -> None:
        self.restore(self.saved())


def _last_row(step: Step) -> Tensor:
    return Tensor.of_elements(step.values.dtype, step.values.elements[-COLUMNS:], [COLUMNS])
