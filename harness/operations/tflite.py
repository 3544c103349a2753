"""Constant buffers through `flatbuffer_utils.write_model` and `read_model`."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.schema import MalformedError
from harness.formats.tensor_protos import checked_tensor
from harness.formats.tflite import TENSOR_TYPES, buffer_parts, buffers_in
from harness.protocol.wire import from_wire, to_wire
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor
from harness.workers.python import messages


@dataclass(frozen=True)
class TfliteFile:
    content: bytes
    stored: Sequence[Tensor]
    after: Sequence[Tensor]
    """The buffers of the caller's model after it was written."""


def buffer_of(tensor: Tensor) -> Tensor:
    """What a buffer is compared as: the tensor, or for strings its bytes in the file."""
    if tensor.dtype is not STRING:
        return tensor
    numbers, text = buffer_parts(tensor)
    return Tensor.of_words("uint8", numbers.data + text)


@asks(messages.WriteTflite)
def write(writer: Client, tensors: Sequence[Tensor]) -> TfliteFile:
    reply = writer.ask(messages.WriteTflite([_described(tensor) for tensor in tensors]))
    content = reply.files.get("model.tflite", b"")
    stored = _like(tensors, buffers_in(content))
    return TfliteFile(content, stored, _like(tensors, _contents(tensors, reply.after)))


@asks(messages.ReadTflite)
def read(reader: Client, file: TfliteFile, tensors: Sequence[Tensor]) -> list[Tensor]:
    """`tensors` are those that were written. Only their layout is sent."""
    layouts = [_layout(tensor) for tensor in tensors]
    reply = reader.ask(messages.ReadTflite({"model.tflite": file.content}, layouts))
    return _like(tensors, _contents(tensors, reply.buffers))


def _layout(tensor: Tensor) -> messages.TfliteLayout:
    numbers, _ = buffer_parts(tensor)
    return {"width": numbers.dtype.width, "words_size": len(numbers.data)}


def _described(tensor: Tensor) -> messages.TfliteBuffer:
    numbers, text = buffer_parts(tensor)
    return {
        **_layout(tensor),
        "type": TENSOR_TYPES[tensor.dtype.name],
        "shape": tensor.shape,
        "content": {"width": numbers.dtype.width, "words": to_wire(numbers)["words"], "text": text},
    }


def _contents(tensors: Sequence[Tensor], values: Sequence[messages.TfliteContent]) -> list[bytes]:
    contents = []
    for tensor, value in zip(tensors, values, strict=False):
        like, _ = buffer_parts(tensor)
        wire = messages.WireTensor(width=value["width"], words=value["words"], shape=like.shape)
        contents.append(from_wire(wire, like.dtype).data + value["text"])
    return contents


def _like(tensors: Sequence[Tensor], buffers: Sequence[bytes]) -> list[Tensor]:
    if len(buffers) != len(tensors):
        raise MalformedError(f"the model has {len(buffers)} buffers, not {len(tensors)}")
    shaped = map(buffer_of, tensors)
    return [checked_tensor(t.dtype, t.shape, data) for t, data in zip(shaped, buffers, strict=True)]
