"""The one way in which a worker stands in for TensorFlow's code. What goes wrong here is ours."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

RAISED: list[StandInError] = []
"""Each one since the request began, since TensorFlow has a few bare `except`s."""


class StandInError(BaseException):
    """A stand-in failed, or was asked for more than it has."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        RAISED.append(self)


def lacking(_stand_in: object, name: str) -> NoReturn:
    """A stand-in's `__getattr__`."""
    if name.startswith("__"):
        raise AttributeError(name)
    raise StandInError(f"TensorFlow used `{name}`, which the stand-in for it does not have")


class StandIn(SimpleNamespace):
    """An object with the given attributes, which raises when asked for any other."""

    def __init__(self, **attributes: object) -> None:
        super().__init__(**{name: guarded(value) for name, value in attributes.items()})

    __getattr__ = lacking


def is_tensorflows_type(error: BaseException) -> bool:
    return type(error).__module__.startswith("tensorflow.")


def guarded(stand_in: Any) -> Any:
    """The same function or class, but TensorFlow cannot take its mistakes for its own errors."""
    if isinstance(stand_in, property):
        return property(guarded(stand_in.fget))
    if isinstance(stand_in, type):
        for name, member in list(vars(stand_in).items()):
            if name != "__getattr__" and (callable(member) or isinstance(member, property)):
                setattr(stand_in, name, guarded(member))
        return stand_in
    if not callable(stand_in):
        return stand_in

    @functools.wraps(stand_in)
    def call(*args: object, **kwargs: object) -> object:
        try:
            return stand_in(*args, **kwargs)
        except Exception as error:
            if is_tensorflows_type(error):  # Raised on purpose, as the native code would.
                raise
            raise StandInError(f"a stand-in raised {error!r}") from error

    return call


def returning(value: object) -> Callable[..., Any]:
    return lambda *_args, **_kwargs: value


@contextlib.contextmanager
def replaced(owner: object, **stand_ins: object) -> Iterator[None]:
    missing = [name for name in stand_ins if not hasattr(owner, name)]
    if missing:
        raise StandInError(f"this TensorFlow's {owner} has no {', '.join(missing)}")
    originals = {name: getattr(owner, name) for name in stand_ins}
    vars(owner).update({name: guarded(value) for name, value in stand_ins.items()})
    try:
        yield
    finally:
        vars(owner).update(originals)
