"""Plants one fault and looks for a cell of the `quick` profile that fails because of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scope, bundled_cells
from harness.engine.sweeps import kernels_for
from harness.errors import CouldNotRunError
from harness.judging.ledger import Ledger
from harness.judging.results import CellResult
from harness.patching.edit_rules import Change, originals_of
from harness.values.cells import Verdict


@dataclass(frozen=True)
class Hunt:
    mutant: str
    about: str
    caught_by: dict[int, CellResult | None]
    """For each seed, the first cell that failed."""
    on_controls: list[CellResult]
    """Those cells again on amd64 alone, with the mutant, if that was asked for."""

    @property
    def survived(self) -> bool:
        return None in self.caught_by.values()


class Hunter:
    def __init__(self, stock: WorkerPool) -> None:
        self._stock = stock
        self._ledger = Ledger.read()

    def hunt(self, mutant: Change, seeds: Sequence[int], use_control: bool = False) -> Hunt:
        """A cell's cases depend on the seed alone, so what catches it here does in a whole run."""
        tree = self._stock.subjects.tree().name
        patch = mutant.as_patch(originals_of(self._stock.subjects))
        with WorkerPool(
            replace(self._stock.settings, patches=(patch,), cc=tree), self._stock.subjects.cache
        ) as pool:
            pool.check_settings()
            hunt = Hunt(mutant.name, mutant.about, {}, [])
            for seed in seeds:
                results = self._first_catch(mutant, pool, seed)
                hunt.caught_by[seed] = next(results, None)
                hunt.on_controls.extend(results if use_control else ())
        return hunt

    def _first_catch(self, mutant: Change, pool: WorkerPool, seed: int) -> Iterator[CellResult]:
        """The first cell that fails, and then the same on the controls."""
        mutated, stock = (
            CellRunner(each, self._ledger, PROFILES["quick"], seed, use_control=False)
            for each in (pool, self._stock)
        )
        scope = Scope(pool.subjects, PROFILES["quick"])
        cells = bundled_cells(pool.endpoints(), scope)
        cells.sort(key=lambda pair: not pair[1].id.startswith(mutant.try_first))
        every_kernel = kernels_for(cells, scope)
        for scenario, cell in cells:
            if not cell.id.startswith(mutant.try_first):
                pool.planned_ops = every_kernel
            result = mutated.run(scenario, cell).result
            if result.verdict is Verdict.ERROR:
                raise CouldNotRunError(
                    f"{cell.id} could not run with {mutant.name}: {result.reason}"
                )
            # A cell that is red anyway has caught nothing.
            if (
                result.verdict is Verdict.FAIL
                and not stock.run(scenario, cell).result.verdict.is_red
            ):
                yield result
                yield mutated.run(scenario, cell.on_controls()).result
                return
