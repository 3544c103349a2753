"""Makes one signal stop a run, wherever it lands and however often it is passed on."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness.signals import stoppable

_SECONDS_TO_FINISH_A_CELL = 30


class Interrupts:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._is_ending = False
        listening = contextlib.ExitStack()
        listening.enter_context(stoppable(self._begin_stopping, _SECONDS_TO_FINISH_A_CELL))
        session.config.add_cleanup(listening.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self) -> None:
        """`tf-crossarch run` holds Ctrl-C back until every process can take it quietly."""
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        self._is_ending = True

    def _begin_stopping(self) -> bool:
        if self._is_ending:
            return False
        self._session.shouldstop = "interrupted"  # In case Python drops the exception.
        if self._session.config.pluginmanager.has_plugin("dsession"):
            _stop_children()  # xdist would let them work on for ten seconds, and then kill them.
        return True


def _stop_children() -> None:
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                os.kill(int(child), signal.SIGTERM)
