"""Deals the files of patches out to the subjects that take them."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.environments.commands import CommandError
from harness.environments.patches import Patch, git_apply, paths_in
from harness.errors import BadInputError
from harness.subjects.subject import Subject

_SEE_THE_TREES = "`tf-crossarch source SUBJECT` shows the tree to make a patch against."


@dataclass(frozen=True)
class PatchedFiles:
    by_subject: Mapping[str, Mapping[str, bytes]]
    """New contents by path."""
    taken_by: Sequence[Mapping[str, tuple[str, ...]]]
    """For each patch and each of its files: the subjects that took it, with their versions."""

    def of(self, subject: str) -> Mapping[str, bytes]:
        return self.by_subject.get(subject, {})


def apply_patches(subjects: Sequence[Subject], patches: Sequence[Patch]) -> PatchedFiles:
    """Apply the patches in order to copies of the files that they touch."""
    by_subject: dict[str, dict[str, bytes]] = {}
    taken_by = []
    for_all: dict[str, list[Subject]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch)
        for patch in patches:
            strip, paths = paths_in(patch, copies)
            takers = {path: _takers(subjects, path) for path in paths}
            taken = {path: who for path, who in takers.items() if who}
            if not taken:
                raise BadInputError(
                    f"{patch.name} touches nothing that we build: {', '.join(paths)}. "
                    f"The subjects are {', '.join(_described(subjects))}. {_SEE_THE_TREES}"
                )
            _apply(patch, strip, taken, copies)
            for_all |= taken
            taken_by.append({path: _described(who) for path, who in takers.items()})
        for path, who in sorted(for_all.items()):
            for subject in who:
                by_subject.setdefault(subject.name, {})[path] = (copies / path).read_bytes()
    return PatchedFiles(by_subject, taken_by)


def pristine_file(subjects: Sequence[Subject], path: str) -> Path:
    """Where the first subject that has files of this kind would have this one."""
    for subject in subjects:
        if subject.has_source_for(path) and (source := subject.source()):
            return source / path
    raise BadInputError(f"no subject has files like {path}")


def _described(subjects: Sequence[Subject]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{subject.name} {subject.version()}" for subject in subjects))


def _takers(subjects: Sequence[Subject], path: str) -> list[Subject]:
    place = PurePosixPath(path)
    if place.is_absolute() or ".." in place.parts or place.stem.endswith("_test"):
        return []
    return [subject for subject in subjects if subject.takes(path)]


def _apply(patch: Patch, strip: str, taken: Mapping[str, list[Subject]], copies: Path) -> None:
    for path, takers in taken.items():
        original = pristine_file(takers, path)
        if original.exists() and not (copies / path).exists():
            (copies / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copies / path)
    try:
        git_apply(patch, copies, strip, *(f"--include={path}" for path in taken))
    except CommandError as error:
        names = sorted(_described([subject for takers in taken.values() for subject in takers]))
        raise BadInputError(
            f"{patch.name} does not apply to {', '.join(names)}:\n{error.output.strip()}\n"
            f"{_SEE_THE_TREES}"
        ) from error
    if removed := [path for path in taken if not (copies / path).exists()]:
        raise BadInputError(f"{patch.name} removes {', '.join(removed)}, which a subject needs")
