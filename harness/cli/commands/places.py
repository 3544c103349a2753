"""List each place in the tree and the wheel that branches on byte order, and whether it ran.

This runs the main job with a probe at each; other arguments go to pytest. It exits 1 if a place did
not run on s390x and no reason for that is known.
"""

import argparse
import sys
from pathlib import Path

from harness.cli.arguments import add_json_option
from harness.errors import BadInputError, CouldNotRunError
from harness.reports import summary
from harness.reports.folder import read_report
from harness.reports.storage import to_json
from harness.reports.terminal import printable
from harness.run import run_cells
from harness.settings import Selection, Settings

TAKES_PYTEST_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--report", type=Path, help="read a report made with --xarch-places, and run nothing"
    )
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.report:
        report = read_report(arguments.report)
    else:
        selection = Selection(pytest_arguments=arguments.pytest_arguments)
        result = run_cells(Settings(places=True), selection, sys.stderr)
        if result.report is None or result.status not in (0, 1):
            return result.status or CouldNotRunError.exit_code
        report = result.report
    if not (by_configuration := summary.places_in(report)):
        raise BadInputError("the report has no places: make one with --xarch-places")
    if arguments.json:
        print(to_json({"format": 1, "places": by_configuration}))
    else:
        for configuration, places in by_configuration.items():
            for place in places:
                state = "ran" if place.ran else "out of reach" if place.out_of_reach else "NOT RUN"
                why = f": {place.out_of_reach}" if place.out_of_reach else ""
                print(printable(f"{state:12}  {place}{why}"))
            print(printable(summary.places_counted(configuration, places)))
    return int(any(p.is_unexplained for places in by_configuration.values() for p in places))
