"""The buffers, operators and signatures of a `.tflite` file, through the wheel's schema."""

import importlib.util
import itertools
import mmap
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from harness.errors import BadInputError
from harness.formats.schema import MalformedError, Proto, Schema
from harness.models.reading.flow import Use
from harness.models.reading.stored import Stored, pieces_of
from harness.values.dtypes import BY_NAME, STRING, DType
from harness.values.tensor import Tensor

_SCHEMA = "tensorflow/lite/python/schema_py_generated.py"
_EXTERNAL_BUFFER = 24  # Its slot in a tensor's vtable, which older schemas do not name.
_EXTERNAL = "it lies in another file, which no loader of the interpreter reads"
_CUSTOM_OPS_OF_EVERY_INTERPRETER = (
    "AudioSpectrogram",
    "Mfcc",
    "NumericVerify",
    "TFLite_Detection_PostProcess",
)
FLEX = "Flex"
"""Begins the name of an op that the interpreter hands to TensorFlow."""
AT_AN_OFFSET = "offset"
"""The encoding of a buffer that lies behind the flatbuffer."""


@dataclass(frozen=True)
class Buffer:
    stored: Stored
    number: int
    subgraph: int
    tensor: int
    parts: tuple[tuple[int, int, DType], ...]
    """Ranges of its bytes. A buffer of strings has numbers and then text."""


@dataclass(frozen=True)
class LiteTensor:
    name: str
    dtype_name: str
    shape: tuple[int, ...]
    """A size of -1 is free."""


@dataclass(frozen=True)
class Operator:
    op: str
    name: str
    """That of its first output."""
    inputs: Sequence[int]
    outputs: Sequence[int]
    options: Mapping[str, Any]
    is_custom: bool = False
    flex_node: bytes | None = None
    """For a Flex op, the NodeDef that TensorFlow is given."""


@dataclass(frozen=True)
class Subgraph:
    where: str
    tensors: Sequence[LiteTensor]
    operators: Sequence[Operator]


@dataclass(frozen=True)
class LiteSignature:
    name: str
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


class TfliteModel:
    def __init__(self, site: Path, path: Path) -> None:
        # That one module needs nothing of TensorFlow's, which takes seconds to import.
        spec = importlib.util.spec_from_file_location("tflite_schema", site / _SCHEMA)
        assert spec and spec.loader
        self._schema = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._schema)
        with path.open("rb") as file:
            self.content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if self.content[4:8] != b"TFL3":
            raise BadInputError(f"{path} is not a TFLite model: it lacks the mark TFL3")
        self._type_names = _names_in(self._schema.TensorType)
        try:
            self.root = self._schema.Model.GetRootAs(self.content, 0)
            self._ops = [*map(self._op_name, _each(self.root, "OperatorCodes"))]
            self.subgraphs = [*map(self._subgraph, range(self.root.SubgraphsLength()))]
            self.signatures = [*self._signatures()]
            self.buffers = [*self._buffers()]
        except (struct.error, ValueError, TypeError, IndexError, AttributeError) as error:
            raise damaged(path, str(error)) from error

    @property
    def operators(self) -> list[Operator]:
        return [each for subgraph in self.subgraphs for each in subgraph.operators]

    def _op_name(self, code: Any) -> tuple[str, bool]:
        """With whether it is custom."""
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        built_in = _names_in(self._schema.BuiltinOperator).get(number)
        if built_in == "CUSTOM":
            name = _text(code.CustomCode())
            return name, name not in _CUSTOM_OPS_OF_EVERY_INTERPRETER
        return built_in or f"built-in op {number}", built_in is None

    def _subgraph(self, index: int) -> Subgraph:
        subgraph = self.root.Subgraphs(index)
        tensors = [*map(self._tensor, _each(subgraph, "Tensors"))]
        operators = []
        for operator in _each(subgraph, "Operators"):
            inputs = [at for at in _each(operator, "Inputs") if tensors[at] and at >= 0]
            outputs = [at for at in _each(operator, "Outputs") if tensors[at] and at >= 0]
            options = self._schema.OperatorT.InitFromObj(operator).builtinOptions
            plain = {k: np.asarray(v).tolist() for k, v in vars(options).items()} if options else {}
            op, is_custom = self._ops[operator.OpcodeIndex()]
            name = tensors[outputs[0]].name if outputs else op
            flex_node = _flex_node(operator) if op.startswith(FLEX) else None
            operators.append(Operator(op, name, inputs, outputs, plain, is_custom, flex_node))
        return Subgraph(f"subgraph {index}", tensors, operators)

    def _tensor(self, tensor: Any) -> LiteTensor:
        dtype_name = self._type_names.get(tensor.Type(), f"type {tensor.Type()}").lower()
        shape = _each(tensor, "ShapeSignature") or _each(tensor, "Shape")
        return LiteTensor(_text(tensor.Name()), dtype_name, tuple(shape))

    def _signatures(self) -> Iterator[LiteSignature]:
        declared = _each(self.root, "SignatureDefs")
        for each in declared:
            tensors = self.subgraphs[each.SubgraphIndex()].tensors
            inputs, outputs = (
                {_text(m.Name()): m.TensorIndex() for m in _each(each, side)}
                for side in ("Inputs", "Outputs")
            )
            if max([*inputs.values(), *outputs.values()], default=0) >= len(tensors):
                raise ValueError("a signature names a tensor that does not exist")
            yield LiteSignature(_text(each.SignatureKey()), each.SubgraphIndex(), inputs, outputs)
        if all(each.SubgraphIndex() for each in declared):
            first, tensors = self.root.Subgraphs(0), self.subgraphs[0].tensors
            names = [tensor.name for tensor in tensors]
            inputs, outputs = (
                {
                    names[at] if names.count(names[at]) == 1 else f"{names[at]}:{at}": at
                    for at in _each(first, side)
                }
                for side in ("Inputs", "Outputs")
            )
            yield from [LiteSignature("", 0, inputs, outputs)] if outputs else []

    def _buffers(self) -> Iterator[Buffer]:
        seen = {0}
        for index, subgraph in enumerate(self.subgraphs):
            for at, tensor in enumerate(_each(self.root.Subgraphs(index), "Tensors")):
                number, is_external = tensor.Buffer(), _is_external(tensor)
                if number >= max(self.root.BuffersLength(), 1):
                    raise ValueError(f"there is no buffer {number}")
                data = None if number in seen else self._data(number)
                seen.add(number)
                if data or is_external:
                    parts = _parts(subgraph.tensors[at], data) if data else ()
                    stored = self._stored(subgraph, at, tensor, data, parts)
                    yield Buffer(stored, number, index, at, parts)

    def _data(self, number: int) -> memoryview:
        buffer = self.root.Buffers(number)
        if buffer.Offset() <= 1:
            return memoryview(buffer.DataAsNumpy() if buffer.DataLength() else b"")
        data = memoryview(self.content)[buffer.Offset() : buffer.Offset() + buffer.Size()]
        if len(data) != buffer.Size():
            raise ValueError(f"buffer {number} ends after the file does")
        return data

    def _stored(
        self,
        subgraph: Subgraph,
        at: int,
        tensor: Any,
        data: memoryview | None,
        parts: Sequence[tuple[int, int, DType]],
    ) -> Stored:
        def pieces() -> Iterator[Tensor]:
            assert data
            return itertools.chain(
                *(pieces_of(kind, data[start:end]) for start, end, kind in parts)
            )

        dtype_name = subgraph.tensors[at].dtype_name
        unknown = None if dtype_name in BY_NAME else f"no scenario covers the dtype {dtype_name}"
        is_behind = data and self.root.Buffers(tensor.Buffer()).Offset() > 1
        return Stored(
            kind="buffer",
            where=subgraph.where,
            name=subgraph.tensors[at].name,
            dtype_name=dtype_name,
            shape=tuple(_each(tensor, "Shape")),
            pieces=pieces if data else None,
            encoding=AT_AN_OFFSET if is_behind else None,
            unknown=unknown if data else _EXTERNAL,
            uses=tuple(
                Use(subgraph.where, each.name, each.op, each.inputs.index(at))
                for each in subgraph.operators
                if at in each.inputs
            ),
        )


