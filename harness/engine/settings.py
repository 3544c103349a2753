"""What a run is asked to test, and how hard."""

from dataclasses import dataclass

from harness.environments.patches import Patch
from harness.environments.wheels import NEWEST
from harness.protocol.connection import DEFAULT_TIMEOUT


@dataclass(frozen=True, kw_only=True)
class Settings:
    tf_version: str = NEWEST
    runner: str = "auto"
    patches: tuple[Patch, ...] = ()
    subject: str | None = None
    """The URL of the user's own `full` endpoint."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds that a worker may take over one request."""


@dataclass(frozen=True)
class Profile:
    name: str
    generated: int
    """Cases that Hypothesis draws for each cell, after its explicit examples."""


PROFILES = {profile.name: profile for profile in (Profile("quick", 4), Profile("nightly", 60))}
