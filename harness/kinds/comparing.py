"""Makes some calls on amd64 and on s390x, and records a check for each output."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from harness.engine.batches import PreparedCell
from harness.engine.client import TensorFlowError
from harness.engine.trial import REFUSED, Trial
from harness.judging.call_distortions import CallDistortion, suspected
from harness.judging.computations import Answer, Basis, Outputs, Reference, hold_to_amd64
from harness.judging.judge import Judgement
from harness.judging.observations import Anomaly, Check, Value, anomaly_check
from harness.values.calls import Call
from harness.values.cases import Case
from harness.values.cells import Side

Make = Callable[[Sequence[Call]], Sequence[Outputs]]
_OTHER_VERSION = "The wheel answers some calls otherwise, so they were held to the stock tree."
_VERSION_UNKNOWN = (
    "The wheel is another version than the tree. With controls turned off, it is unknown whether "
    "that or the CPU makes the difference."
)
_WHEEL_REFUSES = "The wheel refuses the call"
_TREE_REFUSES = "The tree refuses the call on amd64 too"
_RANDOM = "Two runs of the call on amd64 differ"


class _CallOnAmd64(Reference):
    def __init__(self, call: Call, outputs: Outputs, ask: Callable[[Call], Answer]) -> None:
        super().__init__(outputs, lambda: ask(call), op_inputs=call.inputs)
        self.ask = ask


@dataclass(frozen=True)
class CallComparison:
    trial: Trial
    prepared: PreparedCell
    on_wheel: Make
    on_wheel_again: Make
    """Not through the trial's writer, which would give a repeated request its first reply."""
    on_cell: Make
    control: Callable[[], Make | None]
    why_blind: Callable[[Call, Outputs], str | None]

    def record(self, cases: Sequence[Case]) -> None:
        calls, accepted = [*map(Call.of, cases)], {}
        for at, right in enumerate(self._answers(self.on_wheel, calls)):
            if isinstance(right, Anomaly):
                self.trial.notes.append(f"The wheel refuses a call: {right.text}")
                self.trial.set_aside[at] = _WHEEL_REFUSES
            else:
                accepted[at] = right
        answers = self._answers(self.on_cell, [calls[at] for at in accepted])
        for (at, right), seen in zip(accepted.items(), answers, strict=True):
            self._record_one(at, cases[at], right, seen)

    def _record_one(self, at: int, case: Case, right: Outputs, seen: Answer) -> None:
        trial, pool, call = self.trial, self.prepared.pool, Call.of(case)

        def assess(reference: _CallOnAmd64) -> Judgement:
            predicted = {p.call_distortion for p in self.prepared.predictions_for(case)}
            trial.checks[at] = _checks(call, reference, seen, predicted)
            judgement = self.prepared.judge(case, trial.checks[at])
            if judgement.failed and self.prepared.is_diagnosing:
                trial.checks[at] = _checks(call, reference, seen, {*predicted, *suspected(call)})
            differing = [] if isinstance(seen, Anomaly) else [c.what for c in judgement.failed]
            if differing and all(map(reference.is_random, differing)):
                trial.set_aside[at] = _RANDOM
            return judgement

        def is_unexplained(judgement: Judgement) -> bool:
            return bool(judgement.failed) and at not in trial.set_aside

        def control() -> _CallOnAmd64 | None:
            if not pool.settings.may_use_controls:
                trial.notes.append(_VERSION_UNKNOWN)
            elif make := self.control():
                answer = self._asking(make)(call)
                if not isinstance(answer, Anomaly):
                    return _CallOnAmd64(call, answer, self._asking(make))
                if isinstance(seen, Anomaly) and answer.kind == seen.kind == "refusal":
                    trial.notes.append(f"On amd64 too, our build refuses a call: {answer.text}")
                    trial.set_aside[at] = _TREE_REFUSES
            return None

        wheel = _CallOnAmd64(call, right, self._asking(self.on_wheel_again))
        judgement, basis = hold_to_amd64(assess, is_unexplained, wheel, control)
        if basis is Basis.CONTROL and not judgement.failed:
            trial.notes.append(_OTHER_VERSION)
        is_plain = not (judgement.failed or judgement.seen or judgement.missed)
        if is_plain and not isinstance(seen, Anomaly) and (why := self.why_blind(call, seen)):
            trial.set_aside[at] = why

    def _asking(self, make: Make) -> Callable[[Call], Answer]:
        return lambda call: self._answers(make, [call])[0]

    def _answers(self, make: Make, calls: Sequence[Call]) -> list[Answer]:
        """If the request fails, its halves are asked apart until the calls at fault are found."""
        try:
            return [*make(calls)] if calls else []
        except TensorFlowError as error:
            if len(calls) == 1:
                return [error.anomaly]
            half = len(calls) // 2
            apart = self._answers(make, calls[:half]) + self._answers(make, calls[half:])
            is_found = any(isinstance(answer, Anomaly) for answer in apart)
            is_ours = not is_found and error.anomaly.kind == "refusal" and self._clash(calls)
            return apart if is_found or is_ours else [error.anomaly] * len(calls)

    def _clash(self, calls: Sequence[Call]) -> bool:
        """Whether no CPU takes them in one graph, as with two of `LoopCond`."""
        if self.prepared.pool.settings.may_use_controls and (make := self.control()):
            try:
                make(calls)
            except TensorFlowError as error:
                return error.anomaly.kind == "refusal"
        return False


def _checks(
    call: Call,
    reference: _CallOnAmd64,
    seen: Answer,
    distortions: Collection[CallDistortion | None],
) -> list[Check]:
    if isinstance(seen, Anomaly):
        return [anomaly_check(Side.READER, seen)]
    wrong = {str(each): each.answer(call, reference.ask) for each in distortions if each}

    def as_seen(answer: Answer, name: str) -> Value:
        """What is within the tolerance of the observed value is taken for it."""
        if isinstance(answer, Anomaly):
            return REFUSED
        is_other = answer[name] != seen[name]
        differs = is_other and reference.compare(answer[name], seen[name]).difference
        return answer[name] if differs else seen[name]

    return [
        Check(
            Side.READER,
            name,
            as_seen(reference.outputs, name),
            seen[name],
            {distortion: as_seen(answer, name) for distortion, answer in wrong.items()},
        )
        for name in reference.outputs
    ]
