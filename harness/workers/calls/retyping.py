"""From a few valid calls of one of TFLite's ops, to one for each type that its kernel takes.

TFLite has no definitions of its ops, and a kernel may take a type that it then misreads. So a type
counts as allowed only if the call gives the answer that it gave before.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .converting import quantized, sparsified
from .lite_call import LiteCall, tensor_type
from .values import Array, Outputs, are_same, converted, free_inputs, is_blind, is_worth_running

_DATA_TYPES = "float16 float32 float64 complex64 int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_INDEX_TYPES = (np.int16, np.int32, np.int64)
_MOST_BASES = 10


def valid_calls(op: str, found: Sequence[LiteCall]) -> list[LiteCall]:
    """Quantizing and sparsifying also give calls of other ops, such as DEQUANTIZE."""
    bases = _distinct(sorted(found, key=lambda call: sum(map(is_blind, call.inputs))))[:_MOST_BASES]
    if not bases:
        return []
    first = bases[0]
    with_weights = first.setting(constant=[*range(1, len(first.inputs))])
    derived = [*quantized(with_weights), *quantized(first)]
    derived += [each for call in derived for each in _unsigned(call)]
    derived += sparsified(with_weights) if op == "FULLY_CONNECTED" else []
    calls = _distinct([*bases, *_other_indices(first), *_other_data(first), *derived])
    return [_with_free(call) for call in calls]


def _distinct(calls: Sequence[LiteCall]) -> list[LiteCall]:
    """One valid call for each op, choice of types and options."""
    kinds: dict[str, LiteCall] = {}
    for call in calls:
        tensors = filter(None, [*call.settings["inputs"], *call.settings["outputs"]])
        types = [(tensor.get("type"), sorted(tensor.keys() - {"type"})) for tensor in tensors]
        if (kind := repr([call.op, call.settings["operator"], types])) not in kinds:
            outputs = call.outputs()
            if is_worth_running(outputs) and are_same(outputs, call.outputs()):
                kinds[kind] = call
    return list(kinds.values())


def _with_free(call: LiteCall) -> LiteCall:
    free = free_inputs(lambda given: replace(call, inputs=given).outputs(), call.inputs, call.free)
    return replace(call, free=free)


def _retyped(
    call: LiteCall,
    positions: Sequence[int],
    dtype: Any,
    outputs_like: int | None = None,
    change: Callable[[Array, Any], Array] = converted,
) -> LiteCall:
    new, chosen = {"type": tensor_type(dtype)}, [id(call.valued[at]) for at in positions]
    arrays = [change(a, dtype) if at in positions else a for at, a in enumerate(call.inputs)]
    return replace(call, inputs=arrays).setting(
        inputs=[{**t, **new} if id(t) in chosen else t for t in call.settings["inputs"]],
        outputs=[
            {**t, **new} if t.get("type", 0) == outputs_like else t
            for t in call.settings["outputs"]
        ],
    )


def _agree(first: Outputs, second: Outputs) -> bool:
    if first is None or second is None or [a.shape for a in first] != [a.shape for a in second]:
        return False
    pairs = [(a.real.astype(float), b) for a, b in zip(first, second) if a.dtype.kind != "O"]
    wanted = (np.trunc(a) if b.dtype.kind in "iu" else a for a, b in pairs)
    is_close = all(np.allclose(a, b.real, rtol=0.01) for a, (_, b) in zip(wanted, pairs))
    return is_close and all(b.any() or not a.any() for a, b in pairs)


def _other_data(call: LiteCall) -> Iterator[LiteCall]:
    if not call.free or (was := call.inputs[call.free[0]].dtype).kind not in "fiu":
        return
    data = [at for at in call.free if call.inputs[at].dtype == was]
    whole = _retyped(call, data, was, change=lambda a, _: converted(converted(a, np.uint8), was))
    right = whole.outputs()
    for dtype in _DATA_TYPES.split():
        for like in tensor_type(was), None:
            other = _retyped(whole, data, dtype, like, lambda array, kind: array.astype(kind))
            if _agree(right, other.outputs()):
                yield other
                break


def _other_indices(call: LiteCall) -> Iterator[LiteCall]:
    def is_checked(at: int) -> bool:
        """A kernel that takes an index's bits under the name of a float never looks at its type."""
        bits = call.inputs[at].astype(np.int32).view(np.float32)
        return _retyped(call, [at], np.float32, change=lambda *_: bits).outputs() is None

    fixed = (at for at, a in enumerate(call.inputs) if a.dtype.kind == "i" and at not in call.free)
    indices, right = [*filter(is_checked, fixed)], call.outputs()
    for chosen in [indices, *([at] for at in indices)] if indices else ():
        others = (_retyped(call, chosen, dtype) for dtype in _INDEX_TYPES)
        yield from (other for other in others if _agree(right, other.outputs()))


def _unsigned(call: LiteCall) -> Iterator[LiteCall]:
    """With uint8 in place of int8, as older converters quantized."""

    def moved(tensor: Any) -> Any:
        if not tensor or tensor.get("type") != tensor_type(np.int8) or "quantization" not in tensor:
            return tensor
        scale, zero = (tensor["quantization"][key][0] for key in ("scale", "zeroPoint"))
        parameters = {"_": "QuantizationParametersT", "scale": [scale], "zeroPoint": [zero + 128]}
        return {**tensor, "type": tensor_type(np.uint8), "quantization": parameters}

    arrays = [
        a if moved(t) is t else np.asarray(a.view(np.uint8) ^ 128, np.uint8)
        for a, t in zip(call.inputs, call.valued)
    ]
    tensors = {side: [*map(moved, call.settings[side])] for side in ("inputs", "outputs")}
    other = replace(call, inputs=arrays).setting(**tensors)
    right = [a + 128.0 if a.dtype == np.int8 else a for a in call.outputs() or ()]
    pairs = list(zip(right, other.outputs() or ()))
    if pairs and all(a.shape == b.shape and np.allclose(a, b, atol=2) for a, b in pairs):
        yield other
