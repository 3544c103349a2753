"""Lookup tables: static, mutable and dense. The program's dtype is that of their values."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from harness.programs.graph import Output
from harness.programs.graph_state import GraphState, InAnyOrder, Result
from harness.programs.state import COLUMNS, Saved, Step, start, step
from harness.values.tensor import Tensor

_KEYS, _CHOSEN = 8, 4
_AS_REFERENCES = {"V2": ""}
# Hash functions have a branch for each of these ranges of length.
_LENGTHS = (1, 3, 4, 7, 8, 13, 24, 50, 5, 6)


class _Table(GraphState):
    dtypes = ("float32", "float64", "int32", "int64")
    spellings: ClassVar[Mapping[str, str]] = {"V2": "V2"}
    is_changed_in_place = True

    def create(self, step: Step, op: str) -> None:
        """Its keys are a few of a fixed set. The last two are a dense table's reserved ones."""
        words = [step.random.randbytes(size).hex()[:size].encode() for size in _LENGTHS]
        numbers = Tensor.seeded("int64", [len(_LENGTHS)], step.seed + 1)
        self._keys = step.random.choice([numbers, Tensor.of_strings(words)])
        self._value_shape = [COLUMNS] if "OfTensors" in op else []
        self._is_dense = "Dense" in op
        self._table = self.build(
            self.spelt(op),
            key_dtype=self._keys.dtype,
            value_dtype=self.dtype,
            value_shape=self._value_shape,
            shared_name=self.build.new_name("table"),
            empty_key=self._some([-1], []),
            deleted_key=self._some([-2], []),
            initial_num_buckets=4,
        )
        self._default = step.values.resized(self._value_shape)

    def _some(self, positions: Sequence[int], shape: Sequence[int]) -> Tensor:
        elements = [self._keys.elements[at] for at in positions]
        return Tensor.of_elements(self._keys.dtype, elements, shape)

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            "table_handle": self._table,
            "keys": self._some(step.random.sample(range(_KEYS), _CHOSEN), [_CHOSEN]),
            "values": step.values.resized([_CHOSEN, *self._value_shape]),
        }

    def look(self) -> list[Output]:
        every = self._some(range(_KEYS), [_KEYS])
        found = self.build(self.spelt("LookupTableFind<V2>"), self._table, every, self._default)
        return [found, self.build(self.spelt("LookupTableSize<V2>"), self._table)]

    def exported(self) -> list[Output]:
        kinds = {"Tkeys": self._keys.dtype, "Tvalues": self.dtype}
        return self.build.node(self.spelt("LookupTableExport<V2>"), self._table, **kinds)

    @step("LookupTable(Find|Size)<V2>")
    def read(self, step: Step) -> list[Output]:
        return self.call(step, default_value=self._default)

    @step("LookupTableExport<V2>")
    def export(self, _: Step) -> Sequence[Result]:
        """A dense table gives its buckets, which a checkpoint holds just as they lie."""
        return self.exported() if self._is_dense else [InAnyOrder(self.exported())]


class StaticTable(_Table):
    usual = "HashTable<V2> LookupTableFind<V2> LookupTableExport<V2>"

    @start("HashTable<V2> InitializeTable<V2> AnonymousHashTable")
    def initialize(self, step: Step) -> None:
        self.create(step, step.op if "HashTable" in step.op else "HashTable<V2>")
        self.call(step, "InitializeTable<V2>")

    @start("InitializeTableFromTextFile<V2> WriteFile")
    def read_vocabulary(self, step: Step) -> None:
        self.create(step, "HashTable<V2>")
        keys, path = self._keys, f"{self.folder}vocabulary"
        words = [each.decode() for each in keys.strings] or map(keys.value_at, range(keys.size))
        lines = (f"{word}\t{step.values.value_at(at)}\n" for at, word in enumerate(words))
        self.build.node("WriteFile", path, "".join(lines))
        value_index = step.random.choice([1, -1]) if self.dtype.name == "int64" else 1
        columns = {"key_index": 0, "value_index": value_index}  # -1 is the line's number.
        self.call(step, "InitializeTableFromTextFile<V2>", filename=path, **columns)

    @start("InitializeTableFromDataset")
    def read_dataset(self, step: Step) -> None:
        self.create(step, "HashTable<V2>")
        given = self.arguments(step)
        pairs = self.build(
            "TensorSliceDataset", [given["keys"], given["values"]], output_shapes=[(), ()]
        )
        self.call(step, dataset=pairs)


class MutableTable(_Table):
    usual = """MutableHashTableV2 MutableDenseHashTableV2 MutableHashTableOfTensorsV2
        LookupTableInsertV2 LookupTableRemoveV2 LookupTableExportV2"""
    saves = Saved.VALUES

    @start("Mutable(Dense)?HashTable(OfTensors)?<V2> AnonymousMutable(Dense)?HashTable(OfTensors)?")
    def fill(self, step: Step) -> None:
        self.create(step, step.op)
        self.call(step, "LookupTableInsert<V2>")

    @step("LookupTable(Insert|Import)<V2> LookupTableRemoveV2")
    def change(self, step: Step) -> None:
        if self._is_dense and "Import" in step.op:  # It takes only what it exported.
            self.restore(self.saved())
        else:
            self.call(step)

    def saved(self) -> Mapping[str, Output]:
        return dict(zip(("keys", "values"), self.exported(), strict=True))

    def restore(self, saved: Mapping[str, Output]) -> None:
        self.build.node(self.spelt("LookupTableImport<V2>"), self._table, **saved)


class ReferenceStaticTable(StaticTable):
    spellings = _AS_REFERENCES


class ReferenceMutableTable(MutableTable):
    spellings = _AS_REFERENCES
    usual = "MutableHashTable LookupTableInsert LookupTableExport"
