"""TFLite constant buffers through `flatbuffer_utils`, which both Python subjects run whole."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from .arrays import native_bytes, words_from
from .messages import (
    ReadTflite,
    TfliteContent,
    TfliteContents,
    TfliteLayout,
    WriteTflite,
    WrittenTflite,
)
from .registry import operation


@operation
def write_tflite(request: WriteTflite) -> WrittenTflite:
    model, subgraphs = schema.ModelT(), [schema.SubGraphT(), schema.SubGraphT()]
    model.version, model.subgraphs, model.operatorCodes = 3, subgraphs, []
    model.buffers = [schema.BufferT()]  # By convention, buffer 0 is empty.
    for subgraph in subgraphs:
        subgraph.tensors, subgraph.operators = [], []
    for position, value in enumerate(request.buffers):
        tensor, buffer = schema.TensorT(), schema.BufferT()
        tensor.type, tensor.shape, tensor.buffer = value["type"], value["shape"], position + 1
        buffer.data = np.frombuffer(
            native_bytes(value["content"]) + value["content"]["text"], np.uint8
        )
        model.buffers.append(buffer)
        # In turn: in the first subgraph, in the second, and shared by both.
        for subgraph in (subgraphs[:1], subgraphs[1:], subgraphs)[position % 3]:
            subgraph.tensors.append(tensor)
    flatbuffer_utils.write_model(model, "model.tflite")
    return WrittenTflite(_contents(model, request.buffers))


@operation
def read_tflite(request: ReadTflite) -> TfliteContents:
    return TfliteContents(_contents(flatbuffer_utils.read_model("model.tflite"), request.buffers))


def _contents(model: schema.ModelT, layouts: Sequence[TfliteLayout]) -> list[TfliteContent]:
    contents: list[TfliteContent] = []
    for buffer, layout in zip(model.buffers[1:], layouts):
        data, split = bytes(buffer.data), layout["words_size"]
        contents.append({**words_from(data[:split], layout["width"]), "text": data[split:]})
    return contents
