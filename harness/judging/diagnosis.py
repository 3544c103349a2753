"""Says what differed and what probably caused it."""

import re
from dataclasses import dataclass

import numpy as np

from harness.judging.closeness import differing_words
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
# Reports keep a cause's id, so that nights can compare failures whatever the wording. The first
# reports kept only these sentences: to reword one, keep the old one for `Cause.of_sentence`.
_SENTENCES = {
    "refusal": "TensorFlow refused a valid input",
    "crash": "TensorFlow crashed",
    "overrun": "heap overrun: more was swapped than the buffer holds",
    "malformed": "what TensorFlow produced is malformed",
    "stored_as": "TensorFlow chose another encoding",
    "assertion": "one of TensorFlow's own tests fails",
    "other_answer": "a different answer",
    "other_layout": "wrong dtype or shape",
    "other_strings": "different strings",
    "distorted_call": "what amd64 gives with {}",
    "unswapped": "not swapped, or swapped twice",
    "unswapped_elements": "not swapped, in some elements only",
    "unswapped_parts": "not swapped, in some parts only",
    "halves_exchanged": "halves exchanged: real and imaginary parts changed places",
    "nan_quieted": "NaN quieted",
    "zeroed": "all zeros",
    "equal_values_merged": "zeros or NaNs with different bits were taken for equal",
    "unlisted_zeroed": "zeros where the last listed value should repeat",
    "wrong_width": "wrong width: swapped {} bytes at a time",
    "wrong_offset": "wrong offset: right values in the wrong places",
    "other_bits": "different bits, in no known pattern",
}


@dataclass(frozen=True)
class Cause:
    kind: str
    detail: str = ""

    @classmethod
    def of_sentence(cls, sentence: str) -> "Cause":
        for kind, template in _SENTENCES.items():
            if found := re.fullmatch(template.format("(.*)"), sentence):
                return cls(kind, *found.groups())
        return cls(sentence)

    @property
    def id(self) -> str:
        return f"{self.kind} {self.detail}".strip()

    def __str__(self) -> str:
        return _SENTENCES[self.kind].format(self.detail)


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
    cause_id: str | None = None


def diagnose(check: Check) -> Difference:
    expected, observed = check.expected, check.observed

    def difference(cause: Cause, count: int = 0, rows: tuple[Row, ...] = ()) -> Difference:
        texts = _text(expected), _text(observed)
        return Difference(str(check.what), str(cause), *texts, count, rows, cause.id)

    if isinstance(observed, Anomaly):
        return difference(Cause(observed.kind))
    if not isinstance(expected, Tensor) or not isinstance(observed, Tensor):
        return difference(Cause("other_answer"))
    as_if = None
    if name := min((n for n, value in check.if_distorted.items() if value == observed), default=""):
        as_if = Cause(name) if name == "unswapped" else Cause("distorted_call", name)
    if (expected.dtype, expected.shape) != (observed.dtype, observed.shape):
        return difference(as_if or Cause("other_layout"))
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
    return difference(as_if or likely_cause(expected, observed), len(differing), rows)


def likely_cause(expected: Tensor, observed: Tensor) -> Cause:
    """For two tensors of one dtype and shape."""
    if expected.dtype is STRING:
        return Cause("other_strings")
    usual = unswapped, halves_exchanged, nan_quieted, zeroed, equal_values_merged, unlisted_zeroed
    for distortion in usual:
        if distortion(expected) == observed:
            return Cause(distortion.__name__)
    for width in (width for width in (2, 4, 8, 16) if width != expected.dtype.width):
        # A reader swaps the file's order; a writer swaps the order in its memory.
        by_reader = unswapped(reversed_in_groups(expected, width))
        if observed in (by_reader, reversed_in_groups(unswapped(expected), width)):
            return Cause("wrong_width", str(width))
    wrong = _differs(expected, observed)
    if not (wrong & _differs(unswapped(expected), observed)).any():
        return Cause("unswapped_elements")
    if expected.dtype.parts > 1 and expected.dtype.swappable:
        as_expected = (observed.words == expected.words) | (
            observed.words == unswapped(expected).words
        )
        if as_expected.all():
            return Cause("unswapped_parts")
    if set(observed.elements) <= set(expected.elements):
        return Cause("wrong_offset")
    return Cause("other_bits")


def _differs(first: Tensor, second: Tensor) -> "np.typing.NDArray[np.bool_]":
    return np.asarray(differing_words(first, second).reshape(-1, first.dtype.parts).any(axis=1))


def _text(value: Value | Anomaly) -> str:
    """A long one keeps both ends, since a crash gives its reason last."""
    text = f"{value.kind}: {value.text}" if isinstance(value, Anomaly) else str(value)
    half = _TEXT_SHOWN // 2
    return text if len(text) <= _TEXT_SHOWN else f"{text[:half]} ... {text[-half:]}"
