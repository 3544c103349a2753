"""From a few valid calls of one of TensorFlow's ops, to one for each type and setting it allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from .tf_call import TfCall, allowed_types, amid_junk
from .values import are_same, free_inputs, is_blind, is_worth_running

_INDEX_TYPES = {
    dtype.as_datatype_enum
    for dtype in (tf.int16, tf.int32, tf.int64, tf.uint16, tf.uint32, tf.uint64)
}
_MOST_OWN = 4
# Their definitions let two types differ, which their kernels take to be one.
_TYPES_GO_TOGETHER = ("SparseAdd",)


@dataclass(frozen=True)
class Valid:
    call: TfCall
    free: list[int]
    is_retyped_data: bool


def valid_calls(
    op: str, own: Sequence[TfCall], guessed: TfCall | None, documented: Sequence[TfCall]
) -> list[Valid]:
    fullest = sorted(filter(_is_valid, documented[:12]), key=_telling_numbers, reverse=True)
    found = [*own[:_MOST_OWN], *filter(None, [guessed]), *fullest[:1]]
    bases = [_less_blind(call) for call in found if _is_valid(call)]
    valid = [_with_free(base, False) for base in bases]
    seen = set()
    # Each change is made once, so to the call in which a misread index shows best.
    bases.sort(key=lambda call: sum(map(is_blind, call.inputs)))
    for base in bases if op not in _TYPES_GO_TOGETHER else ():
        for change, call, is_data in _variations(base):
            if change not in seen and _is_valid(call):
                seen.add(change)
                valid.append(_with_free(call, is_data))
    return valid


def _is_valid(call: TfCall) -> bool:
    outputs = call.outputs()
    is_seeded = call.definition.is_stateful and call.attributes.get("seed2")
    if not is_worth_running(outputs):
        return False
    return bool(is_seeded) or are_same(outputs, call.outputs(amid_junk))


def _telling_numbers(call: TfCall) -> int:
    return min(
        40, sum(int(np.count_nonzero(each)) for each in call.inputs if each.dtype.kind != "O")
    )


def _less_blind(call: TfCall) -> TfCall:
    for at, array in enumerate(call.inputs):
        if is_blind(array):
            inputs = [*call.inputs[:at], np.ones_like(array), *call.inputs[at + 1 :]]
            call = better if _is_valid(better := replace(call, inputs=inputs)) else call
    return call


def _is_index(attribute: Any) -> bool:
    return set(allowed_types(attribute)) <= _INDEX_TYPES


def _variations(base: TfCall) -> Iterator[tuple[object, TfCall, bool]]:
    first_type = next((each.type_attr for each in base.definition.input_arg if each.type_attr), "")
    for attribute in base.definition.attr:
        name = attribute.name
        if attribute.type == "type":
            is_data = not _is_index(attribute) and name in ("T", "dtype", first_type)
            for kind in allowed_types(attribute):
                if kind != base.setting(name):
                    yield (name, kind), base.with_setting(name, kind), is_data
        elif attribute.type == "bool":
            value = not base.attributes.get(name, attribute.default_value.b)
            yield name, base.with_setting(name, value), False
        elif attribute.type == "string":
            for text in attribute.allowed_values.list.s:
                if text != tf.compat.as_bytes(base.attributes.get(name, attribute.default_value.s)):
                    yield (name, text), base.with_setting(name, text), False


def _with_free(call: TfCall, is_retyped_data: bool) -> Valid:
    attributes = {each.name: each for each in call.definition.attr}

    def is_data(argument: Any) -> bool:
        if argument.type:
            return argument.type not in _INDEX_TYPES
        return not _is_index(attributes[argument.type_attr or argument.type_list_attr])

    arguments = call.expanded(call.definition.input_arg)
    candidates = [at for at, (argument, _) in enumerate(arguments) if is_data(argument)]
    if "Random" in call.op:  # A huge integer rate would show the rounding of floats.
        candidates = [at for at in candidates if call.inputs[at].dtype.kind not in "iu"]
    free = free_inputs(lambda given: replace(call, inputs=given).outputs(), call.inputs, candidates)
    return Valid(call, free, is_retyped_data)
