"""Graphs outside a SavedModel: writing them, reading them and running them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.const_graphs import consts_behind, signature_outputs
from harness.formats.op_graphs import OpGraph
from harness.formats.schema import MalformedError
from harness.operations.saved_models import addresses, confirmed, unsaved_graph
from harness.protocol import messages
from harness.protocol.wire import all_to_wire, from_wire, tensors_in_reply
from harness.values.tensor import Tensor


@dataclass(frozen=True)
class GraphFile:
    content: bytes
    stored: Sequence[Tensor]
    outputs: Sequence[str]
    nodes: Sequence[tuple[str, str]]
    before: Sequence[Tensor]
    after: Sequence[Tensor]
    """The values in the caller's proto, before and after it was written."""


@asks(messages.WriteGraph)
def write_graph(
    writer: Client,
    kind: str,
    tensors: Sequence[Tensor],
    encoding: str,
    placement: str,
    as_text: bool = False,
) -> GraphFile:
    """`tf.io.write_graph` of a GraphDef or a MetaGraphDef."""
    schema = writer.schema
    meta_graph, contents = unsaved_graph(schema, tensors, encoding, placement)
    outputs = signature_outputs(meta_graph)
    nodes = addresses(consts_behind(meta_graph.graph_def, outputs))
    proto = meta_graph if kind == "MetaGraphDef" else meta_graph.graph_def
    serialized = proto.SerializeToString(deterministic=True)
    reply = writer.ask(messages.WriteGraph(kind, serialized, contents, nodes, as_text))
    if (content := reply.files.get("nested/folder/graph")) is None:
        raise MalformedError("write_graph wrote no file")
    written = (schema.parse_text if as_text else schema.parse)(kind, content)
    stored = confirmed(
        consts_behind(getattr(written, "graph_def", written), outputs), encoding, placement
    )
    before, after = [*map(from_wire, reply.before)], [*map(from_wire, reply.after)]
    return GraphFile(content, stored, outputs, nodes, before, after)


@asks(messages.ReadMetaGraph)
def read_meta_graph(reader: Client, file: GraphFile) -> list[Tensor]:
    reply = reader.ask(messages.ReadMetaGraph({"graph": file.content}, file.nodes))
    return tensors_in_reply(reply)


@asks(messages.RunGraph)
def run_frozen(reader: Client, file: GraphFile) -> list[Tensor]:
    """Read a binary GraphDef and run it in a session."""
    reply = reader.ask(messages.RunGraph({"graph.pb": file.content}, {}, file.outputs, []))
    return tensors_in_reply(reply)


@asks(messages.RunGraph)
def fetch(
    client: Client, graph: OpGraph, outputs: Sequence[str], files: Mapping[str, bytes] | None = None
) -> list[Tensor]:
    """An output is a node's name, with `:N` for any but its first."""
    fetches = [name if ":" in name else f"{name}:0" for name in outputs]
    return tensors_in_reply(_run(client, graph, fetches, [], files))


@asks(messages.RunGraph)
def files_written(
    client: Client, graph: OpGraph, targets: Sequence[str], files: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    return dict(_run(client, graph, [], targets, files).files)


def _run(
    client: Client,
    graph: OpGraph,
    fetches: Sequence[str],
    targets: Sequence[str],
    files: Mapping[str, bytes] | None,
) -> messages.Tensors:
    proto = client.schema.new("GraphDef", **graph.fields).SerializeToString(deterministic=True)
    files = {**(files or {}), "graph.pb": proto}
    return client.ask(messages.RunGraph(files, all_to_wire(graph.feeds), fetches, targets))
