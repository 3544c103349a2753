"""The search for valid calls must not take stale memory for a kernel's answer."""

import sys

import pytest

from harness.host import run
from harness.protocol.programs import WORKERS
from harness.wheels.catalogue import SEARCH_SETTINGS
from harness.wheels.wheel import python_with, wheel

REUSE = """
import ctypes
from harness.workers.calls.guard import attempt

libc = ctypes.CDLL(None)
libc.aligned_alloc.restype = libc.malloc.restype = ctypes.c_void_p

def leave_an_answer(allocate):
    block = allocate()
    found = ctypes.string_at(block, 256)
    ctypes.memmove(block + 64, b"the answer", 10)
    libc.free(ctypes.c_void_p(block))
    return b"the answer" in found

for allocate in lambda: libc.malloc(256), lambda: libc.aligned_alloc(64, 256):
    print(any([attempt(lambda: leave_an_answer(allocate)) for _ in range(20)]))
"""
IMPORTS = f"""
import sys, types
sys.modules["workers"] = types.ModuleType("workers")
sys.modules["workers"].__path__ = [{str(WORKERS)!r}]
import numpy as np, tensorflow as tf
from workers.calls.tf_call import DTYPES, TfCall, amid_junk
from workers.calls.values import are_same, converted, fractions
from workers.calls.varying import valid_calls
"""
SAME_VALUES = """
for dtype in DTYPES:
    for shape in (), (1,), (2, 3), (0, 2):
        array = converted(fractions(shape), dtype.as_numpy_dtype).T
        call = TfCall("Identity", {"T": dtype.as_datatype_enum}, [array])
        print(are_same([array], call.outputs(amid_junk)))
"""
# Philox reads two words of its counter, and this wheel lets one through.
READS_TOO_FAR = """
def uniform(*counter):
    inputs = np.int32([4]), np.uint64([2]), np.uint64(counter), np.array(1, np.int32)
    types = {"dtype": tf.float32.as_datatype_enum, "Tshape": tf.int32.as_datatype_enum}
    return TfCall("StatelessRandomUniformV2", types, [*inputs])

[short], [whole] = uniform(2).outputs(amid_junk), uniform(2, 0x5A5A5A5A5A5A5A5A).outputs()
print(np.array_equal(short, whole))
for call in uniform(2), uniform(2, 3):
    print(bool(valid_calls(call.op, [call], None, [])))
"""


def printed_with(pool, version, script):
    python = python_with(pool.subjects.cache.get(wheel(version)) / "site")
    said = run([*python, IMPORTS + script], env=SEARCH_SETTINGS, doing="try calls")
    return [line for line in said.splitlines() if line in ("True", "False")]


def test_an_attempt_never_finds_an_earlier_answer_in_new_memory():
    seen = run([sys.executable, "-c", REUSE], env=SEARCH_SETTINGS, doing="reuse memory")
    assert seen.split() == ["False", "False"]


@pytest.mark.s390x
@pytest.mark.parametrize("old", [None, pytest.param("2.14.1", marks=pytest.mark.slow)])
def test_junk_around_an_input_leaves_its_values_alone(pool, old):
    assert set(printed_with(pool, old or pool.subjects.wheel.pin(), SAME_VALUES)) == {"True"}


@pytest.mark.s390x
@pytest.mark.slow
def test_a_call_that_reads_past_its_input_is_not_taken(pool):
    assert printed_with(pool, "2.14.1", READS_TOO_FAR) == ["True", "False", "True"]
