"""Between the integers on the wire and the arrays that TensorFlow holds."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from tensorflow.python.framework import dtypes

from ...protocol.messages import WireTensor, Words


def native_bytes(value: Words) -> bytes:
    """The integers in `value`, each stored as this CPU holds one."""
    width = value["width"]
    return np.frombuffer(value["words"], f">u{width}").astype(f"u{width}").tobytes()


def words_from(native: bytes, width: int) -> Words:
    integers = np.frombuffer(native, f"u{width}")
    return {"width": width, "words": integers.astype(f">u{width}").tobytes()}


def to_array(value: WireTensor) -> NDArray[Any]:
    if "strings" in value:
        return np.array(value["strings"], dtype=object).reshape(value["shape"])
    numpy_dtype = dtypes.as_dtype(value["dtype"]).as_numpy_dtype
    return np.frombuffer(native_bytes(value), numpy_dtype).reshape(value["shape"]).copy()


def from_array(array: Any, dtype: Any) -> WireTensor:
    dtype = dtypes.as_dtype(dtype)
    array = np.asarray(array, dtype=object if dtype == dtypes.string else None)
    tensor: WireTensor = {"dtype": dtype.as_datatype_enum, "shape": list(array.shape)}
    if dtype == dtypes.string:
        return {**tensor, "strings": [item or b"" for item in array.flat]}
    parts = 2 if array.dtype.kind == "c" else 1
    return {**tensor, **words_from(array.tobytes(), array.itemsize // parts)}
