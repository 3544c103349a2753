"""The nodes of a model whose ops have a fault in the ledger, for the dtypes that they are given."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import tensor_in
from harness.judging.call_distortions import INPUTS, OUTPUTS
from harness.judging.distortions import DISTORTIONS
from harness.judging.predictions import Prediction
from harness.models.auditing.builds import Failure
from harness.models.auditing.loaders import LOADERS
from harness.models.auditing.rules import Rules
from harness.models.reading.dataflow import dtypes_of, node_of, ops_in, scopes_of
from harness.models.reading.flow import Flow, Value
from harness.models.reading.model import UNKNOWN_OP, Model
from harness.models.reading.tflite_model import TfliteModel, flex_node
from harness.values.calls import Call
from harness.values.dtypes import BY_NAME, STRING
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

_RUNTIME, _INTERPRETER = LOADERS["GraphDef"][0].endpoint(), LOADERS["tflite"][0].endpoint()
_CUSTOM = f"{UNKNOWN_OP}, so nothing is known of it on s390x"
_FLEX = "its TensorFlow op's faults are known, but the Flex delegate is not tested on s390x"


@dataclass(frozen=True, kw_only=True)
class OpRisk:
    op: str
    where: str
    name: str
    dtypes: Sequence[str]
    finding: str | None
    """None for what only the build that was named does wrong."""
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
        return list(_in_tflite(model.schema, model.rules, model.tflite))
    graphs = model.graph.graphs if model.graph else ()
    return [risk for graph in graphs for risk, _ in in_graph(model.schema, model.rules, graph)]


def unknown_ops(model: Model) -> list[str]:
    """Sentences on the ops of which the ledger can know nothing."""
    operators = model.tflite.operators if model.tflite else ()
    found = {o.op: _CUSTOM if o.flex_node is None else _FLEX for o in operators if o.is_custom}
    for graph in model.graph.graphs if model.graph else ():
        found |= dict.fromkeys(ops_in(graph).keys() - model.op_definitions.keys(), _CUSTOM)
    return [f"the op {op}: {found[op]}" for op in sorted(found)]


def in_graph(schema: Schema, rules: Rules, graph: Proto) -> Iterator[tuple[OpRisk, Proto]]:
    """Each with its node."""
    flow = Flow(graph)
    for where, nodes in scopes_of(graph):
        by_name = functools.cache(lambda nodes=nodes: {node.name: node for node in nodes})
        for node in nodes:
            is_raw = node.op == "ParseTensor" and _is_given_raw_protos(schema, flow, where, node)
            faults = rules.op_faults(_RUNTIME, node.op, "tensor_content" if is_raw else "typed")
            failure = rules.op_failure(_RUNTIME, node.op)
            if faults or failure:
                scalars = dict(_scalars(node, by_name()))
                described = _Node(where, node.name, _call_of(schema, node), scalars)
                yield from ((risk, node) for risk in _risks(rules, faults, failure, described))


def _call_of(schema: Schema, node: Proto) -> Call:
    texts = {key: schema.to_text(value).decode().strip() for key, value in node.attr.items()}
    settings = {"attributes": texts, "constant": []}
    return Call(node.op, settings, (), dtypes=tuple(sorted(dtypes_of(node))))


def _is_given_raw_protos(schema: Schema, flow: Flow, where: str, node: Proto) -> bool:
    """Whether all that it can parse have their values in `tensor_content`."""

    def is_raw(maker: Proto) -> bool:
        if not (maker and maker.op == "Const" and "value" in maker.attr):
            return bool(maker and maker.op == "SerializeTensor")
        try:
            protos = tensor_in(maker.attr["value"].tensor).strings
            return all(schema.parse("TensorProto", each).tensor_content for each in protos)
        except MalformedError:
            return False

    origins = (o for each in flow.operands(Value(where, node.name)) for o in flow.origins(each))
    return all(is_raw(flow.maker(origin)) for origin in origins)


def _scalars(node: Proto, by_name: Mapping[str, Proto]) -> Iterator[tuple[int, Tensor]]:
    for at, source in enumerate(map(by_name.get, map(node_of, node.input))):
        if source and source.op == "Const" and "value" in source.attr:
            value = source.attr["value"].tensor
            if not value.tensor_shape.dim and len(value.int64_val) == 1:
                yield at, tensor_in(value)


def _in_tflite(schema: Schema, rules: Rules, model: TfliteModel) -> Iterator[OpRisk]:
    for subgraph in model.subgraphs:
        for each in subgraph.operators:
            if each.flex_node is not None:
                node = flex_node(schema, each)
                described = _Node(subgraph.where, each.name, _call_of(schema, node), {})
                risks = _risks(rules, *_against(rules, _RUNTIME, node.op), described)
                yield from (replace(risk, op=each.op) for risk in risks)
            elif any(found := _against(rules, _INTERPRETER, each.op)):
                dtypes = {subgraph.tensors[at].dtype_name for at in (*each.inputs, *each.outputs)}
                call = Call(
                    each.op, {**each.options, "constant": []}, (), dtypes=(*sorted(dtypes),)
                )
                yield from _risks(rules, *found, _Node(subgraph.where, each.name, call, {}))


def _against(rules: Rules, reader: Endpoint, op: str) -> tuple[list[Prediction], Failure | None]:
    return rules.op_faults(reader, op), rules.op_failure(reader, op)


def _risks(
    rules: Rules, faults: Sequence[Prediction], failure: Failure | None, node: _Node
) -> Iterator[OpRisk]:
    risk = functools.partial(
        OpRisk, op=node.call.op, where=node.where, name=node.name, dtypes=node.call.dtypes
    )
    for name, fault in {f.finding: f for f in faults if _shows(f, node)}.items():
        known, effect = rules.ledger.findings[name], fault.anomaly_kind or "wrong_value"
        yield risk(finding=name, why=known.warning, effect=effect, at_risk=known.byte_order)
    if failure:
        yield risk(finding=None, why=failure.why, effect=failure.effect, at_risk=True)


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
