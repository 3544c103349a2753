"""Print the folder that holds a subject's pristine tensorflow/, to make a patch against.

Copy it before you edit it: a changed cache folder is noticed and built again.
"""

import argparse

from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.engine.lab import Lab
from harness.environments.patches import pristine_tree
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tree", choices=("cc", "py"))
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    lab = Lab(settings_from(arguments))
    version = lab.version_of(f"{arguments.tree}-s390x")
    folder = str(pristine_tree(lab.cache, arguments.tree, version))
    print(
        to_json({"format": 1, "folder": folder, "tensorflow": version})
        if arguments.json
        else folder
    )
    return 0
