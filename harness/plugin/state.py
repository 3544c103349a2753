"""What one pytest process holds for a run: its plan, its workers and its cell runner."""

import contextlib
import functools
import logging
import os
from collections.abc import Iterator

import pytest

from harness.engine.cell_runs import CellRunner
from harness.engine.ledger_names import read_ledger
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.plugin.plan import Plan, path_given
from harness.progress import progress


class State:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.selection_digest = ""
        """Of the cells that were selected before sharding."""
        handler = _PastCapture(config)
        progress.addHandler(handler)
        progress.setLevel(logging.INFO)
        config.add_cleanup(lambda: progress.removeHandler(handler))

    @functools.cached_property
    def plan(self) -> Plan:
        return Plan.of(self._config)

    @functools.cached_property
    def pool(self) -> WorkerPool:
        pool = WorkerPool(self.plan.settings)
        self._config.add_cleanup(pool.close)
        return pool

    @property
    def scope(self) -> Scope:
        return Scope(self.pool.subjects, PROFILES[self.plan.settings.profile])

    @functools.cached_property
    def ledger(self) -> Ledger:
        named = [argument.partition("::")[0] for argument in self._config.args]
        tested = [path_given(self._config, name) for name in (*named, ".")]
        return read_ledger(self.plan.settings.ledger or STOCK_LEDGER, tested)

    @functools.cached_property
    def runner(self) -> CellRunner:
        settings, seed = self.plan.settings, self.plan.seed
        use_control = settings.may_use_controls and settings.controls_failures
        return CellRunner(self.pool, self.ledger, self.scope.profile, seed, use_control)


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
