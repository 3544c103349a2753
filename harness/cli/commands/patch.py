"""Print one of our own fixes or mutants as a diff for --xarch-patch; with no name, list them."""

import argparse

from harness.cli.arguments import add_version_option, settings_from
from harness.errors import BadInputError
from harness.patches.edit_rules import ALL_FIXES, FIXES, MUTANTS, originals_of
from harness.reports.explanation import columns
from harness.subjects.selection import Subjects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME")
    add_version_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    changes = {ALL_FIXES.name: ALL_FIXES, **FIXES, **MUTANTS}
    if arguments.name is None:
        rows = [
            ("mutant" if name in MUTANTS else "fix", name, each.about)
            for name, each in changes.items()
            if each.edits
        ]
        print("\n".join(columns(rows)))
    elif arguments.name in changes:
        original = originals_of(Subjects(settings_from(arguments)))
        print(changes[arguments.name].as_patch(original).text, end="")
    else:
        raise BadInputError(f"there is no {arguments.name}; `tf-crossarch patch` lists the names")
    return 0
