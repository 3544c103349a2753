"""Runs a scenario's body on some cases, and judges each."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from harness.engine.client import Client, RecentWrites, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Scenario
from harness.engine.trial import StopBeforeReader, Trial
from harness.errors import CouldNotRunError
from harness.formats.schema import MalformedError
from harness.judging.judge import Judgement, judge
from harness.judging.ledger import Ledger
from harness.judging.observations import Anomaly, Check
from harness.judging.shrinking import is_blind
from harness.values.cases import Case
from harness.values.cells import Cell, Side
from harness.workers.python.frames import Message
from harness.workers.python.messages import KeepFreedMemory


@dataclass(frozen=True)
class JudgedBatch:
    cases: Sequence[Case]
    judgements: Sequence[Judgement]
    anomalies: Sequence[Check]
    """Anomaly with a request that all the cases shared. Each case's judgement includes it."""
    requests: Sequence[tuple[Side, Message]]
    notes: Sequence[str] = ()
    set_aside: Sequence[str] = ()
    """For each case that has no judgement, the reason."""

    def failure(self, side: Side | None = None) -> Check | None:
        failed = (check for judgement in self.judgements for check in judgement.failed)
        return next((check for check in failed if side in (None, check.side)), None)


class PreparedCell:
    """One cell of one scenario, ready to run."""

    def __init__(self, pool: WorkerPool, ledger: Ledger, scenario: Scenario, cell: Cell) -> None:
        self.pool = pool
        self.ledger = ledger
        self.scenario = scenario
        self.cell = cell
        self.predictions = ledger.predictions_for(cell, pool.version_of)
        self.is_diagnosing = False
        """Whether a failure is worth more requests, to find its cause."""

    def fit_for(self, suspect: Case) -> Callable[[Case], Case]:
        """Makes a valid case of any that shrinking this one gives."""
        return self.scenario.cases(self.cell).fit

    def is_blind(self, cases: Sequence[Case]) -> bool:
        return is_blind(cases)

    def describe(self, case: Case) -> str:
        return repr(case)

    def run(
        self,
        cases: Sequence[Case],
        recent_writes: RecentWrites | None = None,
        writer_only: bool = False,
    ) -> JudgedBatch:
        trial = Trial(self.pool, self.cell, len(cases), recent_writes, writer_only)
        try:
            with contextlib.suppress(StopBeforeReader), self._memory_contained(writer_only):
                self.scenario.body(trial, list(cases))
        except TensorFlowError as error:
            trial.record_anomaly(error.anomaly)
        except MalformedError as error:
            trial.record_anomaly(Anomaly("malformed", str(error)))
        if not trial.anomalies and not writer_only:
            self._require_evidence(trial)
        judgements = [
            judge(case, [*checks, *trial.anomalies], self.predictions)
            for case, checks in zip(cases, trial.checks, strict=True)
        ]
        return JudgedBatch(cases, judgements, trial.anomalies, trial.requests)

    @contextlib.contextmanager
    def _memory_contained(self, writer_only: bool) -> Iterator[None]:
        """A known corruption must have one outcome here, and none in a later cell."""
        sides = {p.side for p in self.predictions if p.corrupts_memory}
        endpoints = {self.cell.endpoint(s) for s in sides if s is Side.WRITER or not writer_only}
        try:
            for endpoint in endpoints:
                if KeepFreedMemory.operation in self.pool.connection(endpoint).hello.operations:
                    Client(self.pool, endpoint).ask(KeepFreedMemory())
            yield
        finally:
            for endpoint in endpoints:
                self.pool.stop(endpoint)

    def _require_evidence(self, trial: Trial) -> None:
        asked = {self.cell.endpoint(side) for side, _ in trial.requests}
        if idle := {self.cell.writer, self.cell.reader} - asked:
            raise CouldNotRunError(f"{self.scenario.name} asked nothing of {', '.join(idle)}")
        if not all(trial.checks):
            raise CouldNotRunError(f"{self.scenario.name} recorded nothing to judge")
