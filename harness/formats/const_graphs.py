"""Builds graphs that hold Consts in a chosen encoding and placement, and finds them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import dtype_numbered, encoding_of, shape_fields, tensor_fields
from harness.values.tensor import Tensor

SIGNATURE = "serving_default"
TAG = "serve"
GRAPH_VERSIONS = {"producer": 1575, "min_consumer": 12}  # TensorFlow 2.14's
_SERVE, _INNER = "serve_consts", "inner_consts"
_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
Fields = dict[str, Any]


def value_name(index: int) -> str:
    """The name of a tensor's node, and of its output in the signature. These sort in order."""
    return f"value_{index:04d}"


def const_node(name: str, tensor: Tensor, encoding: str | None, op: str = "Const") -> Fields:
    value = {"tensor": tensor_fields(tensor, encoding)}
    return {"name": name, "op": op, "attr": {"dtype": {"type": tensor.dtype.enum}, "value": value}}


def const_graph(
    schema: Schema, tensors: Sequence[Tensor], encoding: str | None, placement: str
) -> Proto:
    """A MetaGraphDef like one from `tf.saved_model.save`, whose signature returns the tensors.

    With no encoding the Consts have no values yet, and the writer puts them in.
    """
    names = [value_name(index) for index in range(len(tensors))]
    types = [tensor.dtype.enum for tensor in tensors]
    op = "HostConst" if placement == "attribute" else "Const"
    consts = [const_node(name, t, encoding, op) for name, t in zip(names, tensors, strict=True)]
    captured = names if placement == "top_level" else []

    if captured:
        functions = [_function(_SERVE, types, [[] for _ in names], captured, inputs=captured)]
    else:
        holder = _INNER if placement == "nested_function" else _SERVE
        functions = [
            _function(holder, types, [[c] for c in consts], [f"{n}:output:0" for n in names])
        ]
    if placement == "nested_function":
        before = [[_call("call", _INNER, [], types)], *[[] for _ in names[1:]]]
        sources = [f"call:output:{index}" for index in range(len(names))]
        # Neither first nor last in the library, where a loop that stops early would still go.
        functions = [
            _function(_SERVE, types, before, sources),
            *functions,
            _function("spare", [], [], []),
        ]

    top_level = [
        *_bystanders(),
        *(consts if captured else []),
        _call("call", _SERVE, captured, types),
    ]
    graph = {
        "node": [{"name": "NoOp", "op": "NoOp"}, *top_level],
        "library": {"function": functions},
        "versions": GRAPH_VERSIONS,
    }
    outputs = {
        name: {"name": f"call:{at}", "dtype": t.dtype.enum, "tensor_shape": shape_fields(t.shape)}
        for at, (name, t) in enumerate(zip(names, tensors, strict=True))
    }
    init = "__saved_model_init_op"
    return schema.new(
        "MetaGraphDef",
        graph_def=graph,
        signature_def={
            SIGNATURE: {"outputs": outputs},
            init: {"outputs": {init: {"name": "NoOp"}}},
        },
        saver_def={
            "filename_tensor_name": "text:0",
            "save_tensor_name": "text:0",
            "restore_op_name": "NoOp",
            "version": "V2",
        },
        object_graph_def=_object_graph(names, tensors, captured),
    )


def add_one_to_outputs(function: Proto) -> None:
    for output in function.signature.output_arg:
        dtype = dtype_numbered(output.type)
        # The bits of 1.0 are the exponent's, less its highest.
        bits = dtype.exponent_mask - (1 << (dtype.bits - 2)) if dtype.kind == "float" else 1
        one, total = f"one_{output.name}", f"sum_{output.name}"
        function.node_def.add(**const_node(one, Tensor.of_words(dtype, [bits], []), "typed"))
        inputs = [function.ret[output.name], f"{one}:output:0"]
        function.node_def.add(
            name=total, op="AddV2", input=inputs, attr={"T": {"type": output.type}}
        )
        function.ret[output.name] = f"{total}:z:0"


def _bystanders() -> list[Fields]:
    """Consts that need no swap come first, and must not end the search for those that do."""
    return [
        const_node("text", Tensor.of_strings([b"text"], []), "typed"),
        const_node("octets", Tensor.telling("uint8", [4]), "tensor_content"),
    ]


def _call(name: str, function: str, inputs: list[str], types: list[int]) -> Fields:
    attributes = {
        "Tin": {"list": {"type": types if inputs else []}},
        "Tout": {"list": {"type": types}},
        "f": {"func": {"name": function}},
    }
    return {"name": name, "op": "PartitionedCall", "input": inputs, "attr": attributes}


