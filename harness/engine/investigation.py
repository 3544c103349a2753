"""Takes a failure to its smallest form, and asks whether byte order has anything to do with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.batches import PreparedCell
from harness.errors import HarnessError, without_home
from harness.judging.observations import Anomaly, Check
from harness.judging.results import Control
from harness.judging.shrinking import Fit, shrink_batch
from harness.values.cases import Case
from harness.values.cells import Side


@dataclass(frozen=True)
class Evidence:
    cases: Sequence[Case]
    check: Check
    remark: str | None = None


def confirm_and_shrink(
    prepared: PreparedCell, batch: Sequence[Case], suspect: Case, check: Check, fit: Fit | None
) -> Evidence:
    """Whatever this finds, the cell has failed: a second try never turns it green.

    With no `fit`, as in a replay, the case stays as it is.
    """
    prepared.is_diagnosing = True
    failures: dict[tuple[Case, ...], Check] = {}

    def fails(cases: Sequence[Case]) -> bool:
        again = prepared.run(cases, writer_only=check.side is Side.WRITER).failure(check.side)
        if again is not None and _kind(again) == _kind(check):
            failures[tuple(cases)] = again
        return tuple(cases) in failures

    if _kind(check) == "crash":
        prepared.pool.stop(prepared.cell.endpoint(check.side))
    if fails([suspect]):
        smallest = suspect
        if fit:
            smallest = prepared.scenario.shrink(suspect, fit, lambda case: fails([case]))
        return Evidence([smallest], failures[smallest,])
    if len(batch) > 1 and fails(batch):
        needed = shrink_batch(batch, fails)
        remark = "It shows only when these cases share one request." if len(needed) > 1 else None
        return Evidence(needed, failures[tuple(needed)], remark)
    return Evidence(batch, check, "It happened once, and not when run again.")


def run_control(prepared: PreparedCell, evidence: Evidence) -> Control:
    side = evidence.check.side
    try:
        judged = prepared.on_controls().run(evidence.cases, writer_only=side is Side.WRITER)
    except HarnessError as error:
        return Control(outcome="not run", reason=without_home(str(error)))
    return Control(outcome="fails" if judged.failure(side) else "passes")


def _kind(check: Check) -> str:
    return check.observed.kind if isinstance(check.observed, Anomaly) else "value"
