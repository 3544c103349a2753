"""Remembers the cells that never enter a patch's files, so that the next proof leaves them out.

Until a cell enters one, it runs stock code. So it enters none under any other patch to them either.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.cache.store import BuildStep, Cache
from harness.patches.diffs import paths_in
from harness.proving.baselines import settings_of, what_decides, would_repeat
from harness.reports.model import Report
from harness.settings import Settings

_IDS = "ids.txt"


class Bystanders:
    def __init__(self, patched: Settings, arguments: Sequence[str], on_controls: bool) -> None:
        self._patched, self._arguments, self._cache = patched, arguments, Cache()
        with tempfile.TemporaryDirectory() as empty:
            paths = [paths_in(patch, Path(empty))[1] for patch in patched.patches]
        self._inputs = [paths, on_controls]

    def ids(self) -> frozenset[str]:
        step = self._step(self._patched, [])
        found = (self._cache.get(step) / _IDS).read_text() if self._cache.has(step) else ""
        return frozenset(found.splitlines())

    def keep(self, report: Report) -> None:
        # If no cell entered, that may be a failure of the probes.
        if would_repeat(report) and any(cell.entered_the_patch for cell in report.cells):
            calm = (cell for cell in report.cells if not cell.verdict.is_red)
            ids = [cell.id for cell in calm if cell.entered_the_patch is False]
            self._cache.get(self._step(settings_of(report.runs[0]), ids))

    def _step(self, settings: Settings, ids: Sequence[str]) -> BuildStep:
        def write(_: Cache, folder: Path) -> None:
            (folder / _IDS).write_text("\n".join(ids))

        inputs = [self._inputs, what_decides(settings, self._arguments)]
        return BuildStep("bystanders", inputs, write)
