"""TF Serving's PredictionLog, of which a warm-up file is made.

The wheel lacks its definition, so its parts are reached by their field numbers.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from harness.formats.schema import MalformedError

Route = tuple[int, ...]
# Each kind of log has its request in field 1, which has a ModelSpec in 1 and its inputs in 2.
_WITH_TENSORS = {"session_run_log": 5, "predict_log": 6, "predict_streamed_log": 7}
_WITH_EXAMPLES = {"classify_log": 2, "regress_log": 3, "multi_inference_log": 4}
_INPUTS, _SIGNATURE = (1, 2), (1, 1, 3)
_NAME, _TENSOR = 1, 2
_EXAMPLES, _EXAMPLES_WITH_CONTEXT, _CONTEXT = (1, 1), (2, 1), (2, 2)


def tensors_in(log: bytes) -> Iterator[tuple[str, bytes]]:
    """Each input's name, with its TensorProto."""
    for kind in _WITH_TENSORS.values():
        for entry in _at(log, (kind, *_INPUTS)):
            name, tensor = (b"".join(_at(entry, (part,))) for part in (_NAME, _TENSOR))
            yield name.decode(errors="replace"), tensor


def examples_in(log: bytes) -> Iterator[bytes]:
    for kind in _WITH_EXAMPLES.values():
        for given in _at(log, (kind, *_INPUTS)):
            yield from _at(given, _EXAMPLES)
            context = b"".join(_at(given, _CONTEXT))  # Joining messages merges them.
            yield from (context + each for each in _at(given, _EXAMPLES_WITH_CONTEXT))


def signature_in(log: bytes) -> str:
    """Empty if it names none."""
    kinds = {**_WITH_TENSORS, **_WITH_EXAMPLES}.values()
    names = [name for kind in kinds for name in _at(log, (kind, *_SIGNATURE))]
    return names[-1].decode(errors="replace") if names else ""


def with_tensors(log: bytes, replacement: Callable[[], bytes]) -> bytes:
    """`replacement` is called for each in the order of `tensors_in`."""
    for kind in _WITH_TENSORS.values():
        log = _replaced(log, (kind, *_INPUTS), replacement)
    return log


def _replaced(data: bytes, route: Route, replacement: Callable[[], bytes]) -> bytes:
    parts = _field(message := _parsed(data), route[0] if route else _TENSOR)
    parts[:] = [_replaced(p, route[1:], replacement) for p in parts] if route else [replacement()]
    return bytes(message.SerializeToString())


def _at(data: bytes, route: Route) -> list[bytes]:
    if not route:
        return [data]
    return [found for part in _field(_parsed(data), route[0]) for found in _at(part, route[1:])]


def _field(message: Any, number: int) -> Any:
    return getattr(message, f"field_{number}")


def _parsed(data: bytes) -> Any:
    try:
        return _any_message().FromString(data)
    except DecodeError as error:
        raise MalformedError("a record is no PredictionLog") from error


@functools.cache
def _any_message() -> Any:
    """It holds its first fields as bytes, and keeps all others as they are."""
    kind = {"type": "TYPE_BYTES", "label": "LABEL_REPEATED"}
    fields: Any = [{"name": f"field_{number}", "number": number, **kind} for number in range(1, 8)]
    described: Any = [{"name": "Any", "field": fields}]
    pool = descriptor_pool.DescriptorPool()
    file = descriptor_pb2.FileDescriptorProto(name="any.proto", message_type=described)
    pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Any"))
