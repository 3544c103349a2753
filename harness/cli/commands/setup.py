"""Build now what a run would build on first use."""

import argparse

from harness.cache.store import build_in_background
from harness.cli.arguments import add_build_options, add_json_option, settings_from
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES, Profile
from harness.engine.scenario import Scope, bundled_cells, kernels_of
from harness.reports.storage import to_json
from harness.subjects.subject import endpoint_among, stock_endpoints, with_controls
from harness.values.endpoints import Endpoint
from harness.wheels.catalogue import catalogue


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
        # The others are mostly downloads, which go on during the compiling.
        compiled = [each for each in endpoints if pool.subjects[each.subject].is_slow_to_build]
        others = [name for name in endpoints if name not in compiled]
        plan = pool.subjects.plan(compiled + others)
        build_in_background(lambda: [pool.builds.program(name) for name in others])
        with_kernels = [] if arguments.no_kernels else compiled
        if with_kernels:  # The search for their calls takes minutes, on one core.
            pool.subjects.cache.prefetch(catalogue(pool.subjects.wheel.pin()))
        plan.carry_out()
        for endpoint in compiled + others:
            pool.connection(endpoint)
        for endpoint in with_kernels:
            _build_kernels(pool, endpoint, PROFILES[arguments.profile])
        ready = {name: pool.facts[name] for name in endpoints}
    if arguments.json:
        print(to_json({"format": 1, "cache": str(pool.subjects.cache.root), "endpoints": ready}))
    else:
        for name, facts in ready.items():
            print(f"{name} is ready: TensorFlow {facts.tensorflow}, {facts.byteorder}-endian")
    return 0


def _build_kernels(pool: WorkerPool, endpoint: Endpoint, profile: Profile) -> None:
    """A control gets only the libraries for them. It compiles a kernel when that first differs."""
    scope = Scope(pool.subjects, profile)
    planned = kernels_of(bundled_cells(stock_endpoints(), scope), scope)
    pool.builds.add_kernels(endpoint, planned(endpoint))
