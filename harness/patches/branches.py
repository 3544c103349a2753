"""A user's branch as a tree without its changes, and those changes as a diff."""

import datetime
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from harness.cache.store import BuildStep, Cache
from harness.cpp.trees import choose_tree
from harness.errors import BadInputError
from harness.host import CommandError, run
from harness.progress import progress
from harness.wheels.pip import versions_of
from harness.wheels.releases import package_of

# Whatever the user's settings say that a diff should look like.
_PLAIN = """
    --no-color --no-ext-diff --no-textconv --no-renames --unified=3 --src-prefix=a/ --dst-prefix=b/
""".split()


def split_branch(cache: Cache, checkout: Path, base: str, diff: Path) -> Path:
    """Writes all that the checkout has changed since it left `base`, and gives the tree of then."""

    def git(*arguments: str, env: Mapping[str, str] | None = None) -> str:
        try:
            return run(["git", "-C", checkout, *arguments], doing="read it", env=env).strip()
        except CommandError as error:
            reason = error.output.strip() or "they have no commit in common"
            raise BadInputError(f"cannot compare {checkout} with {base}: {reason}") from error

    if not (checkout / ".git").exists():
        raise BadInputError(f"--base needs --xarch-cc to name a git checkout, unlike {checkout}")
    commit = git("merge-base", "--end-of-options", base, "HEAD")
    # New files show in a diff once an index lists them, and the user's own must stay as it is.
    index = diff.with_name("index")
    shutil.copy2(checkout / git("rev-parse", "--git-path", "index"), index)
    own_index = {"GIT_INDEX_FILE": str(index)}
    git("add", "--all", "--intent-to-add", env=own_index)
    git("diff", *_PLAIN, f"--output={diff}", commit, env=own_index)
    if not diff.stat().st_size:
        raise BadInputError(f"{checkout} has no change since {base}")
    return cache.get(_checked_out(checkout, commit)) / "tree"


def wheel_fitting(cache: Cache, tree: Path, diff: Path) -> str:
    """The wheel that is most like a tree: its release, or the nightly of its day."""
    origin = choose_tree(cache, str(tree)).origin()
    version = Version(origin.version)
    offered = [*map(Version, versions_of(cache, package_of(origin.version)))]
    is_released = any(each.release[:2] == version.release[:2] for each in offered)
    # Python must apply line for line. For C++ alone a release serves, and is likely in the cache.
    if not is_released or re.search(rb"^\+\+\+ .*\.py\b", diff.read_bytes(), re.MULTILINE):
        offered += map(Version, versions_of(cache, package_of(f"{version}.dev0")))
    chosen = nearest_wheel(version, origin.date, offered)
    progress.info("using the %s wheel, for a base of %s from %s", chosen, version, origin.date)
    return str(chosen)


def nearest_wheel(version: Version, day: datetime.date, offered: Sequence[Version]) -> Version:
    def day_of(nightly: Version) -> datetime.date:
        return datetime.date.fromisoformat(str(nightly.dev))

    series = [each for each in offered if each.release[:2] == version.release[:2]]
    nightlies = [each for each in series if each.is_devrelease]
    releases = [each for each in series if not each.is_devrelease]
    # Master has this version until its release is branched off, and the nightlies show when.
    if nightlies and (not releases or (not version.micro and day <= day_of(max(nightlies)))):
        return min(nightlies, key=lambda nightly: abs(day_of(nightly) - day))
    return version if version.micro and version in releases else max(releases or offered)


def _checked_out(checkout: Path, commit: str) -> BuildStep:
    def build(_: Cache, folder: Path) -> None:
        tree, doing = folder / "tree", f"check out {commit}"
        run(["git", "clone", "--shared", "--no-checkout", checkout, tree], doing=doing)
        run(["git", "-C", tree, "checkout", "--detach", commit], doing=doing)

    return BuildStep("cc-base", [str(checkout), commit], build, "the source at the base", 10)
