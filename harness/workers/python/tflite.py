"""TFLite constant buffers through `flatbuffer_utils`, which both Python subjects run whole."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from ...protocol.messages import (
    ReadTflite,
    TfliteContent,
    TfliteContents,
    TfliteLayout,
    TfliteObject,
    WriteTflite,
    WrittenTflite,
)
from .arrays import native_bytes, words_from
from .registry import operation, refusing_with
from .tflite_models import LARGEST_OLD_CODE


def built(model: TfliteObject, buffers: Sequence[TfliteContent]) -> schema.ModelT:
    """`buffers` follow buffer 0, empty by convention, and precede any that the model lists."""
    contents = (np.frombuffer(native_bytes(each) + each["text"], np.uint8) for each in buffers)
    given = [{"_": "BufferT"}, *({"_": "BufferT", "data": data} for data in contents)]
    return _object({**model, "buffers": [*given, *model.get("buffers", ())]})


def _object(value: Any) -> Any:
    if isinstance(value, list):
        return [_object(each) for each in value]
    if not isinstance(value, dict):
        return value
    with refusing_with(AttributeError):  # An older schema lacks some ops.
        made, fields = getattr(schema, value["_"])(), _with_numbers(value)
    vars(made).update({name: _object(each) for name, each in fields.items() if name != "_"})
    return made


def _with_numbers(fields: TfliteObject) -> TfliteObject:
    """A code may give its op's `name`, and an operator its `options`, whichever union has them."""
    if fields["_"] == "OperatorCodeT" and "name" in fields:
        if not fields["name"].isupper():
            return {**_with_numbers({**fields, "name": "CUSTOM"}), "customCode": fields["name"]}
        code = getattr(schema.BuiltinOperator, fields["name"])
        return {"builtinCode": code, "deprecatedBuiltinCode": min(code, LARGEST_OLD_CODE)}
    if not (options := fields.get("options")):
        return fields
    kind = options["_"].removesuffix("T")
    union = "BuiltinOptions" if hasattr(schema.BuiltinOptions, kind) else "BuiltinOptions2"
    name = f"b{union[1:]}"
    return {**fields, name: options, f"{name}Type": getattr(getattr(schema, union), kind)}


@operation
def write_tflite(request: WriteTflite) -> WrittenTflite:
    model = built(request.model, request.buffers)
    flatbuffer_utils.write_model(model, "model.tflite")
    layouts = [TfliteLayout(width=b["width"], words_size=len(b["words"])) for b in request.buffers]
    return WrittenTflite(_contents(model, layouts))


@operation
def read_tflite(request: ReadTflite) -> TfliteContents:
    return TfliteContents(_contents(flatbuffer_utils.read_model("model.tflite"), request.buffers))


def _contents(model: schema.ModelT, layouts: Sequence[TfliteLayout]) -> list[TfliteContent]:
    contents: list[TfliteContent] = []
    for buffer, layout in zip(model.buffers[1:], layouts):
        data, split = bytes(buffer.data), layout["words_size"]
        contents.append({**words_from(data[:split], layout["width"]), "text": data[split:]})
    return contents
