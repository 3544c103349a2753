"""Finds, among all that a scenario asked of the workers, the one request that goes wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.batches import PreparedCell
from harness.engine.client import Client, TensorFlowError
from harness.engine.trial import REFUSED
from harness.errors import BadInputError, CouldNotRunError
from harness.judging.observations import Anomaly, Check
from harness.protocol.wire import from_wire
from harness.reports.replays import Replay
from harness.subjects import SUBJECTS
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.wheel_subject import WheelSubject
from harness.values.cases import Case
from harness.values.cells import Side
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message
from harness.workers.python.stand_ins import StandInError

NO_ERROR = "no error"
_READING = ("load_saved_model", "load_graph", "read_meta_graph", "run_graph", "read_records")


@dataclass(frozen=True)
class Fault:
    prepared: PreparedCell
    cases: Sequence[Case]
    check: Check
    all_requests: Sequence[tuple[Side, Message]]

    @property
    def endpoint(self) -> Endpoint:
        return self.prepared.cell.endpoint(self.check.side)

    @property
    def requests(self) -> list[Message]:
        """Those made of the side that is to blame."""
        return [request for side, request in self.all_requests if side is self.check.side]


@dataclass(frozen=True)
class FaultyRequests:
    requests: Sequence[Message]
    """One; or one that saves a checkpoint, and one that restores it."""
    output: int
    expected: Tensor | str
    """The right value of that output of the last request, or `REFUSED`, or `NO_ERROR`."""


class NoScriptError(BadInputError):
    def __init__(self, fault: Fault) -> None:
        operations = ", ".join(dict.fromkeys(request["operation"] for request in fault.requests))
        if not _is_python(fault.endpoint):
            why = f"no Python API reaches this fault in TensorFlow's C++ ({operations})"
        else:
            why = f"no short program on TensorFlow's API shows this fault ({operations})"
        super().__init__(
            f"there is no standalone script for {fault.prepared.cell.id}: {why}. "
            "Attach the replay file instead."
        )


def fault_in(prepared: PreparedCell, replay: Replay) -> Fault:
    if not replay.cases:
        raise BadInputError(f"the replay of {prepared.cell.id} has no case to make a script of")
    judged = prepared.run(replay.decoded_cases())
    seen = {name: check for one in judged.judgements for name, check in one.seen.items()}
    check = judged.failure() or seen.get(replay.finding or "")
    if check is None:
        raise BadInputError(f"{prepared.cell.id} no longer fails, so a script has nothing to show")
    return Fault(prepared, judged.cases, check, judged.requests)


def faulty_requests(fault: Fault) -> FaultyRequests:
    """A step whose wrong answer the script can see for itself, as a tensor or an error."""
    check, candidates = fault.check, _candidates(fault)
    answers = [_answer(fault, fault.endpoint, requests) for requests in candidates]
    for requests, answer in zip(candidates, answers, strict=True):
        if isinstance(answer, list) and check.observed in answer:
            assert isinstance(check.observed, Tensor)
            return FaultyRequests(requests, answer.index(check.observed), check.expected)
    if check.expected == REFUSED and candidates and isinstance(answers[-1], list):
        return FaultyRequests(candidates[-1], 0, REFUSED)
    # What was judged was worked out from an answer, so the right answer is amd64's.
    for requests, answer in zip(candidates, answers, strict=True):
        right = _answer(fault, REFERENCE_ENDPOINT, requests)
        if isinstance(right, Anomaly):
            if isinstance(answer, Anomaly) and isinstance(check.observed, Anomaly):
                refusing_is_right = answer.kind != "refusal" and right.kind == "refusal"
                return FaultyRequests(requests, 0, REFUSED if refusing_is_right else NO_ERROR)
        elif isinstance(answer, Anomaly):
            return FaultyRequests(requests, 0, right[0] if right else NO_ERROR)
        elif wrong := [at for at, value in enumerate(right) if [value] != answer[at : at + 1]]:
            return FaultyRequests(requests, wrong[0], right[wrong[0]])
    raise NoScriptError(fault)


def _is_python(endpoint: Endpoint) -> bool:
    return issubclass(SUBJECTS[endpoint.subject], WheelSubject)


def _candidates(fault: Fault) -> list[list[Message]]:
    candidates = [[r] for r in fault.requests if r["operation"] in _READING]
    if not _is_python(fault.endpoint):
        candidates = [c for c in candidates if _is_within_pythons_reach(fault, c[0])]
    # A checkpoint is in its writer's own order, so only restoring it shows whether it is right.
    first, last = fault.all_requests[0][1], fault.all_requests[-1][1]
    if fault.check.side is Side.WRITER and first.get("targets") and last.get("fetches"):
        candidates.append([first, last])
    return candidates


def _is_within_pythons_reach(fault: Fault, request: Message) -> bool:
    """Python has a loader of its own. That will do only if it gets the very same wrong value."""
    if request["operation"] != "load_saved_model":
        return True
    beside = (e for e in fault.prepared.pool.endpoints() if e.is_big_endian and _is_python(e))
    python = Endpoint.of(next(beside).subject, fault.endpoint.architecture)
    try:
        answer = _answer(fault, python, [request])
    except CouldNotRunError as error:
        if StandInError.__name__ not in str(error):
            raise
        return False  # Python loads this model in native code, which `py` lacks.
    return isinstance(answer, list) and fault.check.observed in answer


def _answer(fault: Fault, endpoint: str, requests: Sequence[Message]) -> list[Tensor] | Anomaly:
    reply: Message = {}
    try:
        for request in requests:
            arguments = dict(request)
            if reply:
                arguments["files"] = {**reply["files"], "graph.pb": request["files"]["graph.pb"]}
            reply = Client(fault.prepared.pool, endpoint).send(arguments)
    except TensorFlowError as error:
        return error.anomaly
    if "records" in reply:
        return [Tensor.of_strings(reply["records"])]
    return [from_wire(value) for value in reply["tensors"]]
