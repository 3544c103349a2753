"""Arrays by name, and NumPy's files of them."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from harness.errors import BadInputError
from harness.models.inputs.fitting import (
    Arrays,
    Batch,
    NoInputError,
    Source,
    in_batches,
    only_input,
)
from harness.models.reading.dataflow import node_of
from harness.models.verifying.signatures import Signature

UNNAMED = ""


class NamedArrays(Source):
    """Signatures may share an input's name. An array goes to those that it fits."""

    def __init__(
        self, name: str, arrays: Arrays, has_rows: bool = False, signature: str = ""
    ) -> None:
        super().__init__(name)
        self._arrays, self._has_rows, self._signature = arrays, has_rows, signature
        self._used: set[str] = set()
        self._misfits: dict[str, str] = {}

    def batches(self, signature: Signature) -> Iterator[Batch]:
        if UNNAMED in self._arrays:
            keys = {only_input(signature): UNNAMED}
        else:
            found = ((name, self._key_for(signature, name)) for name in signature.inputs)
            keys = {name: key for name, key in found if key and self._fits(key, signature, name)}
        arrays = {name: self._arrays[key] for name, key in keys.items()}
        yield from in_batches(arrays, signature, 0 if self._has_rows else None)
        self._used.update(keys.values())

    def check_all_used(self, signatures: Sequence[Signature]) -> None:
        if self._signature and self._signature not in (names := [s.name for s in signatures]):
            known = ", ".join(names)
            raise BadInputError(f"{self.name} is for the signature {self._signature}, not {known}")
        if unused := sorted(self._arrays.keys() - self._used):
            known = ", ".join(sorted({name for each in signatures for name in each.inputs}))
            unknown = f"is no input of the model, which has: {known or 'none'}"
            raise BadInputError(f"the array {unused[0]} {self._misfits.get(unused[0], unknown)}")

    def _key_for(self, signature: Signature, name: str) -> str | None:
        tensor = signature.inputs[name].tensor
        keys = f"{signature.name}/{name}", name, tensor, node_of(tensor)
        return next((key for key in keys if key in self._arrays), None)

    def _fits(self, key: str, signature: Signature, name: str) -> bool:
        try:
            next(in_batches({name: self._arrays[key]}, signature, 0 if self._has_rows else None))
        except NoInputError as error:
            self._misfits[key] = f"does not fit {signature.name}: {error}"
            return False
        return True


def read_numpy(path: Path) -> Source:
    """An `.npy` file has rows, and is mapped and not read. With fields, they name the inputs."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            fields = {name: loaded[name] for name in loaded.dtype.names or ()}
            return NamedArrays(str(path), fields or {UNNAMED: loaded}, has_rows=True)
        with loaded:
            return NamedArrays(str(path), {name: np.asarray(loaded[name]) for name in loaded.files})
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadInputError(f"cannot read {path} as NumPy's arrays: {error}") from error
