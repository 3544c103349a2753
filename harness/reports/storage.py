"""Versioned JSON files: written whole or not at all, and checked when read."""

import contextlib
import dataclasses
import errno
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

from harness.errors import BadInputError, CouldNotRunError
from harness.signals import signals_held
from harness.values.validation import adapter

T = TypeVar("T")
MAX_FILE_SIZE = 256 << 20


def to_json(document: object, indent: int | None = None) -> str:
    def plain(value: Any) -> dict[str, object]:
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}

    return json.dumps(document, default=plain, indent=indent)


def write_text(path: Path, text: str) -> None:
    write_together({path: text})


def write_together(texts: Mapping[Path, str], outdated: Iterable[Path] = ()) -> None:
    """No file changes until all are written. They are then renamed in order, with signals held."""
    drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in texts}
    try:
        for path, draft in drafts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
            draft.write_text(texts[path], "utf-8", "backslashreplace")
        with signals_held():
            for path, draft in drafts.items():
                draft.replace(path)
            for path in outdated:
                path.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()


def cannot_write(path: Path, error: OSError) -> CouldNotRunError:
    return CouldNotRunError(
        f"cannot write {path}: {error.strerror}. Make room there, or name another place."
    )


def read_document(path: Path, kind: type[T], newest_format: int) -> T:
    noun = kind.__name__.lower()
    try:
        if path.stat().st_size > MAX_FILE_SIZE:
            raise BadInputError(f"{path} is over {MAX_FILE_SIZE >> 20} MiB, the limit for a {noun}")
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise BadInputError(f"cannot read the {noun} {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise BadInputError(
            f"{path} is damaged, or is no {noun}: it is not JSON ({error})"
        ) from error
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise BadInputError(f"{path} is no {noun}: it has no format number")
    if document["format"] > newest_format:
        raise BadInputError(
            f"{path} has the newer format {document['format']}, and this tf-crossarch reads up to "
            f"{newest_format}. Upgrade tf-crossarch."
        )
    try:
        validated: T = adapter(cast(type, kind)).validate_python(document)
    except UnicodeError as error:
        raise BadInputError(f"{path} is damaged: it has a name that is not text") from error
    except ValueError as error:
        first = error.errors()[0]  # type: ignore[attr-defined]
        place = ".".join(map(str, first["loc"]))
        raise BadInputError(
            f"{path} is damaged, or is no {noun}: {place}: {first['msg']}"
        ) from error
    return validated
