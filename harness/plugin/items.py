"""Each cell of a scenario as a pytest item."""

import contextlib
import json
import shlex
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from harness.engine.cell_runs import Outcome
from harness.engine.scenario import Scenario
from harness.errors import BadInputError, HarnessError
from harness.judging.results import CellResult
from harness.plugin.plan import STORED_FAILURES
from harness.plugin.state import state_of
from harness.probes.changes import ENTERED
from harness.reports.explanation import explain
from harness.reports.replays import Replay, file_name
from harness.reports.storage import to_json, write_text
from harness.reports.terminal import printable
from harness.values.cases import Case
from harness.values.cells import Cell, Verdict


class _RedCellError(Exception):
    pass


class CellItem(pytest.Item):
    def __init__(self, *, scenario: Scenario, cell: Cell, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.scenario = scenario
        self.cell = cell
        self.recorded: dict[str, Any] | None = None
        """What the recorder needs, in a form that xdist can carry."""
        self.add_marker("cross_arch")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.scenario.location[1] - 1, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _RedCellError | HarnessError):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def runtest(self) -> None:
        state = state_of(self.config)
        stored = state.pool.subjects.cache.root / STORED_FAILURES / file_name(self.cell.id)
        settings, selection = state.plan.settings, state.plan.selection
        first = _stored_cases(stored) if selection.uses_stored_failures else []
        for met in state.pool.probes_met.values():
            met.discard(ENTERED)
        outcome = state.runner.run(self.scenario, self.cell, first)
        result, replay, again = outcome.result, None, None
        if state.tells_entries:
            has_entered = any(ENTERED in met for met in state.pool.probes_met.values())
            result = replace(result, entered_the_patch=has_entered)
        if result.verdict in (Verdict.FAIL, Verdict.KNOWN):
            result = replace(result, replay=f"replays/{stored.name}")
            replay = self._replay_text(outcome)
        if selection.uses_stored_failures and replay and result.verdict is Verdict.FAIL:
            write_text(stored, replay)
            folder = settings.report_folder
            file = folder / "replays" / stored.name if folder else stored
            again = shlex.join(["tf-crossarch", "replay", str(file)])
        elif selection.uses_stored_failures and not outcome.fatal:
            stored.unlink(missing_ok=True)

        recorded = {
            "result": result,
            "endpoints": state.pool.facts,
            "selection": state.selection_digest,
            "cell_total": state.cell_total,
            "op_totals": {} if outcome.fatal else self._op_totals(result),
            "test_file_total": (
                state.pool.subjects.test_file_total if result.test_file and result.cases else 0
            ),
            "remarks": [] if outcome.fatal else self._remarks(),
        }
        probes = {str(name): [*met] for name, met in state.pool.probes_met.items()}
        self.recorded = {**json.loads(to_json(recorded)), "replay": replay, "probes_met": probes}
        if outcome.fatal:
            self.recorded["exit_code"] = outcome.fatal.exit_code
            self.session.shouldfail = "an endpoint cannot be set up or kept alive"
        elif selection.stops_at_failure and result.verdict in (Verdict.FAIL, Verdict.ERROR):
            self.session.shouldfail = "a cell failed"
        if result.verdict.is_red:
            raise _RedCellError(f"{result.verdict.upper()} {result.id}\n{explain(result, again)}")
        if result.verdict is Verdict.UNSUPPORTED:
            pytest.skip(f"unsupported: {result.reason}")

    def _op_totals(self, result: CellResult) -> dict[str, int]:
        subject = state_of(self.config).pool.subjects[self.cell.reader.subject]
        return {subject.name: len(subject.ops())} if result.op and result.cases else {}

    def _remarks(self) -> list[str]:
        subjects, sides = state_of(self.config).pool.subjects, (self.cell.writer, self.cell.reader)
        return [remark for side in sides if (remark := subjects[side.subject].why_outdated)]

    def _replay_text(self, outcome: Outcome) -> str:
        pool = state_of(self.config).pool
        version, finding = pool.subjects.wheel.pin(), outcome.result.finding
        tree = pool.subjects.tree().name
        replay = Replay.of(self.cell, outcome.evidence, pool.settings, version, tree, finding)
        return to_json(replay, indent=1)


def _stored_cases(path: Path) -> list[Case]:
    # A damaged one is only a lost shortcut, and the cell's next failure replaces it.
    with contextlib.suppress(HarnessError):
        return Replay.read(path).decoded_cases()
    return []


def items_for(collector: pytest.Collector, scenario: Scenario) -> list[pytest.Item]:
    config = collector.config
    if not config.pluginmanager.has_plugin("xarch-items"):
        config.pluginmanager.register(_Hooks(), "xarch-items")
    try:
        cells = list(scenario.cells(state_of(config).pool.endpoints(), state_of(config).scope))
    except BadInputError as error:
        raise collector.CollectError(f"{scenario.name}: {error}") from error
    return [CellItem.from_parent(collector, name=c.id, scenario=scenario, cell=c) for c in cells]


class _Hooks:
    def __init__(self) -> None:
        self._is_set_up = False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Before the first test of any kind, so that no progress lands among the dots."""
        if not self._is_set_up:
            self._is_set_up = True
            if cells := [
                (e.scenario, e.cell) for e in item.session.items if isinstance(e, CellItem)
            ]:
                state_of(item.config).set_up(cells)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        report.is_cell = isinstance(item, CellItem)  # type: ignore[attr-defined]
        if isinstance(item, CellItem) and report.when == "call" and item.recorded:
            report.xarch, item.recorded = item.recorded, None  # type: ignore[attr-defined]
        if isinstance(item, CellItem) and isinstance(report.longrepr, tuple):
            # A skip is the scenario's, not that of the line here which raised it.
            path, line, _ = item.reportinfo()
            report.longrepr = str(path), line + 1, report.longrepr[2]
        return report
