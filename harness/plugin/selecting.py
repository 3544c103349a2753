"""Narrows pytest's cells to the run's selection and shard, and puts them in order."""

import functools

import pytest

from harness.cache.store import digest_of
from harness.engine.scenario import bundled_cells, kernels_of
from harness.plugin.items import CellItem
from harness.plugin.state import state_of
from harness.reports.replays import file_name
from harness.subjects.selection import Subjects


def select_and_order(config: pytest.Config, items: list[pytest.Item]) -> None:
    state = state_of(config)
    plan, selection = state.plan, state.plan.selection

    if collected := [item.cell for item in _cells_in(items)]:
        bundled = (cell for _, cell in bundled_cells(state.pool.endpoints(), state.scope))
        cells_of_all = {*collected, *bundled}
        as_run = {c.on_controls() for c in cells_of_all} if selection.on_controls else cells_of_all
        state.cell_total = len(as_run)

    def keep(chosen: list[CellItem]) -> None:
        if others := set(_cells_in(items)) - set(chosen):
            config.hook.pytest_deselected(items=list(others))
            items[:] = [item for item in items if item not in others]

    keep([item for item in _cells_in(items) if item.name.startswith(selection.id_prefix)])
    if selection.only_reached:
        # If the patches reach none, all run, and the report shows that no changed line did.
        keep(_reached(state.pool.subjects, _cells_in(items)) or _cells_in(items))
    if selection.on_controls:
        items[:] = _on_controls(items)
    keep([item for item in _cells_in(items) if item.name not in selection.excluded_ids])
    if selection.only_ids is not None:
        keep([item for item in _cells_in(items) if item.name in selection.only_ids])
    if selection.bystanders and state.tells_entries:
        # A stored failure is a case that the cell did not have then.
        left_out = {n for n in selection.bystanders if file_name(n) not in plan.stored_failures}
        keep([item for item in _cells_in(items) if item.name not in left_out])
    cells = _cells_in(items)
    state.selection_digest = digest_of(sorted(item.name for item in cells))
    # For all the shards, so that they share the one worker that `setup` builds.
    pairs = [(item.scenario, item.cell) for item in cells]
    state.pool.builds.planned_kernels = kernels_of(pairs, state.scope)

    # Whole topics are dealt out, so that a written file still goes to all its readers.
    index, count = selection.shard
    mine = set(sorted({item.cell.topic for item in cells})[index - 1 :: count])
    keep([item for item in cells if item.cell.topic in mine])

    if plan.stored_failures:
        items.sort(key=lambda item: file_name(item.name) not in plan.stored_failures)


def _cells_in(items: list[pytest.Item]) -> list[CellItem]:
    return [item for item in items if isinstance(item, CellItem)]


def _reached(subjects: Subjects, items: list[CellItem]) -> list[CellItem]:
    """Those that the patches can change. It errs towards more: a cell left out shows nothing."""

    @functools.cache
    def is_changed(subject: str, with_kernels: bool) -> bool:
        paths = subjects.apply_patches().paths_taken_by(subject)
        return any(with_kernels or not subjects[subject].is_built_on_demand(path) for path in paths)

    return [
        item
        for item in items
        if any(
            is_changed(endpoint.subject, item.scenario.builds_kernels)
            for endpoint in (item.cell.writer, item.cell.reader)
        )
    ]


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
