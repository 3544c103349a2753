"""Reads a TensorProto of any size in pieces, and moves its value into its typed field."""

import itertools
from collections.abc import Iterator

import numpy as np
from google.protobuf import empty_pb2, unknown_fields, wrappers_pb2

from harness.formats.schema import MalformedError, Proto
from harness.formats.tensor_protos import typed_values
from harness.models.reading.stored import elements_in_a_piece, pieces_of
from harness.values.dtypes import STRING, DType
from harness.values.tensor import Tensor

# On the wire these fields are their values' little-endian bytes, which spares a Python loop.
_RAW_ON_THE_WIRE = ("float_val", "double_val", "scomplex_val", "dcomplex_val", "float8_val")
_LENGTH_DELIMITED = 2


def elements_listed(proto: Proto, dtype: DType) -> int:
    return len(getattr(proto, dtype.typed_field)) // dtype.parts


def pieces_in(proto: Proto, dtype: DType, size: int) -> Iterator[Tensor]:
    """As TensorFlow reads it: the last value listed stands for the rest, and none for zeros."""
    if content := proto.tensor_content:
        if dtype is STRING:
            yield from _strings_in(content, size)
            return
        if len(content) != size * dtype.element_size:
            raise MalformedError(f"its tensor_content has {len(content)} bytes for {size} elements")
        yield from pieces_of(dtype, content)
        return
    if len(getattr(proto, dtype.typed_field)) % dtype.parts:
        raise MalformedError("it lists half of a complex number")
    count, step = min(size, elements_listed(proto, dtype)), elements_in_a_piece(dtype)
    last = bytes(dtype.element_size)
    for piece in _listed(proto, dtype, count) if count else ():
        last = piece.strings[-1] if dtype is STRING else piece.data[-dtype.element_size :]
        yield piece
    for start in range(count, size, step):
        n = min(step, size - start)
        yield Tensor.of_strings([last] * n) if dtype is STRING else Tensor(dtype, (n,), last * n)


def _listed(proto: Proto, dtype: DType, count: int) -> Iterator[Tensor]:
    if dtype.typed_field in _RAW_ON_THE_WIRE:
        number = proto.DESCRIPTOR.fields_by_name[dtype.typed_field].number
        bare = empty_pb2.Empty.FromString(proto.SerializeToString())
        fields: Proto = unknown_fields.UnknownFieldSet(bare)
        data = next(field.data for field in fields if field.field_number == number)
        del bare, fields
        yield from pieces_of(dtype, memoryview(data)[: count * dtype.element_size])
        return
    values, step = getattr(proto, dtype.typed_field), elements_in_a_piece(dtype)
    for start in range(0, count, step):
        run = values[start : min(count, start + step)]
        if dtype is STRING:
            yield Tensor.of_strings(run)
        else:
            wide = np.array(run, np.uint64 if dtype.name == "uint64" else np.int64)
            yield Tensor(dtype, (len(run),), wide.astype(f"<u{dtype.width}").tobytes())


def _strings_in(content: bytes, size: int) -> Iterator[Tensor]:
    """Every length as a varint, and then every string."""
    lengths, at, length, shift = list[int](), 0, 0, 0
    while len(lengths) < size and at < len(content) and shift < 64:
        length, shift = length | (content[at] & 0x7F) << shift, shift + 7
        if content[at] < 0x80:
            lengths.append(length)
            length = shift = 0
        at += 1
    if len(lengths) != size or at + sum(lengths) != len(content):
        raise MalformedError(f"its tensor_content does not hold {size} strings")
    spans = itertools.pairwise(itertools.accumulate(lengths, initial=at))
    yield Tensor.of_strings([content[start:end] for start, end in spans])


def typed_size(proto: Proto, dtype: DType) -> int:
    """The bytes that the values in `tensor_content` would take in the typed field."""
    content = proto.tensor_content
    if dtype.typed_field in _RAW_ON_THE_WIRE:
        return len(content)
    total = 0
    for piece in pieces_of(dtype, content):
        numbers = piece.words.view(f"<i{dtype.width}") if dtype.kind == "signed" else piece.words
        wide = numbers.astype(np.uint64)
        total += len(wide) + sum(
            int(np.count_nonzero(wide >> np.uint64(n))) for n in range(7, 64, 7)
        )
    return total


def move_to_typed_field(proto: Proto, dtype: DType) -> None:
    content = proto.tensor_content
    proto.ClearField("tensor_content")
    proto.ClearField(dtype.typed_field)  # Whatever it held, `tensor_content` overruled.
    if dtype.typed_field in _RAW_ON_THE_WIRE:
        number = proto.DESCRIPTOR.fields_by_name[dtype.typed_field].number
        tag = wrappers_pb2.UInt32Value(value=number << 3 | _LENGTH_DELIMITED).SerializeToString()
        length = wrappers_pb2.UInt64Value(value=len(content)).SerializeToString()
        proto.MergeFromString(tag[1:] + length[1:] + content)
        return
    for piece in pieces_of(dtype, content):
        getattr(proto, dtype.typed_field).extend(typed_values(piece))
