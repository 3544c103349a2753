"""Which tensors each encoding can hold, and the nearest such tensor to any other."""

from harness.values.tensor import Tensor


def fit_encoding(tensor: Tensor, encoding: str | None) -> Tensor:
    """The tensor, changed only as far as needed for a file to hold it in that encoding."""
    if encoding == "tensor_content":
        return at_least(tensor, 1)
    if encoding == "splat":
        return _repeating_after(at_least(tensor, 2), 1)
    if encoding == "short_typed":
        tensor = at_least(tensor, 3)
        return _repeating_after(tensor, values_listed(tensor, encoding))
    return tensor


def values_listed(tensor: Tensor, encoding: str) -> int:
    """How many elements the typed field lists. The last one listed stands for the rest."""
    return {"splat": 1, "short_typed": tensor.size // 2 + 1}.get(encoding, tensor.size)


def at_least(tensor: Tensor, size: int) -> Tensor:
    return tensor if tensor.size >= size else tensor.resized([size])


def _repeating_after(tensor: Tensor, count: int) -> Tensor:
    listed = tensor.elements[:count]
    return Tensor.of_elements(
        tensor.dtype, listed + listed[-1:] * (tensor.size - count), tensor.shape
    )


def without_nans(tensor: Tensor) -> Tensor:
    """For text protos, which on every CPU write any NaN in a floating-point field as `nan`."""
    dtype = tensor.dtype
    if dtype.typed_field not in ("float_val", "double_val", "scomplex_val", "dcomplex_val"):
        return tensor
    words, highest_exponent_bit = tensor.words.copy(), 1 << (dtype.bits - 2)
    words[tensor.nans] ^= highest_exponent_bit
    return tensor.with_words(words)
