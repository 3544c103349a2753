"""Constant buffers through `flatbuffer_utils`, and through the interpreter's loaders."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.errors import UnsupportedError
from harness.formats.schema import MalformedError
from harness.formats.tensor_protos import checked_tensor
from harness.formats.tflite import TENSOR_TYPES, buffer_parts, buffers_in
from harness.protocol import messages
from harness.protocol.wire import to_wire
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor
from harness.workers.python.tflite_models import content_of, model_holding

LOADERS = tuple(
    f"{verify}BuildFrom{source}"
    for source in ("File", "FileDescriptor", "Buffer")
    for verify in ("", "VerifyAnd")
)
_ALIGNMENT = 16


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
    contents = [content_of(to_wire(tensor)) for tensor in tensors]
    reply = writer.ask(messages.WriteTflite(_model(tensors), contents))
    content = reply.files.get("model.tflite", b"")
    stored = _like(tensors, buffers_in(content))
    return TfliteFile(content, stored, _like(tensors, [*map(little_endian, reply.after)]))


@asks(messages.WriteTflite)
def write_at_offsets(writer: Client, tensors: Sequence[Tensor]) -> TfliteFile:
    """With the buffers behind the flatbuffer, as in a model of over 2 GB."""
    stored = [buffer_of(tensor) for tensor in tensors]
    padded = [each.data + bytes(-len(each.data) % _ALIGNMENT) for each in stored]

    def flatbuffer(start: int) -> bytes:
        offsets = itertools.accumulate(map(len, padded), initial=start)
        places = zip(offsets, stored, strict=False)
        buffers = [{"_": "BufferT", "offset": at, "size": len(each.data)} for at, each in places]
        reply = writer.ask(messages.WriteTflite({**_model(tensors), "buffers": buffers}, []))
        content = reply.files["model.tflite"]
        return content + bytes(-len(content) % _ALIGNMENT)

    return TfliteFile(flatbuffer(len(flatbuffer(_ALIGNMENT))) + b"".join(padded), stored, stored)


@asks(messages.LoadTflite)
def load(
    reader: Client, file: TfliteFile, tensors: Sequence[Tensor], loader: str
) -> tuple[list[Tensor], list[Tensor]]:
    """The constants in one interpreter of the model, and then in a second."""
    if loader.endswith("Descriptor") and (reason := reader.why_unbuilt(loader)):
        if "no member named" in reason:
            raise UnsupportedError(f"This tree has no {loader}")
        reader.refuse(f"UNIMPLEMENTED: {reason}")
    subgraphs = _positions(len(tensors))
    # A buffer that both subgraphs share is read in the second.
    homes = {at: (number, each.index(at)) for number, each in enumerate(subgraphs) for at in each}
    places = [
        messages.TflitePlace(subgraph=homes[at][0], tensor=homes[at][1], **_layout(tensor))
        for at, tensor in enumerate(tensors)
    ]
    reply = reader.ask(messages.LoadTflite({"model.tflite": file.content}, loader, 2, places))
    both = _like([*tensors] * 2, [*map(little_endian, reply.buffers)])
    return both[: len(tensors)], both[len(tensors) :]


@asks(messages.ReadTflite)
def read(reader: Client, file: TfliteFile, tensors: Sequence[Tensor]) -> list[Tensor]:
    """`tensors` are those that were written. Only their layout is sent."""
    layouts = [_layout(tensor) for tensor in tensors]
    reply = reader.ask(messages.ReadTflite({"model.tflite": file.content}, layouts))
    return _like(tensors, [*map(little_endian, reply.buffers)])


def _layout(tensor: Tensor) -> messages.TfliteLayout:
    numbers, _ = buffer_parts(tensor)
    return {"width": numbers.dtype.width, "words_size": len(numbers.data)}


def _positions(count: int) -> list[list[int]]:
    """Of the tensors in each subgraph. In turn they are in the first, the second, and both."""
    both = ([at for at in range(count) if at % 3 != absent] for absent in (1, 0))
    return [positions for positions in both if positions]


def _model(tensors: Sequence[Tensor]) -> messages.TfliteObject:
    described = [
        {"_": "TensorT", "type": TENSOR_TYPES[t.dtype.name], "shape": t.shape, "buffer": at + 1}
        for at, t in enumerate(tensors)
    ]
    subgraphs = [[described[at] for at in each] for each in _positions(len(tensors))]
    return model_holding([{"_": "SubGraphT", "tensors": s, "operators": []} for s in subgraphs])


def little_endian(content: messages.TfliteContent) -> bytes:
    """A buffer that came over the wire, as a file would hold it."""
    width = content["width"]
    return (
        np.frombuffer(content["words"], f">u{width}").astype(f"<u{width}").tobytes()
        + content["text"]
    )


def _like(tensors: Sequence[Tensor], buffers: Sequence[bytes]) -> list[Tensor]:
    if len(buffers) != len(tensors):
        raise MalformedError(f"the model has {len(buffers)} buffers, not {len(tensors)}")
    shaped = map(buffer_of, tensors)
    return [checked_tensor(t.dtype, t.shape, data) for t, data in zip(shaped, buffers, strict=True)]
