"""The features of the `tf.Example`s that a graph parses."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from harness.formats.schema import Proto
from harness.formats.tensor_protos import shape_in, tensor_in
from harness.models.reading.dataflow import node_of, scopes_of
from harness.models.reading.flow import Flow, Value
from harness.values.dtypes import BY_ENUM, DType

_PARSES = ("ParseExample", "ParseExampleV2")
_TYPES = ("sparse_types", "Tdense", "ragged_value_types")


class Feature(NamedTuple):
    key: str
    dtype: DType
    size: int
    outputs: tuple[str, str]
    """That of its values, as a function and as the top level spell it after the node's name."""


def features_in(graph: Proto) -> Iterator[Feature]:
    for _, nodes in scopes_of(graph):
        by_name = {node.name: node for node in nodes}
        yield from (each for node in nodes if node.op in _PARSES for each in _of(node, by_name))


def features_behind(flow: Flow, users: Iterable[Value]) -> Iterator[str]:
    """The keys of those that these nodes take as inputs."""
    for user in users:
        for source in node.input if (node := flow.maker(user)) else ():
            parser = flow.maker(Value(user.where, node_of(source)))
            if parser and parser.op in _PARSES:
                consts = {n: flow.maker(Value(user.where, n)) for n in map(node_of, parser.input)}
                output = source.partition(":")[2] or "0"
                yield from (each.key for each in _of(parser, consts) if output in each.outputs)


def _of(node: Proto, nodes: Mapping[str, Proto]) -> list[Feature]:
    lists = {key: value.list for key, value in node.attr.items()}
    sparse, dense, ragged = ([*lists[key].type] if key in lists else [] for key in _TYPES)
    shapes = lists["dense_shapes"].shape if dense else []
    sizes = [
        *(1 for _ in sparse),
        *(abs(math.prod(shape_in(s))) for s in shapes),
        *(1 for _ in ragged),
    ]
    # A sparse feature has three outputs, of which the values are the second.
    firsts = len(sparse), 3 * len(sparse), 3 * len(sparse) + len(dense)
    kinds = zip(("sparse", "dense", "ragged"), (sparse, dense, ragged), firsts, strict=True)
    outputs = [
        (f"{k}_values:{at}", str(first + at)) for k, some, first in kinds for at in range(len(some))
    ]
    sources = [
        nodes.get(node_of(s))
        for s in node.input[2 : 5 if node.op.endswith("V2") else 2 + len(sizes)]
    ]
    if not all(source and source.op == "Const" for source in sources):
        return []
    values = (tensor_in(source.attr["value"].tensor) for source in sources if source)
    keys = [key.decode(errors="replace") for each in values for key in each.strings]
    dtypes = [BY_ENUM[number] for number in (*sparse, *dense, *ragged)]
    return [*map(Feature, keys, dtypes, sizes, outputs)]
