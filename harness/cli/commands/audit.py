"""List the stored tensors that a big-endian loader gets wrong. Exits 1 if there are any.

It needs no emulator and never runs the model. It exits 3 if it finds none but cannot judge some.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.engine.pool import WorkerPool
from harness.errors import CouldNotRunError
from harness.judging.ledger import Ledger
from harness.models.auditing.audit import audit
from harness.models.auditing.loaders import Rules
from harness.models.auditing.text import audit_text
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="its folder, its prefix or one of its files"
    )
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    location = locate(arguments.model)
    with WorkerPool(settings_from(arguments)) as pool:
        result = audit(open_model(pool, location), Rules(Ledger.read(), pool.version_of))
    print(to_json(result) if arguments.json else audit_text(result))
    answers = {tensor.at_risk for tensor in result.tensors}
    return 1 if True in answers else CouldNotRunError.exit_code if None in answers else 0
