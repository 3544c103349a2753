"""Seeded inputs that most ops accept: positive floats, and integers below a bound."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.formats.schema import Proto, Schema
from harness.formats.tensor_protos import shape_in, tensor_in
from harness.models.reading.dataflow import node_of, scopes_of
from harness.models.verifying.composites import SPARSE_PARTS, VALUES, Composite
from harness.models.verifying.inputs import NoInputError, dtype_of
from harness.models.verifying.signatures import Input
from harness.values.arrays import as_tensor
from harness.values.dtypes import BY_ENUM, STRING, DType
from harness.values.tensor import Tensor

_MOST_GENERATED = 1 << 26
_IN_A_ROW = 3
_SPARE_BITS = 6  # So that every byte is in use, and a sum still fits.
_FEATURE_TYPES = ("sparse_types", "Tdense", "ragged_value_types")


@dataclass(frozen=True)
class Sizes:
    """What is taken where a signature leaves the shape free."""

    batch: int = 2
    other: int = 32
    rank: int = 1

    def of(self, shape: Sequence[int] | None) -> list[int]:
        free = [-1] * self.rank if shape is None else shape
        return [n if n >= 0 else self.other if axis else self.batch for axis, n in enumerate(free)]


class Generator:
    def __init__(self, schema: Schema, graph: Proto, seed: int, sizes: Sizes) -> None:
        """`graph`, if there is one, shows which `tf.Example`s its strings should be."""
        self._schema = schema
        self._sizes = sizes
        self._random = np.random.default_rng(seed)
        self._bound: int | None = None
        # Apart, so that a bound changes nothing but the integers.
        self._large = np.random.default_rng([seed, 1])
        self._features = list(_features(graph)) if graph else []
        nodes = (node for _, nodes in (scopes_of(graph) if graph else ()) for node in nodes)
        self._parses_examples = any("Example" in node.op for node in nodes)
        self._layouts: dict[Composite, Mapping[str, NDArray[Any]]] = {}

    def make(self, wanted: Input, bound: int | None = None) -> Tensor:
        """Integers are 0 or 1, or with a `bound`, large ones below it."""
        self._bound = bound
        dtype = dtype_of(wanted)
        if wanted.part is None:
            text = self._example if self._parses_examples else self._word
            return self._values(dtype, self._sizes.of(wanted.shape), text)
        composite, part = wanted.part
        if composite not in self._layouts:
            self._layouts[composite] = self._layout(composite)
        array = self._layouts[composite][part]
        return (
            self._values(dtype, array.tolist(), self._word)
            if part == VALUES
            else as_tensor(array, dtype)
        )

    def _layout(self, composite: Composite) -> dict[str, NDArray[Any]]:
        """Each part, but for the values only their shape."""
        depth = composite.ragged_rank
        free = [-1] * ((depth or 1) + 1) if composite.shape is None else composite.shape
        shape = self._sizes.of(free)
        if depth is None:
            rows = np.repeat(np.arange(shape[0] if shape else 1), _IN_A_ROW)
            columns = [self._random.integers(size, size=len(rows)) for size in shape[1:] if size]
            indices = np.unique(np.stack([rows, *columns], 1), axis=0)
            parts = indices, np.array([len(indices)]), np.array(shape)
            return dict(zip(SPARSE_PARTS, parts, strict=True))
        count, splits = shape[0], []
        for size in free[1 : depth + 1]:
            lengths = self._random.integers(1, _IN_A_ROW + 1, count) if size < 0 else [size] * count
            splits.append(np.cumsum([0, *lengths]))
            count = int(splits[-1][-1])
        return dict(
            zip(composite.parts, [np.array([count, *shape[depth + 1 :]]), *splits], strict=True)
        )

    def _values(self, dtype: DType, shape: Sequence[int], text: Callable[[], bytes]) -> Tensor:
        if (size := math.prod(shape)) > _MOST_GENERATED:
            raise NoInputError(f"{size} elements are too many to generate")
        if dtype is STRING:
            return Tensor.of_strings([text() for _ in range(size)], shape)
        if dtype.kind != "float":
            # These are pixels, samples or quantized values, and hardly ever an index.
            if dtype.name in ("int8", "uint8", "int16"):
                return Tensor(dtype, (*shape,), self._random.bytes(size * dtype.width))
            values = self._random.integers(size == 1, 2, shape)
            if self._bound and dtype.swappable:
                top = min(self._bound, 1 << (dtype.bits - _SPARE_BITS))
                values = self._large.integers(top // 4, top, shape)
            return as_tensor(np.asarray(values), dtype)
        real, imaginary = self._random.uniform(0.05, 1, (2, *shape))
        return as_tensor(np.asarray(real + 1j * imaginary if dtype.parts > 1 else real), dtype)

    def _word(self) -> bytes:
        return b"%d" % self._random.integers(10)

    def _example(self) -> bytes:
        example = self._schema.new("Example")
        for key, dtype, count in self._features:
            feature, values = (
                example.features.feature[key],
                self._values(dtype, [count], self._word),
            )
            if dtype is STRING:
                feature.bytes_list.value[:] = values.strings
            else:
                numbers = feature.float_list if dtype.kind == "float" else feature.int64_list
                numbers.value[:] = values.words.tolist()
        return bytes(example.SerializeToString(deterministic=True))


def _features(graph: Proto) -> Iterator[tuple[str, DType, int]]:
    """Each that the graph parses, with its dtype and how many values it takes."""
    for _, nodes in scopes_of(graph):
        consts = {node.name: node for node in nodes if node.op == "Const"}
        for node in (node for node in nodes if node.op in ("ParseExample", "ParseExampleV2")):
            lists = {key: value.list for key, value in node.attr.items()}
            sparse, dense, ragged = ([*lists[k].type] if k in lists else [] for k in _FEATURE_TYPES)
            shapes = lists["dense_shapes"].shape if dense else []
            counts = [*(1 for _ in sparse), *(abs(math.prod(shape_in(s))) for s in shapes)]
            counts += [1] * len(ragged)
            sources = node.input[2 : 5 if node.op.endswith("V2") else 2 + len(counts)]
            if all(node_of(source) in consts for source in sources):
                values = (tensor_in(consts[node_of(s)].attr["value"].tensor) for s in sources)
                keys = [key.decode(errors="replace") for each in values for key in each.strings]
                dtypes = [BY_ENUM[number] for number in (*sparse, *dense, *ragged)]
                yield from zip(keys, dtypes, counts, strict=False)
