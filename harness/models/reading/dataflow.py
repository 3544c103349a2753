"""Which nodes and functions a result depends on."""

from collections.abc import Iterable, Iterator, Mapping

from harness.formats.schema import Proto
from harness.values.dtypes import BY_ENUM


def node_of(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def needed(
    nodes: Iterable[Proto], results: Iterable[str], stops: Iterable[str] = ()
) -> list[Proto]:
    """The nodes behind the results, each after its inputs. Nothing behind `stops` is followed."""
    by_name, stops = {node.name: node for node in nodes}, set(stops)
    ordered: list[Proto] = []
    seen: set[str] = set()
    stack = [(node_of(name), False) for name in reversed(list(results))]
    while stack:
        name, inputs_done = stack.pop()
        if inputs_done:
            ordered.append(by_name[name])
        elif name in by_name and name not in seen:
            seen.add(name)
            inputs = () if name in stops else reversed(by_name[name].input)
            stack += [(name, True), *((node_of(source), False) for source in inputs)]
    return ordered


def functions_of(graph: Proto) -> dict[str, Proto]:
    return {function.signature.name: function for function in graph.library.function}


def called(nodes: Iterable[Proto], library: Mapping[str, Proto]) -> dict[str, Proto]:
    found: dict[str, Proto] = {}
    pending = list(nodes)
    while pending:
        node = pending.pop()
        for name in (node.op, *_functions_named(node.attr)):
            if name in library and name not in found:
                found[name] = library[name]
                pending += library[name].node_def
    return found


def _functions_named(attributes: Proto) -> Iterator[str]:
    for value in attributes.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            yield from _functions_named(function.attr)


def all_nodes(graph: Proto) -> list[Proto]:
    return [*graph.node, *(n for function in graph.library.function for n in function.node_def)]


def ops_in(graph: Proto) -> dict[str, set[str]]:
    """Each op, with the dtypes that its nodes name."""
    functions, ops = functions_of(graph), dict[str, set[str]]()
    for node in (node for node in all_nodes(graph) if node.op not in functions):
        numbers = {n for value in node.attr.values() for n in (value.type, *value.list.type)}
        ops.setdefault(node.op, set()).update(BY_ENUM[n].name for n in numbers & BY_ENUM.keys())
    return ops
