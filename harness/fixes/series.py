"""Writes our commits as numbered files for `git am`, in a folder for each repository."""

import os
import tempfile
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import BadInputError
from harness.fixes.catalogue import COMMITS, Commit, RegressionTest
from harness.fixes.drafts import Applied, Draft
from harness.host import run
from harness.judging.ledger import Ledger
from harness.patches.litert import for_litert
from harness.subjects.selection import Subjects

_WIDTH = 72
_NOBODY = {"name": "tf-crossarch", "email": "tf-crossarch@example.invalid"}


@dataclass
class Series:
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths in the series' folder."""
    there_already: list[Commit] = field(default_factory=list)
    unfit: dict[Commit, str] = field(default_factory=dict)
    """Those that cannot be made for this tree, each with the reason."""


def series_for(subjects: Subjects) -> Series:
    series, draft = Series(), Draft(subjects, prefers_the_tree=True)
    applied: dict[str, list[Applied]] = {}
    for commit in COMMITS:
        if draft.has(commit):
            series.there_already.append(commit)
        elif unfit := [each for each in commit.with_those_needed if each in series.unfit]:
            series.unfit[commit] = f"it needs the fix of {unfit[0].mends[0]}"
        else:
            try:
                applied.setdefault(commit.repository, []).append(draft.apply(commit))
            except BadInputError as error:
                series.unfit[commit] = str(error)
    for repository, changes in applied.items():
        series.files |= dict(_mailed(repository, changes))
    return series


def message_of(applied: Applied, ledger: Ledger) -> str:
    commit = applied.commit
    account = commit.why.split("\n\n")
    paragraphs = [commit.stored, *account] if commit.changes_stored else [*account, commit.stored]
    paragraphs.append(
        " ".join(dict.fromkeys(map(_how_tested, commit.tests))) + " Bazel was not run."
    )
    for path, deps in applied.absent_build_files.items():
        rule = "a rule, with" if applied.before[path] is None else "these in its rule:"
        paragraphs.append(
            f"The tree that this was made from has no BUILD file beside {path}, which needs {rule} "
            f"{', '.join(deps)}."
        )
    reports = (number for name in commit.mends for number in ledger.findings[name].upstream)
    if named := ", ".join(f"tensorflow/tensorflow#{n}" for n in dict.fromkeys(reports)):
        paragraphs.append(f"See also {named}.")
    filled = (
        textwrap.fill(
            " ".join(each.split()), _WIDTH, break_long_words=False, break_on_hyphens=False
        )
        for each in paragraphs
    )
    return "\n\n".join([commit.subject, *filled]) + "\n"


def _how_tested(test: RegressionTest) -> str:
    """The night holds each test to this."""
    if test.needs_native_code:
        return (
            "The Python test fails on amd64 without this change. It was not run on s390x, for "
            "which there is no wheel."
        )
    fails = "does not compile" if test.fails_to_compile else "fails"
    where = "amd64 and s390x (QEMU)" if test.fails_on_amd64 else "s390x (QEMU), but not on amd64"
    return (
        f"Without this change the {'Python' if test.is_python else 'C++'} test {fails} on {where}."
    )


def _mailed(repository: str, changes: Sequence[Applied]) -> Iterator[tuple[str, bytes]]:
    """Git makes the files, from a repository that has only what the commits touch."""
    spelt = for_litert if repository == "litert" else str
    ledger, settings = Ledger.read(), _git_settings()
    with tempfile.TemporaryDirectory() as scratch:
        root, out = Path(scratch, "tree"), Path(scratch, "out")

        def git(*arguments: str | Path, message: str = "") -> None:
            command = ["git", f"--git-dir={root}/.git", f"--work-tree={root}", *arguments]
            run(command, cwd=root, env=settings, stdin=message.encode(), doing="write the series")

        def commit(texts: Mapping[str, str | None], message: str) -> None:
            for path, text in texts.items():
                if text is not None:
                    (root / spelt(path)).parent.mkdir(parents=True, exist_ok=True)
                    (root / spelt(path)).write_text(spelt(text), "utf-8")
            git("add", "--all")
            git("commit", "--quiet", "--file=-", message=message)

        root.mkdir()
        git("init", "--quiet")
        commit({p: text for each in changes[::-1] for p, text in each.before.items()}, "Upstream")
        for each in changes:
            commit(each.after, message_of(each, ledger))
        git("format-patch", f"-{len(changes)}", "--zero-commit", "--no-signature", "-o", out)
        yield from ((f"{repository}/{f.name}", f.read_bytes()) for f in sorted(out.iterdir()))


def _git_settings() -> dict[str, str]:
    """The user is the author, as upstream's licence agreement requires. Their hooks do not run."""
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}
    for key, default in _NOBODY.items():
        command = ["git", "config", f"--default={default}", f"user.{key}"]
        value = run(command, doing="read git's settings").strip()
        settings |= {f"GIT_{role}_{key.upper()}": value for role in ("AUTHOR", "COMMITTER")}
    return settings
