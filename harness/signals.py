"""Ctrl-C, SIGTERM and SIGHUP, which all mean: stop, and leave nothing behind."""

import _thread
import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS_TO_CLEAN_UP = 15
_SECONDS_TO_LEAVE_THE_HOOK = 0.05


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(f"interrupted by {signal.Signals(number).name}")
        self.number = number
        self.exit_status = 128 + number


@contextlib.contextmanager
def stoppable(may_stop: Callable[[], bool] = lambda: True, patience: float = 0.1) -> Iterator[None]:
    """A signal raises Stopped, once: passed on to us again, it must not cut the clean-up short.

    Python prints and drops what is raised in a finalizer or in a callback of the collector. Such
    a signal is sent again after `patience` seconds.
    """
    last, is_listening = -math.inf, True

    def stop(number: int) -> None:
        nonlocal last
        if may_stop() and time.monotonic() - last > _SECONDS_TO_CLEAN_UP:
            last = time.monotonic()
            raise Stopped(number)

    def send_again(number: int) -> None:
        nonlocal last
        time.sleep(_SECONDS_TO_LEAVE_THE_HOOK)
        last = -math.inf
        time.sleep(patience)
        if is_listening:
            signal.pthread_kill(main_thread, number)

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, Stopped):
            # Unlike `threading`, this takes no lock that the interrupted code may hold.
            _thread.start_new_thread(send_again, (dropped.exc_value.number,))
        else:
            usual_hook(dropped)

    main_thread = threading.get_ident()
    usual_hook, sys.unraisablehook = sys.unraisablehook, on_dropped
    try:
        with on_stopping(stop):
            yield
    finally:
        is_listening, sys.unraisablehook = False, usual_hook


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
