"""Says what differed and what probably caused it."""

from dataclasses import dataclass

import numpy as np

from harness.judging.distortions import (
    equal_values_merged,
    halves_exchanged,
    nan_quieted,
    reversed_in_groups,
    unlisted_zeroed,
    unswapped,
    zeroed,
)
from harness.judging.observations import Anomaly, Check, Value
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor

_ROWS_SHOWN = 6
_TEXT_SHOWN = 2000
_ANOMALY_CAUSES = {
    "refusal": "TensorFlow refused a valid input",
    "crash": "TensorFlow crashed",
    "overrun": "heap overrun: more was swapped than the buffer holds",
    "malformed": "what TensorFlow produced is malformed",
    "stored_as": "TensorFlow chose another encoding",
}
NOT_SWAPPED = "not swapped, or swapped twice"


@dataclass(frozen=True)
class Row:
    """One element that differs."""

    index: int
    expected_hex: str
    observed_hex: str
    expected_value: str
    observed_value: str


@dataclass(frozen=True)
class Difference:
    what: str
    cause: str
    expected: str
    observed: str
    elements_differing: int = 0
    rows: tuple[Row, ...] = ()


def diagnose(check: Check) -> Difference:
    expected, observed = check.expected, check.observed
    texts = _text(expected), _text(observed)
    if isinstance(observed, Anomaly):
        return Difference(check.what, _ANOMALY_CAUSES[observed.kind], *texts)
    if not isinstance(expected, Tensor) or not isinstance(observed, Tensor):
        return Difference(check.what, "a different answer", *texts)
    as_if = min(
        (name for name, value in check.if_distorted.items() if value == observed), default=""
    )
    as_if = NOT_SWAPPED if as_if == "unswapped" else as_if and f"what amd64 gives with {as_if}"
    if (expected.dtype, expected.shape) != (observed.dtype, observed.shape):
        return Difference(check.what, as_if or "wrong dtype or shape", *texts)
    differing = np.flatnonzero(_differs(expected, observed)).tolist()
    rows = tuple(
        Row(
            at,
            expected.hex_at(at),
            observed.hex_at(at),
            expected.value_at(at),
            observed.value_at(at),
        )
        for at in differing[:_ROWS_SHOWN]
    )
    cause = as_if or likely_cause(expected, observed)
    return Difference(check.what, cause, *texts, len(differing), rows)


def likely_cause(expected: Tensor, observed: Tensor) -> str:
    """For two tensors of one dtype and shape."""
    if expected.dtype is STRING:
        return "different strings"
    guesses = {
        NOT_SWAPPED: unswapped(expected),
        "halves exchanged: real and imaginary parts changed places": halves_exchanged(expected),
        "NaN quieted": nan_quieted(expected),
        "all zeros": zeroed(expected),
        "zeros or NaNs with different bits were taken for equal": equal_values_merged(expected),
        "zeros where the last listed value should repeat": unlisted_zeroed(expected),
    }
    for width in 2, 4, 8, 16:
        cause = f"wrong width: swapped {width} bytes at a time"
        if width != expected.dtype.width:
            # A reader swaps the file's order; a writer swaps the order in its memory.
            guesses[cause] = unswapped(reversed_in_groups(expected, width))
            guesses[f"{cause} "] = reversed_in_groups(unswapped(expected), width)
    for cause, guess in guesses.items():
        if guess == observed:
            return cause.strip()
    wrong = _differs(expected, observed)
    if not (wrong & _differs(unswapped(expected), observed)).any():
        return "not swapped, in some elements only"
    if expected.dtype.parts > 1 and expected.dtype.swappable:
        as_expected = (observed.words == expected.words) | (
            observed.words == unswapped(expected).words
        )
        if as_expected.all():
            return "not swapped, in some parts only"
    if set(observed.elements) <= set(expected.elements):
        return "wrong offset: right values in the wrong places"
    return "different bits, in no known pattern"


def _differs(first: Tensor, second: Tensor) -> "np.typing.NDArray[np.bool_]":
    if first.dtype is STRING:
        return np.array([a != b for a, b in zip(first.strings, second.strings, strict=True)], bool)
    return np.asarray((first.words != second.words).reshape(-1, first.dtype.parts).any(axis=1))


def _text(value: Value | Anomaly) -> str:
    """A long one keeps both ends, since a crash gives its reason last."""
    text = f"{value.kind}: {value.text}" if isinstance(value, Anomaly) else str(value)
    half = _TEXT_SHOWN // 2
    return text if len(text) <= _TEXT_SHOWN else f"{text[:half]} ... {text[-half:]}"
