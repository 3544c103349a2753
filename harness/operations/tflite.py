"""Constant buffers through `flatbuffer_utils.write_model` and `read_model`."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.client import Client, from_wire, to_wire
from harness.formats.schema import MalformedError
from harness.formats.tensor_protos import checked_tensor
from harness.formats.tflite import TENSOR_TYPES, buffer_parts, buffers_in
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message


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


def write(writer: Client, tensors: Sequence[Tensor]) -> TfliteFile:
    reply = writer.ask("write_tflite", buffers=[_described(tensor) for tensor in tensors])
    content = reply["files"].get("model.tflite", b"")
    stored = _like(tensors, buffers_in(content))
    return TfliteFile(content, stored, _like(tensors, _contents(tensors, reply["after"])))


def read(reader: Client, file: TfliteFile, tensors: Sequence[Tensor]) -> list[Tensor]:
    """`tensors` are those that were written. Only their layout is sent."""
    layouts = [{key: _described(t)[key] for key in ("width", "words_size")} for t in tensors]
    reply = reader.ask("read_tflite", files={"model.tflite": file.content}, buffers=layouts)
    return _like(tensors, _contents(tensors, reply["buffers"]))


def _described(tensor: Tensor) -> Message:
    numbers, text = buffer_parts(tensor)
    kind = {"type": TENSOR_TYPES[tensor.dtype.name], "shape": tensor.shape}
    return {**to_wire(numbers), **kind, "text": text, "words_size": len(numbers.data)}


def _contents(tensors: Sequence[Tensor], values: Sequence[Message]) -> list[bytes]:
    numbers = (buffer_parts(tensor)[0] for tensor in tensors)
    return [
        from_wire({**value, "shape": like.shape}, like.dtype).data + value["text"]
        for like, value in zip(numbers, values, strict=False)
    ]


def _like(tensors: Sequence[Tensor], buffers: Sequence[bytes]) -> list[Tensor]:
    if len(buffers) != len(tensors):
        raise MalformedError(f"the model has {len(buffers)} buffers, not {len(tensors)}")
    shaped = map(buffer_of, tensors)
    return [checked_tensor(t.dtype, t.shape, data) for t, data in zip(shaped, buffers, strict=True)]
