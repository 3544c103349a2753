"""Build now what a run would build on first use."""

import argparse

from harness.cli.arguments import add_build_options, add_json_option, settings_from
from harness.engine.lab import Lab
from harness.environments.cache import build_in_background
from harness.errors import BadInputError
from harness.reports.storage import to_json
from harness.values.cells import ALL_ENDPOINTS, STOCK_ENDPOINTS, subject_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "endpoints", nargs="*", metavar="ENDPOINT", help=f"default: {' '.join(ALL_ENDPOINTS)}"
    )
    parser.add_argument(
        "--no-controls",
        action="store_true",
        help="leave the amd64 controls until a failure needs them",
    )
    add_build_options(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    endpoints = arguments.endpoints or (STOCK_ENDPOINTS if arguments.no_controls else ALL_ENDPOINTS)
    if unknown := set(endpoints) - set(ALL_ENDPOINTS):
        raise BadInputError(f"there is no endpoint {min(unknown)}, only {', '.join(ALL_ENDPOINTS)}")
    with Lab(settings_from(arguments)) as lab:
        lab.check_settings()
        # The Python subjects are mostly downloads, which go on while `cc` compiles.
        compiled = [name for name in endpoints if subject_of(name) == "cc"]
        others = [name for name in endpoints if name not in compiled]
        build_in_background(lambda: [lab.program(name) for name in others])
        for endpoint in compiled + others:
            lab.connection(endpoint)
        ready = {name: lab.facts[name] for name in endpoints}
    if arguments.json:
        print(to_json({"format": 1, "cache": str(lab.cache.root), "endpoints": ready}))
    else:
        for name, facts in ready.items():
            print(f"{name} is ready: TensorFlow {facts.tensorflow}, {facts.byteorder}-endian")
    return 0
