"""Calls of the TFLite ops that the converter makes of no single op of TensorFlow's."""

from __future__ import annotations

from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from tensorflow.lite.python import schema_py_generated as schema

from .lite_call import LiteCall, tensor_type
from .values import fractions

_MATRIX, _OTHER, _IMAGE = fractions([2, 4]), fractions([2, 4], 1), fractions([1, 4, 4, 2])
_IDS, _BITS = np.array([1, 0], np.int32), np.array([[0x01020304, 5]], np.int32)
_WORDS = np.array([b"ab", b"cde"], object)
_UNARY = "HARD_SWISH RELU_0_TO_1 RELU_N1_TO_1 ZEROS_LIKE"
_BINARY = "PRELU STABLEHLO_ADD STABLEHLO_MAXIMUM STABLEHLO_MINIMUM STABLEHLO_MULTIPLY"
_WINDOW = {"strideW": 1, "strideH": 1, "filterWidth": 2, "filterHeight": 2}


def _call(
    op: str, *inputs: Any, gives: Any = np.float32, options: str = "", **fields: Any
) -> LiteCall:
    """An input that is a list is the shape of a variable. A custom op's fields are a flexbuffer."""
    operator: dict[str, Any] = {"_": "OperatorT"}
    code = {"_": "OperatorCodeT", "builtinCode": getattr(schema.BuiltinOperator, op, None)}
    if not op.isupper():
        code |= {"builtinCode": schema.BuiltinOperator.CUSTOM, "customCode": op}
        operator["customOptions"] = list(flexbuffers.Dumps(fields))
    for union in "BuiltinOptions", "BuiltinOptions2":
        if number := getattr(getattr(schema, union, None), options, None):
            name = f"b{union[1:]}"
            operator |= {f"{name}Type": number, name: {"_": f"{options}T", **fields}}
    arrays = [np.asarray(each) for each in inputs if not isinstance(each, list)]
    settings = {
        "code": code,
        "operator": operator,
        "inputs": [
            {"_": "TensorT", "shape": each, "isVariable": True}
            if isinstance(each, list)
            else {"_": "TensorT", "type": tensor_type(each.dtype)}
            for each in inputs
        ],
        "outputs": [
            {"_": "TensorT", "type": tensor_type(dtype)}
            for dtype in (gives if isinstance(gives, list) else [gives])
        ],
        "constant": [at for at, each in enumerate(arrays) if at and each.dtype.kind == "i"],
    }
    free = [at for at, each in enumerate(arrays) if each.dtype.kind != "i" or each is _BITS]
    return LiteCall(settings, arrays, free)


def _random_bits(dtype: Any) -> LiteCall:
    """By Threefry. A ledger could not predict what s390x makes of Philox, so a test has that."""
    state = np.array([0x0102030405060708, 0x1112131415161718], np.uint64)
    options: dict[str, Any] = {"options": "StablehloRngBitGeneratorOptions", "algorithm": 2}
    call = _call("STABLEHLO_RNG_BIT_GENERATOR", state, gives=[np.uint64, dtype], **options)
    return call.setting(outputs=[{**each, "shape": [2]} for each in call.settings["outputs"]])


def own_calls() -> list[LiteCall]:
    weights = fractions([3, 4]), fractions([3, 3]), fractions([3]), [2, 3]
    calls = [
        _call("GELU", _MATRIX, options="GeluOptions"),
        _call("L2_NORMALIZATION", _MATRIX, options="L2NormOptions"),
        *(_call(op, _MATRIX) for op in _UNARY.split()),
        *(_call(op, _MATRIX, _OTHER) for op in _BINARY.split()),
        _call("STABLEHLO_AND", _BITS, _BITS, gives=np.int32),
        _call("STABLEHLO_SHIFT_LEFT", _BITS, _IDS[None], gives=np.int32),
        _call("RANK", _MATRIX, gives=np.int32),
        _call("SHAPE", _MATRIX, gives=np.int64, options="ShapeOptions", outType=4),
        _call("L2_POOL_2D", _IMAGE, options="Pool2DOptions", **_WINDOW),
        _call("RESHAPE", _MATRIX, options="ReshapeOptions", newShape=[4, 2]),
        _call("SQUEEZE", _MATRIX[:, None], options="SqueezeOptions", squeezeDims=[1]),
        _call(
            "BUCKETIZE", _MATRIX * 4, gives=np.int32, options="BucketizeOptions", boundaries=[2, 3]
        ),
        _call("EXPAND_DIMS", _MATRIX, _IDS[:1]),
        _call("GATHER", _WORDS, _IDS, gives=object, options="GatherOptions"),
        _call("FAKE_QUANT", _MATRIX, options="FakeQuantOptions", min=-1.1, max=6.1, numBits=8),
        _call("EMBEDDING_LOOKUP", _IDS, _MATRIX),
        _call(
            "EMBEDDING_LOOKUP_SPARSE",
            *(
                _IDS,
                np.array([[0, 1], [1, 0]], np.int32),
                np.array([2, 2], np.int32),
                fractions([2]),
                _MATRIX,
            ),
            options="EmbeddingLookupSparseOptions",
        ),
        _call("HASHTABLE_LOOKUP", _IDS, _IDS[::-1], _MATRIX, gives=[np.float32, np.uint8]),
        _call(
            "LSH_PROJECTION", _MATRIX, _BITS, gives=np.int32, options="LSHProjectionOptions", type=2
        ),
        _call(
            "SKIP_GRAM",
            np.array([b"a b c"], object),
            gives=object,
            options="SkipGramOptions",
            ngramSize=2,
        ),
        _call("RNN", _MATRIX, *weights, options="RNNOptions"),
        _call(
            "UNIDIRECTIONAL_SEQUENCE_RNN",
            *(fractions([2, 2, 4]), *weights),
            options="SequenceRNNOptions",
        ),
        _call("SVDF", _MATRIX, *weights[:3], [2, 9], options="SVDFOptions", rank=1),
        _call("DYNAMIC_UPDATE_SLICE", _MATRIX, fractions([1, 2], 1), _IDS),
        _call("DILATE", _MATRIX, np.array([2, 1], np.int32), np.float32(0.7)),
        _call(
            "STABLEHLO_PAD",
            *(_MATRIX, np.float32(0.7)),
            options="StablehloPadOptions",
            edgePaddingLow=[1, 0],
            edgePaddingHigh=[0, 2],
            interiorPadding=[1, 0],
        ),
        *map(_random_bits, (np.uint32, np.uint64)),
        _call("AudioSpectrogram", fractions([16, 1]), window_size=4, stride=2),
        _call(
            "Mfcc",
            *(fractions([1, 1, 65]), np.array([16000], np.int32)),
            upper_frequency_limit=4000,
            lower_frequency_limit=20,
            filterbank_channel_count=6,
            dct_coefficient_count=4,
        ),
    ]
    return [call for call in calls if call.settings["code"]["builtinCode"] is not None]
