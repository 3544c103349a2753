"""Plants one fault and looks for a cell of the `quick` profile that fails because of it."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.errors import BadInputError, CouldNotRunError
from harness.judging.results import CellResult
from harness.kinds.op_cells import ops_to_name
from harness.patches.edit_rules import Change, originals_of
from harness.run import run_cells
from harness.settings import Selection, Settings
from harness.subjects.selection import Subjects
from harness.values.cells import Verdict

# Stored failures would make a cell's cases depend on more than the seed.
_UNTIL_A_FAILURE = Selection(
    pytest_arguments=("-q", "--tb=no"), stops_at_failure=True, uses_stored_failures=False
)


@dataclass(frozen=True)
class MutantResult:
    mutant: str
    about: str
    caught_by: dict[int, CellResult | None]
    """For each seed, the first cell that failed."""
    on_controls: list[CellResult]
    """Those cells again on amd64 alone, with the mutant, if that was asked for."""

    @property
    def survived(self) -> bool:
        return None in self.caught_by.values()


def try_mutant(
    stock: Settings, mutant: Change, seeds: Sequence[int], use_control: bool = False
) -> MutantResult:
    """A cell's cases depend on the seed alone, so what catches it here does in a whole run."""
    patch = mutant.as_patch(originals_of(Subjects(stock)))
    result = MutantResult(mutant.name, mutant.about, {}, [])
    for seed in seeds:
        mutated = replace(stock, patches=(patch,), seed=seed, controls_failures=False)
        result.caught_by[seed] = caught = _first_catch(mutated, mutant.try_first)
        if caught and use_control:
            control = replace(_UNTIL_A_FAILURE, id_prefix=caught.id, on_controls=True)
            result.on_controls.extend(_cells_run(mutated, control))
    return result


def _first_catch(mutated: Settings, likeliest: str) -> CellResult | None:
    tried: set[str] = set()
    for prefix in dict.fromkeys([likeliest, ""]):
        while cells := _cells_run(
            mutated, replace(_UNTIL_A_FAILURE, id_prefix=prefix, excluded_ids=tried)
        ):
            tried.update(cell.id for cell in cells)
            if (last := cells[-1]).verdict is not Verdict.FAIL:
                break
            stock = replace(mutated, patches=(), ops=tuple(ops_to_name([last])))
            stock = replace(stock, tests=(last.test_file,) if last.test_file else ())
            (anyway,) = _cells_run(stock, replace(_UNTIL_A_FAILURE, id_prefix=last.id))
            if not anyway.verdict.is_red:  # A cell that is red anyway has caught nothing.
                return last
    return None


def _cells_run(settings: Settings, selection: Selection) -> Sequence[CellResult]:
    """Empty if none is selected."""
    result = run_cells(settings, selection, subprocess.DEVNULL)
    if result.selected_nothing:
        return ()
    if (report := result.report) is None or not report.cells:
        error = BadInputError if result.status == BadInputError.exit_code else CouldNotRunError
        raise error("a run of the mutant's cells stopped, for the reason above")
    if (last := report.cells[-1]).verdict is Verdict.ERROR:
        raise CouldNotRunError(f"{last.id} could not run: {last.reason}")
    if last.verdict is not Verdict.FAIL and not report.complete:
        raise CouldNotRunError(f"a run of the mutant's cells was cut short. {report.gaps[0]}")
    return report.cells
