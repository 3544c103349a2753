"""The Python that runs a wheel: the harness's own, or Debian's if the wheel has no build for it."""

import sys
from pathlib import Path

from packaging.tags import Tag, cpython_tags, sys_tags

from harness.cache.store import Cache
from harness.debian.packages import unpack_packages
from harness.protocol.programs import on_own_loader
from harness.values.architectures import AMD64

OWN = f"{sys.version_info.major}.{sys.version_info.minor}"
NEXT = f"{sys.version_info.major}.{sys.version_info.minor + 1}"
DEBIANS = "3.11"
"""Every TensorFlow since 2.14 has a wheel for it."""
VERSIONS = tuple(dict.fromkeys([OWN, DEBIANS]))
_ROOT, _LAUNCHER = "python", "usr/bin/launcher"
_PACKAGES = f"""
    python{DEBIANS}-minimal libpython{DEBIANS}-minimal libpython{DEBIANS}-stdlib python3-distutils
    libbz2-1.0 libc6 libcrypt1 libexpat1 libffi8 libgcc-s1 liblzma5 libsqlite3-0 libssl3 libstdc++6
    libuuid1 zlib1g
""".split()


def runnable_tags() -> set[Tag]:
    abi = f"cp{DEBIANS.replace('.', '')}"
    return {*sys_tags(), *cpython_tags([*map(int, DEBIANS.split("."))], [abi])}


def add_debians_python(cache: Cache, site: Path) -> None:
    """Beside `site`, whose packages it runs from then on."""
    root = site.with_name(_ROOT)
    root.mkdir()
    unpack_packages(cache, AMD64, {"bookworm": _PACKAGES}, root)
    loader = on_own_loader(AMD64, f"lib/{AMD64.triple}")
    # With --argv0, the Pythons that it starts come through the launcher too.
    words = (*loader, "--argv0", "$0", f"@root@/usr/bin/python{DEBIANS}", "$@")
    command = " ".join(f'"{word}"' for word in words).replace("@root@", "${0%/*}/../..")
    (root / _LAUNCHER).write_text(f"#!/bin/sh\nexec {command}\n")
    (root / _LAUNCHER).chmod(0o755)


def python_for(site: Path) -> str:
    launcher = site.with_name(_ROOT) / _LAUNCHER
    return str(launcher) if launcher.exists() else sys.executable


def version_for(site: Path) -> str:
    return OWN if python_for(site) == sys.executable else DEBIANS
