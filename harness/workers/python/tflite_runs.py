"""The wheel's own TFLite interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray
from tensorflow.lite.python import interpreter as lite

from ...protocol.messages import XNNPACK, RunTflite, Tensors
from .arrays import from_array, to_array
from .registry import operation

KERNELS_ALONE = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def interpreted(feeds: Sequence[NDArray[Any]], **model: Any) -> Any:
    interpreter = lite.Interpreter(**{"experimental_op_resolver_type": KERNELS_ALONE, **model})
    interpreter.allocate_tensors()
    _invoke(interpreter, feeds)
    return interpreter


def _invoke(interpreter: Any, feeds: Sequence[NDArray[Any]]) -> None:
    for place, array in zip(interpreter.get_input_details(), feeds):
        interpreter.set_tensor(place["index"], array)
    interpreter.invoke()


def _resize(interpreter: Any, feeds: Sequence[NDArray[Any]]) -> None:
    for place, array in zip(interpreter.get_input_details(), feeds):
        if tuple(place["shape"]) != array.shape:
            interpreter.resize_tensor_input(place["index"], array.shape, strict=True)
    interpreter.allocate_tensors()


def outputs_of(interpreter: Any) -> list[NDArray[Any]]:
    return [interpreter.get_tensor(place["index"]) for place in interpreter.get_output_details()]


@operation
def run_tflite(request: RunTflite) -> Tensors:
    feeds = [to_array(value) for value in request.feeds]
    kernels = lite.OpResolverType.BUILTIN if XNNPACK in request.options else KERNELS_ALONE
    outputs = []
    for runs in request.runs:
        interpreter = interpreted(
            feeds,
            model_path="model.tflite",
            experimental_op_resolver_type=kernels,
            experimental_preserve_all_tensors="preserve_all_tensors" in request.options,
        )
        for _ in range(runs - 1):
            _invoke(interpreter, feeds)
        outputs += outputs_of(interpreter)
        for later in ([*map(to_array, each)] for each in request.later_feeds):
            _resize(interpreter, later)
            _invoke(interpreter, later)
            outputs += outputs_of(interpreter)
    return Tensors([from_array(array, array.dtype) for array in outputs])
