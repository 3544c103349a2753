"""List the tensors and ops that the other byte order gets wrong. Exits 1 if there are any.

It needs no emulator and never runs the model. It exits 3 if it finds none but cannot judge some.
"""

import argparse

from harness.cli.arguments import add_json_option, add_version_option
from harness.cli.model_arguments import add_model_arguments, confined_settings, exit_status
from harness.engine.pool import WorkerPool
from harness.models.auditing.audit import audit
from harness.models.auditing.text import audit_text
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--loader", metavar="NAME", help="check only this way of loading it")
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    location = locate(arguments.model)
    with WorkerPool(confined_settings(arguments)) as pool:
        result = audit(open_model(pool, location, arguments.writer_order), arguments.loader)
    print(to_json(result) if arguments.json else audit_text(result))
    return exit_status(result.answers)
