"""XLA's LiteralProto, whose byte fields are little-endian on every CPU."""

import math

from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import checked_tensor, typed_values
from harness.values.dtypes import BY_NAME, DType
from harness.values.tensor import Tensor

# dtype: its number among XLA's primitive types, and the field of a LiteralProto for it.
_TYPES = {
    "bool": (1, "preds"),
    "int4": (21, "s4s"),
    "int8": (2, "s8s"),
    "int16": (3, "s16s"),
    "int32": (4, "s32s"),
    "int64": (5, "s64s"),
    "uint4": (22, "u4s"),
    "uint8": (6, "u8s"),
    "uint16": (7, "u16s"),
    "uint32": (8, "u32s"),
    "uint64": (9, "u64s"),
    "float8_e5m2": (19, "f8e5m2s"),
    "float8_e4m3fn": (20, "f8e4m3fns"),
    "float16": (10, "f16s"),
    "bfloat16": (16, "bf16s"),
    "float32": (11, "f32s"),
    "float64": (12, "f64s"),
    "complex64": (15, "c64s"),
    "complex128": (18, "c128s"),
}
XLA_DTYPES = tuple(BY_NAME[name] for name in _TYPES)
_BY_NUMBER = {number: BY_NAME[name] for name, (number, _) in _TYPES.items()}


def element_type(dtype: DType) -> int:
    return _TYPES[dtype.name][0]


def dtype_of_element_type(number: int) -> DType:
    if number not in _BY_NUMBER:
        raise MalformedError(f"a literal has the unexpected element type {number}")
    return _BY_NUMBER[number]


def literal_proto(schema: Schema, tensor: Tensor) -> Proto:
    number, field = _TYPES[tensor.dtype.name]
    rank = len(tensor.shape)
    shape = {
        "element_type": number,
        "dimensions": tensor.shape,
        "is_dynamic_dimension": [False] * rank,
        "layout": {"minor_to_major": range(rank - 1, -1, -1)},
    }
    holds_bytes = isinstance(getattr(schema.new("xla.LiteralProto"), field), bytes)
    values = tensor.data if holds_bytes else typed_values(tensor)
    return schema.new("xla.LiteralProto", shape=shape, **{field: values})


def tensor_in_literal(proto: Proto) -> Tensor:
    dtype = dtype_of_element_type(proto.shape.element_type)
    values = getattr(proto, _TYPES[dtype.name][1])
    if not isinstance(values, bytes):
        if len(values) % dtype.parts:
            raise MalformedError("a complex literal has an odd count of parts")
        values = Tensor.of_words(dtype, values).data
    return checked_tensor(dtype, proto.shape.dimensions, values)


def constant_of_module(module: Proto) -> Tensor:
    """The value of a computation that is one constant, or one scalar broadcast."""
    instructions = module.computations[0].instructions
    opcodes = [instruction.opcode for instruction in instructions]
    if opcodes not in (["constant"], ["constant", "broadcast"]):
        raise MalformedError(f"the Const compiled to {opcodes}")
    value = tensor_in_literal(instructions[0].literal)
    if opcodes == ["constant"]:
        return value
    shape = instructions[1].shape.dimensions
    return checked_tensor(value.dtype, shape, value.data * math.prod(shape))
