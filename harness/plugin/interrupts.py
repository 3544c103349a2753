"""Makes one Ctrl-C or SIGTERM stop a run, wherever it lands and however often it is passed on."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness.signals import on_stopping, stop_once


class Interrupts:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._stop = stop_once()
        self._is_ending = False
        listening = contextlib.ExitStack()
        listening.enter_context(on_stopping(self._interrupt))
        session.config.add_cleanup(listening.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        """`tf-crossarch run` holds Ctrl-C back until every process can take it quietly."""
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._is_ending = True

    def _interrupt(self, number: int) -> None:
        if self._is_ending:
            return
        # Python drops an exception in a finalizer or in Hypothesis's collector callback.
        self._session.shouldstop = "interrupted"
        if self._session.config.pluginmanager.has_plugin("dsession"):
            _stop_children()  # xdist would let them work on for ten seconds, and then kill them.
        self._stop(number)


def _stop_children() -> None:
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                os.kill(int(child), signal.SIGTERM)
