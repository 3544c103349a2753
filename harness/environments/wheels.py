"""The tensorflow-cpu wheel behind `full` and `py`, through the host's own pip settings."""

import functools
import re
import sys
import time
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from harness.bundled import PACKAGE
from harness.environments.cache import BuildStep, Cache, progress, scratch_in
from harness.environments.commands import CommandError, run, unzip
from harness.errors import BadInputError
from harness.formats.schema import Schema

NEWEST = "newest"
OLDEST_SUPPORTED = Version("2.14")
DESCRIPTORS = "descriptors.binpb"
NATIVE_MODULES = "native_modules.json"
_NEVER_IMPORTED = ("libclang",)
_ONE_DAY = 24 * 60 * 60
_DESCRIBE = PACKAGE / "workers" / "describe_wheel.py"


class Wheel:
    """The wheel that a run asked for. Nothing is looked up or fetched until it is needed."""

    def __init__(self, cache: Cache, wanted: str) -> None:
        self._cache = cache
        self.version = functools.cache(functools.partial(resolve_version, cache, wanted))
        self.schema = Schema(self._descriptors)

    def folder(self) -> Path:
        return self._cache.get(wheel(self.version()))

    def site(self) -> Path:
        return self.folder() / "site"

    def _descriptors(self) -> bytes:
        return (self.folder() / DESCRIPTORS).read_bytes()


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
            if not (listed := re.search("Available versions: (.+)", listing)):
                raise CommandError(f"pip listed no release of TensorFlow: {listing}", listing)
            known = listed[1].split(", ")
        except CommandError:
            if not known:
                raise
            progress.info("cannot list TensorFlow's releases; the newest known is %s", known[0])
        remembered.write_text("\n".join(known))
        return known


def wheel(version: str) -> BuildStep:
    """The wheel and its dependencies in `site/`, with what the host needs to know of it."""

    def build(_cache: Cache, folder: Path) -> None:
        site = folder / "site"
        with scratch_in(folder) as scratch:
            _install(f"tensorflow-cpu=={version}", site, scratch)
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
    return BuildStep(f"wheel-{version}", inputs, build, "about a minute")


def _install(requirement: str, site: Path, scratch: Path) -> None:
    """Without the C++ headers and the dependencies that no TensorFlow module imports."""
    download(requirement, "--only-binary=:all:", into=scratch)
    (file,) = scratch.glob("*.whl")
    unzip(file, site, lambda name: not name.startswith("tensorflow/include/"))
    (distribution,) = metadata.distributions(path=[str(site)])
    needs = map(Requirement, distribution.requires or ())
    wanted = [
        str(need)
        for need in needs
        if need.name not in _NEVER_IMPORTED and (not need.marker or need.marker.evaluate())
    ]
    options = ("--no-compile", "--only-binary=:all:", "--no-warn-conflicts", "--no-user")
    doing = f"install what {requirement} needs"
    pip("install", *options, "--target", site, *wanted, doing=doing, scratch=scratch)


def python_with(site: Path) -> list[str]:
    """Runs the program text that follows on this Python, seeing no packages but `site`'s."""
    prelude = f"import site, sys; site.addsitedir({str(site)!r}); exec(sys.argv.pop(1))"
    return [sys.executable, "-I", "-S", "-c", prelude]
