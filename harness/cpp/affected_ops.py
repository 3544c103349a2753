"""Which ops a change to a file affects, by reading the source."""

import functools
import re
from collections.abc import Collection, Iterator, Mapping

from harness.cpp.sources import Sources

_INCLUDE = re.compile(r'^#include "(tensorflow/\S+)"', re.MULTILINE)
_MOST_INCLUDES_DEEP = 4


def ops_near(path: str, sources: Sources, roots: Mapping[str, Collection[str]]) -> list[str]:
    """Those whose `roots` are the file, or else include it or its header by the shortest way."""
    includes = functools.cache(lambda file: _INCLUDE.findall(sources.text(file)))
    for name in _related_files(path):
        reached = {op: set(files) for op, files in roots.items()}
        for _ in range(_MOST_INCLUDES_DEEP if name.endswith(".h") and sources.path(name) else 1):
            if ops := [op for op, files in reached.items() if name in files]:
                return ops
            reached = {op: {h for f in files for h in includes(f)} for op, files in reached.items()}
    return []


def _related_files(path: str) -> Iterator[str]:
    """The code in tile_functor_cpu_float.cc is for tile_functor.h, or failing that tile_ops.cc."""
    yield path
    folder, _, name = path.rpartition("/")
    words = name.partition(".")[0].split("_")
    for count in range(len(words), 0 if "/kernels" in folder else len(words) - 1, -1):
        stem = f"{folder}/{'_'.join(words[:count])}"
        yield from (f"{stem}.h", f"{stem}_op.cc", f"{stem}_ops.cc")
