"""Write a copy of a SavedModel, GraphDef or MetaGraph that loads rightly on both byte orders.

It exits 1 if the copy has a variable or an op that no copy can fix, and otherwise 3 if part of it
could not be checked.
"""

import argparse
import functools
from pathlib import Path

from harness.cli.arguments import add_json_option, add_version_option
from harness.cli.model_arguments import add_build_option, add_model_arguments, confined_settings
from harness.engine.pool import WorkerPool
from harness.models.answers import Answer
from harness.models.auditing.builds import build_named
from harness.models.reading.model import open_model
from harness.models.reading.packed import located
from harness.models.repairing.repair import check_destination, repair
from harness.models.repairing.text import repair_text
from harness.models.repairing.versions import repair_versions
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="must not exist"
    )
    parser.add_argument(
        "--all", action="store_true", help="every Const that any build might swap or refuse"
    )
    add_build_option(parser)
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    build, out = build_named(arguments.build), arguments.output
    with WorkerPool(confined_settings(arguments)) as pool, located(pool, arguments.model) as found:
        check_destination(found, out)
        opened = functools.partial(
            open_model, pool, writer_order=arguments.writer_order, build=build
        )
        if found.versions:
            result = repair_versions(found, opened, out, arguments.all)
        else:
            result = repair(opened(found), out, arguments.all)
    print(to_json(result) if arguments.json else repair_text(result))
    return Answer.of(result.answers).exit_status
