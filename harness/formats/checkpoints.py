"""Reads what a checkpoint's files hold: V2 bundles in their header's byte order, and V1 files."""

import io
import math
from collections.abc import Iterator, Mapping

import cramjam

from harness.formats.ordered_code import slice_key
from harness.formats.schema import MalformedError, Proto, Schema
from harness.formats.tensor_protos import (
    checked_tensor,
    dtype_numbered,
    shape_in,
    tensor_from_values,
)
from harness.values.dtypes import STRING
from harness.values.slices import FULL, Slice, paste, shape_of
from harness.values.tensor import Tensor

_FOOTER_SIZE = 48
TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_BIG_ENDIAN = 1
_PLAIN, _SNAPPY = b"\0", b"\1"


def is_big_endian(schema: Schema, index: bytes) -> bool:
    """What a V2 checkpoint's header says of its writer."""
    _, header = next(_entries(index), (b"", b""))
    return bool(schema.parse("BundleHeaderProto", header).endianness == _BIG_ENDIAN)


def bundle_tensors(schema: Schema, files: Mapping[str, bytes], prefix: str) -> dict[str, Tensor]:
    """Each tensor of a V2 checkpoint, with its slices put together."""
    table = table_in(_file(files, f"{prefix}.index"))
    header = schema.parse("BundleHeaderProto", table.pop(b"", b""))

    def stored(key: bytes) -> Tensor:
        if key not in table:
            raise MalformedError(f"the index lacks the slice key {key.hex()}")
        entry = schema.parse("BundleEntryProto", table[key])
        shard = _file(files, f"{prefix}.data-{entry.shard_id:05d}-of-{header.num_shards:05d}")
        data = shard[entry.offset : entry.offset + entry.size]
        return _bundle_tensor(entry, data, big_endian=header.endianness == _BIG_ENDIAN)

    tensors = {}
    for key in (key for key in table if not key.startswith(b"\0")):
        entry = schema.parse("BundleEntryProto", table[key])
        parts = {
            extents: stored(slice_key(key, extents)) for extents in map(_extents, entry.slices)
        }
        whole = _assembled(entry.dtype, entry.shape, parts) if parts else stored(key)
        tensors[key.decode(errors="replace")] = whole
    return tensors


def v1_tensors(schema: Schema, files: Mapping[str, bytes]) -> dict[str, Tensor]:
    """Each tensor of a V1 checkpoint in one or more shards."""
    parts: dict[str, dict[Slice, Tensor]] = {}
    described: dict[str, Proto] = {}
    for table in map(table_in, files.values()):
        for meta in schema.parse("SavedTensorSlices", table.get(b"", b"")).meta.tensor:
            described[meta.name], dtype = meta, dtype_numbered(meta.type)
            for extents in map(_extents, meta.slice):
                if (key := slice_key(meta.name.encode(), extents)) not in table:
                    raise MalformedError(f"the file lacks the slice key {key.hex()}")
                values = getattr(
                    schema.parse("SavedTensorSlices", table[key]).data.data, dtype.typed_field
                )
                part = tensor_from_values(dtype, shape_of(shape_in(meta.shape), extents), values)
                parts.setdefault(meta.name, {})[extents] = part
    return {
        name: _assembled(meta.type, meta.shape, parts[name]) for name, meta in described.items()
    }


def _assembled(dtype: int, shape: Proto, parts: Mapping[Slice, Tensor]) -> Tensor:
    if () in parts:
        return parts[()]
    whole = tensor_from_values(dtype_numbered(dtype), shape_in(shape), [])
    for extents, part in parts.items():
        try:
            whole = paste(whole, extents, part)
        except (ValueError, IndexError) as error:
            raise MalformedError(f"the slice {extents} does not fit its tensor") from error
    return whole


def _extents(proto: Proto) -> Slice:
    return tuple((e.start, e.length if e.HasField("length") else FULL) for e in proto.extent)


def _bundle_tensor(entry: Proto, data: bytes, big_endian: bool) -> Tensor:
    dtype, shape = dtype_numbered(entry.dtype), shape_in(entry.shape)
    if dtype is STRING:
        stream = io.BytesIO(data)
        sizes = [_varint(stream) for _ in range(math.prod(shape))]
        stream.read(4)  # The checksum of the sizes.
        return Tensor.of_strings([stream.read(size) for size in sizes], shape)
    tensor = checked_tensor(dtype, shape, data)
    return tensor.with_words(tensor.words.view(f">u{dtype.width}")) if big_endian else tensor


def _file(files: Mapping[str, bytes], name: str) -> bytes:
    if name not in files:
        raise MalformedError(f"{name} was not written")
    return files[name]


def table_in(data: bytes) -> dict[bytes, bytes]:
    return dict(_entries(data))


def _entries(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Those of a LevelDB table."""
    if not data.endswith(TABLE_MAGIC):
        raise MalformedError("the file does not end as a table does")

    def block(handle: io.BytesIO) -> dict[bytes, bytes]:
        start, size = _varint(handle), _varint(handle)
        content, form = data[start : start + size], data[start + size : start + size + 1]
        try:
            content = bytes(cramjam.snappy.decompress_raw(content)) if form == _SNAPPY else content
        except cramjam.DecompressionError as error:
            raise MalformedError(f"a block of the table is damaged: {error}") from error
        end = len(content) - 4 * (1 + int.from_bytes(content[-4:], "little"))  # Restarts follow.
        if end < 0 or form not in (_PLAIN, _SNAPPY):
            raise MalformedError("a block of the table is damaged")
        stream, key, entries = io.BytesIO(content), b"", {}
        while stream.tell() < end:
            shared, fresh, value_size = _varint(stream), _varint(stream), _varint(stream)
            key = key[:shared] + stream.read(fresh)
            entries[key] = stream.read(value_size)
        return entries

    footer = io.BytesIO(data[-_FOOTER_SIZE:])
    _varint(footer), _varint(footer)  # Where the unused meta index lies.
    for handle in block(footer).values():
        yield from block(io.BytesIO(handle)).items()


def _varint(stream: io.BytesIO) -> int:
    number = 0
    for shift in range(0, 63, 7):
        if not (byte := stream.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise MalformedError("a number in the file is cut short or too long")
