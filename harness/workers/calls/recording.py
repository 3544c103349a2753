"""Records the ops that examples run: those in the wheel's docstrings, and a few of our own."""

from __future__ import annotations

import doctest
import functools
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_callbacks

from .guard import attempt
from .tf_call import DTYPES, TfCall, as_array, obstacle_to
from .values import MOST_ELEMENTS

# Their examples only compute.
_MODULES = re.compile(
    r"tensorflow\.python\.ops\.(ragged\.ragged_|gen_)?(array|bincount|bitwise|clip|image|linalg"
    r"|manip|math|nn|parsing|sets|sort|sparse|special_math|stateless_random|string)(_ops)?(_impl)?"
)
_PLAIN: dict[str, Callable[[Any], Any]] = {
    "type": lambda value: tf.as_dtype(value).as_datatype_enum,
    "shape": lambda value: tf.TensorShape(value).as_list(),
    "string": tf.compat.as_bytes,
    "int": int,
    "float": float,
    "bool": bool,
}


def docstring_examples() -> Iterator[Callable[[], object]]:
    parser = doctest.DocTestParser()
    for name in sorted(filter(_MODULES.fullmatch, sys.modules)):
        functions = (each for each in vars(sys.modules[name]).values() if callable(each))
        for text in dict.fromkeys(each.__doc__ or "" for each in functions):
            scope = {"tf": tf, "np": np}
            examples = (
                attempt(functools.partial(parser.get_examples, text)) if ">>>" in text else []
            )
            for example in [] if isinstance(examples, str) else examples:
                yield functools.partial(exec, example.source, scope)


def recorded(examples: Iterable[Callable[[], object]]) -> dict[str, list[TfCall]]:
    calls: dict[str, list[TfCall]] = {}
    is_ruled_out = functools.lru_cache(None)(obstacle_to)

    def record(op: str, inputs: Any, settings: Any, *_: Any, graph: Any = None, **__: Any) -> None:
        if graph is not None or is_ruled_out(op := tf.compat.as_str(op)):
            return
        call = TfCall(op, {}, [])
        kinds = {each.name: each.type for each in call.definition.attr}
        for name, value in zip((settings or ())[::2], (settings or ())[1::2]):
            if value is not None:
                call.attributes[name] = _plain(kinds[name], value)
        if all(dtype in DTYPES for dtype in call.input_dtypes):
            # An input arrives as its caller gave it, perhaps as a list.
            call.inputs.extend(map(as_array, map(tf.convert_to_tensor, inputs, call.input_dtypes)))
            if all(array.size <= MOST_ELEMENTS for array in call.inputs):
                calls.setdefault(op, []).append(call)

    op_callbacks.add_op_callback(record)
    tf.random.set_seed(1)
    np.random.seed(1)
    for example in examples:
        attempt(example)
    return calls


def _plain(kind: str, value: Any) -> Any:
    if kind.startswith("list("):
        return [_PLAIN[kind[5:-1]](each) for each in value]
    return _PLAIN[kind](value)
