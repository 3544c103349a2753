"""Constant buffers in a `.tflite` file, which are little-endian on every CPU."""

import itertools
import struct

from flatbuffers import number_types
from flatbuffers.table import Table

from harness.formats.schema import MalformedError
from harness.values.dtypes import BY_NAME, STRING
from harness.values.tensor import Tensor

TENSOR_TYPES = {
    "float32": 0,
    "float16": 1,
    "int32": 2,
    "uint8": 3,
    "int64": 4,
    "string": 5,
    "bool": 6,
    "int16": 7,
    "complex64": 8,
    "int8": 9,
    "float64": 10,
    "complex128": 11,
    "uint64": 12,
    "uint32": 15,
    "uint16": 16,
    "bfloat16": 18,
}
TFLITE_DTYPES = tuple(BY_NAME[name] for name in TENSOR_TYPES)
_MODEL_BUFFERS, _BUFFER_DATA = 12, 4  # Slots in the tables' vtables.


def buffer_parts(tensor: Tensor) -> tuple[Tensor, bytes]:
    """A buffer's numbers and its text. Strings have a count and offsets before their text."""
    if tensor.dtype is not STRING:
        return tensor, b""
    offsets = itertools.accumulate(map(len, tensor.strings), initial=4 * (tensor.size + 2))
    return Tensor.of_words("int32", [tensor.size, *offsets]), b"".join(tensor.strings)


def buffers_in(model: bytes) -> list[bytes]:
    """Every buffer but the first, which is empty by convention."""
    try:
        root = Table(model, struct.unpack_from("<I", model)[0])
        slot = root.Offset(_MODEL_BUFFERS)
        places = (root.Vector(slot) + 4 * index for index in range(1, root.VectorLen(slot)))
        buffers = (Table(model, root.Indirect(place)) for place in places)
        flags = number_types.Uint8Flags
        return [bytes(b.GetVectorAsNumpy(flags, b.Offset(_BUFFER_DATA))) for b in buffers]
    except (struct.error, TypeError, ValueError) as error:
        raise MalformedError(f"not a TFLite model: {error}") from error
