"""Graphs outside a SavedModel: writing them, reading them and running them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.engine.client import Client, tensors_in_reply, to_wire
from harness.formats.const_graphs import consts_behind, signature_outputs
from harness.formats.op_graphs import OpGraph
from harness.formats.schema import MalformedError
from harness.operations.saved_models import addresses, confirmed, unsaved_graph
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
    meta_graph, values = unsaved_graph(schema, tensors, encoding, placement)
    outputs = signature_outputs(meta_graph)
    nodes = addresses(consts_behind(meta_graph.graph_def, outputs))
    proto = meta_graph if kind == "MetaGraphDef" else meta_graph.graph_def
    serialized = proto.SerializeToString(deterministic=True)
    reply = writer.ask(
        "write_graph", kind=kind, proto=serialized, nodes=nodes, as_text=as_text, **values
    )
    if (content := reply["files"].get("nested/folder/graph")) is None:
        raise MalformedError("write_graph wrote no file")
    written = (schema.parse_text if as_text else schema.parse)(kind, content)
    stored = confirmed(
        consts_behind(getattr(written, "graph_def", written), outputs), encoding, placement
    )
    before, after = tensors_in_reply(reply, "before"), tensors_in_reply(reply, "after")
    return GraphFile(content, stored, outputs, nodes, before, after)


def read_meta_graph(reader: Client, file: GraphFile) -> list[Tensor]:
    reply = reader.ask("read_meta_graph", files={"graph": file.content}, nodes=file.nodes)
    return tensors_in_reply(reply)


def run_frozen(reader: Client, file: GraphFile) -> list[Tensor]:
    """Read a binary GraphDef and run it in a session."""
    reply = reader.ask("run_graph", files={"graph.pb": file.content}, fetches=file.outputs)
    return tensors_in_reply(reply)


def fetch(
    client: Client, graph: OpGraph, outputs: Sequence[str], files: Mapping[str, bytes] | None = None
) -> list[Tensor]:
    """An output is a node's name, with `:N` for any but its first."""
    fetches = [name if ":" in name else f"{name}:0" for name in outputs]
    return tensors_in_reply(
        client.ask("run_graph", fetches=fetches, **_request(client, graph, files))
    )


def files_written(
    client: Client, graph: OpGraph, targets: Sequence[str], files: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    reply = client.ask("run_graph", fetches=[], targets=targets, **_request(client, graph, files))
    return dict(reply["files"])


def _request(
    client: Client, graph: OpGraph, files: Mapping[str, bytes] | None
) -> dict[str, object]:
    proto = client.schema.new("GraphDef", **graph.fields).SerializeToString(deterministic=True)
    feeds = {name: to_wire(tensor) for name, tensor in graph.feeds.items()}
    return {"files": {**(files or {}), "graph.pb": proto}, "feeds": feeds}
