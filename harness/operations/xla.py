"""The XLA Const kernel, and literals to and from their proto form."""

from collections.abc import Sequence

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.const_graphs import const_node
from harness.formats.literals import (
    constant_of_module,
    dtype_of_element_type,
    element_type,
)
from harness.formats.schema import Proto
from harness.protocol import messages
from harness.protocol.wire import from_wire, to_wire
from harness.values.tensor import Tensor


@asks(messages.CompileXlaConsts)
def compile_consts(client: Client, tensors: Sequence[Tensor], encoding: str) -> list[Tensor]:
    """Each Const's value in the compiled module's proto."""
    is_content = encoding == "tensor_content"
    nodes = []
    for tensor in tensors:
        node = client.schema.new(
            "NodeDef", **const_node("value", tensor, None if is_content else encoding)
        )
        nodes.append(messages.ConstNode(node=node.SerializeToString()))
        if is_content:
            nodes[-1]["content"] = to_wire(tensor)
    return _compiled(client, nodes)


@asks(messages.CompileXlaConsts)
def compile_node(client: Client, node: Proto) -> Tensor:
    return _compiled(client, [{"node": node.SerializeToString()}])[0]


def _compiled(client: Client, nodes: Sequence[messages.ConstNode]) -> list[Tensor]:
    modules = client.ask(messages.CompileXlaConsts(nodes)).modules
    return [
        constant_of_module(client.schema.parse("xla.HloModuleProto", module)) for module in modules
    ]


@asks(messages.WriteLiterals)
def literals_to_protos(client: Client, tensors: Sequence[Tensor]) -> list[bytes]:
    literals: list[messages.WireLiteral] = [
        {**to_wire(t), "element_type": element_type(t.dtype)} for t in tensors
    ]
    return list(client.ask(messages.WriteLiterals(literals)).protos)


@asks(messages.ReadLiterals)
def literals_from_protos(
    client: Client, protos: Sequence[bytes], as_bytes: bool = False
) -> list[Tensor]:
    literals = client.ask(messages.ReadLiterals(protos, as_bytes)).literals
    return [from_wire(value, dtype_of_element_type(value["element_type"])) for value in literals]
