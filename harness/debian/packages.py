"""Debian's binary packages, unpacked as a root file system."""

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.debian.apt import Apt
from harness.debian.archives import from_debian
from harness.host import CommandError, run
from harness.values.architectures import Architecture

PACKAGE_LIST = "debian-packages.json"


def unpack_packages(
    cache: Cache, architecture: Architecture, packages: Mapping[str, Sequence[str]], root: Path
) -> None:
    """Unpack exactly these packages, by suite. Their scripts do not run."""

    def download(suite: str, apt: Apt) -> list[Path]:
        doing = f"download {architecture.name} packages from Debian {suite}"
        files = apt.files("download", *packages[suite], doing=doing)
        if len(files) != len({*packages[suite]}):
            raise CommandError(f"could not {doing}: its index lacks a SHA-256 for some", "")
        return [apt.fetch(file, doing) for file in files]

    by_suite = (from_debian(cache, s, architecture.name, partial(download, s)) for s in packages)
    archives = sorted(itertools.chain(*by_suite), key=lambda archive: archive.name)
    for archive in archives:
        run(["dpkg-deb", "--extract", archive, root], doing=f"unpack {archive.name}")
    (root / PACKAGE_LIST).write_text(json.dumps([archive.stem for archive in archives]))
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)


def debian_root(
    name: str, architecture: Architecture, bookworm_packages: str, title: str = ""
) -> BuildStep:
    packages = {"bookworm": bookworm_packages.split()}
    return BuildStep(
        name,
        [architecture.name, packages],
        lambda cache, root: unpack_packages(cache, architecture, packages, root),
        title,
        seconds=3,
    )
