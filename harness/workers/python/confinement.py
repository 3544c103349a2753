"""Landlock rules that keep a worker from the user's files, other processes and the network."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from landlockpy import AccessFS, LandlockError, Ruleset, Scope, abi_version

# What the loader, QEMU and TensorFlow's thread pools look at.
_SYSTEM = "/usr /lib /lib64 /bin /etc/ld.so.cache /proc /sys /dev/urandom /dev/null".split()
_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE


def rules_for(readable: Iterable[str | Path], scratch: str) -> Ruleset | None:
    """Only `scratch` may be written. None if the kernel has no Landlock."""
    try:
        rules = Ruleset(scoped=Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET)
    except LandlockError:
        return None
    for path in (*_SYSTEM, *readable):
        access = _READ_FILE | AccessFS.READ_DIR if os.path.isdir(path) else _READ_FILE
        with contextlib.suppress(OSError):  # What cannot be opened now needs no rule.
            rules.allow_path(path, access)
    rules.allow_path(scratch, rules.handled_fs)
    return rules


def means() -> str:
    """Each version of Landlock can forbid more."""
    try:
        return f"Landlock {abi_version()}"
    except LandlockError:
        return "none, since the kernel has no Landlock"
