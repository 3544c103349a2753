import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import Call, Tensor, strategies, unswapped
from harness.judging.closeness import compare
from harness.judging.distortions import high_half


def is_same_result(right, seen, inputs):
    return compare(right, seen, op_inputs=inputs).difference is None


def floats(*values):
    return Tensor("float32", [len(values)], np.array(values, "<f4").tobytes())


def test_rounding_is_forgiven_in_arithmetic_but_not_in_what_is_only_moved():
    right, rounded = floats(0.3, 0.7, 0), floats(0.3, 0.700001, 0)
    assert is_same_result(right, rounded, [floats(0.1, 0.2)])
    assert not is_same_result(right, rounded, [floats(0.7, 0.3)])
    assert not is_same_result(right, floats(0.3, 0.701, 0), [])


def test_integers_have_no_tolerance():
    assert not is_same_result(*(Tensor.of_words("int64", [n]) for n in (10**15, 10**15 + 1)), [])


@given(strategies.tensors(), st.data())
def test_no_swapped_value_meets_the_tolerance(tensor, data):
    at = data.draw(st.integers(0, max(tensor.words.size - 1, 0)))
    one_swapped = np.where(
        np.arange(tensor.words.size) == at, unswapped(tensor).words, tensor.words
    )
    other = tensor.with_words(one_swapped)
    assert is_same_result(tensor, other, []) == (other == tensor)


@pytest.mark.parametrize(("value", "half"), [(1, 0), (-2, -1), (3 << 32, 3)])
def test_the_high_half_keeps_its_sign(value, half):
    assert high_half(Tensor.of_words("int64", [value])) == Tensor.of_words("int64", [half])


@given(st.integers(0, 2**32))
def test_varying_a_call_keeps_its_fixed_inputs_and_its_floats_near(seed):
    axis, data = Tensor.of_words("int64", [1], []), floats(0.5, -3, 0, np.inf)
    call = Call("Op", {"constant": [1]}, (data, axis), free=(0,)).varied(seed)
    assert Call.of(call.as_case()) == call
    assert call.inputs[1] == axis
    assert np.allclose(call.inputs[0].words.view("<f4"), data.words.view("<f4"), rtol=0.25, atol=0)
