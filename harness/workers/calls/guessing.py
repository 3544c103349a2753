"""Finds a valid call from an op's definition alone, by following the wheel's refusals."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from .tf_call import TfCall, allowed_types
from .values import fractions, is_worth_running

_MOST_GUESSES = 500
_SHAPES = [
    *[(2, 3), (3, 3), (3,), (), (1, 4, 4, 2), (2, 2, 2, 2), (1, 4, 4, 4, 2), (2, 2, 2, 2, 2)],
    *[(2,), (2, 3, 3), (2, 4), (3, 2), (1,), (1, 4, 4, 3), (1, 3, 3, 2), (2, 2, 2), (1, 2, 2, 4)],
]
# Not zero where that is possible, so that reading the wrong half of one shows.
_INTEGERS: list[Any] = [
    *[1, [1], [1, 0], [2, 3], [1, 1], [0, 1, 1], 2, 3, [[1, 0], [0, 1]], [[0, 1], [1, 0], [1, 2]]],
    *[[3, 2], [2, 2], [[0], [1]], [0, 1, 3], [4], [1, 2], [1, 4, 4, 2], [2, 2, 2, 2], 0, [0, 0]],
    *[[1, 4, 4, 4, 2], [2, 2, 2, 2, 2], [1, 2, 2, 1], [1, 1, 1, 1], [[0, 0], [0, 0]], [3, 3]],
]
# What an input most likely is, by its name.
_HINTS: dict[str, Any] = {
    r"(sparse|input|sp|[ab]|set\d)_indices|indices_in": [[0, 1], [1, 0], [1, 2]],
    r"shapes?$": [2, 3],
    r"splits": [0, 1, 3],
    r"segment_ids": [0, 1, 1],
    r"^(seed|counter)$": [1, 2],
    r"^num_": 3,
    r"(^|_)min(val)?($|_)": np.float32(-1.1),
    r"(^|_)max(val)?($|_)": np.float32(6.1),
    r"values": fractions([3]),
}
_SETTINGS: dict[str, list[Any]] = {
    "int": [2, 1, 3, 1021],
    "float": [0.7],
    "bool": [False, True],
    "string": ["a", "UTF-8"],
    "shape": [[2, 3]],
    "list(int)": [[1, 1, 1, 1], [1, 2, 2, 1], [1] * 5, [1, 2, 2, 2, 1], [1, 2], [1], [], [1, 1]],
    "list(float)": [[0.3, 0.55, 0.7], [1.0, 1.4, 1.4, 1.0]],
    "list(string)": [["a"], []],
    "list(shape)": [[[2, 3]], []],
}
Guess = tuple[int, ...]
"""A choice from each menu."""


def guessed_call(op: str) -> TfCall | None:
    """A guess that draws a new refusal has come further, and its neighbours are tried next."""
    menus = _Menus(TfCall(op, {}, []))
    refusals: set[str] = set()
    tried: set[Guess] = set()
    queues = [menus.uniform_guesses()]
    while queues and len(tried) < _MOST_GUESSES:
        for queue in list(reversed(queues)):
            if (guess := next((each for each in queue if each not in tried), None)) is None:
                queues = [each for each in queues if each is not queue]
                continue
            tried.add(guess)
            answer = (call := menus.call(guess)).answer()
            if not isinstance(answer, str) and is_worth_running(answer):
                return call
            reason = re.sub(r"\[[^A-Za-z]*\]|(?<!\w)-?\d+", "", str(answer)[:300])
            if reason not in refusals:
                refusals.add(reason)
                queues = [*queues[:1], *queues[1:][-2:], menus.neighbours(guess)]
    return None


class _Menus:
    def __init__(self, empty: TfCall) -> None:
        self._op, definition = empty.op, empty.definition
        self._arguments = list(definition.input_arg)
        self._settings = {each.name: _settings(each) for each in definition.attr}
        self._settings = {name: menu for name, menu in self._settings.items() if menu}
        first = TfCall(self._op, {name: menu[0] for name, menu in self._settings.items()}, [])
        self._values = [
            _values(each, first.expanded([each])[:1], seed)
            for seed, each in enumerate(self._arguments)
        ]
        self._sizes = [len(menu) for menu in (*self._values, *self._settings.values())]

    def call(self, guess: Guess) -> TfCall:
        chosen = zip(self._settings.items(), guess[len(self._values) :])
        call = TfCall(self._op, {name: menu[at] for (name, menu), at in chosen}, [])
        for argument, menu, at in zip(self._arguments, self._values, guess):
            call.inputs.extend([np.asarray(menu[at])] * len(call.expanded([argument])))
        return call.fitted()

    def uniform_guesses(self) -> Iterator[Guess]:
        """All data of one shape, which suits most ops."""
        is_data = [len(menu) == len(_SHAPES) for menu in self._values]
        for at in range(len(_SHAPES)):
            yield (*(at * data for data in is_data), *[0] * len(self._settings))

    def neighbours(self, guess: Guess) -> Iterator[Guess]:
        for choice in range(max(self._sizes, default=0)):
            for at in (at for at, size in enumerate(self._sizes) if choice < size):
                yield (*guess[:at], choice, *guess[at + 1 :])


def _settings(attribute: Any) -> list[Any]:
    if attribute.name in ("seed", "seed2"):
        return [len(attribute.name)]
    if attribute.type == "type":
        return [attribute.default_value.type or allowed_types(attribute)[0]]
    if attribute.type == "list(type)":
        return [allowed_types(attribute)[:1]]
    if attribute.HasField("default_value"):
        return []
    if listed := attribute.allowed_values.list.s:
        return [each.decode() for each in sorted(listed, reverse=True)]
    return _SETTINGS.get(attribute.type, [])


def _values(argument: Any, types: list[tuple[Any, int]], seed: int) -> list[Any]:
    hints = [value for pattern, value in _HINTS.items() if re.search(pattern, argument.name)][:1]
    if any(tf.as_dtype(kind) in (tf.int32, tf.int64) for _, kind in types):
        return [*hints, *_INTEGERS]
    return [*hints, *(fractions(shape, seed) for shape in _SHAPES)]
