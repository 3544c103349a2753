"""What there is to run in a model, and for each such thing the part of the model that it needs."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.formats.const_graphs import TAG
from harness.formats.schema import Proto, Schema
from harness.models.reading.dataflow import called, functions_of, needed, node_of
from harness.models.reading.graph_files import GraphFile
from harness.models.verifying.composites import Part, declared_parts, flattened_parts, free_shape
from harness.values.dtypes import BY_NAME

INFERRED = "(inferred)"
_INIT_SIGNATURE = "__saved_model_init_op"
_NOT_SIGNATURES = (_INIT_SIGNATURE, "__saved_model_train_op")
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_INT64 = BY_NAME["int64"].enum
_SCALAR_MEANT_UNKNOWN_UNTIL = 21  # A GraphDef version.
_ASSETS = "saved_model_assets"
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_CHANGES_STATE = re.compile(
    r"NoOp|Assert|Save.*|Restore.*|MergeV2Checkpoints|Assign.*|(Resource)?(Sparse)?Apply.*|.*Summary.*"
    r"|(VarIs|IsVariable)Initialized.*|Initialize.*|LookupTableImport.*|WriteFile|PrintV2|.*Enqueue.*"
)
_NO_RESULT = re.compile(r"Const|Placeholder.*|Variable.*|VarHandleOp|.*Table(V2)?|ShardedFilename")


@dataclass(frozen=True)
class Input:
    tensor: str
    dtype: int
    shape: tuple[int, ...] | None
    """A size of -1 is free, and so is a rank of None."""
    part: Part | None = None
    """Set if it is one of those that make a sparse or ragged tensor."""


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    meta_graph: Proto
    """None in a bare GraphDef."""
    graph: Proto
    """None in a TFLite model."""
    inputs: Mapping[str, Input]
    outputs: Mapping[str, str]


def signatures_in(file: GraphFile) -> Iterator[Signature]:
    for position, graph in enumerate(file.graphs):
        meta_graph: Proto = file.meta_graphs[position] if file.meta_graphs else None
        declared = meta_graph.signature_def if meta_graph else {}
        is_one_of_many = meta_graph is not None and len(file.graphs) > 1
        tags = ",".join(meta_graph.meta_info_def.tags) + "/" if is_one_of_many else ""
        names = sorted(name for name in declared if name not in _NOT_SIGNATURES)
        for name in names:
            inputs = _inputs(meta_graph, declared[name].inputs)
            outputs = {
                key: _tensor(tensor)
                for whole, info in sorted(declared[name].outputs.items())
                for key, tensor in _dense_tensors(whole, info)
            }
            yield Signature(tags + name, meta_graph, graph, inputs, outputs)
        is_tf2 = meta_graph is not None and meta_graph.HasField("object_graph_def")
        if not names and not is_tf2:
            inferred = _inferred(tags + INFERRED, meta_graph, graph)
            yield from [inferred] if inferred.outputs else []


def _tensor(name: str) -> str:
    return name if ":" in name or not name else f"{name}:0"


def _dense_tensors(name: str, info: Proto) -> list[tuple[str, str]]:
    if info.name:
        return [(name, info.name)]
    return [(f"{name}/{part}", tensor) for part, tensor in declared_parts(info)[1]]


def _inputs(meta_graph: Proto, declared: Mapping[str, Proto]) -> dict[str, Input]:
    parts = dict(flattened_parts(meta_graph, {n: i.name for n, i in declared.items() if i.name}))
    inputs = {}
    for name, info in sorted(declared.items()):
        if info.name:
            shape = free_shape(info.tensor_shape)
            inputs[name] = Input(_tensor(info.name), info.dtype, shape, parts.get(name))
            continue
        composite, tensors = declared_parts(info)
        dtypes = [each.dtype for each in info.composite_tensor.components]
        for (part, tensor), dtype in zip(
            tensors, dtypes or (_INT64, info.dtype, _INT64), strict=False
        ):
            whole = (composite, part) if composite else None
            inputs[f"{name}/{part}"] = Input(_tensor(tensor), dtype, None, whole)
    return inputs


def _inferred(name: str, meta_graph: Proto, graph: Proto) -> Signature:
    """The outputs are the nodes that nothing uses, once training and saving are set aside."""
    aside: set[str] = set()
    kept = []
    for node in needed(graph.node, [node.name for node in graph.node]):
        is_gradient = re.search(r"(^|/)(gradients(_\d+)?|Initializer|save(_\d+)?)/", node.name)
        data = (node_of(source) for source in node.input if not source.startswith("^"))
        if _CHANGES_STATE.fullmatch(node.op) or is_gradient or not aside.isdisjoint(data):
            aside.add(node.name)
        else:
            kept.append(node)
    used = {node_of(source) for node in kept for source in node.input}
    used |= {node_of(n.input[1]) for n in graph.node if n.op.startswith("Assign") and n.input[1:]}
    # Every variable has a node that reads it, used or not.
    used |= {node.name for node in kept if re.search(r"/(read|Read/ReadVariableOp)$", node.name)}
    ends = {
        node.name: _tensor(node.input[0] if node.op == "_Retval" and node.input else node.name)
        for node in kept
        if node.name not in used and not _NO_RESULT.fullmatch(node.op)
    }
    inputs = {
        node.name: Input(
            f"{node.name}:0",
            node.attr["dtype"].type if "dtype" in node.attr else 0,
            _placeholder_shape(node, graph),
        )
        for node in needed(graph.node, ends)
        if node.op in _PLACEHOLDERS
    }
    return Signature(name, meta_graph, graph, inputs, ends)


def _placeholder_shape(node: Proto, graph: Proto) -> tuple[int, ...] | None:
    shape = free_shape(node.attr["shape"].shape) if "shape" in node.attr else None
    return None if shape == () and graph.versions.producer <= _SCALAR_MEANT_UNKNOWN_UNTIL else shape


def excerpt(schema: Schema, signature: Signature, has_checkpoint: bool) -> Proto:
    """A SavedModel or GraphDef with only what the signature and its set-up need.

    A session wants a kernel for every node, so one op that cannot be built would stop them all.
    """
    source = signature.meta_graph
    if source is None:
        graph = schema.new("GraphDef")
        _copy_needed(signature, [], graph)
        return graph
    saved = schema.new("SavedModel", saved_model_schema_version=1)
    copy, roots = saved.meta_graphs.add(meta_info_def={"tags": [TAG]}), []
    if has_checkpoint and source.HasField("saver_def"):
        copy.saver_def.CopyFrom(source.saver_def)
        roots += [source.saver_def.restore_op_name, source.saver_def.filename_tensor_name]
    if _INIT_SIGNATURE in source.signature_def:
        copy.signature_def[_INIT_SIGNATURE].CopyFrom(source.signature_def[_INIT_SIGNATURE])
        roots += [info.name for info in source.signature_def[_INIT_SIGNATURE].outputs.values()]
    assets = list(source.asset_file_def)
    copy.asset_file_def.extend(assets)
    for key in (key for key in (*_INIT_COLLECTIONS, _ASSETS) if key in source.collection_def):
        collection = source.collection_def[key]
        copy.collection_def[key].CopyFrom(collection)
        roots += collection.node_list.value
        assets += [schema.parse("AssetFileDef", item.value) for item in collection.any_list.value]
    roots += [asset.tensor_info.name for asset in assets]
    _copy_needed(signature, [*roots, *table_initializers(signature)], copy.graph_def)
    return saved


def table_initializers(signature: Signature) -> list[str]:
    """Those that the loader does not run by itself."""
    source = signature.meta_graph
    if source is None or "table_initializer" not in source.collection_def:
        return []
    has_init = _INIT_SIGNATURE in source.signature_def
    has_init |= any(key in source.collection_def for key in _INIT_COLLECTIONS)
    return [] if has_init else list(source.collection_def["table_initializer"].node_list.value)


def graph_in(proto: Proto) -> Proto:
    return proto if proto.DESCRIPTOR.name == "GraphDef" else proto.meta_graphs[0].graph_def


def _copy_needed(signature: Signature, roots: list[str], into: Proto) -> None:
    graph = signature.graph
    fed = {node_of(given.tensor): given.dtype for given in signature.inputs.values()}
    cut = {node.name for node in graph.node if node.name in fed and node.op == "Identity"}
    for node in needed(graph.node, [*signature.outputs.values(), *fed, *roots], cut):
        if node.name in cut:
            into.node.add(
                name=node.name, op="Placeholder", attr={"dtype": {"type": fed[node.name]}}
            )
        else:
            into.node.append(node)
    into.library.function.extend(called(into.node, functions_of(graph)).values())
    into.versions.CopyFrom(graph.versions)
    for nodes in into.node, *(function.node_def for function in into.library.function):
        for node in nodes:
            # Everything runs on the one CPU, and these may name nodes that were left out.
            node.ClearField("device")
            if "_class" in node.attr:
                del node.attr["_class"]
