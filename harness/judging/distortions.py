"""The ways in which bits go wrong. The ledger predicts with these and diagnosis looks for them."""

from collections.abc import Callable

import numpy as np

from harness.values.tensor import Tensor


def reversed_in_groups(tensor: Tensor, width: int) -> Tensor:
    """Every `width` bytes reversed. Bytes that fill no group stay as they are."""
    if width < 2:
        return tensor
    whole = len(tensor.data) // width * width
    groups = np.frombuffer(tensor.data[:whole], np.uint8).reshape(-1, width)
    return Tensor(tensor.dtype, tensor.shape, groups[:, ::-1].tobytes() + tensor.data[whole:])


def unswapped(tensor: Tensor) -> Tensor:
    """One swap too few, or one too many."""
    return reversed_in_groups(tensor, tensor.dtype.width)


def halves_exchanged(tensor: Tensor) -> Tensor:
    """A complex element swapped as one word: its real and imaginary parts change places."""
    if tensor.dtype.parts == 1:
        return tensor
    return tensor.with_words(tensor.words.reshape(-1, 2)[:, ::-1].ravel())


def nan_quieted(tensor: Tensor) -> Tensor:
    """A pass through the CPU's floating-point unit sets each NaN's quiet bit."""
    dtype = tensor.dtype
    if dtype.kind != "float":
        return tensor
    word = tensor.words.dtype.type
    is_nan = tensor.words & word((1 << (dtype.bits - 1)) - 1) > word(dtype.exponent_mask)
    quiet = tensor.words | word(1 << (dtype.fraction_bits - 1))
    return tensor.with_words(np.where(is_nan, quiet, tensor.words))


DISTORTIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "unswapped": unswapped,
    "halves_exchanged": halves_exchanged,
    "nan_quieted": nan_quieted,
}
