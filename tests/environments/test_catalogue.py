"""The search for valid calls must not take stale memory for a kernel's answer."""

import sys

from harness.environments.catalogue import SEARCH_SETTINGS
from harness.environments.commands import run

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


def test_an_attempt_never_finds_an_earlier_answer_in_new_memory():
    seen = run([sys.executable, "-c", REUSE], env=SEARCH_SETTINGS, doing="reuse memory")
    assert seen.split() == ["False", "False"]
