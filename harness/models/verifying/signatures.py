"""What there is to run in a model: its signatures, or what stands for one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from harness.formats.schema import Proto
from harness.models.reading.dataflow import functions_of, needed, node_of
from harness.models.reading.graph_files import GraphFile
from harness.models.verifying.composites import Part, declared_parts, flattened_parts, free_shape
from harness.models.verifying.tracing import in_branches, outputs_of
from harness.values.dtypes import BY_ENUM, BY_NAME

INFERRED = "(inferred)"
INIT_SIGNATURE = "__saved_model_init_op"
_NOT_SIGNATURES = (INIT_SIGNATURE, "__saved_model_train_op")
_INT64 = BY_NAME["int64"].enum
_SCALAR_MEANT_UNKNOWN_UNTIL = 21  # A GraphDef version.
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")
_CHANGES_STATE = re.compile(
    r"NoOp|Assert|Save.*|Restore.*|MergeV2Checkpoints|Assign.*|(Resource)?(Sparse)?Apply.*|.*Summary.*"
    r"|(VarIs|IsVariable)Initialized.*|Initialize.*|LookupTableImport.*|WriteFile|PrintV2|.*Enqueue.*"
)
_HAS_SCRATCH_OUTPUTS = re.compile(r"_?FusedBatchNorm.*|(Ref)?(Switch|Merge)")
_NO_RESULT = re.compile(r"Const|Placeholder.*|Variable.*|VarHandleOp|.*Table(V2)?|ShardedFilename")


@dataclass(frozen=True)
class Input:
    tensor: str
    dtype: int
    shape: tuple[int, ...] | None
    """A size of -1 is free, and so is a rank of None."""
    part: Part | None = None
    """Set if it is one of those that make a sparse or ragged tensor."""


@dataclass(frozen=True, eq=False)
class Signature:
    name: str
    meta_graph: Proto
    """None in a bare GraphDef."""
    graph: Proto
    """None in a TFLite model."""
    inputs: Mapping[str, Input]
    outputs: Mapping[str, str]


def signatures_in(file: GraphFile, definitions: Mapping[str, Proto]) -> Iterator[Signature]:
    for position, graph in enumerate(file.graphs):
        meta_graph: Proto = file.meta_graphs[position] if file.meta_graphs else None
        declared = meta_graph.signature_def if meta_graph else {}
        is_one_of_many = meta_graph is not None and len(file.graphs) > 1
        tags = ",".join(meta_graph.meta_info_def.tags) + "/" if is_one_of_many else ""
        names = sorted(name for name in declared if name not in _NOT_SIGNATURES)
        for name in names:
            inputs = _inputs(meta_graph, declared[name].inputs)
            outputs = {
                key: with_position(tensor)
                for whole, info in sorted(declared[name].outputs.items())
                for key, tensor in _dense_tensors(whole, info)
            }
            yield Signature(tags + name, meta_graph, graph, inputs, outputs)
        is_tf2 = meta_graph is not None and meta_graph.HasField("object_graph_def")
        if not names and not is_tf2:
            inferred = _inferred(tags + INFERRED, meta_graph, graph, definitions)
            yield from [inferred] if inferred.outputs else []


def with_position(name: str) -> str:
    return name if ":" in name or not name else f"{name}:0"


def _dense_tensors(name: str, info: Proto) -> list[tuple[str, str]]:
    if info.name:
        return [(name, info.name)]
    return [(f"{name}/{part}", tensor) for part, tensor in declared_parts(info)[1]]


def _inputs(meta_graph: Proto, declared: Mapping[str, Proto]) -> dict[str, Input]:
    parts = dict(flattened_parts(meta_graph, {n: i.name for n, i in declared.items() if i.name}))
    inputs = {}
    for name, info in sorted(declared.items()):
        if info.name:
            shape = free_shape(info.tensor_shape)
            inputs[name] = Input(with_position(info.name), info.dtype, shape, parts.get(name))
            continue
        composite, tensors = declared_parts(info)
        dtypes = [each.dtype for each in info.composite_tensor.components]
        for (part, tensor), dtype in zip(
            tensors, dtypes or (_INT64, info.dtype, _INT64), strict=False
        ):
            whole = (composite, part) if composite else None
            inputs[f"{name}/{part}"] = Input(with_position(tensor), dtype, None, whole)
    return inputs


def _inferred(
    name: str, meta_graph: Proto, graph: Proto, definitions: Mapping[str, Proto]
) -> Signature:
    """The outputs are the results that nothing uses, once training and saving are set aside."""
    aside: set[str] = set()
    kept = []
    for node in needed(graph.node, [node.name for node in graph.node]):
        is_gradient = re.search(r"(^|/)(gradients(_\d+)?|Initializer|save(_\d+)?)/", node.name)
        data = (node_of(source) for source in node.input if not source.startswith("^"))
        if _CHANGES_STATE.fullmatch(node.op) or is_gradient or not aside.isdisjoint(data):
            aside.add(node.name)
        else:
            kept.append(node)
    used = {with_position(source) for node in kept for source in node.input}
    assignments = (node for node in graph.node if node.op.startswith("Assign"))
    used |= {with_position(source) for node in assignments for source in node.input[1:2]}
    # Every variable has a node that reads it, used or not.
    used |= {f"{n.name}:0" for n in kept if re.search(r"/(read|Read/ReadVariableOp)$", n.name)}
    known = {**definitions, **{n: f.signature for n, f in functions_of(graph).items()}}
    ends = dict(_unused_results(kept, used, known))
    inputs = {
        node.name: Input(
            f"{node.name}:0",
            node.attr["dtype"].type if "dtype" in node.attr else 0,
            _placeholder_shape(node, graph),
        )
        for node in needed(graph.node, ends)
        if node.op in _PLACEHOLDERS
    }
    return Signature(name, meta_graph, graph, inputs, ends)


def _unused_results(
    nodes: list[Proto], used: set[str], definitions: Mapping[str, Proto]
) -> Iterator[tuple[str, str]]:
    """Each by a name, with its tensor."""
    used_nodes, unfetchable = {*map(node_of, used)}, in_branches(nodes)
    for node in (node for node in nodes if not _NO_RESULT.fullmatch(node.op)):
        if is_an_end := node.name not in used_nodes:
            first = node.input[0] if node.op == "_Retval" and node.input else node.name
            yield node.name, with_position(first)
        outputs = [*outputs_of(node, definitions[node.op])] if node.op in definitions else []
        is_fetchable = is_an_end or node.name not in unfetchable
        if outputs[1:] and is_fetchable and not _HAS_SCRATCH_OUTPUTS.fullmatch(node.op):
            for at, (_, dtype) in enumerate(outputs):
                tensor = f"{node.name}:{at}"
                if dtype in BY_ENUM and tensor not in used and (at or not is_an_end):
                    yield tensor, tensor


def _placeholder_shape(node: Proto, graph: Proto) -> tuple[int, ...] | None:
    shape = free_shape(node.attr["shape"].shape) if "shape" in node.attr else None
    return None if shape == () and graph.versions.producer <= _SCALAR_MEANT_UNKNOWN_UNTIL else shape
