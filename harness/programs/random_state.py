"""A `tf.random.Generator`: Philox's counter and key, in a variable."""

from typing import Any

from harness.programs.graph import Output
from harness.programs.state import Step, start, step
from harness.programs.variables import NamedVariables

_PHILOX, _STATE_SIZE = 1, 3


class Generator(NamedVariables):
    dtypes = ("int64",)
    usual = "VarHandleOp RngSkip StatefulUniformFullInt StatefulStandardNormalV2"

    @start("VarHandleOp")
    def seed(self, step: Step) -> None:
        self.declare(step.op)
        self._state = self.variable("state", step.values.resized([_STATE_SIZE]))

    def arguments(self, step: Step) -> dict[str, Any]:
        return {
            "resource": self._state,
            "algorithm": _PHILOX,
            "alg": _PHILOX,
            # Far enough to carry from one 32-bit word of the counter into the next.
            "delta": step.random.getrandbits(40),
            "shape": lambda: self.build.value([2, 3], step.random.choice(["int32", "int64"])),
        }

    @step("RngSkip RngReadAndSkip")
    def skip(self, step: Step) -> list[Output]:
        return self.call(step)

    @step("StatefulUniform StatefulStandardNormalV2 StatefulTruncatedNormal")
    def draw_floats(self, step: Step) -> list[Output]:
        return self.call(step, dtype="float32")

    @step("StatefulUniformInt")
    def draw_integers(self, step: Step) -> list[Output]:
        dtype = step.random.choice(["int32", "int64"])
        return self.call(step, dtype=dtype, minval=-258, maxval=0x01020304)

    @step("StatefulRandomBinomial")
    def draw_counts(self, step: Step) -> list[Output]:
        return self.call(step, T="float32", counts=[9.0] * 3, probs=[0.6], dtype="int32")

    @step("StatefulUniformFullInt")
    def split(self, step: Step) -> list[Output]:
        """As `Generator.split` makes a new state. The program goes on with that."""
        (drawn,) = self.call(step, shape=[_STATE_SIZE], shape_dtype="int32", dtype="int64")
        self.restore({"state": drawn})
        return [drawn]
