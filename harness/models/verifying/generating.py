"""Seeded inputs that most ops accept: positive floats, and integers below a bound."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.formats.schema import Proto, Schema
from harness.formats.tensor_protos import typed_values
from harness.models.inputs.fitting import NoInputError, dtype_of
from harness.models.reading.dataflow import node_of, scopes_of
from harness.models.verifying.composites import SPARSE_PARTS, VALUES, Composite
from harness.models.verifying.features import features_in
from harness.models.verifying.signatures import Input
from harness.models.verifying.vocabularies import FEATURE, Vocabularies
from harness.values.arrays import as_tensor
from harness.values.dtypes import STRING, DType
from harness.values.tensor import Tensor

_MOST_GENERATED = 1 << 26
_IN_A_ROW = 3
_SPARE_BITS = 6  # So that every byte is in use, and a sum still fits.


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
    def __init__(
        self, schema: Schema, graph: Proto, seed: int, sizes: Sizes, vocabularies: Vocabularies
    ) -> None:
        """`graph`, if there is one, shows which `tf.Example`s its strings should be."""
        self._schema = schema
        self._sizes = sizes
        self._vocabularies = vocabularies
        self._random = np.random.default_rng(seed)
        self._bound: int | None = None
        # Apart, so that a bound changes nothing but the integers and the keys.
        self._large, self._keys = (np.random.default_rng([seed, each]) for each in (1, 2))
        self._features = list(features_in(graph)) if graph else []
        nodes = (node for _, nodes in (scopes_of(graph) if graph else ()) for node in nodes)
        self._parses_examples = any("Example" in node.op for node in nodes)
        self._layouts: dict[Composite, Mapping[str, NDArray[Any]]] = {}

    def make(self, wanted: Input, bound: int | None = None) -> Tensor:
        """Integers are 0 or 1, and keys are in their table. With a `bound`, neither is so."""
        self._bound = bound
        dtype, keys = dtype_of(wanted), self._vocabularies.get(node_of(wanted.tensor))
        if wanted.part is None:
            text = self._example if self._parses_examples else self._word
            keys = None if self._parses_examples and dtype is STRING else keys
            return self._values(dtype, self._sizes.of(wanted.shape), text, keys)
        composite, part = wanted.part
        if composite not in self._layouts:
            self._layouts[composite] = self._layout(composite)
        array = self._layouts[composite][part]
        return (
            self._values(dtype, array.tolist(), self._word, keys)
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

    def _values(
        self, dtype: DType, shape: Sequence[int], text: Callable[[], bytes], keys: Tensor | None
    ) -> Tensor:
        if (size := math.prod(shape)) > _MOST_GENERATED:
            raise NoInputError(f"{size} elements are too many to generate")
        if keys and (known := self._drawn_from(keys, dtype, shape)) and not self._bound:
            return known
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

    def _drawn_from(self, keys: Tensor, dtype: DType, shape: Sequence[int]) -> Tensor | None:
        """None if the input is not of their kind. A file's numbers come as text."""
        every = (
            np.array(keys.strings, object)
            if keys.strings
            else keys.words.view(f"<i{keys.dtype.width}")
        )
        chosen = np.asarray(every[self._keys.integers(keys.size, size=shape)], every.dtype)
        with contextlib.suppress(ValueError, OverflowError):
            if dtype.kind == "signed" or dtype is keys.dtype is STRING:
                return as_tensor(chosen if dtype is STRING else chosen.astype(np.int64), dtype)
        return None

    def _word(self) -> bytes:
        return b"%d" % self._random.integers(10)

    def _example(self) -> bytes:
        example = self._schema.new("Example")
        for key, dtype, size, _ in self._features:
            values = self._values(dtype, [size], self._word, self._vocabularies.get(FEATURE + key))
            feature = example.features.feature[key]
            if dtype is STRING:
                feature.bytes_list.value[:] = values.strings
            else:
                numbers = feature.float_list if dtype.kind == "float" else feature.int64_list
                numbers.value[:] = typed_values(values)
        return bytes(example.SerializeToString(deterministic=True))
