"""Finds the ops of a graph that could change a file, read another's or reach the network."""

import fnmatch
import functools
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path

from harness.formats.schema import Proto
from harness.models.reading.dataflow import functions_named
from harness.models.reading.flow import Flow, Value
from harness.values.dtypes import STRING

_LISTS = tomllib.loads(Path(__file__).with_name("in_memory.toml").read_text())
_ONLY_LOOKS_AT_A_VARIABLE = ("ReadVariableOp", "VarIsInitializedOp", "DisableCopyOnRead")
MAY_REACH_OUT = "it is not known to stay in memory, and could reach a file or the network"
_READS_ANOTHER = "it reads a file that is not known to be one of the model's own"


def hazards_in(
    flow: Flow, definitions: Mapping[str, Proto], own_files: Collection[str], fed: Collection[str]
) -> dict[str, str]:
    """Each op that must not run, with the reason.

    `own_files` are the tensors that are given the paths of the model's files, and `fed` its inputs.
    """
    paths = _OwnPaths(flow, {*map(flow.value, own_files)}, {*map(flow.value, fed)})
    found = {}
    for place, node in flow.nodes.items():
        if (position := _LISTS["readers"].get(node.op)) is not None:
            if not all(map(paths.is_own, flow.operands(place)[position:][:1])):
                found[node.op] = _READS_ANOTHER
        elif node.op in definitions and not stays_in_memory(definitions[node.op], node.attr):
            found[node.op] = MAY_REACH_OUT
        for op in functions_named(node.attr):  # An op may be named where a function is wanted.
            if op in definitions and not stays_in_memory(definitions[op], {}):
                found[op] = MAY_REACH_OUT
    return found


def stays_in_memory(definition: Proto, attributes: Mapping[str, Proto]) -> bool:
    if settings := _LISTS["settings"].get(definition.name):
        values = {each.name: each.default_value for each in definition.attr} | dict(attributes)
        return all(
            values[key].HasField("s") and re.fullmatch(pattern.encode(), values[key].s, re.DOTALL)
            for key, pattern in settings.items()
        )
    free_text = {
        each.name
        for each in definition.attr
        if "string" in each.type and not each.allowed_values.list.s
    }
    is_told_a_name = any(each.type == STRING.enum for each in definition.input_arg)
    is_told_a_name |= not free_text.issubset(_LISTS["attributes"].split())
    return _is_listed(definition.name) or not (definition.is_stateful or is_told_a_name)


@functools.cache
def _is_listed(op: str) -> bool:
    return any(fnmatch.fnmatchcase(op, pattern) for pattern in _LISTS["ops"].split())


class _OwnPaths:
    def __init__(self, flow: Flow, own: set[Value], fed: set[Value]) -> None:
        self._flow, self._own, self._fed = flow, own, fed

    def is_own(self, path: Value, through_variables: bool = True) -> bool:
        if not self._fed.isdisjoint(self._flow.originals(path)):
            return False
        return all(
            origin in self._own or (through_variables and self._is_read_of_an_own_path(origin))
            for origin in self._flow.origins(path)
        )

    def _is_read_of_an_own_path(self, value: Value) -> bool:
        """TensorFlow 2 keeps an asset's path in a variable, which nothing else may change."""
        flow = self._flow
        if not self._is_made_by(value, "ReadVariableOp"):
            return False
        origins = [origin for each in flow.operands(value) for origin in flow.origins(each)]
        if not all(self._is_made_by(origin, "VarHandleOp") for origin in origins):
            return False
        variables = {*map(flow.resource, origins)}
        handles = (each for each in self._handles if flow.resource(each) in variables)
        return all(
            use.op in _ONLY_LOOKS_AT_A_VARIABLE
            or (
                use.op == "AssignVariableOp"
                and self.is_own(flow.operands(Value(use.where, use.name))[-1], False)
            )
            for handle in handles
            for use in flow.uses(handle)
        )

    @functools.cached_property
    def _handles(self) -> list[Value]:
        return [place for place, node in self._flow.nodes.items() if node.op == "VarHandleOp"]

    def _is_made_by(self, value: Value, op: str) -> bool:
        node = self._flow.maker(value)
        return bool(node and node.op == op)
