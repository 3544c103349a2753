"""TFLite models as plain data. The host uses this too, so it imports nothing of TensorFlow."""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence
from typing import Any

from ...protocol.messages import TfliteContent, TfliteObject, WireTensor

Call = tuple[dict[str, Any], Sequence[WireTensor]]
"""An operator's settings and the values of its inputs.

The settings have its `code` and `operator`, which are objects of the schema, a `TensorT` or null
for each of its `inputs` and `outputs`, and the positions of the values that are `constant`. Inputs
take the values in turn, but for variables, which take none.
"""
LARGEST_OLD_CODE = 127


def model_holding(subgraphs: Sequence[TfliteObject], codes: Sequence[Any] = ()) -> TfliteObject:
    return {"_": "ModelT", "version": 3, "subgraphs": [*subgraphs], "operatorCodes": [*codes]}


def content_of(value: WireTensor) -> TfliteContent:
    """As a buffer holds it. Strings have a count and offsets before their text."""
    if "strings" not in value:
        return {"width": value["width"], "words": value["words"], "text": b""}
    strings = value["strings"]
    offsets = itertools.accumulate(map(len, strings), initial=4 * (len(strings) + 2))
    words = struct.pack(f">{len(strings) + 2}i", len(strings), *offsets)
    return {"width": 4, "words": words, "text": b"".join(strings)}


def side_by_side(
    calls: Sequence[Call],
) -> tuple[TfliteObject, list[TfliteContent], list[WireTensor]]:
    """One model that makes all these calls, with its buffers and what to feed it."""
    tensors: list[TfliteObject] = []
    graph: TfliteObject = {"_": "SubGraphT", "tensors": tensors, "inputs": [], "outputs": []}
    buffers, feeds, operators = [], [], []

    def add(tensor: TfliteObject) -> int:
        tensors.append(tensor)
        return len(tensors) - 1

    for number, (settings, values) in enumerate(calls):
        inputs, given = [], enumerate(values)
        for tensor in settings["inputs"]:
            if tensor is None or tensor.get("isVariable"):
                inputs.append(add(tensor) if tensor else -1)
                continue
            position, value = next(given)
            inputs.append(add({"shape": list(value["shape"]), **tensor}))
            if position in settings["constant"]:
                buffers.append(content_of(value))
                tensors[-1]["buffer"] = len(buffers)
            else:
                feeds.append(value)
                graph["inputs"].append(inputs[-1])
        outputs = [add(tensor) for tensor in settings["outputs"]]
        graph["outputs"] += outputs
        wiring = {"opcodeIndex": number, "inputs": inputs, "outputs": outputs}
        operators.append({**settings["operator"], **wiring})
    codes = [settings["code"] for settings, _ in calls]
    old = (min(code.get("builtinCode", 0), LARGEST_OLD_CODE) for code in codes)
    codes = [{**code, "deprecatedBuiltinCode": number} for code, number in zip(codes, old)]
    return model_holding([{**graph, "operators": operators}], codes), buffers, feeds
