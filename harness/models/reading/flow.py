"""Follows a value through a graph and its functions, to where it is made or where it is used."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.formats.schema import Proto
from harness.models.reading.dataflow import TOP_LEVEL, functions_of, node_of, scopes_of

_PASSES_ON = ("Identity", "IdentityN", "Enter")
# The attributes that name an op's functions, and how many of its inputs come before theirs.
_CALLS = {
    "PartitionedCall": (["f"], 0),
    "While": (["cond", "body"], 0),
    "If": (["then_branch", "else_branch"], 1),
    "Case": (["branches"], 1),
}


class Value(NamedTuple):
    """A function's argument or a node's result. Only a call's results are told apart."""

    where: str
    name: str
    position: int = 0


@dataclass(frozen=True)
class Use:
    where: str
    name: str
    op: str
    position: int
    """Among the node's inputs."""


@dataclass
class _Links:
    copies: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))
    originals: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))
    uses: dict[Value, list[Use]] = field(default_factory=lambda: defaultdict(list))
    operands: dict[Value, list[Value]] = field(default_factory=lambda: defaultdict(list))

    def add_copies(self, originals: Iterable[Value], copies: Iterable[Value]) -> None:
        for original, copy in zip(originals, copies, strict=False):
            self.copies[original].append(copy)
            self.originals[copy].append(original)

    def add_uses(self, where: str, node: Proto, operands: Sequence[Value]) -> None:
        self.operands[Value(where, node.name)] += operands
        for position, operand in enumerate(operands):
            self.uses[operand].append(Use(where, node.name, node.op, position))


class Flow:
    """A function stands for all its calls, so a value may seem to go further than it does."""

    def __init__(self, graph: Proto) -> None:
        self.graph = graph
        self.functions = functions_of(graph)

    @functools.cached_property
    def nodes(self) -> dict[Value, Proto]:
        return {Value(w, node.name): node for w, nodes in scopes_of(self.graph) for node in nodes}

    def maker(self, value: Value) -> Proto:
        """None for an argument."""
        return self.nodes.get(Value(value.where, value.name))

    def value(self, tensor: str, where: str = TOP_LEVEL) -> Value:
        whole, (_, *output) = Value(where, node_of(tensor)), tensor.split(":")
        node = self.nodes.get(whole)
        if not (node and output and (node.op == "IdentityN" or self._callees(node))):
            return whole
        if output[1:] and node.op in self.functions:
            names = [each.name for each in self.functions[node.op].signature.output_arg]
            return whole._replace(position=[*names, output[0]].index(output[0]))
        return whole._replace(position=int(output[-1]) if output[-1].isdecimal() else 0)

    def arguments(self, function: str) -> list[Value]:
        return [Value(function, each.name) for each in self.functions[function].signature.input_arg]

    def results(self, function: str) -> list[Value]:
        found = self.functions[function]
        return [self.value(found.ret.get(a.name, ""), function) for a in found.signature.output_arg]

    def copies(self, value: Value) -> list[Value]:
        """The value itself, and each place that it is passed to unchanged, the nearest first."""
        return reachable(value, lambda each: self._links.copies.get(each, ()))

    def originals(self, value: Value) -> list[Value]:
        """The value itself, and each place that it is passed from unchanged."""
        return reachable(value, lambda each: self._links.originals.get(each, ()))

    def origins(self, value: Value) -> list[Value]:
        """Where it may have been made."""
        return [each for each in self.originals(value) if each not in self._links.originals]

    def uses(self, value: Value) -> tuple[Use, ...]:
        """By the nodes that compute with it, the nearest first."""
        return tuple(use for copy in self.copies(value) for use in self._links.uses.get(copy, ()))

    def operands(self, value: Value) -> Sequence[Value]:
        """What its node computes with. For a call, that is what picks a branch or ends a loop."""
        return self._links.operands.get(Value(value.where, value.name), ())

    def resource(self, handle: Value) -> object:
        """Equal for the handles of one variable or table."""
        node = self.maker(handle)
        shared = node.attr["shared_name"].s if node and "shared_name" in node.attr else b""
        return shared or handle.name.encode()

    def _callees(self, node: Proto) -> list[str]:
        keys, _ = _CALLS.get(_plain(node.op), ([], 0))
        values = [node.attr[key] for key in keys if key in node.attr]
        names = [node.op, *(f.name for value in values for f in (value.func, *value.list.func))]
        return [name for name in names if name in self.functions]

    @functools.cached_property
    def _links(self) -> _Links:
        links = _Links()
        for (where, name, _), node in self.nodes.items():
            inputs = [self.value(each, where) for each in node.input if not each.startswith("^")]
            if callees := self._callees(node):
                self._link_call(links, where, node, inputs, callees)
            elif node.op in _PASSES_ON:
                links.add_copies(inputs, _outputs(where, name))
            else:
                links.add_uses(where, node, inputs)
        return links

    def _link_call(
        self, links: _Links, where: str, node: Proto, inputs: list[Value], callees: list[str]
    ) -> None:
        _, skipped = _CALLS.get(_plain(node.op), ([], 0))
        links.add_uses(where, node, inputs[:skipped])
        for callee in callees:
            links.add_copies(inputs[skipped:], self.arguments(callee))
        if _plain(node.op) == "While" and len(callees) == 2:
            condition, body = callees
            links.add_uses(where, node, self.results(condition))
            links.add_copies(inputs, _outputs(where, node.name))
            for callee in callees:
                links.add_copies(self.results(body), self.arguments(callee))
            callees = [body]
        for callee in callees:
            links.add_copies(self.results(callee), _outputs(where, node.name))


def _plain(op: str) -> str:
    return op.removeprefix("Stateful").removeprefix("Stateless")


def _outputs(where: str, name: str) -> Iterator[Value]:
    return (Value(where, name, position) for position in itertools.count())


def reachable(start: Value, neighbours: Callable[[Value], Iterable[Value]]) -> list[Value]:
    """`start` and all that it leads to, the nearest first."""
    found, seen = [start], {start}
    for value in found:
        fresh = [each for each in dict.fromkeys(neighbours(value)) if each not in seen]
        found += fresh
        seen.update(fresh)
    return found
