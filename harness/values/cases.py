"""A case is plain data, so that any case can be shrunk and stored in a replay file."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from harness.values.dtypes import STRING, as_dtype
from harness.values.tensor import Tensor

Case: TypeAlias = "Tensor | bytes | str | int | tuple[Case, ...]"
MAX_ELEMENTS = 1 << 26
_ELEMENTS_SPELLED_OUT = 16


def tensors_in(case: Case) -> Iterator[Tensor]:
    if isinstance(case, Tensor):
        yield case
    elif isinstance(case, tuple):
        for part in case:
            yield from tensors_in(part)


def case_to_json(case: Case) -> Any:
    if isinstance(case, tuple):
        return [case_to_json(part) for part in case]
    if isinstance(case, bytes):
        return {"bytes": case.hex()}
    if not isinstance(case, Tensor):
        return case
    head = {"dtype": case.dtype.name, "shape": list(case.shape)}
    if case.seed is not None and case.size > _ELEMENTS_SPELLED_OUT:
        return {**head, "seed": case.seed}
    if case.dtype is STRING:
        return {**head, "strings": [string.hex() for string in case.strings]}
    return {**head, "words": [f"{word:0{2 * case.dtype.width}x}" for word in case.words.tolist()]}


def case_from_json(value: Any) -> Case:
    """Raises ValueError if `value` is not what `case_to_json` gives."""
    match value:
        case str() | int():
            return value
        case list():
            return tuple(case_from_json(part) for part in value)
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case {"dtype": str(dtype), "shape": list(shape)} if _is_shape(shape):
            return _tensor_from_json(dtype, shape, value)
    raise ValueError(f"{str(value)[:60]} is not a case of at most {MAX_ELEMENTS} elements")


def _is_shape(sizes: list[object]) -> bool:
    numbers = [size for size in sizes if type(size) is int and size >= 0]
    return len(numbers) == len(sizes) and math.prod(numbers) <= MAX_ELEMENTS


def _tensor_from_json(dtype: str, shape: list[int], value: Any) -> Tensor:
    match value:
        case {"seed": int(seed)}:
            return Tensor.seeded(dtype, shape, seed)
        case {"strings": list(strings)} if as_dtype(dtype) is STRING:
            return Tensor.of_strings([bytes.fromhex(str(string)) for string in strings], shape)
        case {"words": list(words)} if as_dtype(dtype) is not STRING:
            return Tensor.of_words(dtype, [int(str(word), 16) for word in words], shape)
    raise ValueError(f"a {dtype} tensor has no values")
