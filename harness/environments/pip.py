"""pip, with the host's own settings."""

import re
import sys
import time
from pathlib import Path

from harness.environments.cache import Cache, progress
from harness.environments.commands import CommandError, run

_ONE_DAY = 24 * 60 * 60


def pip(*arguments: str | Path, doing: str, scratch: Path | None = None) -> str:
    """pip unpacks in `scratch`, if given: the usual place may be too small, and is never swept."""
    return run(
        [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments],
        # The user's settings say where packages come from, but not how much pip tells us.
        env={"PIP_QUIET": "0", "PIP_VERBOSE": "0"} | ({"TMPDIR": str(scratch)} if scratch else {}),
        doing=doing,
        remedy="Check the network and pip's settings, and that the package exists for Python "
        f"{sys.version_info.major}.{sys.version_info.minor}.",
    )


def download(requirement: str, *options: str, into: Path) -> None:
    """One package, without its dependencies."""
    arguments = ("download", "--no-deps", *options, "-d", str(into), requirement)
    pip(*arguments, doing=f"fetch {requirement}", scratch=into)


def versions_of(cache: Cache, package: str) -> list[str]:
    """Pre-releases too. Asked for once a day; with no network, the last answer serves."""
    remembered = cache.root / f"releases-{package}-{sys.implementation.cache_tag}.txt"
    with cache.locked("releases"):
        text = remembered.read_text(errors="replace") if remembered.exists() else ""
        known = re.findall(r"^\d+\.\d+\.\d+(?:\.?(?:a|b|rc|post|dev)\d+)?$", text, re.MULTILINE)
        if known and time.time() - remembered.stat().st_mtime < _ONE_DAY:
            return known
        try:
            listing = pip("index", "versions", "--pre", package, doing=f"list {package}'s releases")
            if not (listed := re.search("Available versions: (.+)", listing)):
                raise CommandError(f"pip listed no release of {package}: {listing}", listing)
            known = listed[1].split(", ")
        except CommandError:
            if not known:
                raise
            progress.info("cannot list %s's releases; the newest known is %s", package, known[0])
        remembered.write_text("\n".join(known))
        return known
