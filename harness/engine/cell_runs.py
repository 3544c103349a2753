"""Takes one cell from its cases to its verdict."""

import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

from harness.engine.batches import JudgedBatch, PreparedCell
from harness.engine.client import RecentWrites
from harness.engine.generation import draw_cases
from harness.engine.investigation import Evidence, confirm_and_shrink, run_control
from harness.engine.pool import WorkerPool
from harness.engine.profiles import Profile
from harness.engine.scenario import Scenario, Scope
from harness.errors import (
    BadInputError,
    HarnessError,
    SetupError,
    UnsupportedError,
    WorkerLostError,
    without_home,
)
from harness.judging.diagnosis import diagnose
from harness.judging.judge import Judgement
from harness.judging.ledger import Ledger
from harness.judging.observations import Anomaly, Check
from harness.judging.results import CellResult, Control, Problem
from harness.judging.shrinking import Fit, complexity
from harness.values.cases import Case
from harness.values.cells import Cell, Side, Verdict

# Each costs a restart or a timeout, which thousands of cells would turn into days.
_MOST_WORKERS_LOST = 5


@dataclass(frozen=True)
class Outcome:
    result: CellResult
    evidence: Sequence[Case] = ()
    """The cases that a replay file needs."""
    fatal: HarnessError | None = None
    """Set if the error would meet every other cell too."""


@dataclass
class _Tally:
    has_named_cases: bool
    judged: int = 0
    stopped: int = 0
    seen: dict[str, Evidence] = field(default_factory=dict)
    missed: set[str] = field(default_factory=set)
    limits_met: set[str] = field(default_factory=set)
    limits_passed: set[str] = field(default_factory=set)
    failed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    set_aside: Counter[str] = field(default_factory=Counter)

    @property
    def note(self) -> str | None:
        return "\n".join(line[:300] for line in dict.fromkeys(self.notes)) or None

    def add(self, judgement: Judgement) -> None:
        if judgement.limit:
            self.limits_met.add(judgement.limit)
            self.set_aside[f"It meets the limit {judgement.limit}"] += 1
        elif self.has_named_cases:
            self.judged += 1
            self.failed += [str(judgement.case)] if judgement.failed else []
        else:
            self.judged += judgement.has_values
            self.stopped += not judgement.has_values
        self.limits_passed |= judgement.limits_passed
        self.missed |= judgement.missed
        for finding, check in judgement.seen.items():
            best = self.seen.get(finding)
            if best is None or complexity(judgement.case) < complexity(best.cases[0]):
                self.seen[finding] = Evidence([judgement.case], check)


