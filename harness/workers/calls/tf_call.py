"""One call of one of TensorFlow's ops."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import kernels, op_def_library, op_def_registry

from .guard import attempt
from .values import Array, Outputs, converted

DTYPES = [
    tf.as_dtype(name)
    for name in """float32 int32 int64 int16 string bool float64 float16 bfloat16 complex64
    complex128 int8 uint8 uint16 uint32 uint64 quint8 qint8 qint16 quint16 qint32""".split()
]
_NUMBERS = [dtype.as_datatype_enum for dtype in DTYPES]
_NO_ONE_ANSWER = {
    **dict.fromkeys(
        ("Eig", "SelfAdjointEigV2", "Svd"), "rounding decides the signs of its vectors"
    ),
    "TensorSummary": "its output names its node; TensorSummaryV2 stands for it",
    "FakeParam": "its output is never written",
}
_ALIGNMENT = 64
_JUNK = 0x5A
MakeInput = Callable[[Array, Any], Any]


@dataclass(frozen=True)
class TfCall:
    op: str
    attributes: dict[str, Any]
    """Types are numbers of `types.proto`, and shapes are lists."""
    inputs: list[Array]

    @property
    def definition(self) -> Any:
        return op_def_registry.get(self.op)

    def setting(self, name: str) -> Any:
        if name in self.attributes:
            return self.attributes[name]
        default = next(each for each in self.definition.attr if each.name == name).default_value
        return list(default.list.type) if default.HasField("list") else default.type or default.i

    def expanded(self, arguments: Any) -> list[tuple[Any, int]]:
        """The argument and the type of each tensor."""
        return [(argument, kind) for argument in arguments for kind in self._types_of(argument)]

    def _types_of(self, argument: Any) -> list[int]:
        if argument.type_list_attr:
            return list(self.setting(argument.type_list_attr))
        count = self.setting(argument.number_attr) if argument.number_attr else 1
        return [argument.type or self.setting(argument.type_attr)] * int(count)

    @property
    def input_dtypes(self) -> list[Any]:
        return [tf.as_dtype(kind) for _, kind in self.expanded(self.definition.input_arg)]

    @property
    def output_count(self) -> int:
        return len(self.expanded(self.definition.output_arg))

    def with_setting(self, name: str, value: Any) -> TfCall:
        return replace(self, attributes={**self.attributes, name: value}).fitted()

    def fitted(self) -> TfCall:
        """With each input in the dtype that the attributes ask for."""
        return replace(self, inputs=self._mapped(lambda a, t: converted(a, t.as_numpy_dtype)))

    def _mapped(self, change: MakeInput) -> list[Any]:
        """A guess may give one array a thousand times, and it is changed once."""
        pairs = [*zip(self.inputs, self.input_dtypes)]
        distinct = {(id(array), dtype): array for array, dtype in pairs}
        changed = {key: change(array, key[1]) for key, array in distinct.items()}
        return [changed[id(array), dtype] for array, dtype in pairs]

    def answer(self, make_input: MakeInput = tf.constant) -> list[Array] | str:
        """Its outputs, or why the wheel refuses."""

        def run() -> list[Array]:
            inputs = self._mapped(make_input)
            settings = tuple(each for pair in self.attributes.items() for each in pair)
            outputs = execute.quick_execute(
                self.op.encode(), self.output_count, inputs, settings, context.context()
            )
            if any(each.dtype not in DTYPES for each in outputs):
                raise ValueError("an output is no value")
            return [as_array(each) for each in outputs]

        return attempt(run)

    def outputs(self, make_input: MakeInput = tf.constant) -> Outputs:
        return None if isinstance(answer := self.answer(make_input), str) else answer

    def attribute_protos(self) -> dict[str, Any]:
        """Without those at their default, which an older tree may not know."""
        protos = {}
        for each in (each for each in self.definition.attr if each.name in self.attributes):
            proto = op_def_library.value_to_attr_value(self.attributes[each.name], each.type, "")
            if proto != each.default_value or each.type == "type":
                protos[each.name] = proto
        return protos


def amid_junk(array: Array, dtype: Any) -> Any:
    """A tensor with junk on both sides, so that a kernel which reads too far answers otherwise."""
    values = np.asarray(array, dtype.as_numpy_dtype)
    if values.dtype.kind not in "iuf" or not values.size:  # DLPack cannot carry the others.
        return tf.constant(array, dtype)
    room = np.full(values.nbytes + 4 * _ALIGNMENT, _JUNK, np.uint8)
    start = _ALIGNMENT + -room.ctypes.data % _ALIGNMENT
    placed = np.ndarray(values.shape, values.dtype, room, start)
    placed[...] = values
    # Unlike tf.constant, this does not copy.
    return tf.experimental.dlpack.from_dlpack(placed.__dlpack__())


def as_array(tensor: Any) -> Array:
    return np.asarray(tensor.numpy(), object if tensor.dtype == tf.string else None)


def allowed_types(attribute: Any) -> list[int]:
    listed = attribute.allowed_values.list.type
    return [number for number in _NUMBERS if not listed or number in listed]


def obstacle_to(op: str) -> str | None:
    """Why no call of it is worth looking for."""
    if op in _NO_ONE_ANSWER:
        return _NO_ONE_ANSWER[op]
    definition = op_def_registry.get(op)
    arguments = [*definition.input_arg, *definition.output_arg]
    names = {each.name for each in definition.attr}
    if any(each.is_ref or (each.type and each.type not in _NUMBERS) for each in arguments):
        return "it takes or gives a resource, a variant or a reference"
    if any("func" in each.type or "tensor" in each.type for each in definition.attr):
        return "an attribute of it is a function or a tensor"
    if definition.deprecation.version:
        return "it has been withdrawn"
    if not definition.output_arg:
        return "it gives no value"
    if "shared_name" in names or (definition.is_stateful and "seed2" not in names):
        return "it keeps state or reaches outside the process"
    if any(k.device_type == "CPU" for k in kernels.get_registered_kernels_for_op(op).kernel):
        return None
    return "the wheel has no CPU kernel for it"
