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
from harness.engine.reach import reach_of_patches
from harness.engine.scenario import Scenario
from harness.engine.sweeps import kernels_for
from harness.environments.cache import digest_of
from harness.errors import BadInputError, HarnessError
from harness.plugin.state import STORED_FAILURES, state_of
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
        return self.path, self.scenario.body.__code__.co_firstlineno - 1, self.name

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, _RedCellError | HarnessError):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def runtest(self) -> None:
        state = state_of(self.config)
        stored = state.pool.subjects.cache.root / STORED_FAILURES / file_name(self.cell.id)
        outcome = state.runner.run(self.scenario, self.cell, first=_stored_cases(stored))
        result, replay, again = outcome.result, None, None
        if result.verdict in (Verdict.FAIL, Verdict.KNOWN):
            result = replace(result, replay=f"replays/{stored.name}")
            replay = self._replay_text(outcome)
        if replay and result.verdict is Verdict.FAIL:
            write_text(stored, replay)
            folder = self.config.option.xarch_report
            place = state.path(folder) / "replays" / stored.name if folder else stored
            again = shlex.join(["tf-crossarch", "replay", str(place)])
        elif not outcome.fatal:
            stored.unlink(missing_ok=True)
        recorded = {"result": result, "endpoints": state.pool.facts, "selection": state.selection}
        probes = {str(name): [*met] for name, met in state.pool.probes_met.items()}
        self.recorded = {**json.loads(to_json(recorded)), "replay": replay, "probes_met": probes}
        if outcome.fatal:
            self.recorded["exit_code"] = outcome.fatal.exit_code
            self.session.shouldfail = "an endpoint cannot be set up or kept alive"
        if result.verdict.is_red:
            raise _RedCellError(f"{result.verdict.upper()} {result.id}\n{explain(result, again)}")
        if result.verdict is Verdict.UNSUPPORTED:
            pytest.skip(f"unsupported: {result.reason}")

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
        config.pluginmanager.register(_Attacher(), "xarch-items")
    try:
        cells = list(scenario.cells(state_of(config).pool.endpoints(), state_of(config).scope))
    except BadInputError as error:
        raise collector.CollectError(f"{scenario.name}: {error}") from error
    return [CellItem.from_parent(collector, name=c.id, scenario=scenario, cell=c) for c in cells]


def shard_and_order(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.option.xarch_reached:
        items[:] = _reached(config, items)
    if config.option.xarch_controls:
        items[:] = _on_controls(items)
    cells = [item.cell for item in items if isinstance(item, CellItem)]
    state_of(config).selection = digest_of(sorted(cell.id for cell in cells))
    # Whole topics are dealt out, so that a written file still goes to all its readers.
    index, count = config.option.xarch_shard or (1, 1)
    mine = set(sorted({cell.topic for cell in cells})[index - 1 :: count])
    others = {item for item in items if isinstance(item, CellItem) and item.cell.topic not in mine}
    if others:
        config.hook.pytest_deselected(items=list(others))

    plan = state_of(config).plan
    stored = set(plan["stored_failures"])

    def urgency(item: pytest.Item) -> int:
        """Stored failures first. While a subject is compiling, the cells that need it last."""
        if not isinstance(item, CellItem):
            return 1
        if {item.cell.writer, item.cell.reader} & set(plan["still_to_compile"]):
            return 2
        return 0 if stored and file_name(item.cell.id) in stored else 1

    # For all the shards, so that they share the one worker that `setup` builds.
    if chosen := [(item.scenario, item.cell) for item in items if isinstance(item, CellItem)]:
        state_of(config).pool.planned_ops = kernels_for(chosen, state_of(config).scope)
    items[:] = sorted((item for item in items if item not in others), key=urgency)


def _reached(config: pytest.Config, items: list[pytest.Item]) -> list[pytest.Item]:
    """If the patches reach none, all run, and the report shows that no changed line did."""
    reaches = reach_of_patches(state_of(config).pool.subjects)
    cells = [item for item in items if isinstance(item, CellItem)]
    others = {item for item in cells if not reaches(item.scenario, item.cell)}
    if len(others) == len(cells):
        return items
    config.hook.pytest_deselected(items=list(others))
    return [item for item in items if item not in others]


def _on_controls(items: list[pytest.Item]) -> list[pytest.Item]:
    """After -k has chosen, so that one expression selects a cell and its control."""
    moved: dict[str, pytest.Item] = {}
    for item in items:
        if isinstance(item, CellItem) and item.parent:
            cell = item.cell.on_controls()
            control = CellItem.from_parent(
                item.parent, name=cell.id, scenario=item.scenario, cell=cell
            )
            moved.setdefault(control.nodeid, control)
        else:
            moved[item.nodeid] = item
    return list(moved.values())


class _Attacher:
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
