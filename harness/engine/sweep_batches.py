"""Makes some calls of one op on amd64 and on s390x, and judges each."""

from collections.abc import Callable, Collection, Sequence

from harness.engine.batches import JudgedBatch, PreparedCell
from harness.engine.client import Client, RecentWrites, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.engine.scenario import Scenario
from harness.engine.sweeps import Sweep
from harness.engine.trial import REFUSED, Trial
from harness.environments.programs import EVER_BUILT
from harness.errors import CouldNotRunError, UnsupportedError
from harness.judging.call_distortions import Answer, CallDistortion, suspected
from harness.judging.closeness import is_same_result
from harness.judging.distortions import is_unwritten, unswapped
from harness.judging.judge import Judgement, judge
from harness.judging.ledger import Ledger
from harness.judging.observations import Anomaly, Check, Value, anomaly_check
from harness.values.calls import Call
from harness.values.cases import Case, tensors_in
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

Ask = Callable[[Sequence[Call]], list[Answer]]
_OTHER_VERSION = "The wheel answers some calls otherwise, so they were held to the stock tree."
_VERSION_UNKNOWN = (
    "The wheel is another version than the tree. With controls turned off, it is unknown whether "
    "that or the CPU makes the difference."
)
_WHEEL_REFUSES = "The wheel refuses the call"
_TREE_REFUSES = "The tree refuses the call on amd64 too"
_ALL_ZERO = "Every output is zero or empty, which would show no fault"


def prepare(pool: WorkerPool, ledger: Ledger, scenario: Scenario, cell: Cell) -> PreparedCell:
    kind = PreparedSweep if isinstance(scenario, Sweep) else PreparedCell
    return kind(pool, ledger, scenario, cell)


