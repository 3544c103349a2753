"""The geometry of the trend: a small plot for each measure, since their scales differ widely."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.reports.trend import Point

_LEFT, _WIDTH, _BASE, _HEIGHT = 44, 264, 92, 80


@dataclass(frozen=True)
class Mark:
    x: float
    y: float
    value: int
    point: Point


@dataclass(frozen=True)
class Plot:
    title: str
    top: int
    marks: Sequence[Mark]


def plots(points: Sequence[Point]) -> list[Plot]:
    if len(points) < 2:
        return []
    return [
        _plot("Red cells", [point.red for point in points], points),
        _plot("Cells with a known fault", [point.known for point in points], points),
        _plot("Cells run", [point.cells for point in points], points),
    ]


def _plot(title: str, values: Sequence[int], points: Sequence[Point]) -> Plot:
    top, step = max(*values, 1), _WIDTH / (len(values) - 1)
    marks = [
        Mark(round(_LEFT + at * step, 1), round(_BASE - _HEIGHT * value / top, 1), value, point)
        for at, (value, point) in enumerate(zip(values, points, strict=True))
    ]
    return Plot(title, top, marks)
