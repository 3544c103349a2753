"""What a scenario saw, beside what it should have seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.values.cells import Side
from harness.values.tensor import Tensor

TroubleKind = Literal["refusal", "crash", "overrun", "malformed"]


@dataclass(frozen=True)
class Trouble:
    """TensorFlow gave no value: it refused, crashed, overran a buffer or wrote a bad file."""

    kind: TroubleKind
    text: str


Value = Tensor | str


@dataclass(frozen=True)
class Check:
    side: Side
    what: str
    expected: Value
    observed: Value | Trouble
    if_distorted: Mapping[str, Value] = field(default_factory=dict)
    """For a value computed from a tensor: what each named distortion of that tensor would give."""


def trouble_check(side: Side, trouble: Trouble) -> Check:
    return Check(side, "answer", "an answer", trouble)
