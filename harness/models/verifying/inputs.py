"""The values that a signature is run on: the user's, or seeded ones."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import BadInputError
from harness.formats.schema import Proto, Schema
from harness.formats.tensor_protos import shape_in, tensor_in
from harness.models.reading.dataflow import node_of
from harness.models.verifying.signatures import Input, Signature
from harness.values.dtypes import BY_ENUM, STRING, DType
from harness.values.tensor import Tensor

Arrays = Mapping[str, NDArray[Any]]
_BATCH, _OTHER_FREE_SIZE = 2, 32
_MOST_GENERATED = 1 << 26


class NoInputError(Exception):
    """No value can be made for an input."""


def read_inputs(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInputError(f"cannot read {path} as an .npz file of arrays: {error}") from error
    if not arrays:
        raise BadInputError(f"{path} holds no arrays")
    return arrays


def _keys(signature: Signature, name: str) -> tuple[str, ...]:
    tensor = signature.inputs[name].tensor
    return f"{signature.name}/{name}", name, tensor, node_of(tensor)


def given_inputs(
    signatures: Sequence[Signature], arrays: Arrays
) -> dict[Signature, dict[str, Tensor]]:
    """Signatures may share an input's name. An array goes to those that it fits."""
    given: dict[Signature, dict[str, Tensor]] = {signature: {} for signature in signatures}
    used: set[str] = set()
    complaints: dict[str, str] = {}
    for signature in signatures:
        for name, wanted in signature.inputs.items():
            if key := next((key for key in _keys(signature, name) if key in arrays), None):
                try:
                    given[signature][name] = _fitted(arrays[key], wanted)
                    used.add(key)
                except NoInputError as error:
                    complaints[key] = f"does not fit {name} of {signature.name}: {error}"
    if unused := sorted(arrays.keys() - used):
        names = ", ".join(sorted({name for signature in signatures for name in signature.inputs}))
        complaint = complaints.get(
            unused[0], f"is no input of the model, which has: {names or 'none'}"
        )
        raise BadInputError(f"the array {unused[0]} {complaint}")
    return given


def _dtype(wanted: Input) -> DType:
    if not wanted.tensor or wanted.dtype not in BY_ENUM:
        raise NoInputError("it is sparse, ragged, a resource or a variant")
    return BY_ENUM[wanted.dtype]


def _fitted(array: NDArray[Any], wanted: Input) -> Tensor:
    dtype, shape = _dtype(wanted), array.shape if wanted.shape is None else wanted.shape
    sizes = zip(shape, array.shape, strict=False)
    if len(shape) != array.ndim or any(size not in (-1, actual) for size, actual in sizes):
        raise NoInputError(f"its shape is {list(array.shape)}, not {list(shape)}")
    kinds = {"string": "SU", "float": "biufc" if dtype.parts > 1 else "biuf"}.get(dtype.kind, "biu")
    if array.dtype.kind not in kinds:
        raise NoInputError(f"its dtype is {array.dtype}, not {dtype}")
    if dtype is STRING:
        items = array.ravel().tolist()
        return Tensor.of_strings(
            [s.encode() if isinstance(s, str) else s for s in items], array.shape
        )
    return _numbers(array, dtype)


def _numbers(array: NDArray[Any], dtype: DType) -> Tensor:
    if dtype.name == "bfloat16":
        upper_halves = (array.astype("<f4").view("<u4") >> 16).astype("<u2")
        return Tensor(dtype, array.shape, upper_halves.tobytes())
    if dtype.kind == "float" and dtype.width == 1:
        raise NoInputError(f"NumPy has no {dtype}")
    letter = {"float": "c" if dtype.parts > 1 else "f", "signed": "i", "bool": "b"}.get(
        dtype.kind, "u"
    )
    converted = array.astype(f"<{letter}{dtype.element_size}")
    if dtype.kind != "float" and not np.array_equal(converted, array):
        raise NoInputError(f"its values are out of range for {dtype}")
    return Tensor(dtype, array.shape, converted.tobytes())


def generated(schema: Schema, graph: Proto, wanted: Input, random: np.random.Generator) -> Tensor:
    """Positive floats, and integers small enough to be an index, so that most ops accept them."""
    dtype, free = _dtype(wanted), (_BATCH,) if wanted.shape is None else wanted.shape
    shape = [n if n >= 0 else _OTHER_FREE_SIZE if axis else _BATCH for axis, n in enumerate(free)]
    if (size := math.prod(shape)) > _MOST_GENERATED:
        raise NoInputError(f"{size} elements are too many to generate")
    if dtype is STRING:
        return Tensor.of_strings([_text(schema, graph, random) for _ in range(size)], shape)
    if dtype.kind != "float":
        top = 256 if dtype.name == "uint8" else 2
        return _numbers(np.asarray(random.integers(size == 1, top, shape)), dtype)
    real, imaginary = random.uniform(0.05, 1, (2, *shape))
    return _numbers(np.asarray(real + 1j * imaginary if dtype.parts > 1 else real), dtype)


def _text(schema: Schema, graph: Proto, random: np.random.Generator) -> bytes:
    """A `tf.Example` with the features that the graph parses, or else a number as a word."""
    features = list(_dense_features(graph))
    if not features:
        is_parsed = any("Example" in node.op for nodes in _scopes(graph) for node in nodes)
        return b"" if is_parsed else b"%d" % random.integers(10)
    example = schema.new("Example")
    for key, dtype, count in features:
        feature = example.features.feature[key]
        if dtype is STRING:
            feature.bytes_list.value[:] = [b"%d" % n for n in random.integers(10, size=count)]
        elif dtype.kind == "float":
            feature.float_list.value[:] = (
                random.uniform(0.05, 1, count).astype("f4").view("u4").tolist()
            )
        else:
            feature.int64_list.value[:] = random.integers(2, size=count).tolist()
    return bytes(example.SerializeToString(deterministic=True))


def _scopes(graph: Proto) -> list[Proto]:
    return [graph.node, *(function.node_def for function in graph.library.function)]


def _dense_features(graph: Proto) -> Iterator[tuple[str, DType, int]]:
    for nodes in _scopes(graph):
        consts = {node.name: node for node in nodes if node.op == "Const"}
        for node in (node for node in nodes if node.op in ("ParseExample", "ParseExampleV2")):
            types = node.attr["Tdense"].list.type
            start = 3 if node.op.endswith("V2") else 2 + node.attr["Nsparse"].i
            sources = node.input[start : start + (1 if node.op.endswith("V2") else len(types))]
            holders = [consts[name] for name in map(node_of, sources) if name in consts]
            keys = [key for c in holders for key in tensor_in(c.attr["value"].tensor).strings]
            for key, dtype, shape in zip(
                keys, types, node.attr["dense_shapes"].list.shape, strict=False
            ):
                yield key.decode(errors="replace"), BY_ENUM[dtype], abs(math.prod(shape_in(shape)))
