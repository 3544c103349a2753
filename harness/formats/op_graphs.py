"""Small graphs of single ops. Values are fed, so that no Const can disturb what is tested."""

from collections.abc import Sequence
from typing import Any

from harness.formats.const_graphs import GRAPH_VERSIONS
from harness.formats.tensor_protos import shape_fields
from harness.values.dtypes import DType
from harness.values.tensor import Tensor

Attribute = DType | bool | int | list[DType] | list[tuple[int, ...]]


class OpGraph:
    def __init__(self) -> None:
        self.feeds: dict[str, Tensor] = {}
        self._nodes: list[dict[str, Any]] = []

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a GraphDef."""
        return {"node": self._nodes, "versions": GRAPH_VERSIONS}

    def op(self, op: str, *inputs: str | Tensor, **attributes: Attribute) -> str:
        """Add a node and return its name. An input is another node's name, or a value to feed."""
        sources = [self.feed(source) if isinstance(source, Tensor) else source for source in inputs]
        name = f"{op}_{len(self._nodes)}"
        values = {key: _attribute(value) for key, value in attributes.items()}
        return self.node({"name": name, "op": op, "input": sources, "attr": values})

    def node(self, fields: dict[str, Any]) -> str:
        self._nodes.append(fields)
        return str(fields["name"])

    def feed(self, tensor: Tensor) -> str:
        name = self.op("Placeholder", dtype=tensor.dtype)
        self.feeds[f"{name}:0"] = tensor
        return name


def text(value: str | bytes) -> Tensor:
    """A string scalar."""
    return Tensor.of_strings([value.encode() if isinstance(value, str) else value], [])


def texts(values: Sequence[str]) -> Tensor:
    return Tensor.of_strings([value.encode() for value in values])


def _attribute(value: Attribute) -> dict[str, Any]:
    if isinstance(value, DType):
        return {"type": value.enum}
    if isinstance(value, int):
        return {"b": value} if isinstance(value, bool) else {"i": value}
    types = [item.enum for item in value if isinstance(item, DType)]
    shapes = [shape_fields(item) for item in value if isinstance(item, tuple)]
    return {"list": {"type": types, "shape": shapes}}
