"""Changes to TensorFlow as short rules, so that none of its code need be stored here.

An entry of `mutants.toml` has `about`, and `edits`: each finds the first match of the regular
expression `find` in `file` that follows `after`, and replaces it with `put`.
`includes` names other entries whose edits come first.
"""

import contextlib
import difflib
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInputError
from harness.patches.applying import Patchable, pristine_file
from harness.patches.diffs import Patch

# Since 2.14, TSL and XLA have left `tensorflow/`.
_MOVES = (
    ("tsl/", "third_party/xla/xla/tsl/"),
    ("tsl/", "third_party/xla/third_party/tsl/tsl/"),
    ("compiler/xla/", "third_party/xla/xla/"),
)


@dataclass(frozen=True)
class Edit:
    file: str
    """Below `tensorflow/`, as in 2.14."""
    find: str
    put: str
    after: str = ""
    every: bool = False

    def applied_to(self, text: str) -> str:
        anchor, pattern = re.search(self.after, text), re.compile(self.find, re.MULTILINE)
        found = [*pattern.finditer(text, anchor.end())] if anchor else []
        if not found:
            raise BadInputError(
                f"this version's {self.file} has no {self.find!r} after {self.after!r}"
            )
        for each in reversed(found if self.every else found[:1]):
            text = text[: each.start()] + each.expand(self.put) + text[each.end() :]
        return text


@dataclass(frozen=True)
class Change:
    name: str
    about: str
    edits: tuple[Edit, ...]
    try_first: str = ""
    """For a mutant: the start of the ids of the cells most likely to catch it."""

    def as_patch(self, original: Callable[[str], str]) -> Patch:
        """`original` gives the text of a file, by its path from the root of the tree."""
        edited: dict[str, str] = {}
        for edit in self.edits:
            if (path := place_of(edit.file, original)) is None:
                raise BadInputError(f"this version has no {edit.file}")
            edited[path] = edit.applied_to(edited.get(path) or original(path))
        diffs = (diff_of(path, original(path), text) for path, text in edited.items())
        return Patch(f"{self.name}.diff", "".join(diffs))


def diff_of(path: str, old: str | None, new: str) -> str:
    """With no `old`, the file is new."""
    before, after = (text.splitlines(keepends=True) for text in (old or "", new))
    name = "/dev/null" if old is None else f"a/{path}"
    return "".join(difflib.unified_diff(before, after, name, f"b/{path}"))


def place_of(file: str, original: Callable[[str], str]) -> str | None:
    moved = (now + file.removeprefix(was) for was, now in _MOVES if file.startswith(was))
    for path in (f"tensorflow/{file}", *moved):
        with contextlib.suppress(FileNotFoundError):
            original(path)
            return path
    return None


def originals_of(subjects: Iterable[Patchable]) -> Callable[[str], str]:
    return lambda path: pristine_file(list(subjects), path).read_text("utf-8")


def _mutants() -> dict[str, Change]:
    document = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())
    files, found = document.pop("files"), dict[str, Change]()
    for name, entry in document.items():
        edits = [edit for other in entry.pop("includes", ()) for edit in found[other].edits]
        edits += (Edit(**edit | {"file": files[edit["file"]]}) for edit in entry.pop("edits", ()))
        found[name] = Change(name, edits=tuple(edits), **entry)
    return found


MUTANTS = _mutants()
