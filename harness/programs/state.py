"""A kind of state, and the steps that a program can take on it.

Any steps may follow a start in any order, so that a program stays valid as steps are taken out.
"""

import functools
import random
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Generic, TypeVar

from harness.values.tensor import Tensor

ROWS, COLUMNS = 6, 2
FLOATS = ("float32", "float64")
REALS = (*FLOATS, "int16", "int32", "int64")
NUMBERS = (*REALS, "float16", "complex64")
ANY = (*NUMBERS, "string")
Builder = TypeVar("Builder")
Method = TypeVar("Method", bound=Callable[..., Any])


class Saved(Enum):
    NOTHING = auto()
    VALUES = auto()
    VARIANTS = auto()


@dataclass(frozen=True)
class Step:
    op: str
    values: Tensor
    """Of the program's dtype, with `ROWS` and `COLUMNS`."""
    seed: int

    @functools.cached_property
    def random(self) -> random.Random:
        """For its other choices, such as indices."""
        return random.Random(self.seed)

    def rows(self, count: int) -> Tensor:
        return self.values.resized([count, COLUMNS])

    def row(self) -> Tensor:
        return self.values.resized([COLUMNS])


@dataclass(frozen=True)
class Move:
    """A method of a state, with what its decorator said."""

    method: str
    patterns: tuple[str, ...]
    dtypes: tuple[str, ...]
    is_start: bool


def step(ops: str, dtypes: tuple[str, ...] = ANY) -> Callable[[Method], Method]:
    """`ops` has regular expressions for those that the method tests, with spaces between.

    It is given a `Step`, and returns any results besides what it does to the state.
    """
    return functools.partial(_mark, ops, dtypes, False)


def start(ops: str, dtypes: tuple[str, ...] = ANY) -> Callable[[Method], Method]:
    """A step that makes the state, and so comes first."""
    return functools.partial(_mark, ops, dtypes, True)


def _mark(ops: str, dtypes: tuple[str, ...], is_start: bool, method: Method) -> Method:
    vars(method)["move"] = Move(method.__name__, (*ops.split(),), dtypes, is_start)
    return method


class State(Generic[Builder]):
    dtypes: ClassVar[tuple[str, ...]] = ANY
    usual: ClassVar[str] = ""
    """The starts and steps that keep any other company."""
    spellings: ClassVar[Mapping[str, str]] = {}
    """What each `<word>` in a pattern stands for, where two families of ops differ only by name."""
    saves: ClassVar[Saved] = Saved.NOTHING
    """What TensorFlow puts in a checkpoint for it."""
    is_changed_in_place: ClassVar[bool] = False
    """If so, a step shows only by its results or by a change. If not, the state is its output."""

    def __init__(self, builder: Builder, first: Step) -> None:
        self.build = builder
        self.dtype = first.values.dtype

    @classmethod
    def spelt(cls, text: str) -> str:
        return re.sub(r"<(\w+)>", lambda found: cls.spellings[found[1]], text)

    @classmethod
    @functools.cache
    def move_for(cls, op: str) -> Move | None:
        moves = (m for m in cls._moves() if re.fullmatch(cls.spelt("|".join(m.patterns)), op))
        return next(moves, None)

    @classmethod
    def usual_ops(cls, dtype: str, are_starts: bool) -> list[str]:
        moves = ((op, cls.move_for(op)) for op in cls.spelt(cls.usual).split())
        return [op for op, m in moves if m and m.is_start == are_starts and dtype in m.dtypes]

    @classmethod
    def _moves(cls) -> Iterator[Move]:
        return filter(None, (getattr(getattr(cls, name), "move", None) for name in dir(cls)))

    def take(self, step: Step) -> list[Any]:
        move = self.move_for(step.op)
        assert move
        return [*(getattr(self, move.method)(step) or ())]
