"""`tf.io.write_graph` and `read_meta_graph_file`, which both Python subjects run whole."""

from __future__ import annotations

from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.framework import graph_io, meta_graph

from ...protocol.messages import (
    ReadMetaGraph,
    Tensors,
    WriteGraph,
    WrittenGraph,
)
from .consts import const_values, fill_contents
from .registry import operation

_KINDS = {"GraphDef": graph_pb2.GraphDef, "MetaGraphDef": meta_graph_pb2.MetaGraphDef}


@operation
def write_graph(request: WriteGraph) -> WrittenGraph:
    proto = _KINDS[request.kind].FromString(request.proto)
    graph = getattr(proto, "graph_def", proto)
    fill_contents(graph, request.contents)
    before = const_values(graph, request.nodes)
    graph_io.write_graph(proto, "nested/folder", "graph", as_text=request.as_text)
    return WrittenGraph(before, const_values(graph, request.nodes))


@operation
def read_meta_graph(request: ReadMetaGraph) -> Tensors:
    loaded = meta_graph.read_meta_graph_file("graph")
    return Tensors(const_values(loaded.graph_def, request.nodes))
