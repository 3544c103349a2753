"""The XLA Const kernel, and literals to and from their proto form."""

from collections.abc import Sequence

from harness.engine.client import Client, from_wire, to_wire
from harness.formats.const_graphs import const_node
from harness.formats.literals import (
    constant_of_module,
    dtype_of_element_type,
    element_type,
    literal_proto,
    tensor_in_literal,
)
from harness.formats.schema import Proto
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message


def compile_consts(
    client: Client, tensors: Sequence[Tensor], encoding: str
) -> list[tuple[Tensor, bool]]:
    """Each Const's value in the compiled module's proto, and whether it took the splat path."""
    is_content = encoding == "tensor_content"
    nodes = []
    for tensor in tensors:
        node = client.schema.new(
            "NodeDef", **const_node("value", tensor, None if is_content else encoding)
        )
        nodes.append(
            {
                "node": node.SerializeToString(),
                **({"content": to_wire(tensor)} if is_content else {}),
            }
        )
    return _compiled(client, nodes)


def compile_node(client: Client, node: Proto) -> Tensor:
    return _compiled(client, [{"node": node.SerializeToString()}])[0][0]


def _compiled(client: Client, nodes: Sequence[Message]) -> list[tuple[Tensor, bool]]:
    modules = client.ask("compile_xla_consts", nodes=nodes)["modules"]
    return [
        constant_of_module(client.schema.parse("xla.HloModuleProto", module)) for module in modules
    ]


def literals_to_proto(client: Client, tensors: Sequence[Tensor]) -> list[Tensor]:
    """What the host finds in the proto of each literal."""
    literals = [
        {**to_wire(tensor), "element_type": element_type(tensor.dtype)} for tensor in tensors
    ]
    protos = client.ask("write_literals", literals=literals)["protos"]
    return [tensor_in_literal(client.schema.parse("xla.LiteralProto", proto)) for proto in protos]


def literals_from_proto(client: Client, tensors: Sequence[Tensor]) -> list[Tensor]:
    """What XLA finds in the host's proto of each tensor."""
    protos = [literal_proto(client.schema, tensor).SerializeToString() for tensor in tensors]
    literals = client.ask("read_literals", protos=protos)["literals"]
    return [from_wire(value, dtype_of_element_type(value["element_type"])) for value in literals]
