"""Writes the catalogue: for each op of each runtime, a frame with its calls or why it has none."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import text_format

from ...protocol.frames import encode_frame
from ..python.arrays import from_array
from . import retyping, varying
from .converting import converted_calls
from .guard import guarded
from .guessing import guessed_call
from .lite_call import OP_NAMES, LiteCall
from .lite_examples import own_calls
from .own_examples import EXAMPLES
from .recording import docstring_examples, recorded
from .tf_call import TfCall, obstacle_to

_NONE_FOUND = "no valid call of it was found"
_MOST_LITE_CALLS = 40
Found = tuple[list[varying.Valid], list[list[LiteCall]]]


def main(folder: Path, wanted: Sequence[str] | None, to_convert: Sequence[str] | None) -> None:
    """TFLite's calls are made of those of `to_convert`. None stands for all of TensorFlow's ops."""
    warnings.simplefilter("ignore")
    own = guarded(lambda: recorded(EXAMPLES))
    documented = guarded(lambda: recorded(docstring_examples()), cpu_seconds=600)
    if not own or not documented:
        raise RuntimeError("the examples crash this wheel, or run no op")
    models: dict[str, list[list[LiteCall]]] = {}
    for op in sorted(name for name in dir(tf.raw_ops) if name[0].isupper()):
        is_wanted, converts = (ops is None or op in ops for ops in (wanted, to_convert))
        if not is_wanted and not converts:
            continue
        search = functools.partial(_search, op, own.get(op, []), documented.get(op, []), converts)
        obstacle = obstacle_to(op)
        valid, models[op] = (
            None if obstacle else _found(search, op in own or op in documented)
        ) or ([], [])
        _write(folder / "tensorflow" / op, [*_tensorflow_entries(valid)], obstacle)
    if to_convert is None or to_convert:
        _write_lite(folder, models)


def _write_lite(folder: Path, models: dict[str, list[list[LiteCall]]]) -> None:
    """`models` has the calls in each model that the converter made, by TensorFlow's op."""
    found: dict[str, list[LiteCall]] = {name: [] for name in OP_NAMES.values()}
    made = [
        (origin, call, len(each)) for origin in models for each in models[origin] for call in each
    ]
    whole = [(origin, call) for origin, call, count in made if count == 1]
    for call in [call for _, call in whole] + own_calls():
        found.setdefault(call.op, []).append(call)
    # One step of a longer sum has odd values, so it serves only if there is nothing else.
    pieces = [(origin, call) for origin, call, _ in made if not found[call.op]]
    for _, call in pieces:
        found[call.op].append(call)
    (folder / "converted.txt").write_text("\n".join({origin for origin, _ in whole + pieces}))
    calls: dict[str, list[LiteCall]] = {op: [] for op in found}
    for op in (op for op in found if found[op]):
        for call in guarded(functools.partial(retyping.valid_calls, op, found[op])) or ():
            calls[call.op].append(call)
    for op, each in calls.items():
        _write(folder / "tflite" / op, [*_lite_entries(each[:_MOST_LITE_CALLS])], None)


def _found(search: Callable[[bool], Found], has_examples: bool) -> Found | None:
    """Guesses that crash too often must not cost an op its examples."""
    found = guarded(lambda: search(True))
    return guarded(lambda: search(False)) if found is None and has_examples else found


def _search(
    op: str, own: Sequence[TfCall], documented: Sequence[TfCall], converts: bool, may_guess: bool
) -> Found:
    valid = varying.valid_calls(op, own, guessed_call(op) if may_guess else None, documented)
    return valid, converted_calls(valid) if converts else []


def _tensorflow_entries(calls: Sequence[varying.Valid]) -> Iterator[dict[str, Any]]:
    for valid in calls:
        call = valid.call
        attributes = {
            name: text_format.MessageToString(value, as_one_line=True)
            for name, value in call.attribute_protos().items()
        }
        types = [*call.input_dtypes, *(k for _, k in call.expanded(call.definition.output_arg))]
        yield {
            "settings": {"attributes": attributes, "outputs": call.output_count, "constant": []},
            "inputs": [from_array(*pair) for pair in zip(call.inputs, call.input_dtypes)],
            "free": valid.free,
            "dtypes": sorted({tf.as_dtype(each).name for each in types}),
        }


def _lite_entries(calls: Sequence[LiteCall]) -> Iterator[dict[str, Any]]:
    for call in calls:
        inputs = [from_array(array, array.dtype) for array in call.inputs]
        yield {"settings": call.settings, "inputs": inputs, "free": call.free, "dtypes": []}


def _write(file: Path, calls: list[dict[str, Any]], obstacle: str | None) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(encode_frame(0, {"calls": calls, "obstacle": obstacle or _NONE_FOUND}))
