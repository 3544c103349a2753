"""Tells the files that we wrote from the user's, which are never replaced or deleted."""

import enum
import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from harness.errors import BadInputError

_HEAD_BYTES = 4096
_FORMAT = rb'\{\s*"format":\s*\d+,\s*'
_SEAL = re.compile(rb"^.*Written by tf-crossarch, checksum (\w+).*\n?", re.MULTILINE)


class Output(enum.Enum):
    """Each kind of file that we write, with how it begins in every release."""

    REPORT = _FORMAT + rb'"complete":\s*(true|false),\s*"seed":'
    TREND = _FORMAT + rb'"points":\s*\[\s*(\]|\{\s*"started":)'
    REPLAY = _FORMAT + rb'"cell":\s*\{\s*"scenario":'
    MARKDOWN = rb"# tf-crossarch: [A-Z]+\b"
    PAGE = rb"(?s)\s*<!doctype html>.*<title>[A-Z]+: tf-crossarch report</title>"
    JUNIT = rb'<testsuites name="tf-crossarch"'
    SCRIPT = rb"(?!)"  # Only its checksum tells.


def sealed(text: str, comment: str) -> str:
    """For a file that people may edit, and so make their own. `comment` has a {} for the words."""
    checksum = _checksum(text.encode("utf-8", "backslashreplace"))
    return f"{text}{comment.format(f'Written by tf-crossarch, checksum {checksum}')}\n"


def is_ours(path: Path, kind: Output) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        content = file.read(-1 if kind in (Output.MARKDOWN, Output.SCRIPT) else _HEAD_BYTES)
    if kind in (Output.MARKDOWN, Output.SCRIPT) and (seal := _SEAL.search(content)):
        return seal[1].decode() == _checksum(content.replace(seal[0], b""))
    # One that was cut off before it could be told apart holds nothing to lose.
    return b'{"format": '.startswith(content) or bool(re.match(kind.value, content))


def require_replaceable(files: Mapping[Path, Output]) -> None:
    for path, kind in files.items():
        if os.path.lexists(path) and not is_ours(path, kind):
            raise BadInputError(
                f"{path} would be replaced, and it is not as tf-crossarch wrote it. Move it, or "
                "name another place."
            )
        require_folder(path.parent)


def require_folder(path: Path) -> None:
    """That it is one, or that nothing is in the way of making it."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise BadInputError(f"cannot write into {path}: {nearest} is not a folder")


def require_empty_folder(folder: Path) -> None:
    require_folder(folder)
    if folder.exists() and any(folder.iterdir()):
        raise BadInputError(f"{folder} is there already; name a new or empty folder")


def write_new_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("xb") as file:  # Minutes may have passed since the check.
            file.write(content)


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
