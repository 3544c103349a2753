"""For users' models, which can be larger than a frame: files that outlast a request, and results
that the host takes piece by piece."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework import dtypes

from .arrays import from_array
from .frames import Message
from .registry import operation

_held: list[tuple[Any, Any]] = []


@functools.cache
def folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="staged-"))


def remove_folder() -> None:
    if folder.cache_info().currsize:
        shutil.rmtree(folder(), ignore_errors=True)


def hold(arrays: list[Any], types: list[Any]) -> Message:
    kinds = [object if dtype == dtypes.string else None for dtype in types]
    shaped = list(map(np.asarray, arrays, kinds))
    _held[:] = zip((array.reshape(-1) for array in shaped), types)
    described = zip(shaped, types)
    return {"held": [{"dtype": t.as_datatype_enum, "shape": a.shape} for a, t in described]}


def _place(request: Message) -> Path:
    path = folder() / os.fsdecode(request["name"])
    path.parent.mkdir(parents=True, exist_ok=True)
    if not request.get("append"):
        path.unlink(missing_ok=True)  # It may be a link to the user's own file.
    return path


@operation
def staging_folder(_request: Message) -> Message:
    return {"folder": os.fsencode(folder())}


@operation
def clear_staged(_request: Message) -> Message:
    remove_folder()
    folder.cache_clear()
    return {}


@operation
def stage_file(request: Message) -> Message:
    with _place(request).open("ab") as file:
        file.write(request["content"])
    return {}


@operation
def stage_link(request: Message) -> Message:
    _place(request).symlink_to(os.fsdecode(request["target"]))
    return {}


@operation
def take_held(request: Message) -> Message:
    """Each piece is a held tensor's position, a first element and a count."""
    pieces = ((_held[at], start, count) for at, start, count in request["pieces"])
    return {"tensors": [from_array(a[s : s + n], dtype) for (a, dtype), s, n in pieces]}


@operation
def hold_tflite_words(request: Message) -> Message:
    """Each part is a buffer's number, a range of its bytes and the width of the words there."""
    model = flatbuffer_utils.read_model(str(folder() / "model.tflite"))
    arrays = [
        np.frombuffer(bytes(model.buffers[number].data[start:end]), f"u{width}")
        for number, start, end, width in request["parts"]
    ]
    return hold(arrays, [dtypes.as_dtype(array.dtype.name) for array in arrays])
