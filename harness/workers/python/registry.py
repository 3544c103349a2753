"""The operations that a worker offers, and the one way in which it may stand in for code."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

from .frames import Message

Operation = Callable[[Message], Message]
OPERATIONS: dict[str, Operation] = {}


def operation(function: Operation) -> Operation:
    OPERATIONS[function.__name__] = function
    return function


class StandInError(BaseException):
    """TensorFlow asked a stand-in for more than it has. No `except Exception` can hide this."""


class StandIn(SimpleNamespace):
    """An object with the given attributes, which raises when asked for any other."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        raise StandInError(f"TensorFlow used `{name}`, which the stand-in for it does not have")


def returning(value: object) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: value


@contextlib.contextmanager
def replaced(owner: object, **stand_ins: object) -> Iterator[None]:
    missing = [name for name in stand_ins if not hasattr(owner, name)]
    if missing:
        raise StandInError(f"this TensorFlow's {owner} has no {', '.join(missing)}")
    originals = {name: getattr(owner, name) for name in stand_ins}
    vars(owner).update(stand_ins)
    try:
        yield
    finally:
        vars(owner).update(originals)
