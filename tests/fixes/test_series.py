"""`patch all --series`, as a contributor would use it."""

import email
import re
import shutil
import subprocess

import pytest

from harness.explaining.occurrences import cells_with
from harness.fixes.catalogue import COMMITS, FIXES, NO_FIX
from harness.fixes.drafts import Draft
from harness.judging.ledger import Ledger
from harness.patches.litert import for_litert
from harness.settings import Settings
from harness.subjects.selection import Subjects
from tests.end_to_end.commands import command

pytestmark = pytest.mark.s390x
LEDGER = Ledger.read()
# tf-nightly has mended these.
GONE = {"unicode-offsets-abort", "ragged-cross-splits-abort", "lite-not-equal-unwritten"}


def git(folder, *arguments):
    who = "-c", "user.name=a", "-c", "user.email=a@example.invalid"
    subprocess.run(["git", *who, *arguments], cwd=folder, check=True, capture_output=True)


def as_upstream_has_it(subjects, patches, folder, spelt):
    """The files that the patches touch: the tree's, or else the wheel's."""
    roots = [subjects[name].source() for name in ("cc", "py")]
    touched = {f.path for commit in COMMITS for f in (*commit.files, *commit.tests)}
    for path in {*touched, *(re.sub(r"[^/]*$", "BUILD", each, count=1) for each in touched)}:
        for file in [root / path for root in roots if (root / path).is_file()][:1]:
            (folder / spelt(path)).parent.mkdir(parents=True, exist_ok=True)
            (folder / spelt(path)).write_text(spelt(file.read_text()))
    for step in ["init"], ["add", "."], ["commit", "-m", "Upstream"]:
        git(folder, *step)
    git(folder, "am", "--whitespace=error", *patches)


@pytest.mark.parametrize("tree", ["pinned", pytest.param("newest", marks=pytest.mark.slow)])
def test_git_applies_it_and_each_commit_is_whole(tree, tmp_path):
    ran = command("patch", "all", f"--series={tmp_path / 'series'}", f"--cc={tree}")
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ("has it already: Fix a heap overrun" in ran.stdout) == (tree == "newest")
    for name, spelt in ("tensorflow", str), ("litert", for_litert):
        patches = sorted((tmp_path / "series" / name).iterdir())
        as_upstream_has_it(Subjects(Settings(cc=tree)), patches, tmp_path / name, spelt)
        for text in (patch.read_text() for patch in patches):
            message = email.message_from_string(text).get_payload().partition("\n---\n")[0]
            assert "Bazel was not run" in " ".join(message.split())
            assert re.search(r"(?m)^\+\+\+ b/\S+_test\.(cc|py)$", text)
            assert not re.findall(r"(?m)^\+(?!\+\+| +\"//|#include).{81,}", text)
            assert ("tensorflow/lite" not in text) or name == "tensorflow"


def test_a_tree_that_has_taken_a_commit_does_not_get_it_again(pool):
    draft = Draft(pool.subjects)
    for commit in COMMITS:
        assert not draft.has(commit), commit.subject
        draft.apply(commit)
        assert draft.has(commit), commit.subject


def test_a_subject_fits_and_a_change_to_stored_bytes_is_said_first():
    for commit in COMMITS:
        assert len(commit.subject) <= 72
        assert commit.stored.startswith("This changes") == commit.changes_stored, commit.subject


def test_every_current_fault_has_a_commit_or_a_reason_unless_it_is_intended(pool):
    current = {n for n, f in LEDGER.findings.items() if not f.is_limit and cells_with(pool, f)}
    intended = {name for name, finding in LEDGER.findings.items() if finding.intended}
    assert sorted(current - GONE) == sorted([*FIXES, *NO_FIX, *intended])


def test_bad_input_is_named_and_nothing_is_overwritten(tmp_path):
    shutil.copy(__file__, tmp_path)
    for arguments, cause in (
        (["all", f"--series={tmp_path}"], "is there already"),
        (["arg-max-axis", f"--series={tmp_path / 'new'}"], "is for `patch all`"),
        (["lite-bitcast"], "TensorFlow intends it"),
        (["frozen-graph"], "cannot tell"),
    ):
        ran = command("patch", *arguments)
        assert (ran.returncode, cause in ran.stderr) == (2, True), ran.stderr
    assert len([*tmp_path.iterdir()]) == 1
