"""The places in a file that branch on the CPU's byte order, and which of them ran."""

import fnmatch
import functools
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.probes.changes import Probes, outline_of
from harness.probes.outline import Span

_MENTION = re.compile(
    rb"\b(kLittleEndian|[iI]sLittleEndian\w*|\w*(BIG|LITTLE)_?ENDIAN_*|__BYTE_ORDER_*"
    rb"|sys\.byteorder|isnative)\b"
)
_HINTS = (b"Endian", b"ENDIAN", b"BYTE_ORDER", b"byteorder", b"isnative")  # Far quicker to find.
_NO_BRANCH = re.compile(
    rb"\s*(//|/?\*|constexpr bool |static_assert|# |#\s*(define|endif|else|undef|include)\b)"
)
_IF, _ENDIF = re.compile(rb"\s*#\s*if"), re.compile(rb"\s*#\s*endif")


@dataclass(frozen=True, kw_only=True)
class Place:
    path: str
    line: int
    ran: bool = False
    """On s390x, in a request."""
    out_of_reach: str | None = None
    """Why no scenario is expected to run it."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def is_unexplained(self) -> bool:
        return not self.ran and not self.out_of_reach


class PlacesInFile:
    def __init__(self, path: str, source: bytes) -> None:
        self.path = path
        self.source = source
        self._lines = source.split(b"\n") if any(word in source for word in _HINTS) else []
        mentions = [
            number
            for number, line in enumerate(self._lines, 1)
            if _MENTION.search(line.partition(b"//")[0]) and not _NO_BRANCH.match(line)
        ]
        # A condition may go on for several lines.
        self.starts = [
            n for n in mentions if n - 1 not in mentions or _IF.match(self._lines[n - 1])
        ]
        self._reason = next((why for glob, why in _reasons() if fnmatch.fnmatch(path, glob)), None)

    @functools.cached_property
    def probes(self) -> Probes:
        """None in a file that is out of reach."""
        if self._reason or not self.starts:
            return {}
        statements = outline_of(self.path, self.source).statements
        # The outline gives an `#if` to its whole function.
        plain = {n for n in self.starts if n in statements and not _IF.match(self._lines[n - 1])}
        return {
            self._probe(n): statements[n].witnesses if n in plain else [self._block(n)]
            for n in self.starts
        }

    def places(self, met_on_s390x: Collection[str]) -> list[Place]:
        return [
            Place(
                path=self.path,
                line=n,
                ran=self._probe(n) in met_on_s390x,
                out_of_reach=self._reason,
            )
            for n in self.starts
        ]

    def _block(self, start: int) -> Span:
        """From an `#if` to its `#endif`."""
        depth, end = 0, start
        for end, line in enumerate(self._lines[start - 1 :], start):  # noqa: B007
            depth += bool(_IF.match(line)) - bool(_ENDIF.match(line))
            if depth <= 0:
                break
        return (start, 1), (end + 1, 0)

    def _probe(self, line: int) -> str:
        return f"place {self.path}:{line}"


@functools.cache
def _reasons() -> list[tuple[str, str]]:
    entries: Mapping[str, str] = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return [(glob, why) for why, globs in entries.items() for glob in globs.split()]
