"""What all the processes of a run must agree on. The controller decides, and sends it along."""

import os
import pickle
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import pytest

from harness.cache.store import Cache
from harness.cpp.trees import NAMED_TREES
from harness.patches.diffs import Patch
from harness.plugin.options import REQUESTED
from harness.settings import Selection, Settings, seed_from

T = TypeVar("T", Settings, Selection)

STORED_FAILURES = "failures"


@dataclass(frozen=True)
class Plan:
    settings: Settings
    selection: Selection
    seed: int
    stored_failures: frozenset[str]

    @classmethod
    def of(cls, config: pytest.Config) -> "Plan":
        if hasattr(config, "workerinput"):
            sent: Plan = pickle.loads(config.workerinput["xarch"])
            return sent
        settings, selection = config.stash.get(REQUESTED, (Settings(), Selection()))
        settings = _filled_in(settings, _settings_given(config))
        selection = _filled_in(
            selection,
            {
                "only_reached": config.option.xarch_reached,
                "on_controls": config.option.xarch_controls,
                "shard": config.option.xarch_shard,
            },
        )
        seed = settings.seed
        if seed is None:
            seed = seed_from(config.getoption("hypothesis_seed", None))
        failures = Cache().root / STORED_FAILURES
        stored = (
            os.listdir(failures) if selection.uses_stored_failures and failures.is_dir() else []
        )
        return cls(settings, selection, seed, frozenset(stored))

    def packed(self) -> bytes:
        return pickle.dumps(self)


def path_given(config: pytest.Config, text: str) -> Path:
    return config.invocation_params.dir / os.path.expanduser(text)


def _settings_given(config: pytest.Config) -> dict[str, Any]:
    option = config.option

    def path(text: str | None) -> Path | None:
        return path_given(config, text) if text else None

    patches = (path_given(config, name) for name in option.xarch_patch or ())
    is_path = option.xarch_cc and option.xarch_cc not in NAMED_TREES
    return {
        "tf_version": option.xarch_tf_version,
        "cc": str(path(option.xarch_cc)) if is_path else option.xarch_cc or None,
        "runner": option.xarch_runner,
        "subject": option.xarch_subject,
        "timeout": option.xarch_timeout,
        "patches": tuple(Patch.read(file, option.xarch_patch_partly) for file in patches),
        "coverage": option.xarch_coverage,
        "ops": tuple(option.xarch_op or ()),
        "tests": tuple(map(os.path.normpath, option.xarch_test or ())),
        "places": option.xarch_places,
        "may_use_controls": not option.xarch_no_control,
        "profile": option.xarch_profile,
        "ledger": path(option.xarch_ledger),
        "report_folder": path(option.xarch_report),
    }


def _filled_in(requested: T, options: dict[str, Any]) -> T:
    """Options decide whatever the command that started the session left at its default."""
    open_fields = (f.name for f in fields(requested) if getattr(requested, f.name) == f.default)
    given = {name: options[name] for name in open_fields if options.get(name) is not None}
    return replace(requested, **given)
