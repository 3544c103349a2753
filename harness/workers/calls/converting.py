"""Calls of TFLite's ops, as the wheel's converter makes them of TensorFlow's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import convert
from tensorflow.lite.python.optimize import calibrator

from ..python.tflite_runs import interpreted, outputs_of
from .guard import attempt
from .lite_call import LiteCall, calls_in
from .values import Array
from .varying import Valid

_MOST_CONVERSIONS = 8
_QUANTIZED_ERROR = 0.1


def converted_calls(valid: Sequence[Valid]) -> list[list[LiteCall]]:
    """Those of each model. The data's other types are left to `retyping`, which is far quicker."""
    models: list[list[LiteCall]] = []
    for each in [each for each in valid if not each.is_retyped_data][:_MOST_CONVERSIONS]:
        models.append(_converted(each))
        if len(models) == 2 and not any(len(calls) == 1 for calls in models):
            break
    return models


def quantized(call: LiteCall) -> list[LiteCall]:
    """As the converter's quantizer rewrites it, for 8-bit and for 16-bit activations."""
    if not call.feeds or any(array.dtype != np.float32 for array in call.feeds):
        return []

    right = [each * 1.0 for each in call.outputs() or () if each.dtype.kind != "O"]

    def quantize(dtype: tf.DType) -> bytes:
        calibrated = calibrator.Calibrator(call.model()).calibrate(lambda: [call.feeds])
        kind = convert.convert_inference_tf_type_to_tflite_type(dtype)
        model = bytes(convert.mlir_quantize(calibrated, inference_type=kind))
        # It also writes some calls that their kernels misread.
        answer = outputs_of(interpreted(call.feeds, model_content=model))
        for seen, wanted in zip(answer, right):
            np.testing.assert_allclose(seen, wanted, atol=_QUANTIZED_ERROR * np.abs(wanted).max())
        return model

    models = (functools.partial(quantize, dtype) for dtype in (tf.int8, tf.int16))
    calls = [each for model in models for each in _calls(model, call.feeds)]
    return [
        replace(c, free=[at for at, t in enumerate(c.valued) if _is_activation(c, at, t)])
        for c in calls
    ]


def sparsified(call: LiteCall) -> list[LiteCall]:
    """With most of its constants zero, and stored as the converter stores those."""

    def thinned(array: Array) -> Array:
        return np.where(np.arange(array.size).reshape(array.shape) % 4 == 1, array, 0)

    constant = call.settings["constant"]
    inputs = [
        thinned(a) if at in constant and a.ndim > 1 else a for at, a in enumerate(call.inputs)
    ]
    return _calls(lambda: convert.mlir_sparsify(replace(call, inputs=inputs).model()), call.feeds)


def _is_activation(call: LiteCall, position: int, tensor: dict[str, object]) -> bool:
    return "quantization" in tensor and position not in call.settings["constant"]


def _calls(model: Callable[[], bytes], feeds: list[Array]) -> list[LiteCall]:
    found = attempt(lambda: calls_in(model(), feeds))
    return [] if isinstance(found, str) else found


def _converted(valid: Valid) -> list[LiteCall]:
    call = valid.call
    fed = valid.free or [0][: len(call.inputs)]

    def model() -> bytes:
        with tf.Graph().as_default() as graph:
            inputs = [
                tf.compat.v1.placeholder(dtype, a.shape) if at in fed else tf.constant(a, dtype)
                for at, (a, dtype) in enumerate(zip(call.inputs, call.input_dtypes))
            ]
            outputs = graph.create_op(call.op, inputs, attrs=call.attribute_protos()).outputs
            outputs = [tf.identity(each) for each in outputs]
        placeholders = [inputs[at] for at in fed]
        return bytes(convert.convert_graphdef(graph.as_graph_def(), placeholders, outputs))

    def is_data(array: Array) -> bool:
        given = (call.inputs[at] for at in valid.free)
        return array.dtype.kind not in "iu" or any(np.array_equal(array, each) for each in given)

    return [
        replace(each, free=[at for at, array in enumerate(each.inputs) if is_data(array)])
        for each in _calls(model, [call.inputs[at] for at in fed])
    ]
