"""Which cells a run's patches can change. It errs towards more: a cell left out is not judged."""

import functools
from collections.abc import Callable

from harness.engine.scenario import Scenario
from harness.engine.sweeps import Sweep
from harness.subjects.selection import Subjects
from harness.values.cells import Cell


def reach_of_patches(subjects: Subjects) -> Callable[[Scenario, Cell], bool]:
    @functools.cache
    def changes(subject: str, with_kernels: bool) -> bool:
        paths = subjects.patched().paths_taken_by(subject)
        return any(with_kernels or not subjects[subject].is_built_on_demand(path) for path in paths)

    return lambda scenario, cell: any(
        changes(endpoint.subject, isinstance(scenario, Sweep))
        for endpoint in (cell.writer, cell.reader)
    )
