"""Plant each fault of the catalogue and print what caught it. Exits 1 if any survives."""

import argparse
import fnmatch

from harness.cli.arguments import (
    add_json_option,
    add_runner_option,
    add_version_option,
    settings_from,
)
from harness.errors import BadInputError
from harness.patches.edit_rules import MUTANTS
from harness.proving.mutation import MutantResult, try_mutant
from harness.reports.storage import to_json
from harness.settings import seed_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="such as 'py-*'; default: all")
    parser.add_argument(
        "--seed", dest="seeds", type=int, action="append", help="repeatable; default: a fresh one"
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
    seeds, results = arguments.seeds or [seed_from(None)], []
    stock = settings_from(arguments)
    for name in names:
        results.append(try_mutant(stock, MUTANTS[name], seeds, arguments.control))
        if not arguments.json:
            print(_described(results[-1]), flush=True)
    caught = sum(not result.survived for result in results)
    if arguments.json:
        print(to_json({"format": 1, "seeds": seeds, "caught": caught, "mutants": results}))
    else:
        print(f"{caught} of {len(results)} mutants caught, on seeds {', '.join(map(str, seeds))}")
    return int(caught < len(results))


def _described(result: MutantResult) -> str:
    catches = (
        f"    by {cell.id}: {cell.problem.difference.cause if cell.problem else cell.reason}"
        if cell
        else f"    by nothing on seed {seed}"
        for seed, cell in result.caught_by.items()
    )
    head = f"{'SURVIVED' if result.survived else 'caught'} {result.mutant}: {result.about}"
    controls = (f"    on amd64 that cell is: {cell.verdict}" for cell in result.on_controls)
    return "\n".join([head, *dict.fromkeys([*catches, *controls])])
