"""Makes a copy no more readable than its original."""

import contextlib
import os
import stat
from pathlib import Path

_ACCESS_LIST = "system.posix_acl_access"


def restrict(copy: Path, original: Path, guarded_as: Path) -> None:
    """`guarded_as` is a folder that is as hard to enter as the one that the copy will be in."""
    with contextlib.suppress(OSError):  # Only a member of that group may.
        os.chown(copy, -1, original.stat().st_gid)
    group, allowed = copy.stat().st_gid, _rights(original, copy.stat().st_gid)
    shared = {guarded_as.resolve(), *guarded_as.resolve().parents}
    for folder in set(original.resolve().parents) - shared:
        rights = _rights(folder, group)
        allowed &= ~(0 if rights & stat.S_IXGRP else stat.S_IRWXG)
        allowed &= ~(0 if rights & stat.S_IXOTH else stat.S_IRWXO)
    copy.chmod(copy.stat().st_mode & (allowed | stat.S_IRWXU))


def _rights(path: Path, group: int) -> int:
    """Its mode, with the group's bits being what every member of `group` may do."""
    status = path.stat()
    is_that_groups = status.st_gid == group
    with contextlib.suppress(OSError):  # With such a list, the bits are only an upper limit.
        is_that_groups &= _ACCESS_LIST not in os.listxattr(path)
    mode = stat.S_IMODE(status.st_mode)
    return mode if is_that_groups else mode & ~stat.S_IRWXG | mode & (mode & stat.S_IRWXO) << 3
