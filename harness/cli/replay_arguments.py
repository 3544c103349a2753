"""What the commands that take a replay file share."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from harness.cli.arguments import settings_from
from harness.engine.batches import PreparedCell
from harness.engine.ledger_names import read_ledger
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Scenario, bundled_scenarios, scenarios_in
from harness.errors import BadInputError
from harness.explaining.occurrences import Occurrence, occurrence_in
from harness.judging.ledger import STOCK_LEDGER, Ledger
from harness.reports.replays import Replay
from harness.settings import Settings


def add_ledger_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--no-patch", action="store_true", help="drop the recorded patches")
    option("--ledger", "--xarch-ledger", type=Path, default=STOCK_LEDGER, metavar="FILE")
    option("--scenarios", type=Path, metavar="FILE", help="a file with your own scenario")


def ledger_from(arguments: argparse.Namespace) -> Ledger:
    return read_ledger(arguments.ledger, [arguments.scenarios or Path()])


@contextlib.contextmanager
def opened(
    file: Path, arguments: argparse.Namespace
) -> Iterator[tuple[WorkerPool, Scenario, Replay]]:
    """The pool is of the build that the file records, unless options say otherwise."""
    replay = Replay.read(file)
    scenario = _scenario(replay.cell.scenario, arguments.scenarios)
    if replay.subject and not arguments.subject and not replay.subject.startswith("docker://"):
        # The file may come from a stranger, and such a subject is a command line.
        raise BadInputError(
            f"{file} was recorded on the subject {replay.subject!r}. To run that "
            "command or reach that host, name it yourself with --subject."
        )
    patches = () if arguments.no_patch else replay.patches
    recorded = Settings(
        tf_version=replay.tf_version, cc=replay.cc, patches=patches, subject=replay.subject
    )
    with WorkerPool(settings_from(arguments, recorded)) as pool:
        pool.check_settings()
        yield pool, scenario, replay


def occurrence_of(
    pool: WorkerPool, ledger: Ledger, scenario: Scenario, replay: Replay
) -> Occurrence:
    if not replay.cases:
        raise BadInputError(f"the replay of {replay.cell.id} has no case to make a script of")
    prepared = PreparedCell(pool, ledger, scenario, replay.cell)
    if occurrence := occurrence_in(prepared, replay.decoded_cases(), replay.finding):
        return occurrence
    raise BadInputError(f"{replay.cell.id} no longer fails, so there is nothing to show")


def _scenario(name: str, own_file: Path | None) -> Scenario:
    if own_file and not (own_file.is_file() and own_file.suffix == ".py"):
        raise BadInputError(f"{own_file} is no Python file")
    scenarios = scenarios_in(own_file) if own_file else bundled_scenarios()
    if name not in scenarios:
        raise BadInputError(
            f"there is no scenario {name}. If it is yours, name its file with --scenarios."
        )
    return scenarios[name]
