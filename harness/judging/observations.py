"""What a scenario saw, beside what it should have seen."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.values.cells import Side
from harness.values.tensor import Tensor

AnomalyKind = Literal["refusal", "crash", "overrun", "malformed", "stored_as", "assertion"]


@dataclass(frozen=True)
class Anomaly:
    """Anything from TensorFlow but a value.

    It refused, crashed, overran a buffer, wrote a bad file, stored a constant in an encoding
    other than the cell's, or failed an assertion of one of its own tests.
    """

    kind: AnomalyKind
    text: str


Value = Tensor | str


class OfSecondInterpreter(str):
    """The name of a check of what a TFLite model gives its second interpreter."""


@dataclass(frozen=True)
class Check:
    side: Side
    what: str
    expected: Value
    observed: Value | Anomaly
    if_distorted: Mapping[str, Value] = field(default_factory=dict)
    """For a value computed from a tensor: what each named distortion of that tensor would give."""

    @property
    def is_of_second_interpreter(self) -> bool:
        return isinstance(self.what, OfSecondInterpreter)


def anomaly_check(side: Side, anomaly: Anomaly) -> Check:
    return Check(side, "answer", "an answer", anomaly)
