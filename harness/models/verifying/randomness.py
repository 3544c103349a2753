"""Finds, in the graph, what makes a result differ from one run to the next."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from harness.formats.schema import Proto
from harness.models.reading.dataflow import functions_named
from harness.models.reading.flow import Flow, Value

_NEVER_REPEATS = ("NonDeterministicInts", "Timestamp")
_SEEDS = ("seed", "seed2")
_RESOURCE = 20  # Of DataType.


class Randomness:
    def __init__(self, flow: Flow, definitions: Mapping[str, Proto]) -> None:
        self._flow = flow
        self._definitions = definitions

    def source_of(self, tensor: str) -> Proto:
        """A node with no seed on which the tensor depends, if there is one."""
        pending = [self._flow.value(tensor)] if self._unseeded else []
        seen = set(pending)
        for value in pending:
            if value in self._unseeded:
                return self._flow.maker(value)
            fresh = [each for each in dict.fromkeys(self._behind(value)) if each not in seen]
            pending += fresh
            seen.update(fresh)
        return None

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
