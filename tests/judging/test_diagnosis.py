import pytest
from hypothesis import given

from harness import strategies
from harness.judging.diagnosis import diagnose, likely_cause
from harness.judging.distortions import equal_values_merged, halves_exchanged, unswapped
from harness.judging.observations import Anomaly, Check
from harness.judging.shrinking import complexity, shrink, shrink_batch
from harness.values.cells import Side
from harness.values.dtypes import SWAPPABLE
from harness.values.tensor import Tensor


@pytest.mark.parametrize(
    ("dtype", "expected", "observed", "cause"),
    [
        ("int32", [1, 2], [16777216, 33554432], "not swapped, or swapped twice"),
        ("int32", [0x01020304], [0x03040102], "wrong width: swapped 2 bytes"),
        ("int16", [0x0102, 0x0304], [0x0304, 0x0102], "wrong width: swapped 4 bytes"),
        ("int64", [0x0102030405060708], [0x0506070801020304], "wrong width: swapped 4 bytes"),
        ("complex64", [0x3F800000, 0x40000000], [0x40000000, 0x3F800000], "halves exchanged"),
        ("float32", [0x7F800001], [0x7FC00001], "NaN quieted"),
        (
            "int16",
            [0x0102, 0x0304, 0x0506],
            [0x0102, 0x0304, 0x0605],
            "not swapped, in some elements",
        ),
        ("int16", [0x0102, 0x0304, 0x0506], [0x0304, 0x0506, 0x0506], "wrong offset"),
        ("int16", [0x0102, 0x0304], [0x0102, 0x7777], "different bits"),
    ],
)
def test_the_cause_is_named(dtype, expected, observed, cause):
    assert str(likely_cause(*(Tensor.of_words(dtype, w) for w in (expected, observed)))).startswith(
        cause
    )


def test_a_difference_has_hex_and_value_side_by_side():
    expected, observed = (
        Tensor.of_words("int32", [0, -2]),
        Tensor.of_words("int32", [0, 0xFEFFFFFF]),
    )
    (row,) = diagnose(Check(Side.READER, "loaded value", expected, observed)).rows
    assert (row.index, row.expected_hex, row.expected_value) == (1, "0xfffffffe", "-2")
    assert (row.observed_hex, row.observed_value) == ("0xfeffffff", "-16777217")


@pytest.mark.parametrize("dtype", SWAPPABLE, ids=str)
def test_the_telling_value_tells_a_missed_swap_from_exchanged_halves(dtype):
    value = Tensor.telling(dtype)
    assert len({value, unswapped(value), halves_exchanged(value)}) == 1 + dtype.parts


def test_only_equal_numbers_are_merged():
    assert equal_values_merged(Tensor.of_words("float16", [0, 0x8000])).words.tolist() == [0, 0]
    assert equal_values_merged(Tensor.of_words("float16", [0, 1])).words.tolist() == [0, 1]


@given(strategies.tensors(shape=strategies.shapes(min_side=1)))
def test_a_missed_swap_shrinks_to_two_telling_elements(tensor):
    smallest = shrink(tensor, lambda case: case, lambda case: unswapped(case) != case)
    assert smallest == Tensor.telling(tensor.dtype)


@pytest.mark.parametrize(
    ("start", "fails", "shape"),
    [
        ([3, 91], lambda tensor: tensor.size > 100, (101,)),
        ([3, 91], lambda tensor: tensor.size > 1 and tensor.size % 2 == 1, (3,)),
        ([2, 1, 3, 1, 1, 2, 1, 2], lambda tensor: len(tensor.shape) > 6 and tensor.size > 1, None),
    ],
    ids=["large", "odd", "high rank"],
)
def test_shrinking_keeps_what_the_fault_needs_and_stays_telling(start, fails, shape):
    smallest = shrink(Tensor.seeded("int32", start, 5), lambda case: case, fails)
    assert smallest == Tensor.telling("int32", smallest.shape)
    assert smallest.shape == shape or (len(smallest.shape), smallest.size) == (7, 2)


def test_shrinking_finds_the_one_value_that_matters():
    smallest = shrink(
        strategies.edge_values("float32"), lambda c: c, lambda c: 0x80000000 in c.words
    )
    assert smallest.size == 2
    assert smallest.is_telling


def test_parts_of_a_compound_case_shrink_too():
    case = (b"weights", ((1000, 77),))
    smallest = shrink(case, lambda case: case, lambda case: case[1][0][0] >= 64)
    assert smallest == (b"", ((64, 0),))
    assert complexity(smallest) < complexity(case)


def test_a_batch_keeps_the_cases_that_fail_together():
    assert shrink_batch(range(6), lambda batch: {1, 4} <= set(batch)) == [1, 4]


def test_a_long_crash_keeps_its_signal_and_its_last_words():
    crash = Anomaly("crash", "SIGABRT" + "\n    a warning" * 500 + "\n    Check failed")
    shown = diagnose(Check(Side.READER, "answer", "an answer", crash)).observed
    assert shown.startswith("crash: SIGABRT") and shown.endswith("Check failed")
    assert len(shown) < 2100
