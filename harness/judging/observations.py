"""What a scenario saw, beside what it should have seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.values.cells import Side
from harness.values.tensor import Tensor

AnomalyKind = Literal["refusal", "crash", "overrun", "malformed"]


@dataclass(frozen=True)
class Anomaly:
    """TensorFlow gave no value: it refused, crashed, overran a buffer or wrote a bad file."""

    kind: AnomalyKind
    text: str


Value = Tensor | str


@dataclass(frozen=True)
class Check:
    side: Side
    what: str
    expected: Value
    observed: Value | Anomaly
    if_distorted: Mapping[str, Value] = field(default_factory=dict)
    """For a value computed from a tensor: what each named distortion of that tensor would give."""


def anomaly_check(side: Side, anomaly: Anomaly) -> Check:
    return Check(side, "answer", "an answer", anomaly)
