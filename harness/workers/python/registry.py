"""The operations that a worker offers, and how one passes on an error of TensorFlow's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Handler = TypeVar("Handler", bound=Callable[[Any], Any])
OPERATIONS: dict[str, Callable[[Any], Any]] = {}


def operation(handler: Handler) -> Handler:
    """The function's name is that of its request in `messages.py`."""
    OPERATIONS[handler.__name__] = handler
    return handler


class NativeRefusalError(Exception):
    """Its cause is an error of the code under test."""


@contextlib.contextmanager
def refusing_with(*errors: type[Exception]) -> Iterator[None]:
    """Around a direct call of native code, which leaves no frame to show whose error it is."""
    try:
        yield
    except errors as error:
        raise NativeRefusalError from error
