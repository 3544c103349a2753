"""Whether two computed tensors agree. Floats may differ by rounding; nothing else may differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.judging.distortions import unswapped
from harness.values.tensor import Tensor

# By the bits in a fraction: bfloat16, float16, float32 and float64, and their complex forms.
TOLERANCES = {7: 3e-2, 10: 5e-3, 23: 1e-4, 52: 1e-9}


@dataclass(frozen=True)
class Closeness:
    difference: str | None
    tolerance: float = 0.0
    largest_error: float | None = None
    is_all_nan: bool = False


def compare(reference: Tensor, other: Tensor, tolerance: float | None = None) -> Closeness:
    """Each float must be within `tolerance * (|reference| + min(1, its tensor's largest))`."""
    dtype = reference.dtype
    if (dtype, reference.shape) != (other.dtype, other.shape):
        shown = [f"{tensor.dtype}{list(tensor.shape)}" for tensor in (reference, other)]
        return Closeness(f"it is {shown[1]}, not {shown[0]}")
    if dtype.fraction_bits not in TOLERANCES:
        if reference == other:
            return Closeness(None)
        pairs = enumerate(zip(reference.elements, other.elements, strict=True))
        return Closeness(_at(reference, other, next(at for at, (a, b) in pairs if a != b)))
    tolerance = TOLERANCES[dtype.fraction_bits] if tolerance is None else tolerance
    with np.errstate(all="ignore"):
        wanted, seen = _floats(reference), _floats(other)
        scale = min(1.0, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        close = np.isclose(seen, wanted, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
        errors = np.abs(seen - wanted)
    largest = float(errors[np.isfinite(errors)].max(initial=0))
    difference = None if close.all() else _at(reference, other, int(close.argmin()) // dtype.parts)
    return Closeness(difference, tolerance, largest, bool(wanted.size and np.isnan(wanted).all()))


def _floats(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype.name == "bfloat16":
        return (tensor.words.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    return tensor.words.view(f"<f{tensor.dtype.width}").astype(np.float64)


def _at(reference: Tensor, other: Tensor, index: int) -> str:
    return f"element {index} is {other.value_at(index)}, not {reference.value_at(index)}"


def is_same_result(reference: Tensor, other: Tensor, inputs: Sequence[Tensor]) -> bool:
    """For an op's output. Floats that were only moved there from its inputs may not differ."""
    if reference == other or reference.dtype.kind != "float":
        return reference == other
    if compare(reference, other).difference:
        return False
    given = [each.words for each in inputs if each.dtype.kind == "float"]
    nonzero = reference.words[reference.words != 0]
    if given and nonzero.size and np.isin(nonzero, np.concatenate(given)).all():
        return False
    # A tiny value could be within the tolerance of its own bytes reversed.
    is_reversed = (other.words == unswapped(reference).words) & (other.words != reference.words)
    return not is_reversed.any()
