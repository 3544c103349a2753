"""Answers requests until the host closes standard input. Reports what it saw; never judges."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from ...protocol.frames import Message, encode_frame, read_frame
from .blame import reply_to
from .patched_modules import use_patched_modules
from .probes import MET_IN_FUNCTIONS, take_probes_met
from .registry import OPERATIONS
from .stand_ins import RAISED, StandInError


def main(settings: Message) -> None:
    # Frames get a descriptor of their own, which TensorFlow's printing cannot reach.
    frames = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(number: int, message: Message) -> None:
        frames.write(encode_frame(number, message))
        frames.flush()

    use_patched_modules(settings["patched_modules"], settings["probes"])
    # What the imports make lives for good, so the collector need never look at it.
    gc.disable()
    version = _SUBJECTS[settings["subject"]]()
    gc.freeze()
    gc.enable()

    # On a user's own host, the temporary folder is shared and no runner clears up after us.
    scratch = tempfile.TemporaryDirectory(prefix="tf-crossarch-")
    os.environ["TMPDIR"] = tempfile.tempdir = scratch.name
    with scratch, contextlib.suppress(EOFError, BrokenPipeError):
        send(0, _hello(settings["subject"], version))
        MET_IN_FUNCTIONS.clear()  # No cell has judged what ran so far.
        while True:
            number, request = read_frame(sys.stdin.buffer.read)
            reply, ran = _answer(request), take_probes_met()
            send(number, {**reply, "ran": ran} if ran else reply)
    os._exit(0)  # TensorFlow's own teardown takes seconds under emulation.


def _import_full() -> str:
    import tensorflow as tf

    from . import (  # noqa: F401
        compressed,
        editing,
        full_runtime,
        graph_files,
        proto_files,
        reproducers,
        saving,
        staged_sessions,
        tflite,
        tflite_runs,
    )

    return str(tf.__version__)


def _import_py() -> str:
    from .native_modules import standing_in_for_native_modules

    with standing_in_for_native_modules() as version:
        from . import editing, graph_files, py_runtime, reproducers, saving, tflite  # noqa: F401
    return version


_SUBJECTS: dict[str, Callable[[], str]] = {"full": _import_full, "py": _import_py}


def _hello(subject: str, version: str) -> Message:
    return {
        "subject": subject,
        "tensorflow": version,
        "machine": os.uname().machine,
        "probe": bytes(ctypes.c_uint32(0x01020304)),
        "operations": sorted(OPERATIONS),
    }


def _answer(message: Message) -> Message:
    from ...protocol.messages import REQUESTS  # It needs a package that comes with TensorFlow.

    RAISED.clear()
    try:
        # A fresh folder each time, so that no stale file can stand in for a write.
        with tempfile.TemporaryDirectory(prefix="request-") as folder:
            os.chdir(folder)
            given = message.get("files", {})
            for name, content in given.items():
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(content)
            kind = message.pop("operation")
            reply = OPERATIONS[kind](REQUESTS[kind](**message))
            made = (p for p in Path().rglob("*") if p.is_file() and str(p) not in given)
            answer = {**vars(reply), "files": {str(path): path.read_bytes() for path in made}}
    except (Exception, StandInError) as error:
        answer = reply_to(error)
    finally:
        os.chdir("/")
    return reply_to(RAISED[0]) if RAISED else answer
