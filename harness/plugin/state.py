"""What one pytest process holds for a run: its settings, its workers and its cell runner."""

import contextlib
import functools
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.engine.cell_runs import CellRunner
from harness.engine.lab import Lab
from harness.engine.settings import PROFILES, Settings
from harness.environments.cache import progress
from harness.environments.patches import Patch
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.plugin.plan import plan_of


class State:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.profile = PROFILES[config.option.xarch_profile or "quick"]
        self.selection = ""
        """A digest of the cells that were selected before sharding."""
        handler = _PastCapture(config)
        progress.addHandler(handler)
        progress.setLevel(logging.INFO)
        config.add_cleanup(lambda: progress.removeHandler(handler))

    def path(self, given: str) -> Path:
        return self._config.invocation_params.dir / os.path.expanduser(given)

    @functools.cached_property
    def lab(self) -> Lab:
        option = self._config.option
        given = {
            "tf_version": option.xarch_tf_version,
            "runner": option.xarch_runner,
            "subject": option.xarch_subject,
            "timeout": option.xarch_timeout,
            "patches": tuple(Patch.read(self.path(name)) for name in option.xarch_patch or ()),
        }
        lab = Lab(Settings(**{name: value for name, value in given.items() if value is not None}))
        self._config.add_cleanup(lab.close)
        return lab

    @functools.cached_property
    def ledger(self) -> Ledger:
        given = self._config.option.xarch_ledger
        return Ledger.read(self.path(given) if given else STOCK_LEDGER)

    @functools.cached_property
    def runner(self) -> CellRunner:
        seed, use_control = plan_of(self._config)["seed"], not self._config.option.xarch_no_control
        return CellRunner(self.lab, self.ledger, self.profile, seed, use_control)


_STATE = pytest.StashKey[State]()


def state_of(config: pytest.Config) -> State:
    if _STATE not in config.stash:
        config.stash[_STATE] = State(config)
    return config.stash[_STATE]


@contextlib.contextmanager
def capture_suspended(config: pytest.Config) -> Iterator[None]:
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        yield


class _PastCapture(logging.Handler):
    """Set-up takes minutes, so its progress must show while pytest is capturing output."""

    def __init__(self, config: pytest.Config) -> None:
        super().__init__()
        with capture_suspended(config):
            self._terminal = os.dup(2)

    def emit(self, record: logging.LogRecord) -> None:
        os.write(self._terminal, f"tf-crossarch: {record.getMessage()}\n".encode())
