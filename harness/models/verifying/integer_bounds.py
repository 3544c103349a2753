"""How large a generated integer may be, by what the model does with it."""

import re
from collections.abc import Mapping

from harness.formats.schema import Proto
from harness.models.reading.flow import Flow, Use, Value
from harness.models.reading.tflite_model import Subgraph
from harness.values.dtypes import BY_ENUM

UNBOUNDED = 1 << 63
# Too large an index is refused, and a smaller one is tried. Too large a size would be obeyed.
_AS_A_SIZE = 4
# Two bytes are in use, and little of what is computed from it overflows.
_AS_A_FLOAT = 1000
_SIZE_ARGUMENT = re.compile(
    r"shape|dim|size|multiples|limit|start|stop|delta|depth|num|count|nbins|nrows|padding|segment"
    r"|row|splits|len|max|^(n|k|arr)$"
)
_COMPARISONS = ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
_FORGETS_THE_MAGNITUDE = re.compile(
    r"ShapeN?|Size|Rank|OneHot|(Zeros|Ones)Like|LookupTableFind.*|AsString|Fingerprint"
)
_LITE_TAKES_A_SIZE = re.compile(
    r"BROADCAST_TO|FILL|RANGE|TILE|ONE_HOT|WHILE|IF|DILATE|SCATTER_ND|SPARSE_TO_DENSE|MULTINOMIAL"
    r"|.*(PAD|SEGMENT|RESIZE|RANDOM|SUPPRESSION|TO_BATCH|LOOKUP_SPARSE).*|Flex.*"
)
_LITE_LOOKS_UP = ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "HASHTABLE_FIND", "SHAPE")


def bound_in_graph(flow: Flow, definitions: Mapping[str, Proto], tensor: str) -> int:
    has_tf1_loop = any(node.op == "LoopCond" for node in flow.nodes.values())
    bound, pending = UNBOUNDED, [flow.value(tensor)]
    seen = set(pending)
    for value in pending:
        for use in flow.uses(value):
            result = Value(use.where, use.name)
            if use.op in _COMPARISONS:
                if has_tf1_loop or _may_end_a_loop(flow, result):
                    return _AS_A_SIZE
            elif _is_a_size(use, definitions):
                return _AS_A_SIZE
            elif result not in seen and _keeps_the_magnitude(use):
                if _makes_floats(flow.nodes[result]):
                    bound = _AS_A_FLOAT
                pending.append(result)
                seen.add(result)
    return bound


def _may_end_a_loop(flow: Flow, comparison: Value) -> bool:
    if comparison.where not in flow.functions:
        return False
    uses = (use for result in flow.results(comparison.where) for use in flow.uses(result))
    return any(use.op.endswith("While") for use in uses)


def _is_a_size(use: Use, definitions: Mapping[str, Proto]) -> bool:
    arguments = definitions[use.op].input_arg if use.op in definitions else []
    has_lists = any(each.number_attr or each.type_list_attr for each in arguments)
    named = [] if has_lists else arguments[use.position :][:1]
    return any(_SIZE_ARGUMENT.search(each.name) for each in named)


def _keeps_the_magnitude(use: Use) -> bool:
    is_index = "Gather" in use.op and use.position == 1
    return not (is_index or _FORGETS_THE_MAGNITUDE.fullmatch(use.op))


def _makes_floats(node: Proto) -> bool:
    dtype = BY_ENUM.get(node.attr["DstT"].type) if "DstT" in node.attr else None
    return bool(dtype and dtype.kind == "float")


def bound_in_tflite(subgraph: Subgraph, tensor: int) -> int:
    bound, reached = UNBOUNDED, {tensor}
    for operator in (each for each in subgraph.operators if reached.intersection(each.inputs)):
        if _LITE_TAKES_A_SIZE.fullmatch(operator.op):
            return _AS_A_SIZE
        if operator.op not in _LITE_LOOKS_UP:
            reached.update(operator.outputs)
            if any("float" in subgraph.tensors[at].dtype_name for at in operator.outputs):
                bound = _AS_A_FLOAT
    return bound
