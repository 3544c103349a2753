"""The XLA Const kernel, and literals to and from their proto form."""

from collections.abc import Sequence

from harness.engine.client import Client, from_wire, to_wire
from harness.formats.const_graphs import const_node
from harness.formats.literals import (
    constant_of_module,
    dtype_of_element_type,
    element_type,
)
from harness.formats.schema import Proto
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message


def compile_consts(client: Client, tensors: Sequence[Tensor], encoding: str) -> list[Tensor]:
    """Each Const's value in the compiled module's proto."""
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
    return _compiled(client, [{"node": node.SerializeToString()}])[0]


def _compiled(client: Client, nodes: Sequence[Message]) -> list[Tensor]:
    modules = client.ask("compile_xla_consts", nodes=nodes)["modules"]
    return [
        constant_of_module(client.schema.parse("xla.HloModuleProto", module)) for module in modules
    ]


def literals_to_protos(client: Client, tensors: Sequence[Tensor]) -> list[bytes]:
    literals = [{**to_wire(t), "element_type": element_type(t.dtype)} for t in tensors]
    return list(client.ask("write_literals", literals=literals)["protos"])


def literals_from_protos(client: Client, protos: Sequence[bytes]) -> list[Tensor]:
    literals = client.ask("read_literals", protos=protos)["literals"]
    return [from_wire(value, dtype_of_element_type(value["element_type"])) for value in literals]
