"""Makes a failing case small while keeping it able to tell faults apart.

Hypothesis shrinks towards zeros, which every byte order agrees on, and takes hundreds of runs,
each of them here a round trip through an emulator. This shrinks towards `Tensor.telling`.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from harness.values.cases import Case, tensors_in
from harness.values.tensor import TELLING_SEED, Tensor

T = TypeVar("T")
Fit = Callable[[Case], Case]
"""Makes any case valid for its scenario."""
MAX_ATTEMPTS = 150
MAX_ELEMENTS = 400_000  # In all attempts together: emulated Python swaps them one by one.
_SMALLEST = 2  # One element cannot show a wrong offset.
_MOST_ELEMENTS_TRIED = 32


def complexity(case: Case) -> tuple[int, ...]:
    """Lower is simpler."""
    if isinstance(case, Tensor):
        telling = Tensor.telling(case.dtype, case.shape)
        if case.size > _MOST_ELEMENTS_TRIED:
            unusual = 0 if case == telling else case.size
        else:
            unusual = sum(a != b for a, b in zip(case.elements, telling.elements, strict=True))
        return (
            int(not case.is_telling),
            abs(case.size - _SMALLEST),
            abs(len(case.shape) - 1),
            unusual,
        )
    if isinstance(case, tuple):
        return tuple(map(sum, zip((0, 0, 0, len(case)), *map(complexity, case), strict=True)))
    return (0, 0, 0, abs(case) if isinstance(case, int) else len(case))


def shrink(case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
    tried, elements_tried = {case}, 0
    while True:
        bound = complexity(case)
        for candidate in map(fit, _simpler(case)):
            if len(tried) > MAX_ATTEMPTS or elements_tried > MAX_ELEMENTS:
                return case
            if candidate in tried or complexity(candidate) >= bound:
                continue
            tried.add(candidate)
            elements_tried += sum(tensor.size for tensor in tensors_in(candidate))
            if still_fails(candidate):
                case = candidate
                break
        else:
            return case


def shrink_batch(batch: Sequence[T], still_fails: Callable[[list[T]], bool]) -> list[T]:
    """For a failure that needs several cases in one file: drop each that it does not need."""
    kept = list(batch)
    for index in reversed(range(len(kept))):
        if len(kept) > 1 and still_fails(fewer := kept[:index] + kept[index + 1 :]):
            kept = fewer
    return kept


def is_blind(cases: Sequence[Case]) -> bool:
    """Whether these hold swappable tensors, none of which would show every wrong swap."""
    tensors = [tensor for tensor in tensors_in(tuple(cases)) if tensor.dtype.swappable]
    return bool(tensors) and not any(tensor.is_telling for tensor in tensors)


def _simpler(case: Case) -> Iterator[Case]:
    if isinstance(case, Tensor):
        yield from _simpler_tensors(case)
    elif isinstance(case, tuple):
        for index, part in enumerate(case):
            for simpler in _simpler(part):
                yield (*case[:index], simpler, *case[index + 1 :])
    elif isinstance(case, int):
        yield from _smaller(case, 0)
    elif isinstance(case, bytes):
        yield from (case[:size] for size in _smaller(len(case), 0))


def _smaller(number: int, lowest: int) -> Iterator[int]:
    """From `lowest` up by halves, so that repeated tries make a binary search."""
    gap = number - lowest
    while gap > 0:
        yield number - gap
        # One more, because a fault may need an odd or an even count.
        if gap > 1 and (gap == number - lowest or gap == 2):
            yield number - gap + 1
        gap //= 2
    if number - lowest > 2:
        yield number - 2


def _simpler_tensors(tensor: Tensor) -> Iterator[Tensor]:
    dtype, shape = tensor.dtype, tensor.shape
    yield Tensor.telling(dtype)
    yield Tensor.telling(dtype, shape)
    yield tensor.resized([max(tensor.size, _SMALLEST)])
    for axis, side in enumerate(shape):
        if len(shape) > 1:
            yield tensor.resized(shape[:axis] + shape[axis + 1 :])
        for smaller in _smaller(side, 1):
            yield tensor.resized((*shape[:axis], smaller, *shape[axis + 1 :]))
    if tensor.seed == TELLING_SEED:
        return
    # The fault needs a particular value: look for it, and make the others plain.
    elements = tensor.elements
    if len(shape) == 1:
        for start in reversed(list(_smaller(len(elements), 1))):
            yield Tensor.of_elements(dtype, elements[start:], [len(elements) - start])
    if tensor.size <= _MOST_ELEMENTS_TRIED:
        plain = Tensor.telling(dtype, shape).elements
        for at in range(tensor.size):
            yield Tensor.of_elements(dtype, (*elements[:at], plain[at], *elements[at + 1 :]), shape)
