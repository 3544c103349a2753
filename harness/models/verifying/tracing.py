"""Makes every node's result fetchable, inside functions too, to find where two runs part.

Functions are given more outputs and are not inlined: a Const that moved would load differently.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from harness.formats.schema import Proto
from harness.models.reading.dataflow import TOP_LEVEL, functions_of, needed, node_of
from harness.values.dtypes import BY_ENUM

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_BRANCHING = ("Switch", "RefSwitch", "Enter", "RefEnter", "_SwitchN")
_DEEPEST = 50


@dataclass(frozen=True)
class Place:
    where: str
    name: str
    op: str


@dataclass(frozen=True)
class Tap:
    place: Place
    tensor: str
    dtype: int


def add_taps(graph: Proto, results: Iterable[str], definitions: Mapping[str, Proto]) -> list[Tap]:
    """Changes the graph. Each tap comes after those that it depends on."""
    return list(_Tapper(graph, definitions).taps(graph.node, results, TOP_LEVEL, 0))


class _Tapper:
    def __init__(self, graph: Proto, definitions: Mapping[str, Proto]) -> None:
        self._graph = graph
        self._functions = functions_of(graph)
        self._definitions = {**definitions, **{n: f.signature for n, f in self._functions.items()}}
        self._tapped: dict[str, tuple[str, list[Tap]]] = {}

    def taps(self, nodes: Proto, results: Iterable[str], where: str, depth: int) -> Iterator[Tap]:
        ordered = needed(nodes, results)
        hidden = in_branches(ordered)
        for node in (node for node in ordered if node.name not in hidden):
            own = list(self._outputs(node, where, depth))
            if depth < _DEEPEST and (node.op in _CALLS or node.op in self._functions):
                yield from self._inside(node, len(own), depth)
            yield from (tap for tap in own if tap.dtype in BY_ENUM)

    def _outputs(self, node: Proto, where: str, depth: int) -> Iterator[Tap]:
        for position, (output, dtype) in enumerate(outputs_of(node, self._definitions[node.op])):
            tensor = f"{node.name}:{output if depth else position}"
            yield Tap(Place(where, node.name, node.op), tensor, dtype)

    def _inside(self, call: Proto, outputs: int, depth: int) -> Iterator[Tap]:
        is_direct = call.op not in _CALLS
        name, taps = self._tap_function(call.op if is_direct else call.attr["f"].func.name, depth)
        for stale in {"_output_shapes"} & set(call.attr):
            del call.attr[stale]
        call.ClearField("experimental_type")
        if is_direct:
            call.op = name
        else:
            call.attr["f"].func.name = name
            call.attr["Tout"].list.type.extend(tap.dtype for tap in taps)
        for position, tap in enumerate(taps, outputs):
            inner = f"{tap.tensor}:0" if is_direct else f"output:{position}"
            yield Tap(tap.place, f"{call.name}:{inner if depth else position}", tap.dtype)

    def _tap_function(self, name: str, depth: int) -> tuple[str, list[Tap]]:
        """A copy of the function, and its new outputs by their names."""
        if name not in self._tapped:
            copy = self._graph.library.function.add()
            copy.CopyFrom(self._functions[name])
            copy.signature.name = f"{name}_tapped_{len(self._graph.library.function)}"
            ends = [
                *(copy.ret[key] for key in sorted(copy.ret)),
                *sorted(copy.control_ret.values()),
            ]
            outputs = []
            for count, tap in enumerate(list(self.taps(copy.node_def, ends, name, depth + 1))):
                copy.signature.output_arg.add(name=f"xarch_tap_{count}", type=tap.dtype)
                copy.ret[f"xarch_tap_{count}"] = tap.tensor
                outputs.append(Tap(tap.place, f"xarch_tap_{count}", tap.dtype))
            self._tapped[name] = copy.signature.name, outputs
        return self._tapped[name]


def outputs_of(node: Proto, definition: Proto) -> Iterator[tuple[str, int]]:
    """Each as a function names it, with its dtype, which is 0 for a reference."""
    values = {**{a.name: a.default_value for a in definition.attr}, **dict(node.attr)}
    for output in definition.output_arg:
        if output.type_list_attr:
            types = list(values[output.type_list_attr].list.type)
        else:
            count = values[output.number_attr].i if output.number_attr else 1
            types = [values[output.type_attr].type if output.type_attr else output.type] * count
        for index, dtype in enumerate(types):
            yield f"{output.name}:{index}", 0 if output.is_ref else dtype


def in_branches(ordered: list[Proto]) -> set[str]:
    """Nodes inside TensorFlow 1's conditionals and loops, which a session cannot fetch."""
    users: dict[str, list[Proto]] = {}
    for node in ordered:
        for source in node.input:
            users.setdefault(node_of(source), []).append(node)
    pending, hidden = [node for node in ordered if node.op in _BRANCHING], set()
    while pending:
        if (node := pending.pop()).name not in hidden:
            hidden.add(node.name)
            pending += users.get(node.name, ())
    return hidden
