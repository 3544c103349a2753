"""Which C++ tree a run gets, and what is known of it."""

import datetime
import os
import tarfile
from dataclasses import replace

import pytest

from harness import Endpoint
from harness.cache.store import Cache
from harness.cpp.trees import choose_tree
from harness.errors import SetupError
from harness.patches.diffs import Patch
from harness.settings import Settings
from harness.subjects.selection import Subjects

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
    (checkout / "tensorflow/core/more.h").write_text("// more\n")
    assert choose_tree(Cache(), str(checkout)).state != before


def test_a_run_gets_the_tree_that_it_asks_for_whatever_else_it_is_given(monkeypatch, checkout):
    monkeypatch.setenv("TF_CROSSARCH_CC_SOURCE", str(checkout))
    for_2_14 = Patch("old", "--- a/tensorflow/tsl/x.cc\n+++ b/tensorflow/tsl/x.cc\n")
    assert Subjects(Settings(patches=(for_2_14,))).tree().name == "pinned"
    assert Subjects(Settings(cc="2.14.1")).tree().name == "2.14.1"


def test_a_plan_names_what_is_missing_and_builds_nothing():
    subjects = Subjects(Settings())
    endpoints = [Endpoint("cc-s390x"), Endpoint("lite-s390x")]
    names = [step.name for step in subjects.lacking(endpoints)]
    assert sorted(["cc-s390x", "protoc", "cc-tree"], key=names.index)[0] == "cc-tree"
    assert names.index("protoc") < names.index("cc-s390x") < names.index("lite-s390x")


@pytest.mark.parametrize(
    ("name", "days", "is_said"),
    [("newest", 60, False), ("newest", 200, True), ("pinned", 200, False)],
)
def test_a_newest_tree_that_has_stopped_moving_says_so(name, days, is_said):
    tree = replace(Subjects(Settings()).tree(), name=name)
    said = tree.why_outdated(tree.origin().date + datetime.timedelta(days))
    assert ("has stopped moving, at 2026-05-18" in (said or "")) == is_said


def test_asking_whether_a_subject_takes_a_file_never_builds_it(checkout):
    with pytest.raises(SetupError, match="cc-s390x is needed, but was in no plan"):
        Subjects(Settings(cc=str(checkout)))["cc"].takes("tensorflow/core/public/version.h")
