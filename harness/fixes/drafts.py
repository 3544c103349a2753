"""Applies our commits, in memory, to the tree and the wheel that a run has chosen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInputError
from harness.fixes import build_files, regression_tests
from harness.fixes.catalogue import Commit, EditedFile, RegressionTest, Touched
from harness.fixes.includes import lacking_in, with_includes
from harness.fixes.style import formatted
from harness.patches.applying import pristine_file
from harness.patches.diffs import Patch
from harness.patches.edit_rules import diff_of
from harness.subjects.selection import Subjects


@dataclass(frozen=True)
class Applied:
    commit: Commit
    before: dict[str, str | None]
    after: dict[str, str]
    absent_build_files: dict[str, list[str]]
    """For each file whose BUILD the tree lacks, the dependencies that its rule should get."""


class Draft:
    def __init__(self, subjects: Subjects, prefers_the_tree: bool = False) -> None:
        """Some Python is in both. A run patches the wheel's, and `git am` the tree's."""
        self._subjects, self._prefers_the_tree = subjects, prefers_the_tree
        self._texts: dict[str, str] = {}

    def read(self, path: str) -> str | None:
        return self._texts.get(path) or self._original(path)

    def has(self, commit: Commit) -> bool:
        """Whether upstream has mended its fault, in its own way or with our test."""
        done = (re.search(f.done_if, self.read(f.path) or "") for f in commit.files if f.done_if)
        tested = (regression_tests.is_in(self.read(t.path) or "", t) for t in commit.tests)
        return any(done) or any(tested)

    def apply(self, commit: Commit, only_tests: bool = False) -> Applied:
        """Raises BadInputError, and changes nothing, if the commit does not fit."""
        after: dict[str, str] = {}
        absent: dict[str, list[str]] = {}

        def read(path: str) -> str | None:
            return after.get(path) or self.read(path)

        for file in (*(() if only_tests else commit.files), *commit.tests):
            old = read(file.path) or ""
            new = with_includes(self._changed(file, old, commit), file.all_includes)
            after[file.path] = new if file.is_python else formatted(self._subjects.cache, old, new)
            added, build = lacking_in(old, file.all_includes), build_files.build_file_of(file.path)
            if (rules := read(build)) is None:
                absent |= {file.path: [*file.all_deps]} if added and (file.deps or not old) else {}
            elif added:
                after[build] = build_files.with_deps(rules, file.path, file.all_deps)
                if lacking := build_files.undeclared(read, file.path, added):
                    raise BadInputError(f"no dependency in {build} offers {', '.join(lacking)}")
        after = {path: text for path, text in after.items() if text != self.read(path)}
        before = {path: self.read(path) for path in after}
        self._texts |= after
        return Applied(commit, before, after, absent)

    def as_patch(self, name: str) -> Patch:
        """All that was applied, as one diff."""
        diffs = (diff_of(path, self._original(path), text) for path, text in self._texts.items())
        return Patch(f"{name}.diff", "".join(diffs))

    def _changed(self, file: Touched, text: str, commit: Commit) -> str:
        if isinstance(file, RegressionTest):
            if text:
                return regression_tests.added_to(text, file)
            alike = (f.path for f in commit.files if f.is_python == file.is_python)
            return regression_tests.new_file(file, self.read(next(alike)) or "")
        assert isinstance(file, EditedFile)
        if not text:
            raise BadInputError(f"this version has no {file.path}")
        for rule in file.edits:
            text = rule.as_edit(file.path).applied_to(text)
        return text

    def _original(self, path: str) -> str | None:
        subjects = self._subjects
        places: list[Path] = [subjects.tree().root(subjects.cache) / path]
        if path.endswith(".py") and not (self._prefers_the_tree and places[0].is_file()):
            places.insert(0, pristine_file([*subjects], path))
        return next((place.read_text("utf-8") for place in places if place.is_file()), None)


def patch_of(subjects: Subjects, name: str, commits: Iterable[Commit]) -> Patch:
    """Without those that the tree has already."""
    draft = Draft(subjects)
    for commit in commits:
        if not draft.has(commit):
            draft.apply(commit)
    return draft.as_patch(name)


def fix_for(subjects: Subjects, commit: Commit) -> Patch:
    if Draft(subjects).has(commit):
        raise BadInputError(f"this version has no need of {commit.mends[0]}")
    return patch_of(subjects, commit.mends[0], commit.with_those_needed)
