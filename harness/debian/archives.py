"""Which archive a suite comes from: a Debian mirror, and failing that the snapshot service."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.debian import addresses
from harness.debian.addresses import SECURITY, Archive
from harness.debian.apt import SIGNATURE_ONLY, Apt, private_apt
from harness.errors import SetupError
from harness.host import CommandError, run
from harness.progress import progress

LATER_APT, _ITS_SUITE = "libapt-pkg7.0", "trixie"
_SNAPSHOT_ADDRESS = re.compile(rb"https?://[!-~]+/debian/@SNAPSHOTID@/")
_Result = TypeVar("_Result")


def from_debian(
    cache: Cache, suite: str, listing: str, fetch: Callable[[Apt], _Result], remedy: str = ""
) -> _Result:
    """What `fetch` gives with the first archive that has all it wants."""
    failures: list[str] = []
    for archive in _archives(cache, suite, failures):
        if archive.is_snapshot and failures:
            progress.info("no mirror serves what is wanted of Debian %s; trying %s", suite, archive)
        try:
            with private_apt(cache, archive, listing) as apt:
                return fetch(apt)
        except CommandError as error:
            failures.append(str(error))
    raise _no_archive(suite, failures, remedy)


def first_archive(cache: Cache, suite: str) -> Archive:
    failures: list[str] = []
    if archive := next(_archives(cache, suite, failures), None):
        return archive
    raise _no_archive(suite, failures)


def _no_archive(suite: str, failures: list[str], remedy: str = "") -> SetupError:
    reasons = failures or ["the host's apt names no Debian mirror and no snapshot service."]
    return SetupError("\n".join([*reasons, f"{addresses.remedy_for(suite)} {remedy}".strip()]))


def _archives(cache: Cache, suite: str, failures: list[str]) -> Iterator[Archive]:
    if mirror := addresses.named_mirror(suite) or _hosts_mirror(cache, suite, failures):
        yield mirror
    if snapshot := addresses.snapshot(suite) or _snapshot_by_a_later_apt(cache, suite):
        yield snapshot


def _snapshot_by_a_later_apt(cache: Cache, suite: str) -> Archive | None:
    """Debian 12's apt does not know where the snapshot service is. Debian 13's does."""

    def download(apt: Apt) -> Path:
        doing = "download Debian 13's apt"
        (file,) = apt.files("download", LATER_APT, doing=doing)
        return apt.fetch(file, doing)

    def build(_: Cache, folder: Path) -> None:
        mirror = addresses.named_mirror(_ITS_SUITE) or _hosts_mirror(cache, _ITS_SUITE, [])
        if mirror is None:
            raise SetupError("no mirror")
        with private_apt(cache, mirror, "amd64") as apt, scratch_in(folder) as scratch:
            run(["dpkg-deb", "--extract", download(apt), scratch], doing="unpack Debian 13's apt")
            libraries = b"".join(file.read_bytes() for file in scratch.rglob("libapt-pkg.so*"))
        found = _SNAPSHOT_ADDRESS.search(libraries)
        (folder / "address").write_bytes(found[0] if found else b"")

    try:
        address = cache.get(BuildStep("snapshot-address", LATER_APT, build)) / "address"
    except SetupError:
        return None
    return addresses.snapshot(suite, address.read_text())


def _hosts_mirror(cache: Cache, suite: str, failures: list[str]) -> Archive | None:
    """Only Debian's signature tells its mirror from another vendor's repository."""
    own = addresses.hosts_sources(for_security=True) if suite.endswith(SECURITY) else []
    for source in *own, *addresses.hosts_sources():
        try:
            _check_signature(cache, source)
        except CommandError as error:
            failures.append(f"{source} is no Debian mirror, or is down: {error}")
        else:
            url = source.url if source in own else addresses.url_for(suite, source.url)
            return Archive(url, suite)
    return None


@functools.cache
def _check_signature(cache: Cache, source: Archive) -> None:
    with private_apt(cache, source, SIGNATURE_ONLY):
        pass
