"""Whole programs, run in a session or by TFLite's interpreter."""

from collections.abc import Iterator, Mapping, Sequence

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.programs.graph import Graph, Output
from harness.programs.graph_state import Results, Run
from harness.programs.lite_model import model_of
from harness.programs.program import Program
from harness.programs.state import COLUMNS
from harness.protocol import messages
from harness.protocol.wire import all_to_wire, tensors_in_reply, to_wire
from harness.values.tensor import Tensor

Outputs = dict[str, Tensor]
_LATER_ROWS = (3, 5)


@asks(messages.RunGraph)
def run_whole(client: Client, programs: Sequence[Program]) -> list[Outputs]:
    graph, ends, results = Graph(client.op_definitions), [], []
    for number, program in enumerate(programs):
        results.append(Run(graph, program, number).whole())
        ends.append(str(graph.last))
    return _fetch(client, graph, results, ends, {})[0]


@asks(messages.RunGraph)
def run_moved(writer: Client, reader: Client, programs: Sequence[Program]) -> list[Outputs]:
    """The writer runs each until its stop and saves it. The reader gets all the files."""
    first, second = Graph(writer.op_definitions), Graph(reader.op_definitions)
    stops, ends, results = [], [], []
    for number, program in enumerate(programs):
        saved = Run(first, program, number).until_the_stop()
        results.append(Run(second, program, number).from_the_stop(saved))
        stops.append(str(first.last))
        ends.append(str(second.last))
    _, files = _fetch(writer, first, [], stops, {})
    return _fetch(reader, second, results, ends, files)[0]


@asks(messages.RunTflite)
def run_in_interpreter(client: Client, wheel: Client, program: Program) -> Outputs:
    """One interpreter runs it again and again, with its first input resized."""
    main, names = model_of(program)
    files = wheel.ask(messages.WriteTflite(main.model, main.buffers)).files
    rows, *others = main.feeds
    later = [[*map(to_wire, [rows.resized([count, COLUMNS]), *others])] for count in _LATER_ROWS]
    request = messages.RunTflite(files, [*map(to_wire, main.feeds)], [1], later, program.options)
    runs = ["", *(f", resized to {count} rows" for count in _LATER_ROWS)]
    every = [name + run for run in runs for name in names]
    return dict(zip(every, tensors_in_reply(client.ask(request)), strict=True))


def _fetch(
    client: Client,
    graph: Graph,
    results: Sequence[Results],
    targets: Sequence[str],
    files: Mapping[str, bytes],
) -> tuple[list[Outputs], Mapping[str, bytes]]:
    wanted = (each for program in results for each in program.values())
    fetches = sorted(
        {o.name for r in wanted for o in ([r] if isinstance(r, Output) else r.outputs)}
    )
    proto = client.schema.new("GraphDef", **graph.fields).SerializeToString(deterministic=True)
    feeds = all_to_wire(graph.feeds)
    reply = client.ask(messages.RunGraph({**files, "graph.pb": proto}, feeds, fetches, targets))
    values = dict(zip(fetches, tensors_in_reply(reply), strict=True)) if fetches else {}
    return [dict(_named(each, values)) for each in results], reply.files


def _named(results: Results, values: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    for name, result in results.items():
        if isinstance(result, Output):
            yield name, values[result.name]
            continue
        columns = [values[each.name] for each in result.outputs]
        order = sorted(range(columns[0].size), key=columns[0].elements.__getitem__)
        for at, column in enumerate(columns):
            yield f"{name}, sorted column {at}", _reordered(column, order)


def _reordered(column: Tensor, order: Sequence[int]) -> Tensor:
    if not order or column.shape[:1] != (len(order),):
        return column
    width, elements = column.size // len(order), column.elements
    rows = (elements[at * width : (at + 1) * width] for at in order)
    return Tensor.of_elements(column.dtype, [each for row in rows for each in row], column.shape)
