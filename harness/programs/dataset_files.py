"""The files that a `tf.data` pipeline writes and another reads."""

from collections.abc import Callable

from harness.programs.datasets import Datasets
from harness.programs.graph import Output
from harness.programs.state import ROWS, Saved, Step, start
from harness.values.tensor import Tensor


class DatasetFiles(Datasets):
    saves = Saved.VALUES
    _reading: Callable[[], Output]

    def look(self) -> list[Output]:
        return [self._all_of(self._reading())]

    def _all_of(self, dataset: Output) -> Output:
        """It reads past the end, which is when a writer finishes its files."""
        return self.first_of(self.batched(dataset, ROWS + 1))

    @start("CacheDataset(V2)? SnapshotDataset(V2)?")
    def write_in_passing(self, step: Step) -> None:
        path = f"{self.folder}files"
        settings = {"filename": path, "path": path, "snapshot_name": "name"}
        compression = step.random.choice(["", "GZIP", "SNAPPY"])

        def passing(values: Tensor) -> Output:
            source = self.slices(values)
            fixed = {"hash_valid": True, "hash": 258, "compression": compression}
            return self.call(step, "", source, **settings, **fixed)[0]

        self._all_of(passing(step.values))
        # With other values behind it, only the files can give the right ones.
        self._reading = lambda: passing(Tensor.telling(self.dtype, step.values.shape))

    @start("SaveDataset(V2)? LoadDataset")
    def save(self, step: Step) -> None:
        op = "SaveDataset" if step.op == "LoadDataset" else step.op
        place = {"path": f"{self.folder}files", "compression": step.random.choice(["", "GZIP"])}
        for passing in self.call(step, op, self.slices(step.values), **place):
            self._all_of(passing)
        self._reading = lambda: self.call(step, "LoadDataset", **place)[0]

    @start("(Experimental)?DatasetToTFRecord TFRecordDataset(V2)?", ("string",))
    def write_records(self, step: Step) -> None:
        writing, reading = step.op, "TFRecordDataset"
        if step.op.startswith(reading):
            writing, reading = "DatasetToTFRecord", step.op
        place = f"{self.folder}records", step.random.choice(["", "GZIP", "ZLIB"])
        records = self.build(
            "TensorSliceDataset", [step.values.resized([ROWS])], output_shapes=[()]
        )
        self.build.node(writing, records, *place)
        self._reading = lambda: self.dataset(reading, *place, 258, byte_offsets=0)
