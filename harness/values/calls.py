"""One call of an op, and its form as a case: a text of JSON, and then its inputs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from harness.values.cases import Case
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor

# Hash functions have a branch for each of these ranges of length.
_STRING_SIZES = (1, 3, 7, 13, 24, 50, 90, 300)
_MOST_GROWTH = 0.25


@dataclass(frozen=True)
class Call:
    op: str
    settings: Mapping[str, Any]
    """What its runtime needs besides the inputs. `constant` lists those that are not fed."""
    inputs: tuple[Tensor, ...]
    free: tuple[int, ...] = ()
    """The inputs that may hold other values, as a size, an index or a file may not."""
    dtypes: tuple[str, ...] = ()
    """Those that its kernel must be built for."""

    def as_case(self) -> Case:
        fields = {name: value for name, value in vars(self).items() if name != "inputs"}
        return (json.dumps(fields, sort_keys=True), *self.inputs)

    @classmethod
    def of(cls, case: Any) -> Self:
        fields = json.loads(case[0])
        free, dtypes = tuple(fields["free"]), tuple(fields["dtypes"])
        return cls(fields["op"], fields["settings"], tuple(case[1:]), free, dtypes)

    def __str__(self) -> str:
        """What a ledger's `call` is matched against."""
        constant = self.settings["constant"]
        inputs = (
            f"constant {each!r}" if at in constant else repr(each)
            for at, each in enumerate(self.inputs)
        )
        rest = {name: value for name, value in self.settings.items() if name != "constant"}
        return f"{self.op}({'; '.join(inputs)}) with {json.dumps(rest, sort_keys=True)}"

    def with_constants(self, positions: set[int]) -> Self:
        """Also those that it had, since some kernels take an input only as a constant."""
        constant = sorted(positions.union(self.settings["constant"]))
        return replace(self, settings={**self.settings, "constant": constant})

    def varied(self, seed: int) -> Self:
        inputs = (
            _varied(each, seed * len(self.inputs) + at + 1) if at in self.free else each
            for at, each in enumerate(self.inputs)
        )
        return replace(self, inputs=tuple(inputs))


def _varied(tensor: Tensor, seed: int) -> Tensor:
    """Any bits, but floats stay near the values that the op is known to be defined for."""
    dtype, random = tensor.dtype, np.random.default_rng(seed)
    if dtype is STRING:
        sizes = random.choice(_STRING_SIZES, tensor.size)
        letters = (random.integers(ord("a"), ord("z"), size, np.uint8) for size in sizes)
        return Tensor.of_strings([each.tobytes() for each in letters], tensor.shape)
    if dtype.kind != "float":
        return Tensor.seeded(dtype, tensor.shape, seed)
    steps = random.integers(
        0, int(_MOST_GROWTH * 2 ** (dtype.fraction_bits - 1)), tensor.words.size
    )
    is_ordinary = (tensor.magnitudes > 0) & (tensor.magnitudes < dtype.exponent_mask * 3 // 4)
    return tensor.with_words(tensor.words + (steps * is_ordinary).astype(tensor.words.dtype))
