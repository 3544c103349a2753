"""Write a copy of a SavedModel, GraphDef or MetaGraph that loads rightly on both byte orders.

It exits 1 if the copy has a variable or an op that no copy can fix, and otherwise 3 if part of it
could not be checked.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_json_option, add_version_option
from harness.cli.model_arguments import add_model_arguments, confined_settings, exit_status
from harness.engine.pool import WorkerPool
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.repairing.repair import check_destination, repair
from harness.models.repairing.text import repair_text
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="must not exist"
    )
    parser.add_argument(
        "--all", action="store_true", help="every Const that any build might swap or refuse"
    )
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    location = locate(arguments.model)
    check_destination(location, arguments.output)
    with WorkerPool(confined_settings(arguments)) as pool:
        model = open_model(pool, location, arguments.writer_order)
        result = repair(model, arguments.output, arguments.all)
    print(to_json(result) if arguments.json else repair_text(result))
    return exit_status(result.answers)
