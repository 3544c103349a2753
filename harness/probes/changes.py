"""The executable lines that differ between two texts of a file, and which of them ran."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from harness.errors import BadInputError
from harness.probes import cpp, python
from harness.probes.outline import Outline, Span

Probes = Mapping[str, Sequence[Span]]
"""A worker reports a probe's name when it runs code in any of its spans."""
ENTERED = "entered"
"""The probe on all of a changed file of kernels."""
_ANY_FUNCTION = 0
_WHOLE_FILE = (0, 0), (1 << 30, 0)


@dataclass(frozen=True, kw_only=True)
class FileCoverage:
    """Lines are numbered as in the patched file. Deleted code stands as the line next to it."""

    path: str
    executable: tuple[int, ...]
    declarations: tuple[int, ...]
    """Changed lines, such as a macro's, that have no instruction whose running could be seen."""
    ran: Mapping[str, tuple[int, ...]]
    """By endpoint."""

    @property
    def not_run(self) -> list[int]:
        return sorted(set(self.executable).difference(*self.ran.values()))

    @property
    def count_run(self) -> int:
        return len(self.executable) - len(self.not_run)


class ChangedCode:
    def __init__(self, path: str, old: bytes, new: bytes) -> None:
        self._path = path
        before, self._after = outline_of(path, old), outline_of(path, new)
        self._executable: set[int] = set()
        self._declarations: set[int] = set()
        was, now = ([line.rstrip() for line in text.split(b"\n")] for text in (old, new))
        matcher = difflib.SequenceMatcher(None, was, now, autojunk=False)
        blocks = matcher.get_matching_blocks()
        moved = {a + at: b + at for a, b, size in blocks for at in range(1, size + 1)}
        for kind, start, end, new_start, new_end in matcher.get_opcodes():
            if kind != "equal":
                removed, added = range(start + 1, end + 1), range(new_start + 1, new_end + 1)
                self._note(before, removed, added, moved)

    def _note(self, before: Outline, removed: range, added: range, moved: dict[int, int]) -> None:
        executable = {line for line in added if line in self._after.statements}
        declarations = {line for line in added if line in self._after.declarations}
        gone = [before.statements[line] for line in removed if line in before.statements]
        if not executable:
            near = (moved.get(line, 0) for statement in gone for line in statement.neighbours)
            executable = {*[line for line in near if line in self._after.statements][:1]}
        had_code = gone or any(line in before.declarations for line in removed)
        if had_code and not executable and not declarations:
            declarations = {added.start}
        self._executable |= executable
        self._declarations |= declarations

    @property
    def probes(self) -> Probes:
        statements = {line: self._after.statements[line] for line in sorted(self._executable)}
        spans = {line: statement.witnesses for line, statement in statements.items()}
        if any(statement.runs_on_import for statement in statements.values()):
            spans[_ANY_FUNCTION] = self._after.entries
        probes = {self._probe(line): each for line, each in spans.items()}
        return probes | ({ENTERED: [_WHOLE_FILE]} if self.acts_only_when_entered else {})

    @property
    def acts_only_when_entered(self) -> bool:
        """Only statements of a kernel. Other code may leave state that a later cell finds."""
        is_kernel = "/kernels/" in self._path and self._path.endswith(".cc")
        return is_kernel and bool(self._executable) and not self._declarations

    def coverage(self, reported: Mapping[str, Collection[str]]) -> FileCoverage:
        """`reported` has the probes that each endpoint has met."""
        ran = {endpoint: self._lines_run(probes) for endpoint, probes in sorted(reported.items())}
        return FileCoverage(
            path=self._path,
            executable=tuple(sorted(self._executable)),
            declarations=tuple(sorted(self._declarations)),
            ran={endpoint: lines for endpoint, lines in ran.items() if lines},
        )

    def _lines_run(self, probes: Collection[str]) -> tuple[int, ...]:
        # `import tensorflow` runs the top level of modules that no scenario goes on to use.
        was_used = self._probe(_ANY_FUNCTION) in probes
        met = (line for line in sorted(self._executable) if self._probe(line) in probes)
        return tuple(n for n in met if was_used or not self._after.statements[n].runs_on_import)

    def _probe(self, line: int) -> str:
        return f"{self._path}:{line}"


def outline_of(path: str, source: bytes) -> Outline:
    if path.endswith(".proto"):
        lines = enumerate(source.split(b"\n"), 1)
        return Outline({}, {at for at, line in lines if not re.match(rb"\s*(//|$)", line)})
    try:
        return python.outline(source) if path.endswith(".py") else cpp.outline(source)
    except (SyntaxError, ValueError) as error:
        raise BadInputError(f"the patch does not compile: {path}: {error}") from error
