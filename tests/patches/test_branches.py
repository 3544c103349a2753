"""What `prove --base` takes for the patch, in a small repository."""

import subprocess
from datetime import date

import pytest
from packaging.version import Version

from harness.cache.store import Cache
from harness.errors import BadInputError
from harness.patches.branches import nearest_wheel, split_branch


def git(checkout, *arguments):
    who = "-c", "user.name=Test", "-c", "user.email=test@example.invalid"
    return subprocess.check_output(["git", "-C", checkout, *who, *arguments], text=True)


def commit(checkout, name, text):
    (checkout / name).write_text(text)
    git(checkout, "add", name)
    git(checkout, "commit", "-qm", name)


def files_in(folder):
    return {file.name: file.read_text() for file in folder.glob("*.cc")}


@pytest.fixture
def checkout(tmp_path):
    """On a branch that master has since moved on from."""
    (folder := tmp_path / "my checkout").mkdir()
    git(folder, "init", "-q", "-b", "master")
    commit(folder, "old.cc", "base\n")
    git(folder, "branch", "mine")
    commit(folder, "theirs.cc", "later\n")
    git(folder, "switch", "-q", "mine")
    return folder


def test_the_base_and_the_diff_together_are_the_checkout(checkout, tmp_path):
    git(checkout, "config", "diff.noprefix", "true")
    commit(checkout, "committed.cc", "one\n")
    (checkout / "old.cc").write_text("edited\n")
    (checkout / "untracked.cc").write_text("two\n")
    state, diff = git(checkout, "status", "--short"), tmp_path / "branch.diff"
    tree = split_branch(Cache(tmp_path / "cache"), checkout, "master", diff)
    assert files_in(tree) == {"old.cc": "base\n"}
    git(tree, "apply", diff)
    assert files_in(tree) == files_in(checkout)
    assert git(checkout, "status", "--short") == state


@pytest.mark.parametrize(("base", "cause"), [("master", "no change"), ("absent", "absent")])
def test_a_base_that_gives_no_patch_is_refused(checkout, tmp_path, base, cause):
    with pytest.raises(BadInputError, match=cause):
        split_branch(Cache(tmp_path / "cache"), checkout, base, tmp_path / "branch.diff")


@pytest.mark.parametrize(
    ("version", "day", "wheel"),
    [
        ("2.23.0", "2026-10-04", "2.23.0.dev20261001"),
        ("2.23.0", "2026-12-30", "2.23.0.dev20261202"),
        ("2.22.0", "2026-09-01", "2.22.0.dev20260924"),
        ("2.22.0", "2026-10-20", "2.22.1"),
        ("2.19.1", "2025-02-05", "2.19.1"),
        ("2.24.0", "2027-03-01", "2.23.0.dev20261202"),
    ],
)
def test_the_wheel_fits_the_base(version, day, wheel):
    offered = "2.19.0 2.19.1 2.22.0.dev20260924 2.22.0 2.22.1 2.23.0.dev20261001 2.23.0.dev20261202"
    chosen = nearest_wheel(
        Version(version), date.fromisoformat(day), [*map(Version, offered.split())]
    )
    assert str(chosen) == wheel