def _function(
    name: str,
    types: list[int],
    nodes_before: list[list[Fields]],
    sources: list[str],
    inputs: Sequence[str] = (),
) -> Fields:
    """Each output is an Identity of its source, and follows its entry of `nodes_before`."""
    nodes, returns, outputs = _bystanders(), {}, []
    for at, (dtype, before, source) in enumerate(zip(types, nodes_before, sources, strict=True)):
        identity = {"name": f"pass_{at}", "op": "Identity", "input": [source]}
        nodes += [*before, {**identity, "attr": {"T": {"type": dtype}}}]
        returns[f"output_{at}"] = f"pass_{at}:output:0"
        outputs.append({"name": f"output_{at}", "type": dtype})
    arguments = [{"name": name, "type": dtype} for name, dtype in zip(inputs, types, strict=False)]
    signature = {"name": name, "input_arg": arguments, "output_arg": outputs}
    return {"signature": signature, "node_def": nodes, "ret": returns}


def _object_graph(names: list[str], tensors: Sequence[Tensor], captured: list[str]) -> Fields:
    def holder(identifier: str, child: str, node_id: int) -> Fields:
        version = {"producer": 1, "min_consumer": 1}
        return {
            "user_object": {"identifier": identifier, "version": version},
            "children": [{"local_name": child, "node_id": node_id}],
        }

    nodes = [
        holder("_generic_user_object", "signatures", 1),
        holder("signature_map", SIGNATURE, 2),
        {"bare_concrete_function": {"concrete_function_name": _SERVE}},
    ]
    specs = {
        name: {
            "tensor_spec_value": {"dtype": tensor.dtype.enum, "shape": shape_fields(tensor.shape)}
        }
        for name, tensor in zip(names, tensors, strict=True)
    }
    no_arguments: Fields = {"tuple_value": {"values": [{"tuple_value": {}}, {"dict_value": {}}]}}
    function = {
        "bound_inputs": range(len(nodes), len(nodes) + len(captured)),
        "canonicalized_input_signature": no_arguments,
        "output_signature": {"dict_value": {"fields": specs}},
    }
    constants = [{"constant": {"operation": name}} for name in captured]
    return {"nodes": nodes + constants, "concrete_functions": {_SERVE: function}}


@dataclass(frozen=True)
class StoredConst:
    function: str
    """Empty at top level."""
    node: Proto
    placement: str

    @property
    def value(self) -> Proto:
        return self.node.attr["value"].tensor

    @property
    def encoding(self) -> str:
        return encoding_of(self.value)


@dataclass(frozen=True)
class _Scope:
    function: str
    nodes: dict[str, Proto]
    arguments: dict[str, tuple["_Scope", str]]
    depth: int


def consts_behind(graph: Proto, tensor_names: Sequence[str]) -> list[StoredConst]:
    """Follow each tensor back through calls and identities to the node that holds its value."""
    library = {function.signature.name: function for function in graph.library.function}
    top_level = _Scope("", {node.name: node for node in graph.node}, {}, 0)
    entered: dict[tuple[int, str], _Scope] = {}

    def follow(scope: _Scope, tensor: str) -> StoredConst:
        name, *output = tensor.split(":")
        if name in scope.arguments:
            return follow(*scope.arguments[name])
        node = scope.nodes[name]
        if node.op == "Identity":
            return follow(scope, node.input[0])
        if node.op in _CALLS:
            function = library[node.attr["f"].func.name]
            if (id(scope), name) not in entered:
                inputs = zip(function.signature.input_arg, node.input, strict=False)
                arguments = {argument.name: (scope, source) for argument, source in inputs}
                nodes = {inner.name: inner for inner in function.node_def}
                inner = _Scope(function.signature.name, nodes, arguments, scope.depth + 1)
                entered[id(scope), name] = inner
            returned = function.signature.output_arg[int(output[-1]) if output else 0].name
            return follow(entered[id(scope), name], function.ret[returned])
        by_depth = ("top_level", "function", "nested_function")[min(scope.depth, 2)]
        return StoredConst(scope.function, node, by_depth if node.op == "Const" else "attribute")

    try:
        return [follow(top_level, name) for name in tensor_names]
    except (KeyError, IndexError, RecursionError) as error:
        raise MalformedError(f"an output of the graph leads nowhere: {error!r}") from error


def signature_outputs(meta_graph: Proto) -> list[str]:
    """The names of the signature's tensors, in order."""
    outputs = meta_graph.signature_def[SIGNATURE].outputs
    return [outputs[name].name for name in sorted(outputs)]
