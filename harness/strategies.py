"""Hypothesis strategies for bit-exact tensors. `docs/api.md` shows them in use.

They draw bit patterns, never floats, so NaN payloads, signalling NaNs and -0.0 arrive whole.
"""

import functools
import math
from collections.abc import Sequence

from hypothesis import strategies as st

from harness.values.dtypes import DTYPES, STRING, SWAPPABLE, UNSWAPPED, DType, as_dtype
from harness.values.slices import FULL, Extent, Slice
from harness.values.tensor import Tensor

__all__ = [
    "Tensor",
    "dtypes",
    "edge_values",
    "extents",
    "large_tensors",
    "shapes",
    "signalling_nan",
    "slices",
    "strings",
    "swappable_dtypes",
    "tensors",
    "unswapped_dtypes",
    "words",
]

MAX_RANK = 8
# A tstring keeps up to 22 bytes inside itself, and a length of 128 takes a second varint byte.
_EDGE_STRINGS = (b"", b"\0", b"\xff\0\xff", *(bytes(range(size)) for size in (22, 23, 127, 128)))
_MOST_ELEMENTS_DRAWN = 6


def dtypes() -> st.SearchStrategy[DType]:
    return st.sampled_from(DTYPES)


def swappable_dtypes() -> st.SearchStrategy[DType]:
    """The 15 dtypes whose bytes lie in another order on a big-endian CPU."""
    return st.sampled_from(SWAPPABLE)


def unswapped_dtypes() -> st.SearchStrategy[DType]:
    """The dtypes that a swap must leave alone."""
    return st.sampled_from(UNSWAPPED)


@functools.cache
def _edge_words(dtype: DType) -> tuple[int, ...]:
    sign = 1 << (dtype.bits - 1)
    edges = [0, 1, sign - 1, sign, 2 * sign - 1]
    if dtype.kind == "float":
        infinity, quiet = dtype.exponent_mask, 1 << (dtype.fraction_bits - 1)
        payload = 0x0102030405060 % quiet | 1
        nans = [infinity | payload, sign | infinity | quiet | payload]
        edges += [*nans, infinity, infinity - 1, 2 * quiet - 1, 2 * quiet]
    return tuple(edges)


def edge_values(dtype: DType | str) -> Tensor:
    """An odd count of special values: extremes, -0.0, subnormals, both kinds of NaN."""
    dtype = as_dtype(dtype)
    if dtype is STRING:
        return Tensor.of_strings(_EDGE_STRINGS)
    return Tensor.of_words(dtype, _edge_words(dtype) * dtype.parts)


def signalling_nan(dtype: DType | str) -> Tensor:
    """A scalar of a floating-point dtype, with a payload."""
    dtype = as_dtype(dtype)
    return Tensor.of_words(dtype, [dtype.exponent_mask | 1] * dtype.parts, [])


def words(dtype: DType | str) -> st.SearchStrategy[int]:
    """Any bit pattern of one element, or of one part of a complex element."""
    dtype = as_dtype(dtype)
    # Drawn as bytes: Hypothesis favours small integers, whose high bytes are all zero.
    any_bits = st.binary(min_size=dtype.width, max_size=dtype.width).map(
        lambda drawn: int.from_bytes(drawn) % (1 << dtype.bits)
    )
    return any_bits | st.sampled_from(_edge_words(dtype))


def strings() -> st.SearchStrategy[bytes]:
    return st.binary(max_size=40) | st.sampled_from(_EDGE_STRINGS)


@st.composite
def shapes(
    draw: st.DrawFn,
    *,
    min_rank: int = 0,
    max_rank: int = MAX_RANK,
    min_side: int = 0,
    max_size: int = 96,
) -> tuple[int, ...]:
    """Shapes of at most `max_size` elements, scalars and empty ones included."""
    sides: list[int] = []
    for _ in range(draw(st.integers(min_rank, max_rank))):
        room = max(1, max_size // max(1, math.prod(sides)))
        sides.append(draw(st.integers(1, min(room, 7))))
    if sides and min_side == 0 and draw(st.integers(0, 11)) == 11:
        sides[draw(st.integers(0, len(sides) - 1))] = 0
    return tuple(sides)


_ANY_SHAPE = shapes()


@st.composite
def tensors(
    draw: st.DrawFn,
    dtype: DType | str | st.SearchStrategy[DType | str] | None = None,
    shape: Sequence[int] | st.SearchStrategy[tuple[int, ...]] | None = None,
) -> Tensor:
    """Tensors of any bits. The dtype defaults to any swappable one, the shape to `shapes()`."""
    dtype = swappable_dtypes() if dtype is None else dtype
    shape = _ANY_SHAPE if shape is None else shape
    chosen = as_dtype(draw(dtype) if isinstance(dtype, st.SearchStrategy) else dtype)
    sides = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    # A seed fills the tensor, and then a few elements are drawn: one draw each is slow.
    elements = list(Tensor.seeded(chosen, sides, draw(st.integers(0, 2**32))).elements)
    if elements:
        for index, element in draw(_replacements(chosen, len(elements))):
            elements[index] = element
    return Tensor.of_elements(chosen, elements, sides)


@functools.lru_cache(maxsize=4096)  # Hypothesis takes longer to check a strategy than to draw.
def _replacements(dtype: DType, size: int) -> st.SearchStrategy[list[tuple[int, bytes]]]:
    one = st.tuples(st.integers(0, size - 1), _elements(dtype))
    return st.lists(one, max_size=_MOST_ELEMENTS_DRAWN)


@functools.cache
def _elements(dtype: DType) -> st.SearchStrategy[bytes]:
    if dtype is STRING:
        return strings()
    parts = st.tuples(*[words(dtype)] * dtype.parts)
    return parts.map(lambda drawn: Tensor.of_words(dtype, drawn).data)


def large_tensors(
    dtype: DType | str, *, min_bytes: int = 1 << 20, max_bytes: int = 4 << 20
) -> st.SearchStrategy[Tensor]:
    """Vectors of megabytes, expanded from a seed."""
    step = as_dtype(dtype).element_size or 5
    sizes = st.integers(-(-min_bytes // step), max_bytes // step).map(lambda size: [size])
    return st.builds(Tensor.seeded, st.just(dtype), sizes, st.integers(1, 2**32))


def extents(max_value: int = 7) -> st.SearchStrategy[Extent]:
    """A start and a length, or the whole of a dimension."""
    numbers = st.integers(0, max_value)
    return st.tuples(numbers, numbers) | st.just((0, FULL))


def slices(rank: int = MAX_RANK) -> st.SearchStrategy[Slice]:
    """Extents for `rank` dimensions; `harness.values.slices.clamp` fits them to a shape."""
    return st.tuples(*[extents()] * rank)
