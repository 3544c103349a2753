"""Which of TensorFlow's C++ source is built: one of Debian's trees, or a user's own."""

import contextlib
import datetime
import functools
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.cache.store import BuildStep, Cache, digest_of
from harness.cpp import chromium, release_2_14
from harness.cpp.libraries import Libraries
from harness.cpp.sources import TREE_FOLDERS, files_below
from harness.debian.fetching import sha256_of
from harness.errors import BadInputError, without_home
from harness.host import CommandError, run, untar

PINNED = "pinned"
NEWEST = "newest"
RELEASE_2_14 = release_2_14.VERSION
NAMED_TREES = (PINNED, NEWEST, RELEASE_2_14)
_HORIZON_STOPPED = datetime.date(2026, 1, 16)
# Chromium takes TensorFlow some weeks before a release, and the next release is a month later.
_DAYS_OF_USUAL_LAG = 120
_VERSION_HEADER = "tensorflow/core/public/version.h"


@dataclass(frozen=True)
class Origin:
    version: str
    revision: str | None
    date: datetime.date
    """The day of master that it is, or branched from. Many trees share one version number."""


_PINNED_ORIGIN = Origin(
    "2.22.0", "999d49c10046e240cd5366d349d3a5f6af16a0d4", datetime.date(2026, 5, 18)
)
_ORIGIN_OF_2_14 = Origin(RELEASE_2_14, None, datetime.date(2023, 8, 1))
# Beyond this, Debian's newest tree is taken to be the nearer one.
_PINNED_LIBRARIES_UNTIL = _PINNED_ORIGIN.date + datetime.timedelta(days=64)


@dataclass(frozen=True, eq=False)
class Tree:
    name: str
    """What `--xarch-cc` takes to choose it again."""
    origin: Callable[[], Origin]
    """Debian's newest tree has to be fetched to tell."""
    libraries: Libraries
    place: BuildStep | Path
    folder: str = ""
    """Where the root is, below `place`."""
    state: str = ""
    """For a folder that its owner edits: changes whenever one of its files does."""
    nearest_named: str | None = None
    """For a user's own tree: the named one that is most like it."""

    def __str__(self) -> str:
        return self.version if self.name == self.version else f"{self.version} ({self.name})"

    @property
    def version(self) -> str:
        return self.origin().version

    @property
    def is_users_own(self) -> bool:
        return self.name not in NAMED_TREES

    @property
    def identity(self) -> list[object]:
        """For the inputs of a step that is built from it."""
        place = str(self.place) if isinstance(self.place, Path) else self.place
        return [place, self.state, self.libraries.step]

    def why_outdated(self, today: datetime.date) -> str | None:
        if self.name != NEWEST or (days := (today - self.origin().date).days) <= _DAYS_OF_USUAL_LAG:
            return None
        return (
            f"Master's C++ of the last {days} days: the `newest` tree has stopped moving, at "
            f"{self.origin().date}. Give --xarch-cc a checkout"
        )

    def root(self, cache: Cache) -> Path:
        """The folder that holds `tensorflow/`, fetched first if need be."""
        return (self.place if isinstance(self.place, Path) else cache.get(self.place)) / self.folder


def choose_tree(cache: Cache, name: str = PINNED) -> Tree:
    """Fetches no source. Of a user's tree it reads what is there now."""
    if name == RELEASE_2_14:
        return Tree(name, lambda: _ORIGIN_OF_2_14, release_2_14.LIBRARIES, release_2_14.SOURCE)
    if name not in (PINNED, NEWEST):
        return _users_tree(cache, Path(os.path.expanduser(name)).resolve(), name)
    held = chromium.libraries(chromium.PINNED if name == PINNED else chromium.newest(cache))

    @functools.cache
    def origin() -> Origin:
        if name == PINNED:
            return _PINNED_ORIGIN
        folder = cache.get(held.step)
        return Origin(_version_of(folder / chromium.ROOT), *chromium.origin(folder))

    return Tree(name, origin, held, held.step, chromium.ROOT)


def _users_tree(cache: Cache, path: Path, given: str) -> Tree:
    if not path.exists():
        raise BadInputError(
            f"there is no C++ tree {given}: give {PINNED}, {NEWEST}, {RELEASE_2_14}, or the path "
            "of a checkout or a tarball of TensorFlow"
        )
    place = path if path.is_dir() else _unpacked(path)
    root = place if isinstance(place, Path) else cache.get(place)
    _check_is_tensorflow(root, path)
    origin = Origin(_version_of(root), _git(root, "rev-parse", "HEAD"), _date_of(root))
    if release_2_14.has_its_layout(root):
        nearest, libraries = RELEASE_2_14, release_2_14.LIBRARIES
    elif origin.date <= _PINNED_LIBRARIES_UNTIL:
        nearest, libraries = PINNED, chromium.libraries(chromium.PINNED)
    else:
        nearest, libraries = NEWEST, chromium.libraries(chromium.newest(cache))
    state = _state_of(root) if path.is_dir() else ""
    name = without_home(str(path))
    return Tree(name, lambda: origin, libraries, place, state=state, nearest_named=nearest)


def _unpacked(tarball: Path) -> BuildStep:
    def build(_: Cache, folder: Path) -> None:
        try:
            untar(tarball, folder)
        except CommandError as error:
            raise BadInputError(str(error)) from None
        _check_is_tensorflow(folder, tarball)

    try:
        return BuildStep("cc-source", sha256_of(tarball), build, "your C++ source", 10)
    except OSError as error:
        raise BadInputError(f"cannot read {tarball}: {error.strerror}") from error


def _check_is_tensorflow(root: Path, given: Path) -> None:
    if not (root / _VERSION_HEADER).is_file():
        where = "" if given.is_dir() else " in its one top folder"
        raise BadInputError(
            f"{given} is not TensorFlow's source: it has no {_VERSION_HEADER}{where}"
        )


def _state_of(root: Path) -> str:
    names = [name for folder in TREE_FOLDERS for name in files_below(root, folder)]
    statuses = ((name, os.lstat(f"{root}/{name}")) for name in names)
    return digest_of([(name, status.st_size, status.st_ctime_ns) for name, status in statuses])


def _text_of(file: Path) -> str:
    return file.read_text("latin-1") if file.is_file() else ""


def _version_of(root: Path) -> str:
    for file in "tensorflow/tf_version.bzl", "tensorflow/tensorflow.bzl":
        if found := re.search(r'^(?:TF_)?VERSION = "(\d+\.\d+\.\d+)"', _text_of(root / file), re.M):
            return found[1]
    raise BadInputError(f"{root} gives no version number in tensorflow/tf_version.bzl")


def _date_of(root: Path) -> datetime.date:
    # While master moved this date daily, it is right even for an old branch's new commit.
    compat = _text_of(root / "tensorflow/python/compat/compat.py")
    if found := re.search(r"_HORIZON = datetime\.date\((\d+), (\d+), (\d+)\)", compat):
        horizon = datetime.date(*map(int, found.groups()))
        if horizon < _HORIZON_STOPPED:
            return horizon
    base = _git(root, "merge-base", "HEAD", "origin/master") or "HEAD"
    if committed := _git(root, "log", "-1", "--format=%cs", base):
        return datetime.date.fromisoformat(committed)
    # An archive of a commit gives every file that commit's time.
    return datetime.date.fromtimestamp((root / _VERSION_HEADER).stat().st_mtime)


def _git(root: Path, *arguments: str) -> str | None:
    if (root / ".git").exists():
        with contextlib.suppress(CommandError):
            return run(["git", "-C", root, *arguments], doing=f"read {root}").strip()
    return None
