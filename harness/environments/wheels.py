"""The tensorflow-cpu wheel behind `full` and `py`, through the host's own pip settings."""

import re
import shutil
import sys
import time
from pathlib import Path

from packaging.version import Version

from harness.bundled import PACKAGE
from harness.environments.cache import Cache, Step, progress
from harness.environments.commands import CommandError, run
from harness.errors import BadInputError

NEWEST = "newest"
OLDEST_SUPPORTED = Version("2.14")
DESCRIPTORS = "descriptors.binpb"
NATIVE_MODULES = "native_modules.json"
_ONE_DAY = 24 * 60 * 60
_DESCRIBE = PACKAGE / "workers" / "describe_wheel.py"


def pip(*arguments: str | Path, doing: str) -> str:
    return run(
        [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments],
        doing=doing,
        remedy="Check the network and pip's settings, and that the package exists for Python "
        f"{sys.version_info.major}.{sys.version_info.minor}.",
    )


def resolve_version(cache: Cache, wanted: str) -> str:
    """The release that `newest`, a series such as `2.16` or a whole version stands for."""
    if wanted != NEWEST and not re.fullmatch(r"\d+\.\d+(\.\d+[a-z0-9.]*)?", wanted):
        raise BadInputError(f"{wanted!r} is no TensorFlow version: give 2.19, 2.19.1 or {NEWEST}")
    if wanted != NEWEST and Version(wanted) < OLDEST_SUPPORTED:
        raise BadInputError(f"TensorFlow {wanted} is too old: use {OLDEST_SUPPORTED} or later")
    if wanted.count(".") > 1:
        return wanted
    releases = _releases(cache)
    matching = [v for v in releases if wanted == NEWEST or v.startswith(f"{wanted}.")]
    if not matching:
        raise BadInputError(
            f"there is no tensorflow-cpu {wanted} for this Python; there are: {', '.join(releases)}"
        )
    return max(matching, key=Version)


def _releases(cache: Cache) -> list[str]:
    """Asked for once a day. With no network, the last answer serves."""
    remembered = cache.root / f"releases-{sys.implementation.cache_tag}.txt"
    with cache.locked("releases"):
        text = remembered.read_text(errors="replace") if remembered.exists() else ""
        known = re.findall(r"^\d+\.\d+\.\d+(?:\.post\d+)?$", text, re.MULTILINE)
        if known and time.time() - remembered.stat().st_mtime < _ONE_DAY:
            return known
        try:
            listing = pip("index", "versions", "tensorflow-cpu", doing="list TensorFlow's releases")
            known = listing.partition("Available versions: ")[2].splitlines()[0].split(", ")
        except CommandError:
            if not known:
                raise
            progress.info("cannot list TensorFlow's releases; the newest known is %s", known[0])
        remembered.write_text("\n".join(known))
        return known


def wheel(version: str) -> Step:
    """The wheel and its dependencies in `site/`, with what the host needs to know of it."""

    def build(_cache: Cache, folder: Path) -> None:
        site, requirement = folder / "site", f"tensorflow-cpu=={version}"
        options = ("--no-compile", "--only-binary=:all:", "--no-warn-conflicts", "--target", site)
        pip("install", *options, requirement, doing=f"install {requirement}")
        shutil.rmtree(site / "tensorflow" / "include")
        # This import also writes the byte code that lets workers start quickly.
        run(
            [
                *python_with(site),
                _DESCRIBE.read_text(),
                folder / DESCRIPTORS,
                folder / NATIVE_MODULES,
            ],
            doing=f"import TensorFlow {version}",
        )

    inputs = [version, sys.implementation.cache_tag, _DESCRIBE.read_bytes()]
    return Step(f"wheel-{version}", inputs, build, "about a minute")


def python_with(site: Path) -> list[str]:
    """Runs the program text that follows on this Python, seeing no packages but `site`'s."""
    prelude = f"import site, sys; site.addsitedir({str(site)!r}); exec(sys.argv.pop(1))"
    return [sys.executable, "-I", "-S", "-c", prelude]
