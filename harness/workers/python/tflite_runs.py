"""The wheel's own TFLite interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from tensorflow.lite.python import interpreter as lite

from ...protocol.messages import RunTflite, Tensors
from .arrays import from_array, to_array
from .registry import operation

KERNELS_ALONE = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def interpreted(feeds: Sequence[NDArray[Any]], runs: int = 1, **model: Any) -> Any:
    interpreter = lite.Interpreter(experimental_op_resolver_type=KERNELS_ALONE, **model)
    interpreter.allocate_tensors()
    for _ in range(runs):
        for place, array in zip(interpreter.get_input_details(), feeds):
            interpreter.set_tensor(place["index"], array)
        interpreter.invoke()
    return interpreter


def outputs_of(interpreter: Any) -> list[NDArray[Any]]:
    return [interpreter.get_tensor(place["index"]) for place in interpreter.get_output_details()]


@operation
def run_tflite(request: RunTflite) -> Tensors:
    feeds = [to_array(value) for value in request.feeds]
    interpreters = (interpreted(feeds, runs, model_path="model.tflite") for runs in request.runs)
    return Tensors([from_array(a, a.dtype) for each in interpreters for a in outputs_of(each)])
