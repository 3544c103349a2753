"""An independent encoder of the order-preserving keys under which checkpoints store slices."""

from harness.values.slices import Slice

_ESCAPES = {0x00: b"\x00\xff", 0xFF: b"\xff\x00"}


def unsigned(number: int) -> bytes:
    """A count of digits, then the digits."""
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size)


def signed(number: int) -> bytes:
    """In n bytes: n one bits, a zero bit, the number. A negative one inverts that of ~number."""
    if number < 0:
        return bytes(byte ^ 0xFF for byte in signed(~number))
    size = number.bit_length() // 7 + 1
    return (((1 << size) - 1) << (7 * size) | number).to_bytes(size)


def string(text: bytes) -> bytes:
    return b"".join(_ESCAPES.get(byte, bytes([byte])) for byte in text) + b"\x00\x01"


def slice_key(name: bytes, extents: Slice) -> bytes:
    numbers = (signed(number) for extent in extents for number in extent)
    return unsigned(0) + string(name) + unsigned(len(extents)) + b"".join(numbers)
