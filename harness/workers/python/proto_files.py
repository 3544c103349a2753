"""Whole protos in files on `full`, through TensorFlow's own Python wherever it has any."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import loader_impl

from ...protocol.messages import Done, ParsedProto, ReadProto, WriteProto
from .registry import operation, refusing_with

_KINDS = {
    "TensorProto": tensor_pb2.TensorProto,
    "GraphDef": tf.compat.v1.GraphDef,
    "MetaGraphDef": tf.compat.v1.MetaGraphDef,
    "SavedModel": saved_model_pb2.SavedModel,
}


@operation
def write_proto(request: WriteProto) -> Done:
    proto, path = _KINDS[request.kind].FromString(request.proto), Path(request.path)
    as_text = path.suffix == ".pbtxt"
    if sys.byteorder == "little":
        tf.io.write_graph(proto, str(path.parent), path.name, as_text=as_text)
    else:  # There it swaps Consts and takes graphs only, so nothing writes a proto as it is.
        content = text_format.MessageToString(proto) if as_text else proto.SerializeToString()
        tf.io.write_file(str(path), content)
    return Done()


@operation
def read_proto(request: ReadProto) -> ParsedProto:
    return ParsedProto(_read(request.kind, Path(request.path)).SerializeToString())


def _read(kind: str, path: Path) -> Any:
    from tensorflow.python.tools import freeze_graph

    is_binary = path.suffix != ".pbtxt"
    if kind == "GraphDef":
        return freeze_graph._parse_input_graph_proto(str(path), is_binary)
    if kind == "MetaGraphDef":
        return freeze_graph._parse_input_meta_graph_proto(str(path), is_binary)
    if kind == "SavedModel":
        if path.exists():
            path.rename("saved_model.pb" if is_binary else "saved_model.pbtxt")
        return loader_impl.parse_saved_model(".")
    # Python has no reader of a file that holds a TensorProto.
    proto = _KINDS[kind]()
    with tf.io.gfile.GFile(str(path), "rb") as file, refusing_with(message.DecodeError):
        return proto.FromString(file.read()) if is_binary else text_format.Parse(file.read(), proto)
