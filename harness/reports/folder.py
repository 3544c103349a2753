"""A report on disk: `report.json`, its renderings beside it, and `replays/`."""

from pathlib import Path

from harness.errors import BadInputError
from harness.reports.model import FORMAT, Report
from harness.reports.storage import read_document, to_json, write_text

REPORT_FILE = "report.json"


def read_report(path: Path) -> Report:
    """`path` is a report's JSON file, or its folder."""
    path = path / REPORT_FILE if path.is_dir() else path
    report = read_document(path, Report, FORMAT)
    seen: set[str] = set()
    for cell in report.cells:
        if cell.id in seen:
            raise BadInputError(f"{path} is damaged: it has the cell {cell.id} twice")
        seen.add(cell.id)
    return report


def write_report(report: Report, path: Path) -> None:
    write_text(path, to_json(report))


def write_renderings(report: Report, path: Path) -> None:
    pass
