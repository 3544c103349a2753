"""Ctrl-C and SIGTERM, which both mean: stop, and leave nothing behind."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator

STOPPING = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_CLEAN_UP = 15


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"interrupted by {signal.Signals(number).name}")
        self.exit_status = 128 + number


def stop_once() -> Callable[[int], None]:
    """For `on_stopping`. A signal that is passed on to us again must not cut the clean-up short."""
    last = -math.inf

    def stop(number: int) -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_TO_CLEAN_UP:
            last = time.monotonic()
            raise Stopped(number)

    return stop


@contextlib.contextmanager
def on_stopping(act: Callable[[int], object]) -> Iterator[None]:
    """A signal that we were started deaf to, as a shell's background job is, stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    heard = [n for n in STOPPING if is_main and signal.getsignal(n) is not signal.SIG_IGN]
    usual = {n: signal.signal(n, lambda number, _frame: act(number)) for n in heard}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """For a step that must not be cut in two. A signal takes effect when it is done."""
    came: list[int] = []
    try:
        with on_stopping(came.append):
            yield
    finally:
        for number in came[:1]:
            signal.raise_signal(number)
