"""Finds the first node at which two runs of a signature part."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from harness.engine.client import TensorFlowError
from harness.judging.closeness import TOLERANCES, Closeness, compare, subnormals
from harness.models.reading.staged import StagedModel
from harness.models.verifying.rounding import SUMS, slack_of
from harness.models.verifying.signature_runs import Fetch, Tensors
from harness.models.verifying.tracing import Place, Tap
from harness.values.tensor import Tensor


def first_difference(
    taps: Sequence[Tap],
    fetch: Fetch,
    inputs: Tensors,
    wheel: StagedModel,
    reference: StagedModel,
    target: StagedModel,
    tolerance: float | None,
) -> tuple[Place | None, bool]:
    """With whether the difference there is that amd64 flushes subnormal numbers.

    `reference` is the wheel too, or else the control.
    """
    has_subnormals, has_sums = any(map(_has_subnormals, inputs.values())), False
    # A target that fails half-way can still give the nodes before the failure.
    agreed, end, failed, failure = 0, len(taps), len(taps), None
    while agreed < end:
        some = taps[agreed:end]
        try:
            seen, right = fetch(target, some, None), [*fetch(reference, some, None)]
        except TensorFlowError as error:
            failed, failure = end, error.anomaly.text if error.client is target.client else None
        else:
            noisy = functools.partial(fetch, wheel, some)
            slack = functools.cache(functools.partial(slack_of, right, noisy, tolerance))
            for at, (tap, wanted, value) in enumerate(zip(some, right, seen, strict=True)):
                has_sums |= bool(SUMS.fullmatch(tap.place.op))
                found = compare(wanted, value, tolerance)
                if found.difference and found.tolerance and has_sums:
                    found = compare(wanted, value, tolerance, slack()[at])
                # A value with its bytes reversed is often subnormal, so amd64's must agree.
                has_subnormals |= _has_subnormals(value, beside=wanted)
                if found.difference:
                    return tap.place, has_subnormals and _comes_of_zeros(wanted, found)
            agreed = end
        end = (agreed + failed) // 2
    return _failing(taps[agreed:], failure), False


def _has_subnormals(tensor: Tensor, beside: Tensor | None = None) -> bool:
    """If `beside` is given, only where that has a zero or the same number."""
    other = beside or tensor
    is_alike = (other.dtype, other.shape) == (tensor.dtype, tensor.shape)
    if tensor.dtype.fraction_bits not in TOLERANCES or not is_alike:
        return False
    is_zero_or_same = (other.magnitudes == 0) | (other.words == tensor.words)
    return bool(np.any(subnormals(tensor) & is_zero_or_same))


def _comes_of_zeros(on_amd64: Tensor, found: Closeness) -> bool:
    """Where they differ, amd64 has a zero, or what dividing by one gives."""
    if found.differing is None or on_amd64.dtype.kind != "float":
        return on_amd64.dtype.kind == "bool"
    magnitudes = on_amd64.magnitudes[found.differing]
    return bool(np.all((magnitudes == 0) | (magnitudes >= on_amd64.dtype.exponent_mask)))


def _failing(taps: Sequence[Tap], failure: str | None) -> Place | None:
    """The first of these cannot be had. A function runs whole, so in one only the message tells."""
    if failure is None:
        return None
    named = re.findall(r"\{\{node (\S+)\}\}", failure)
    places = [tap.place for tap in taps]
    found = (p for p in places if any(f"/{name}".endswith(f"/{p.name}") for name in named))
    return next(found, places[0] if places[0].where == places[-1].where else None)
