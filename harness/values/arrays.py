"""Tensors from NumPy's arrays, by value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.values.dtypes import STRING, DType
from harness.values.tensor import Tensor


def as_tensor(array: NDArray[Any], dtype: DType) -> Tensor:
    """Raises ValueError if the dtype cannot hold its values. Floats are rounded."""
    if dtype is STRING:
        items = array.ravel().tolist()
        strings = [each.encode() if isinstance(each, str) else each for each in items]
        return Tensor.of_strings(strings, array.shape)
    if dtype.name == "bfloat16":
        upper_halves = (array.astype("<f4").view("<u4") >> 16).astype("<u2")
        return Tensor(dtype, array.shape, upper_halves.tobytes())
    if dtype.kind == "float" and dtype.width == 1:
        raise ValueError(f"NumPy has no {dtype}")
    letters = {"float": "c" if dtype.parts > 1 else "f", "signed": "i", "bool": "b"}
    converted = array.astype(f"<{letters.get(dtype.kind, 'u')}{dtype.element_size}")
    if dtype.kind != "float" and not np.array_equal(converted, array):
        raise ValueError(f"its values are out of range for {dtype}")
    return Tensor(dtype, array.shape, converted.tobytes())
