"""From an archive or a Keras file to a model in a temporary folder."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from harness.engine.client import TensorFlowError
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.reading import archives
from harness.models.reading.file_kinds import HDF5, head_of
from harness.models.reading.locating import Location, locate
from harness.models.reading.staged import StagedModel, brief_error
from harness.protocol import messages
from harness.subjects.full import REFERENCE_ENDPOINT

_LARGEST_KERAS_FILE = 900 << 20
_EXPORTED = "Keras's own loading: the SavedModel that `model.export` makes of the file was read"
_REMEDY = "If you trust it, export it yourself with `model.export(FOLDER)`, and name that folder."


@contextlib.contextmanager
def located(pool: WorkerPool, path: Path) -> Iterator[Location]:
    """Whatever had to be unpacked or exported lasts until the end."""
    location = locate(path)
    if not (file := location.packed):
        yield location
        return
    with tempfile.TemporaryDirectory(prefix="tf-crossarch-") as scratch:
        inside = Path(scratch, "model")
        try:
            found = _opened(pool, file, inside)
            notes, gaps = location.passed_over + found.passed_over, location.gaps + found.gaps
            yield replace(found, passed_over=notes, gaps=gaps, origin=file)
        except BadInputError as error:
            raise BadInputError(str(error).replace(str(inside), str(file))) from error


def _opened(pool: WorkerPool, file: Path, folder: Path) -> Location:
    folder.mkdir()
    if name := _keras_name(file):
        return _exported(pool, file, name, folder)
    archives.unpack(file, folder)
    inner = folder
    while (
        len(held := [*inner.glob("[!.]*")]) == 1 and held[0].is_dir() and not held[0].name.isdigit()
    ):
        inner = held[0]
    found = locate(inner)
    if not found.packed:
        return found
    if not (name := _keras_name(found.packed)):
        raise BadInputError(f"{file} holds another archive, {found.packed.name}. Name that one.")
    return replace(_exported(pool, found.packed, name, folder.with_name("keras")), gaps=found.gaps)


def _keras_name(file: Path) -> str | None:
    """Keras goes by the extension."""
    if head_of(file).startswith(HDF5):
        return "model.h5"
    is_keras = archives.is_zip(file) and {"config.json", "metadata.json"} <= {
        *archives.names_in_zip(file)
    }
    return "model.keras" if is_keras else None


def _exported(pool: WorkerPool, file: Path, name: str, folder: Path) -> Location:
    if file.stat().st_size > _LARGEST_KERAS_FILE:
        raise BadInputError(f"{file} is past the limit of 900 MiB for a Keras file. {_REMEDY}")
    staged = StagedModel(pool, REFERENCE_ENDPOINT)
    staged.add_files({name: file})
    staged.send_files()
    try:
        files = staged.client.ask(messages.ExportKeras(name)).files
    except TensorFlowError as error:
        said = brief_error(error).partition(" Full object config")[0]
        raise BadInputError(f"Keras cannot export {file} in safe mode: {said} {_REMEDY}") from error
    for path, content in files.items():
        target = folder / Path(path).relative_to("model")
        if not target.resolve().is_relative_to(folder.resolve()):
            raise BadInputError(f"the export of {file} names a file outside its folder: {path}")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    return replace(locate(folder), passed_over=(_EXPORTED,))
