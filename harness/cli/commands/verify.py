"""Load a model on s390x, run its signatures, and compare both with amd64.

It exits 1 if a tensor or an output differs or an op has a known fault, and otherwise 3 if part of
the model could not be checked. An op that could reach a file or the network is not run.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from harness.cli.arguments import add_build_options, add_json_option
from harness.cli.model_arguments import add_loader_option, add_model_arguments, confined_settings
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.inputs.files import read_inputs
from harness.models.reading.model import open_model
from harness.models.reading.packed import located
from harness.models.verifying.text import outputs_text, stored_text
from harness.models.verifying.verify import Options, verify
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--inputs",
        type=Path,
        metavar="FILE",
        help=".csv, .json, .npy, .npz, TFRecord or a warm-up file",
    )
    parser.add_argument("--seed", type=int, default=0, help="for the inputs that are generated")
    parser.add_argument(
        "--signature", action="append", default=[], metavar="NAME", help="run only this; repeatable"
    )
    parser.add_argument("--tolerance", type=float, metavar="T", help="for floating-point outputs")
    parser.add_argument("--stored-only", action="store_true", help="do not run the signatures")
    add_loader_option(parser)
    add_build_options(parser)
    parser.add_argument(
        "--patch-partly", "--xarch-patch-partly", action="store_true", help="apply what applies"
    )
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.seed < 0 or not 0 <= (arguments.tolerance or 0) < 1:
        raise BadInputError("--seed must be 0 or more, and --tolerance at least 0 and below 1")
    if arguments.patch and arguments.subject:
        raise BadInputError("--patch is for the build that we make, so it takes no --subject")
    settings = confined_settings(arguments)
    with (
        WorkerPool(replace(settings, subject=None, patches=())) as reference_pool,
        WorkerPool(settings) as pool,
        located(reference_pool, arguments.model) as location,
    ):
        schema = reference_pool.subjects.wheel.schema
        options = Options(
            inputs=read_inputs(schema, arguments.inputs) if arguments.inputs else None,
            loader=arguments.loader,
            signatures=arguments.signature,
            stored_only=arguments.stored_only,
            seed=arguments.seed,
            tolerance=arguments.tolerance,
        )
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
    return result.answer.exit_status
