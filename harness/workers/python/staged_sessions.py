"""Lists and runs the staged model, on the `full` subject."""

from __future__ import annotations

import tensorflow as tf
from tensorflow.lite.python import interpreter as lite
from tensorflow.python.framework import op_def_registry
from tensorflow.python.util import _pywrap_checkpoint_reader

from .arrays import to_array
from .messages import (
    CheckpointEntries,
    DescribeOps,
    Done,
    HeldTensors,
    ListCheckpoint,
    OpDefinitions,
    OpenTflite,
    RunStaged,
)
from .registry import operation, refusing_with
from .staged import folder, hold
from .tflite_runs import KERNELS_ALONE


@operation
def list_checkpoint(request: ListCheckpoint) -> CheckpointEntries:
    # `tf.train.load_checkpoint` makes the same reader, but loses some of its errors' causes.
    with refusing_with(RuntimeError, ValueError):
        reader = _pywrap_checkpoint_reader.CheckpointReader(request.prefix)
    shapes, types = reader.get_variable_to_shape_map(), reader._GetVariableToDataTypeMap()
    return CheckpointEntries([(name, int(types[name]), shapes[name]) for name in sorted(shapes)])


@operation
def describe_ops(request: DescribeOps) -> OpDefinitions:
    found = map(op_def_registry.get, request.ops)
    return OpDefinitions([definition.SerializeToString() for definition in found if definition])


@operation
def open_tflite(_request: OpenTflite) -> Done:
    # Only a model that is given as bytes is verified.
    content = (folder() / "model.tflite").read_bytes()
    lite.Interpreter(model_content=content, experimental_op_resolver_type=KERNELS_ALONE)
    return Done()


@operation
def run_staged(request: RunStaged) -> HeldTensors:
    hold([], [])
    on_the_cpu = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=on_the_cpu) as session:
        if request.kind == "SavedModel":
            tf.compat.v1.saved_model.load(session, ["serve"], str(folder()))
        else:
            content = (folder() / "graph.pb").read_bytes()
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(content), name="")
        for step in request.steps:
            feeds = {name: to_array(value) for name, value in step["feeds"].items()}
            arrays, _ = session.run([step["fetches"], step["targets"]], feeds)
    fetched = map(graph.get_tensor_by_name, step["fetches"])
    return hold(arrays, [tensor.dtype.base_dtype for tensor in fetched])
