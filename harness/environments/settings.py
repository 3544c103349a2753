"""What a run is asked to test."""

from dataclasses import dataclass

from harness.environments.patches import Patch
from harness.environments.releases import NEWEST
from harness.protocol.connection import DEFAULT_TIMEOUT


@dataclass(frozen=True, kw_only=True)
class Settings:
    tf_version: str = NEWEST
    cc: str | None = None
    """The C++ tree, as `--xarch-cc` names it. If None, it is chosen to fit the patches."""
    runner: str = "auto"
    patches: tuple[Patch, ...] = ()
    coverage: bool = False
    """Whether workers report which of the patches' changed lines they run."""
    places: bool = False
    """Whether they report which branches on byte order they run."""
    ops: tuple[str, ...] = ()
    """To sweep besides the profile's."""
    subject: str | None = None
    """The URL of the user's own `full` endpoint."""
    is_confined: bool = False
    """Whether workers are kept from the user's files, as they are when a user's model is loaded."""
    may_use_controls: bool = True
    """False under --xarch-no-control."""
    timeout: float = DEFAULT_TIMEOUT
    """Seconds that a worker may take over one request."""
