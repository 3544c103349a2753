"""Finds which faults each file of a patch is needed to mend, by leaving each file out in turn."""

import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from harness.judging.results import CellResult
from harness.progress import progress
from harness.proving.proof import FileEffect, Proof
from harness.proving.runs import QUIET
from harness.reports.model import Report
from harness.run import run_cells
from harness.settings import Selection, Settings
from harness.values.cells import Verdict


def effects_of_files(
    proof: Proof, after: Report, patched: Settings, arguments: Sequence[str]
) -> list[FileEffect]:
    ran = [file.path for file in proof.coverage if file.ran]
    samples = {fault.finding: _sample(after, fault.mended.ids) for fault in proof.mended}
    samples = {name: cells for name, cells in samples.items() if cells}
    effects = []
    for path in dict.fromkeys(path for patch in proof.patches for path in patch.taken_by):
        mends: list[str] | None = [*samples] if path in ran else []
        if mends and ran[1:]:
            without = replace(patched, unpatched=(path,), coverage=False)
            cells = _cells_run(without, arguments, samples)
            mends = _undone(samples, cells) if any(cell.has_run for cell in cells) else None
        effects.append(FileEffect(path, path in ran, mends))
    return effects


def _sample(after: Report, ids: Sequence[str]) -> list[CellResult]:
    """One cell for each way through the code, as far as a cell's name tells."""
    cells = (cell for cell in after.cells if cell.id in ids)
    return [*{(c.scenario, c.variant, c.op, c.test_file, c.route): c for c in cells}.values()]


def _cells_run(
    settings: Settings,
    arguments: Sequence[str],
    samples: Mapping[str, Sequence[CellResult]],
) -> Sequence[CellResult]:
    progress.info("a run without the changes to %s", *settings.unpatched)
    selection = Selection(
        pytest_arguments=[*QUIET, *arguments],
        only_ids={cell.id for cells in samples.values() for cell in cells},
        uses_stored_failures=False,
    )
    with tempfile.TemporaryDirectory() as scratch:
        settings = replace(settings, report_folder=Path(scratch), controls_failures=False)
        report = run_cells(settings, selection, sys.stderr).report
    return report.cells if report else ()


def _undone(samples: Mapping[str, Sequence[CellResult]], cells: Sequence[CellResult]) -> list[str]:
    now = {cell.id: cell for cell in cells}

    def is_still_mended(name: str, with_it: CellResult) -> bool:
        cell = now.get(with_it.id)
        is_as_sound = cell is not None and cell.verdict in (with_it.verdict, Verdict.KNOWN)
        return cell is not None and is_as_sound and name not in cell.known_faults

    return [n for n, sample in samples.items() if not all(is_still_mended(n, c) for c in sample)]
