"""Builds all that some cells need before the first of them runs, as one set-up."""

from collections.abc import Sequence

from harness.cache.store import seconds_by_title
from harness.debian.toolchain import QEMU
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Scenario, Scope
from harness.progress import expecting
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint


def set_up(
    pool: WorkerPool,
    endpoints: Sequence[Endpoint],
    cells: Sequence[tuple[Scenario, Cell]],
    scope: Scope,
) -> None:
    """The kernels are those of `pool.builds.planned_kernels`."""
    subjects = pool.subjects
    built_here = [each for each in endpoints if each != pool.own_endpoint()]
    steps = subjects.lacking(built_here)
    steps += [QEMU] if any(each.is_big_endian for each in built_here) else []
    steps += dict.fromkeys(step for each, cell in cells for step in each.steps_for(cell, scope))
    # Which kernels have calls is not known until then, so the estimate takes it that all have.
    work = seconds_by_title(missing := subjects.cache.lacking(steps))
    for endpoint in built_here if missing else ():
        ops = {c.op: scope.profile.dtypes for _, c in cells if c.op and c.reader == endpoint}
        work |= subjects[endpoint.subject].kernel_work(endpoint.architecture, ops) if ops else {}
    with expecting(work):
        subjects.cache.get_all(missing)
        for endpoint in built_here:
            parts = dict.fromkeys(subjects[endpoint.subject].optional_parts, ())
            if wanted := {**pool.builds.planned_kernels(endpoint), **parts}:
                pool.require(endpoint, wanted)
            pool.prepare(endpoint)
            _ = subjects[endpoint.subject].why_outdated  # So that an exported cache can tell too.
