"""Parts of a `.tflite` model, made by changing a few offsets, so that each buffer stays as stored.

A flatbuffer's offsets point only forwards, so a new vector goes at the end of the file.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.models.reading.tflite_model import TfliteModel
from harness.values.tensor import Tensor

# Slots in the vtables of a model, a subgraph, a tensor and a buffer.
_OPERATOR_CODES, _SUBGRAPHS, _SIGNATURES = 6, 8, 18
_INPUTS, _OUTPUTS, _OPERATORS = 6, 8, 10
_SHAPE = _DATA = 4


def without_operators(model: TfliteModel) -> bytes:
    """It loads with no kernel, and holds the same constants."""
    edits = _Edits(model)
    edits.shorten(model.root, _OPERATOR_CODES, 0)
    for index in range(len(model.subgraphs)):
        for slot in _INPUTS, _OUTPUTS, _OPERATORS:
            edits.shorten(model.root.Subgraphs(index), slot, 0)
    edits.shorten(model.root, _SIGNATURES, 0)
    return bytes(edits.content)


def computing(
    model: TfliteModel,
    index: int,
    inputs: Mapping[int, Sequence[int]],
    outputs: Sequence[int],
    operators: int | None = None,
    change_weights: Callable[[Tensor], Tensor] | None = None,
) -> bytes:
    """With this subgraph as the primary one, inputs of these shapes, and its first operators."""
    edits, subgraph = _Edits(model), model.root.Subgraphs(index)
    edits.point(_vector(model.root, _SUBGRAPHS), subgraph._tab.Pos)
    edits.shorten(model.root, _SIGNATURES, 0)
    edits.replace(subgraph, _INPUTS, [*inputs])
    edits.replace(subgraph, _OUTPUTS, outputs)
    for tensor, shape in inputs.items():
        edits.replace(subgraph.Tensors(tensor), _SHAPE, shape)
    if operators is not None:
        edits.shorten(subgraph, _OPERATORS, operators)
    for buffer in model.buffers:
        stored = buffer.stored
        if (
            change_weights
            and stored.pieces
            and stored.dtype_name == "float32"
            and not stored.encoding
        ):
            data = b"".join(change_weights(piece).data for piece in stored.pieces())
            start = _vector(model.root.Buffers(buffer.number), _DATA)
            edits.content[start : start + len(data)] = data
    return bytes(edits.content)


def _vector(table: Any, slot: int) -> int:
    """Where its first element is."""
    return int(table._tab.Vector(table._tab.Offset(slot)))


class _Edits:
    def __init__(self, model: TfliteModel) -> None:
        self.content = bytearray(model.content)

    def point(self, place: int, target: int) -> None:
        struct.pack_into("<I", self.content, place, target - place)

    def shorten(self, table: Any, slot: int, length: int) -> None:
        if table._tab.Offset(slot):
            struct.pack_into("<I", self.content, _vector(table, slot) - 4, length)

    def replace(self, table: Any, slot: int, numbers: Sequence[int]) -> None:
        if field := table._tab.Offset(slot):
            self.content += bytes(-len(self.content) % 4)
            self.point(table._tab.Pos + field, len(self.content))
            self.content += struct.pack(f"<I{len(numbers)}i", len(numbers), *numbers)
