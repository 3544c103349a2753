"""The constant buffers of a `.tflite` file, through the wheel's generated schema."""

import importlib.util
import itertools
import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.errors import BadInputError
from harness.models.reading.stored import Stored, pieces_of
from harness.values.dtypes import BY_NAME, STRING, DType
from harness.values.tensor import Tensor

_SCHEMA = "tensorflow/lite/python/schema_py_generated.py"
_OUTSIDE = "it lies outside the flatbuffer, where no scenario has tested the swap"


@dataclass(frozen=True)
class Buffer:
    stored: Stored
    number: int
    parts: tuple[tuple[int, int, DType], ...]
    """Ranges of its bytes. A buffer of strings has numbers and then text."""


def read_tflite(site: Path, path: Path) -> tuple[list[Buffer], list[str]]:
    """Each buffer that a tensor uses, and the names of the model's outputs."""
    # That one module needs nothing of TensorFlow's, which takes seconds to import.
    spec = importlib.util.spec_from_file_location("tflite_schema", site / _SCHEMA)
    assert spec and spec.loader
    schema = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(schema)
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if content[4:8] != b"TFL3":
        raise BadInputError(f"{path} is not a TFLite model: it lacks the mark TFL3")
    try:
        model = schema.Model.GetRootAs(content, 0)
        for index in range(model.OperatorCodesLength()):  # These lie at the end of the file.
            model.OperatorCodes(index).Version()
        first = model.Subgraphs(0)
        outputs = [_name(first.Tensors(first.Outputs(n))) for n in range(first.OutputsLength())]
        return list(_buffers(schema, model, content)), outputs
    except (struct.error, ValueError, TypeError, IndexError, AttributeError) as error:
        raise BadInputError(f"{path} is a truncated or damaged TFLite model: {error}") from error


def _name(tensor: Any) -> str:
    return (tensor.Name() or b"").decode(errors="replace")


def _buffers(schema: Any, model: Any, content: mmap.mmap) -> Iterator[Buffer]:
    type_names = {n: name.lower() for name, n in vars(schema.TensorType).items() if name.isupper()}
    seen = {0}
    for index in range(model.SubgraphsLength()):
        subgraph = model.Subgraphs(index)
        for tensor in map(subgraph.Tensors, range(subgraph.TensorsLength())):
            if (number := tensor.Buffer()) in seen:
                continue
            if number >= model.BuffersLength():
                raise ValueError(f"there is no buffer {number}")
            seen.add(number)
            buffer = model.Buffers(number)
            is_outside = buffer.Offset() > 1
            if is_outside:
                data = memoryview(content)[buffer.Offset() : buffer.Offset() + buffer.Size()]
                if len(data) != buffer.Size():
                    raise ValueError(f"buffer {number} ends after the file does")
            else:
                data = memoryview(buffer.DataAsNumpy() if buffer.DataLength() else b"")
            if data:
                dtype_name = type_names.get(tensor.Type(), f"type {tensor.Type()}")
                yield _buffer(tensor, f"subgraph {index}", dtype_name, data, is_outside)


def _buffer(tensor: Any, where: str, dtype_name: str, data: memoryview, is_outside: bool) -> Buffer:
    dtype, octet = BY_NAME.get(dtype_name), BY_NAME["uint8"]
    parts: tuple[tuple[int, int, DType], ...] = ((0, len(data), dtype or octet),)
    if dtype is STRING:
        text_start = 4 * (struct.unpack_from("<I", data)[0] + 2)
        parts = ((0, text_start, BY_NAME["int32"]), (text_start, len(data), octet))
    if any(start > end or (end - start) % kind.element_size for start, end, kind in parts):
        raise ValueError(f"{len(data)} bytes do not make the {dtype_name} tensor {_name(tensor)}")

    def pieces() -> Iterator[Tensor]:
        return itertools.chain(*(pieces_of(kind, data[start:end]) for start, end, kind in parts))

    unknown = _OUTSIDE if is_outside and parts[0][2].swappable else None
    stored = Stored(
        kind="buffer",
        where=where,
        name=_name(tensor),
        dtype_name=dtype_name,
        shape=tuple(tensor.ShapeAsNumpy().tolist()) if tensor.ShapeLength() else (),
        pieces=pieces,
        unknown=unknown if dtype else f"no scenario covers the dtype {dtype_name}",
    )
    return Buffer(stored, tensor.Buffer(), parts)
