"""A request's graph, as calls of `tf.raw_ops` for Python or as one text for C++."""

import keyword
from collections.abc import Iterator

from harness.explaining import literals
from harness.formats.const_graphs import const_node
from harness.formats.schema import Proto, Schema
from harness.formats.tensor_protos import shape_in, tensor_in
from harness.protocol.frames import Message
from harness.protocol.wire import from_wire
from harness.values.dtypes import BY_ENUM
from harness.wheels.wheel import Wheel

GRAPH_FILE = "graph.pb"


def closed_graph(schema: Schema, request: Message) -> Proto:
    """With Consts in place of its feeds. They have typed fields, which need no swap."""
    graph = schema.parse("GraphDef", request["files"][GRAPH_FILE])
    for node in graph.node:
        if value := request["feeds"].get(f"{node.name}:0"):
            node.CopyFrom(schema.new("NodeDef", **const_node(node.name, from_wire(value), "typed")))
    return graph


def raw_op_calls(wheel: Wheel, request: Message) -> list[str]:
    """One for each op. Empty if ops feed each other or call functions, which takes a session."""
    graph = closed_graph(wheel.schema, request)
    consts = {n.name: tensor_in(n.attr["value"].tensor) for n in graph.node if n.op == "Const"}
    if graph.library.function or {s for node in graph.node for s in node.input} - consts.keys():
        return []
    calls = []
    for node in (node for node in graph.node if node.name not in consts):
        values = [literals.constant(consts[name]) for name in node.input if name in consts]
        arguments = _arguments(node, wheel.op_definitions[node.op], values)
        named = ((f"{n}_" if keyword.iskeyword(n) else n, value) for n, value in arguments)
        listed = "".join(f"    {name}={value},\n" for name, value in named)
        calls.append(f"tf.raw_ops.{node.op}(\n{listed})")
    return calls


def _arguments(node: Proto, definition: Proto, values: list[str]) -> Iterator[tuple[str, str]]:
    inferred = set()
    for argument in definition.input_arg:
        inferred |= {argument.type_attr, argument.number_attr, argument.type_list_attr}
        if argument.number_attr or argument.type_list_attr:
            types = node.attr[argument.type_list_attr or argument.number_attr]
            count = types.i or len(types.list.type)
            yield argument.name, f"[{', '.join(values[:count])}]"
            del values[:count]
        else:
            yield argument.name, values.pop(0)
    for attribute in definition.attr:
        if attribute.name in node.attr and attribute.name not in inferred:
            yield attribute.name, _attribute(node.attr[attribute.name])


def _attribute(value: Proto) -> str:
    def spelt(kind: str, each: Proto) -> str:
        if kind == "type":
            return literals.dtype_of(BY_ENUM[each]) if each in BY_ENUM else f"tf.as_dtype({each})"
        if kind == "shape":
            sizes = [size if size >= 0 else None for size in shape_in(each)]
            return repr(None if each.unknown_rank else sizes)
        return f'float("{each}")' if repr(each) in ("inf", "-inf", "nan") else repr(each)

    if (kind := value.WhichOneof("value")) != "list":
        return spelt(kind, getattr(value, kind))
    listed = (spelt(field.name, each) for field, some in value.list.ListFields() for each in some)
    return f"[{', '.join(listed)}]"
