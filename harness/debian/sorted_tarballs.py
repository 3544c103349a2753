"""Takes a few folders from a huge .tar.xz without decompressing the rest.

That needs one that is in blocks, with its members in order, as Debian's of Chromium are.
"""

import itertools
import lzma
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.host import run

_STREAM_HEADER = 12
_RECORD = 512
_BYTES_TO_SEARCH = 1 << 18
# A longer name has a record of its own, before the header.
_HEADER = re.compile(rb"(?=([^\0]{1,99})\0).{257}ustar", re.DOTALL)


@dataclass(frozen=True)
class _Block:
    start: int
    size: int
    position: int
    """Of its first byte in the decompressed file."""


@dataclass(frozen=True)
class _Landmark:
    """A member that begins early in a block."""

    block: int
    offset: int
    name: str

    @property
    def order(self) -> list[str]:
        return self.name.split("/")


def narrowed(tarball: Path, folders: Collection[str], smaller: Path) -> Path:
    """A tar file with at least these, which are below its top folder: `smaller`, or itself."""
    listing = run(["xz", "--robot", "--list", "--verbose", tarball], doing=f"list {tarball.name}")
    rows = [line.split("\t") for line in listing.splitlines() if line.startswith("block\t")]
    blocks = [_Block(int(row[4]), int(row[6]), int(row[5])) for row in rows]
    with tarball.open("rb") as file:
        header = file.read(_STREAM_HEADER)

        def read(block: _Block, most: int = -1) -> bytes:
            file.seek(block.start)
            packed = file.read(block.size if most < 0 else min(block.size, most))
            return lzma.LZMADecompressor().decompress(header + packed, most)

        heads = [read(block, _BYTES_TO_SEARCH) for block in blocks]
        marks = [*_landmarks(blocks, heads)]
        pairs = [*itertools.pairwise(marks)]
        is_sorted = all(first.order < last.order for first, last in pairs)
        if not pairs or not is_sorted or (marks[0].block, marks[0].offset) != (0, 0):
            return tarball
        wanted = [f"{marks[0].order[0]}/{folder}" for folder in folders]
        end = _Landmark(len(blocks), 0, "\U0010ffff")
        with smaller.open("wb") as output:
            for first, last in *pairs, (marks[-1], end):
                if any(_may_hold(first, last, folder) for folder in wanted):
                    for at in range(first.block, last.block):
                        output.write(read(blocks[at])[first.offset if at == first.block else 0 :])
                    output.write(heads[last.block][: last.offset] if last.offset else b"")
            output.write(bytes(2 * _RECORD))
    return smaller


def _landmarks(blocks: list[_Block], heads: list[bytes]) -> Iterator[_Landmark]:
    """Only names below the top folder, since a member may itself be a tar file."""
    top = heads[0].partition(b"/")[0] + b"/" if heads else b""
    for at, (block, head) in enumerate(zip(blocks, heads, strict=True)):
        for offset in range(-block.position % _RECORD, len(head), _RECORD):
            if head.startswith(top, offset) and (found := _HEADER.match(head, offset)):
                yield _Landmark(at, offset, found[1].decode(errors="replace"))
                break


def _may_hold(first: _Landmark, last: _Landmark, folder: str) -> bool:
    """Also beside a name that only begins like it, which may be sorted before it or after."""
    is_near = first.name.startswith(folder) or last.name.startswith(folder)
    return is_near or first.order <= folder.split("/") <= last.order
