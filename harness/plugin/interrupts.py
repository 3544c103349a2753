"""Makes one Ctrl-C stop a run, wherever it lands and however often it is passed on."""

import math
import signal
import threading
import time

import pytest

_SECONDS_OF_ECHO = 1


def stop_on_interrupt(session: pytest.Session) -> None:
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        return
    last = -math.inf

    def interrupt(*_signal_and_frame: object) -> None:
        nonlocal last
        # The terminal signals us and the command that started us, which signals us again.
        if time.monotonic() - last > _SECONDS_OF_ECHO:
            last = time.monotonic()
            # Python drops an exception in a finalizer or in Hypothesis's collector callback.
            session.shouldstop = "interrupted"
            raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    session.config.add_cleanup(_restore)


def _restore() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
