"""Follows a value to the nodes that compute with it, through the functions that it is passed to."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from harness.formats.schema import Proto
from harness.models.reading.dataflow import TOP_LEVEL, functions_of, node_of, scopes_of

_PASSES_ON = ("Identity", "Enter")
# The attributes that name an op's functions, and how many of its inputs come before theirs.
_CALLS = {
    "PartitionedCall": (["f"], 0),
    "While": (["cond", "body"], 0),
    "If": (["then_branch", "else_branch"], 1),
    "Case": (["branches"], 1),
}


@dataclass(frozen=True)
class Use:
    where: str
    name: str
    op: str
    position: int
    """Among the node's inputs."""


@dataclass(frozen=True)
class Argument:
    function: str
    position: int


class Uses:
    def __init__(self, graph: Proto) -> None:
        self._graph = graph
        self._functions = functions_of(graph)

    def of(self, name: str, where: str = TOP_LEVEL) -> tuple[Use, ...]:
        return tuple(step for step in self.way_of(name, where) if isinstance(step, Use))

    def way_of(self, name: str, where: str = TOP_LEVEL) -> Iterator[Use | Argument]:
        """Each function that a node's value enters, and each use of it, the nearest first."""
        places = [(where, name)]
        for where, name in places:
            for node, position in self._readers.get((where, name), ()):
                arguments = list(self._arguments(node, position))
                further = [(where, node.name)] if node.op in _PASSES_ON else []
                further += [(each.function, self._name_of(each)) for each in arguments]
                places += [place for place in further if place not in places]
                yield from arguments if further else [Use(where, node.name, node.op, position)]

    def _arguments(self, node: Proto, position: int) -> Iterator[Argument]:
        keys, skipped = _CALLS.get(
            node.op.removeprefix("Stateful").removeprefix("Stateless"), ([], 0)
        )
        values = [node.attr[key] for key in keys if key in node.attr]
        for name in (
            node.op,
            *(f.name for value in values for f in (value.func, *value.list.func)),
        ):
            function = self._functions.get(name)
            if function and 0 <= position - skipped < len(function.signature.input_arg):
                yield Argument(name, position - skipped)

    def _name_of(self, argument: Argument) -> str:
        return str(self._functions[argument.function].signature.input_arg[argument.position].name)

    @functools.cached_property
    def _readers(self) -> dict[tuple[str, str], list[tuple[Proto, int]]]:
        readers: dict[tuple[str, str], list[tuple[Proto, int]]] = {}
        for where, nodes in scopes_of(self._graph):
            for node in nodes:
                for position, source in enumerate(node.input):
                    if not source.startswith("^"):
                        readers.setdefault((where, node_of(source)), []).append((node, position))
        return readers
