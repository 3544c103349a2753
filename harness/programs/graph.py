"""Builds a graph from ops' definitions, which say what each takes, and so need no recipe."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.errors import UnsupportedError
from harness.formats.const_graphs import GRAPH_VERSIONS, Fields, const_node
from harness.formats.schema import Proto
from harness.formats.tensor_protos import shape_fields
from harness.values.arrays import as_tensor
from harness.values.dtypes import BY_ENUM, BY_NAME, DType, as_dtype
from harness.values.tensor import Tensor

VARIANT = 21
_BY_KIND = {"b": "bool", "i": "int32", "f": "float32"}


@dataclass(frozen=True)
class Output:
    name: str
    """As an input in its own graph or function spells it."""
    dtype: int


Type = DType | str | int
Body = Callable[..., Sequence[Output]]
"""Given the function's own `Graph`, and its arguments."""


def type_number(kind: Type) -> int:
    return kind if isinstance(kind, int) else as_dtype(kind).enum


class Graph:
    """Its nodes run in the order in which they were added."""

    def __init__(self, definitions: Mapping[str, Proto], outer: "Graph | None" = None) -> None:
        self.definitions = definitions
        self.nodes: list[Fields] = []
        self.feeds: dict[str, Tensor] = {}
        self.last: str | None = None
        self.functions: list[Fields] = outer.functions if outer else []
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()
        self._is_function = outer is not None
        self._is_in_order = True

    @property
    def fields(self) -> Fields:
        """Those of a GraphDef."""
        library = {"function": self.functions}
        return {"node": self.nodes, "library": library, "versions": GRAPH_VERSIONS}

    @property
    def ops(self) -> set[str]:
        inner = (node for function in self.functions for node in function["node_def"])
        return {node["op"] for node in (*self.nodes, *inner)} - {"Placeholder"}

    def new_name(self, stem: str) -> str:
        return f"{stem}_{next(self._numbers)}"

    def definition(self, op: str) -> Proto:
        if op not in self.definitions:
            raise UnsupportedError(f"The wheel does not have {op}")
        return self.definitions[op]

    def __call__(self, op: str, /, *inputs: Any, **named: Any) -> Output:
        """The first output of `node`."""
        return self.node(op, *inputs, **named)[0]

    def node(self, op: str, /, *inputs: Any, **named: Any) -> list[Output]:
        """Add one. Of `named` it takes the inputs and attributes that its definition has.

        An input is an output, a tensor to feed, or Python's values for a Const. A named one, or an
        attribute, may be a function that makes it, which is called only if it is wanted.
        """
        definition = self.definition(op)
        names = [argument.name for argument in definition.input_arg]
        wanted = {*names, *(attribute.name for attribute in definition.attr)}
        given = {n: v() if callable(v) else v for n, v in named.items() if n in wanted}
        given |= dict(zip(names, inputs, strict=False))
        sources = self._inputs(definition, given)
        attributes = {
            a.name: _encoded(a.type, given[a.name]) for a in definition.attr if a.name in given
        }
        attributes |= {name: {"b": value} for name, value in named.items() if name[0] == "_"}
        name, after = self.new_name(op), [f"^{self.last}"] * bool(self.last and self._is_in_order)
        self.nodes.append({"name": name, "op": op, "input": sources + after, "attr": attributes})
        self.last = name if self._is_in_order else self.last
        return [*self._outputs(name, definition, given)]

    def value(self, value: Any, kind: Type | None = None) -> Output:
        if isinstance(value, Output):
            return value
        name, is_fed = self.new_name("value"), isinstance(value, Tensor) and not self._is_function
        tensor = value if isinstance(value, Tensor) else _literal(value, kind)
        if is_fed:
            attributes = {
                "dtype": {"type": tensor.dtype.enum},
                "shape": _encoded("shape", tensor.shape),
            }
            self.nodes.append({"name": name, "op": "Placeholder", "attr": attributes})
            self.feeds[f"{name}:0"] = tensor
        else:
            self.nodes.append(const_node(name, tensor, "typed"))
        return Output(f"{name}:output:0" if self._is_function else f"{name}:0", tensor.dtype.enum)

    def function(self, kinds: Sequence[Type], body: Body) -> str:
        """Add one to the library, and give its name."""
        inner = Graph(self.definitions, self)
        arguments = [Output(f"in_{at}", type_number(kind)) for at, kind in enumerate(kinds)]
        results = {f"out_{at}": each for at, each in enumerate(body(inner, *arguments))}
        signature = {
            "name": (name := self.new_name("function")),
            "input_arg": [{"name": each.name, "type": each.dtype} for each in arguments],
            "output_arg": [{"name": key, "type": each.dtype} for key, each in results.items()],
        }
        returned = {key: each.name for key, each in results.items()}
        self.functions.append({"signature": signature, "node_def": inner.nodes, "ret": returned})
        return name

    @contextlib.contextmanager
    def out_of_order(self) -> Iterator[None]:
        """Nodes added meanwhile run only if and when their outputs are needed."""
        before, self._is_in_order = self._is_in_order, False
        try:
            yield
        finally:
            self._is_in_order = before

    def _inputs(self, definition: Proto, given: dict[str, Any]) -> list[str]:
        """Adds to `given` the attributes that they imply."""
        sources: list[Output] = []
        defaults = {each.name: each.default_value.type for each in definition.attr}
        for argument in definition.input_arg:
            is_list = argument.number_attr or argument.type_list_attr
            values = given[argument.name] if is_list else [given[argument.name]]
            kind = (
                argument.type or given.get(argument.type_attr) or defaults.get(argument.type_attr)
            )
            sources += (outputs := [self.value(each, kind) for each in values])
            given[argument.number_attr] = len(outputs)
            given[argument.type_list_attr] = [each.dtype for each in outputs]
            given[argument.type_attr] = outputs[0].dtype if outputs else kind
        return [source.name for source in sources]

    def _outputs(self, node: str, definition: Proto, given: Mapping[str, Any]) -> Iterator[Output]:
        defaults = {each.name: each.default_value for each in definition.attr}
        positions = itertools.count()
        for argument in definition.output_arg:
            if name := argument.type_list_attr:
                kinds = given.get(name, defaults[name].list.type)
            else:
                name, count = argument.type_attr, argument.number_attr
                kind = argument.type or given.get(name) or defaults[name].type
                kinds = [kind] * (given.get(count, defaults[count].i) if count else 1)
            for at, kind in enumerate(kinds):
                place = f"{argument.name}:{at}" if self._is_function else next(positions)
                yield Output(f"{node}:{place}", type_number(kind))


def _literal(value: Any, kind: Type | None) -> Tensor:
    array = np.array(value, object) if isinstance(value, bytes) else np.array(value)
    usual = BY_NAME[_BY_KIND.get(array.dtype.kind, "string")]
    return as_tensor(array, BY_ENUM[type_number(kind)] if kind else usual)


def _encoded(kind: str, value: Any) -> Fields:
    """The fields of an AttrValue. A shape of None is unknown."""
    is_list = kind.startswith("list(")
    field, encode = _FIELDS[kind[5:-1] if is_list else kind]
    return {"list": {field: [*map(encode, value)]}} if is_list else {field: encode(value)}


_FIELDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "bool": ("b", bool),
    "float": ("f", float),
    "func": ("func", lambda name: {"name": name}),
    "int": ("i", int),
    "shape": (
        "shape",
        lambda shape: {"unknown_rank": True} if shape is None else shape_fields(shape),
    ),
    "string": ("s", lambda text: text.encode() if isinstance(text, str) else text),
    "type": ("type", type_number),
}
