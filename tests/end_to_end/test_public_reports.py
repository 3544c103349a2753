"""The inputs of public bug reports, on s390x. Those for kernels are in test_sweeps.py."""

import pytest

from harness import Client, Tensor, proto_files, saved_models, snapshots, tflite, unswapped
from harness.judging.distortions import string_offsets_unswapped

pytestmark = pytest.mark.s390x
ONE_TWO = Tensor.of_words("int32", [1, 2])


def test_tflite_constants_are_right_from_a_file_and_not_from_memory(pool):
    tensors = [ONE_TWO, Tensor.of_strings([b"ab", b"cde"])]
    file, reader = tflite.write(Client(pool, "full-amd64"), tensors), Client(pool, "lite-s390x")
    numbers, strings = map(tflite.buffer_of, tensors)
    assert tflite.load(reader, file, tensors, "BuildFromFile")[0] == [numbers, strings]
    from_memory, _ = tflite.load(reader, file, tensors, "BuildFromBuffer")
    assert from_memory == [unswapped(numbers), string_offsets_unswapped(strings)]


def test_an_int4_const_keeps_its_listed_values(pool):
    tensors = [Tensor.of_words("int4", [1, 2, -3])]
    model = saved_models.save(Client(pool, "full-amd64"), tensors, "typed", "function")
    assert saved_models.load(Client(pool, "cc-s390x"), model) == tensors


@pytest.mark.parametrize("order", "<>")
def test_an_array_of_either_order_keeps_its_values(pool, order):
    assert proto_files.from_arrays(Client(pool, "py-s390x"), [ONE_TWO], order) == [ONE_TWO]


def test_tensorflow_1_swaps_neither_when_it_saves_nor_under_the_new_loader(pool):
    amd64, s390x = Client(pool, "full-amd64"), Client(pool, "py-s390x")
    there, here = (saved_models.save_with_builder(c, [ONE_TWO], "function") for c in (s390x, amd64))
    assert there.stored == saved_models.load(s390x, here) == [unswapped(ONE_TWO)]


def test_a_snapshot_is_not_swapped(pool):
    tensor = Tensor.of_words("int64", [1, 2])
    snapshot = snapshots.write(Client(pool, "full-amd64"), [tensor])
    assert snapshots.read(Client(pool, "cc-s390x"), snapshot) == [unswapped(tensor)]
