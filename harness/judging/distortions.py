"""The ways in which bits go wrong. The ledger predicts with these and diagnosis looks for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from harness.values.dtypes import BY_ENUM, as_dtype
from harness.values.encodings import values_listed
from harness.values.tensor import Tensor

_DTYPE, _TENSOR_CONTENT = 1, 4  # The numbers of a TensorProto's fields.


def reversed_in_groups(tensor: Tensor, width: int) -> Tensor:
    """Every `width` bytes reversed. Bytes that fill no group stay as they are."""
    if width < 2:
        return tensor
    whole = len(tensor.data) // width * width
    groups = np.frombuffer(tensor.data[:whole], np.uint8).reshape(-1, width)
    return Tensor(tensor.dtype, tensor.shape, groups[:, ::-1].tobytes() + tensor.data[whole:])


def unswapped(tensor: Tensor) -> Tensor:
    """One swap too few, or one too many."""
    return reversed_in_groups(tensor, tensor.dtype.width)


def halves_exchanged(tensor: Tensor) -> Tensor:
    """A complex element swapped as one word: its real and imaginary parts change places."""
    if tensor.dtype.parts == 1:
        return tensor
    return tensor.with_words(tensor.words.reshape(-1, 2)[:, ::-1].ravel())


def words_exchanged(tensor: Tensor) -> Tensor:
    """A 64-bit integer read or written as two of 32 bits: its high and low halves change places."""
    if tensor.dtype.name not in ("int64", "uint64"):
        return tensor
    return tensor.with_words(tensor.words << np.uint64(32) | tensor.words >> np.uint64(32))


def nan_quieted(tensor: Tensor) -> Tensor:
    """A pass through the CPU's floating-point unit sets each NaN's quiet bit."""
    dtype = tensor.dtype
    if dtype.kind != "float":
        return tensor
    quiet = tensor.words | tensor.words.dtype.type(1 << (dtype.fraction_bits - 1))
    return tensor.with_words(np.where(tensor.nans, quiet, tensor.words))


def equal_values_merged(tensor: Tensor) -> Tensor:
    """The first element for all, if they differ only in the signs of zeros or in their NaNs."""
    if tensor.dtype.kind != "float":
        return tensor
    values = np.where(tensor.magnitudes == 0, 0, tensor.words)
    values[tensor.nans] = tensor.dtype.largest_magnitude + 1
    if len(np.unique(values.reshape(-1, tensor.dtype.parts), axis=0)) != 1:
        return tensor
    return Tensor(tensor.dtype, tensor.shape, tensor.elements[0] * tensor.size)


def unlisted_zeroed(tensor: Tensor) -> Tensor:
    """Zeros where a short typed list should have repeated its last value."""
    listed = values_listed(tensor, "short_typed") * tensor.dtype.element_size
    return Tensor(tensor.dtype, tensor.shape, tensor.data[:listed].ljust(len(tensor.data), b"\0"))


def zeroed(tensor: Tensor) -> Tensor:
    return Tensor(tensor.dtype, tensor.shape, bytes(len(tensor.data)))


def unwritten(tensor: Tensor) -> Tensor:
    """What `lite` puts in an output before its kernel runs."""
    return replace(tensor, data=b"\xa5" * len(tensor.data), seed=None)


def is_unwritten(value: object) -> bool:
    return isinstance(value, Tensor) and bool(value.data) and value == unwritten(value)


def high_half(tensor: Tensor) -> Tensor:
    """An integer read through a pointer to one of half its width."""
    if tensor.dtype.kind != "signed" or not tensor.dtype.swappable:
        return tensor
    return tensor.with_words(tensor.words.view(f"<i{tensor.dtype.width}") >> tensor.dtype.bits // 2)


def plain_integers(tensor: Tensor) -> Tensor:
    """A quantized tensor's bits, under the ordinary integer dtype of the same width."""
    return replace(tensor, dtype=as_dtype(tensor.dtype.name.removeprefix("q")))


def string_offsets_unswapped(buffer: Tensor) -> Tensor:
    """In the bytes of a TFLite string buffer, the count and the offsets before the text."""
    end = 4 * (int.from_bytes(buffer.data[:4], "little") + 2)
    if end > len(buffer.data):  # The count is big-endian already.
        end = 4 * (int.from_bytes(buffer.data[:4], "big") + 2)
    swapped = reversed_in_groups(buffer, 4).data
    return Tensor(buffer.dtype, buffer.shape, swapped[:end] + buffer.data[end:])


def proto_contents_unswapped(protos: Tensor) -> Tensor:
    """In strings that are TensorProtos, the `tensor_content` with which each ends."""

    def swapped(proto: bytes) -> bytes:
        unknown = UnknownFieldSet(Empty.FromString(proto))
        fields = {unknown[at].field_number: unknown[at].data for at in range(len(unknown))}
        content, width = fields.get(_TENSOR_CONTENT, b""), BY_ENUM[fields[_DTYPE]].width
        words = reversed_in_groups(Tensor.of_words("uint8", content), width)
        return proto.removesuffix(content) + words.data

    return replace(protos, strings=tuple(map(swapped, protos.strings)))


DISTORTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    distortion.__name__: distortion
    for distortion in (
        unswapped,
        halves_exchanged,
        words_exchanged,
        nan_quieted,
        equal_values_merged,
        unlisted_zeroed,
        zeroed,
        unwritten,
        high_half,
        plain_integers,
        string_offsets_unswapped,
        proto_contents_unswapped,
    )
}
