"""Write a bug report for a ledger entry or a replay file, with reproducers and any fix.

Each reproducer is run on s390x, where a subject can, and on amd64. Exits 3 if there is none.
"""

import argparse
from pathlib import Path

from harness.cli.arguments import add_build_options, add_json_option, settings_from
from harness.cli.replay_arguments import add_ledger_options, ledger_from, occurrence_of, opened
from harness.errors import BadInputError, CouldNotRunError
from harness.explaining.bug_report import REPORT, BugReport
from harness.explaining.occurrences import smallest_occurrence_of
from harness.reports.ownership import require_empty_folder, write_new_files
from harness.reports.storage import to_json
from harness.reports.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", metavar="ID", help="an id in the ledger, or a replay file")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_build_options(parser)
    add_ledger_options(parser)
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    folder: Path = arguments.output
    require_empty_folder(folder)
    report, files = _explained(arguments)
    write_new_files(folder, files)
    tries = [
        {
            "file": each.reproducer.name,
            "fails_at_fault": each.at_fault and each.at_fault.has_failed,
            "fails_on_amd64": each.on_amd64.has_failed,
        }
        for each in report.tries
    ]
    if arguments.json:
        print(to_json({"format": 1, "files": sorted(files), "reproducers": tries}))
    else:
        names = sorted({name.partition("/")[0] for name in files} - {REPORT})
        print(printable(f"Wrote {folder / REPORT}, and beside it {', '.join(names)}"))
        if not tries:
            print("No short program shows this fault, so there is no reproducer.")
    return 0 if tries else CouldNotRunError.exit_code


def _explained(arguments: argparse.Namespace) -> tuple[BugReport, dict[str, bytes]]:
    ledger = ledger_from(arguments)
    if (finding := ledger.findings.get(arguments.what)) is None:
        if not Path(arguments.what).is_file():
            raise BadInputError(
                f"{arguments.what} is no replay file, and no id in the ledger. "
                f"The ids are: {', '.join(ledger.findings)}"
            )
        with opened(Path(arguments.what), arguments) as (pool, scenario, replay):
            report = BugReport.of(occurrence_of(pool, ledger, scenario, replay))
            return report, report.files()
    with smallest_occurrence_of(settings_from(arguments), ledger, finding) as occurrence:
        report = BugReport.of(occurrence)
        return report, report.files()
