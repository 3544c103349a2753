"""Fuzzes the frame decoders: Python's, which host and worker share, and the C++ worker's."""

import io
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.debian.toolchain import QEMU
from harness.protocol.frames import FrameError, encode_frame, read_frame

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("ab"), inner),
    max_leaves=8,
)
GOOD = encode_frame(1, {"operation": "decode_slice_keys", "codes": [b"\0t\0\1\1\1\x80\x81"]})


@st.composite
def damaged_frames(draw):
    frame = bytearray(GOOD)
    # The high bytes of the sizes are left alone: a valid frame of a gigabyte is no quick test.
    places = st.integers(0, len(frame) - 1).filter(lambda place: place not in (8, 12))
    for place in draw(st.lists(places, min_size=1, max_size=3)):
        frame[place] = draw(st.sampled_from(b'019-.e"[]{},:$') | st.integers(0, 255))
    return bytes(frame[: draw(st.just(len(frame)) | st.integers(0, len(frame)))])


@given(st.integers(0, 2**32 - 1), st.dictionaries(st.text("ab"), values))
def test_any_message_comes_back(number, message):
    assert read_frame(io.BytesIO(encode_frame(number, message)).read) == (number, message)


@settings(max_examples=400)
@given(damaged_frames())
def test_damage_gives_a_message_or_a_frame_error(frame):
    try:
        outcome = read_frame(io.BytesIO(frame).read)[1]
    except (FrameError, EOFError) as error:
        outcome = error
    assert isinstance(outcome, dict | FrameError | EOFError)


@pytest.mark.s390x
@settings(max_examples=25)
@given(frame=damaged_frames() | st.just(GOOD[:8] + b"\xff" * 8))
def test_damage_never_crashes_the_cc_worker(pool, frame):
    program = pool.builds.program("cc-s390x")
    command, env = program.placed(program.folders)
    qemu = pool.subjects.cache.get(QEMU) / "qemu"
    ended = subprocess.run([qemu, *command], input=frame, env=env, capture_output=True, check=False)
    assert ended.returncode == 0 or (ended.returncode, ended.stderr[:7]) == (2, b"worker:")
