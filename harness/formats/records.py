"""The bytes that a TFRecord file must have."""

from collections.abc import Iterable

import google_crc32c

from harness.formats.schema import MalformedError


def record_file(records: Iterable[bytes]) -> bytes:
    return b"".join(
        _sealed(len(record).to_bytes(8, "little")) + _sealed(record) for record in records
    )


def begins_with_a_record(head: bytes) -> bool:
    return head[:12] == _sealed(head[:8])


def records_in(file: bytes) -> list[bytes]:
    records, at = [], 0
    while at < len(file):
        size = int.from_bytes(file[at : at + 8], "little")
        records.append(file[at + 12 : at + 12 + size])
        at += size + 16
    if record_file(records) != file:
        raise MalformedError("not a TFRecord file")
    return records


def _sealed(data: bytes) -> bytes:
    crc: int = google_crc32c.value(data)
    masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % (1 << 32)
    return data + masked.to_bytes(4, "little")
