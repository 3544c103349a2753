"""What is missing from a model or wrong with it, so that no answer about it can be whole."""

import collections
from collections.abc import Collection, Iterator

from harness.formats.schema import MalformedError, Proto
from harness.formats.tensor_protos import tensor_in
from harness.models.reading.dataflow import called, functions_of, needed, node_of, scopes_of
from harness.models.reading.graph_files import GraphFile
from harness.models.reading.locating import BYTE_ORDER_MARK

_VARIABLE_OPS = ("VarHandleOp", "VariableV2", "Variable")


def gaps_in(file: GraphFile, variables: Collection[str] | None) -> Iterator[str]:
    """`variables` are the names in its checkpoint, if it has one."""
    if file.has_byte_order_mark:
        yield f"the graph: {BYTE_ORDER_MARK}"
    for graph in file.graphs:
        if flaw := next(_flaws(graph), None):
            yield f"the graph: TensorFlow refuses it, since {flaw}"
    restored = {name for meta_graph in file.meta_graphs for name in _restored(meta_graph)}
    if variables is None:
        if restored or any(n.op in _VARIABLE_OPS for graph in file.graphs for n in graph.node):
            yield "variables: the graph restores some, but no checkpoint was found with it"
    elif absent := sorted(restored - {*variables}):
        yield f"variables: the checkpoint lacks {len(absent)} of the graph's, such as {absent[0]}"


def _flaws(graph: Proto) -> Iterator[str]:
    functions = functions_of(graph)
    for where, nodes in scopes_of(graph):
        counts = collections.Counter(node.name for node in nodes)
        yield from (f"two nodes in {where} are named {n}" for n in counts if counts[n] > 1)
        arguments = functions[where].signature.input_arg if where in functions else ()
        known = {*counts, *(argument.name for argument in arguments)}
        for node in nodes:
            for source in (source for source in node.input if node_of(source) not in known):
                yield f"{node.name} in {where} reads {source}, which does not exist"


def _restored(meta_graph: Proto) -> Iterator[str]:
    graph = meta_graph.graph_def
    top = needed(graph.node, [meta_graph.saver_def.restore_op_name])
    for nodes in top, *(f.node_def for f in called(top, functions_of(graph)).values()):
        consts = {node.name: node for node in nodes if node.op == "Const"}
        lists = (node.input[1] for node in nodes if node.op == "RestoreV2" and node.input[1:])
        for const in filter(None, map(consts.get, map(node_of, lists))):
            try:
                names = tensor_in(const.attr["value"].tensor).strings
            except MalformedError:
                continue  # Reading that Const says what is wrong with it.
            yield from (name.decode(errors="replace") for name in names)
