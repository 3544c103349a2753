"""The `full` subject: `import tensorflow`, with the native runtime behind it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.framework import tensor_pb2
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.saved_model import loader_impl

from .arrays import from_array, to_array
from .frames import Message
from .registry import operation
from .saving import refusal_of_encoding

_PROTO_KINDS = {
    "TensorProto": tensor_pb2.TensorProto,
    "GraphDef": tf.compat.v1.GraphDef,
    "MetaGraphDef": tf.compat.v1.MetaGraphDef,
    "SavedModel": saved_model_pb2.SavedModel,
}


def _constant(value: Message) -> Any:
    return tf.constant(to_array(value), tf.as_dtype(value["dtype"]))


def _save(module: Any, outputs: Callable[[], dict[str, Any]]) -> Message:
    module.serve = tf.function(outputs, input_signature=[], autograph=False)
    tf.saved_model.save(module, "model", signatures=module.serve)
    return {}


@operation
def save_constants(request: Message) -> Message:
    def constants() -> dict[str, Any]:
        return {name: _constant(value) for name, value in request["constants"].items()}

    if refusal := refusal_of_encoding(request):
        return refusal
    if not request["captured"]:
        return _save(tf.Module(), constants)
    captured = constants()
    return _save(tf.Module(), lambda: {name: tf.identity(c) for name, c in captured.items()})


@operation
def save_variables(request: Message) -> Message:
    module = tf.Module()
    module.held = {
        name: tf.Variable(_constant(value), trainable=False)
        for name, value in request["variables"].items()
    }
    return _save(module, lambda: {name: held.read_value() for name, held in module.held.items()})


@operation
def load_saved_model(request: Message) -> Message:
    has_checkpoint = Path("model/variables/variables.index").exists()
    options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=not has_checkpoint)
    model = tf.saved_model.load("model", request["tags"], options)
    serve = model.signatures["serving_default"]
    if request["jit_compile"]:
        outputs = tf.function(lambda: serve(), jit_compile=True, autograph=False)()  # noqa: PLW0108
    else:
        outputs = serve()
    tensors = (outputs[name] for name in request["outputs"])
    return {"tensors": [from_array(tensor.numpy(), tensor.dtype) for tensor in tensors]}


@operation
def load_graph(request: Message) -> Message:
    loader = loader_impl.SavedModelLoader("model")
    for _ in range(request["times"]):
        graph = tf.Graph()
        loader.load_graph(graph, request["tags"])
    signature = loader.get_meta_graph_def_from_tags(request["tags"]).signature_def
    outputs = signature["serving_default"].outputs
    return _run(graph, [outputs[name].name for name in request["outputs"]], request)


@operation
def run_graph(request: Message) -> Message:
    with tf.Graph().as_default() as graph:
        graph_def = tf.compat.v1.GraphDef.FromString(Path("graph.pb").read_bytes())
        tf.import_graph_def(graph_def, name="")
    return _run(graph, request["fetches"], request)


def _run(graph: Any, fetches: list[str], request: Message) -> Message:
    feeds = {name: to_array(value) for name, value in request.get("feeds", {}).items()}
    with tf.compat.v1.Session(graph=graph) as session:
        arrays, _ = session.run([fetches, request.get("targets", [])], feeds)
    dtypes = (graph.get_tensor_by_name(name).dtype for name in fetches)
    return {"tensors": [from_array(array, dtype) for array, dtype in zip(arrays, dtypes)]}


@operation
def write_proto(request: Message) -> Message:
    proto, path = _PROTO_KINDS[request["kind"]].FromString(request["proto"]), Path(request["path"])
    as_text = path.suffix == ".pbtxt"
    tf.io.gfile.makedirs(str(path.parent))
    with tf.io.gfile.GFile(str(path), "wb") as file:
        file.write(text_format.MessageToString(proto) if as_text else proto.SerializeToString())
    return {}


@operation
def read_proto(request: Message) -> Message:
    proto = _PROTO_KINDS[request["kind"]]()
    with tf.io.gfile.GFile(request["path"], "rb") as file:
        if request["path"].endswith(".pbtxt"):
            text_format.Parse(file.read(), proto)
        else:
            proto.ParseFromString(file.read())
    return {"proto": proto.SerializeToString()}


@operation
def write_records(request: Message) -> Message:
    with tf.io.TFRecordWriter("records") as writer:
        for record in request["records"]:
            writer.write(record)
    return {}


@operation
def read_records(_request: Message) -> Message:
    return {"records": [record.numpy() for record in tf.data.TFRecordDataset("records")]}
