"""The C++ tree for a user who names none: the pinned one, unless their files need 2.14.1."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from harness.environments.cache import Cache, progress
from harness.environments.commands import CommandError
from harness.environments.cpp.sources import is_tree_source
from harness.environments.cpp.trees import PINNED, RELEASE_2_14, choose_tree, default_name
from harness.environments.patches import Patch, git_apply, paths_in
from harness.errors import SetupError
from harness.judging.ledger import Ledger


def tree_for_patches(cache: Cache, patches: Sequence[Patch]) -> str:
    if default_name() != PINNED or not (misfits := _misfits(cache, PINNED, patches)):
        return default_name()
    try:
        fits_better = len(_misfits(cache, RELEASE_2_14, patches)) < len(misfits)
    except SetupError:  # Then the patch is refused for the pinned tree, which says more.
        return PINNED
    return _fall_back(f"the patch to {misfits[0]}") if fits_better else PINNED


def tree_for_ledger(cache: Cache, ledger: Ledger) -> str | None:
    """2.14.1, if that is all that the ledger's entries for `cc` alone are about."""
    predictions = (each for finding in ledger.findings.values() for each in finding.predictions)
    versions = [each.versions for each in predictions if each.filters["subject"] == ("cc",)]
    pinned = choose_tree(cache, PINNED).version
    if versions and all(RELEASE_2_14 in each and pinned not in each for each in versions):
        return _fall_back("the ledger")
    return None


def _fall_back(what: str) -> str:
    progress.info(
        "%s fits only TensorFlow %s, so cc is built from that. --xarch-cc chooses another tree.",
        what,
        RELEASE_2_14,
    )
    return RELEASE_2_14


def _misfits(cache: Cache, name: str, patches: Sequence[Patch]) -> list[str]:
    """The C++ files whose changes do not apply to that tree."""
    tree, misfits = choose_tree(cache, name), []
    with tempfile.TemporaryDirectory() as scratch:
        copies = Path(scratch)
        for patch in patches:
            strip, paths = paths_in(patch, copies)
            for path in filter(_could_be_built, paths):
                if (original := tree.root(cache) / path).is_file() and not (copies / path).exists():
                    (copies / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(original, copies / path)
                try:
                    git_apply(patch, copies, strip, f"--include={path}")
                except CommandError:
                    misfits.append(path)
    return misfits


def _could_be_built(path: str) -> bool:
    place = PurePosixPath(path)
    is_elsewhere = ".." in place.parts or "python" in place.parts or place.stem.endswith("_test")
    return is_tree_source(path) and not is_elsewhere
