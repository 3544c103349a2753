"""Debian's signing keys. A host may have none or old ones, so they are brought by a fixed hash."""

import functools
import os
import shutil
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.debian.addresses import hosts_sources, named_mirror, remedy_for, snapshot
from harness.debian.fetching import fetch
from harness.errors import SetupError
from harness.host import run

KEYRING_SETTING = "TF_CROSSARCH_DEBIAN_KEYRING"
KEYRING = "usr/share/keyrings/debian-archive-keyring.gpg"
HOSTS_KEYRING = Path("/", KEYRING)
PACKAGE = "pool/main/d/debian-archive-keyring/debian-archive-keyring_2025.1_all.deb"
SHA256 = "9ea7778e443144ca490668737a8ab22dd3e748bb99e805e22ec055abeb3c7fac"
_ITS_SUITE = "trixie"


@functools.cache
def keyrings(cache: Cache) -> list[Path]:
    if chosen := os.environ.get(KEYRING_SETTING):
        if not os.path.isfile(chosen):
            raise SetupError(
                f"{KEYRING_SETTING} is {chosen}, which is no file: unset it, or name a keyring"
            )
        return [Path(chosen).absolute()]
    # The host's may be newer, and they serve alone where a mirror has lost the package.
    hosts = [HOSTS_KEYRING] if HOSTS_KEYRING.is_file() else []
    try:
        return [cache.get(BuildStep("debian-keys", SHA256, _fetch)) / "keys.gpg", *hosts]
    except SetupError:
        if not hosts:
            raise
        return hosts


def _fetch(cache: Cache, folder: Path) -> None:
    """The hash vouches for the package, so any server that has it will do."""
    named = named_mirror(_ITS_SUITE)
    failures = []
    for archive in filter(None, [*([named] if named else hosts_sources()), snapshot(_ITS_SUITE)]):
        try:
            doing = f"fetch them from {archive}"
            file = fetch(cache, f"{archive.url}/{PACKAGE}", "keys.deb", SHA256, doing)
        except SetupError as error:
            failures.append(str(error))
            continue
        with scratch_in(folder) as scratch:
            run(["dpkg-deb", "--extract", file, scratch], doing="unpack Debian's keys")
            shutil.copy(scratch / KEYRING, folder / "keys.gpg")
        return
    reasons = "\n".join(failures) or "no Debian mirror or snapshot service is known."
    raise SetupError(
        f"this host lacks Debian's signing keys, and {reasons}\n{remedy_for(_ITS_SUITE)} "
        f"{KEYRING_SETTING} takes a copy of the keys."
    )
