"""pip, with the host's own settings."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from harness.cache.daily import asked_daily
from harness.cache.store import Cache
from harness.host import CommandError, run
from harness.wheels import pythons


def pip(
    *arguments: str | Path, doing: str, scratch: Path | None = None, python: str = sys.executable
) -> str:
    """pip unpacks in `scratch`, if given: the usual place may be too small, and is never swept."""
    options = ["--disable-pip-version-check", "--no-input"]
    options += [f"--python={python}"] if python != sys.executable else []
    return run(
        [sys.executable, "-m", "pip", *options, *arguments],
        # The user's settings say where packages come from, but not how much pip tells us.
        env={"PIP_QUIET": "0", "PIP_VERBOSE": "0"} | ({"TMPDIR": str(scratch)} if scratch else {}),
        doing=doing,
        remedy="Check the network and pip's settings, and that the package exists for Python "
        f"{' or '.join(pythons.VERSIONS)}.",
    )


def download(requirement: str, *options: str, into: Path, python: str = sys.executable) -> None:
    """One package, without its dependencies."""
    arguments = ("download", "--no-deps", *options, "-d", str(into), requirement)
    pip(*arguments, doing=f"fetch {requirement}", scratch=into, python=python)


def versions_of(
    cache: Cache, package: str, for_pythons: Sequence[str] = pythons.VERSIONS
) -> list[str]:
    """Pre-releases too, and the newest first. By default, for any Python that we can run it on."""
    name = "-".join([package, *for_pythons])
    return asked_daily(cache, name, list[str], lambda: _listed(package, for_pythons))


def _listed(package: str, for_pythons: Sequence[str]) -> list[str]:
    found: set[str] = set()
    doing = f"list {package}'s releases"
    failure = CommandError(f"could not {doing}: pip gave none", "")
    for python in for_pythons:
        try:
            listing = pip(
                "index", "versions", "--pre", f"--python-version={python}", package, doing=doing
            )
        except CommandError as error:
            failure = error
        else:
            found.update(*(line.split(", ") for line in re.findall("versions: (.+)", listing)))
    if not found:
        raise failure
    return sorted(found, key=Version, reverse=True)
