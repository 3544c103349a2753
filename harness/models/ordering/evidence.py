"""What a raw tensor's values say of the byte order in which they are stored.

A weight is the log of the odds for big-endian, so weights add up, and a negative one says little.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harness.judging.closeness import as_floats, subnormals
from harness.judging.distortions import unswapped
from harness.models.reading.stored import Stored
from harness.values.dtypes import as_dtype
from harness.values.tensor import Tensor

CONVINCING = 7.0
"""About a thousand to one."""
OVERWHELMING = 20.0
"""More than any shape weighs, or any tensor of integers or float16."""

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
_OF_A_SHAPE, _OF_AN_INTEGER, _MOST_IF_FALLIBLE = 12.0, 3.0, 10.0

_WORDS_SAMPLED = 256
# The floats of one tensor gather around one of these powers of two, each with its likelihood.
_CENTRES = {-16: 0.03, -7: 0.25, -3: 0.3, 1: 0.25, 7: 0.1, 14: 0.05, 22: 0.02}
_NEAR_SHARE, _NEAR_SPREAD = 0.6, 2.5
_WIDER = ((0.3, 8), (0.08, 20))
_ANY_MAGNITUDE = 0.02
# In some tensors many are round numbers, which few bit patterns are.
_ROUND_SHARES = {0.0: 0.5, 0.5: 0.5}
_ROUND_DIGITS, _RARITY_OF_ROUND = 4, 3000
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
    is_float = piece.dtype.kind == "float"
    dtype = as_dtype(f"float{piece.dtype.bits}") if piece.dtype.parts > 1 else piece.dtype
    sample = Tensor(dtype, distinct.shape, distinct.tobytes())
    score = _float_score if is_float else _integer_score
    little, big = (
        float(np.logaddexp(score(reading), math.log(_TENSORS_OF_ANY_BITS)))
        for reading in (sample, unswapped(sample))
    )
    weight = big - little
    # Bit masks look like small integers reversed, and a dead float16 layer like round numbers.
    if not is_float or dtype.name == "float16":
        weight = max(-_MOST_IF_FALLIBLE, min(weight, _MOST_IF_FALLIBLE))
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


def _integer_score(tensor: Tensor) -> float:
    bits, values = tensor.dtype.bits, _integers(tensor)
    is_extreme = np.isin(values, (-(1 << bits - 1), (1 << bits - 1) - 1))
    is_small = np.abs(values.astype(float)) < 1 << bits // 2
    return float(np.where(is_small | is_extreme, _OF_AN_INTEGER, -_OF_AN_INTEGER).sum())


def _float_score(tensor: Tensor) -> float:
    """The log of how much likelier these values are in a model than among random bits."""
    with np.errstate(all="ignore"):
        logs = np.log2(np.abs(as_floats(tensor)))

    def density(centre: float, spread: float) -> NDArray[Any]:
        bell = np.exp(-(((logs - centre) / spread) ** 2) / 2) / (spread * math.sqrt(2 * math.pi))
        exponents = tensor.dtype.exponent_mask >> tensor.dtype.fraction_bits
        return np.asarray(np.nan_to_num(bell) * exponents)

    wide = _ANY_MAGNITUDE + sum(share * density(0, spread) for share, spread in _WIDER)
    by_magnitude = [np.log(wide + _NEAR_SHARE * density(c, _NEAR_SPREAD)).sum() for c in _CENTRES]
    rarity = _is_round(tensor) * min(1 << tensor.dtype.bits // 2 - 1, _RARITY_OF_ROUND)
    by_roundness = [np.log(1 - share + share * rarity).sum() for share in _ROUND_SHARES]
    return _mixed(by_magnitude, _CENTRES.values()) + _mixed(by_roundness, _ROUND_SHARES.values())


def _is_round(tensor: Tensor) -> NDArray[Any]:
    """Such as 1.5, infinity, the largest float, and in the wider dtypes 0.07."""
    dtype, half = tensor.dtype, 1 << tensor.dtype.bits // 2
    with np.errstate(all="ignore"):
        values = np.abs(as_floats(tensor))
        in_units = values / 10 ** (np.floor(np.log10(values)) - _ROUND_DIGITS + 1)
        is_decimal = np.abs(in_units - np.round(in_units)) <= in_units / 2**dtype.fraction_bits
    is_round = np.isin(tensor.words % half, (0, half - 1)) | (is_decimal & (dtype.width > 2))
    return np.asarray(is_round & ~subnormals(tensor))


def _mixed(scores: list[float], likelihoods: Iterable[float]) -> float:
    return float(np.logaddexp.reduce(np.log([*likelihoods]) + scores))
