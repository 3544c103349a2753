"""Copies the files that a repair leaves as they are, and puts the finished copy in place."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness.errors import BadInputError, CouldNotRunError
from harness.models.reading.locating import FINGERPRINT, SAVED_MODEL_FILES
from harness.models.repairing.privacy import restrict
from harness.progress import progress

_LARGE = 100 << 20


def scratch_beside(out: Path) -> tempfile.TemporaryDirectory[str]:
    """So that the last step is a rename."""
    return tempfile.TemporaryDirectory(prefix=".tf-crossarch-", dir=out.parent)


def copy_folder(folder: Path, into: Path, out: Path) -> None:
    """`into` is a draft, which will be moved to `out`."""
    for source in _contents(folder, ()):
        relative = source.relative_to(folder)
        if source.is_dir():
            (into / relative).mkdir()
            restrict(into / relative, source, source.parent if relative.parts else out.parent)
        # The fingerprint is a checksum of the old proto. TensorFlow does without one.
        elif str(relative) not in (*SAVED_MODEL_FILES, FINGERPRINT):
            copy_file(source, into / relative, source.parent)


def _contents(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, since the copy must stand alone."""
    if not (path.is_dir() or path.is_file()) or path.resolve() in above:
        raise BadInputError(f"cannot copy {path}: it is a broken link, a loop or a special file")
    yield path
    for entry in sorted(path.iterdir()) if path.is_dir() else ():
        yield from _contents(entry, (*above, path.resolve()))


def copy_file(source: Path, target: Path, guarded_as: Path) -> Path:
    if source.stat().st_size > _LARGE:
        progress.info("copying %s", source.name)
    shutil.copyfile(source, target)
    if not filecmp.cmp(source, target, shallow=False):
        raise CouldNotRunError(f"the copy of {source} differs from it")
    restrict(target, source, guarded_as)
    return target


def publish(moves: dict[Path, Path]) -> None:
    placed: list[Path] = []
    try:
        for target, draft in moves.items():
            # Claiming the name fails if something took it meanwhile, where a rename would not.
            target.mkdir() if draft.is_dir() else target.touch(exist_ok=False)
            placed.append(target)
            draft.replace(target)
    except BaseException:
        for target in placed:
            shutil.rmtree(target) if target.is_dir() else target.unlink()
        raise
