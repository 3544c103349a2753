"""Lists and runs the staged model, on the `full` subject."""

from __future__ import annotations

import os
from pathlib import Path

import tensorflow as tf
from packaging.version import Version
from tensorflow.lite.python import interpreter as lite
from tensorflow.python.util import _pywrap_checkpoint_reader

from ...protocol.messages import (
    CheckpointEntries,
    Done,
    ExportKeras,
    HeldTensors,
    ListCheckpoint,
    OpenTflite,
    RunStaged,
)
from .arrays import to_array
from .registry import operation, refusing_with
from .staged import among_staged_files, hold
from .tflite_runs import KERNELS_ALONE

_FIRST_SAFE_FOR_HDF5 = Version("3.11.3")


@operation
def list_checkpoint(request: ListCheckpoint) -> CheckpointEntries:
    # `tf.train.load_checkpoint` makes the same reader, but loses some of its errors' causes.
    with among_staged_files(), refusing_with(RuntimeError, ValueError):
        reader = _pywrap_checkpoint_reader.CheckpointReader(request.prefix)
    shapes, types = reader.get_variable_to_shape_map(), reader._GetVariableToDataTypeMap()
    return CheckpointEntries([(name, int(types[name]), shapes[name]) for name in sorted(shapes)])


@operation
def export_keras(request: ExportKeras) -> Done:
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import keras

    with among_staged_files():
        path = os.path.abspath(request.name)
    with refusing_with(Exception):
        if path.endswith(".h5") and Version(keras.__version__) < _FIRST_SAFE_FOR_HDF5:
            raise ValueError(f"Keras {keras.__version__} has no safe mode for HDF5 files")
        keras.saving.load_model(path, compile=False, safe_mode=True).export("model")
    return Done()


@operation
def open_tflite(_request: OpenTflite) -> Done:
    # Only a model that is given as bytes is verified.
    with among_staged_files():
        content = Path("model.tflite").read_bytes()
    lite.Interpreter(model_content=content, experimental_op_resolver_type=KERNELS_ALONE)
    return Done()


@operation
def run_staged(request: RunStaged) -> HeldTensors:
    hold([], [])
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = not request.use_grappler
    graph = tf.Graph()
    with among_staged_files(), graph.as_default(), tf.compat.v1.Session(config=config) as session:
        if request.kind == "SavedModel":
            tf.compat.v1.saved_model.load(session, ["serve"], ".")
        else:
            content = Path("graph.pb").read_bytes()
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(content), name="")
        for step in request.steps:
            feeds = {name: to_array(value) for name, value in step["feeds"].items()}
            arrays, _ = session.run([step["fetches"], step["targets"]], feeds)
    fetched = map(graph.get_tensor_by_name, step["fetches"])
    return hold(arrays, [tensor.dtype.base_dtype for tensor in fetched])
