"""The nodes of a model whose ops have a fault in the ledger, for the dtypes that they are given."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.formats.schema import Proto, Schema
from harness.formats.tensor_protos import tensor_in
from harness.judging.call_distortions import INPUTS, OUTPUTS
from harness.judging.distortions import DISTORTIONS
from harness.judging.ledger import Prediction
from harness.models.auditing.loaders import LOADERS, Rules
from harness.models.reading.dataflow import dtypes_of, node_of, scopes_of
from harness.models.reading.model import Model
from harness.models.reading.tflite_model import TfliteModel
from harness.values.calls import Call
from harness.values.dtypes import BY_NAME, STRING
from harness.values.tensor import Tensor

_RUNTIME, _INTERPRETER = LOADERS["GraphDef"][0].endpoint(), LOADERS["tflite"][0].endpoint()


@dataclass(frozen=True, kw_only=True)
class OpRisk:
    op: str
    where: str
    name: str
    dtypes: Sequence[str]
    finding: str
    why: str
    effect: str
    at_risk: bool
    """False if amd64 has the fault too."""


@dataclass(frozen=True)
class _Node:
    where: str
    name: str
    call: Call
    """Without its inputs."""
    scalars: Mapping[int, Tensor]
    """Those of its inputs that are constant."""


def op_risks(model: Model) -> list[OpRisk]:
    if model.tflite:
        return list(_in_tflite(model.rules, model.tflite))
    graphs = model.graph.graphs if model.graph else ()
    return [risk for graph in graphs for risk, _ in in_graph(model.schema, model.rules, graph)]


def in_graph(schema: Schema, rules: Rules, graph: Proto) -> Iterator[tuple[OpRisk, Proto]]:
    """Each with its node."""
    for where, nodes in scopes_of(graph):
        by_name = functools.cache(lambda nodes=nodes: {node.name: node for node in nodes})
        for node in nodes:
            if faults := rules.op_faults(_RUNTIME, node.op):
                texts = {k: schema.to_text(v).decode().strip() for k, v in node.attr.items()}
                settings = {"attributes": texts, "constant": []}
                call = Call(node.op, settings, (), dtypes=tuple(sorted(dtypes_of(node))))
                described = _Node(where, node.name, call, dict(_scalars(node, by_name())))
                yield from ((risk, node) for risk in _risks(rules, faults, described))


def _scalars(node: Proto, by_name: Mapping[str, Proto]) -> Iterator[tuple[int, Tensor]]:
    for at, source in enumerate(map(by_name.get, map(node_of, node.input))):
        if source and source.op == "Const" and "value" in source.attr:
            value = source.attr["value"].tensor
            if not value.tensor_shape.dim and len(value.int64_val) == 1:
                yield at, tensor_in(value)


def _in_tflite(rules: Rules, model: TfliteModel) -> Iterator[OpRisk]:
    for subgraph in model.subgraphs:
        for each in subgraph.operators:
            if faults := rules.op_faults(_INTERPRETER, each.op):
                dtypes = {subgraph.tensors[at].dtype_name for at in (*each.inputs, *each.outputs)}
                call = Call(
                    each.op, {**each.options, "constant": []}, (), dtypes=(*sorted(dtypes),)
                )
                yield from _risks(rules, faults, _Node(subgraph.where, each.name, call, {}))


def _risks(rules: Rules, faults: Sequence[Prediction], node: _Node) -> list[OpRisk]:
    return [
        OpRisk(
            op=node.call.op,
            where=node.where,
            name=node.name,
            dtypes=node.call.dtypes,
            finding=name,
            why=rules.ledger.findings[name].title,
            effect=fault.anomaly_kind or "wrong_value",
            at_risk=rules.ledger.findings[name].byte_order,
        )
        for name, fault in {f.finding: f for f in faults if _shows(f, node)}.items()
    ]


def _shows(fault: Prediction, node: _Node) -> bool:
    if not fault.applies_to_call(str(node.call)):
        return False
    if fault.anomaly_kind:
        return True
    wrong = fault.call_distortion
    parts = {*wrong.parts} if wrong else {INPUTS}
    distort = DISTORTIONS[wrong.bits if wrong else str(fault.distortion)]
    dtypes = [BY_NAME[name] for name in node.call.dtypes if name in BY_NAME]
    if parts == {INPUTS, OUTPUTS} and len({(d.width, d.parts) for d in dtypes}) == 1:
        return False  # What it does to the input, it undoes in the output.
    if parts <= {*map(str, node.scalars)}:
        return any(distort(node.scalars[int(at)]) != node.scalars[int(at)] for at in parts)
    if not any(part == INPUTS or part.isdigit() for part in parts):
        return True
    telling = (Tensor.telling(dtype) for dtype in dtypes if dtype is not STRING)
    return any(distort(tensor) != tensor for tensor in telling)
