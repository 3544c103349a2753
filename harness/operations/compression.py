"""Compressed files of byte strings. The host unpacks them itself, with other libraries."""

import gzip
import io
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

import cramjam

from harness.engine.client import Client
from harness.engine.needs import asks
from harness.formats.checkpoints import table_in
from harness.formats.records import records_in
from harness.formats.schema import MalformedError
from harness.formats.tensor_protos import tensor_in
from harness.protocol import messages

CONTAINERS: tuple[messages.Container, ...] = get_args(messages.Container)
_FILE = "compressed"


@dataclass(frozen=True)
class Compressed:
    container: messages.Container
    compression: str
    content: bytes
    stored: Sequence[bytes]


def _snappy_blocks(content: bytes) -> bytes:
    """TensorFlow's own framing: each block follows its size, in four big-endian bytes."""
    stream, unpacked = io.BytesIO(content), b""
    while size := stream.read(4):
        unpacked += bytes(cramjam.snappy.decompress_raw(stream.read(int.from_bytes(size))))
    return unpacked


_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    "GZIP": gzip.decompress,
    "SNAPPY": _snappy_blocks,
    "ZLIB": zlib.decompress,
}
METHODS = tuple(_UNPACK)


@asks(messages.WriteCompressed)
def write(
    writer: Client, container: messages.Container, compression: str, items: Sequence[bytes]
) -> Compressed:
    """`compression` is one of `METHODS`. Only `cc` has tables, and only with Snappy."""
    content = writer.ask(messages.WriteCompressed(container, compression, items)).files[_FILE]
    if container == "table":
        return Compressed(container, compression, content, [*table_in(content).values()])
    try:
        stored = records_in(_UNPACK[compression](content))
    except (OSError, EOFError, zlib.error, cramjam.DecompressionError) as error:
        raise MalformedError(f"the file is not valid {compression}: {error}") from error
    if container == "snapshot":
        stored = [tensor_in(writer.schema.parse("TensorProto", each)).data for each in stored]
    return Compressed(container, compression, content, stored)


@asks(messages.ReadCompressed)
def read(reader: Client, file: Compressed) -> list[bytes]:
    request = messages.ReadCompressed({_FILE: file.content}, file.container, file.compression)
    return [*reader.ask(request).records]
