"""The `full` subject: `import tensorflow`, with the native runtime behind it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.saved_model import loader_impl

from ...protocol.messages import (
    Done,
    LoadGraph,
    LoadSavedModel,
    ReadRecords,
    ReadSnapshot,
    Records,
    RunGraph,
    SaveConstants,
    SaveVariables,
    Tensors,
    WireTensor,
    WriteRecords,
    WriteSnapshot,
)
from .arrays import from_array, to_array
from .registry import operation


def _constant(value: WireTensor) -> Any:
    return tf.constant(to_array(value), tf.as_dtype(value["dtype"]))


def _save(module: Any, outputs: Callable[[], dict[str, Any]]) -> Done:
    module.serve = tf.function(outputs, input_signature=[], autograph=False)
    tf.saved_model.save(module, "model", signatures=module.serve)
    return Done()


@operation
def save_constants(request: SaveConstants) -> Done:
    def constants() -> dict[str, Any]:
        return {name: _constant(value) for name, value in request.constants.items()}

    if not request.captured:
        return _save(tf.Module(), constants)
    captured = constants()
    return _save(tf.Module(), lambda: {name: tf.identity(c) for name, c in captured.items()})


@operation
def save_variables(request: SaveVariables) -> Done:
    module = tf.Module()
    module.held = {
        name: tf.Variable(_constant(value), trainable=False)
        for name, value in request.variables.items()
    }
    return _save(module, lambda: {name: held.read_value() for name, held in module.held.items()})


@operation
def load_saved_model(request: LoadSavedModel) -> Tensors:
    has_checkpoint = Path("model/variables/variables.index").exists()
    options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=not has_checkpoint)
    model = tf.saved_model.load("model", request.tags, options)
    serve = model.signatures["serving_default"]
    if request.jit_compile:
        outputs = tf.function(lambda: serve(), jit_compile=True, autograph=False)()  # noqa: PLW0108
    else:
        outputs = serve()
    tensors = (outputs[name] for name in request.outputs)
    return Tensors([from_array(tensor.numpy(), tensor.dtype) for tensor in tensors])


@operation
def load_graph(request: LoadGraph) -> Tensors:
    loader = loader_impl.SavedModelLoader("model")
    for _ in range(request.times):
        graph = tf.Graph()
        loader.load_graph(graph, request.tags)
    signature = loader.get_meta_graph_def_from_tags(request.tags).signature_def
    outputs = signature["serving_default"].outputs
    return _run(graph, [outputs[name].name for name in request.outputs], {}, [])


@operation
def run_graph(request: RunGraph) -> Tensors:
    with tf.Graph().as_default() as graph:
        graph_def = tf.compat.v1.GraphDef.FromString(Path("graph.pb").read_bytes())
        tf.import_graph_def(graph_def, name="")
    return _run(graph, request.fetches, request.feeds, request.targets)


def _run(
    graph: Any, fetches: Sequence[str], values: Mapping[str, WireTensor], targets: Sequence[str]
) -> Tensors:
    feeds = {name: to_array(value) for name, value in values.items()}
    with tf.compat.v1.Session(graph=graph) as session:
        arrays, _ = session.run([fetches, targets], feeds)
    dtypes = (graph.get_tensor_by_name(name).dtype for name in fetches)
    return Tensors([from_array(array, dtype) for array, dtype in zip(arrays, dtypes)])


@operation
def write_records(request: WriteRecords) -> Done:
    with tf.io.TFRecordWriter("records") as writer:
        for record in request.records:
            writer.write(record)
    return Done()


@operation
def read_records(_request: ReadRecords) -> Records:
    return Records([record.numpy() for record in tf.data.TFRecordDataset("records")])


def _saved_dataset(values: Sequence[WireTensor], folder: str) -> Path:
    """The one file that holds its values."""
    tf.data.Dataset.from_tensors(tuple(map(_constant, values))).save(folder)
    (file,) = Path(folder).rglob("*.snapshot")
    return file


@operation
def write_snapshot(request: WriteSnapshot) -> Done:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(_saved_dataset(request.values, folder), "snapshot")
    return Done()


@operation
def read_snapshot(request: ReadSnapshot) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy("snapshot", _saved_dataset(request.like, folder))
        (element,) = tf.data.Dataset.load(folder)
    return Tensors([from_array(tensor.numpy(), tensor.dtype) for tensor in element])
