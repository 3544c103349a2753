"""Finds the harness's own code that makes a cache entry, so that the entry's key can hold it."""

import ast
import functools
from pathlib import Path

from harness.bundled import PACKAGE

# These run, store, download and report, but do not decide what an entry holds. Much depends on
# them, so an edit to one would otherwise compile all of TensorFlow again.
_PLUMBING = (
    "harness.errors",
    "harness.host",
    "harness.progress",
    "harness.cache.daily",
    "harness.cache.pins",
    "harness.cache.store",
    "harness.debian.addresses",
    "harness.debian.apt",
    "harness.debian.archives",
    "harness.debian.fetching",
    "harness.debian.tarballs",
)


def code_behind(module: str) -> dict[str, bytes]:
    """The text of one of our modules, and of all ours that it imports, however indirectly."""
    found: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in found and (source := _source_of(name)):
            found[name], imported = source
            waiting += (each for each in imported if each not in _PLUMBING)
    return found


@functools.cache
def _source_of(module: str) -> tuple[bytes, list[str]] | None:
    """Its text, and the names that it imports. None unless it is a module of ours."""
    top, *rest = module.split(".")
    file = Path(f"{PACKAGE.joinpath(*rest)}.py")
    if top != PACKAGE.name or not file.is_file():
        return None
    text, imported = file.read_bytes(), []
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.ImportFrom) and statement.module:
            imported.append(statement.module)
            imported += (f"{statement.module}.{each.name}" for each in statement.names)
    return text, imported
