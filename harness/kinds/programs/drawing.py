"""The programs for one op: a start, and that op's step among a few usual ones."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from harness.programs.graph_state import GraphState
from harness.programs.program import Program
from harness.programs.state import COLUMNS, ROWS, Move, State, Step
from harness.protocol.messages import MEMORY_OPTIONS
from harness.values.arrays import as_tensor
from harness.values.dtypes import as_dtype
from harness.values.tensor import Tensor

_MOST_COMPANY = 2
_SEEDS = st.integers(1, 2**32)


@dataclass(frozen=True)
class Drawing:
    state: type[State[Any]]
    op: str
    dtypes_of_the_run: Sequence[str]
    is_moved: bool
    options: tuple[str, ...]

    def examples(self) -> Iterator[Program]:
        """One for each dtype, which take turns with the starts and the interpreter's options."""
        count = max(
            len(self._dtypes), len(self._starts(self._dtypes[0])), len(self._memory_options)
        )
        for at, dtype in zip(range(count), itertools.cycle(self._dtypes)):
            starts, options = self._starts(dtype), self._memory_options[at : at + 1]
            ops = [starts[at % len(starts)], *[self.op] * (not self._move.is_start)]
            seeds = range(3 * at + 1, 3 * at + 4)
            yield self._program(dtype, ops + ops[1:] * self.is_moved, seeds, len(ops), options)

    def with_all_company(self) -> Iterator[Program]:
        """Between them, these run every op that a drawn program can."""
        dtype = self._dtypes[0]
        for start in self._starts(dtype):
            ops = [start, *self.state.usual_ops(dtype, False)]
            yield self._program(dtype, ops, range(1, len(ops) + 1), len(ops), ())
        yield from self.examples()

    def programs(self) -> st.SearchStrategy[Program]:
        @st.composite
        def drawn(draw: st.DrawFn) -> Program:
            dtype = draw(st.sampled_from(self._dtypes))
            ops = [] if self._move.is_start else [self.op]
            if usual := self.state.usual_ops(dtype, False):
                ops += draw(st.lists(st.sampled_from(usual), min_size=1, max_size=_MOST_COMPANY))
            ops = [draw(st.sampled_from(self._starts(dtype))), *draw(st.permutations(ops))]
            seeds = draw(st.lists(_SEEDS, min_size=len(ops), max_size=len(ops), unique=True))
            options = [each for each in self._memory_options if draw(st.booleans())]
            stop = draw(st.integers(ops.index(self.op) + 1, len(ops)))
            return self._program(dtype, ops, seeds, stop, options)

        return drawn()

    @property
    def _move(self) -> Move:
        move = self.state.move_for(self.op)
        assert move
        return move

    @property
    def _dtypes(self) -> list[str]:
        allowed = {*self._move.dtypes}.intersection(self.dtypes_of_the_run)
        return [dtype for dtype in self.state.dtypes if dtype in allowed]

    @property
    def _memory_options(self) -> Sequence[str]:
        return () if issubclass(self.state, GraphState) else MEMORY_OPTIONS

    def _starts(self, dtype: str) -> list[str]:
        return [self.op] if self._move.is_start else self.state.usual_ops(dtype, True)

    def _program(
        self, dtype: str, ops: Sequence[str], seeds: Sequence[int], stop: int, more: Sequence[str]
    ) -> Program:
        steps = (Step(op, _values(dtype, seed), seed) for op, seed in zip(ops, seeds, strict=False))
        where = stop if self.is_moved else None
        return Program(self.op, self.state, (*steps,), where, (*self.options, *more))


def _values(name: str, seed: int) -> Tensor:
    """Any bits, but floats lie between 0 and 1, where every optimiser is defined."""
    dtype, shape = as_dtype(name), (ROWS, COLUMNS)
    if dtype.kind != "float":
        return Tensor.seeded(dtype, shape, seed)
    real, imaginary = np.random.default_rng(seed).uniform(0.15, 0.85, (2, *shape))
    return as_tensor(real + 1j * imaginary if dtype.parts > 1 else real, dtype)
