"""Run one stored failure or known fault again. Exits 1 while it still shows.

It runs on the build that the file records, patches included, unless options say otherwise.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_build_options, add_json_option
from harness.cli.replay_arguments import add_ledger_options, ledger_from, occurrence_of, opened
from harness.engine.cell_runs import CellRunner
from harness.engine.profiles import PROFILES
from harness.errors import BadInputError, CouldNotRunError
from harness.explaining.occurrences import Occurrence
from harness.explaining.reproducers import standalone_script
from harness.reports.explanation import explain
from harness.reports.ownership import Output, require_replaceable, sealed
from harness.reports.storage import to_json, write_text
from harness.reports.terminal import printable
from harness.values.cells import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    add_build_options(parser)
    add_ledger_options(parser)
    parser.add_argument("--control", action="store_true", help="run a failure again on amd64 too")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="OUT.py",
        help="write it as a standalone TensorFlow script instead, and exit 0",
    )
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.export and arguments.export.suffix != ".py":
        raise BadInputError(f"the script's name must end in .py, unlike {arguments.export}")
    if arguments.export:
        require_replaceable({arguments.export: Output.SCRIPT})
    with opened(arguments.file, arguments) as (pool, scenario, replay):
        ledger = ledger_from(arguments)
        if arguments.export:
            return _export(occurrence_of(pool, ledger, scenario, replay), arguments)
        runner = CellRunner(pool, ledger, PROFILES["quick"], 0, arguments.control)
        outcome = runner.replay(scenario, replay.cell, replay.decoded_cases())
    if outcome.fatal:
        raise outcome.fatal
    result = outcome.result
    # A failure from a patched build may, without the patch, meet a known fault in its place.
    is_the_recorded_fault = replay.finding in result.known_faults or not replay.patches
    shows = result.verdict is Verdict.FAIL or (bool(result.known_faults) and is_the_recorded_fault)
    # Nothing judged is no evidence that the fault has gone.
    ran = shows or result.verdict not in (Verdict.ERROR, Verdict.UNSUPPORTED)
    if arguments.json:
        print(to_json({"format": 1, "still_fails": shows, "cell": result, "endpoints": pool.facts}))
    else:
        state = "still fails" if shows else "no longer fails" if ran else "could not run"
        names = "".join(f", known fault {name}" for name in result.known_faults)
        heading = f"{result.id} {state} (verdict {result.verdict}{names})"
        print(printable(f"{heading}\n{explain(result)}".strip()))
    return int(shows) if ran else CouldNotRunError.exit_code


def _export(occurrence: Occurrence, arguments: argparse.Namespace) -> int:
    write_text(arguments.export, sealed(standalone_script(occurrence), "# {}"))
    document = {"format": 1, "script": str(arguments.export)}
    print(to_json(document) if arguments.json else printable(f"Wrote {arguments.export}"))
    return 0
