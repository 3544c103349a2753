"""Runs a scenario on some cases, and judges what it recorded of each."""

import contextlib
from collections.abc import Iterator, Sequence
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
from harness.judging.predictions import Prediction
from harness.protocol.frames import Message
from harness.protocol.messages import KeepFreedMemory
from harness.values.cases import Case
from harness.values.cells import Cell, Side


@dataclass(frozen=True)
class JudgedBatch:
    judgements: Sequence[Judgement]
    anomalies: Sequence[Check]
    """Trouble with a request that all the cases shared. Each case's judgement includes it."""
    requests: Sequence[tuple[Side, Message]]
    notes: Sequence[str]
    set_aside: Sequence[str]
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

    def predictions_for(self, case: Case) -> list[Prediction]:
        own = (prediction for prediction in self.predictions if prediction.applies_to(case))
        return [p for p in own if not p.call or p.applies_to_call(self.scenario.describe(case))]

    def judge(self, case: Case, checks: Sequence[Check]) -> Judgement:
        return judge(case, checks, self.predictions_for(case))

    def on_controls(self) -> "PreparedCell":
        return PreparedCell(self.pool, self.ledger, self.scenario, self.cell.on_controls())

    def run(
        self,
        cases: Sequence[Case],
        recent_writes: RecentWrites | None = None,
        writer_only: bool = False,
    ) -> JudgedBatch:
        self.scenario.build_for(self, cases)
        trial = Trial(self.pool, self.cell, len(cases), recent_writes, writer_only)
        try:
            with contextlib.suppress(StopBeforeReader), self._memory_contained(writer_only):
                self.scenario.run(trial, list(cases), self)
        except TensorFlowError as error:
            trial.record_anomaly(error.anomaly)
        except MalformedError as error:
            trial.record_anomaly(Anomaly("malformed", str(error)))
        kept = [at for at in range(len(cases)) if at not in trial.set_aside]
        if kept and not trial.anomalies and not writer_only:
            self._require_evidence(trial, kept)
        judgements = [self.judge(cases[at], [*trial.checks[at], *trial.anomalies]) for at in kept]
        set_aside = [*trial.set_aside.values()]
        return JudgedBatch(judgements, trial.anomalies, trial.requests, trial.notes, set_aside)

    @contextlib.contextmanager
    def _memory_contained(self, writer_only: bool) -> Iterator[None]:
        """A known corruption must have one outcome here, and none in a later cell."""
        sides = {p.side for p in self.predictions if p.corrupts}
        endpoints = {self.cell.endpoint(s) for s in sides if s is Side.WRITER or not writer_only}
        try:
            for endpoint in endpoints:
                if KeepFreedMemory.operation in self.pool.connection(endpoint).hello.operations:
                    Client(self.pool, endpoint).ask(KeepFreedMemory())
            yield
        finally:
            for endpoint in endpoints:
                self.pool.stop(endpoint)

    def _require_evidence(self, trial: Trial, kept: Sequence[int]) -> None:
        asked = {self.cell.endpoint(side) for side, _ in trial.requests}
        if idle := {self.cell.writer, self.cell.reader} - asked:
            raise CouldNotRunError(f"{self.scenario.name} asked nothing of {', '.join(idle)}")
        if not all(trial.checks[at] for at in kept):
            raise CouldNotRunError(f"{self.scenario.name} recorded no check")
