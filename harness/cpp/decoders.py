"""Debian's libraries for images, text encodings and compression, which some kernels link."""

from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.debian.packages import unpack_packages
from harness.values.architectures import Architecture

_PACKAGES = """
    libgif-dev libicu-dev libjpeg62-turbo-dev libjxl-dev libjxl0.7 libpng-dev
    libwebp-dev libzstd-dev
""".split()
# TensorFlow includes some headers by their place in Bazel's tree.
_HEADERS_ALSO_IN = ("lib/include", "third_party/libwebp/src")
_ARCHIVES = "gif icuuc icudata jpeg png16 webpdemux webp zstd".split()
# Debian has JPEG XL only as shared libraries, which a worker's root must then hold.
_SHARED = ("jxl", "jxl_threads")
RUNTIME_PACKAGES = "libbrotli1 libhwy1 libjxl0.7 liblcms2-2"


def include_flags(cache: Cache, architecture: Architecture) -> list[str]:
    root = cache.get(libraries(architecture))
    folders = (root, root / "usr/include", root / "usr/include" / architecture.triple)
    return [f"-isystem{folder}" for folder in folders]


def link_flags(cache: Cache, architecture: Architecture) -> list[str]:
    folder = cache.get(libraries(architecture)) / "usr/lib" / architecture.triple
    files = [*(f"lib{name}.a" for name in _ARCHIVES), *(f"lib{name}.so" for name in _SHARED)]
    return ["-Wl,--as-needed", *(str(folder / file) for file in files), "-Wl,--no-as-needed"]


def libraries(architecture: Architecture) -> BuildStep:
    def build(cache: Cache, root: Path) -> None:
        unpack_packages(cache, architecture, {"bookworm": _PACKAGES}, root)
        for place in _HEADERS_ALSO_IN:
            (root / place).parent.mkdir(parents=True, exist_ok=True)
            (root / place).symlink_to(f"{'../' * place.count('/')}usr/include")

    return BuildStep(f"decoders-{architecture.name}", [_PACKAGES, _HEADERS_ALSO_IN], build)
