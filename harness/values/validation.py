"""Checks plain data against a typed value's definition."""

import functools
from typing import Any


@functools.cache
def adapter(kind: type) -> Any:
    import pydantic  # Here, because a command that reads nothing should not pay for the import.

    return pydantic.TypeAdapter(kind)
