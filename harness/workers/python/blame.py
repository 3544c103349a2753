"""Tells TensorFlow's refusal from a fault in our own code."""

from __future__ import annotations

import errno
import traceback
from collections.abc import Iterator

from ...protocol.frames import Message
from .registry import NativeRefusalError
from .stand_ins import StandInError, is_tensorflows_type

_UNDER_TEST = ("tensorflow.", "google.protobuf.")


def reply_to(error: BaseException) -> Message:
    if isinstance(error, NativeRefusalError) and error.__cause__:
        error = error.__cause__
    elif any(map(_is_ours, _with_causes(error))):
        lines = traceback.format_exception(type(error), error, error.__traceback__)
        in_stand_in = any(isinstance(each, StandInError) for each in _with_causes(error))
        return {"broken": "".join(lines), "in_stand_in": in_stand_in}
    return {"refused": f"{type(error).__name__}: {error}"}


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """TensorFlow may have caught one of ours, and raised its own."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _is_ours(error: BaseException) -> bool:
    is_disk_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
    if is_disk_full or isinstance(error, (StandInError, MemoryError)):
        return True
    if is_tensorflows_type(error):
        return False
    # Of our code and theirs, whichever was running last.
    modules = [
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    known = [name for name in modules if name.startswith((*_UNDER_TEST, f"{__package__}."))]
    return bool(known) and not known[-1].startswith(_UNDER_TEST)
