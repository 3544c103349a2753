"""The values that the user gives a signature."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import BadInputError
from harness.models.reading.dataflow import node_of
from harness.models.verifying.signatures import Input, Signature
from harness.values.arrays import as_tensor
from harness.values.dtypes import BY_ENUM, DType
from harness.values.tensor import Tensor

Arrays = Mapping[str, NDArray[Any]]


class NoInputError(Exception):
    """No value can be made for an input."""


def read_inputs(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInputError(f"cannot read {path} as an .npz file of arrays: {error}") from error
    if not arrays:
        raise BadInputError(f"{path} holds no arrays")
    return arrays


def _keys(signature: Signature, name: str) -> tuple[str, ...]:
    tensor = signature.inputs[name].tensor
    return f"{signature.name}/{name}", name, tensor, node_of(tensor)


def given_inputs(
    signatures: Sequence[Signature], arrays: Arrays
) -> dict[Signature, dict[str, Tensor]]:
    """Signatures may share an input's name. An array goes to those that it fits."""
    given: dict[Signature, dict[str, Tensor]] = {signature: {} for signature in signatures}
    used: set[str] = set()
    mismatches: dict[str, str] = {}
    for signature in signatures:
        for name, wanted in signature.inputs.items():
            if key := next((key for key in _keys(signature, name) if key in arrays), None):
                try:
                    given[signature][name] = _fitted(arrays[key], wanted)
                    used.add(key)
                except NoInputError as error:
                    mismatches[key] = f"does not fit {name} of {signature.name}: {error}"
    if unused := sorted(arrays.keys() - used):
        names = ", ".join(sorted({name for signature in signatures for name in signature.inputs}))
        reason = mismatches.get(
            unused[0], f"is no input of the model, which has: {names or 'none'}"
        )
        raise BadInputError(f"the array {unused[0]} {reason}")
    return given


def dtype_of(wanted: Input) -> DType:
    if wanted.dtype not in BY_ENUM:
        raise NoInputError("it is a resource, a variant or of an unknown dtype")
    return BY_ENUM[wanted.dtype]


def _fitted(array: NDArray[Any], wanted: Input) -> Tensor:
    dtype, shape = dtype_of(wanted), array.shape if wanted.shape is None else wanted.shape
    sizes = zip(shape, array.shape, strict=False)
    if len(shape) != array.ndim or any(size not in (-1, actual) for size, actual in sizes):
        raise NoInputError(f"its shape is {list(array.shape)}, not {list(shape)}")
    kinds = {"string": "SU", "float": "biufc" if dtype.parts > 1 else "biuf"}.get(dtype.kind, "biu")
    if array.dtype.kind not in kinds:
        raise NoInputError(f"its dtype is {array.dtype}, not {dtype}")
    try:
        return as_tensor(array, dtype)
    except ValueError as error:
        raise NoInputError(str(error)) from error


def wanted_in_words(inputs: Mapping[str, Input]) -> str:
    def described(name: str, wanted: Input) -> str:
        sizes = ", ".join(str(size) if size >= 0 else "?" for size in wanted.shape or ())
        shape = " of any shape" if wanted.shape is None else f"[{sizes}]"
        return f"{name}: {BY_ENUM.get(wanted.dtype, 'a dtype that cannot be given')}{shape}"

    return "; ".join(described(*each) for each in inputs.items())
