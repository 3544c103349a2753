"""Print one of our own fixes or mutants as a diff for --xarch-patch; with no name, list them.

`patch all --series DIR` writes the fixes as commits for `git am`. It exits 3 if one does not fit.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_version_option, settings_from
from harness.errors import BadInputError, CouldNotRunError
from harness.fixes.catalogue import COMMITS, FIXES, NO_FIX
from harness.fixes.drafts import fix_for, patch_of
from harness.fixes.series import series_for
from harness.judging.ledger import Ledger
from harness.patches.diffs import Patch
from harness.patches.edit_rules import MUTANTS, originals_of
from harness.reports.explanation import columns
from harness.reports.ownership import require_empty_folder, write_new_files
from harness.reports.terminal import printable
from harness.subjects.selection import Subjects

_ALL = "all"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument("--series", type=Path, metavar="DIR", help="for `all`: a new folder")
    add_version_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    subjects = Subjects(settings_from(arguments))
    if arguments.series:
        if arguments.name != _ALL:
            raise BadInputError("--series is for `patch all`")
        return _write_series(subjects, arguments.series)
    if arguments.name is None:
        rows = [("fix", _ALL, "Every fix, as one diff")]
        rows += [("fix", name, commit.subject) for name, commit in FIXES.items()]
        rows += [("mutant", name, mutant.about) for name, mutant in MUTANTS.items()]
        print("\n".join(columns(rows)))
    else:
        print(_named(subjects, arguments.name).text, end="")
    return 0


def _named(subjects: Subjects, name: str) -> Patch:
    if name == _ALL:
        return patch_of(subjects, name, COMMITS)
    if name in FIXES:
        return fix_for(subjects, FIXES[name])
    if name in MUTANTS:
        return MUTANTS[name].as_patch(originals_of(subjects))
    if name in NO_FIX:
        raise BadInputError(f"{name} has no fix. {NO_FIX[name]}")
    if (finding := Ledger.read().findings.get(name)) and finding.intended:
        raise BadInputError(f"{name} has no fix, since TensorFlow intends it. {finding.intended}")
    raise BadInputError(f"there is no {name}; `tf-crossarch patch` lists the names")


def _write_series(subjects: Subjects, folder: Path) -> int:
    require_empty_folder(folder)
    series = series_for(subjects)
    write_new_files(folder, series.files)
    for name in series.files:
        print(printable(str(folder / name)))
    for commit in series.there_already:
        print(f"Left out, since this tree has it already: {commit.subject}")
    for commit, reason in series.unfit.items():
        print(f"Left out, since it does not fit: {commit.subject}: {reason}")
    return CouldNotRunError.exit_code if series.unfit else 0
