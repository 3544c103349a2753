"""Deals the files of patches out to the subjects that take them."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Protocol

from harness.cache.store import BuildStep, Cache
from harness.cpp.upstream.files import is_test_file
from harness.errors import BadInputError
from harness.patches.diffs import Copies, Patch, is_inside, paths_in, renames_in
from harness.probes.changes import ChangedCode

_SEE_THE_TREES = (
    "`tf-crossarch source SUBJECT` shows the tree to make a patch against, and --xarch-cc and "
    "--xarch-tf-version choose another."
)


class Patchable(Protocol):
    """What a patch needs of a subject. `Subject` explains each."""

    @property
    def name(self) -> str: ...
    def version(self) -> str: ...
    def source(self) -> Path | None: ...
    def has_source_for(self, path: str) -> bool: ...
    def step_to_ask_about(self, path: str) -> BuildStep | None: ...
    def takes(self, path: str) -> bool: ...
    def original(self, path: str) -> bytes: ...
    def check_patched(self, patched: Mapping[str, bytes]) -> None: ...


@dataclass
class PatchedFiles:
    subjects: Sequence[Patchable]
    texts: dict[str, bytes] = field(default_factory=dict)
    """The new contents of each file that is in some subject's source, whether it is used or not."""
    takers: list[dict[str, list[Patchable]]] = field(default_factory=list)
    """For each patch and each of its files."""
    left_out: list[list[str]] = field(default_factory=list)
    """For each patch: what a subject would have taken, had it applied."""

    @property
    def taken_by(self) -> list[dict[str, tuple[str, ...]]]:
        """As `takers`, by name and version."""
        return [{path: _described(who) for path, who in each.items()} for each in self.takers]

    def paths_taken_by(self, subject: str) -> tuple[str, ...]:
        pairs = (pair for each in self.takers for pair in each.items())
        return tuple(sorted({path for path, who in pairs if subject in [s.name for s in who]}))

    def of(self, subject: str) -> Mapping[str, bytes]:
        """With the files that it does not use, since those that it does may have come to."""
        if not self.paths_taken_by(subject):
            return {}
        (holder,) = (each for each in self.subjects if each.name == subject)
        return {path: text for path, text in self.texts.items() if holder.has_source_for(path)}

    @property
    def tests(self) -> dict[str, bytes]:
        return {path: text for path, text in self.texts.items() if is_test_file(path)}

    def changed_code(self) -> list[ChangedCode]:
        """Without tests: that their lines ran says nothing of the code that they test."""
        return [
            ChangedCode(path, _holders(self.subjects, path)[0].original(path), text)
            for path, text in self.texts.items()
            if not is_test_file(path)
        ]

    @property
    def acts_when_entered(self) -> bool:
        """Whether the patches can change only a request that enters one of their files."""
        changed = self.changed_code()
        return (
            bool(changed)
            and not self.tests
            and all(code.acts_only_when_entered for code in changed)
        )

    def check(self, patches: Sequence[Patch]) -> None:
        """Raise if they change nothing that is run, or do not compile."""
        if patches and not any(who for each in self.takers for who in each.values()):
            paths = ", ".join(path for each in self.takers for path in each)
            raise BadInputError(
                f"{' with '.join(patch.name for patch in patches)} touches nothing that we build: "
                f"{paths}. The subjects are {', '.join(_described(self.subjects))}. "
                f"{_SEE_THE_TREES}"
            )
        for subject in self.subjects:
            if files := self.of(subject.name):
                subject.check_patched(files)


def apply_patches(
    cache: Cache, subjects: Sequence[Patchable], patches: Sequence[Patch]
) -> PatchedFiles:
    """Apply the patches in order to copies of the files that they touch."""

    def original(path: str) -> Path | None:
        return pristine_file(subjects, path) if _holders(subjects, path) else None

    patched = PatchedFiles(subjects)
    with tempfile.TemporaryDirectory() as scratch:
        copies = Copies(Path(scratch), original)
        touched = [paths_in(patch, copies.folder) for patch in patches]
        every_path = (path for _, paths in touched for path in paths)
        steps = (s.step_to_ask_about(path) for path in every_path for s in _holders(subjects, path))
        cache.get_all(filter(None, steps))
        for patch, (strip, paths) in zip(patches, touched, strict=True):
            _apply(patch, strip, paths, copies, patched)
    return patched


def pristine_file(subjects: Sequence[Patchable], path: str) -> Path:
    """Where the first subject that has files of this kind would have this one."""
    for subject in subjects:
        if subject.has_source_for(path) and (source := subject.source()):
            return source / path
    raise BadInputError(f"no subject has files like {path}")


def is_a_test(path: str) -> bool:
    return PurePosixPath(path).stem.endswith("_test")


def _apply(
    patch: Patch, strip: str, paths: Sequence[str], copies: Copies, patched: PatchedFiles
) -> None:
    takers: dict[str, list[Patchable]] = {path: [] for path in paths}
    left_out = []
    for path in (path for path in paths if _holders(patched.subjects, path)):
        present = [name for name in (path, *renames_in(patch).get(path, ())) if copies.has(name)]
        rejection = copies.apply(patch, strip, path)
        if rejection and not present:
            continue  # It belongs to another version, or to a part that is not shipped.
        who = [each for each in _holders(patched.subjects, path) if each.takes(path)]
        if rejection and who:
            if not patch.partly:
                raise BadInputError(
                    f"{patch.name} does not apply to {', '.join(sorted(_described(who)))}:\n"
                    f"{rejection.reason}\n{_SEE_THE_TREES} --xarch-patch-partly applies the rest."
                )
            left_out.append(" ".join([path, *rejection.hunks]))
        takers[path] = who
        for name in (path, *present) if who or not rejection else ():
            # A file that is deleted offers nothing, like an empty one.
            patched.texts[name] = (copies.folder / name).read_bytes() if copies.has(name) else b""
    patched.takers.append(takers)
    patched.left_out.append(left_out)


def _described(subjects: Sequence[Patchable]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{subject.name} {subject.version()}" for subject in subjects))


def _holders(subjects: Sequence[Patchable], path: str) -> list[Patchable]:
    if not is_inside(path) or (is_a_test(path) and not is_test_file(path)):
        return []
    return [subject for subject in subjects if subject.has_source_for(path)]
