"""Finds, among all that a scenario asked of the workers, the request that goes wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.engine.client import Client, TensorFlowError
from harness.engine.trial import REFUSED
from harness.errors import StandInReachedError
from harness.explaining.occurrences import Occurrence
from harness.judging.observations import Anomaly
from harness.protocol.frames import Message
from harness.protocol.wire import from_wire
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.cells import Side
from harness.values.tensor import Tensor

NO_ERROR = "no error"
# Their answers are tensors. Any other request is held to the case itself.
_ANSWERING = (
    *("load_saved_model", "load_graph", "load_v2_bundle", "read_meta_graph", "read_records"),
    *("run_graph", "run_tflite"),
)


@dataclass(frozen=True)
class Step:
    requests: Sequence[Message]
    """One; or one that saves a checkpoint, and one that restores it."""
    output: int
    expected: Tensor | str
    """The right value of that output of the last request, or `REFUSED`, or `NO_ERROR`."""

    @property
    def operation(self) -> str:
        return str(self.requests[-1]["operation"])


def faulty_step(occurrence: Occurrence) -> Step | None:
    """One whose wrong answer a program can see for itself, as a tensor or an error."""
    check, requests = occurrence.check, occurrence.requests(occurrence.check.side)
    is_run_plainly = not any(r.get("later_feeds") or r.get("options") for r in requests)
    if not requests or check.is_of_second_interpreter or not is_run_plainly:
        return None
    if requests[0]["operation"] == "write_records" and isinstance(check.expected, Tensor):
        return Step(requests[:1], 0, check.expected)
    if not any(request["operation"] in _ANSWERING for request in requests):
        return step_of_case(occurrence, requests[-1])
    candidates = [[request] for request in requests if request["operation"] in _ANSWERING]
    # A checkpoint is in its writer's own order, so only restoring it shows whether it is right.
    first, last = occurrence.all_requests[0][1], occurrence.all_requests[-1][1]
    if check.side is Side.WRITER and first.get("targets") and last.get("fetches"):
        candidates.append([first, last])
    return _wrongly_answered(occurrence, candidates)


def step_of_case(occurrence: Occurrence, request: Message) -> Step | None:
    match occurrence.cases:
        case [Tensor() as tensor]:
            return Step([request], 0, tensor)
    return None


def is_the_same_on(endpoint: str, occurrence: Occurrence, step: Step) -> bool:
    """Whether another loader gets the very same wrong value."""
    try:
        answer = _answer(occurrence, endpoint, step.requests)
    except StandInReachedError:
        return False  # Python loads this model in native code, which `py` lacks.
    return isinstance(answer, list) and occurrence.check.observed in answer


def _wrongly_answered(
    occurrence: Occurrence, candidates: Sequence[Sequence[Message]]
) -> Step | None:
    check = occurrence.check
    answers = [_answer(occurrence, occurrence.endpoint, requests) for requests in candidates]
    for requests, answer in zip(candidates, answers, strict=True):
        if isinstance(answer, list) and check.observed in answer:
            assert isinstance(check.observed, Tensor)
            return Step(requests, answer.index(check.observed), check.expected)
    if check.expected == REFUSED and isinstance(answers[-1], list):
        return Step(candidates[-1], 0, REFUSED)
    # What was judged was worked out from an answer, so the right answer is amd64's.
    for requests, answer in zip(candidates, answers, strict=True):
        if requests[-1]["operation"] == "load_v2_bundle":  # Which Python has no counterpart of.
            return step_of_case(occurrence, requests[-1])
        right = _answer(occurrence, REFERENCE_ENDPOINT, requests)
        if isinstance(right, Anomaly):
            if isinstance(answer, Anomaly) and isinstance(check.observed, Anomaly):
                refusing_is_right = answer.kind != "refusal" and right.kind == "refusal"
                return Step(requests, 0, REFUSED if refusing_is_right else NO_ERROR)
        elif isinstance(answer, Anomaly):
            return Step(requests, 0, right[0] if right else NO_ERROR)
        elif wrong := [at for at, value in enumerate(right) if [value] != answer[at : at + 1]]:
            return Step(requests, wrong[0], right[wrong[0]])
    return None


def _answer(
    occurrence: Occurrence, endpoint: str, requests: Sequence[Message]
) -> list[Tensor] | Anomaly:
    reply: Message = {}
    try:
        for request in requests:
            arguments = dict(request)
            if reply:
                arguments["files"] = {**reply["files"], "graph.pb": request["files"]["graph.pb"]}
            reply = Client(occurrence.prepared.pool, endpoint).send(arguments)
    except TensorFlowError as error:
        return error.anomaly
    finally:
        if any(each.corrupts for each in occurrence.prepared.predictions):
            occurrence.prepared.pool.stop(endpoint)
    if "records" in reply:
        return [Tensor.of_strings(reply["records"])]
    return [from_wire(value) for value in reply["tensors"]]
