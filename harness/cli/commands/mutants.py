"""Plant each fault of the catalogue and print what caught it. Exits 1 if any survives."""

import argparse
import fnmatch
import random

from harness.cli.arguments import (
    add_json_option,
    add_runner_option,
    add_version_option,
    settings_from,
)
from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.patching.edit_rules import MUTANTS
from harness.patching.mutation import Hunt, Hunter
from harness.reports.storage import to_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as 'py-*'; default: all")
    parser.add_argument(
        "--seed", type=int, action="append", help="repeatable; default: a fresh one"
    )
    parser.add_argument(
        "--control", action="store_true", help="say whether each shows on amd64 too"
    )
    add_version_option(parser)
    add_runner_option(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    patterns = arguments.names or ["*"]
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(MUTANTS, pattern)]:
        raise BadInputError(
            f"there is no mutant {unknown[0]}; `tf-crossarch patch` lists the names"
        )
    names = dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(MUTANTS, pattern))
    seeds, hunts = arguments.seed or [random.SystemRandom().randrange(2**32)], []
    with WorkerPool(settings_from(arguments)) as stock:
        hunter = Hunter(stock)
        for name in names:
            hunts.append(hunter.hunt(MUTANTS[name], seeds, arguments.control))
            if not arguments.json:
                print(_described(hunts[-1]), flush=True)
    caught = sum(not hunt.survived for hunt in hunts)
    if arguments.json:
        print(to_json({"format": 1, "seeds": seeds, "caught": caught, "mutants": hunts}))
    else:
        print(f"{caught} of {len(hunts)} mutants caught, on seeds {', '.join(map(str, seeds))}")
    return int(caught < len(hunts))


def _described(hunt: Hunt) -> str:
    catches = (
        f"    by {cell.id}: {cell.problem.difference.cause if cell.problem else cell.reason}"
        if cell
        else f"    by nothing on seed {seed}"
        for seed, cell in hunt.caught_by.items()
    )
    head = f"{'SURVIVED' if hunt.survived else 'caught'} {hunt.mutant}: {hunt.about}"
    controls = (f"    on amd64 that cell is: {cell.verdict}" for cell in hunt.on_controls)
    return "\n".join([head, *dict.fromkeys([*catches, *controls])])
