"""A tensor as exact bits. Two are equal only if dtype, shape and every bit are."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.values.dtypes import STRING, DType, as_dtype

TELLING_SEED = 0
_TELLING_BYTES = bytes(range(1, 252))  # A prime period lines up with no width or block size.


@dataclass(frozen=True, repr=False)
class Tensor:
    dtype: DType
    shape: tuple[int, ...]
    data: bytes = b""
    """The words in C order, each least significant byte first, whatever the CPU."""
    strings: tuple[bytes, ...] = ()
    seed: int | None = field(default=None, compare=False)
    """Set if `Tensor.seeded` gives this tensor, which then needs no room in a replay file."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", as_dtype(self.dtype))
        object.__setattr__(self, "shape", tuple(self.shape))
        wanted = (
            (0, self.size) if self.dtype is STRING else (self.size * self.dtype.element_size, 0)
        )
        if (len(self.data), len(self.strings)) != wanted or min(self.shape, default=0) < 0:
            held = f"{len(self.strings)} strings" if self.strings else f"{len(self.data)} bytes"
            raise ValueError(
                f"{held} do not make a {self.dtype} tensor of shape {list(self.shape)}"
            )

    @classmethod
    def of_words(
        cls, dtype: DType | str, words: Iterable[int], shape: Sequence[int] | None = None
    ) -> "Tensor":
        """From bit patterns, two to a complex element. A negative one is in two's complement."""
        dtype = as_dtype(dtype)
        array = np.array([word % (1 << dtype.bits) for word in words], f"<u{dtype.width}")
        shape = [len(array) // dtype.parts] if shape is None else shape
        return cls(dtype, tuple(shape), array.tobytes())

    @classmethod
    def of_strings(cls, strings: Sequence[bytes], shape: Sequence[int] | None = None) -> "Tensor":
        return cls(STRING, (len(strings),) if shape is None else tuple(shape), b"", tuple(strings))

    @classmethod
    def of_elements(
        cls, dtype: DType | str, elements: Sequence[bytes], shape: Sequence[int]
    ) -> "Tensor":
        if (dtype := as_dtype(dtype)) is STRING:
            return cls.of_strings(elements, shape)
        return cls(dtype, tuple(shape), b"".join(elements))

    @classmethod
    def seeded(cls, dtype: DType | str, shape: Sequence[int], seed: int) -> "Tensor":
        """Bits that depend on the seed alone. A smaller shape gives the start of the same bits."""
        dtype, size = as_dtype(dtype), math.prod(shape)
        step = dtype.element_size or 5
        if seed == TELLING_SEED:
            stream = (_TELLING_BYTES * (size * step // len(_TELLING_BYTES) + 1))[: size * step]
        else:
            stream = hashlib.shake_128(str(seed).encode()).digest(size * step)
        if dtype is STRING:
            strings = tuple(stream[at : at + step] for at in range(0, len(stream), step))
            return cls(dtype, tuple(shape), b"", strings, seed)
        if dtype.bits < 8:
            stream = (np.frombuffer(stream, np.uint8) % (1 << dtype.bits)).tobytes()
        return cls(dtype, tuple(shape), stream, (), seed)

    @classmethod
    def telling(cls, dtype: DType | str, shape: Sequence[int] = (2,)) -> "Tensor":
        """Bytes 01, 02, 03...: no swap, a wrong width and a wrong offset each look different."""
        return cls.seeded(dtype, shape, TELLING_SEED)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def words(self) -> NDArray[Any]:
        return np.frombuffer(self.data, f"<u{self.dtype.width}")

    @property
    def elements(self) -> tuple[bytes, ...]:
        step = self.dtype.element_size
        if self.dtype is STRING:
            return self.strings
        return tuple(self.data[at : at + step] for at in range(0, len(self.data), step))

    @property
    def is_telling(self) -> bool:
        """Whether every kind of wrong swap would change it: some element has no byte twice."""
        step = self.dtype.element_size
        if not self.dtype.swappable:
            return self.size > 0
        starts = range(0, len(self.data), step)
        return any(len(set(self.data[at : at + step])) == step for at in starts)

    @property
    def magnitudes(self) -> NDArray[Any]:
        """A floating-point tensor's words without their signs."""
        return np.asarray(self.words % self.words.dtype.type(1 << (self.dtype.bits - 1)))

    @property
    def nans(self) -> NDArray[np.bool_]:
        """Which words of a floating-point tensor are NaNs."""
        if self.dtype.nans == "minus zero":
            return np.asarray(self.words == 1 << (self.dtype.bits - 1))
        return np.asarray(self.magnitudes > self.dtype.largest_magnitude)

    def with_words(self, words: NDArray[Any]) -> "Tensor":
        data = words.astype(f"<u{self.dtype.width}").tobytes()
        return self if data == self.data else Tensor(self.dtype, self.shape, data)

    def resized(self, shape: Sequence[int]) -> "Tensor":
        """The same elements in another shape, cut short or continued with telling ones."""
        if self.seed is not None:
            return Tensor.seeded(self.dtype, shape, self.seed)
        size = math.prod(shape)
        filler = Tensor.telling(self.dtype, [size]).elements[self.size :]
        return Tensor.of_elements(self.dtype, self.elements[:size] + filler, shape)

    def __repr__(self) -> str:
        shown = 8
        texts = [self.hex_at(index) for index in range(min(self.size, shown))]
        if self.size > shown:
            texts.append("...")
        return f"{self.dtype}{list(self.shape)} [{', '.join(texts)}]"

    def hex_at(self, index: int) -> str:
        """An element's bits as numbers, most significant digit first."""
        if self.dtype is STRING:
            return (
                self.strings[index][:24].hex() + ("..." if self.strings[index][24:] else "")
                or "(empty)"
            )
        return " ".join(f"0x{word:0{2 * self.dtype.width}x}" for word in self._words_at(index))

    def value_at(self, index: int) -> str:
        """An element as a person would read it."""
        if self.dtype is STRING:
            return repr(self.strings[index][:24])
        parts = [_number(self.dtype, word) for word in self._words_at(index)]
        return parts[0] if len(parts) == 1 else f"({parts[0]}, {parts[1]}j)"

    def _words_at(self, index: int) -> list[int]:
        parts = self.dtype.parts
        return [int(word) for word in self.words[index * parts : (index + 1) * parts]]


def _number(dtype: DType, word: int) -> str:
    negative = word >> (dtype.bits - 1) & 1
    if dtype.kind != "float":
        return str(word - (1 << dtype.bits) if dtype.kind == "signed" and negative else word)
    sign, one = "-" if negative else "", 1 << dtype.fraction_bits
    highest = dtype.exponent_mask // one
    exponent, fraction = (word & dtype.exponent_mask) // one, word % one
    if dtype.nans == "minus zero" and word == 1 << (dtype.bits - 1):
        return "nan"
    if word % (1 << (dtype.bits - 1)) > dtype.largest_magnitude:
        return sign + ("nan" if fraction >= one // 2 else "snan")
    if word % (1 << (dtype.bits - 1)) == dtype.exponent_mask == dtype.largest_magnitude:
        return f"{sign}inf"
    scale = max(exponent, 1) - (dtype.bias or highest // 2) - dtype.fraction_bits
    return f"{sign}{math.ldexp(fraction + one if exponent else fraction, scale):.9g}"
