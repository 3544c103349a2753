"""How hard a run tries."""

from dataclasses import dataclass

from harness.protocol.programs import ALWAYS_BUILT_DTYPES
from harness.values.dtypes import BY_NAME


@dataclass(frozen=True)
class Profile:
    name: str
    generated: int
    """Cases that Hypothesis draws for each cell, after its explicit examples."""
    share_for_programs: float = 0.5
    """Of that number. A program costs as much as dozens of single calls."""
    sweeps_every_op: bool = False
    runs_every_test: bool = False
    """Of TensorFlow's own."""
    dtypes: tuple[str, ...] = ALWAYS_BUILT_DTYPES
    """What a kernel that is compiled for each dtype is built for, besides the commonest."""


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("quick", 4),
        Profile(
            "nightly", 60, 0.1, sweeps_every_op=True, runs_every_test=True, dtypes=tuple(BY_NAME)
        ),
    )
}
