"""Which nodes and functions a result depends on."""

from collections.abc import Iterable, Iterator, Mapping

from harness.formats.schema import Proto
from harness.values.dtypes import BY_ENUM

TOP_LEVEL = "graph"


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
        for name in (node.op, *functions_named(node.attr)):
            if name in library and name not in found:
                found[name] = library[name]
                pending += library[name].node_def
    return found


def functions_named(attributes: Proto) -> Iterator[str]:
    for value in attributes.values():
        for function in [value.func] if value.HasField("func") else value.list.func:
            yield function.name
            yield from functions_named(function.attr)


def scopes_of(graph: Proto) -> list[tuple[str, Proto]]:
    """The top level and each function, by name, with its nodes."""
    functions = (
        (function.signature.name, function.node_def) for function in graph.library.function
    )
    return [(TOP_LEVEL, graph.node), *functions]


def dtypes_of(node: Proto) -> set[str]:
    numbers = {n for value in node.attr.values() for n in (value.type, *value.list.type)}
    return {BY_ENUM[number].name for number in numbers & BY_ENUM.keys()}


def ops_in(graph: Proto) -> dict[str, set[str]]:
    """Each op, with the dtypes that its nodes name."""
    functions, ops = functions_of(graph), dict[str, set[str]]()
    for node in (n for _, nodes in scopes_of(graph) for n in nodes if n.op not in functions):
        ops.setdefault(node.op, set()).update(dtypes_of(node))
    return ops
