"""The C++ tree for a user who names none: the pinned one, unless their files need 2.14.1."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.environments.cache import Cache, progress
from harness.environments.cpp.sources import is_tree_source
from harness.environments.cpp.trees import PINNED, RELEASE_2_14, choose_tree, default_name
from harness.environments.patches import Copies, Patch, is_inside, paths_in
from harness.errors import SetupError
from harness.judging.ledger import Ledger
from harness.subjects.patching import is_a_test


def tree_for_patches(cache: Cache, patches: Sequence[Patch]) -> str:
    if default_name() != PINNED or all((fits := _fits(cache, PINNED, patches)).values()):
        return default_name()
    try:
        fits_old = _fits(cache, RELEASE_2_14, patches)
    except SetupError:  # Then the patch is judged against the pinned tree, which says more.
        return PINNED
    only_old = [path for path, fit in fits_old.items() if fit and not fits[path]]
    only_new = [path for path, fit in fits.items() if fit and not fits_old[path]]
    return _fall_back(f"the patch to {only_old[0]}") if only_old and not only_new else PINNED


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


def _fits(cache: Cache, name: str, patches: Sequence[Patch]) -> dict[str, bool | None]:
    """Whether each C++ file's change applies to that tree, or None if the tree lacks the file."""
    tree = choose_tree(cache, name)
    fits: dict[str, bool | None] = {}
    with tempfile.TemporaryDirectory() as scratch:
        copies = Copies(Path(scratch), lambda path: tree.root(cache) / path)
        for patch in patches:
            strip, paths = paths_in(patch, copies.folder)
            for path in filter(_could_be_built, paths):
                is_there = copies.has(path)
                if not copies.apply(patch, strip, path):
                    fits.setdefault(path, True)
                else:
                    fits[path] = False if is_there else None
    return fits


def _could_be_built(path: str) -> bool:
    is_elsewhere = not is_inside(path) or "/python/" in path or is_a_test(path)
    return is_tree_source(path) and not is_elsewhere
