"""Shapes, axes and permutations that make sense in one byte order only."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from harness.models.reading.stored import Stored

_MOST_ELEMENTS = 64
# What an input can be at most, in magnitude, with the positions at which ops take one.
_AXES, _SIZES = 255, (1 << 24) - 1
_ROLES = (
    (_AXES, [1], "All Any EuclideanNorm Max Mean Min Prod ReverseV2 Sum"),
    (_AXES, [1], "ConjugateTranspose Transpose"),
    (_AXES, [2], "Roll"),
    (_SIZES, [0], "Conv2DBackpropInput Conv3DBackpropInputV2 Empty Fill TensorListReserve"),
    (_SIZES, [0], "RandomStandardNormal RandomUniform StatelessRandomUniformV2 TruncatedNormal"),
    (_SIZES, [1], "BroadcastTo MirrorPad Pad PadV2 Reshape SparseToDense SplitV Tile"),
    (_SIZES, [1], "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor"),
    (_SIZES, [1, 2], "BatchToSpaceND Slice SpaceToBatchND"),
    (_SIZES, [1, 3], "StridedSlice"),  # Not its ends, which may be the largest integer.
    (_SIZES, [2], "ScatterNd SparseReshape"),
)
_BOUNDS = {(op, at): most for most, places, ops in _ROLES for op in ops.split() for at in places}


@dataclass(frozen=True)
class Clue:
    stored: Stored
    is_big: bool
    text: str


def clues_in(consts: Iterable[Stored]) -> Iterator[Clue]:
    for stored in consts:
        uses = [use for use in stored.uses if (use.op, use.position) in _BOUNDS]
        if not (uses and stored.dtype_name in ("int32", "int64") and stored.size <= _MOST_ELEMENTS):
            continue
        assert stored.pieces and stored.dtype
        data, use = b"".join(piece.data for piece in stored.pieces()), uses[0]
        readings = {
            order: np.frombuffer(data, f"{sign}i{stored.dtype.width}").tolist()
            for order, sign in (("little", "<"), ("big", ">"))
        }
        most = _BOUNDS[use.op, use.position]
        sensible = [order for order in readings if max(map(abs, readings[order])) <= most]
        if len(sensible) == 1:
            [order] = sensible
            said = (
                f"{stored.name} makes sense to {use.name} only {order}-endian, as {readings[order]}"
            )
            yield Clue(stored, order == "big", said)
