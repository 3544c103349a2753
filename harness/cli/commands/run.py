"""Run the main job, from any folder. Other arguments go to pytest, such as -k, -n and --xarch-*."""

import argparse
import sys

from harness.reports.folder import report_json
from harness.run import run_cells
from harness.settings import Selection, Settings

TAKES_PYTEST_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report, and only that")


def execute(arguments: argparse.Namespace) -> int:
    selection = Selection(pytest_arguments=arguments.pytest_arguments)
    result = run_cells(Settings(), selection, sys.stderr if arguments.json else None)
    if arguments.json and result.report:
        print(report_json(result.report))
    return result.status
