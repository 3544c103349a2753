"""Whether two computed tensors agree. Floats may differ by rounding; nothing else may differ."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.judging.distortions import unswapped
from harness.values.dtypes import STRING
from harness.values.tensor import Tensor

# By the bits in a fraction: bfloat16, float16, float32 and float64, and their complex forms.
TOLERANCES = {7: 3e-2, 10: 5e-3, 23: 1e-4, 52: 1e-9}


@dataclass(frozen=True)
class Closeness:
    difference: str | None
    tolerance: float = 0.0
    largest_error: float | None = None
    is_all_nan: bool = False
    differing: NDArray[np.bool_] | None = field(default=None, compare=False)
    """Which words do not agree. None if the dtypes or the shapes do not."""


def compare(
    reference: Tensor,
    other: Tensor,
    tolerance: float | None = None,
    slack: NDArray[Any] | float = 0.0,
    op_inputs: Sequence[Tensor] = (),
) -> Closeness:
    """Each float must be within `tolerance * (|reference| + min(1, its tensor's largest)) + slack`.

    None passes that is the right one with its bytes reversed, however near to it that is.
    The floats that a single op only moves from `op_inputs` to its output may not differ at all.
    """
    dtype = reference.dtype
    if (dtype, reference.shape) != (other.dtype, other.shape):
        shown = [f"{tensor.dtype}{list(tensor.shape)}" for tensor in (reference, other)]
        return Closeness(f"it is {shown[1]}, not {shown[0]}")
    differing = differing_words(reference, other)
    if dtype.fraction_bits not in TOLERANCES or _is_made_of(reference, op_inputs):
        return Closeness(_first(reference, other, differing), differing=differing)
    tolerance = TOLERANCES[dtype.fraction_bits] if tolerance is None else tolerance
    with np.errstate(all="ignore"):
        wanted, seen = as_floats(reference), as_floats(other)
        allowed = tolerance * min(1.0, largest_magnitude(wanted)) + slack
        close = np.isclose(seen, wanted, rtol=tolerance, atol=allowed, equal_nan=True)
        largest = largest_magnitude(seen - wanted)
    differing &= ~close | (other.words == unswapped(reference).words)
    is_all_nan = bool(wanted.size and np.isnan(wanted).all())
    return Closeness(_first(reference, other, differing), tolerance, largest, is_all_nan, differing)


def differing_words(reference: Tensor, other: Tensor) -> NDArray[np.bool_]:
    if reference.dtype is STRING:
        return np.array(
            [a != b for a, b in zip(reference.strings, other.strings, strict=True)], bool
        )
    return np.asarray(reference.words != other.words)


def as_floats(tensor: Tensor) -> NDArray[Any]:
    if tensor.dtype.name == "bfloat16":
        return (tensor.words.astype(np.uint32) << 16).view(np.float32).astype(np.float64)
    return tensor.words.view(f"<f{tensor.dtype.width}").astype(np.float64)


def subnormals(tensor: Tensor) -> NDArray[np.bool_]:
    return (tensor.magnitudes > 0) & (tensor.magnitudes < 1 << tensor.dtype.fraction_bits)


def largest_magnitude(floats: NDArray[Any]) -> float:
    return float(np.abs(floats[np.isfinite(floats)]).max(initial=0))


def _first(reference: Tensor, other: Tensor, differing: NDArray[np.bool_]) -> str | None:
    if not differing.any():
        return None
    index = int(differing.argmax()) // reference.dtype.parts
    return f"element {index} is {other.value_at(index)}, not {reference.value_at(index)}"


def _is_made_of(output: Tensor, inputs: Sequence[Tensor]) -> bool:
    if not (given := [each.words for each in inputs if each.dtype.kind == "float"]):
        return False
    nonzero = output.words[output.words != 0]
    return bool(nonzero.size and np.isin(nonzero, np.concatenate(given)).all())