class PreparedSweep(PreparedCell):
    scenario: Sweep

    def run(
        self,
        cases: Sequence[Case],
        recent_writes: RecentWrites | None = None,
        writer_only: bool = False,
    ) -> JudgedBatch:
        calls = [Call.of(case) for case in cases]
        self._require_kernel(self.pool, self.cell.reader, calls)
        trial = Trial(self.pool, self.cell, 0)
        wheel = self._asking(trial.writer, trial.writer)
        answers = dict(zip(cases, wheel(calls), strict=True))
        refusals = [each for each in answers.values() if isinstance(each, Anomaly)]
        notes = [f"The wheel refuses a call: {each.text}" for each in refusals]
        set_aside = [_WHEEL_REFUSES for _ in refusals]
        right = {case: a for case, a in answers.items() if not isinstance(a, Anomaly)}
        with self._memory_contained(writer_only=False):
            seen = self._asking(trial.writer, trial.reader)([*map(Call.of, right)])
        observed = dict(zip(right, seen, strict=True))
        judged = {c: self._judge(c, right[c], observed[c], wheel, trial) for c in right}
        differing = [case for case in judged if judged[case].failed]
        if differing and not self.pool.settings.may_use_controls:
            notes.append(_VERSION_UNKNOWN)
        elif differing and (control := self._stock_control(trial.writer, calls)):
            for case, answer in zip(differing, control([*map(Call.of, differing)]), strict=True):
                if isinstance(answer, Anomaly) and all(map(_is_refusal, (answer, observed[case]))):
                    notes.append(f"On amd64 too, our build refuses a call: {answer.text}")
                    set_aside.append(_TREE_REFUSES)
                    del judged[case]
                elif not _is_no_answer(answer):
                    judged[case] = self._judge(case, answer, observed[case], control, trial)
                    notes += [] if judged[case].failed else [_OTHER_VERSION]
        blind = [case for case, each in judged.items() if _shows_nothing(each, observed[case])]
        kept = [each for case, each in judged.items() if case not in blind]
        set_aside += (_ALL_ZERO for _ in blind)
        return JudgedBatch(cases, kept, (), trial.requests, notes, set_aside)

    def fit_for(self, suspect: Case) -> Callable[[Case], Case]:
        """Nothing says which smaller calls are valid, so only free inputs are made simpler."""
        call = Call.of(suspect)

        def may_replace(at: int, new: Tensor) -> bool:
            old = call.inputs[at]
            keeps_domain = old.dtype.kind != "float" or set(new.elements) <= set(old.elements)
            keeps_shape = new.shape == old.shape or len(call.inputs) == 1
            return new == old or (at in call.free and keeps_domain and keeps_shape)

        return lambda case: (
            case if all(may_replace(*each) for each in enumerate(Call.of(case).inputs)) else suspect
        )

    def is_blind(self, cases: Sequence[Case]) -> bool:
        tensors = [
            tensor for tensor in tensors_in(tuple(cases)) if tensor.dtype.swappable and tensor.size
        ]
        return bool(tensors) and all(unswapped(tensor) == tensor for tensor in tensors)

    def describe(self, case: Case) -> str:
        return str(Call.of(case))

    def _stock_control(self, wheel: Client, calls: Sequence[Call]) -> Ask | None:
        """Never the user's own code, or a kernel that is wrong on every CPU would excuse itself."""
        stock, endpoint = self.pool.stock(), self.cell.reader.control
        try:
            self._require_kernel(stock, endpoint, calls)
        except UnsupportedError:
            return None
        return self._asking(wheel, Client(stock, endpoint))

    def _require_kernel(self, pool: WorkerPool, endpoint: Endpoint, calls: Sequence[Call]) -> None:
        op, subject = str(self.cell.op), pool.subjects[endpoint.subject]
        named = {dtype for call in calls for dtype in call.dtypes}
        dtypes = named.intersection(subject.costly_dtypes(op)).union(EVER_BUILT)
        if reason := pool.require(endpoint, {op: dtypes}).get(op):
            # These build in every tree that we know, so one that does not is news.
            if op in self.scenario.quick and not subject.ops_lacking([op]):
                raise CouldNotRunError(f"{op} cannot be built for {endpoint}: {reason}")
            raise UnsupportedError(f"Not swept: {reason}")

    def _asking(self, wheel: Client, client: Client) -> Ask:
        def ask(calls: Sequence[Call]) -> list[Answer]:
            try:
                return [*self.scenario.body(wheel, client, calls)] if calls else []
            except TensorFlowError as error:
                if len(calls) == 1:
                    return [error.anomaly]
                halves = ask(calls[: len(calls) // 2]) + ask(calls[len(calls) // 2 :])
                is_found = any(isinstance(answer, Anomaly) for answer in halves)
                return halves if is_found else [error.anomaly] * len(calls)

        return ask

    def _judge(self, case: Case, right: Answer, seen: Answer, ask: Ask, trial: Trial) -> Judgement:
        call = Call.of(case)
        predictions = [each for each in self.predictions if each.applies_to_call(str(call))]

        def judged(distortions: Collection[CallDistortion]) -> Judgement:
            wrong = {str(each): each.answer(call, lambda c: ask([c])[0]) for each in distortions}
            return judge(case, [*_checks(call, right, seen, wrong), *trial.anomalies], predictions)

        predicted = {p.call_distortion for p in predictions if p.call_distortion}
        judgement = judged(predicted)
        if judgement.failed and not isinstance(seen, Anomaly) and self.is_diagnosing:
            judgement = judged({*predicted, *suspected(call)})
        return judgement


def _shows_nothing(judgement: Judgement, seen: Answer) -> bool:
    """Zeros are the same in any byte order, and are what many a misread index gives."""
    if isinstance(seen, Anomaly) or judgement.failed or judgement.seen or judgement.missed:
        return False
    return not any(any(each.data) or any(each.strings) for each in seen.values())


def _is_refusal(answer: Answer) -> bool:
    return isinstance(answer, Anomaly) and answer.kind == "refusal"


def _is_no_answer(answer: Answer) -> bool:
    """Nothing can be held to a crash, or to an output that was never written."""
    if isinstance(answer, Anomaly):
        return not _is_refusal(answer)
    return any(map(is_unwritten, answer.values()))


def _checks(call: Call, right: Answer, seen: Answer, wrong: dict[str, Answer]) -> list[Check]:
    if isinstance(seen, Anomaly):
        return [anomaly_check(Side.READER, seen)]
    if isinstance(right, Anomaly):
        return [Check(Side.READER, "answer", REFUSED, "values")]

    def as_seen(answer: Answer, name: str) -> Value:
        """What is within the tolerance of the observed value is taken for it."""
        if isinstance(answer, Anomaly):
            return REFUSED
        return seen[name] if is_same_result(answer[name], seen[name], call.inputs) else answer[name]

    return [
        Check(
            Side.READER, n, as_seen(right, n), seen[n], {k: as_seen(a, n) for k, a in wrong.items()}
        )
        for n in right
    ]
