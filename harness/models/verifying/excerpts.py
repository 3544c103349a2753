"""The part of a graph that one signature needs, made ready to run alike on both sides."""

import posixpath
from collections.abc import Iterator, Mapping

from harness.formats.const_graphs import TAG
from harness.formats.schema import Proto, Schema
from harness.models.reading.dataflow import called, functions_of, needed, node_of, scopes_of
from harness.models.verifying.signatures import INIT_SIGNATURE, Signature, with_position
from harness.values.dtypes import STRING

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_ASSETS = "saved_model_assets"
_ASKS_FOR_XLA = ("_XlaMustCompile", "_XlaCompile")


def excerpt(schema: Schema, signature: Signature, has_checkpoint: bool) -> Proto:
    """A SavedModel or GraphDef with only what the signature and its set-up need.

    A session wants a kernel for every node, so one op that cannot be built would stop them all.
    """
    source = signature.meta_graph
    if source is None:
        graph = schema.new("GraphDef")
        _copy_needed(signature, [], [], graph)
        return graph
    saved = schema.new("SavedModel", saved_model_schema_version=1)
    copy = saved.meta_graphs.add(meta_info_def={"tags": [TAG]})
    roots, paths = table_initializers(signature), [*assets_of(schema, signature)]
    if has_checkpoint and source.HasField("saver_def"):
        copy.saver_def.CopyFrom(source.saver_def)
        roots.append(source.saver_def.restore_op_name)
        paths.append(source.saver_def.filename_tensor_name)
    if INIT_SIGNATURE in source.signature_def:
        copy.signature_def[INIT_SIGNATURE].CopyFrom(source.signature_def[INIT_SIGNATURE])
        roots += [info.name for info in source.signature_def[INIT_SIGNATURE].outputs.values()]
    copy.asset_file_def.extend(source.asset_file_def)
    for key in (key for key in (*_INIT_COLLECTIONS, _ASSETS) if key in source.collection_def):
        copy.collection_def[key].CopyFrom(source.collection_def[key])
        roots += source.collection_def[key].node_list.value
    _copy_needed(signature, roots, paths, copy.graph_def)
    return saved


def assets_of(schema: Schema, signature: Signature) -> dict[str, list[str]]:
    """Each tensor that a loader gives an asset's path, with the paths from the model's folder."""
    source, found = signature.meta_graph, dict[str, list[str]]()
    if source is None:
        return found
    packed = (
        source.collection_def[_ASSETS].any_list.value if _ASSETS in source.collection_def else ()
    )
    for each in *source.asset_file_def, *(schema.parse("AssetFileDef", a.value) for a in packed):
        path = posixpath.join("assets", each.filename)
        found.setdefault(with_position(each.tensor_info.name), []).append(path)
    return found


def table_initializers(signature: Signature) -> list[str]:
    """Those that the loader does not run by itself."""
    source = signature.meta_graph
    if source is None or "table_initializer" not in source.collection_def:
        return []
    has_init = INIT_SIGNATURE in source.signature_def
    has_init |= any(key in source.collection_def for key in _INIT_COLLECTIONS)
    return [] if has_init else list(source.collection_def["table_initializer"].node_list.value)


def graph_in(proto: Proto) -> Proto:
    return proto if proto.DESCRIPTOR.name == "GraphDef" else proto.meta_graphs[0].graph_def


def asks_for_xla(graph: Proto) -> bool:
    return any(
        key in each and each[key].b for each in _attribute_maps(graph) for key in _ASKS_FOR_XLA
    )


def without_compilers(schema: Schema, graph: Proto) -> None:
    """Changes the graph, so that the wheel uses neither XLA nor Grappler, which `cc` lacks."""
    rewriting = {"rewrite_options": {"disable_meta_optimizer": True}}
    config = schema.new("ConfigProto", graph_options=rewriting).SerializeToString()
    for attributes in _attribute_maps(graph):
        for key in {*_ASKS_FOR_XLA} & set(attributes):
            del attributes[key]
    for node in (node for _, nodes in scopes_of(graph) for node in nodes):
        if node.op.endswith("PartitionedCall"):  # It takes no notice of the session's settings.
            node.attr["config_proto"].s = config


def _attribute_maps(graph: Proto) -> Iterator[Proto]:
    yield from (function.attr for function in graph.library.function)
    yield from (node.attr for _, nodes in scopes_of(graph) for node in nodes)


def _copy_needed(signature: Signature, roots: list[str], paths: list[str], into: Proto) -> None:
    graph = signature.graph
    fed = {node_of(given.tensor): given.dtype for given in signature.inputs.values()}
    cut: Mapping[str, int] = {
        **{
            node.name: fed[node.name]
            for node in graph.node
            if node.op == "Identity"
            if node.name in fed
        },
        # Left as saved, these would name files of the machine that the model came from.
        **dict.fromkeys(map(node_of, paths), STRING.enum),
    }
    for node in needed(graph.node, [*signature.outputs.values(), *fed, *roots, *paths], cut):
        if node.name in cut:
            into.node.add(
                name=node.name, op="Placeholder", attr={"dtype": {"type": cut[node.name]}}
            )
        else:
            into.node.append(node)
    into.library.function.extend(called(into.node, functions_of(graph)).values())
    into.versions.CopyFrom(graph.versions)
    for node in (node for _, nodes in scopes_of(into) for node in nodes):
        # Everything runs on the one CPU, and these may name nodes that were left out.
        node.ClearField("device")
        for key in {"_class", "config", "config_proto"} & set(node.attr):
            del node.attr[key]
