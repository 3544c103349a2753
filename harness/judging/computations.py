"""Holds what s390x computed to amd64: for one op in a sweep, and for a user's whole model.

The wheel is asked first. It is another version than the C++ tree, so a difference that nothing
explains is held to that tree on amd64, the control, before it is blamed on the CPU.
"""

from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, TypeVar

from numpy.typing import NDArray

from harness.judging.closeness import Closeness, compare
from harness.judging.distortions import is_unwritten
from harness.judging.observations import Anomaly
from harness.values.tensor import Tensor

Outputs = Mapping[str, Tensor]
Answer = Outputs | Anomaly


class Reference:
    """One computation on amd64."""

    def __init__(
        self,
        outputs: Outputs,
        run_again: Callable[[], Answer],
        tolerance: float | None = None,
        op_inputs: Sequence[Tensor] = (),
    ) -> None:
        self.outputs = outputs
        self._run_again = run_again
        self._tolerance = tolerance
        self._op_inputs = op_inputs
        self._reruns: list[set[str]] = []
        """For each, the outputs that changed."""

    def compare(self, right: Tensor, seen: Tensor, slack: NDArray[Any] | float = 0.0) -> Closeness:
        return compare(right, seen, self._tolerance, slack, self._op_inputs)

    def is_random(self, output: str, reruns: int = 1) -> bool:
        for count in range(reruns):
            if count == len(self._reruns):
                self._reruns.append(self._changed_in(self._run_again()))
            if output in self._reruns[count]:
                return True
        return False

    def _changed_in(self, again: Answer) -> set[str]:
        if isinstance(again, Anomaly):  # That excuses no difference.
            return set()
        return {n for n, first in self.outputs.items() if self.compare(first, again[n]).difference}


class Basis(Enum):
    """What the result was held to in the end."""

    WHEEL = auto()
    CONTROL = auto()
    WHEEL_FOR_LACK_OF_A_CONTROL = auto()


R = TypeVar("R", bound=Reference)
Found = TypeVar("Found")


def hold_to_amd64(
    assess: Callable[[R], Found],
    is_unexplained: Callable[[Found], bool],
    wheel: R,
    control: Callable[[], R | None],
) -> tuple[Found, Basis]:
    """`control` may take minutes to build, so it is called only if it is needed."""
    if not is_unexplained(found := assess(wheel)):
        return found, Basis.WHEEL
    tree = control()
    # A kernel that writes its output on no CPU would agree with itself.
    if tree is None or any(map(is_unwritten, tree.outputs.values())):
        return found, Basis.WHEEL_FOR_LACK_OF_A_CONTROL
    return assess(tree), Basis.CONTROL
