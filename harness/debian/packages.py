"""Debian's binary packages, unpacked as a root file system."""

import functools
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.debian.apt import Apt
from harness.debian.archives import from_debian
from harness.host import run
from harness.values.architectures import Architecture

PACKAGE_LIST = "debian-packages.json"


def unpack_packages(
    cache: Cache, architecture: Architecture, packages: Mapping[str, Sequence[str]], root: Path
) -> None:
    """Unpack exactly these packages, by suite. Their scripts do not run."""

    def download(suite: str, apt: Apt) -> None:
        doing = f"download {architecture.name} packages from Debian {suite}"
        # Apart, because an archive that fails may leave other versions behind.
        with scratch_in(downloads) as folder:
            run([*apt, "download", *packages[suite]], cwd=folder, doing=doing)
            for file in folder.glob("*.deb"):
                file.rename(downloads / file.name)

    with scratch_in(root) as downloads:
        for suite in packages:
            from_debian(cache, suite, architecture.name, functools.partial(download, suite))
        archives = sorted(downloads.glob("*.deb"))
        for archive in archives:
            run(["dpkg-deb", "--extract", archive, root], doing=f"unpack {archive.name}")
    (root / PACKAGE_LIST).write_text(json.dumps([archive.stem for archive in archives]))
    for link in root.rglob("*"):
        if link.is_symlink() and link.readlink().is_absolute():
            target = os.path.relpath(f"{root}{link.readlink()}", link.parent)
            link.unlink()
            link.symlink_to(target)


def debian_root(name: str, architecture: Architecture, bookworm_packages: str) -> BuildStep:
    packages = {"bookworm": bookworm_packages.split()}
    return BuildStep(
        name,
        [architecture.name, packages],
        lambda cache, root: unpack_packages(cache, architecture, packages, root),
    )