def flex_node(schema: Schema, operator: Operator) -> Proto:
    try:
        node = schema.parse("NodeDef", operator.flex_node or b"")
    except MalformedError as error:
        raise BadInputError(
            f"the options of {operator.name} ({operator.op}) are damaged"
        ) from error
    node.op = operator.op.removeprefix(FLEX)
    return node


def damaged(path: Path, cause: str) -> BadInputError:
    return BadInputError(f"{path} is a truncated or damaged TFLite model: {cause}")


def _each(table: Any, vector: str) -> list[Any]:
    return [*map(getattr(table, vector), range(getattr(table, f"{vector}Length")()))]


def _names_in(enumeration: type) -> dict[int, str]:
    return {number: name for name, number in vars(enumeration).items() if name.isupper()}


def _text(name: bytes | None) -> str:
    return (name or b"").decode(errors="replace")


def _flex_node(operator: Any) -> bytes:
    """Its options are a flexbuffer of the op's name and the node."""
    if not operator.CustomOptionsLength():
        return b""
    options = flexbuffers.GetRoot(operator.CustomOptionsAsNumpy().tobytes())
    return bytes(options.AsVector[1].AsStringBytes)


def _is_external(tensor: Any) -> bool:
    slot = tensor._tab.Offset(_EXTERNAL_BUFFER)
    return bool(slot and struct.unpack_from("<I", tensor._tab.Bytes, tensor._tab.Pos + slot)[0])


def _parts(tensor: LiteTensor, data: memoryview) -> tuple[tuple[int, int, DType], ...]:
    dtype, octet = BY_NAME.get(tensor.dtype_name), BY_NAME["uint8"]
    parts: tuple[tuple[int, int, DType], ...] = ((0, len(data), dtype or octet),)
    if dtype is STRING:
        text_start = 4 * (struct.unpack_from("<I", data)[0] + 2)
        parts = ((0, text_start, BY_NAME["int32"]), (text_start, len(data), octet))
    if any(start > end or (end - start) % kind.element_size for start, end, kind in parts):
        raise ValueError(f"{len(data)} bytes do not make the {dtype} tensor {tensor.name}")
    return parts
