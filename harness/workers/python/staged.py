"""For users' models, which can be larger than a frame: files that outlast a request, and results
that the host takes piece by piece."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework import dtypes

from ...protocol.messages import (
    ClearStaged,
    Confine,
    Confinement,
    Done,
    HeldTensors,
    HoldTfliteWords,
    StageFile,
    TakeHeld,
    Tensors,
)
from .arrays import from_array
from .registry import operation

_held: list[tuple[Any, Any]] = []


@functools.cache
def _folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="staged-"))


@contextlib.contextmanager
def among_staged_files() -> Iterator[None]:
    """So that a file has the same path in every worker."""
    request_folder = os.getcwd()
    os.chdir(_folder())
    try:
        yield
    finally:
        os.chdir(request_folder)


def hold(arrays: list[Any], types: list[Any]) -> HeldTensors:
    kinds = [object if dtype == dtypes.string else None for dtype in types]
    shaped = list(map(np.asarray, arrays, kinds))
    _held[:] = zip((array.reshape(-1) for array in shaped), types)
    described = zip(shaped, types)
    return HeldTensors([{"dtype": t.as_datatype_enum, "shape": a.shape} for a, t in described])


@operation
def confine(_request: Confine) -> Confinement:
    from landlockpy import AccessFS, RestrictFlag

    from .confinement import means, rules_for

    scratch = tempfile.gettempdir()
    if rules := rules_for(filter(os.path.isabs, sys.path), scratch):
        # To remove the folder at the end. The right is only to those that are empty.
        rules.allow_path(os.path.dirname(scratch), AccessFS.REMOVE_DIR)
        # Older kernels bind only the threads that start later, as all of a session's do.
        rules.restrict(RestrictFlag.TSYNC)
    return Confinement(means())


@operation
def clear_staged(_request: ClearStaged) -> Done:
    shutil.rmtree(_folder())
    _folder().mkdir()
    return Done()


@operation
def stage_file(request: StageFile) -> Done:
    path = _folder() / os.fsdecode(request.name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab" if request.append else "wb") as file:
        file.write(request.content)
    return Done()


@operation
def take_held(request: TakeHeld) -> Tensors:
    pieces = ((_held[at], start, count) for at, start, count in request.pieces)
    return Tensors([from_array(a[s : s + n], dtype) for (a, dtype), s, n in pieces])


@operation
def hold_tflite_words(request: HoldTfliteWords) -> HeldTensors:
    with among_staged_files():
        model = flatbuffer_utils.read_model("model.tflite")
    arrays = [
        np.frombuffer(bytes(model.buffers[number].data[start:end]), f"u{width}")
        for number, start, end, width in request.parts
    ]
    return hold(arrays, [dtypes.as_dtype(array.dtype.name) for array in arrays])
