"""Changes to TensorFlow as short rules, so that none of its code need be stored here.

An entry of `mutants.toml` or `fixes.toml` has `about`, and `edits`: each finds the first match of
the regular expression `find` in `file` that follows `after`, and replaces it with `put`.
It is skipped in a file that matches `unless`, as one does that TensorFlow has mended itself.
`includes` names other entries whose edits come first.
"""

import contextlib
import difflib
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.environments.patches import Patch
from harness.errors import BadInputError
from harness.subjects.patching import pristine_file
from harness.subjects.selection import Subjects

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
    unless: str = ""

    def applied_to(self, text: str) -> str:
        if self.unless and re.search(self.unless, text):
            return text
        anchor = re.search(self.after, text)
        found = anchor and re.compile(self.find, re.MULTILINE).search(text, anchor.end())
        if not found:
            raise BadInputError(
                f"this version's {self.file} has no {self.find!r} after {self.after!r}"
            )
        return text[: found.start()] + found.expand(self.put) + text[found.end() :]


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
            path = _place_of(edit.file, original)
            edited[path] = edit.applied_to(edited.get(path) or original(path))
        lines = (
            line
            for path, text in edited.items()
            for line in difflib.unified_diff(
                original(path).splitlines(keepends=True),
                text.splitlines(keepends=True),
                f"a/{path}",
                f"b/{path}",
            )
        )
        if not (diff := "".join(lines)):
            raise BadInputError(f"this version has no need of {self.name}")
        return Patch(f"{self.name}.diff", diff)


def _place_of(file: str, original: Callable[[str], str]) -> str:
    moved = (now + file.removeprefix(was) for was, now in _MOVES if file.startswith(was))
    for path in (f"tensorflow/{file}", *moved):
        with contextlib.suppress(FileNotFoundError):
            original(path)
            return path
    raise BadInputError(f"this version has no {file}")


def originals_of(subjects: Subjects) -> Callable[[str], str]:
    return lambda path: pristine_file(list(subjects), path).read_text("utf-8")


def _catalogue(name: str) -> Mapping[str, Change]:
    document = tomllib.loads(Path(__file__).with_name(name).read_text())
    files = document.pop("files")
    changes: dict[str, Change] = {}
    for key, entry in document.items():
        included = (edit for other in entry.get("includes", ()) for edit in changes[other].edits)
        own = (Edit(**edit | {"file": files[edit["file"]]}) for edit in entry.get("edits", ()))
        changes[key] = Change(key, entry["about"], (*included, *own), entry.get("try_first", ""))
    return changes


MUTANTS = _catalogue("mutants.toml")
FIXES = _catalogue("fixes.toml")
