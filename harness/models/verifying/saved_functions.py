"""The functions that a SavedModel offers besides its signatures, which `verify` does not run."""

from collections.abc import Collection, Iterator, Mapping

from harness.formats.schema import Proto
from harness.models.reading.dataflow import called, dtypes_of, functions_of

# Signatures are accounted for by themselves, and the loader sets resources up.
_NOT_FOR_CALLERS = ("signatures", "_create_resource", "_initialize", "_destroy_resource")
_COMPUTES_NOTHING = ("Const", "Identity", "NoOp", "PartitionedCall", "StatefulPartitionedCall")


def functions_not_run(
    meta_graph: Proto, functions_run: Collection[str], ops_run: Mapping[str, set[str]]
) -> Iterator[tuple[str, list[str]]]:
    """Each by its path from the model, with those of its ops that ran nowhere on its dtypes."""
    library = functions_of(meta_graph.graph_def)
    for path, traces in _saved_functions(meta_graph.object_graph_def.nodes):
        if left := [library[n] for n in traces if n in library and n not in functions_run]:
            own = [node for function in left for node in function.node_def]
            inner = (node for each in called(own, library).values() for node in each.node_def)
            new_ops = {
                node.op
                for node in (*own, *inner)
                if node.op not in _COMPUTES_NOTHING and node.op not in library
                if node.op not in ops_run or not dtypes_of(node) <= ops_run[node.op]
            }
            yield path, sorted(new_ops)


def _saved_functions(objects: Proto) -> Iterator[tuple[str, list[str]]]:
    paths = {0: ""} if objects else {}
    pending = [*paths]
    for number in pending:
        saved = objects[number]
        if saved.HasField("function"):
            yield paths[number], [*saved.function.concrete_functions]
        elif saved.HasField("bare_concrete_function"):
            yield paths[number], [saved.bare_concrete_function.concrete_function_name]
        # The children of a function are its own traces.
        for child in () if saved.HasField("function") else saved.children:
            is_wanted = child.local_name not in _NOT_FOR_CALLERS and 0 <= child.node_id < len(
                objects
            )
            if is_wanted and child.node_id not in paths:
                paths[child.node_id] = f"{paths[number]}.{child.local_name}".removeprefix(".")
                pending.append(child.node_id)
