"""A report on disk: `report.json`, its renderings beside it, and `replays/`."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.errors import BadInputError
from harness.reports import junit, markdown, page
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.model import FORMAT, MOST_SHARDS, Report
from harness.reports.ownership import Output
from harness.reports.storage import cannot_write, read_document, to_json, write_together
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
    return _held_to_its_plan(report)


def _held_to_its_plan(report: Report) -> Report:
    """Whatever it says of itself, a report that lacks a cell which was planned is not complete."""
    planned = sum(run.planned for run in report.runs)
    if report.complete and len(report.cells) < planned:
        gap = f"It has {len(report.cells):,} of the {planned:,} cells that were planned."
    elif report.complete and not all(run.complete for run in report.runs):
        gap = "One of its runs was cut short."
    else:
        return replace(report, complete=report.complete and not report.gaps)
    return replace(report, complete=False, gaps=(*report.gaps, gap))


def report_json(report: Report, comparison: Comparison | None = None) -> str:
    return to_json({**vars(report), "colour": colour_beside(report, comparison).name})


def renderings(
    report: Report, path: Path, comparison: Comparison | None = None, trend: Sequence[Point] = ()
) -> dict[Path, str]:
    markdown_file, page_file, junit_file = renderings_of(path)
    return {
        markdown_file: markdown.render(report, comparison),
        page_file: page.render(report, comparison, trend),
        junit_file: junit.render(report, comparison),
    }


def report_files(
    report: Report, path: Path, comparison: Comparison | None = None, trend: Sequence[Point] = ()
) -> dict[Path, str]:
    """The JSON file `path` comes last, so that what it names is there once it is."""
    return renderings(report, path, comparison, trend) | {path: report_json(report, comparison)}


def publish(folder: Path, files: Mapping[Path, str]) -> None:
    with claimed(folder, alone=False):
        write_together(files)


@contextlib.contextmanager
def claimed(folder: Path, alone: bool) -> Iterator[None]:
    """The lock is on the folder itself, so that taking it changes nothing there."""
    made = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise cannot_write(folder, error) from error
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            made = []
            raise BadInputError(
                f"another run is writing its report to {folder}. Wait, or name another folder."
            ) from None
        yield
    finally:
        with contextlib.suppress(OSError):  # Unless something was put there.
            for each in made:
                each.rmdir()
        os.close(descriptor)


def renderings_of(path: Path) -> dict[Path, Output]:
    """They lie beside the JSON file `path`, and are named after it."""
    stem = path.name.removesuffix(".json")
    kinds = {"md": Output.MARKDOWN, "html": Output.PAGE, "xml": Output.JUNIT}
    return {path.with_name(f"{stem}.{suffix}"): kind for suffix, kind in kinds.items()}


def outputs_at(path: Path) -> dict[Path, Output]:
    return renderings_of(path) | {path: Output.REPORT}
