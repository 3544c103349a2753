"""Print the folder that holds a subject's pristine tensorflow/, to make a patch against.

Edit a copy: the next run restores the folder, and moves changed files to `edited/` in the cache.
"""

import argparse

from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.errors import BadInputError
from harness.reports.storage import to_json
from harness.subjects import SUBJECTS
from harness.subjects.selection import Subjects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tree", choices=sorted(SUBJECTS))
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    subject = Subjects(settings_from(arguments))[arguments.tree]
    if (source := subject.source()) is None:
        raise BadInputError(f"{subject.name} has no source to patch")
    folder, version = str(source), subject.version()
    print(
        to_json({"format": 1, "folder": folder, "tensorflow": version})
        if arguments.json
        else folder
    )
    return 0
