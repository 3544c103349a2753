"""What each line of a source file does, whatever its language."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

Point = tuple[int, int]
"""A line and a column, each from 1."""
Span = tuple[Point, Point]


@dataclass(frozen=True)
class Statement:
    witnesses: Sequence[Span]
    """It has run if any code in these has."""
    neighbours: Sequence[int]
    """Lines that run when it does, the nearest first. One stands for it if it is deleted."""
    runs_on_import: bool = False


@dataclass(frozen=True)
class Outline:
    statements: Mapping[int, Statement]
    """By executable line."""
    declarations: Collection[int] = ()
    """Lines that have an effect and no instruction of their own, such as a macro's."""
    entries: Sequence[Span] = ()
    """Where its functions begin, if it has statements that run on import."""


def nearest_first(own: range, siblings: Sequence[int]) -> list[int]:
    later = [line for line in siblings if line > own.start]
    return [*own, *later, *(line for line in reversed(siblings) if line < own.start)]
