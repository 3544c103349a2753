"""The folder of one run: its report and its replay files."""

import contextlib
from pathlib import Path

from harness.errors import HarnessError
from harness.reports.folder import REPORT_FILE, outputs_at, read_report, report_files
from harness.reports.model import Report
from harness.reports.ownership import Output, is_ours, require_folder, require_replaceable
from harness.reports.replays import FILE_NAME
from harness.reports.storage import write_together


class RunFolder:
    """Making one raises BadInputError if a file of the user's is where a run would write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._new_replays: dict[Path, str] = {}
        self._has_saved = False
        named_as_ours = (f for f in folder.glob("replays/*") if FILE_NAME.fullmatch(f.name))
        replays = dict.fromkeys(named_as_ours, Output.REPLAY)
        require_replaceable(outputs_at(folder / REPORT_FILE) | replays)
        require_folder(folder / "replays")

    def add_replay(self, name: str, text: str) -> None:
        self._new_replays[self._folder / name] = text

    def save(self, report: Report) -> None:
        """The first save also removes the replay files of the report that it replaces."""
        file = self._folder / REPORT_FILE
        require_replaceable(outputs_at(file) | dict.fromkeys(self._new_replays, Output.REPLAY))
        outdated = set() if self._has_saved else self._replays() - self._new_replays.keys()
        write_together(self._new_replays | report_files(report, file), outdated)
        self._new_replays, self._has_saved = {}, True

    def files(self) -> list[Path]:
        """The report that is there now, last, and what belongs to it."""
        there = (file for file in outputs_at(self._folder / REPORT_FILE) if file.exists())
        return [*self._replays(), *there]

    def clear(self) -> None:
        for file in self.files():
            file.unlink()
        for folder in self._folder / "replays", self._folder:
            with contextlib.suppress(OSError):  # It stays if the user keeps something there.
                folder.rmdir()

    def _replays(self) -> set[Path]:
        """A replay file that the report does not name is one that the user has kept."""
        with contextlib.suppress(HarnessError):
            named = {cell.replay for cell in read_report(self._folder).cells}
            there = (f for f in self._folder.glob("replays/*.json") if f"replays/{f.name}" in named)
            return {file for file in there if is_ours(file, Output.REPLAY)}
        return set()
