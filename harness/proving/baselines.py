"""Keeps what the cells give without any patch, so that the next proof need not run them."""

import os
import shutil
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from harness.bundled import PACKAGE, bundled_folder
from harness.cache.store import BuildStep, Cache
from harness.engine.scenario import bundled_scenarios
from harness.reports.folder import read_report
from harness.reports.model import Report, Run
from harness.reports.run_folder import RunFolder
from harness.settings import Settings
from harness.subjects.selection import Subjects
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Verdict


class Baseline:
    """The stock run that goes with the patched run `after`. Its report belongs in `folder`."""

    def __init__(self, after: Report, arguments: Sequence[str], folder: Path) -> None:
        run = after.runs[0]
        self._after, self._folder = after, folder
        self._cache = Cache()
        inputs = [run.profile, run.runner, run.ledger, what_decides(settings_of(run), arguments)]
        self._step = BuildStep("baseline", inputs, lambda _cache, kept: _copy(folder, kept))

    def restore(self) -> Report | None:
        # A failing case is stored for the next run, which must try it without the patch.
        if self._after.counts[Verdict.FAIL] or not self._cache.has(self._step):
            return None
        _copy(self._cache.get(self._step), self._folder)
        return read_report(self._folder)

    def keep(self, before: Report) -> None:
        if would_repeat(before):
            self._cache.get(self._step)


def settings_of(run: Run) -> Settings:
    return Settings(tf_version=run.tf_version, cc=run.cc, seed=run.seed)


def what_decides(settings: Settings, arguments: Sequence[str]) -> list[object]:
    """The cases of a run's cells, and the stock code that they meet."""
    subjects = Subjects(settings)
    code = [*PACKAGE.rglob("*.py"), *bundled_folder("scenarios").glob("*.py")]
    return [
        [settings.seed, metadata.version("hypothesis")],
        [*arguments, os.environ.get("PYTEST_ADDOPTS")],
        [subjects[each.subject].build_step(each.architecture) for each in stock_endpoints()],
        [file.read_bytes() for file in sorted(code)],
    ]


def would_repeat(report: Report) -> bool:
    """Not if it could change unseen, as a user's own build or scenario can."""
    is_ours = all(cell.scenario in bundled_scenarios() for cell in report.cells)
    is_whole = report.complete and not report.counts[Verdict.ERROR]
    return is_ours and is_whole and not report.runs[0].subject


def _copy(source: Path, target: Path) -> None:
    RunFolder(target).clear()
    for file in RunFolder(source).files():
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
