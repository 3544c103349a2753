"""Values that are packed into one variant, and unpacked again."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.programs.graph import VARIANT, Output
from harness.programs.graph_state import GraphState
from harness.programs.lists import InOneVariant
from harness.programs.state import COLUMNS, ROWS, Saved, Step, start, step

_SIDE = 3


def sparse_parts(step: Step) -> dict[str, Any]:
    """Of a square matrix with a value in each row and column, under all ops' names for them."""
    columns = step.random.sample(range(_SIDE), _SIDE)
    indices, values = [*map(list, enumerate(columns))], step.values.resized([_SIDE])
    parts = {"indices": indices, "values": values, "shape": [_SIDE, _SIDE]}
    return parts | {f"sparse_{n}": v for n, v in parts.items()} | {"dense_shape": parts["shape"]}


class _Packed(InOneVariant):
    _unpack: Callable[[], list[Output]]

    def look(self) -> list[Output]:
        return self._unpack()

    def pack(self, step: Step, ops: Sequence[str], **named: Any) -> None:
        """The first op packs, and the others unpack."""
        packing, *unpacking = ops
        self.held = self.call(step, packing, **named)[0]
        self._unpack = lambda: [
            o for op in unpacking for o in self.call(step, op, self.held, **named)
        ]

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            "components": [step.values, step.row()],
            **dict.fromkeys(["output_types", "Tcomponents"], [self.dtype] * 2),
            "output_shapes": [step.values.shape, (COLUMNS,)],
        }


class Encodings(_Packed):
    @start("Optional(FromValue|GetValue|HasValue)")
    def optional(self, step: Step) -> None:
        self.pack(step, ["OptionalFromValue", "OptionalGetValue", "OptionalHasValue"])

    @start("CompressElement")
    def compressed(self, step: Step) -> None:
        self.pack(step, ["CompressElement", "UncompressElement"])

    @start("CompositeTensorVariant(From|To)Components")
    def composite(self, step: Step) -> None:
        ops = [f"CompositeTensorVariant{way}Components" for way in ("From", "To")]
        self.pack(step, ops, metadata="")

    @start("RaggedTensor(From|To)Variant")
    def ragged(self, step: Step) -> None:
        splits = [0, *sorted(step.random.sample(range(ROWS), 2)), ROWS]
        is_batched, kind = step.random.random() < 0.5, step.random.choice(["int32", "int64"])
        given = {"rt_nested_splits": [splits], "rt_dense_values": step.values, "Tsplits": kind}
        ranks = {"input_ragged_rank": 1 - is_batched, "output_ragged_rank": 1}
        ops = "RaggedTensorToVariant", "RaggedTensorFromVariant"
        self.pack(step, ops, batched_input=is_batched, Tvalues=self.dtype, **given, **ranks)

    @start("DeserializeSparse")
    def sparse(self, step: Step) -> None:
        packing = step.random.choice(["SerializeSparse", "SerializeManySparse"])
        self.pack(
            step, [packing, step.op], out_type=VARIANT, dtype=self.dtype, **sparse_parts(step)
        )


class SerializedVariant(_Packed):
    """It is stored as the string that `tf.io.serialize_tensor` makes of it."""

    saves = Saved.VALUES

    @start("ParseTensor")
    def optional(self, step: Step) -> None:
        self.pack(step, ["OptionalFromValue", "OptionalGetValue"])
        self.restore(self.saved())

    @start("UncompressElement")
    def compressed(self, step: Step) -> None:
        self.pack(step, ["CompressElement", step.op])

    def saved(self) -> Mapping[str, Output]:
        return {"serialized": self.build("SerializeTensor", self.held)}

    def restore(self, saved: Mapping[str, Output]) -> None:
        self.held = self.build("ParseTensor", saved["serialized"], out_type=VARIANT)


class SparseMatrix(GraphState):
    dtypes = ("float32", "float64")
    usual = "SparseTensorToCSRSparseMatrix SparseMatrixTranspose"

    def arguments(self, step: Step) -> dict[str, Any]:
        held = "a input sparse_matrix sparse_input csr_sparse_matrix".split()
        return {
            **dict.fromkeys(held, lambda: self._matrix),
            **dict.fromkeys(["T", "type"], self.dtype),
            "dense_input": step.values.resized([_SIDE, _SIDE]),
            "index": 0,
            **sparse_parts(step),
        }

    def look(self) -> list[Output]:
        return self.build.node("CSRSparseMatrixToDense", self._matrix, type=self.dtype)

    @start("(Dense|SparseTensor)ToCSRSparseMatrix")
    def begin(self, step: Step) -> None:
        self._matrix: Output = self.call(step)[0]

    @step("SparseMatrixTranspose")
    def transpose(self, step: Step) -> None:
        (self._matrix,) = self.call(step)

    @step("SparseMatrixSparseMatMul")
    def multiply(self, step: Step) -> None:
        (other,) = self.call(step, "SparseTensorToCSRSparseMatrix")
        (self._matrix,) = self.call(step, b=other)

    @step("CSRSparseMatrix(Components|ToDense|ToSparseTensor) SparseMatrix(NNZ|MatMul|OrderingAMD)")
    def read(self, step: Step) -> list[Output]:
        return self.call(step, b=step.rows(_SIDE))
