"""The one procedure by which sweeps and `verify` hold a result to amd64."""

import itertools

import pytest

from harness import Tensor
from harness.judging.computations import Basis, Reference, hold_to_amd64
from harness.judging.distortions import unwritten
from harness.judging.observations import Anomaly

ONE, TWO = (Tensor.of_words("int32", [n]) for n in (1, 2))


def giving(first, *later):
    answers = itertools.chain(later, itertools.repeat({"y": first}))
    return Reference({"y": first}, lambda: next(answers))


def never_needed():
    raise AssertionError("the control was built")


@pytest.mark.parametrize(
    ("seen", "control", "expected"),
    [
        (ONE, never_needed, (False, Basis.WHEEL)),
        (TWO, lambda: giving(TWO), (False, Basis.CONTROL)),
        (TWO, lambda: giving(ONE), (True, Basis.CONTROL)),
        (TWO, lambda: None, (True, Basis.WHEEL_FOR_LACK_OF_A_CONTROL)),
        (unwritten(TWO), lambda: giving(unwritten(TWO)), (True, Basis.WHEEL_FOR_LACK_OF_A_CONTROL)),
    ],
)
def test_a_difference_is_forgiven_only_by_a_control_that_shares_it(seen, control, expected):
    def differs(reference):
        return reference.compare(reference.outputs["y"], seen).difference is not None

    assert hold_to_amd64(differs, bool, giving(ONE), control) == expected


def test_an_output_is_random_only_if_a_rerun_gives_another_value():
    assert not giving(ONE).is_random("y", 5)
    assert not giving(ONE, Anomaly("crash", "SIGSEGV")).is_random("y")
    sometimes = giving(ONE, {"y": ONE}, {"y": TWO})
    assert (sometimes.is_random("y"), sometimes.is_random("y", 2)) == (False, True)
