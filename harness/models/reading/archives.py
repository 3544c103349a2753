"""Unpacks a `.zip` or `.tar.gz` into a folder of ours: only plain files, and only so many."""

import functools
import lzma
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from harness.errors import BadInputError
from harness.models.reading.file_kinds import ZIP, head_of

MOST_ENTRIES, MOST_BYTES = 10_000, 8 << 30
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)


@dataclass(frozen=True)
class _Entry:
    name: str
    size: int
    is_folder: bool
    is_plain: bool
    open: Callable[[], IO[bytes] | None]


def unpack(archive: Path, folder: Path) -> None:
    try:
        if is_zip(archive):
            with zipfile.ZipFile(archive) as zipped:
                _write([*_checked(archive, _in_zip(zipped))], folder)
        else:
            with tarfile.open(archive, "r|*") as tarred:
                _write(_checked(archive, _in_tar(tarred)), folder)
    # zipfile raises the last two for a password, and for a compression that it lacks.
    except (*_DAMAGE, OSError, RuntimeError, NotImplementedError) as error:
        raise BadInputError(f"cannot unpack {archive}: {error}") from error


def is_zip(file: Path) -> bool:
    return head_of(file).startswith(ZIP)


def names_in_zip(archive: Path) -> list[str]:
    """Raises for one that `unpack` would refuse."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            return [entry.name for entry in _checked(archive, _in_zip(zipped))]
    except _DAMAGE as error:
        raise BadInputError(
            f"the zip archive {archive} is truncated or damaged: {error}"
        ) from error


def _in_zip(zipped: zipfile.ZipFile) -> Iterator[_Entry]:
    for each in zipped.infolist():
        name = each.filename.replace("\\", "/")  # As some of Windows's tools write it.
        is_link = stat.S_ISLNK(each.external_attr >> 16)
        opening = functools.partial(zipped.open, each)
        yield _Entry(name, each.file_size, name.endswith("/"), not is_link, opening)


def _in_tar(tarred: tarfile.TarFile) -> Iterator[_Entry]:
    for each in tarred:
        opening = functools.partial(tarred.extractfile, each)
        yield _Entry(each.name, each.size, each.isdir(), each.isdir() or each.isfile(), opening)


def _checked(archive: Path, entries: Iterable[_Entry]) -> Iterator[_Entry]:
    total = 0
    for count, entry in enumerate(entries, 1):
        path, total = PurePosixPath(entry.name), total + entry.size
        if count > MOST_ENTRIES or total > MOST_BYTES:
            limit = f"{MOST_ENTRIES:,} entries" if count > MOST_ENTRIES else "8 GiB when unpacked"
            raise BadInputError(f"{archive} is past the limit of {limit}. Unpack it yourself.")
        if path.is_absolute() or ".." in path.parts:
            raise BadInputError(f"{archive} has an entry that leads outside it: {entry.name}")
        if not entry.is_plain:
            raise BadInputError(f"{archive} has a link or a special file: {entry.name}")
        if "__MACOSX" not in path.parts and not path.name.startswith("._"):
            yield entry


def _write(entries: Iterable[_Entry], folder: Path) -> None:
    for entry in entries:
        path = folder / entry.name
        (path if entry.is_folder else path.parent).mkdir(parents=True, exist_ok=True)
        if not entry.is_folder and (source := entry.open()):
            with source, path.open("wb") as target:
                shutil.copyfileobj(source, target)
