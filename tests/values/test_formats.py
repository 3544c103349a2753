"""The host's own readers and encoders, against bytes worked out from the formats' definitions."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import strategies
from harness.formats import ordered_code
from harness.formats.records import record_file
from harness.formats.tensor_protos import encoding_of, tensor_fields, tensor_in
from harness.values import slices
from harness.values.cells import ENCODINGS
from harness.values.encodings import fit_encoding, without_nans
from harness.values.tensor import Tensor

int64s = st.integers(-(2**63), 2**63 - 1)


@pytest.mark.parametrize(
    ("number", "code"),
    [
        (0, "80"),
        (63, "bf"),
        (64, "c040"),
        (-1, "7f"),
        (-65, "3fbf"),
        (2**63 - 1, "ffc07f" + "ff" * 7),
    ],
)
def test_signed_numbers_have_their_codes(number, code):
    assert ordered_code.signed(number).hex() == code


@given(int64s, int64s)
def test_codes_sort_as_their_numbers_do(first, second):
    assert (ordered_code.signed(first) < ordered_code.signed(second)) == (first < second)


def test_an_empty_record_is_its_length_and_two_checksums():
    assert record_file([b""]).hex() == "0000000000000000" + "29039807" + "d8ea82a2"


@given(strategies.tensors("int16", strategies.shapes(min_rank=1, min_side=1)), strategies.slices())
def test_a_partition_covers_its_tensor_once(tensor, extents):
    parts = slices.partition(
        tensor.shape, [start for start, _ in slices.clamp(extents, tensor.shape)]
    )
    assert sum(slices.take(tensor, part).size for part in parts) == tensor.size
    assert not any(slices.overlap(tensor.shape, *pair) for pair in itertools.combinations(parts, 2))


@given(strategies.tensors("complex64"))
def test_without_nans_changes_only_nans(tensor):
    cleaned = without_nans(tensor)
    assert not cleaned.nans.any()
    assert ((cleaned.words != tensor.words) == tensor.nans).all()


@pytest.mark.wheel
@pytest.mark.parametrize("encoding", ENCODINGS)
@given(tensor=strategies.tensors(strategies.swappable_dtypes()))
def test_a_fitted_tensor_is_stored_in_the_encoding_that_was_asked_for(pool, encoding, tensor):
    tensor = fit_encoding(tensor, encoding)
    serialized = pool.subjects.wheel.schema.new(
        "TensorProto", **tensor_fields(tensor, encoding)
    ).SerializeToString()
    proto = pool.subjects.wheel.schema.parse("TensorProto", serialized)
    assert (encoding_of(proto), tensor_in(proto)) == (encoding, tensor)
    assert fit_encoding(tensor, encoding) == tensor


@pytest.mark.wheel
def test_a_signalling_nan_reaches_the_file(pool):
    fields = tensor_fields(Tensor.of_words("float32", [0x7F800001]), "typed")
    assert (
        pool.subjects.wheel.schema.new("TensorProto", **fields)
        .SerializeToString()
        .endswith(b"\x01\x00\x80\x7f")
    )
