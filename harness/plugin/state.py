"""What one pytest process holds for a run: its plan, its workers and its cell runner."""

import contextlib
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import pytest

from harness.display import progress_shown
from harness.engine.cell_runs import CellRunner
from harness.engine.ledger_names import read_ledger
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scenario, Scope
from harness.engine.set_up import set_up
from harness.errors import HarnessError
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.plugin.plan import Plan, path_given
from harness.values.cells import Cell


class State:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.selection_digest = ""
        """Of the cells that were selected before sharding."""
        self.cell_total = 0
        """Of the profile, and of any other scenarios that were collected."""
        afterwards = contextlib.ExitStack()
        config.add_cleanup(afterwards.close)
        # Set-up takes minutes, so its progress must show while pytest is capturing output.
        with _capture_suspended(config):
            terminal = afterwards.enter_context(os.fdopen(os.dup(2), "w", errors="replace"))
        self._display = afterwards.enter_context(progress_shown(terminal, is_shared=True))

    def set_up(self, cells: Sequence[tuple[Scenario, Cell]]) -> None:
        """One of xdist's processes builds, and the others wait for it in silence."""
        one_at_a_time: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if hasattr(self._config, "workerinput") and self._config.getoption("basetemp", None):
            one_at_a_time = filelock.FileLock(
                Path(self._config.option.basetemp).with_name("set-up")
            )
        # The first cell that needs what failed tries again, and reports why.
        with one_at_a_time, contextlib.suppress(HarnessError):
            endpoints = {endpoint for _, cell in cells for endpoint in (cell.writer, cell.reader)}
            set_up(self.pool, sorted(endpoints), cells, self.scope)
        self._display.is_brief = True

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
    def tells_entries(self) -> bool:
        """Whether a cell that enters none of the patched files is known to be unchanged."""
        return self.plan.settings.coverage and self.pool.subjects.apply_patches().acts_when_entered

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
def _capture_suspended(config: pytest.Config) -> Iterator[None]:
    capture = config.pluginmanager.getplugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        yield
