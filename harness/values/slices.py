"""Slices of a tensor, with NumPy's slicing as the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.values.dtypes import STRING
from harness.values.tensor import Tensor

FULL = -1
Extent = tuple[int, int]
"""A start and a length. The length `FULL` takes the whole dimension."""
Slice = tuple[Extent, ...]


def clamp(extents: Slice, shape: Sequence[int]) -> Slice:
    """The nearest slice that lies inside `shape` and is not empty."""

    def inside(extent: Extent, size: int) -> Extent:
        start, length = extent[0] % size, extent[1]
        return (0, FULL) if length == FULL else (start, min(max(length, 1), size - start))

    return tuple(map(inside, (*extents, *[(0, FULL)] * len(shape)), shape))


def partition(shape: Sequence[int], cuts: Sequence[int]) -> list[Slice]:
    """One piece for each cut that lies inside its dimension, and one for what remains."""
    pieces, rest = [], [(0, FULL)] * len(shape)
    for axis, (size, cut) in enumerate(zip(shape, cuts, strict=True)):
        if 0 < cut < size:
            pieces.append((*rest[:axis], (0, cut), *rest[axis + 1 :]))
            rest[axis] = (cut, size - cut)
    return [*pieces, tuple(rest)]


def spec(shape: Sequence[int], extents: Slice) -> str:
    """As the Save and Restore ops take it: `4 6 0,2:-`."""
    parts = ("-" if length == FULL else f"{start},{length}" for start, length in extents)
    return f"{' '.join(map(str, shape))} {':'.join(parts)}"


def shape_of(shape: Sequence[int], extents: Slice) -> tuple[int, ...]:
    return tuple(size if n == FULL else n for size, (_, n) in zip(shape, extents, strict=True))


def take(tensor: Tensor, extents: Slice) -> Tensor:
    return _tensor_like(tensor, _grid(tensor)[_index(extents)])


def paste(whole: Tensor, extents: Slice, part: Tensor) -> Tensor:
    grid = _grid(whole)
    grid[_index(extents)] = _grid(part)
    return _tensor_like(whole, grid)


def overlap(shape: Sequence[int], first: Slice, second: Slice) -> bool:
    covered = np.zeros(shape, bool)
    covered[_index(first)] = True
    return bool(covered[_index(second)].any())


def _index(extents: Slice) -> tuple[slice, ...]:
    return tuple(slice(None) if n == FULL else slice(start, start + n) for start, n in extents)


def _grid(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype is STRING:
        return np.array(tensor.strings, dtype=object).reshape(tensor.shape)
    return np.frombuffer(tensor.data, f"V{tensor.dtype.element_size}").reshape(tensor.shape).copy()


def _tensor_like(tensor: Tensor, grid: NDArray[Any]) -> Tensor:
    if tensor.dtype is STRING:
        return Tensor.of_strings(list(grid.flat), grid.shape)
    return Tensor(tensor.dtype, grid.shape, grid.tobytes())
