"""A night's folder: the reports of its jobs, their merge, and what the next night needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInputError
from harness.reports import trend
from harness.reports.comparison import Comparison, compare
from harness.reports.folder import (
    REPORT_FILE,
    claimed,
    outputs_at,
    publish,
    read_report,
    renderings_of,
    report_files,
    report_json,
)
from harness.reports.merging import Source, merge
from harness.reports.model import Report
from harness.reports.ownership import Output, is_ours, require_replaceable
from harness.reports.run_folder import RunFolder
from harness.reports.storage import read_document, to_json
from harness.reports.trend import Point, Trend

_BASELINE_FILE = "baseline.json"
_TREND_FILE = "trend.json"
_HISTORY = {_BASELINE_FILE: Output.REPORT, _TREND_FILE: Output.TREND, REPORT_FILE: Output.REPORT}
_NIGHTS_PLOTTED = 60


@dataclass(frozen=True)
class Night:
    folder: Path

    @property
    def report_file(self) -> Path:
        return self.folder / REPORT_FILE

    @property
    def previous(self) -> Path:
        return self.folder / "previous"

    def job_folder(self, job: str) -> Path:
        return self.folder / "jobs" / job

    def begin(self, jobs: Sequence[str], seed: int) -> None:
        """A published night becomes the previous one, and nothing of it can pass for tonight's.

        Jobs that it lacked, run with its seed, complete it instead.
        """
        self._check_files(self.folder, self.previous)
        folders = {*map(self.job_folder, jobs)}
        if (is_published := self.report_file.exists()) and not self._lacked(jobs, seed):
            earlier = self.folder.glob(f"jobs/*/{REPORT_FILE}")
            folders |= {file.parent for file in earlier if is_ours(file, Output.REPORT)}
        runs = {folder: RunFolder(folder) for folder in folders}
        if is_published:
            self.previous.mkdir(exist_ok=True)
            for name in _HISTORY:
                (self.previous / name).unlink(missing_ok=True)
                if (self.folder / name).exists():
                    (self.folder / name).replace(self.previous / name)
            for file in renderings_of(self.report_file):
                file.unlink(missing_ok=True)
        for folder in filter(Path.exists, runs):
            with claimed(folder, alone=True):
                runs[folder].clear()

    def publish(self, jobs: Sequence[str], previous: Path) -> tuple[Report, Comparison | None]:
        """Whatever is missing or damaged becomes a gap, so that there is always a summary."""
        self._check_files(self.folder)
        report = self._merged(jobs)
        try:
            baseline, points = _history(previous, report)
        except BadInputError as error:
            baseline, points = None, []
            report = _with_gaps(report, [f"There is no comparison with the last night: {error}"])
        comparison = compare(baseline, report) if baseline else None
        files = {self.folder / _TREND_FILE: to_json(Trend(points=tuple(points)))}
        if baseline:
            files[self.folder / _BASELINE_FILE] = report_json(baseline)
        publish(self.folder, files | report_files(report, self.report_file, comparison, points))
        return report, comparison

    def _check_files(self, *folders: Path) -> None:
        history = {folder / name: kind for folder in folders for name, kind in _HISTORY.items()}
        require_replaceable(outputs_at(self.report_file) | history)

    def _lacked(self, jobs: Sequence[str], seed: int) -> bool:
        published = _if_readable(self.folder)
        if not published or published.complete or published.seed != seed:
            return False
        reports = (_if_readable(self.job_folder(job)) for job in jobs)
        return not any(report and report.complete for report in reports)

    def _merged(self, jobs: Sequence[str]) -> Report:
        sources: list[Source] = []
        merged = Report(complete=False, seed=0, endpoints={}, cells=())
        gaps = []
        for job in jobs:
            file = self.job_folder(job) / REPORT_FILE
            try:
                source = file, read_report(file)
                merged = merge([*sources, source], self.report_file, qualify=_is_a_matrix(jobs))
                sources.append(source)
            except BadInputError as error:
                gaps.append(f"The job {job} is left out: {error}")
        seeds = (run.night_seed for run in merged.runs if run.night_seed is not None)
        return _with_gaps(replace(merged, seed=next(seeds, merged.seed)), gaps)


def job_name(tf_version: str, runner: str, shard: int) -> str:
    return f"{tf_version}-{runner}-{shard}"


def _if_readable(folder: Path) -> Report | None:
    try:
        return read_report(folder / REPORT_FILE)
    except BadInputError:
        return None


def _is_a_matrix(jobs: Sequence[str]) -> bool:
    """Then cells keep their configuration's name even if only one configuration has survived."""
    return len({job.rpartition("-")[0] for job in jobs}) > 1


def _history(previous: Path, tonight: Report) -> tuple[Report | None, list[Point]]:
    if not (previous / REPORT_FILE).exists():
        return None, []
    last = read_report(previous)
    # A job that is run again finds its own first attempt as the previous night.
    is_tonight = any(run in tonight.runs for run in last.runs)
    # Against a night that tried a patch, whatever the patch broke would be excused.
    was_a_trial = _patches_of(last) not in (set(), _patches_of(tonight))
    points = [] if is_tonight or was_a_trial else [Point.of(last)]
    if (previous / _TREND_FILE).exists():
        points[:0] = read_document(previous / _TREND_FILE, Trend, trend.FORMAT).points
    points = points[-_NIGHTS_PLOTTED:]
    # Against an incomplete night, cells that have gone for good would never be missed.
    if (is_tonight or was_a_trial or not last.complete) and (previous / _BASELINE_FILE).exists():
        return read_report(previous / _BASELINE_FILE), points
    return None if is_tonight else last, points


def _patches_of(report: Report) -> set[str]:
    return {patch.sha256 for run in report.runs for patch in run.patches}


def _with_gaps(report: Report, gaps: Sequence[str]) -> Report:
    return replace(report, complete=report.complete and not gaps, gaps=(*report.gaps, *gaps))
