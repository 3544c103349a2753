"""Makes the runs of a proof: with the patch and without, on s390x and on the amd64 controls."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from harness.engine.scenario import bundled_cells
from harness.errors import BadInputError, CouldNotRunError
from harness.kinds.op_cells import ops_to_name
from harness.progress import progress
from harness.proving.baselines import Baseline, settings_of
from harness.proving.bystanders import Bystanders
from harness.proving.proof import BASELINES, changes_code
from harness.proving.upstream_results import TESTS_ALONE, tests_changed
from harness.reports.model import Report
from harness.run import run_cells
from harness.settings import Selection, Settings
from harness.subjects.selection import Subjects
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Verdict

RUN_NAMES = (*BASELINES, *BASELINES.values(), TESTS_ALONE)
# A fixed fault is red to pytest; the proof says all that matters about those cells.
QUIET = ("-q", "--tb=no", "-rN")


def proof_runs(patched: Settings, arguments: Sequence[str], folder: Path) -> dict[str, Report]:
    """`arguments` go to pytest. Each run's report is kept in `folder`, under its name."""
    runs: dict[str, Report] = {}

    def run(
        name: str, settings: Settings, on_controls: bool = False, excluded: Collection[str] = ()
    ) -> Report:
        progress.info("the run called %s", name)
        bystanders = Bystanders(settings, arguments, on_controls)
        selection = Selection(
            pytest_arguments=[*QUIET, *arguments],
            only_reached=bool(settings.patches),
            bystanders=bystanders.ids(),
            on_controls=on_controls,
            excluded_ids=excluded,
        )
        result = run_cells(replace(settings, report_folder=folder / name), selection, sys.stderr)
        is_out_of_reach = result.report and _is_out_of_reach(result.report)
        if result.status == BadInputError.exit_code and not is_out_of_reach:
            raise BadInputError(f"the run called {name} refused its input, as it says above")
        if not (result.report and (result.report.cells or is_out_of_reach)):
            raise CouldNotRunError(f"the run called {name} tested nothing, for the reason above")
        runs[name] = result.report
        bystanders.keep(result.report)
        return result.report

    patched = replace(patched, coverage=True)
    # First, so that a patch which does not apply is refused soon.
    if (after := run("after", patched)).cells:
        stock = replace(patched, patches=(), coverage=False, ops=_ops_added(after))
        stock = replace(stock, tests=_tests_added(after))
        baseline = Baseline(after, [*arguments, *stock.ops, *stock.tests], folder / "before")
        if before := baseline.restore():
            progress.info("the run called before is the one of %s", before.runs[0].started)
            runs["before"] = before
        else:
            baseline.keep(run("before", stock))
        if run("control", patched, on_controls=True).counts[Verdict.FAIL]:
            run("control-before", stock, on_controls=True)
        if changes_code(after) and any(c.test_file in tests_changed(after) for c in after.cells):
            others = [c.id for c in after.cells if c.test_file not in tests_changed(after)]
            code = tuple(file.path for file in after.runs[0].coverage)
            alone = replace(patched, unpatched=code, coverage=False)
            run(TESTS_ALONE, alone, excluded=others)
    return runs


def _ops_added(after: Report) -> tuple[str, ...]:
    """By the patch. They must be run without it too."""
    usual = {cell.op for _, cell in bundled_cells(stock_endpoints())}
    return tuple(sorted(ops_to_name(after.cells) - usual))


def _tests_added(after: Report) -> tuple[str, ...]:
    """Likewise, unless the tree lacks them."""
    subjects = Subjects(settings_of(after.runs[0]))
    usual = {cell.test_file for _, cell in bundled_cells(stock_endpoints())}
    tests = sorted({c.test_file for c in after.cells if c.test_file and c.test_file not in usual})
    return tuple(test for test in tests if (subjects.tree().root(subjects.cache) / test).exists())


def _is_out_of_reach(report: Report) -> bool:
    """The patch is sound, but all its code is in files that no subject runs."""
    takers = [who for patch in report.runs[0].patches for who in patch.taken_by.values()]
    return not any(takers) and changes_code(report)
