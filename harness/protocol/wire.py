"""Puts tensors on and off the wire, as integers."""

from collections.abc import Mapping

import numpy as np

from harness.formats.schema import MalformedError
from harness.formats.tensor_protos import checked_tensor, dtype_numbered
from harness.protocol.messages import Tensors, WireTensor
from harness.values.dtypes import STRING, DType
from harness.values.tensor import Tensor


def to_wire(tensor: Tensor) -> WireTensor:
    head: WireTensor = {"dtype": tensor.dtype.enum, "shape": tensor.shape}
    if tensor.dtype is STRING:
        return {**head, "strings": tensor.strings}
    width = tensor.dtype.width
    return {**head, "width": width, "words": tensor.words.astype(f">u{width}").tobytes()}


def from_wire(value: WireTensor, dtype: DType | None = None) -> Tensor:
    dtype = dtype or dtype_numbered(value["dtype"])
    if dtype is STRING:
        return Tensor.of_strings(value["strings"], value["shape"])
    if value["width"] != dtype.width:
        raise MalformedError(f"a {dtype} tensor came with words of {value['width']} bytes")
    words = np.frombuffer(value["words"], f">u{dtype.width}").astype(f"<u{dtype.width}")
    if dtype.narrow_bits and dtype.kind == "signed":
        words %= 1 << dtype.bits  # The rest of the byte may or may not repeat the sign.
    return checked_tensor(dtype, value["shape"], words.tobytes())


def all_to_wire(tensors: Mapping[str, Tensor]) -> dict[str, WireTensor]:
    return {name: to_wire(tensor) for name, tensor in tensors.items()}


def tensors_in_reply(reply: Tensors) -> list[Tensor]:
    return [from_wire(value) for value in reply.tensors]
