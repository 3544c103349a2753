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
from .messages import (
    ClearStaged,
    Done,
    Folder,
    HeldTensors,
    HoldTfliteWords,
    StageFile,
    StageLink,
    StagingFolder,
    TakeHeld,
    Tensors,
)
from .registry import CLEAN_UPS, operation

_held: list[tuple[Any, Any]] = []


@functools.cache
def folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="staged-"))


def remove_folder() -> None:
    if folder.cache_info().currsize:
        shutil.rmtree(folder(), ignore_errors=True)


CLEAN_UPS.append(remove_folder)


def hold(arrays: list[Any], types: list[Any]) -> HeldTensors:
    kinds = [object if dtype == dtypes.string else None for dtype in types]
    shaped = list(map(np.asarray, arrays, kinds))
    _held[:] = zip((array.reshape(-1) for array in shaped), types)
    described = zip(shaped, types)
    return HeldTensors([{"dtype": t.as_datatype_enum, "shape": a.shape} for a, t in described])


def _place(name: bytes, append: bool = False) -> Path:
    path = folder() / os.fsdecode(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not append:
        path.unlink(missing_ok=True)  # It may be a link to the user's own file.
    return path


@operation
def staging_folder(_request: StagingFolder) -> Folder:
    return Folder(os.fsencode(folder()))


@operation
def clear_staged(_request: ClearStaged) -> Done:
    remove_folder()
    folder.cache_clear()
    return Done()


@operation
def stage_file(request: StageFile) -> Done:
    with _place(request.name, request.append).open("ab") as file:
        file.write(request.content)
    return Done()


@operation
def stage_link(request: StageLink) -> Done:
    _place(request.name).symlink_to(os.fsdecode(request.target))
    return Done()


@operation
def take_held(request: TakeHeld) -> Tensors:
    pieces = ((_held[at], start, count) for at, start, count in request.pieces)
    return Tensors([from_array(a[s : s + n], dtype) for (a, dtype), s, n in pieces])


@operation
def hold_tflite_words(request: HoldTfliteWords) -> HeldTensors:
    model = flatbuffer_utils.read_model(str(folder() / "model.tflite"))
    arrays = [
        np.frombuffer(bytes(model.buffers[number].data[start:end]), f"u{width}")
        for number, start, end, width in request.parts
    ]
    return hold(arrays, [dtypes.as_dtype(array.dtype.name) for array in arrays])
