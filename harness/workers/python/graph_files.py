"""`tf.io.write_graph` and `read_meta_graph_file`, which both Python subjects run whole."""

from __future__ import annotations

from tensorflow.core.framework import graph_pb2
from tensorflow.core.protobuf import meta_graph_pb2
from tensorflow.python.framework import graph_io, meta_graph

from .arrays import const_values, fill_consts
from .frames import Message
from .registry import operation

_KINDS = {"GraphDef": graph_pb2.GraphDef, "MetaGraphDef": meta_graph_pb2.MetaGraphDef}


@operation
def write_graph(request: Message) -> Message:
    proto = _KINDS[request["kind"]].FromString(request["proto"])
    graph = getattr(proto, "graph_def", proto)
    fill_consts(graph, request)
    before = const_values(graph, request["nodes"])
    graph_io.write_graph(proto, "nested/folder", "graph", as_text=request["as_text"])
    return {"before": before, "after": const_values(graph, request["nodes"])}


@operation
def read_meta_graph(request: Message) -> Message:
    loaded = meta_graph.read_meta_graph_file("graph")
    return {"tensors": const_values(loaded.graph_def, request["nodes"])}
