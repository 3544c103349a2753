"""Runs the programs that set-up needs, and turns their failures into errors with a remedy."""

import functools
import os
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from harness.environments.host import IN_OUR_IMAGE, checked_host
from harness.errors import SetupError

_LINES_SHOWN = 25
DISK_FULL = "No space left on device"


class CommandError(SetupError):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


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
            f"apt. On a host without apt, {IN_OUR_IMAGE}."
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
    if DISK_FULL in output:
        remedy = "The disk is full: free some space, or set TF_CROSSARCH_CACHE to a larger disk."
    tail = "\n".join(f"    {line[:300]}" for line in output.splitlines()[-_LINES_SHOWN:])
    message = f"could not {doing} (exit status {result.returncode}):\n{tail}\n{remedy}"
    raise CommandError(message.strip(), output)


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
