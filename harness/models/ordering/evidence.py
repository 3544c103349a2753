"""What a raw tensor's values say of the byte order in which they are stored.

A weight is the log of the odds for big-endian, so weights add up, and a negative one says little.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harness.judging.closeness import as_floats
from harness.judging.distortions import unswapped
from harness.models.reading.stored import Stored
from harness.values.tensor import Tensor

CONVINCING = 7.0
"""About a thousand to one."""
OVERWHELMING = 20.0
"""More than any shape or any tensor of integers weighs."""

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
_OF_A_SHAPE, _OF_AN_INTEGER, _MOST_OF_INTEGERS = 12.0, 3.0, 10.0

_WORDS_SAMPLED = 256
# The share of a model's floats, and the mean and spread of log2 of their magnitudes.
_MAGNITUDES = ((0.6, -3, 3), (0.3, 0, 8), (0.08, 0, 20))
_ANY_MAGNITUDE = 0.02
_ROUND_SHARE, _ROUND_DIGITS, _RARITY_OF_ROUND = 0.3, 4, 3000
_TENSORS_OF_ANY_BITS = 0.1


@dataclass(frozen=True)
class Clue:
    stored: Stored
    kind: Literal["shape", "floats", "integers"]
    weight: float
    text: str


def clues_in(raw_tensors: Iterable[Stored]) -> Iterator[Clue]:
    for stored in raw_tensors:
        pieces = stored.pieces() if stored.pieces else ()
        piece = next((each for each in pieces if each.words.any()), None)
        if piece and piece.dtype.swappable:
            yield from filter(None, [_of_a_shape(stored, piece) or _of_values(stored, piece)])


def _of_a_shape(stored: Stored, values: Tensor) -> Clue | None:
    use = next((use for use in stored.uses if (use.op, use.position) in _BOUNDS), None)
    if not (use and stored.dtype_name in ("int32", "int64") and stored.size <= _MOST_ELEMENTS):
        return None
    readings = {"little": _integers(values).tolist(), "big": _integers(unswapped(values)).tolist()}
    most = _BOUNDS[use.op, use.position]
    sensible = [order for order in readings if max(map(abs, readings[order])) <= most]
    if len(sensible) != 1:
        return None
    [order] = sensible
    said = f"{stored.name} makes sense to {use.name} only {order}-endian, as {readings[order]}"
    return Clue(stored, "shape", _OF_A_SHAPE if order == "big" else -_OF_A_SHAPE, said)


def _of_values(stored: Stored, piece: Tensor) -> Clue | None:
    """Each reading is held against the other, and against bits that mean nothing in either."""
    words = piece.words[piece.words != unswapped(piece).words]
    distinct = np.unique(words[:: max(1, len(words) // _WORDS_SAMPLED)])
    if not distinct.size or (piece.dtype.kind != "float" and piece.dtype.width == 2):
        return None
    # Twice, so that there are whole elements of a complex dtype. Half the score is then its own.
    sample = Tensor.of_words(piece.dtype, distinct.repeat(2).tolist())
    is_float = piece.dtype.kind == "float"
    score = _float_scores if is_float else _integer_scores
    little, big = (
        float(np.logaddexp(score(reading).sum() / 2, math.log(_TENSORS_OF_ANY_BITS)))
        for reading in (sample, unswapped(sample))
    )
    weight = big - little
    if not is_float:
        weight = max(-_MOST_OF_INTEGERS, min(weight, _MOST_OF_INTEGERS))
    start = int(np.argmax(piece.words != unswapped(piece).words)) // piece.dtype.parts
    readings = [
        f"[{', '.join(map(reading.value_at, range(start, min(start + 3, piece.size))))}]"
        for reading in (piece, unswapped(piece))
    ]
    order, (right, wrong) = ("big", readings[::-1]) if weight > 0 else ("little", readings)
    said = f"{stored.name} in {stored.where} is {right} if {order}-endian, and {wrong} if not"
    return Clue(stored, "floats" if is_float else "integers", weight, said)


def _integers(tensor: Tensor) -> NDArray[Any]:
    return tensor.words.view(f"<i{tensor.dtype.width}")


def _integer_scores(tensor: Tensor) -> NDArray[Any]:
    is_small = np.abs(_integers(tensor).astype(float)) < 1 << tensor.dtype.bits // 2
    return np.where(is_small, _OF_AN_INTEGER, -_OF_AN_INTEGER)


def _float_scores(tensor: Tensor) -> NDArray[Any]:
    """For each, the log of how much likelier it is in a model than among random bits."""
    dtype = tensor.dtype
    exponents = dtype.exponent_mask >> dtype.fraction_bits
    with np.errstate(all="ignore"):
        values = np.abs(as_floats(tensor))
        logs = np.nan_to_num(np.log2(values), nan=np.inf, posinf=np.inf, neginf=-np.inf)
        in_units = values / 10 ** (np.floor(np.log10(values)) - _ROUND_DIGITS + 1)
        is_decimal = np.abs(in_units - np.round(in_units)) <= in_units / 2**dtype.fraction_bits
    density = sum(
        share * np.exp(-(((logs - mean) / spread) ** 2) / 2) / (spread * math.sqrt(2 * math.pi))
        for share, mean, spread in _MAGNITUDES
    )
    half = 1 << dtype.bits // 2
    # Such as 1.5, infinity, the largest float, and in the wider dtypes 0.07.
    is_round = np.isin(tensor.words % half, (0, half - 1)) | (is_decimal & (dtype.width > 2))
    is_round &= (tensor.magnitudes >= 1 << dtype.fraction_bits) | (tensor.magnitudes == 0)
    roundness = 1 - _ROUND_SHARE + _ROUND_SHARE * is_round * min(half / 2, _RARITY_OF_ROUND)
    return np.asarray(np.log((density * exponents + _ANY_MAGNITUDE) * roundness))
