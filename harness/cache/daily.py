"""Answers from the network that are asked for once a day, such as a package's releases."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar, cast

from harness.cache.store import Cache
from harness.errors import SetupError
from harness.progress import progress
from harness.values.validation import adapter

T = TypeVar("T")

_ONE_DAY = 24 * 3600


def asked_daily(cache: Cache, name: str, kind: type[T], ask: Callable[[], T]) -> T:
    """With no network, the last answer serves."""
    file = cache.root / f"releases-{name}.json"
    typed = adapter(cast(type, kind))
    with cache.locked(file.name):
        known: T | None = None
        with contextlib.suppress(OSError, ValueError):
            known = typed.validate_json(file.read_bytes())
        if known and time.time() - file.stat().st_mtime < _ONE_DAY:
            return known
        try:
            known = ask()
        except SetupError:
            if not known:
                raise
            progress.info("cannot list the releases of %s, so using the last list", name)
        file.write_bytes(typed.dump_json(known))
        return known
