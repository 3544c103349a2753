"""Fits a file's arrays to a signature's inputs, and deals its rows into batches."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import BadInputError
from harness.models.verifying.signatures import Input, Signature
from harness.values.arrays import as_tensor
from harness.values.dtypes import BY_ENUM, STRING, DType
from harness.values.tensor import Tensor

Array = NDArray[Any]
Arrays = Mapping[str, Array]
ROWS_AT_A_TIME = 256


class NoInputError(Exception):
    """No value can be made for an input, or those that were given do not fit."""


@dataclass(frozen=True)
class Batch:
    tensors: Mapping[str, Tensor]
    """By the names of inputs."""
    place: str = ""
    """Where in the file it is, such as `rows 1 to 256`, unless it is all of it."""
    rows: int = 1


class Source(ABC):
    """A file of inputs. It is read anew for each signature, so that memory need not hold it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.remarks: dict[str, None] = {}

    @abstractmethod
    def batches(self, signature: Signature) -> Iterator[Batch]:
        """Raises NoInputError if it does not fit this signature."""

    def meant_for(self, signatures: Sequence[Signature]) -> Sequence[Signature]:
        """Those to which it is to be fitted."""
        return signatures

    def check_all_used(self, signatures: Sequence[Signature]) -> None:  # noqa: B027
        """Once it has been fitted to each."""


@dataclass(frozen=True)
class Given:
    source: Source
    signature: Signature

    def __iter__(self) -> Iterator[Batch]:
        return self.source.batches(self.signature)


def given_inputs(signatures: Sequence[Signature], source: Source) -> dict[Signature, Given]:
    """For those that it fits. All of it is read now, so that a bad row costs no build."""
    given, misfits = {}, []
    for signature in source.meant_for(signatures):
        try:
            if sum(1 for batch in source.batches(signature) if batch.tensors):
                given[signature] = Given(source, signature)
        except NoInputError as error:
            misfits.append(f"{source.name} does not fit {signature.name}: {error}")
    if misfits and not given:
        raise BadInputError(misfits[0])
    source.check_all_used(signatures)
    if not given:
        raise BadInputError(f"{source.name} has no values for any signature that is to run")
    return given


def only_input(signature: Signature) -> str:
    if len(signature.inputs) != 1:
        wanted = wanted_in_words(signature.inputs) or "none"
        raise NoInputError(f"its values have no names, and the inputs are: {wanted}")
    return next(iter(signature.inputs))


def rows_at_a_time(signature: Signature) -> int:
    """A whole number of the model's batches."""
    size = _batch_size(signature.inputs.values()) or 1
    return max(1, ROWS_AT_A_TIME // size) * size


def in_batches(
    arrays: Arrays, signature: Signature, first_row: int | None = None
) -> Iterator[Batch]:
    """Rows beyond the model's batch come in turn. A last batch is filled up from the first rows.

    Without `first_row` the arrays are tensors, and stay whole unless the model has a fixed batch.
    """
    inputs = {name: signature.inputs[name] for name in arrays}
    arrays = {name: _with_last_axis(array, inputs[name]) for name, array in arrays.items()}
    counts = {len(array) if array.ndim else 0 for array in arrays.values()}
    count, fixed = max(counts, default=0), _batch_size(inputs.values())
    is_one_each = any(
        w.shape is not None and arrays[n].ndim == len(w.shape) + 1 for n, w in inputs.items()
    )
    has_rows = is_one_each or first_row is not None or count > (fixed or count)
    if not (count and has_rows) or len(counts) > 1 or any(each.part for each in inputs.values()):
        yield Batch({name: fitted(array, inputs[name], name) for name, array in arrays.items()})
        return
    size = 1 if is_one_each else fixed or ROWS_AT_A_TIME
    for start in range(0, count, size):
        end, before = min(count, start + size), first_row or 0
        rows = start if is_one_each else np.arange(start, start + size if fixed else end) % count
        tensors = {n: fitted(np.asarray(a[rows], a.dtype), inputs[n], n) for n, a in arrays.items()}
        place = (
            f"rows {before + start + 1} to {before + end}"
            if end - start > 1
            else f"row {before + end}"
        )
        yield Batch(tensors, place, end - start)


def fitted(array: Array, wanted: Input, name: str) -> Tensor:
    dtype = dtype_of(wanted)
    check_shape(array.shape, wanted, name)
    kinds = {"string": "SUO", "float": "biufc" if dtype.parts > 1 else "biuf"}.get(
        dtype.kind, "biu"
    )
    has_text = array.dtype.kind != "O" or all(isinstance(each, str | bytes) for each in array.flat)
    if array.dtype.kind not in kinds or not has_text:
        held = "text" if array.dtype.kind in "SUO" and has_text else array.dtype
        raise NoInputError(f"for {name}, its dtype is {held}, not {dtype}")
    try:
        return as_tensor(array, dtype)
    except ValueError as error:
        raise NoInputError(f"for {name}, {error}") from error


def check_shape(shape: Sequence[int], wanted: Input, name: str) -> None:
    right = shape if wanted.shape is None else wanted.shape
    if len(right) != len(shape) or any(n not in (-1, m) for n, m in zip(right, shape, strict=True)):
        raise NoInputError(f"for {name}, its shape is {list(shape)}, not {list(right)}")


def as_rows(values: Array, wanted: Input, name: str) -> Array:
    """From a matrix with a row's values side by side, to the shape that the input has."""
    shape = wanted.shape
    if shape is None or len(shape) < 2:
        return values[:, 0] if values.shape[1] == 1 else values
    try:
        return values.reshape([len(values), *shape[1:]])
    except ValueError as error:
        described = wanted_in_words({name: wanted})
        raise NoInputError(f"a row has {values.shape[1]} values for {described}") from error


def dtype_of(wanted: Input) -> DType:
    if wanted.dtype not in BY_ENUM:
        raise NoInputError("it is a resource, a variant or of an unknown dtype")
    return BY_ENUM[wanted.dtype]


def is_text(wanted: Input) -> bool:
    return wanted.dtype == STRING.enum


def wanted_in_words(inputs: Mapping[str, Input]) -> str:
    def described(name: str, wanted: Input) -> str:
        sizes = ", ".join(str(size) if size >= 0 else "?" for size in wanted.shape or ())
        shape = " of any shape" if wanted.shape is None else f"[{sizes}]"
        return f"{name}: {BY_ENUM.get(wanted.dtype, 'a dtype that cannot be given')}{shape}"

    return "; ".join(described(*each) for each in inputs.items())


def _batch_size(inputs: Iterable[Input]) -> int | None:
    return min((each.shape[0] for each in inputs if each.shape and each.shape[0] > 0), default=None)


def _with_last_axis(array: Array, wanted: Input) -> Array:
    """One value to a row may come without its brackets."""
    shape = wanted.shape or ()
    return array[..., None] if len(shape) == array.ndim + 1 > 1 and shape[-1] == 1 else array
