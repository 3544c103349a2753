"""TensorProtos as files hold them: `tensor_content` is little-endian."""

import math
from collections.abc import Sequence
from typing import Any

from harness.formats.schema import MalformedError, Proto
from harness.values.dtypes import BY_ENUM, STRING, DType
from harness.values.encodings import values_listed
from harness.values.tensor import Tensor


def shape_fields(shape: Sequence[int]) -> dict[str, Any]:
    return {"dim": [{"size": size} for size in shape]}


def shape_in(shape: Proto) -> tuple[int, ...]:
    return tuple(dim.size for dim in shape.dim)


def tensor_fields(tensor: Tensor, encoding: str | None) -> dict[str, Any]:
    """A TensorProto's fields. With no encoding, only its dtype and shape."""
    dtype = tensor.dtype
    fields: dict[str, Any] = {"dtype": dtype.enum, "tensor_shape": shape_fields(tensor.shape)}
    if encoding == "tensor_content":
        fields["tensor_content"] = tensor.data
    elif encoding is not None:
        fields[dtype.typed_field] = typed_values(tensor)[
            : values_listed(tensor, encoding) * dtype.parts
        ]
    return fields


def typed_values(tensor: Tensor) -> Sequence[Any]:
    dtype = tensor.dtype
    if dtype is STRING:
        return tensor.strings
    if dtype.typed_field == "float8_val":
        return tensor.data
    if dtype.kind == "signed" and dtype.narrow_bits:
        sign = 1 << (dtype.bits - 1)
        return [(word ^ sign) - sign for word in tensor.data]
    as_listed = {"signed": f"<i{dtype.width}", "bool": "?"}.get(dtype.kind, f"<u{dtype.width}")
    return list(tensor.words.view(as_listed).tolist())


def dtype_numbered(enum: int) -> DType:
    if enum not in BY_ENUM:
        raise MalformedError(f"a tensor has the unexpected dtype number {enum}")
    return BY_ENUM[enum]


def encoding_of(proto: Proto) -> str:
    if proto.tensor_content:
        return "tensor_content"
    dtype = dtype_numbered(proto.dtype)
    listed = len(getattr(proto, dtype.typed_field)) // dtype.parts
    if listed == math.prod(shape_in(proto.tensor_shape)):
        return "typed"
    return "short_typed" if listed > 1 else "splat"


def tensor_in(proto: Proto) -> Tensor:
    dtype, shape = dtype_numbered(proto.dtype), shape_in(proto.tensor_shape)
    if proto.tensor_content:
        return checked_tensor(dtype, shape, proto.tensor_content)
    return tensor_from_values(dtype, shape, getattr(proto, dtype.typed_field))


def tensor_from_values(dtype: DType, shape: Sequence[int], values: Sequence[Any]) -> Tensor:
    """The last value listed stands for the rest; with none listed, all are zero."""
    size = math.prod(shape)
    if len(values) % dtype.parts or len(values) > size * dtype.parts:
        raise MalformedError(f"{len(values)} values are listed for a {dtype}{list(shape)} tensor")
    listed = tuple(values) if dtype is STRING else Tensor.of_words(dtype, values).elements
    last = listed[-1:] or (bytes(dtype.element_size),)
    return Tensor.of_elements(dtype, listed + last * (size - len(listed)), shape)


def checked_tensor(dtype: DType, shape: Sequence[int], data: bytes) -> Tensor:
    try:
        return Tensor(dtype, tuple(shape), data)
    except ValueError as error:
        raise MalformedError(str(error)) from error
