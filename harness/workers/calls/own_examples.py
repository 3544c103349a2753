"""Calls that cannot be guessed, since they need a valid file or inputs that agree in some way."""

from __future__ import annotations

import base64
import functools
import struct
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from .values import fractions

_IMAGE = (fractions([4, 5, 3]) * 255).astype(np.uint8)
_DEEP_IMAGE = (fractions([2, 3, 3]) * 65535).astype(np.uint16)
_RED_THEN_BLUE = bytes([0, 0, 255, 255, 0, 0, 0, 0])
_BMP = (
    struct.pack("<2sIII", b"BM", 62, 0, 54)
    + struct.pack("<IiiHHI20x", 40, 2, 1, 1, 24, 0)
    + _RED_THEN_BLUE
)
# Two pixels, one of each of two colours.
_GIF = b"GIF87a\2\0\1\0\x80\0\0\1\2\3\4\5\6,\0\0\0\0\2\0\1\0\0\2\2\x44\x0a\0;"
_WORDS = ["A\u00e9\u3042\U0001f600", "b c"]
_NUMBERS = ["16909060", "258"]
_WITH_BFLOAT16 = [(tf.bfloat16, tf.bfloat16), (tf.float32, tf.bfloat16), (tf.bfloat16, tf.float32)]


def _example() -> Any:
    feature = {
        "f": {"float_list": {"value": [1.7, -2.3]}},
        "i": {"int64_list": {"value": [0x0102030405060708, -2]}},
    }
    return tf.train.Example(features={"feature": feature})


def _features(kind: Callable[[Any], Any]) -> dict[str, Any]:
    return {"f": kind(tf.float32), "i": kind(tf.int64)}


def _sequence() -> bytes:
    lists = {name: {"feature": [each]} for name, each in _example().features.feature.items()}
    return bytes(
        tf.train.SequenceExample(feature_lists={"feature_list": lists}).SerializeToString()
    )


def _ids() -> Any:
    return tf.SparseTensor([[0, 0], [0, 1], [1, 0]], np.array([1, 2, 3], np.int64), [2, 2])


def _sparse_product(first: Any, second: Any) -> Any:
    """Wide enough for the kernel's loops over whole vectors, and with columns left over."""
    a, b = tf.cast(fractions([3, 5]), first), tf.cast(fractions([5, 131]), second)
    return tf.raw_ops.SparseMatMul(a=a, b=b, a_is_sparse=True)


def _proto_fields() -> dict[str, Any]:
    return {"message_type": "tensorflow.TensorProto", "field_names": ["float_val", "int64_val"]}


