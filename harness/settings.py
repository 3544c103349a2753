"""What a run is asked to test, and which of its cells."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.patches.diffs import Patch
from harness.protocol.connection import DEFAULT_TIMEOUT
from harness.wheels.releases import NEWEST


@dataclass(frozen=True, kw_only=True)
class Settings:
    tf_version: str = NEWEST
    cc: str | None = None
    """The C++ tree, as `--xarch-cc` names it. None is the pinned one."""
    runner: str = "auto"
    patches: tuple[Patch, ...] = ()
    coverage: bool = False
    """Whether workers report which of the patches' changed lines they run."""
    places: bool = False
    """Whether they report which branches on byte order they run."""
    ops: tuple[str, ...] = ()
    """To sweep besides the profile's."""
    tests: tuple[str, ...] = ()
    """TensorFlow's own test files, or folders of them, to run besides the profile's."""
    has_only_quick_tests: bool = False
    """For a job of a night in which other jobs run the rest of this tree's tests."""
    unpatched: Collection[str] = ()
    """Files whose changes are left out of the patches, to learn what they do."""
    subject: str | None = None
    """The URL of the user's own `full` endpoint."""
    is_confined: bool = False
    """Whether workers are kept from the user's files, as they are when a user's model is loaded."""
    may_use_controls: bool = True
    """False under --xarch-no-control."""
    controls_failures: bool = True
    """Whether a failure is run again on the amd64 controls."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds that a worker may take over one request."""
    profile: str = "quick"
    seed: int | None = None
    """None for a fresh one."""
    night_seed: int | None = None
    """For a job of a night: the seed from which its own was made."""
    ledger: Path | None = None
    """None is the stock one."""
    report_folder: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Selection:
    pytest_arguments: Sequence[str] = ()
    """The user's own, such as -k and -n. Their `--xarch-*` options fill in what is left default."""
    id_prefix: str = ""
    only_ids: Collection[str] | None = None
    excluded_ids: Collection[str] = ()
    only_reached: bool = False
    """Leave out the cells that the patches cannot reach."""
    bystanders: Collection[str] = ()
    """Cells that enter none of the patched files. They are left out, if that is enough to tell."""
    on_controls: bool = False
    shard: tuple[int, int] = (1, 1)
    stops_at_failure: bool = False
    uses_stored_failures: bool = True
    """Whether the cases that failed last time run first, and those that fail now are stored."""


def seed_from(text: str | None) -> int:
    """Any text will do, as for Hypothesis. None gives a fresh seed."""
    return int(text) if text and text.isdecimal() else random.Random(text).randrange(2**32)
