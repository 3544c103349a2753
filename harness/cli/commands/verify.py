"""Load a model on s390x, run its signatures, and compare both with amd64.

It exits 1 if a tensor or an output differs or an op has a known fault, and otherwise 3 if part of
the model could not be checked. An op that could reach a file or the network is not run.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from harness.cli.arguments import add_build_options, add_json_option
from harness.cli.model_arguments import add_model_arguments, confined_settings, exit_status
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.reading.locating import locate
from harness.models.reading.model import open_model
from harness.models.verifying.inputs import read_inputs
from harness.models.verifying.text import outputs_text, stored_text
from harness.models.verifying.verify import Options, verify
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--inputs", type=Path, metavar="X.npz", help="arrays by input name")
    parser.add_argument("--seed", type=int, default=0, help="for the inputs that are generated")
    parser.add_argument(
        "--signature", action="append", default=[], metavar="NAME", help="run only this; repeatable"
    )
    parser.add_argument("--tolerance", type=float, metavar="T", help="for floating-point outputs")
    parser.add_argument("--stored-only", action="store_true", help="do not run the signatures")
    add_build_options(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.seed < 0 or not 0 <= (arguments.tolerance or 0) < 1:
        raise BadInputError("--seed must be 0 or more, and --tolerance at least 0 and below 1")
    if arguments.patch:
        raise BadInputError("verify takes no patch: name a patched build with --subject")
    location, settings = locate(arguments.model), confined_settings(arguments)
    options = Options(
        inputs=read_inputs(arguments.inputs) if arguments.inputs else {},
        signatures=arguments.signature,
        stored_only=arguments.stored_only,
        seed=arguments.seed,
        tolerance=arguments.tolerance,
    )
    with (
        WorkerPool(replace(settings, subject=None)) as reference_pool,
        WorkerPool(settings) as pool,
    ):
        pool.check_settings()
        model = open_model(reference_pool, location, arguments.writer_order)
        early = sys.stderr if arguments.json else sys.stdout
        result = verify(
            model,
            reference_pool,
            pool,
            options,
            lambda r: print(stored_text(r), file=early, flush=True),
        )
    print(to_json(result) if arguments.json else outputs_text(result))
    return exit_status(result.answers)
