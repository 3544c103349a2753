"""Write a copy of a SavedModel, GraphDef or MetaGraph that loads rightly on both byte orders.

It exits 1 if the copy's checkpoint has a tensor that s390x refuses, which no copy can mend.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.cli.arguments import add_json_option, add_version_option, settings_from
from harness.engine.pool import WorkerPool
from harness.judging.ledger import Ledger
from harness.models.auditing.audit import Audited, audit
from harness.models.auditing.loaders import Rules
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.repairing.repair import check_destination, repair
from harness.models.repairing.text import repair_text
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, metavar="MODEL", help="its folder, its prefix or one of its files"
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="must not exist"
    )
    parser.add_argument(
        "--all", action="store_true", help="also the Consts with a caution, or safe by luck"
    )
    add_version_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    location = locate(arguments.model)
    check_destination(location, arguments.output)
    with WorkerPool(settings_from(arguments)) as pool:
        rules = Rules(Ledger.read(), pool.version_of)
        variables: Sequence[Audited] = ()
        if location.checkpoint:
            variables = audit(open_model(pool, replace(location, graph=None)), rules).tensors
    result = repair(pool.subjects.wheel.schema, rules, location, arguments.output, arguments.all)
    result = replace(result, still_at_risk=[tensor for tensor in variables if tensor.at_risk])
    print(to_json(result) if arguments.json else repair_text(result))
    return int(bool(result.still_at_risk))
