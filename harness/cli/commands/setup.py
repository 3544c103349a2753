"""Build now what a run would build on first use."""

import argparse

from harness.cli.arguments import add_build_options, add_json_option, settings_from
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_cells, kernels_of
from harness.engine.set_up import set_up
from harness.reports.storage import to_json
from harness.subjects.subject import endpoint_among, stock_endpoints, with_controls


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "endpoints",
        nargs="*",
        metavar="ENDPOINT",
        help=f"default: {' '.join(with_controls(stock_endpoints()))}",
    )
    parser.add_argument(
        "--no-controls",
        action="store_true",
        help="leave the amd64 controls until a failure needs them",
    )
    parser.add_argument(
        "--no-kernels",
        action="store_true",
        help="leave the kernels of the sweeps, and their calls, until a cell needs them",
    )
    parser.add_argument(
        "--profile",
        "--xarch-profile",
        choices=PROFILES,
        default="quick",
        help="whose kernels to build (default: quick)",
    )
    add_build_options(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    known = with_controls(stock_endpoints())
    named = [endpoint_among(known, name) for name in arguments.endpoints]
    endpoints = named or (stock_endpoints() if arguments.no_controls else known)
    with WorkerPool(settings_from(arguments)) as pool:
        pool.check_settings()
        scope = Scope(pool.subjects, PROFILES[arguments.profile])
        cells = [] if arguments.no_kernels else bundled_cells(stock_endpoints(), scope)
        # A control compiles a kernel only when that first differs.
        cells = [(scenario, cell) for scenario, cell in cells if cell.reader in endpoints]
        pool.builds.planned_kernels = kernels_of(cells, scope)
        set_up(pool, endpoints, cells, scope)
        for endpoint in endpoints:
            pool.connection(endpoint)
        ready = {name: pool.facts[name] for name in endpoints}
    if arguments.json:
        print(to_json({"format": 1, "cache": str(pool.subjects.cache.root), "endpoints": ready}))
    else:
        for name, facts in ready.items():
            print(f"{name} is ready: TensorFlow {facts.tensorflow}, {facts.byteorder}-endian")
    return 0
