"""Whole protos in files, binary or text, as the path's extension says."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Literal

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.const_graphs import const_graph, consts_behind
from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import tensor_fields, tensor_in
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.tensor import Tensor

KINDS = ("TensorProto", "GraphDef", "MetaGraphDef", "SavedModel")


def proto_holding(schema: Schema, kind: str, tensors: Sequence[Tensor], encoding: str) -> Proto:
    (tensor,) = tensors
    if kind == "TensorProto":
        return schema.new(kind, **tensor_fields(tensor, encoding))
    meta_graph = const_graph(schema, tensors, encoding, "function")
    if kind == "SavedModel":
        return schema.new(kind, saved_model_schema_version=1, meta_graphs=[meta_graph])
    return meta_graph if kind == "MetaGraphDef" else meta_graph.graph_def


def tensors_held(proto: Proto) -> list[Tensor]:
    """The tensor that `proto_holding` put in, as a list of one."""
    if proto.DESCRIPTOR.name == "TensorProto":
        return [tensor_in(proto)]
    meta_graph = next(iter(getattr(proto, "meta_graphs", [])), proto)
    graph = getattr(meta_graph, "graph_def", meta_graph)
    if not hasattr(graph, "node"):
        raise MalformedError("the SavedModel has no meta graph")
    return [tensor_in(c.value) for c in consts_behind(graph, ["call:0"])]


def fields_of(proto: Proto) -> str:
    """Equal exactly when all fields are, whatever their order in a file."""
    canonical = proto.SerializeToString(deterministic=True)
    return f"{len(canonical)} bytes, SHA-256 {hashlib.sha256(canonical).hexdigest()}"


@asks(messages.WriteProto)
def write(writer: Client, proto: Proto, path: str) -> bytes:
    kind, serialized = proto.DESCRIPTOR.name, proto.SerializeToString(deterministic=True)
    files = writer.ask(messages.WriteProto(kind, serialized, path)).files
    if path not in files:
        raise MalformedError(f"{path} was not written")
    return bytes(files[path])


@asks(messages.ReadProto)
def read(reader: Client, kind: str, path: str, files: Mapping[str, bytes]) -> Proto:
    return reader.schema.parse(kind, reader.ask(messages.ReadProto(files, kind, path)).proto)


@asks(messages.MakeTensorProtos)
def from_arrays(
    client: Client, tensors: Sequence[Tensor], order: Literal["<", ">"]
) -> list[Tensor]:
    """What `make_tensor_proto` makes of arrays in NumPy's byte order `<` or `>`."""
    return tensors_in_reply(client.ask(messages.MakeTensorProtos([*map(to_wire, tensors)], order)))
