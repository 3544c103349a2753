"""The ways in which the harness itself gives up. None says anything of TensorFlow."""

import os
import re
from enum import StrEnum


class HarnessError(Exception):
    """The message names the cause and, where there is one, the remedy."""

    exit_code = 3


class BadInputError(HarnessError):
    """An option or a file that the user gave cannot be used."""

    exit_code = 2


class CouldNotRunError(HarnessError):
    """A package, the emulator, the engine or a worker let us down."""


class WorkerLostError(CouldNotRunError):
    """A worker died, hung or broke the protocol. The next request starts a new one."""


class SetupError(CouldNotRunError):
    """An endpoint cannot be built or started, so every cell that needs it would fail alike."""


class DiskFullError(SetupError):
    pass


class StandInReachedError(CouldNotRunError):
    """TensorFlow called native code that the subject lacks, or our stand-in for it failed."""


class Lack(StrEnum):
    """Why a cell is unsupported, where reports count it."""

    BUILD = "does not build"
    HARDWARE = "for other hardware"


class UnsupportedError(CouldNotRunError):
    """The source that a subject is built from lacks the code that was asked for."""

    def __init__(self, message: str, lack: Lack | None = None) -> None:
        super().__init__(message)
        self.lack = lack


def without_home(message: str) -> str:
    """For a message that goes into a report, which is published."""
    home = os.path.expanduser("~").rstrip("/")
    return re.sub(rf"(?<![\w.~]){re.escape(home)}(?=/)", "~", message) if home else message
