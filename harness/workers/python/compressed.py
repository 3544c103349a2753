"""The `full` subject's compressed files. Python has no way to write or read a table."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import tensorflow as tf
from tensorflow.python.lib.io import _pywrap_record_io as record_io

from ...protocol.messages import Done, ReadCompressed, Records, WriteCompressed
from .registry import operation

_FILE = "compressed"


def _saved_dataset(items: Sequence[bytes], compression: str, folder: str) -> Path:
    """The one file that holds its values."""
    strings = tf.data.Dataset.from_tensor_slices(tf.constant(items, tf.string))
    vectors = strings.map(tf.autograph.experimental.do_not_convert(_as_vector))
    vectors.save(folder, compression, tf.autograph.experimental.do_not_convert(_first_shard))
    (file,) = Path(folder).rglob("*.snapshot")
    return file


def _as_vector(string: object) -> object:
    return tf.io.decode_raw(string, tf.uint8)


def _first_shard(_element: object) -> object:
    return tf.constant(0, tf.int64)


@operation
def write_compressed(request: WriteCompressed) -> Done:
    if request.container == "snapshot":
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(_saved_dataset(request.items, request.compression, folder), _FILE)
        return Done()
    # `tf.io.TFRecordWriter` is this, but does not offer Snappy.
    with record_io.RecordWriter(
        _FILE, record_io.RecordWriterOptions(request.compression)
    ) as writer:
        for item in request.items:
            writer.write(item)
    return Done()


@operation
def read_compressed(request: ReadCompressed) -> Records:
    if request.container == "records":
        return Records(
            [each.numpy() for each in tf.data.TFRecordDataset(_FILE, request.compression)]
        )
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(_FILE, _saved_dataset([b""], request.compression, folder))
        vectors = tf.data.Dataset.load(folder, compression=request.compression)
        return Records([vector.numpy().tobytes() for vector in vectors])
