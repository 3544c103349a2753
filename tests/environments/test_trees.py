"""Which C++ tree a run gets, and what is known of it."""

import datetime
import os
import tarfile

import pytest

from harness.environments.cache import Cache
from harness.environments.cpp.trees import choose_tree
from harness.environments.patches import Patch
from harness.judging.ledger import Ledger
from harness.patching.edit_rules import MUTANTS
from harness.subjects.tree_choice import tree_for_ledger, tree_for_patches
from tests.released.test_promises import RELEASES

A_DAY = datetime.datetime(2026, 3, 4, 12)


@pytest.fixture
def checkout(tmp_path):
    header = tmp_path / "mine/tensorflow/core/public/version.h"
    header.parent.mkdir(parents=True)
    header.touch()
    os.utime(header, (A_DAY.timestamp(),) * 2)
    (tmp_path / "mine/tensorflow/tf_version.bzl").write_text('TF_VERSION = "2.21.0"\n')
    return tmp_path / "mine"


def test_a_tarball_is_known_by_its_version_and_its_files_time(checkout, tmp_path):
    with tarfile.open(tmp_path / "mine.tar.gz", "w:gz") as archive:
        archive.add(checkout, "tensorflow-0123abc")
    cache = Cache(tmp_path / "cache")
    tree = choose_tree(cache, str(tmp_path / "mine.tar.gz"))
    assert (tree.version, tree.origin().date) == ("2.21.0", A_DAY.date())
    assert (tree.root(cache) / "tensorflow/tf_version.bzl").is_file()
    assert tree.libraries.step.folder_name == choose_tree(cache).libraries.step.folder_name


def test_a_checkout_is_another_tree_once_a_file_changes(checkout):
    before = choose_tree(Cache(), str(checkout)).state
    assert choose_tree(Cache(), str(checkout)).state == before
    (checkout / "tensorflow/core/public/version.h").write_text("// more\n")
    assert choose_tree(Cache(), str(checkout)).state != before


def test_a_ledger_that_fits_only_the_old_release_chooses_it():
    first_release = next(each for each in RELEASES if each.name == "6b4c93c")
    ledgers = Ledger.read(first_release / "ledger.toml"), Ledger.read(), Ledger.parse("")
    assert [tree_for_ledger(Cache(), ledger) for ledger in ledgers] == ["2.14.1", None, None]


@pytest.mark.s390x
@pytest.mark.parametrize("name", ["2.14.1", "pinned"])
@pytest.mark.parametrize("mutant", ["cc-odd-count-tail", "cc-xla-splat-takes-first-bytes"])
def test_a_patch_gets_the_tree_that_it_was_made_for(name, mutant):
    root = choose_tree(Cache(), name).root(Cache())
    patch = MUTANTS[mutant].as_patch(lambda path: (root / path).read_text())
    in_neither = Patch(
        "more", "--- a/tensorflow/x.cc\n+++ b/tensorflow/x.cc\n@@ -1 +1 @@\n-a\n+b\n"
    )
    assert tree_for_patches(Cache(), [patch, in_neither]) == name
