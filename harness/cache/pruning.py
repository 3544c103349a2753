"""What takes up room in the cache, and the removal of what is no longer used."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness.cache.store import INVENTORY, Cache

DAYS_KEPT = 30
_DIGEST = "[0-9a-f]" * 16
# Only names that we give are matched, since the cache may be a folder with other things in it.
_STEPS, _OBJECTS = f"*-{_DIGEST}", f"objects-*-{_DIGEST}/*-{_DIGEST}"
_QUICK_TO_MAKE = {
    "patched workers": f"*-patched-*{_DIGEST}",
    "precompiled headers": f"objects-*-{_DIGEST}/headers",
    "package lists": "apt/apt-*",
    "downloads": f"downloads/{_DIGEST}",
}


def sizes(cache: Cache) -> Counter[str]:
    """Bytes, by kind."""
    found: Counter[str] = Counter()
    for kind, folder, _ in _entries(cache):
        found[kind] += _size_of(folder)
    return found


def prune(cache: Cache, days: float = DAYS_KEPT) -> dict[str, int]:
    """Gives the folders that it removed, each with its bytes."""
    removed, oldest = {}, time.time() - days * 24 * 3600
    with cache.alone():
        for _, folder, last_used in list(_entries(cache)):
            if last_used <= oldest:
                removed[str(folder.relative_to(cache.root))] = _size_of(folder)
                cache.discard(folder)
    return removed


def _entries(cache: Cache) -> Iterator[tuple[str, Path, float]]:
    """Each folder with its kind and the time of its last use, or 0 if it is not worth keeping."""

    def folders(pattern: str) -> list[Path]:
        return [
            path for path in cache.root.glob(pattern) if path.is_dir() and not path.is_symlink()
        ]

    quick = {path: kind for kind, pattern in _QUICK_TO_MAKE.items() for path in folders(pattern)}
    yield from ((kind, path, 0) for path, kind in quick.items())
    yield from (("objects", bucket, bucket.stat().st_mtime) for bucket in folders(_OBJECTS))
    for step in set(folders(_STEPS)) - quick.keys():
        if (step / INVENTORY).exists():
            kind = "wheels" if step.name.startswith("wheel-") else "sources, tools and workers"
            yield kind, step, (step / INVENTORY).stat().st_mtime
        elif (cache.root / "locks" / step.name).exists():
            yield "half-built steps", step, 0


def _size_of(folder: Path) -> int:
    total = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # A run may be at work here.
                total += os.lstat(f"{place}/{name}").st_size
    return total
