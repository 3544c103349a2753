"""The upstream tarballs of Debian's source packages, without Debian's patches."""

import contextlib
import hashlib
import re
import shutil
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.cache.store import Cache, scratch_in
from harness.debian.apt import SOURCE, Apt
from harness.debian.archives import from_debian
from harness.errors import SetupError
from harness.host import CommandError, run
from harness.progress import progress

_SECONDS_BETWEEN_NEWS = 10


@dataclass(frozen=True)
class Tarball:
    suite: str
    name: str
    size: int
    sha256: str

    @property
    def package(self) -> str:
        return self.name.partition("_")[0]


def download_source(cache: Cache, suite: str, package: str, into: Path) -> Path:
    """Whichever version the suite has."""
    from_debian(cache, suite, SOURCE, lambda apt: _download(apt, suite, package, into))
    return next(into.glob(f"{package}_*.orig.tar.*z"))


def current_tarball(cache: Cache, suite: str, package: str) -> Tarball:
    """What the suite's signed index lists today."""
    return from_debian(cache, suite, SOURCE, lambda apt: _listed(cache, apt, suite, package))


@contextlib.contextmanager
def downloaded(cache: Cache, tarball: Tarball, remedy: str) -> Iterator[Path]:
    """Exactly this file. It stays until it has been used, so that apt can resume or skip it."""
    folder = cache.root / "downloads" / tarball.sha256[:16]
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / tarball.name

    def fetch(apt: Apt) -> None:
        if (listed := _listed(cache, apt, tarball.suite, tarball.package)) != tarball:
            moved = (
                f"Debian {tarball.suite} now has {listed.name} with SHA-256 "
                f"{listed.sha256}, not {tarball.name} with {tarball.sha256}."
            )
            raise CommandError(moved, moved)
        with _showing_progress(file, tarball.size):
            _download(apt, tarball.suite, tarball.package, folder)

    if _size_of(file) != tarball.size or sha256_of(file) != tarball.sha256:
        from_debian(cache, tarball.suite, SOURCE, fetch, f"Or put a copy in {folder}. {remedy}")
        if (actual := sha256_of(file)) != tarball.sha256:
            file.unlink()
            raise SetupError(f"{file.name} has SHA-256 {actual}, not {tarball.sha256}: try again")
    yield file
    shutil.rmtree(folder)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(apt: Apt, suite: str, package: str, into: Path) -> None:
    doing = f"download the source of {package} from Debian {suite}"
    run([*apt, "source", "--tar-only", "--download-only", package], cwd=into, doing=doing)


def _listed(cache: Cache, apt: Apt, suite: str, package: str) -> Tarball:
    doing = f"find the source of {package} in Debian {suite}"
    with scratch_in(cache.root) as empty:
        listing = run(
            [*apt, "source", "--tar-only", "--print-uris", package], cwd=empty, doing=doing
        )
    if not (found := re.search(r" (\S+\.orig\.tar\.\w+) (\d+) SHA256:(\w+)", listing)):
        raise CommandError(f"could not {doing}: its index gives no tarball with a SHA-256", listing)
    return Tarball(suite, found[1], int(found[2]), found[3])


def _size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def _showing_progress(file: Path, size: int) -> Iterator[None]:
    def tell() -> None:
        progress.info(
            "downloading %s: %.0f of %.0f MB", file.name, _size_of(file) / 1e6, size / 1e6
        )

    def report_progress() -> None:
        while not finished.wait(_SECONDS_BETWEEN_NEWS):
            tell()

    finished = threading.Event()
    tell()
    threading.Thread(target=report_progress, daemon=True).start()
    try:
        yield
    finally:
        finished.set()
