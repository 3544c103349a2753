"""Builds a TFLite model as plain data, and one for a whole program."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.formats.tflite import TENSOR_TYPES
from harness.programs.program import Program
from harness.protocol.messages import TfliteContent, TfliteObject
from harness.protocol.wire import to_wire
from harness.values.tensor import Tensor
from harness.workers.python.tflite_models import content_of, model_holding

_TYPES = {**TENSOR_TYPES, "resource": 13}


@dataclass(frozen=True)
class Kind:
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Value:
    index: int
    kind: Kind


class Subgraph:
    """The first is the model's main one, and keeps what they all share."""

    def __init__(self, main: "Subgraph | None" = None) -> None:
        self._main: Subgraph = main or self
        self._all: list[Subgraph] = main._all if main else []
        self._all.append(self)
        self.ops: list[str] = main.ops if main else []
        self.buffers: list[TfliteContent] = main.buffers if main else []
        self.feeds: list[Tensor] = []
        self._fields: TfliteObject = {"_": "SubGraphT"}
        self._fields |= {name: [] for name in ("tensors", "inputs", "outputs", "operators")}

    @property
    def model(self) -> TfliteObject:
        codes = [{"_": "OperatorCodeT", "name": op} for op in self.ops]
        return model_holding([each._fields for each in self._all], codes)

    def tensor(self, kind: Kind, **fields: Any) -> Value:
        described = {"_": "TensorT", "type": _TYPES[kind.dtype], "shape": [*kind.shape], **fields}
        self._fields["tensors"].append(described)
        return Value(len(self._fields["tensors"]) - 1, kind)

    def constant(self, tensor: Tensor) -> Value:
        self.buffers.append(content_of(to_wire(tensor)))
        return self.tensor(Kind(tensor.dtype.name, tensor.shape), buffer=len(self.buffers))

    def fed(self, tensor: Tensor, **fields: Any) -> Value:
        self.feeds.append(tensor)
        return self._input(Kind(tensor.dtype.name, tensor.shape), **fields)

    def operator(
        self,
        op: str,
        inputs: Sequence[Value | Tensor | None],
        gives: Sequence[Kind],
        options: str = "",
        **fields: Any,
    ) -> list[Value]:
        """A tensor is a constant. `fields` are those of the options, or else of the operator."""
        values = [self.constant(each) if isinstance(each, Tensor) else each for each in inputs]
        outputs = [*map(self.tensor, gives)]
        self.ops += [op] * (op not in self.ops)
        self._fields["operators"].append(
            {
                "_": "OperatorT",
                "opcodeIndex": self.ops.index(op),
                "inputs": [each.index if each else -1 for each in values],
                "outputs": [each.index for each in outputs],
                **({"options": {"_": f"{options}OptionsT", **fields}} if options else fields),
            }
        )
        return outputs

    def give(self, values: Sequence[Value]) -> None:
        self._fields["outputs"] += [each.index for each in values]

    def subgraph(self, kinds: Sequence[Kind], body: Callable[..., Sequence[Value]]) -> int:
        """`body` is given the new subgraph and its inputs."""
        inner = Subgraph(self._main)
        inner.give(body(inner, *map(inner._input, kinds)))
        return self._all.index(inner)

    def _input(self, kind: Kind, **fields: Any) -> Value:
        value = self.tensor(kind, **fields)
        self._fields["inputs"].append(value.index)
        return value


def model_of(program: Program) -> tuple[Subgraph, list[str]]:
    """With the name of each output."""
    main, names = Subgraph(), []
    state = program.state(main, program.steps[0])
    for at, step in enumerate(map(replace, program.steps)):
        main.give(outputs := state.take(step))
        names += [f"{program.label(at)}: output {number}" for number in range(len(outputs))]
    return main, names
