"""How far rounding can move a result that comes from sums.

Two CPUs add in different orders, so a sum's error follows the size of its terms and not its own,
and passes on to all that is computed from it. To measure that, amd64 runs the model a few more
times with each term moved at random by a quarter of the tolerance.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.formats.const_graphs import const_node
from harness.formats.schema import Proto
from harness.judging.closeness import TOLERANCES, as_floats, differing_words
from harness.models.reading.dataflow import TOP_LEVEL, scopes_of
from harness.values.arrays import as_tensor
from harness.values.dtypes import BY_ENUM, BY_NAME, DType
from harness.values.tensor import Tensor

_INT32 = BY_NAME["int32"].enum
_RUNS = 6
_MARGIN = 4
SUMS = re.compile(
    r"Add(V2|N)?|Sub|SquaredDifference|BiasAdd|Sum|Mean|Cumsum|Einsum|.*MatMul(V\d)?|Conv|Conv\dD.*"
    r"|DepthwiseConv2dNative.*|AvgPool.*|.*Segment(Sum|Mean|SqrtN).*|FusedBatchNorm(V\d)?|I?R?FFT.*"
    r"|ADD(_N)?|SUB|SUM|MEAN|CUMSUM|FULLY_CONNECTED|BATCH_MATMUL|.*CONV.*|AVERAGE_POOL_2D|.*LSTM|.*RNN"
)
"""TensorFlow's ops, and TFLite's."""


class Noise:
    def __init__(self, seed: int, tolerance: float | None, scale: float) -> None:
        self._seed = seed
        self._scale = scale
        self._tolerance = tolerance
        self._random = np.random.default_rng(seed)

    def on_values(self, tensor: Tensor) -> Tensor:
        if not (step := self._step(tensor.dtype)):
            return tensor
        factors = self._random.uniform(1 - step, 1 + step, tensor.size)
        with np.errstate(all="ignore"):
            return as_tensor((as_floats(tensor) * factors).reshape(tensor.shape), tensor.dtype)

    def add_to_sums(self, graph: Proto, definitions: Mapping[str, Proto]) -> None:
        """Changes the graph."""
        for where, nodes in scopes_of(graph):
            for node in [n for n in nodes if SUMS.fullmatch(n.op) and "T" in n.attr]:
                if (dtype := BY_ENUM.get(node.attr["T"].type)) and self._step(dtype):
                    for at in _terms(node, definitions[node.op]):
                        name = f"{node.name}/xarch_noise_{at}"
                        node.input[at] = self._moved(nodes, where, name, node.input[at], dtype)

    def _step(self, dtype: DType) -> float:
        if dtype.fraction_bits not in TOLERANCES or dtype.parts > 1:
            return 0
        usual = TOLERANCES[dtype.fraction_bits]
        return (usual if self._tolerance is None else self._tolerance) * self._scale / _MARGIN

    def _moved(self, nodes: Proto, where: str, name: str, term: str, dtype: DType) -> str:
        def add(fields: dict[str, Any], output: str) -> str:
            node = nodes.add(**fields)
            return str(node.name if where == TOP_LEVEL else f"{node.name}:{output}:0")

        def op(kind: str, output: str, *inputs: str, **attributes: object) -> str:
            attr = {"T": {"type": dtype.enum}, **attributes}
            fields = {"name": f"{name}/{len(nodes)}", "op": kind, "input": inputs, "attr": attr}
            return add(fields, output)

        def number(value: float) -> str:
            fields = const_node(f"{name}/{len(nodes)}", as_tensor(np.array(value), dtype), "typed")
            # The control edge puts it in the same frame of a TensorFlow 1 loop.
            return add({**fields, "input": [f"^{shape.partition(':')[0]}"]}, "output")

        step, shape = self._step(dtype), op("Shape", "output", term, out_type={"type": _INT32})
        settings = {"T": {"type": _INT32}, "dtype": {"type": dtype.enum}}
        seeds = {"seed": {"i": self._seed}, "seed2": {"i": int(self._random.integers(1 << 30))}}
        uniform = op("RandomUniform", "output", shape, **settings, **seeds)
        factor = op("AddV2", "z", op("Mul", "z", uniform, number(2 * step)), number(1 - step))
        return op("Mul", "z", term, factor)


def _terms(node: Proto, definition: Proto) -> Iterable[int]:
    """The positions of its inputs that are of the type T."""
    if any(each.number_attr for each in definition.input_arg):
        return [at for at, source in enumerate(node.input) if not source.startswith("^")]
    return [at for at, each in enumerate(definition.input_arg) if each.type_attr == "T"]


def slack_of(
    usual: Sequence[Tensor],
    on_wheel: Callable[[Noise | None], Iterable[Tensor]],
    tolerance: float | None,
    scale: float = 1,
) -> list[NDArray[Any]]:
    """For each word of each result: how far a float may be off, or whether another may be.

    The wheel is measured against itself, even if `usual` is the control's: that lacks the kernels
    for the noise, and a difference between the two is no rounding.
    """
    slack, unmoved = [np.zeros(each.size * each.dtype.parts) for each in usual], [*on_wheel(None)]
    for seed in range(1, _RUNS + 1):
        noisy = on_wheel(Noise(seed, tolerance, scale))
        for most, like, right, moved in zip(slack, usual, unmoved, noisy, strict=True):
            if not like.shape == right.shape == moved.shape:
                continue
            with np.errstate(all="ignore"):
                if right.dtype.fraction_bits in TOLERANCES:
                    distance = _MARGIN * np.abs(as_floats(moved) - as_floats(right))
                else:
                    distance = differing_words(right, moved)
                np.maximum(most, np.where(np.isfinite(distance), distance, 0), out=most)
    return slack
