import json
import math
import struct

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from harness import strategies
from harness.protocol.wire import from_wire, to_wire
from harness.values.cases import case_from_json, case_to_json
from harness.values.dtypes import DTYPES, SWAPPABLE
from harness.values.tensor import Tensor

any_tensor = strategies.tensors(strategies.dtypes())


def test_equality_is_of_bits_not_of_numbers():
    assert Tensor.of_words("float32", [0]) != Tensor.of_words("float32", [0x80000000])
    assert Tensor.of_words("float32", [0x7FC00001]) != Tensor.of_words("float32", [0x7FC00002])
    assert Tensor.of_words("float32", [0x7FC00001]) == Tensor.of_words("float32", [0x7FC00001])
    assert Tensor.of_words("int32", [1]) != Tensor.of_words("qint32", [1])
    assert Tensor.of_words("int32", [1]) != Tensor.of_words("int32", [1], [])


def test_bits_that_do_not_fill_the_shape_are_refused():
    with pytest.raises(ValueError, match=r"8 bytes do not make a int32 tensor of shape \[3\]"):
        Tensor.of_words("int32", [1, 2], [3])


def test_an_unknown_dtype_is_named_with_the_choices():
    with pytest.raises(ValueError, match=r"unknown dtype 'float'.*float32"):
        Tensor.telling("float")


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@given(data=st.data())
def test_values_are_shown_as_numpy_reads_them(dtype, data):
    tensor = Tensor.of_words(dtype, [data.draw(strategies.words(dtype))])
    (number,) = struct.unpack(
        {"float16": "<e", "float32": "<f", "float64": "<d"}[dtype], tensor.data
    )
    shown = tensor.value_at(0)
    assert shown.endswith("nan") if math.isnan(number) else shown == f"{number:.9g}"


def test_integers_cross_the_wire_most_significant_digit_first():
    sent = to_wire(Tensor.of_words("complex64", [0x01020304, 0x05060708]))
    assert (sent["width"], sent["words"]) == (4, bytes(range(1, 9)))


@given(any_tensor)
def test_the_wire_keeps_every_bit(tensor):
    assert from_wire(to_wire(tensor)) == tensor


@given(
    st.recursive(
        any_tensor | st.binary() | st.text() | st.integers(),
        lambda c: st.tuples(c, c),
        max_leaves=3,
    )
)
def test_any_case_survives_json(case):
    assert case_from_json(json.loads(json.dumps(case_to_json(case)))) == case


@settings(max_examples=3)
@given(strategies.large_tensors("int16"))
def test_a_tensor_of_megabytes_is_stored_as_its_seed(tensor):
    assert len(tensor.data) >= 1 << 20
    assert len(json.dumps(case_to_json(tensor))) < 100
    assert case_from_json(case_to_json(tensor)) == tensor


def test_seeded_bits_never_change():
    """Replay files hold seeds."""
    assert Tensor.seeded("uint8", [4], 1).data.hex() == "ebaf5ccd"
    assert Tensor.telling("uint8", [253]).data[-4:] == bytes([250, 251, 1, 2])


def test_a_stored_case_too_large_to_build_is_refused():
    with pytest.raises(ValueError, match="at most"):
        case_from_json({"dtype": "int8", "shape": [1 << 40], "seed": 1})


@pytest.mark.parametrize(
    "wanted",
    [
        lambda tensor: tensor.shape == (),
        lambda tensor: tensor.size == 0,
        lambda tensor: len(tensor.shape) == 8,
        lambda tensor: tensor.size > 1 and tensor.size % 2 == 1,
        lambda tensor: 0x80000000 in tensor.words,
        lambda tensor: np.any(tensor.nans & (tensor.words & 0x00400000 == 0)),
    ],
    ids=["scalar", "empty", "rank 8", "odd count", "minus zero", "signalling NaN"],
)
def test_the_strategy_reaches(wanted):
    looking = settings(max_examples=2000, phases=["generate"])
    assert wanted(find(strategies.tensors("float32"), wanted, settings=looking))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_has_an_odd_count_of_edge_values(dtype):
    assert strategies.edge_values(dtype).size % 2 == 1


def test_fifteen_dtypes_are_swappable():
    assert len(SWAPPABLE) == 15
