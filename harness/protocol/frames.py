"""Numbered, length-prefixed frames: a JSON object and the byte strings it points into.

    "XAR1" | number | size of the JSON | size of the blob | JSON | blob

The three integers are 32 bits, most significant byte first. In the JSON,
`{"$": [start, size]}` stands for that part of the blob.
"""

from __future__ import annotations

import json
import struct
from collections.abc import Callable
from typing import Any

MAGIC = b"XAR1"
MAX_FRAME_SIZE = 1 << 30
_SIZES = struct.Struct(">III")

Message = dict[str, Any]


class FrameError(Exception):
    """The bytes are not a whole, well-formed frame."""


def encode_frame(number: int, message: Message) -> bytes:
    blob = bytearray()

    def reference(value: bytes) -> Message:
        blob.extend(value)
        return {"$": [len(blob) - len(value), len(value)]}

    text = json.dumps(message, default=reference, separators=(",", ":")).encode()
    _check_size(len(text) + len(blob))
    return b"".join((MAGIC, _SIZES.pack(number, len(text), len(blob)), text, blob))


def read_frame(read: Callable[[int], bytes]) -> tuple[int, Message]:
    """Read one frame; `read(n)` returns fewer than n bytes only at the end of the input.

    Raises EOFError if the input ends before the frame does.
    """

    def exactly(size: int) -> bytes:
        data = read(size)
        if len(data) < size:
            raise EOFError
        return data

    lead = exactly(len(MAGIC))
    if lead != MAGIC:
        raise FrameError(f"a frame must begin with {MAGIC!r}, not {lead!r}")
    number, text_size, blob_size = _SIZES.unpack(exactly(_SIZES.size))
    _check_size(text_size + blob_size)
    return number, _decode(exactly(text_size), exactly(blob_size))


def _decode(text: bytes, blob: bytes) -> Message:
    def resolve(value: Message) -> Message | bytes:
        if "$" not in value:
            return value
        start, size = value["$"]
        if not 0 <= start <= start + size <= len(blob):
            raise FrameError("a byte string lies outside its frame")
        return blob[start : start + size]

    try:
        message = json.loads(text, object_hook=resolve)
    except (ValueError, TypeError, RecursionError) as error:
        raise FrameError(f"the frame holds no valid JSON: {error}") from error
    if not isinstance(message, dict):
        raise FrameError("the frame holds no JSON object")
    return message


def _check_size(size: int) -> None:
    if size > MAX_FRAME_SIZE:
        raise FrameError(f"a frame of {size} bytes is over the limit of {MAX_FRAME_SIZE}")
