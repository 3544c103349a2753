"""A tensor that a model stores, whose value is read in pieces so that memory stays small."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from harness.formats.schema import Proto, Schema
from harness.models.reading.flow import Use
from harness.progress import progress
from harness.values.dtypes import BY_ENUM, BY_NAME, DType
from harness.values.tensor import Tensor

PIECE_BYTES = 1 << 20
_STRINGS_IN_A_PIECE = 1 << 14
_SECONDS_BETWEEN_NEWS = 5
_MOST_USES_LISTED = 5


@dataclass(frozen=True)
class Misstored:
    """How a big-endian writer departed from the format."""

    distortion: str
    finding: str | None
    why: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Stored:
    kind: str
    """const, variable, buffer or warmup."""
    where: str
    name: str
    dtype_name: str
    shape: tuple[int, ...]
    pieces: Callable[[], Iterator[Tensor]] | None
    """Runs of its elements in order. None if they cannot be read."""
    encoding: str | None = None
    placement: str | None = None
    attribute: str | None = None
    """Which part of its node holds it, unless it is a Const's value."""
    proto: Proto = None
    unknown: str | None = None
    """Why nothing can be predicted for it."""
    uses: tuple[Use, ...] = ()
    """Known only for those that are stored as raw bytes."""
    misstored: Misstored | None = None
    """If set, `pieces` has undone it."""
    refusal: str | None = None
    """What amd64 says, if it will not read this one from a big-endian checkpoint."""

    @property
    def dtype(self) -> DType | None:
        return BY_NAME.get(self.dtype_name)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_size(self) -> int:
        return self.size * max(self.dtype.element_size if self.dtype else 0, 1)


@dataclass(frozen=True, kw_only=True)
class Listed:
    """What every command says of a tensor."""

    kind: str
    where: str
    name: str
    attribute: str | None
    dtype: str
    shape: tuple[int, ...]
    encoding: str | None
    sha256: str | None
    used_by: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        part = f" ({self.attribute})" if self.attribute else ""
        return f"{self.name}{part} in {self.where}, {self.dtype}{list(self.shape)}"

    @property
    def title(self) -> str:
        more = " and others" if self.used_by[1:] else ""
        return f"{self.label}, used by {self.used_by[0]}{more}" if self.used_by else self.label


def listed(stored: Stored, digest: str | None) -> Listed:
    return Listed(
        kind=stored.kind,
        where=stored.where,
        name=stored.name,
        attribute=stored.attribute,
        dtype=stored.dtype_name,
        shape=stored.shape,
        encoding=stored.encoding,
        sha256=None if stored.dtype_name == "string" else digest,
        used_by=tuple(dict.fromkeys(use.name for use in stored.uses))[:_MOST_USES_LISTED],
    )


def dtype_name(schema: Schema, number: int) -> str:
    if number in BY_ENUM:
        return BY_ENUM[number].name
    names = schema.new("TensorProto").DESCRIPTOR.fields_by_name["dtype"].enum_type.values_by_number
    return names[number].name.removeprefix("DT_").lower() if number in names else f"dtype {number}"


def elements_in_a_piece(dtype: DType) -> int:
    return PIECE_BYTES // dtype.element_size if dtype.element_size else _STRINGS_IN_A_PIECE


def pieces_of(dtype: DType, data: bytes | memoryview) -> Iterator[Tensor]:
    for start in range(0, len(data), PIECE_BYTES):
        piece = bytes(data[start : start + PIECE_BYTES])
        yield Tensor(dtype, (len(piece) // dtype.element_size,), piece)


def hashed_form(piece: Tensor) -> bytes:
    return piece.data or b"".join(b"%d:%s" % (len(text), text) for text in piece.strings)


def digest(pieces: Iterable[Tensor]) -> str:
    sha256 = hashlib.sha256()
    for piece in pieces:
        sha256.update(hashed_form(piece))
    return sha256.hexdigest()


def with_progress(tensors: list[Stored], doing: str) -> Iterator[Stored]:
    total, done, told = sum(stored.byte_size for stored in tensors), 0, time.monotonic()
    for count, stored in enumerate(tensors):
        if time.monotonic() - told > _SECONDS_BETWEEN_NEWS:
            told, sizes = time.monotonic(), f"{done / 1e6:.0f} of {total / 1e6:.0f} MB"
            progress.info("%s %d of %d tensors, %s", doing, count, len(tensors), sizes)
        yield stored
        done += stored.byte_size


def batches(tensors: Iterable[Stored], most_bytes: int, most: int = 256) -> Iterator[list[Stored]]:
    batch: list[Stored] = []
    size = 0
    for stored in tensors:
        if batch and (size + stored.byte_size > most_bytes or len(batch) == most):
            yield batch
            batch, size = [], 0
        batch.append(stored)
        size += stored.byte_size
    if batch:
        yield batch
