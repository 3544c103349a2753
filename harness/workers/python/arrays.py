"""Between the integers on the wire and the arrays and protos that TensorFlow holds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorflow.python.framework import dtypes, tensor_util

from .frames import Message


def native_bytes(value: Message) -> bytes:
    """The integers in `value`, each stored as this CPU holds one."""
    width = value["width"]
    return np.frombuffer(value["words"], f">u{width}").astype(f"u{width}").tobytes()


def words_from(native: bytes, width: int) -> Message:
    integers = np.frombuffer(native, f"u{width}")
    return {"width": width, "words": integers.astype(f">u{width}").tobytes()}


def to_array(value: Message) -> NDArray[Any]:
    if "strings" in value:
        return np.array(value["strings"], dtype=object).reshape(value["shape"])
    numpy_dtype = dtypes.as_dtype(value["dtype"]).as_numpy_dtype
    return np.frombuffer(native_bytes(value), numpy_dtype).reshape(value["shape"]).copy()


def from_array(array: Any, dtype: Any) -> Message:
    dtype = dtypes.as_dtype(dtype)
    if dtype == dtypes.string:
        array = np.asarray(array, dtype=object)
        values: Message = {"strings": [item or b"" for item in array.flat]}
    else:
        array = np.asarray(array)
        parts = 2 if array.dtype.kind == "c" else 1
        values = words_from(array.tobytes(), array.itemsize // parts)
    return {"dtype": dtype.as_datatype_enum, "shape": list(array.shape), **values}


def all_nodes(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each node of a GraphDef with its function's name, which is empty at top level."""
    for node in graph.node:
        yield "", node
    for function in graph.library.function:
        for node in function.node_def:
            yield function.signature.name, node


def fill_consts(graph: Any, request: Message) -> None:
    """Put the request's values into the graph as a program on this CPU would hold them."""
    contents, constants = request.get("contents", {}), request.get("constants", {})
    for _, node in all_nodes(graph):
        if node.name in contents:
            node.attr["value"].tensor.tensor_content = native_bytes(contents[node.name])
        elif node.name in constants:
            value = constants[node.name]
            made = tensor_util.make_tensor_proto(to_array(value), dtypes.as_dtype(value["dtype"]))
            node.attr["value"].tensor.CopyFrom(made)


def const_values(graph: Any, addresses: list[list[str]]) -> list[Message]:
    """What `tf.make_ndarray` gives for each (function, node) of a graph in memory."""
    nodes = {(function, node.name): node for function, node in all_nodes(graph)}
    protos = (nodes[function, name].attr["value"].tensor for function, name in addresses)
    return [from_array(tensor_util.MakeNdarray(proto), proto.dtype) for proto in protos]
