"""Calls of single ops, made by TensorFlow's kernels in a session or by TFLite's interpreter."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.const_graphs import const_node
from harness.formats.op_graphs import OpGraph
from harness.formats.schema import Schema
from harness.judging.observations import OfSecondInterpreter
from harness.operations.graphs import fetch
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply, to_wire
from harness.values.calls import Call
from harness.values.tensor import Tensor
from harness.workers.python.tflite_models import side_by_side

# As a server would, the model gets a second interpreter, and that one is used twice.
_RUNS = (1, 2)


@asks(messages.RunGraph)
def in_session(client: Client, calls: Sequence[Call]) -> list[dict[str, Tensor]]:
    graph, fetches = OpGraph(), []
    for number, call in enumerate(calls):
        name, settings = f"call_{number}", call.settings
        inputs = [
            # Typed fields, since nothing swaps the `tensor_content` of a graph given to a session.
            graph.node(const_node(f"{name}_{at}", each, "typed"))
            if at in settings["constant"]
            else graph.feed(each)
            for at, each in enumerate(call.inputs)
        ]
        attributes = {k: _attribute(client.schema, v) for k, v in settings["attributes"].items()}
        graph.node({"name": name, "op": call.op, "input": inputs, "attr": attributes})
        fetches += [f"{name}:{at}" for at in range(settings["outputs"])]
    values = iter(fetch(client, graph, fetches))
    return [{f"output {at}": next(values) for at in range(c.settings["outputs"])} for c in calls]


@asks(messages.RunTflite)
def in_interpreter(
    client: Client, writer: Client, calls: Sequence[Call]
) -> list[dict[str, Tensor]]:
    # On s390x only a model with constants is copied, and no call should depend on its neighbours.
    groups = [[c for c in calls if bool(c.settings["constant"]) == has] for has in (False, True)]
    answers = [iter(_in_one_model(client, writer, group) if group else ()) for group in groups]
    return [next(answers[bool(call.settings["constant"])]) for call in calls]


def _in_one_model(client: Client, writer: Client, calls: Sequence[Call]) -> list[dict[str, Tensor]]:
    wired = [({**call.settings}, [*map(to_wire, call.inputs)]) for call in calls]
    model, buffers, feeds = side_by_side(wired)
    files = writer.ask(messages.WriteTflite(model, buffers)).files
    request = messages.RunTflite(files, feeds, _RUNS, options=calls[0].settings.get("options", ()))
    values = iter(tensors_in_reply(client.ask(request)))
    outputs: list[dict[str, Tensor]] = [{} for _ in calls]
    for is_second, (call, named) in itertools.product(
        (False, True), zip(calls, outputs, strict=True)
    ):
        for name in (f"output {at}" for at in range(len(call.settings["outputs"]))):
            key = OfSecondInterpreter(f"{name} of a second interpreter") if is_second else name
            named[key] = next(values)
    return outputs


@functools.lru_cache(maxsize=1024)
def _attribute(schema: Schema, text: str) -> Any:
    return schema.parse_text("AttrValue", text.encode())