EXAMPLES: list[Callable[[], object]] = [
    lambda: tf.fill([2, 3], 1.7),
    lambda: tf.io.decode_bmp(_BMP),
    lambda: tf.io.decode_gif(_GIF),
    lambda: tf.io.decode_png(tf.io.encode_png(_IMAGE)),
    lambda: tf.io.decode_png(tf.io.encode_png(_DEEP_IMAGE), dtype=tf.uint16),
    lambda: tf.io.decode_jpeg(tf.io.encode_jpeg(_IMAGE), dct_method="INTEGER_ACCURATE"),
    lambda: tf.io.decode_and_crop_jpeg(tf.io.encode_jpeg(_IMAGE), [1, 1, 2, 3]),
    lambda: tf.io.extract_jpeg_shape(tf.io.encode_jpeg(_IMAGE)),
    lambda: tf.io.decode_image(_BMP),
    lambda: tf.audio.decode_wav(tf.audio.encode_wav(fractions([5, 2]), 44100)),
    lambda: tf.io.decode_base64(base64.urlsafe_b64encode(bytes(range(250, 230, -1)))),
    lambda: tf.io.decode_compressed(zlib.compress(b"abcabc"), "ZLIB"),
    lambda: tf.io.decode_csv(["258,1.7,a"], [[np.int64(0)], [0.0], [""]]),
    lambda: tf.io.decode_raw([bytes(range(1, 17))], tf.int32),
    lambda: tf.io.decode_raw([bytes(range(1, 17)), b"\1\2\3\4"], tf.int32, fixed_length=16),
    lambda: tf.io.decode_proto(
        [tf.make_tensor_proto(1.7).SerializeToString() + b"\x50\x82\x02"],
        output_types=[tf.float32, tf.int64],
        **_proto_fields(),
    ),
    lambda: tf.io.encode_proto([[1, 1]], [[[1.7]], np.array([[258]], np.int64)], **_proto_fields()),
    lambda: tf.io.parse_example([_example().SerializeToString()], _features(tf.io.VarLenFeature)),
    lambda: tf.io.parse_example([_example().SerializeToString()], _features(tf.io.RaggedFeature)),
    lambda: tf.io.parse_sequence_example([_sequence()], None, _features(tf.io.VarLenFeature)),
    lambda: tf.io.parse_tensor(tf.io.serialize_tensor(fractions([2])), tf.float32),
    lambda: tf.fingerprint(_WORDS),
    lambda: tf.gather(tf.ragged.constant([[1.7, 2.3], [0.6]]), [1, 0]),
    lambda: tf.ragged.constant([[1.7, 2.3], [0.6]]).to_tensor(),
    lambda: tf.sets.intersection([[258, 2]], [[3, 258]]),
    lambda: tf.nn.max_pool3d(fractions([1, 2, 2, 2, 1]), 2, 1, "SAME"),
    lambda: tf.nn.avg_pool3d(fractions([1, 2, 2, 2, 1]), 2, 1, "SAME"),
    lambda: tf.strings.to_number(_NUMBERS),
    lambda: tf.strings.unicode_decode([b"\x82\xa0"], "SHIFT-JIS"),
    lambda: tf.strings.unicode_decode_with_offsets(_WORDS, "UTF-8"),
    lambda: tf.strings.unicode_transcode(_WORDS, "UTF-8", "UTF-16-BE"),
    lambda: tf.strings.unicode_encode([[0x3042, 0x1F600]], "UTF-32-BE"),
    lambda: tf.strings.to_hash_bucket_strong(_WORDS, 1 << 40, [0x01020304, 5]),
    lambda: tf.sparse.cross_hashed([_ids(), tf.constant([[7], [8]], tf.int64)], 1_000_003),
    lambda: tf.sparse.cross([_ids(), tf.constant([["a"], ["b"]])]),
    lambda: tf.ragged.cross_hashed([tf.ragged.constant([[1, 2], [3]]), [["a"], ["b"]]], 1_000_003),
    lambda: tf.raw_ops.SparseCrossHashed(
        indices=[_ids().indices],
        values=[_ids().values],
        shapes=[_ids().dense_shape],
        dense_inputs=[],
        num_buckets=1_000_003,
        strong_hash=False,
        salt=[1, 2],
    ),
    lambda: tf.raw_ops.SparseCrossHashed(
        indices=[],
        values=[],
        shapes=[],
        dense_inputs=[[["a"], ["b"]], [["c"], ["d"]]],
        num_buckets=1_000_003,
        strong_hash=True,
        salt=[1, 2],
    ),
    lambda: tf.sparse.reorder(tf.SparseTensor([[1, 0], [0, 1], [0, 0]], fractions([3]), [2, 2])),
    lambda: tf.bitcast(np.array([0x01020304, 5], np.uint32), tf.uint8),
    lambda: tf.bitcast(np.array([[1, 2, 3, 4]], np.uint8), tf.uint32),
    lambda: tf.strided_slice(fractions([3, 4]), [1, 1], [3, 4], [1, 2]),
    lambda: tf.split(fractions([2, 3]), [1, 2], 1),
    lambda: tf.range(1, 9, 3),
    lambda: tf.signal.rfft2d(fractions([2, 4])),
    lambda: tf.nn.conv2d_transpose(fractions([1, 3, 3, 2]), fractions([2] * 4), [1, 6, 6, 2], 2),
    lambda: tf.image.non_max_suppression_with_scores(fractions([3, 4]), fractions([3]), 2),
    *(functools.partial(_sparse_product, *types) for types in _WITH_BFLOAT16),
    lambda: tf.raw_ops.ScalarSummary(tags=["a", "b"], values=fractions([2])),
    lambda: tf.raw_ops.MergeSummary(inputs=[tf.raw_ops.HistogramSummary(tag="a", values=_IMAGE)]),
    lambda: tf.signal.irfft(tf.signal.rfft(fractions([2, 4]))),
    lambda: tf.signal.irfft2d(tf.signal.rfft2d(fractions([2, 4]))),
    lambda: tf.signal.irfft3d(tf.signal.rfft3d(fractions([2, 2, 4]))),
    # A guess at one of these is valid, but gives only zeros.
    lambda: tf.ragged.range([1, 258], [9, 263], [3, 2]),
    lambda: tf.strings.unicode_script([0x41, 0x416, 0x3042]),
    lambda: tf.equal([[1.7, 2.3], [0.6, 258.0]], [[1.7, 0.6], [2.3, 258.0]]),
    lambda: tf.raw_ops.NonMaxSuppressionV4(
        boxes=fractions([3, 4]),
        scores=fractions([3]),
        max_output_size=2,
        iou_threshold=0.7,
        score_threshold=0.1,
        pad_to_max_output_size=True,
    ),
]
