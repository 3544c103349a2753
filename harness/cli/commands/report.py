"""Merge, compare and render reports. A report is named by its JSON file or its folder."""

import argparse
import sys
from pathlib import Path

from harness.cli.arguments import add_json_option
from harness.reports import summary, terminal
from harness.reports.comparison import Comparison, colour_beside, compare
from harness.reports.folder import (
    outputs_at,
    publish,
    read_report,
    renderings,
    renderings_of,
    report_file,
    report_files,
    report_json,
)
from harness.reports.merging import merge
from harness.reports.ownership import require_replaceable
from harness.reports.schema import report_schema
from harness.reports.storage import to_json
from harness.reports.trend import Point


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    made = {}
    for action in _merge, _diff, _render, _schema:
        name, about = action.__name__.lstrip("_"), action.__doc__
        made[name] = actions.add_parser(name, help=about, description=about, allow_abbrev=False)
        made[name].set_defaults(action=action)
        add_json_option(made[name])
    made["merge"].add_argument("-o", "--output", type=Path, required=True, metavar="OUT.json")
    made["merge"].add_argument("inputs", type=Path, nargs="+", metavar="IN.json")
    made["diff"].add_argument("old", type=Path, metavar="OLD.json")
    made["diff"].add_argument("new", type=Path, metavar="NEW.json")
    made["render"].add_argument("report", type=Path, metavar="REPORT.json")
    made["render"].add_argument(
        "--baseline", type=Path, metavar="OLD.json", help="default: the last of --earlier"
    )
    made["render"].add_argument(
        "--earlier",
        type=Path,
        nargs="+",
        action="extend",
        default=[],
        metavar="OLD.json",
        help="reports for the trend",
    )


def execute(arguments: argparse.Namespace) -> int:
    status: int = arguments.action(arguments)
    return status


def _merge(arguments: argparse.Namespace) -> int:
    """Join shards, and render the result beside it. Exits 1 if it is incomplete."""
    output = report_file(arguments.output)
    require_replaceable(outputs_at(output))
    report = merge([(report_file(path), read_report(path)) for path in arguments.inputs], output)
    publish(output.parent, report_files(report, output))
    print(report_json(report) if arguments.json else terminal.render(report))
    if not report.complete:
        warning = f"tf-crossarch: {output} is incomplete. {' '.join(report.gaps)}"
        print(terminal.printable(warning), file=sys.stderr)
    return int(not report.complete)


def _diff(arguments: argparse.Namespace) -> int:
    """List what is new, fixed and no longer run. Exits 1 on a regression."""
    comparison = compare(read_report(arguments.old), read_report(arguments.new))
    if arguments.json:
        print(to_json(_as_document(comparison)))
    else:
        print(terminal.render_comparison(comparison, report_file(arguments.new).parent))
    return int(comparison.is_regression)


def _render(arguments: argparse.Namespace) -> int:
    """Write the Markdown, HTML and JUnit files beside a report, and print its text."""
    path, report = report_file(arguments.report), read_report(arguments.report)
    require_replaceable(renderings_of(path))
    named = [*arguments.earlier, *filter(None, [arguments.baseline])]
    earlier = {report_file(name).resolve(): read_report(name) for name in named}
    # A pattern such as `night-*` takes in the report itself.
    series = [old for file, old in earlier.items() if file != path.resolve()]
    series.sort(key=lambda old: Point.of(old).started)
    baseline = series[-1] if series else None
    if arguments.baseline:
        baseline = earlier[report_file(arguments.baseline).resolve()]
    comparison = compare(baseline, report) if baseline else None
    publish(path.parent, renderings(report, path, comparison, [Point.of(old) for old in series]))
    if arguments.json:
        changes = comparison and _as_document(comparison)
        headline = summary.headline(report, colour_beside(report, comparison))
        print(to_json({"format": 1, "headline": headline, "changes": changes}))
    else:
        print(terminal.render(report, comparison))
    return 0


def _schema(_arguments: argparse.Namespace) -> int:
    """Print the JSON Schema of report.json."""
    print(to_json(report_schema(), indent=2))
    return 0


def _as_document(comparison: Comparison) -> dict[str, object]:
    groups = {
        "new": comparison.new,
        "fixed": comparison.fixed,
        "no_longer_run": comparison.lost,
        "still_failing": comparison.still_failing,
    }
    return {
        "format": 1,
        "regression": comparison.is_regression,
        "complete": comparison.complete,
        "notes": comparison.notes,
        **{
            name: [{"cause": cause.title, "cells": cause.cells} for cause in causes]
            for name, causes in groups.items()
        },
    }
