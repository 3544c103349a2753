"""Takes a failure to its smallest form, and asks whether byte order has anything to do with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.attempts import Bench
from harness.errors import HarnessError
from harness.judging.observations import Check, Trouble
from harness.judging.results import Control
from harness.judging.shrinking import shrink, shrink_batch
from harness.values.cases import Case
from harness.values.cells import Side


@dataclass(frozen=True)
class Evidence:
    cases: Sequence[Case]
    check: Check
    remark: str | None = None


def confirm_and_shrink(
    bench: Bench, batch: Sequence[Case], suspect: Case, check: Check, may_shrink: bool
) -> Evidence:
    """Whatever this finds, the cell has failed: a second try never turns it green."""
    failures: dict[tuple[Case, ...], Check] = {}

    def fails(cases: Sequence[Case]) -> bool:
        again = bench.attempt(cases, writer_only=check.side is Side.WRITER).failure(check.side)
        if again is not None and _kind(again) == _kind(check):
            failures[tuple(cases)] = again
        return tuple(cases) in failures

    if _kind(check) == "crash":
        bench.lab.stop(bench.cell.endpoint(check.side))
    if fails([suspect]):
        fit = bench.scenario.cases(bench.cell).fit
        smallest = shrink(suspect, fit, lambda case: fails([case])) if may_shrink else suspect
        return Evidence([smallest], failures[smallest,])
    if len(batch) > 1 and fails(batch):
        needed = shrink_batch(batch, fails)
        remark = "It shows only when these cases share one request." if len(needed) > 1 else None
        return Evidence(needed, failures[tuple(needed)], remark)
    return Evidence(batch, check, "It happened once, and not when run again.")


def run_control(bench: Bench, evidence: Evidence) -> Control:
    side = evidence.check.side
    try:
        control = Bench(bench.lab, bench.ledger, bench.scenario, bench.cell.on_controls())
        attempt = control.attempt(evidence.cases, writer_only=side is Side.WRITER)
    except HarnessError as error:
        return Control(outcome="not run", reason=str(error))
    return Control(outcome="fails" if attempt.failure(side) else "passes")


def _kind(check: Check) -> str:
    return check.observed.kind if isinstance(check.observed, Trouble) else "value"
