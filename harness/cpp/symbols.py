"""What an object defines, and what a linker's symbol is called in the source."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from harness.cache.store import Cache
from harness.debian.toolchain import TOOLS
from harness.host import run

_SYMBOL_TABLE = 2
_BIG_ENDIAN = 2


def defined_in(file: Path) -> set[str]:
    """The symbols that a 64-bit ELF object offers to others."""
    data = file.read_bytes()
    order = ">" if data[5] == _BIG_ENDIAN else "<"

    def table(start: int, count: int, size: int, /, **fields: tuple[str, int]) -> np.ndarray:
        formats, offsets = zip(*fields.values(), strict=True)
        layout: Any = {
            "names": [*fields],
            "formats": [order + f for f in formats],
            "offsets": offsets,
        }
        return np.frombuffer(data, np.dtype(layout | {"itemsize": size}), count, start)

    (head,) = table(0, 1, 64, start=("u8", 40), count=("u2", 60))
    fields = {"kind": ("u4", 4), "start": ("u8", 24), "size": ("u8", 32), "link": ("u4", 40)}
    # A count too large for its field is kept in the first section's size.
    count = head["count"] or table(head["start"], 1, 64, **fields)[0]["size"]
    sections = table(head["start"], count, 64, **fields)
    (held,) = sections[sections["kind"] == _SYMBOL_TABLE]
    fields = {"name": ("u4", 0), "info": ("u1", 4), "section": ("u2", 6)}
    symbols = table(held["start"], int(held["size"]) // 24, 24, **fields)
    offered = symbols[(symbols["section"] != 0) & (symbols["info"] >> 4 != 0)]
    starts = (offered["name"] + sections[held["link"]]["start"]).tolist()
    return {data[start : data.index(0, start)].decode() for start in starts}


def demangled(cache: Cache, symbols: Collection[str]) -> dict[str, str]:
    command = [cache.get(TOOLS) / "run/c++filt"]
    names = run(command, stdin="\n".join(symbols).encode(), doing="read the linker's symbols")
    return dict(zip(symbols, names.splitlines(), strict=True))


def scopes_of(name: str) -> list[str]:
    """The namespaces, classes and member in a demangled name, without types or arguments."""
    # A macro gives Abseil's C functions the suffix of its release.
    bare = re.sub(r"^[\w\- ]+ (?:for|to) |\[abi:\w+\]|_lts_\d+$", "", name)
    bare, count = re.sub(r"\boperator\b.*", "operator", bare), 1
    while count:
        bare, count = re.subn(r"<[^<>]*>", "", bare)
    return bare.partition("(")[0].split()[-1].split("::")
