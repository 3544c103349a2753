"""The upstream tarballs of Debian's source packages, without Debian's patches."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.cache.store import Cache
from harness.debian.apt import SOURCE, Apt, Listed
from harness.debian.archives import from_debian
from harness.debian.fetching import is_fetched, place_of
from harness.host import CommandError


@dataclass(frozen=True)
class Tarball:
    suite: str
    name: str
    size: int
    sha256: str

    @property
    def package(self) -> str:
        return self.name.partition("_")[0]


def current_tarball(cache: Cache, suite: str, package: str) -> Tarball:
    """What the suite's signed index lists today."""
    listed = from_debian(cache, suite, SOURCE, lambda apt: _listed(apt, suite, package))
    return Tarball(suite, listed.name, listed.size, listed.sha256)


@contextlib.contextmanager
def downloaded(cache: Cache, tarball: Tarball, remedy: str = "") -> Iterator[Path]:
    """Exactly this file. It stays until it has been used, so that apt can resume or skip it."""
    file = place_of(cache, tarball.name, tarball.sha256)

    def fetch(apt: Apt) -> None:
        listed = _listed(apt, tarball.suite, tarball.package)
        if (listed.name, listed.sha256) != (tarball.name, tarball.sha256):
            moved = (
                f"Debian {tarball.suite} now has {listed.name} with SHA-256 "
                f"{listed.sha256}, not {tarball.name} with {tarball.sha256}."
            )
            raise CommandError(moved, moved)
        apt.fetch(listed, f"download {tarball.name} from Debian {tarball.suite}")

    if not is_fetched(file, tarball.sha256):
        advice = f"Or put a copy in {file.parent}. {remedy}"
        from_debian(cache, tarball.suite, SOURCE, fetch, advice)
    yield file
    shutil.rmtree(file.parent)


def _listed(apt: Apt, suite: str, package: str) -> Listed:
    doing = f"find the source of {package} in Debian {suite}"
    for file in apt.files("source", "--tar-only", package, doing=doing):
        if re.search(r"\.orig\.tar\.\w+$", file.name):
            return file
    raise CommandError(f"could not {doing}: its index gives no tarball with a SHA-256", "")
