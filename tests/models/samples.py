"""Small model files, made on the host."""

import contextlib
import subprocess
import textwrap

from harness.engine.client import Client
from harness.formats.const_graphs import GRAPH_VERSIONS, const_graph, const_node
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.signature_runs import NotCheckedError
from harness.models.verifying.signatures import signatures_in
from harness.operations import checkpoints
from harness.protocol.messages import SaveConstants
from harness.protocol.wire import to_wire
from harness.values.tensor import Tensor
from harness.wheels.wheel import python_with

ONE_TWO = Tensor.of_words("int32", [1, 2])
KINDS = ("SavedModel", "MetaGraphDef", "GraphDef")


def write(schema, folder, meta_graph, kind="SavedModel", as_text=False):
    """Gives the path to hand to a command."""
    folder.mkdir(parents=True, exist_ok=True)
    meta_graph.meta_info_def.tags[:] = ["serve"]
    proto, name = {
        "SavedModel": (schema.new("SavedModel", meta_graphs=[meta_graph]), "saved_model.pb"),
        "MetaGraphDef": (meta_graph, "model.meta"),
        "GraphDef": (meta_graph.graph_def, "frozen.pb"),
    }[kind]
    path = folder / (name.replace(".pb", ".pbtxt") if as_text else name)
    path.write_bytes(schema.to_text(proto) if as_text else proto.SerializeToString())
    return folder if kind == "SavedModel" else path


def const_model(
    schema, folder, tensors=(ONE_TWO,), placement="top_level", encoding="tensor_content", **form
):
    return write(schema, folder, const_graph(schema, tensors, encoding, placement), **form)


def frozen(schema, folder, *nodes):
    graph = {"node": nodes, "versions": GRAPH_VERSIONS}
    return write(schema, folder, schema.new("MetaGraphDef", graph_def=graph), "GraphDef")


def const(name, tensor=ONE_TWO, encoding="tensor_content"):
    return const_node(name, tensor, encoding)


def node(name, op, *inputs, **types):
    attributes = {key: {"type": number} for key, number in types.items()}
    return {"name": name, "op": op, "input": inputs, "attr": attributes}


def unpack(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def checkpoint(pool, folder, version, tensors, endpoint="full-amd64", **layout):
    return unpack(
        checkpoints.save(Client(pool, endpoint), version, tensors, **layout).files, folder
    )


def captured_by_tensorflow(pool, folder, tensor):
    """As `tf.saved_model.save` writes a constant that a `tf.function` captures."""
    request = SaveConstants({"value_0000": to_wire(tensor)}, captured=True, proto=b"")
    return unpack(Client(pool, "full-amd64").ask(request).files, folder) / "model"


SAVING = """
def save(name, function, *specs, **members):
    module = tf.Module()
    for key, member in members.items():
        setattr(module, key, member)
    module.f = tf.function(function, input_signature=specs)
    tf.saved_model.save(module, name, module.f)
"""


def made_by_tensorflow(pool, folder, code):
    """Runs a script beside the wheel, in the folder. It may call `save`."""
    script = f"import numpy as np, tensorflow as tf\n{SAVING}\n{textwrap.dedent(code)}"
    command = [*python_with(pool.subjects.wheel.site()), script]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def values(result):
    """Without the bystanders that `const_graph` adds."""
    return [tensor for tensor in result.tensors if tensor.name.startswith("value_")]


def outputs_on_amd64(pool, path):
    """Of each signature that runs there on generated inputs."""
    model, outputs = open_model(pool, locate(path)), {}
    model.reference.add_files(model.assets)
    for signature in signatures_in(model.graph, model.op_definitions):
        with contextlib.suppress(NotCheckedError):
            outputs[signature.name] = GraphRun(model, signature, {}, 0).samples()
    return outputs
