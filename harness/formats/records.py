"""The bytes that a TFRecord file must have."""

import io
import itertools
from collections.abc import Iterable, Iterator

import google_crc32c

from harness.formats.schema import MalformedError

_LARGEST = 1 << 31


def record_file(records: Iterable[bytes]) -> bytes:
    return b"".join(
        _sealed(len(record).to_bytes(8, "little")) + _sealed(record) for record in records
    )


def begins_with_a_record(head: bytes) -> bool:
    return head[:12] == _sealed(head[:8])


def records_in(file: bytes) -> list[bytes]:
    return [*read_records(io.BytesIO(file))]


def read_records(stream: io.BufferedIOBase) -> Iterator[bytes]:
    for number in itertools.count(1):
        if not (head := stream.read(12)):
            return
        size = int.from_bytes(head[:8], "little")
        sealed = stream.read(size + 4) if begins_with_a_record(head) and size < _LARGEST else b""
        if len(sealed) != size + 4 or sealed != _sealed(sealed[:-4]):
            raise MalformedError(f"not a TFRecord file, or cut or damaged at record {number}")
        yield sealed[:-4]


def _sealed(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % (1 << 32)
    return data + masked.to_bytes(4, "little")
