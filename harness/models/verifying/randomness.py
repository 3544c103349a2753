"""Finds, in the graph, what makes a result differ from one run to the next."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from harness.formats.schema import Proto
from harness.models.reading.dataflow import TOP_LEVEL, functions_named, needed
from harness.models.reading.flow import Flow, Value, reachable
from harness.models.verifying.tracing import in_branches

_NEVER_REPEATS = ("NonDeterministicInts", "Timestamp")
_SEEDS = ("seed", "seed2")
_RESOURCE = 20  # Of DataType.


@dataclass(frozen=True)
class RandomSource:
    node: str
    is_certain: bool = True
    """False if it is in a branch, or draws as the model is set up: then it may not matter."""


class Randomness:
    def __init__(
        self, flow: Flow, definitions: Mapping[str, Proto], outputs: Iterable[str]
    ) -> None:
        self._flow = flow
        self._definitions = definitions
        self._outputs = outputs

    def source_of(self, tensor: str) -> RandomSource | None:
        """A node with no seed on which the tensor depends, if there is one."""
        behind = reachable(self._flow.value(tensor), self._behind) if self._unseeded else []
        found = (
            RandomSource(f"{each.name} ({self._flow.maker(each).op})", each in self._always_run)
            for each in behind
            if each in self._unseeded
        )
        return max(found, key=lambda source: source.is_certain, default=None)

    @functools.cached_property
    def _always_run(self) -> set[Value]:
        """Whenever the outputs are computed."""
        flow, found = self._flow, set[Value]()
        top = needed(flow.graph.node, self._outputs)
        conditional = in_branches(top)
        pending = [Value(TOP_LEVEL, node.name) for node in top if node.name not in conditional]
        while pending:
            if (place := pending.pop()) not in found:
                found.add(place)
                node = flow.nodes[place]
                names = () if node.op.endswith(("If", "Case")) else functions_named(node.attr)
                for name in flow.functions.keys() & {node.op, *names}:
                    pending += (Value(name, each.name) for each in flow.functions[name].node_def)
        return found

    def _behind(self, value: Value) -> Iterator[Value]:
        flow = self._flow
        yield from flow.operands(value)
        if passed_from := flow.originals(value)[1:]:
            yield from passed_from
        elif node := flow.maker(value):
            for name in flow.functions.keys() & functions_named(node.attr):
                yield from flow.results(name)
            if self._is_handle(value):
                yield from self._writers[flow.resource(value)]

    @functools.cached_property
    def _unseeded(self) -> set[Value]:
        return {place for place, node in self._flow.nodes.items() if self._is_unseeded(place, node)}

    def _is_unseeded(self, place: Value, node: Proto) -> bool:
        """Two seeds of zero ask TensorFlow for a fresh one."""
        if node.op in _NEVER_REPEATS or not (definition := self._definitions.get(node.op)):
            return node.op in _NEVER_REPEATS
        if {*_SEEDS} <= {each.name for each in definition.attr}:
            return not any(node.attr[key].i for key in _SEEDS if key in node.attr)
        inputs = zip(definition.input_arg, self._flow.operands(place), strict=False)
        seeds = [value for argument, value in inputs if argument.name in _SEEDS]
        makers = (self._flow.maker(origin) for seed in seeds for origin in self._flow.origins(seed))
        return len(seeds) == len(_SEEDS) and all(map(_is_zero, makers))

    @functools.cached_property
    def _writers(self) -> dict[object, list[Value]]:
        """By variable, table or iterator: the nodes that may change it."""
        flow, found = self._flow, defaultdict(list)
        for place, node in flow.nodes.items():
            definition = self._definitions.get(node.op)
            if definition and (not definition.output_arg or _has_reference(definition.input_arg)):
                origins = (each for value in flow.operands(place) for each in flow.origins(value))
                for handle in filter(self._is_handle, origins):
                    found[flow.resource(handle)].append(place)
        return found

    def _is_handle(self, value: Value) -> bool:
        node = self._flow.maker(value)
        outputs = (
            self._definitions[node.op].output_arg if node and node.op in self._definitions else ()
        )
        return _has_reference(outputs) or any(each.type == _RESOURCE for each in outputs)


def _has_reference(arguments: Proto) -> bool:
    return any(each.is_ref for each in arguments)


def _is_zero(node: Proto) -> bool:
    if not (node and node.op == "Const" and "value" in node.attr):
        return False
    value = node.attr["value"].tensor
    return not any(value.int64_val) and not any(value.tensor_content)
