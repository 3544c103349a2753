"""A user's branch as a tree without its changes, and those changes as a diff."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from harness.environments.cache import BuildStep, Cache
from harness.environments.commands import CommandError, run
from harness.errors import BadInputError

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


def _checked_out(checkout: Path, commit: str) -> BuildStep:
    def build(_: Cache, folder: Path) -> None:
        tree, doing = folder / "tree", f"check out {commit}"
        run(["git", "clone", "--shared", "--no-checkout", checkout, tree], doing=doing)
        run(["git", "-C", tree, "checkout", "--detach", commit], doing=doing)

    return BuildStep("cc-base", [str(checkout), commit], build, "about 20 seconds")