class CellRunner:
    def __init__(
        self,
        pool: WorkerPool,
        ledger: Ledger,
        profile: Profile,
        seed: int,
        use_control: bool = True,
    ) -> None:
        self.pool = pool
        self._ledger = ledger
        self._scope = Scope(pool.subjects, profile)
        self._seed = seed
        self._use_control = use_control
        self._recent_writes = RecentWrites()
        self._workers_lost = 0
        self._drawn: dict[tuple[Scenario, str], tuple[list[Case], Fit]] = {}

    def run(self, scenario: Scenario, cell: Cell, first: Sequence[Case] = ()) -> Outcome:
        """Run the cases in `first`, and then the cell's own."""
        return self._guarded(scenario, cell, first, generate=True)

    def replay(self, scenario: Scenario, cell: Cell, cases: Sequence[Case]) -> Outcome:
        """Run just these cases, as they are."""
        return self._guarded(scenario, cell, cases, generate=False)

    def _guarded(
        self, scenario: Scenario, cell: Cell, given: Sequence[Case], generate: bool
    ) -> Outcome:
        tally = _Tally(scenario.has_named_cases)
        try:
            prepared = PreparedCell(self.pool, self._ledger, scenario, cell)
            own, fit = self._draw(scenario, cell) if generate else ([], None)
            if generate and scenario.has_named_cases:  # One batch, so that every failure is named.
                given, own = [], [*scenario.named_cases(prepared)]
            if fit:  # A stored case may date from when the scenario took other inputs.
                given = [*map(fit, given)]
            if generate and (not own or scenario.is_blind(own)):
                lack = "no case that would show a wrong swap" if own else "no cases"
                return Outcome(_result(cell, tally, Verdict.FAIL, reason=f"The cell has {lack}."))
            size, own = scenario.batch_size, [case for case in own if case not in given]
            batches = [given, *(own[at : at + size] for at in range(0, len(own), size))]
            for batch in filter(None, batches):
                if failure := self._first_failure(prepared, batch, tally):
                    evidence = confirm_and_shrink(prepared, batch, *failure, fit)
                    return self._failed(prepared, tally, evidence)
            return self._conclude(prepared, tally)
        except UnsupportedError as error:
            result = _result(cell, tally, Verdict.UNSUPPORTED, reason=str(error))
            return Outcome(replace(result, lack=error.lack))
        except HarnessError as error:
            self._workers_lost += isinstance(error, WorkerLostError)
            hopeless = self._workers_lost >= _MOST_WORKERS_LOST
            fatal = error if hopeless or isinstance(error, SetupError | BadInputError) else None
            return Outcome(_result(cell, tally, Verdict.ERROR, reason=str(error)), fatal=fatal)
        except Exception:
            reason = f"the scenario or the harness has a bug:\n{traceback.format_exc()}"
            return Outcome(_result(cell, tally, Verdict.ERROR, reason=reason))
        finally:
            scenario.finish(cell, self.pool)

    def _draw(self, scenario: Scenario, cell: Cell) -> tuple[list[Case], Fit]:
        """Cells with one topic come together, and get the same cases."""
        if (key := (scenario, cell.topic)) not in self._drawn:
            cases = scenario.cases_in(cell, self._scope)
            drawn = draw_cases(cases, self._scope.profile, f"{self._seed} {cell.topic}")
            self._drawn = {key: (drawn, cases.fit)}
        return self._drawn[key]

    def _first_failure(
        self, prepared: PreparedCell, batch: Sequence[Case], tally: _Tally
    ) -> tuple[Case, Check] | None:
        """The simplest case of the batch that the ledger does not explain."""
        together = prepared.run(batch, self._recent_writes)
        tally.notes += together.notes
        tally.set_aside.update(together.set_aside)
        stopped_by_limit = all(judgement.limit for judgement in together.judgements)
        apart = together.anomalies and len(batch) > 1 and not stopped_by_limit
        anomalies_alone: set[str] = set()
        for judged in self._one_by_one(prepared, batch) if apart else [together]:
            anomalies_alone.update(map(_anomaly_key, judged.anomalies))
            for judgement in judged.judgements:
                tally.add(judgement)
            if failed := [judgement for judgement in judged.judgements if judgement.failed]:
                simplest = min(failed, key=lambda judgement: complexity(judgement.case))
                return simplest.case, simplest.failed[0]
        if together.failure() is None:
            return None
        only_together = (c for c in together.anomalies if _anomaly_key(c) not in anomalies_alone)
        return next(((batch[0], check) for check in only_together), None)

    def _one_by_one(self, prepared: PreparedCell, batch: Sequence[Case]) -> Iterator[JudgedBatch]:
        for case in sorted(batch, key=complexity):
            yield prepared.run([case], self._recent_writes)

    def _failed(self, prepared: PreparedCell, tally: _Tally, evidence: Evidence) -> Outcome:
        if self._use_control:
            control = run_control(prepared, evidence)
        else:
            control = Control(outcome="not run", reason="controls are turned off")
        result = _result(prepared.cell, tally, Verdict.FAIL, reason=evidence.remark or tally.note)
        return _with_evidence(prepared, result, evidence, control)

    def _conclude(self, prepared: PreparedCell, tally: _Tally) -> Outcome:
        cell, note = prepared.cell, tally.note
        if partly := sorted(tally.missed & set(tally.seen)):
            reason = f"The known fault {partly[0]} showed in only some of the cases that it covers."
            return _with_evidence(
                prepared,
                _result(cell, tally, Verdict.FAIL, partly[0], reason),
                tally.seen[partly[0]],
            )
        if tally.missed:
            finding = min(tally.missed)
            reason = (
                f"The known fault {finding} no longer shows. If it is fixed, update the ledger."
            )
            return Outcome(_result(cell, tally, Verdict.FIXED, finding, reason))
        # A limit may spare some cases, such as a slice that is restored just as it was saved.
        if lifted := tally.limits_passed - tally.limits_met:
            reason = f"The limit {min(lifted)} no longer holds. Update the ledger."
            return Outcome(_result(cell, tally, Verdict.FIXED, min(lifted), reason))
        if tally.seen:
            # The ledger's order is that of importance.
            finding = next(name for name in self._ledger.findings if name in tally.seen)
            return _with_evidence(
                prepared,
                _result(cell, tally, Verdict.KNOWN, finding, note),
                tally.seen[finding],
            )
        if tally.judged:
            return Outcome(_result(cell, tally, Verdict.PASS, reason=note))
        if limit := min(tally.limits_met, default=None):
            reason = self._ledger.findings[limit].title
            return Outcome(_result(cell, tally, Verdict.UNSUPPORTED, limit, reason))
        if tally.set_aside:
            reason = note or tally.set_aside.most_common()[0][0]
            return Outcome(_result(cell, tally, Verdict.UNSUPPORTED, reason=reason))
        return Outcome(_result(cell, tally, Verdict.FAIL, reason="The cell has no cases."))


def _anomaly_key(check: Check) -> str:
    assert isinstance(check.observed, Anomaly)
    return f"{check.side} {check.observed.kind}"


def _result(
    cell: Cell,
    tally: _Tally,
    verdict: Verdict,
    finding: str | None = None,
    reason: str | None = None,
) -> CellResult:
    return CellResult(
        id=cell.id,
        **asdict(cell),
        cases=tally.judged,
        failed_cases=tuple(tally.failed),
        cases_stopped=tally.stopped,
        cases_set_aside=dict(tally.set_aside),
        verdict=verdict,
        finding=finding,
        known_faults=tuple(sorted(tally.seen)),
        reason=reason and without_home(reason),
    )


def _with_evidence(
    prepared: PreparedCell, result: CellResult, evidence: Evidence, control: Control | None = None
) -> Outcome:
    side, difference = evidence.check.side, diagnose(evidence.check)
    problem = Problem(
        side=side,
        endpoint=result.writer if side is Side.WRITER else result.reader,
        case=" and ".join(map(prepared.scenario.describe, evidence.cases))[:1000],
        difference=replace(difference, observed=without_home(difference.observed)),
        control=control,
    )
    return Outcome(replace(result, problem=problem), evidence.cases)
