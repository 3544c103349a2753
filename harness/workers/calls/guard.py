"""Runs a search in a child process, since a wrong guess at a call may crash or hang TensorFlow."""

from __future__ import annotations

import ctypes
import multiprocessing
import resource
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_MOST_CRASHES = 6
_CPU_SECONDS_FOR_AN_ATTEMPT = 4
_ROOM_TO_GROW = 1 << 29
_M_PERTURB = -6
_LIBC = ctypes.CDLL(None)
_forking = multiprocessing.get_context("fork")
_attempts_made = _forking.RawValue("i")
_fatal: set[int] = set()


def guarded(search: Callable[[], T], cpu_seconds: int = 20) -> T | None:
    """After a crash the search starts over, and the attempt that crashed is taken as refused."""
    _fatal.clear()
    while len(_fatal) <= _MOST_CRASHES:
        _attempts_made.value = 0
        receiving, sending = _forking.Pipe(duplex=False)
        child = _forking.Process(target=_run, args=[search, cpu_seconds, sending])
        with receiving, sending:
            child.start()
            sending.close()
            try:
                found: T = receiving.recv()
                return found
            except EOFError:
                child.join()
                if child.exitcode == 1:
                    raise RuntimeError("the search for calls has a bug, shown above") from None
                if child.exitcode == -signal.SIGKILL:
                    break
            finally:
                child.kill()
                child.join()
        if _attempts_made.value in _fatal:
            break
        _fatal.add(_attempts_made.value)
    return None


def _run(search: Callable[[], object], cpu_seconds: int, sending: Connection) -> None:
    # A guess at a size may ask for all the machine's memory.
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    limit = data_pages * resource.getpagesize() + _ROOM_TO_GROW
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # One attempt may damage the heap so that something else never ends.
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
    sending.send(search())


def attempt(action: Callable[[], T]) -> T | str:
    """What it gives, or else its error's message."""
    _attempts_made.value += 1
    if _attempts_made.value in _fatal:
        return "crash"
    # New memory is filled differently each time, so a result that reads it does not repeat.
    _LIBC.mallopt(_M_PERTURB, 1 + _attempts_made.value % 251)
    signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_FOR_AN_ATTEMPT)
    try:
        return action()
    except Exception as error:
        return str(error)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
