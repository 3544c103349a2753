"""Puts values into the Consts of a graph in memory, and takes them out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from tensorflow.python.framework import dtypes, tensor_util

from ...protocol.messages import MakeTensorProtos, NodeAddress, Tensors, WireTensor
from .arrays import from_array, native_bytes, to_array
from .registry import operation

_SINGLE_PRECISION_FIELDS = {dtypes.float32: "float_val", dtypes.complex64: "scomplex_val"}


def _all_nodes(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each node of a GraphDef with its function's name, which is empty at top level."""
    for node in graph.node:
        yield "", node
    for function in graph.library.function:
        for node in function.node_def:
            yield function.signature.name, node


def fill_contents(graph: Any, values: Mapping[str, WireTensor]) -> None:
    """As `tensor_content`, in the order in which a program on this CPU would hold them."""
    for _, node in _all_nodes(graph):
        if node.name in values:
            node.attr["value"].tensor.tensor_content = native_bytes(values[node.name])


def fill_as_tf_constant(graph: Any, values: Mapping[str, WireTensor]) -> None:
    for _, node in _all_nodes(graph):
        if value := values.get(node.name):
            made = tensor_util.make_tensor_proto(to_array(value), dtypes.as_dtype(value["dtype"]))
            node.attr["value"].tensor.CopyFrom(made)


@operation
def make_tensor_protos(request: MakeTensorProtos) -> Tensors:
    arrays = (to_array(value) for value in request.values)
    ordered = (array.astype(array.dtype.newbyteorder(request.order)) for array in arrays)
    protos = [tensor_util.make_tensor_proto(array) for array in ordered]
    return Tensors([from_array(tensor_util.MakeNdarray(proto), proto.dtype) for proto in protos])


def const_values(
    graph: Any, addresses: Sequence[NodeAddress], as_loader: bool = False
) -> list[WireTensor]:
    """`as_loader` takes a top-level Const through `make_ndarray` as it is, as `Loader` does."""
    nodes = {(function, node.name): node for function, node in _all_nodes(graph)}
    values = []
    for function, name in addresses:
        node = nodes[function, name]
        proto, is_captured = node.attr["value"].tensor, not function and node.op == "Const"
        array = tensor_util.MakeNdarray(proto)
        if not (as_loader and is_captured):
            array = _with_nans_as_listed(array, proto)
        values.append(from_array(array, proto.dtype))
    return values


def _with_nans_as_listed(array: Any, proto: Any) -> Any:
    """`make_ndarray` may quiet a NaN, which is our doing wherever TensorFlow would not call it."""
    field = _SINGLE_PRECISION_FIELDS.get(dtypes.as_dtype(proto.dtype))
    if field is None or proto.tensor_content or not np.isnan(array).any():
        return array
    alone = type(proto).FromString(proto.SerializeToString())
    for other, _ in alone.ListFields():
        if other.name != field:
            alone.ClearField(other.name)
    # A packed field ends with its values, which are little-endian on the wire.
    packed = alone.SerializeToString()[-4 * len(getattr(proto, field)) :]
    listed = np.frombuffer(packed, "<u4").astype("u4").view(array.dtype)
    return listed[np.minimum(np.arange(array.size), len(listed) - 1)].reshape(array.shape)
