"""A program, and its form as a call: its steps are settings, and their values the inputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from harness.programs.state import State, Step
from harness.values.calls import Call

AFTER_THE_STOP = "step {}, once restored"


@dataclass(frozen=True)
class Program:
    op: str
    """The one that it is meant to test."""
    state: type[State[Any]]
    steps: tuple[Step, ...]
    stop: int | None = None
    """After how many steps the state moves to the reader."""
    options: tuple[str, ...] = ()
    """For TFLite's interpreter."""

    def as_call(self) -> Call:
        settings = {
            "state": self.state.__name__,
            "steps": [[step.op, step.seed] for step in self.steps],
            "stop": self.stop,
            "options": [*self.options],
        }
        values = tuple(step.values for step in self.steps)
        return Call(self.op, settings, values, (*range(len(values)),), (values[0].dtype.name,))

    @classmethod
    def of(cls, call: Call, states: Sequence[type[State[Any]]]) -> Self:
        settings = call.settings
        (state,) = (each for each in states if each.__name__ == settings["state"])
        pairs = zip(settings["steps"], call.inputs, strict=True)
        steps = tuple(Step(op, values, seed) for (op, seed), values in pairs)
        return cls(call.op, state, steps, settings["stop"], (*settings["options"],))

    def label(self, at: int) -> str:
        """How the names of a step's results begin."""
        return f"step {at + 1} ({self.steps[at].op})"

    def without(self, at: int) -> Self:
        stop = self.stop and self.stop - (at < self.stop)
        return replace(self, steps=self.steps[:at] + self.steps[at + 1 :], stop=stop)

    def __str__(self) -> str:
        """What a ledger's `call` is matched against."""
        words = [step.op for step in self.steps]
        if self.stop:
            words.insert(self.stop, "save and restore")
        options = f" with {', '.join(self.options)}" if self.options else ""
        values = "; ".join(repr(step.values) for step in self.steps)
        return f"{', then '.join(words)}{options}, on {values}"
