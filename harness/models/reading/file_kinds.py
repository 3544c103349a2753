"""Tells what a file is from its first and last bytes."""

from pathlib import Path

from harness.errors import BadInputError
from harness.formats.checkpoints import TABLE_MAGIC
from harness.formats.records import begins_with_a_record

HDF5, GZIP, ZIP, NUMPY = b"\x89HDF\r\n", b"\x1f\x8b\x08", b"PK\x03\x04", b"\x93NUMPY"
_PACKED = (HDF5, GZIP, ZIP)
_NOT_OURS = {
    b"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`",
    **dict.fromkeys(_PACKED, "is an archive or a Keras file, and no part of a model"),
    NUMPY: "is a NumPy array, not a model",
}


def head_of(file: Path, size: int = 64) -> bytes:
    with file.open("rb") as stream:
        return stream.read(size)


def is_table(file: Path) -> bool:
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - len(TABLE_MAGIC)))
        return stream.read() == TABLE_MAGIC


def is_packed(file: Path) -> bool:
    """Whether it is an archive or a Keras file."""
    head = head_of(file, 262)
    return head.startswith(_PACKED) or (file.suffix == ".tar" and head.endswith(b"ustar"))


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
