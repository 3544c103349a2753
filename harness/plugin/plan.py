"""What all the processes of a run must agree on. The controller decides it and sends it along."""

import os
import random
from typing import TypedDict

import pytest

from harness.environments.cache import INVENTORY, Cache

STORED_FAILURES = "failures"


class Plan(TypedDict):
    seed: int
    stored_failures: list[str]
    cc_is_built: bool


_PLAN = pytest.StashKey[Plan]()


def plan_of(config: pytest.Config) -> Plan:
    if hasattr(config, "workerinput"):
        sent: Plan = config.workerinput["xarch"]
        return sent
    if _PLAN not in config.stash:
        root = Cache().root
        failures = root / STORED_FAILURES
        config.stash[_PLAN] = Plan(
            seed=_seed(config.getoption("hypothesis_seed", None)),
            stored_failures=os.listdir(failures) if os.path.isdir(failures) else [],
            cc_is_built=any(map(os.path.exists, (f / INVENTORY for f in root.glob("cc-s390x-*")))),
        )
    return config.stash[_PLAN]


def _seed(given: str | None) -> int:
    if given is None:
        return random.SystemRandom().randrange(2**32)
    return int(given) if given.isdecimal() else random.Random(given).randrange(2**32)
