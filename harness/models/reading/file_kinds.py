"""Tells what a file is from its first and last bytes."""

from pathlib import Path

from harness.errors import BadInputError
from harness.formats.checkpoints import TABLE_MAGIC
from harness.formats.records import begins_with_a_record

_KERAS_REMEDY = "Export it as a SavedModel with `model.export(FOLDER)`, and name that folder"
_NOT_OURS = {
    b"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    b"\x89HDF\r\n": f"is a Keras HDF5 file. {_KERAS_REMEDY}",
    b"PK\x03\x04": f"is a zip archive, such as a Keras .keras file. {_KERAS_REMEDY}, or unpack it",
    b"\x1f\x8b\x08": "is compressed with gzip. Unpack it first",
    b"\x93NUMPY": "is a NumPy array, not a model",
}


def head_of(file: Path, size: int = 64) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)


def is_table(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - len(TABLE_MAGIC)))
        return stream.read() == TABLE_MAGIC


def check_kind(file: Path) -> Path:
    if not (head := head_of(file)):
        raise BadInputError(f"{file} is empty")
    if begins_with_a_record(head):
        raise BadInputError(f"{file} is a TFRecord file, which holds data or events and no model")
    for start, reason in _NOT_OURS.items():
        if head.startswith(start):
            raise BadInputError(f"{file} {reason}.")
    return file


def check_not_a_pointer(shard: Path) -> Path:
    """A shard may be empty, and its tensors may begin with any bytes."""
    return check_kind(shard) if head_of(shard).startswith(b"version https://") else shard


def check_table(file: Path) -> Path:
    if not is_table(check_kind(file)):
        raise BadInputError(f"{file} is truncated or no checkpoint: it does not end as one does")
    return file
