"""tf-crossarch: big-endian continuous integration for TensorFlow.

These names are the public API, as `docs/api.md` describes it. Each is imported on first use,
because pytest loads this package in every project that installs it.
"""

import importlib.util
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.api import *  # noqa: F403


def __getattr__(name: str) -> object:
    if importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    return getattr(importlib.import_module("harness.api"), name)
