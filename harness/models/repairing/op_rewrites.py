"""Gives a faulty op an input of another dtype, where that means the same and avoids the fault."""

from dataclasses import dataclass

from harness.formats.schema import Proto, Schema
from harness.models.auditing.op_risks import OpRisk, in_graph
from harness.models.auditing.rules import Rules
from harness.models.reading.dataflow import TOP_LEVEL, scopes_of
from harness.models.reading.tflite_model import FLEX
from harness.values.dtypes import BY_ENUM, BY_NAME


@dataclass(frozen=True)
class _Conversion:
    op: str
    source_attribute: str
    result_attribute: str
    output: str


@dataclass(frozen=True)
class _Rewrite:
    position: int
    attribute: str
    """The one that names that input's dtype."""
    conversion: _Conversion
    dtype: str


_CAST = _Conversion("Cast", "SrcT", "DstT", "y")
_BITCAST = _Conversion("Bitcast", "T", "type", "output")
_REWRITES: dict[str | None, _Rewrite] = {
    "arg-max-axis": _Rewrite(1, "Tidx", _CAST, "int32"),
    "sparse-segment-count": _Rewrite(3, "Tnumsegments", _CAST, "int32"),
    # On either CPU, Bitcast gives the bytes that amd64 would have hashed.
    "fingerprint-native-bytes": _Rewrite(0, "T", _BITCAST, "uint8"),
}


def can_rewrite(risk: OpRisk) -> bool:
    if (rewrite := _REWRITES.get(risk.finding)) is None or risk.op.startswith(FLEX):
        return False
    # Bitcast has a fault of its own with complex numbers.
    return rewrite.conversion is _CAST or not any("complex" in name for name in risk.dtypes)


def rewrite_ops(schema: Schema, rules: Rules, graph: Proto) -> list[OpRisk]:
    """Changes the graph, and gives the risks that it has removed."""
    chosen = [(risk, node) for risk, node in in_graph(schema, rules, graph) if can_rewrite(risk)]
    scopes = dict(scopes_of(graph))
    for risk, node in chosen:
        _convert_input(scopes[risk.where], node, _REWRITES[risk.finding], risk.where == TOP_LEVEL)
    return [risk for risk, _ in chosen]


def _convert_input(nodes: Proto, node: Proto, rewrite: _Rewrite, is_top_level: bool) -> None:
    conversion, dtype = rewrite.conversion, BY_NAME[rewrite.dtype]
    name, taken = f"{node.name}/as_{dtype}", {each.name for each in nodes}
    while name in taken:
        name += "_"
    types = {
        conversion.source_attribute: BY_ENUM[node.attr[rewrite.attribute].type],
        conversion.result_attribute: dtype,
    }
    nodes.add(
        name=name,
        op=conversion.op,
        input=[node.input[rewrite.position]],
        device=node.device,
        attr={key: {"type": each.enum} for key, each in types.items()},
    )
    node.input[rewrite.position] = name if is_top_level else f"{name}:{conversion.output}:0"
    node.attr[rewrite.attribute].type = dtype.enum
