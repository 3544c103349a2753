"""Finds every tensor in a graph file: Consts, other attributes, and those outside the graph."""

import math
from collections.abc import Iterator

from google.protobuf.message import Message

from harness.errors import BadInputError
from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import shape_in
from harness.models.reading.dataflow import scopes_of
from harness.models.reading.flow import Flow, Use, Value
from harness.models.reading.graph_files import GraphFile
from harness.models.reading.stored import Stored, dtype_name, pieces_of
from harness.models.reading.typed_fields import elements_listed, pieces_in
from harness.values.dtypes import BY_ENUM, BY_NAME
from harness.values.tensor import Tensor

# A few bytes can stand for any number of equal elements, and each must be hashed.
EXPANDED_LIMIT = 32 << 30
_OUTSIDE_THE_GRAPH = ("signature_def", "object_graph_def")


def tensors_in_file(schema: Schema, file: GraphFile) -> list[Stored]:
    tensors = [stored for graph in file.graphs for stored in _in_graph(schema, graph)]
    for meta_graph in file.meta_graphs:
        for field, value in meta_graph.ListFields():
            for path, proto in _nested(value, "") if field.name in _OUTSIDE_THE_GRAPH else ():
                # Defaults of arguments are no Consts, and matter only if a swap can reach them.
                if proto.tensor_content:
                    tensors.append(
                        stored_in(schema, proto, field.name, path.lstrip("/"), "attribute")
                    )
    if (total := sum(stored.byte_size for stored in tensors)) > EXPANDED_LIMIT:
        largest = max(tensors, key=lambda stored: stored.byte_size)
        raise BadInputError(
            f"the Consts expand to {total} bytes, past the limit of 32 GiB; the largest is "
            f"{largest.name} in {largest.where}"
        )
    return tensors


def _in_graph(schema: Schema, graph: Proto) -> Iterator[Stored]:
    flow = Flow(graph)
    for depth, (where, nodes) in enumerate(scopes_of(graph)):
        placement = "function" if depth else "top_level"
        for node in nodes:
            for key in sorted(node.attr):
                value = node.attr[key]
                holds = value.WhichOneof("value")
                if holds == "tensor" and (node.op, key) == ("Const", "value"):
                    is_raw = bool(value.tensor.tensor_content)
                    used = flow.uses(Value(where, node.name)) if is_raw else ()
                    yield stored_in(schema, value.tensor, where, node.name, placement, uses=used)
                elif holds == "tensor":
                    yield stored_in(schema, value.tensor, where, node.name, "attribute", key)
                if holds == "list" and not (value.list.tensor or value.list.func):
                    continue
                if holds in ("list", "func") or value.tensor.variant_val:
                    inner = value.tensor.variant_val if holds == "tensor" else value
                    for path, proto in _nested(inner, key):
                        yield stored_in(schema, proto, where, node.name, "attribute", path)


def _nested(value: Proto, path: str) -> Iterator[tuple[str, Proto]]:
    """Every TensorProto in a message, a list of messages or a map of them."""
    if not isinstance(value, Message):
        keys = sorted(value) if hasattr(value, "keys") else range(len(value))
        for key in keys:
            if isinstance(value[key], Message):
                yield from _nested(value[key], f"{path}/{key}")
        return
    if value.DESCRIPTOR.name == "TensorProto":
        yield path, value
    for field, inner in value.ListFields():
        if field.message_type and field.message_type.name != "TensorShapeProto":
            yield from _nested(inner, f"{path}/{field.name}")


def stored_in(
    schema: Schema,
    proto: Proto,
    where: str,
    name: str,
    placement: str,
    attribute: str | None = None,
    uses: tuple[Use, ...] = (),
) -> Stored:
    dtype, shape = BY_ENUM.get(proto.dtype), shape_in(proto.tensor_shape)
    size, has_content = math.prod(shape), bool(proto.tensor_content)
    if min(shape, default=0) < 0:
        raise BadInputError(f"{name} in {where} is damaged: its shape is {list(shape)}")

    def pieces() -> Iterator[Tensor]:
        assert dtype
        try:
            yield from pieces_in(proto, dtype, size)
        except MalformedError as error:
            raise BadInputError(f"{name} in {where} is damaged: {error}") from error

    def octets() -> Iterator[Tensor]:
        return pieces_of(BY_NAME["uint8"], proto.tensor_content)

    listed = elements_listed(proto, dtype) if dtype else size
    typed = "typed" if listed >= size else "short_typed" if listed > 1 else "splat"
    named = dtype_name(schema, proto.dtype)
    return Stored(
        kind="const",
        where=where,
        name=name,
        attribute=attribute,
        dtype_name=named,
        shape=shape,
        pieces=pieces if dtype else octets if has_content else None,
        encoding="tensor_content" if has_content else typed,
        placement=placement,
        proto=proto,
        uses=uses,
        unknown=None if dtype else f"no scenario covers the dtype {named}",
    )
