"""What an op would answer if it misread part of its call, or misplaced its output's bytes."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from harness.judging.computations import Answer
from harness.judging.distortions import DISTORTIONS
from harness.judging.observations import Anomaly
from harness.values.calls import Call
from harness.values.tensor import Tensor

INPUTS, OUTPUTS = "inputs", "outputs"
_IN_WORDS = {
    "high_half": "cut to its high half",
    "unswapped": "in the other byte order",
    "words_exchanged": "with the halves of each 64 bits exchanged",
}


@dataclass(frozen=True)
class CallDistortion:
    bits: str
    parts: tuple[str, ...]
    """Each is `inputs`, `outputs`, an input's position, or an option that is a list of floats."""

    def __str__(self) -> str:
        named = (f"input {part}" if part.isdigit() else f"the {part}" for part in self.parts)
        return f"{' and '.join(named)} {_IN_WORDS.get(self.bits, self.bits.replace('_', ' '))}"

    def answer(self, call: Call, ask: Callable[[Call], Answer]) -> Answer:
        """`ask` makes a call on amd64."""
        distort = DISTORTIONS[self.bits]
        inputs = (
            distort(each) if {INPUTS, str(at)} & {*self.parts} else each
            for at, each in enumerate(call.inputs)
        )
        settings = json.loads(json.dumps(call.settings), object_hook=self._with_options)
        answer = ask(replace(call, inputs=tuple(inputs), settings=settings))
        if isinstance(answer, Anomaly) or OUTPUTS not in self.parts:
            return answer
        return {name: distort(each) for name, each in answer.items()}

    def _with_options(self, fields: dict[str, Any]) -> dict[str, Any]:
        for name in fields.keys() & {*self.parts} - {INPUTS, OUTPUTS}:
            floats = Tensor.of_words("float32", np.array(fields[name], "<f4").view("<u4").tolist())
            fields[name] = DISTORTIONS[self.bits](floats).words.view("<f4").tolist()
        return fields


def suspected(call: Call) -> Iterator[CallDistortion]:
    """The usual faults, to try on a difference. Only data is swapped: a size would become huge."""
    yield CallDistortion("unswapped", (OUTPUTS,))
    yield CallDistortion("unwritten", (OUTPUTS,))
    for at, each in enumerate(call.inputs):
        if each.dtype.name in ("int32", "int64"):
            yield CallDistortion("high_half", (str(at),))
        if each.dtype.swappable and at in call.free:
            yield CallDistortion("unswapped", (str(at),))
