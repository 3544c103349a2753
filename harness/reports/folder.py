"""A report on disk: `report.json`, its renderings beside it, and `replays/`."""

from collections.abc import Sequence
from pathlib import Path

from harness.errors import BadInputError
from harness.reports import junit, markdown, page
from harness.reports.comparison import Comparison
from harness.reports.model import FORMAT, MOST_SHARDS, Report
from harness.reports.storage import read_document, to_json, write_text
from harness.reports.trend import Point

REPORT_FILE = "report.json"


def report_file(path: Path) -> Path:
    return path / REPORT_FILE if path.is_dir() else path


def read_report(path: Path) -> Report:
    """`path` is a report's JSON file, or its folder."""
    path = report_file(path)
    report = read_document(path, Report, FORMAT)
    seen: set[str] = set()
    for cell in report.cells:
        if cell.id in seen:
            raise BadInputError(f"{path} is damaged: it has the cell {cell.id} twice")
        if not 0 <= cell.cases < 2**53:
            raise BadInputError(f"{path} is damaged: {cell.id} has an impossible number of cases")
        seen.add(cell.id)
    for index, count in (run.shard for run in report.runs):
        if not 1 <= index <= count <= MOST_SHARDS:
            raise BadInputError(f"{path} is damaged: there is no shard {index}/{count}")
    return report


def write_report(report: Report, path: Path) -> None:
    write_text(path, to_json(report))


def write_renderings(
    report: Report, path: Path, comparison: Comparison | None = None, trend: Sequence[Point] = ()
) -> None:
    markdown_file, page_file, junit_file = renderings_of(path)
    write_text(markdown_file, markdown.render(report, comparison))
    write_text(page_file, page.render(report, comparison, trend))
    write_text(junit_file, junit.render(report))


def renderings_of(path: Path) -> list[Path]:
    """They lie beside the JSON file `path`, and are named after it."""
    stem = path.name.removesuffix(".json")
    return [path.with_name(f"{stem}.{suffix}") for suffix in ("md", "html", "xml")]
