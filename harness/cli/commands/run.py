"""Run the main job, from any folder. Other arguments go to pytest, such as -k, -n and --xarch-*."""

import argparse

from harness.plugin.sessions import run_session
from harness.reports.folder import report_json

TAKES_PYTEST_ARGUMENTS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the report, and only that")


def execute(arguments: argparse.Namespace) -> int:
    session = run_session(arguments.pytest_arguments, to_stderr=arguments.json)
    if arguments.json and session.report:
        print(report_json(session.report))
    return session.status
