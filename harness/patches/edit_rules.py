"""Changes to TensorFlow as short rules, so that none of its code need be stored here.

An entry of `mutants.toml` or `fixes.toml` has `about`, and `edits`: each finds the first match of
the regular expression `find` in `file` that follows `after`, and replaces it with `put`.
It is skipped in a file that matches `unless`, as one does that TensorFlow has fixed itself.
`includes` names other entries whose edits come first.
"""

import contextlib
import difflib
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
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
    needs: tuple[str, ...] = ()
    """The other fixes whose edits are among these."""
    stored: str = ""
    why_not: str = ""
    fails_tests: str = ""
    """For a fix: the test of TensorFlow's own that it fails, which keeps it out of `all`."""

    def as_patch(self, original: Callable[[str], str]) -> Patch:
        """`original` gives the text of a file, by its path from the root of the tree."""
        if self.why_not:
            raise BadInputError(f"{self.name} has no fix. {self.why_not}")
        edited: dict[str, str] = {}
        for edit in self.edits:
            if (path := place_of(edit.file, original)) is None:
                raise BadInputError(f"this version has no {edit.file}")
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


def place_of(file: str, original: Callable[[str], str]) -> str | None:
    moved = (now + file.removeprefix(was) for was, now in _MOVES if file.startswith(was))
    for path in (f"tensorflow/{file}", *moved):
        with contextlib.suppress(FileNotFoundError):
            original(path)
            return path
    return None


def originals_of(subjects: Iterable[Patchable]) -> Callable[[str], str]:
    return lambda path: pristine_file(list(subjects), path).read_text("utf-8")


def _catalogue(name: str) -> Mapping[str, Change]:
    document = tomllib.loads(Path(__file__).with_name(name).read_text())
    files = document.pop("files")
    changes: dict[str, Change] = {}
    for key, entry in document.items():
        others = [changes[name] for name in entry.pop("includes", ())]
        own = (Edit(**edit | {"file": files[edit["file"]]}) for edit in entry.pop("edits", ()))
        edits = (*_each_once(others), *own)
        needed = dict.fromkeys(name for other in others for name in (*other.needs, other.name))
        changes[key] = Change(key, edits=edits, needs=tuple(filter(_is_named, needed)), **entry)
    return {name: change for name, change in changes.items() if _is_named(name)}


def _is_named(name: str) -> bool:
    return not name.startswith("_")


def _each_once(changes: Iterable[Change]) -> tuple[Edit, ...]:
    return tuple(dict.fromkeys(edit for change in changes for edit in change.edits))


MUTANTS = _catalogue("mutants.toml")
FIXES = _catalogue("fixes.toml")
ALL_FIXES = Change(
    "all",
    "Every fix that TensorFlow's own tests accept, as one diff",
    _each_once(fix for fix in FIXES.values() if not fix.fails_tests),
)
