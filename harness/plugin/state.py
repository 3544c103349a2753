"""What one pytest process holds for a run: its settings, its workers and its cell runner."""

import contextlib
import functools
import logging
import os
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import pytest

from harness.engine.cell_runs import CellRunner
from harness.engine.ledger_words import read_ledger
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope
from harness.environments.cache import Cache, progress
from harness.environments.cpp.trees import NAMED_TREES
from harness.environments.patches import Patch
from harness.environments.settings import Settings
from harness.errors import HarnessError
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.subjects.tree_choice import tree_for_ledger

STORED_FAILURES = "failures"


class Plan(TypedDict):
    """What all the processes of a run must agree on. The controller decides and sends it along."""

    seed: int
    stored_failures: list[str]
    still_to_compile: list[str]
    tree: str | None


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
    def pool(self) -> WorkerPool:
        option = self._config.option
        given: dict[str, Any] = {
            "tf_version": option.xarch_tf_version,
            "runner": option.xarch_runner,
            "subject": option.xarch_subject,
            "timeout": option.xarch_timeout,
            "patches": tuple(
                Patch.read(self.path(name), option.xarch_patch_partly)
                for name in option.xarch_patch or ()
            ),
            "coverage": option.xarch_coverage,
            "ops": tuple(option.xarch_op or ()),
            "places": option.xarch_places,
            "may_use_controls": not option.xarch_no_control,
        }
        chosen = {name: value for name, value in given.items() if value is not None}
        pool = WorkerPool(Settings(cc=self._tree_name(), **chosen))
        self._config.add_cleanup(pool.close)
        return pool

    @property
    def scope(self) -> Scope:
        return Scope(self.pool.subjects, self.profile)

    def _tree_name(self) -> str | None:
        option = self._config.option
        if hasattr(self._config, "workerinput") and self.plan["tree"]:
            return self.plan["tree"]
        if given := option.xarch_cc:
            return str(given if given in NAMED_TREES else self.path(given))
        return tree_for_ledger(Cache(), self.ledger) if option.xarch_ledger else None

    @functools.cached_property
    def plan(self) -> Plan:
        if hasattr(self._config, "workerinput"):
            sent: Plan = self._config.workerinput["xarch"]
            return sent
        failures, to_compile, tree = Cache().root / STORED_FAILURES, [], None
        with contextlib.suppress(HarnessError):  # Bad options are refused where they are checked.
            tree = self.pool.subjects.tree().name
            to_compile = [str(endpoint) for endpoint in self.pool.subjects.still_to_compile()]
        return Plan(
            seed=_seed(self._config.getoption("hypothesis_seed", None)),
            stored_failures=os.listdir(failures) if os.path.isdir(failures) else [],
            still_to_compile=to_compile,
            tree=tree,
        )

    @functools.cached_property
    def ledger(self) -> Ledger:
        given = self._config.option.xarch_ledger
        tested = [self.path(argument.partition("::")[0]) for argument in self._config.args]
        return read_ledger(self.path(given) if given else STOCK_LEDGER, [*tested, self.path(".")])

    @functools.cached_property
    def runner(self) -> CellRunner:
        seed, use_control = self.plan["seed"], not self._config.option.xarch_no_control
        return CellRunner(self.pool, self.ledger, self.profile, seed, use_control)


def _seed(given: str | None) -> int:
    if given is None:
        return random.SystemRandom().randrange(2**32)
    return int(given) if given.isdecimal() else random.Random(given).randrange(2**32)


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
