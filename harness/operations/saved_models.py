"""Saving a SavedModel, and loading it with each of TensorFlow's loaders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.engine.client import Client, TensorFlowError
from harness.engine.needs import asks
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
from harness.judging.observations import Anomaly
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.tensor import Tensor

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
) -> tuple[Proto, dict[str, messages.WireTensor]]:
    """A MetaGraphDef, and the `tensor_content` that the writer must put in it in its own order."""
    if encoding != "tensor_content":
        return const_graph(schema, tensors, encoding, placement), {}
    return const_graph(schema, tensors, None, placement), _by_name(tensors)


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


@asks(messages.SaveModel)
def save(writer: Client, tensors: Sequence[Tensor], encoding: str, placement: str) -> SavedModel:
    """Through `save.py`, with exactly this encoding and placement."""
    graph, contents = unsaved_graph(writer.schema, tensors, encoding, placement)
    reply = writer.ask(messages.SaveModel(graph.SerializeToString(deterministic=True), contents))
    return _saved(writer.schema, reply.files, encoding, placement)


@asks(messages.SaveWithBuilder)
def save_with_builder(writer: Client, tensors: Sequence[Tensor], placement: str) -> SavedModel:
    """As TensorFlow 1 does, in `tensor_content` and with no object graph."""
    graph, contents = unsaved_graph(writer.schema, tensors, "tensor_content", placement)
    graph.ClearField("object_graph_def")
    request = messages.SaveWithBuilder(graph.SerializeToString(deterministic=True), contents)
    return _saved(writer.schema, writer.ask(request).files, "tensor_content", placement)


@asks(messages.SaveConstants)
def save_constants(
    writer: Client, tensors: Sequence[Tensor], encoding: str, placement: str
) -> SavedModel:
    """`tf.constant` inside a `tf.function` or captured by one. TensorFlow picks the encoding."""
    schema, captured = writer.schema, placement == "top_level"
    graph = const_graph(schema, tensors, None, placement).SerializeToString(deterministic=True)
    files = writer.ask(messages.SaveConstants(_by_name(tensors), captured, graph)).files
    # Only a choice that TensorFlow makes for every such constant says something about it.
    if encoding == "tensor_content" and all(tensor.size > 1 for tensor in tensors):
        encodings = {const.encoding for const in _consts_saved(schema, files)}
        if encoding not in encodings:
            raise TensorFlowError(writer, Anomaly("stored_as", min(encodings)))
    return _saved(schema, files, encoding, placement)


@asks(messages.SaveVariables)
def save_variables(writer: Client, tensors: Sequence[Tensor]) -> SavedModel:
    files = writer.ask(messages.SaveVariables(_by_name(tensors))).files
    stored = bundle_tensors(writer.schema, files, "model/variables/variables")
    return SavedModel(files, [stored[key] for key in sorted(stored) if key.startswith("held/")])


@asks(messages.EditSavedModel)
def edit(editor: Client, model: SavedModel, tool: str) -> SavedModel:
    """The model after `"function_alias"` or `"method_name"` has changed it, but not its Consts."""
    written = editor.ask(messages.EditSavedModel(model.files, [TAG], tool)).files
    files = {**model.files, MODEL_FILE: written["edited/saved_model.pb"]}
    if files == model.files:
        raise CouldNotRunError(f"{tool} did not write the model back")
    consts = _consts_saved(editor.schema, files)
    return SavedModel(files, [tensor_in(const.value) for const in consts], addresses(consts))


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


@asks(messages.LoadSavedModel)
def load(reader: Client, model: SavedModel, *, jit_compile: bool = False) -> list[Tensor]:
    """`tf.saved_model.load` or `LoadSavedModel`, and then a call of the signature."""
    return tensors_in_reply(
        reader.ask(
            messages.LoadSavedModel(model.files, [TAG], _outputs(model), model.nodes, jit_compile)
        )
    )


@asks(messages.LoadGraph)
def load_graph(reader: Client, model: SavedModel, *, times: int = 1) -> list[Tensor]:
    """Python's `SavedModelLoader.load_graph`; the values are those of the last of `times` calls."""
    request = messages.LoadGraph(model.files, [TAG], _outputs(model), model.nodes, times)
    return tensors_in_reply(reader.ask(request))


@asks(messages.LoadV2Bundle)
def load_v2_bundle(reader: Client, model: SavedModel) -> list[Tensor]:
    return tensors_in_reply(reader.ask(messages.LoadV2Bundle(model.files, model.nodes)))


def _outputs(model: SavedModel) -> list[str]:
    return [value_name(index) for index in range(len(model.stored))]


def _by_name(tensors: Sequence[Tensor]) -> dict[str, messages.WireTensor]:
    return {value_name(index): to_wire(tensor) for index, tensor in enumerate(tensors)}


def _consts_saved(schema: Schema, files: Mapping[str, bytes]) -> Sequence[StoredConst]:
    meta_graphs = schema.parse("SavedModel", files.get(MODEL_FILE, b"")).meta_graphs
    if len(meta_graphs) != 1:
        raise MalformedError(f"{len(meta_graphs)} meta graphs were saved, not one")
    return consts_behind(meta_graphs[0].graph_def, signature_outputs(meta_graphs[0]))


def _saved(schema: Schema, files: Mapping[str, bytes], encoding: str, placement: str) -> SavedModel:
    consts = _consts_saved(schema, files)
    return SavedModel(files, confirmed(consts, encoding, placement), addresses(consts))
