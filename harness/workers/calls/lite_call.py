"""One call of one of TFLite's ops."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from ...protocol.messages import TfliteObject
from ..python.arrays import from_array
from ..python.tflite import built
from ..python.tflite_models import side_by_side
from ..python.tflite_runs import interpreted, outputs_of
from .guard import attempt
from .values import Array, Outputs

OP_NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
_WIRING = ("opcodeIndex", "inputs", "outputs", "name", "buffer", "shapeSignature", "hasRank")


@dataclass(frozen=True)
class LiteCall:
    settings: dict[str, Any]
    """As `tflite_models.Call` describes them."""
    inputs: list[Array]
    free: list[int]

    @property
    def op(self) -> str:
        code = self.settings["code"]
        return str(code.get("customCode") or OP_NAMES[code.get("builtinCode", 0)])

    @property
    def valued(self) -> list[TfliteObject]:
        """The tensor of each input."""
        return [each for each in self.settings["inputs"] if each and not each.get("isVariable")]

    @property
    def feeds(self) -> list[Array]:
        return [a for at, a in enumerate(self.inputs) if at not in self.settings["constant"]]

    def setting(self, **changes: Any) -> LiteCall:
        return replace(self, settings={**self.settings, **changes})

    def model(self) -> bytes:
        values = [from_array(array, array.dtype) for array in self.inputs]
        model, buffers, _ = side_by_side([(self.settings, values)])
        return bytes(flatbuffer_utils.convert_object_to_bytearray(built(model, buffers)))

    def outputs(self) -> Outputs:
        answer = attempt(lambda: outputs_of(interpreted(self.feeds, model_content=self.model())))
        return None if isinstance(answer, str) else answer


def tensor_type(dtype: Any) -> int:
    name = "STRING" if np.dtype(dtype).kind == "O" else np.dtype(dtype).name.upper()
    return int(getattr(schema.TensorType, name))


def calls_in(content: bytes, feeds: list[Array]) -> list[LiteCall]:
    """Each operator of a model by itself, with the values that reach it. None is free."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(content))
    if len(model.subgraphs) > 1:
        return []
    ran = interpreted(feeds, model_content=content, experimental_preserve_all_tensors=True)
    (graph,) = model.subgraphs
    calls = []
    for operator in graph.operators or ():
        inputs: list[TfliteObject | None] = []
        values: list[Array] = []
        constant = []
        for index in operator.inputs:
            inputs.append(None if index < 0 else _plain(graph.tensors[index]))
            if not (described := inputs[-1]) or described.get("isVariable"):
                continue
            if (data := model.buffers[graph.tensors[index].buffer].data) is not None:
                constant.append(len(values))
            if "sparsity" in described:
                values.append(np.frombuffer(bytes(data), np.float32))
            else:
                described.pop("shape", None)
                values.append(np.asarray(ran.get_tensor(int(index))))
        settings = {
            "code": _plain(model.operatorCodes[operator.opcodeIndex]),
            "operator": _plain(operator),
            "inputs": inputs,
            "outputs": [_plain(graph.tensors[index]) for index in operator.outputs],
            "constant": constant,
        }
        calls.append(LiteCall(settings, values, []))
    return calls


def _plain(value: Any) -> Any:
    """An object of the schema as data, without its defaults and its place in a model."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, bytes):
        return value.decode()
    if not hasattr(value, "Pack"):
        return value
    defaults = vars(type(value)())
    fields = {name: _plain(each) for name, each in vars(value).items() if name not in _WIRING}
    kept = {name: each for name, each in fields.items() if each != defaults[name]}
    if kept.get("quantization", {}).keys() == {"_"}:
        del kept["quantization"]
    return {"_": type(value).__name__, **kept}
