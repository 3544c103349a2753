"""Runs set-up's programs on this machine, and turns their failures into errors with a remedy."""

import contextvars
import errno
import functools
import os
import platform
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

from harness.errors import DiskFullError, SetupError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_LINES_SHOWN = 25
_IN_OUR_IMAGE = "run tf-crossarch in its own image, as docs/setup.md shows"


class CommandError(SetupError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def checked_host() -> str:
    """The compiler, QEMU and the wheel are all amd64 Linux programs."""
    host = f"{platform.system()} on {platform.machine()}"
    if host != "Linux on x86_64":
        raise SetupError(f"this needs Linux on x86_64, and is {host}: use one, or {_IN_OUR_IMAGE}.")
    return host


def says_disk_is_full(output: str) -> bool:
    """Other programs tell of it only in words."""
    return os.strerror(errno.ENOSPC) in output


@functools.cache
def dying_with_us() -> tuple[str, ...]:
    """A prefix that makes a command end when the thread that started it does, even by SIGKILL."""
    setpriv = shutil.which("setpriv")
    return (setpriv, "--pdeathsig", "KILL") if setpriv else ()


def run(
    command: Sequence[str | Path],
    *,
    doing: str,
    remedy: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str:
    """Return the command's standard output. `doing` completes "could not ..."."""
    checked_host()
    if shutil.which(command[0]) is None:
        raise SetupError(
            f"could not {doing}: `{command[0]}` is not installed. Set-up needs git, xz and "
            f"apt. On a host without apt, {_IN_OUR_IMAGE}."
        )
    result = subprocess.run(
        [*dying_with_us(), *command],
        cwd=cwd,
        env={**os.environ, "LC_ALL": "C", **(env or {})},
        input=stdin,
        capture_output=True,
        check=False,
    )
    if result.returncode == 0:
        return os.fsdecode(result.stdout)
    output = (result.stderr or result.stdout).decode(errors="replace")
    tail = "\n".join(f"    {line[:300]}" for line in output.splitlines()[-_LINES_SHOWN:])
    failure = f"could not {doing} (exit status {result.returncode}):\n{tail}"
    if says_disk_is_full(output):  # No CommandError, since callers blame those on the input.
        remedy = "The disk is full: free some space, or set TF_CROSSARCH_CACHE to a larger disk."
        raise DiskFullError(f"{failure}\n{remedy}")
    raise CommandError(f"{failure}\n{remedy}".strip(), output)


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], at_once: int | None = None
) -> dict[_Item, _Result]:
    """The first failure or a signal ends the wait, and no thread keeps the process alive."""
    pending, context = [*items], contextvars.copy_context()
    if len(pending) <= 1:
        return {item: work(item) for item in pending}
    with ThreadPool(min(at_once or len(pending), len(pending))) as pool:
        done = pool.imap_unordered(lambda item: (item, context.copy().run(work, item)), pending)
        return dict(done)


def untar(tarball: Path, into: Path) -> None:
    into.mkdir(exist_ok=True)
    options = ["--strip-components=1", "--no-same-owner", "--no-same-permissions"]
    run(["tar", "-xf", tarball, "-C", into, *options], doing=f"unpack {tarball.name}")


def unzip(file: Path, into: Path, wanted: Callable[[str], bool] = bool) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            archive.extractall(into, [name for name in archive.namelist() if wanted(name)])
    except (zipfile.BadZipFile, zlib.error) as error:
        raise SetupError(f"the download {file.name} is damaged ({error}): try again") from error
