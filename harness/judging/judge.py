"""Holds one case's checks against the right answer and against the ledger's predictions."""

import fnmatch
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harness.judging.distortions import DISTORTIONS
from harness.judging.observations import Anomaly, Check, Value
from harness.judging.predictions import Prediction
from harness.values.cases import Case
from harness.values.tensor import Tensor


@dataclass(frozen=True)
class Judgement:
    case: Case
    failed: tuple[Check, ...]
    """Checks that gave neither the right answer nor the predicted wrong one."""
    seen: Mapping[str, Check]
    """Known faults that showed exactly as predicted, each with the first check that shows it."""
    missed: frozenset[str]
    """Known faults that should have shown in this case and did not."""
    limit: str | None
    """The limit that stopped this case before it could be judged."""
    limit_check: Check | None
    limits_passed: frozenset[str]
    """Limits that should have stopped it, and did not."""
    has_values: bool
    """False if it ended in a refusal or a crash, so that there was no result to judge."""


def judge(case: Case, checks: Sequence[Check], predictions: Sequence[Prediction]) -> Judgement:
    """`predictions` are those that apply to this case."""
    failed, limit, limit_check = [], None, None
    seen: dict[str, Check] = {}
    missed: set[str] = set()
    limits_passed: set[str] = set()
    for check in checks:
        own = [prediction for prediction in predictions if prediction.side is check.side]
        if isinstance(check.observed, Anomaly):
            excuse = next((p for p in own if p.explains(check.observed)), None)
            if excuse is None:
                failed.append(check)
            elif excuse.is_limit:
                limit, limit_check = excuse.finding, check
            else:
                seen[excuse.finding] = check
            continue
        expected_to_show = [p for p in own if _changes(p, check)]
        shown = _those_that_explain(check, expected_to_show)
        if shown is None:
            failed.append(check)
            continue
        seen = {prediction.finding: check for prediction in shown} | seen
        missed.update(p.finding for p in expected_to_show if p not in shown)
        for prediction in (p for p in own if p.anomaly_kind and _about(p, check)):
            (limits_passed if prediction.is_limit else missed).add(prediction.finding)
    anomalous = {name for name, check in seen.items() if isinstance(check.observed, Anomaly)}
    # An overrun is reported beside the values.
    was_stopped = any(
        isinstance(check.observed, Anomaly) and check.observed.kind != "overrun" for check in checks
    )
    return Judgement(
        case,
        tuple(failed),
        seen,
        frozenset(missed - anomalous),
        limit,
        limit_check,
        frozenset(limits_passed),
        not was_stopped,
    )


def _about(prediction: Prediction, check: Check) -> bool:
    return fnmatch.fnmatchcase(check.what, prediction.what)


def _changes(prediction: Prediction, check: Check) -> bool:
    if prediction.distortion is None or not _about(prediction, check):
        return False
    return _predicted(check, [prediction]) != check.expected


def _predicted(check: Check, predictions: Sequence[Prediction]) -> Value:
    value = check.expected
    for name in (prediction.distortion for prediction in predictions if prediction.distortion):
        if name in check.if_distorted:
            value = check.if_distorted[name]
        elif isinstance(value, Tensor) and name in DISTORTIONS:
            value = DISTORTIONS[name](value)
    return value


def _those_that_explain(
    check: Check, predictions: Sequence[Prediction]
) -> Sequence[Prediction] | None:
    """The most faults that together give the observed bits: none, if those are right."""
    for count in range(len(predictions), -1, -1):
        for chosen in itertools.combinations(predictions, count):
            if _predicted(check, chosen) == check.observed:
                return chosen
    return None
