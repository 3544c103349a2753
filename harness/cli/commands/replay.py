"""Run one stored failure or known fault again. Exits 1 while it still shows.

It runs on the build that the file records, patches included, unless options say otherwise.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_build_options, add_json_option, settings_from
from harness.engine.batches import PreparedCell
from harness.engine.cell_runs import CellRunner
from harness.engine.ledger_words import read_ledger
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scenario, bundled_scenarios, scenarios_in
from harness.engine.sweep_batches import prepare
from harness.environments.settings import Settings
from harness.errors import BadInputError, CouldNotRunError
from harness.judging.ledger import STOCK_LEDGER
from harness.reports.explanation import explain
from harness.reports.replays import Replay
from harness.reports.scripts import standalone_script
from harness.reports.storage import to_json, write_text
from harness.reports.terminal import printable
from harness.values.cells import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    add_build_options(parser)
    parser.add_argument(
        "--no-patch", "--stock", action="store_true", help="drop the recorded patches"
    )
    parser.add_argument("--control", action="store_true", help="run a failure again on amd64 too")
    parser.add_argument(
        "--ledger", "--xarch-ledger", type=Path, default=STOCK_LEDGER, metavar="FILE"
    )
    parser.add_argument(
        "--scenarios", type=Path, metavar="FILE", help="a file with your own scenario"
    )
    parser.add_argument(
        "--export",
        "--script",
        type=Path,
        metavar="OUT.py",
        help="write it as a standalone TensorFlow script instead, and exit 0",
    )
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    replay = Replay.read(arguments.file)
    scenario = _scenario(replay.cell.scenario, arguments.scenarios)
    if replay.subject and not arguments.subject and not replay.subject.startswith("docker://"):
        # The file may come from a stranger, and such a subject is a command line.
        raise BadInputError(
            f"{arguments.file} was recorded on the subject {replay.subject!r}. To run that "
            "command or reach that host, name it yourself with --subject."
        )
    patches = () if arguments.no_patch else replay.patches
    recorded = Settings(
        tf_version=replay.tf_version, cc=replay.cc, patches=patches, subject=replay.subject
    )
    if arguments.export and arguments.export.suffix != ".py":
        raise BadInputError(f"the script's name must end in .py, unlike {arguments.export}")
    with WorkerPool(settings_from(arguments, recorded)) as pool:
        pool.check_settings()
        ledger = read_ledger(arguments.ledger, [arguments.scenarios or Path()])
        if arguments.export:
            return _export(prepare(pool, ledger, scenario, replay.cell), replay, arguments)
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


def _export(prepared: PreparedCell, replay: Replay, arguments: argparse.Namespace) -> int:
    write_text(arguments.export, standalone_script(prepared, replay))
    document = {"format": 1, "script": str(arguments.export)}
    print(to_json(document) if arguments.json else printable(f"Wrote {arguments.export}"))
    return 0


def _scenario(name: str, own_file: Path | None) -> Scenario:
    if own_file and not (own_file.is_file() and own_file.suffix == ".py"):
        raise BadInputError(f"{own_file} is no Python file")
    scenarios = scenarios_in(own_file) if own_file else bundled_scenarios()
    if name not in scenarios:
        raise BadInputError(
            f"there is no scenario {name}. If it is yours, name its file with --scenarios."
        )
    return scenarios[name]
