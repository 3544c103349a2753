"""Arrays for the inputs of calls."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Optional

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Outputs = Optional[list[Array]]
"""None if the call is refused."""
MOST_ELEMENTS = 2048


def fractions(shape: Sequence[int], seed: int = 0) -> Array:
    """Between 0 and 1, where most functions are defined. A square is positive definite."""
    values = np.random.RandomState(seed).uniform(0.15, 0.85, math.prod(shape)).reshape(shape)
    if len(shape) >= 2 and shape[-1] == shape[-2] > 2:
        values = (values + np.swapaxes(values, -1, -2)) / 8 + np.eye(shape[-1]) * 0.7
    return np.asarray(values, np.float32)


def converted(array: Array, dtype: Any) -> Array:
    """The nearest values of another dtype that are neither negative there nor all zero."""
    kind = np.dtype(dtype).kind
    if array.dtype == dtype:
        return array
    if array.dtype.names:  # A quantized one.
        array = array.view(array.dtype[0])
    if array.dtype.kind == "O":
        array = np.reshape([len(text) % 100 for text in array.flat], array.shape)
    array = array.real if array.dtype.kind == "c" and kind != "c" else array
    if kind == "O":
        return np.array([str(each).encode() for each in array.flat], object).reshape(array.shape)
    if kind == "b":
        return np.asarray(np.arange(array.size).reshape(array.shape) % 3 != 1)
    if (kind in "iu" or np.dtype(dtype).names) and array.dtype.kind not in "iu":
        array = np.ceil(np.abs(np.nan_to_num(array.astype(float))) * 4) % 100
    if kind == "c":
        array = array * (1 + 0.3j)
    return np.asarray(np.abs(array) if kind == "u" else array).astype(dtype)


def is_blind(array: Array) -> bool:
    """Both halves of 0 and of -1 are alike, so an axis or an index should be neither."""
    return array.dtype.kind == "i" and array.size > 0 and bool(np.isin(array, (0, -1)).all())


def is_worth_running(outputs: Outputs) -> bool:
    return outputs is not None and 0 < sum(each.size for each in outputs) <= 4 * MOST_ELEMENTS


def are_same(first: Outputs, second: Outputs) -> bool:
    def bits(outputs: Outputs) -> list[object]:
        return [a.tolist() if a.dtype.kind == "O" else a.tobytes() for a in outputs or ()]

    return bits(first) == bits(second)


def free_inputs(
    run: Callable[[list[Array]], Outputs], inputs: list[Array], candidates: Sequence[int]
) -> list[int]:
    """Those that may hold other values, as a size, an index or a file may not."""

    def size(outputs: Outputs) -> float:
        if outputs is None or any(map(_has_overflowed, outputs)):
            return math.inf
        return sum(each.size for each in outputs)

    usual = sum(each.size for each in run(inputs) or ())
    return [
        at
        for at in candidates
        if all(
            0 < size(run([*inputs[:at], other, *inputs[at + 1 :]])) <= usual * leeway
            for other, leeway in _stand_ins(inputs[at])
        )
    ]


def _has_overflowed(array: Array) -> bool:
    """What a float out of an integer's range gives is left to the CPU. amd64's is the lowest."""
    is_wide = array.dtype.kind == "i" and array.itemsize >= 4
    return is_wide and bool((array == np.iinfo(array.dtype).min).any())


def _stand_ins(array: Array) -> list[tuple[Array, int]]:
    """With how much each may grow the result. The mild one first, lest a size be made huge."""
    if array.dtype.kind == "O":
        words = [b"word%d" % at for at in range(array.size)]
        return [(np.array(words, object).reshape(array.shape), 8)]
    if array.dtype.kind == "b" or array.dtype.names:
        return [(array, 1)]
    if array.dtype.kind in "iu":
        wide = np.resize(np.arange(200, 90, -1).astype(np.uint8), array.nbytes).view(array.dtype)
        mild = [(np.asarray(array + step, array.dtype), 1) for step in (3, 9)]
        return [*mild, (wide.reshape(array.shape), 8), (np.asarray(~wide.reshape(array.shape)), 8)]
    return [(np.asarray(array * factor, array.dtype), 1) for factor in (1.25, 1.01)]
