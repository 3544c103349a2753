"""Saving a SavedModel, and loading it with each of TensorFlow's loaders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.engine.client import Client, tensors_in_reply, to_wire
from harness.errors import CouldNotRunError
from harness.formats.checkpoints import bundle_tensors
from harness.formats.const_graphs import (
    TAG,
    StoredConst,
    add_one_to_outputs,
    const_graph,
    consts_behind,
    signature_outputs,
    value_name,
)
from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import tensor_in
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message

MODEL_FILE = "model/saved_model.pb"


@dataclass(frozen=True)
class SavedModel:
    files: Mapping[str, bytes]
    stored: Sequence[Tensor]
    """What the files hold for each output of the signature, as the host reads them."""
    nodes: Sequence[tuple[str, str]] = ()
    """The function and the name of each output's Const."""


def unsaved_graph(
    schema: Schema, tensors: Sequence[Tensor], encoding: str, placement: str
) -> tuple[Proto, Message]:
    """A MetaGraphDef, and the `tensor_content` that the writer must put in it in its own order."""
    if encoding != "tensor_content":
        return const_graph(schema, tensors, encoding, placement), {}
    return const_graph(schema, tensors, None, placement), {"contents": _by_name(tensors)}


def confirmed(consts: Sequence[StoredConst], encoding: str, placement: str) -> list[Tensor]:
    """The Consts' values, once the file shows that they are stored as the case says."""
    tensors = [tensor_in(const.value) for const in consts]
    for const in consts:
        # tf.saved_model.save wraps the user's function in one of its own.
        nested_as_usual = (placement, const.placement) == ("function", "nested_function")
        if const.encoding != encoding or not (const.placement == placement or nested_as_usual):
            raise CouldNotRunError(
                f"the case would miss the code that it is for: {const.node.name} was to be stored "
                f"as {encoding} in {placement}, but is {const.encoding} in {const.placement}"
            )
    return tensors


def addresses(consts: Sequence[StoredConst]) -> list[tuple[str, str]]:
    return [(const.function, const.node.name) for const in consts]


def save(writer: Client, tensors: Sequence[Tensor], encoding: str, placement: str) -> SavedModel:
    """Through `save.py`, with exactly this encoding and placement."""
    graph, values = unsaved_graph(writer.schema, tensors, encoding, placement)
    reply = writer.ask("save_model", proto=graph.SerializeToString(deterministic=True), **values)
    return _saved(writer.schema, reply["files"], encoding, placement)


def save_constants(
    writer: Client, tensors: Sequence[Tensor], encoding: str, placement: str
) -> SavedModel:
    """`tf.constant` inside a `tf.function` or captured by one. TensorFlow picks the encoding."""
    reply = writer.ask(
        "save_constants",
        constants=_by_name(tensors),
        encoding=encoding,
        captured=placement == "top_level",
        proto=const_graph(writer.schema, tensors, None, placement).SerializeToString(
            deterministic=True
        ),
    )
    return _saved(writer.schema, reply["files"], encoding, placement)


def save_variables(writer: Client, tensors: Sequence[Tensor]) -> SavedModel:
    files = writer.ask("save_variables", variables=_by_name(tensors))["files"]
    stored = bundle_tensors(writer.schema, files, "model/variables/variables")
    return SavedModel(files, [stored[key] for key in sorted(stored) if key.startswith("held/")])


def as_text(schema: Schema, model: SavedModel) -> SavedModel:
    """The same model with a `saved_model.pbtxt`, which `tf.saved_model.save` cannot write."""
    files = dict(model.files)
    files[f"{MODEL_FILE}txt"] = schema.to_text(schema.parse("SavedModel", files.pop(MODEL_FILE)))
    return replace(model, files=files)


def among_other_tag_sets(schema: Schema, model: SavedModel) -> SavedModel:
    served = schema.parse("SavedModel", model.files[MODEL_FILE]).meta_graphs
    before, after = ({"meta_info_def": {"tags": tags}} for tags in (["train"], [TAG, "gpu"]))
    proto = schema.new("SavedModel", meta_graphs=[before, *served, after])
    return replace(model, files={**model.files, MODEL_FILE: proto.SerializeToString()})


def with_content(schema: Schema, model: SavedModel, content: bytes) -> SavedModel:
    """The same model, with other bytes in the `tensor_content` of its first value."""
    proto = schema.parse("SavedModel", model.files[MODEL_FILE])
    (meta_graph,) = proto.meta_graphs
    consts_behind(meta_graph.graph_def, signature_outputs(meta_graph))[
        0
    ].value.tensor_content = content
    return replace(model, files={**model.files, MODEL_FILE: proto.SerializeToString()})


def truncated(model: SavedModel) -> SavedModel:
    return replace(model, files={**model.files, MODEL_FILE: model.files[MODEL_FILE][:-1]})


def adding_one(schema: Schema, model: SavedModel) -> SavedModel:
    """The same model, with a signature that returns each value plus one."""
    proto = schema.parse("SavedModel", model.files[MODEL_FILE])
    add_one_to_outputs(proto.meta_graphs[0].graph_def.library.function[0])
    return replace(model, files={**model.files, MODEL_FILE: proto.SerializeToString()})


def load(reader: Client, model: SavedModel, *, jit_compile: bool = False) -> list[Tensor]:
    """`tf.saved_model.load` or `LoadSavedModel`, and then a call of the signature."""
    return _load(reader, "load_saved_model", model, jit_compile=jit_compile)


def load_graph(reader: Client, model: SavedModel, *, times: int = 1) -> list[Tensor]:
    """Python's `SavedModelLoader.load_graph`; the values are those of the last of `times` calls."""
    return _load(reader, "load_graph", model, times=times)


def load_v2_bundle(reader: Client, model: SavedModel) -> list[Tensor]:
    return _load(reader, "load_v2_bundle", model)


def _load(reader: Client, loader: str, model: SavedModel, **options: object) -> list[Tensor]:
    outputs = [value_name(index) for index in range(len(model.stored))]
    where = {"tags": [TAG], "outputs": outputs, "nodes": model.nodes}
    return tensors_in_reply(reader.ask(loader, files=model.files, **where, **options))


def _by_name(tensors: Sequence[Tensor]) -> Message:
    return {value_name(index): to_wire(tensor) for index, tensor in enumerate(tensors)}


def _saved(schema: Schema, files: Mapping[str, bytes], encoding: str, placement: str) -> SavedModel:
    meta_graphs = schema.parse("SavedModel", files.get(MODEL_FILE, b"")).meta_graphs
    if len(meta_graphs) != 1:
        raise MalformedError(f"{len(meta_graphs)} meta graphs were saved, not one")
    consts = consts_behind(meta_graphs[0].graph_def, signature_outputs(meta_graphs[0]))
    return SavedModel(files, confirmed(consts, encoding, placement), addresses(consts))
