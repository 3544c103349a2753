"""The folder of a run in progress."""

import contextlib
from pathlib import Path

from harness.errors import HarnessError
from harness.reports.folder import REPORT_FILE, read_report, report_files
from harness.reports.model import Report
from harness.reports.storage import write_together


class RunFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new_replays: dict[Path, str] = {}
        self._is_ours = False

    def add_replay(self, name: str, text: str) -> None:
        self._new_replays[self._folder / name] = text

    def save(self, report: Report) -> None:
        """The first save also removes the replay files of the report that it replaces."""
        outdated = set() if self._is_ours else self._earlier_replays() - self._new_replays.keys()
        write_together(
            self._new_replays | report_files(report, self._folder / REPORT_FILE), outdated
        )
        self._new_replays, self._is_ours = {}, True

    def _earlier_replays(self) -> set[Path]:
        with contextlib.suppress(HarnessError):
            named = {cell.replay for cell in read_report(self._folder).cells}
            return {f for f in self._folder.glob("replays/*.json") if f"replays/{f.name}" in named}
        return set()
