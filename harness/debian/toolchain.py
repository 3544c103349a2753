"""The compiler, the linker, their tools and QEMU: Debian's own, run from the cache."""

import shutil
from pathlib import Path

from harness.cache.store import BuildStep, Cache, scratch_in
from harness.debian.packages import debian_root, unpack_packages
from harness.host import run
from harness.values.architectures import AMD64, Architecture

_TOOL_PACKAGES = """
    binutils-s390x-linux-gnu binutils-x86-64-linux-gnu clang-16 libbinutils libbsd0 libc6
    libclang-common-16-dev libclang-cpp16 libedit2 libffi8 libgcc-s1 libicu72 libjansson4
    libllvm16 liblzma5 libmd0 libmimalloc2.0
    libprotobuf32 libprotoc32 libstdc++6 libtinfo6 libxml2 libz3-4 libzstd1 protobuf-compiler zlib1g
""".split()
_TOOLS = {
    "c++filt": "usr/bin/x86_64-linux-gnu-c++filt",
    "clang++": "usr/lib/llvm-16/bin/clang++",
    "ld-amd64": "usr/bin/x86_64-linux-gnu-ld.gold",
    "ld-s390x": "usr/bin/s390x-linux-gnu-ld.gold",
    "protoc": "usr/bin/protoc",
}
# Each tool runs on its own loader and libraries, so the host's may be of any age.
# With mimalloc, Clang takes a sixth less time.
_LAUNCHER = """#!/bin/sh
root="${{0%/*}}/.."
exec "$root/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2" --preload libmimalloc.so.2 \\
    --library-path "$root/lib/x86_64-linux-gnu:$root/usr/lib/x86_64-linux-gnu" "$root/{tool}" "$@"
"""
_LIBRARY_PACKAGES = """
    libc6 libc6-dev libcrypt-dev libdouble-conversion-dev libfarmhash-dev libgcc-12-dev
    libgcc-s1 libgemmlowp-dev libhighwayhash-dev libjsoncpp-dev libjsoncpp25 libnsync-cpp1
    libnsync-dev libprotobuf-dev libstdc++-12-dev libstdc++6 linux-libc-dev zlib1g-dev
"""


def _build_tools(cache: Cache, root: Path) -> None:
    unpack_packages(cache, AMD64, {"bookworm": _TOOL_PACKAGES}, root)
    (root / "run").mkdir()
    for name, tool in _TOOLS.items():
        (root / "run" / name).write_text(_LAUNCHER.format(tool=tool))
        (root / "run" / name).chmod(0o755)


def _build_qemu(cache: Cache, folder: Path) -> None:
    with scratch_in(folder) as root:
        unpack_packages(cache, AMD64, {"bookworm": ["qemu-user-static"]}, root)
        shutil.move(root / "usr/bin/qemu-s390x-static", folder / "qemu")
    version = run([folder / "qemu", "--version"], doing="start QEMU, which needs amd64 Linux")
    (folder / "version").write_text(version.splitlines()[0])


TOOLS = BuildStep("toolchain", [_TOOL_PACKAGES, _TOOLS, _LAUNCHER], _build_tools, "the compiler", 8)
QEMU = BuildStep("qemu", "bookworm qemu-user-static", _build_qemu, "QEMU", 5)


def sysroot(architecture: Architecture) -> BuildStep:
    title = f"Debian's libraries for {architecture.name}"
    return debian_root(f"sysroot-{architecture.name}", architecture, _LIBRARY_PACKAGES, title)


def compiler(cache: Cache, architecture: Architecture) -> list[str]:
    """The command that compiles and links for an architecture."""
    tools = cache.get(TOOLS)
    return [
        f"{tools}/run/clang++",
        "-no-canonical-prefixes",
        f"-resource-dir={tools}/usr/lib/llvm-16/lib/clang/16",
        f"--ld-path={tools}/run/ld-{architecture.name}",
        f"--target={architecture.triple}",
        f"--sysroot={cache.get(sysroot(architecture))}",
        "-w",
    ]
