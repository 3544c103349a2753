"""The one table of dtypes, by TensorFlow's Python names."""

import functools
from dataclasses import dataclass
from typing import Literal

Kind = Literal["bool", "signed", "unsigned", "float", "string"]


@dataclass(frozen=True, repr=False)
class DType:
    name: str
    enum: int
    """Its number in `types.proto`."""
    kind: Kind
    width: int
    """Bytes in a word: an element, or one part of a complex one. A swap reverses each word."""
    typed_field: str
    """The repeated field of a TensorProto that holds its values."""
    fraction_bits: int = 0
    parts: int = 1
    narrow_bits: int | None = None
    """For one that fills only the low end of its byte."""
    nans: Literal["ieee", "all ones", "minus zero", "none"] = "ieee"
    """Which bits are a NaN. Only the first kind has infinities."""
    bias: int | None = None
    """Of the exponent, if not the usual."""
    since: str = "2.14"
    """The first release whose tensors can have it."""

    def __repr__(self) -> str:
        return self.name

    @property
    def swappable(self) -> bool:
        return self.width > 1

    @property
    def element_size(self) -> int:
        return self.width * self.parts

    @property
    def bits(self) -> int:
        """How many low bits of a word a value may use."""
        return self.narrow_bits or 8 * self.width

    @property
    def exponent_mask(self) -> int:
        return (1 << (self.bits - 1)) - (1 << self.fraction_bits)

    @property
    def largest_magnitude(self) -> int:
        """The bits of infinity, or of the largest number if there is none. Above lie the NaNs."""
        if self.nans == "ieee":
            return self.exponent_mask
        return (1 << (self.bits - 1)) - (2 if self.nans == "all ones" else 1)


_ALL = (
    DType("float16", 19, "float", 2, "half_val", fraction_bits=10),
    DType("bfloat16", 14, "float", 2, "half_val", fraction_bits=7),
    DType("float32", 1, "float", 4, "float_val", fraction_bits=23),
    DType("float64", 2, "float", 8, "double_val", fraction_bits=52),
    DType("complex64", 8, "float", 4, "scomplex_val", fraction_bits=23, parts=2),
    DType("complex128", 18, "float", 8, "dcomplex_val", fraction_bits=52, parts=2),
    DType("int16", 5, "signed", 2, "int_val"),
    DType("int32", 3, "signed", 4, "int_val"),
    DType("int64", 9, "signed", 8, "int64_val"),
    DType("uint16", 17, "unsigned", 2, "int_val"),
    DType("uint32", 22, "unsigned", 4, "uint32_val"),
    DType("uint64", 23, "unsigned", 8, "uint64_val"),
    DType("qint16", 15, "signed", 2, "int_val"),
    DType("quint16", 16, "unsigned", 2, "int_val"),
    DType("qint32", 13, "signed", 4, "int_val"),
    DType("bool", 10, "bool", 1, "bool_val", narrow_bits=1),
    DType("int8", 6, "signed", 1, "int_val"),
    DType("uint8", 4, "unsigned", 1, "int_val"),
    DType("qint8", 11, "signed", 1, "int_val"),
    DType("quint8", 12, "unsigned", 1, "int_val"),
    DType("string", 7, "string", 0, "string_val"),
    DType("float8_e5m2", 24, "float", 1, "float8_val", fraction_bits=2),
    DType("float8_e4m3fn", 25, "float", 1, "float8_val", fraction_bits=3, nans="all ones"),
)
# XLA has had these for longer.
NIBBLES = (
    DType("int4", 29, "signed", 1, "int_val", narrow_bits=4, since="2.15"),
    DType("uint4", 30, "unsigned", 1, "int_val", narrow_bits=4, since="2.15"),
)
_fnuz = functools.partial(
    DType, kind="float", width=1, typed_field="float8_val", nans="minus zero", since="2.19"
)
LATER_DTYPES = (
    *NIBBLES,
    DType("int2", 31, "signed", 1, "int_val", narrow_bits=2, since="2.20"),
    DType("uint2", 32, "unsigned", 1, "int_val", narrow_bits=2, since="2.20"),
    _fnuz("float8_e4m3fnuz", 26, fraction_bits=3, bias=8),
    _fnuz("float8_e4m3b11fnuz", 27, fraction_bits=3, bias=11),
    _fnuz("float8_e5m2fnuz", 28, fraction_bits=2, bias=16),
    DType(
        "float4_e2m1fn", 33, "float", 1, "float8_val", 1, narrow_bits=4, nans="none", since="2.21"
    ),
)

DTYPES = _ALL
SWAPPABLE = tuple(dtype for dtype in _ALL if dtype.swappable)
UNSWAPPED = tuple(dtype for dtype in _ALL if not dtype.swappable)
BY_NAME = {dtype.name: dtype for dtype in (*_ALL, *LATER_DTYPES)}
BY_ENUM = {dtype.enum: dtype for dtype in BY_NAME.values()}
STRING = BY_NAME["string"]


def as_dtype(dtype: DType | str) -> DType:
    if isinstance(dtype, DType):
        return dtype
    if dtype not in BY_NAME:
        raise ValueError(f"unknown dtype {dtype!r}; there are: {', '.join(BY_NAME)}")
    return BY_NAME[dtype]


def dtypes_named(names: str) -> tuple[DType, ...]:
    return tuple(as_dtype(name) for name in names.split())
