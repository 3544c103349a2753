"""What names such as `newest` stood for when a night was planned, so that all its jobs agree."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import TypeVar, cast

from harness.errors import BadInputError
from harness.values.validation import adapter

T = TypeVar("T")
PINS_SETTING = "TF_CROSSARCH_PINS"


def pinned_by_the_night(name: str, kind: type[T]) -> T | None:
    try:
        pins = dict(json.loads(os.environ.get(PINS_SETTING) or "{}"))
        return adapter(cast(type, kind)).validate_python(pins[name]) if name in pins else None
    except (ValueError, TypeError) as error:
        raise BadInputError(f"{PINS_SETTING} is not the `pins` of a night's plan") from error


@contextlib.contextmanager
def holding_to(pins: str) -> Iterator[None]:
    """In the environment, which every process of a job inherits."""
    before = os.environ.get(PINS_SETTING, "")
    os.environ[PINS_SETTING] = pins
    try:
        yield
    finally:
        os.environ[PINS_SETTING] = before
