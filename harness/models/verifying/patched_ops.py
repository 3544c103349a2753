"""Whether a patch has mended the fault of an op, which one model's inputs cannot show."""

from collections.abc import Sequence

from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import bundled_cells
from harness.judging.ledger import Ledger
from harness.models.auditing.op_risks import OpRisk
from harness.progress import progress
from harness.values.cells import Verdict


def not_mended(risks: Sequence[OpRisk], pool: WorkerPool, ledger: Ledger) -> list[OpRisk]:
    """The op's own cells of the main job run on the patched build, and must find the fault gone."""
    runner, mended = CellRunner(pool, ledger, PROFILES["quick"], seed=0, use_control=False), set()
    patched = pool.subjects.apply_patches()
    touched = {
        op
        for s in pool.subjects
        for path in patched.paths_taken_by(s.name)
        for op in s.ops_in(path)
    }
    ops = touched.intersection(risk.op for risk in risks if risk.at_risk)
    for scenario, cell in bundled_cells(pool.endpoints()) if ops else ():
        if cell.op in ops and not cell.variant:
            progress.info("asking whether the patch mends %s", cell.op)
            result = runner.run(scenario, cell).result
            if result.verdict is Verdict.FIXED:
                mended.add((cell.op, result.finding))
    return [risk for risk in risks if (risk.op, risk.finding) not in mended]
