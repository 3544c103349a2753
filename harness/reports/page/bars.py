"""The picture at the top of the page: a bar for each area of cells, and for each runtime's ops."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from harness.reports import overview, summary
from harness.reports.model import Report
from harness.values.cells import Verdict

_AREAS = {
    "const": "Constants",
    "proto": "Proto files",
    "checkpoint": "Checkpoints",
    "slice": "Slices",
    "xla": "XLA literals",
    "op": "Ops on bytes",
    "tflite": "TFLite files",
    "kernel": "Kernels",
    "upstream": "TensorFlow's tests",
}


@dataclass(frozen=True)
class Bar:
    title: str
    parts: Mapping[str, int]
    """By verdict, or the like."""


def cell_bars(report: Report) -> list[Bar]:
    by_family = summary.grouped(report.cells, lambda cell: cell.scenario.partition("_")[0])
    bars = []
    for family in (
        *(name for name in _AREAS if name in by_family),
        *sorted(by_family.keys() - _AREAS),
    ):
        counts = Counter(cell.verdict for cell in by_family[family])
        bars.append(Bar(_AREAS.get(family, family), {v: counts[v] for v in Verdict if counts[v]}))
    return bars


def op_bars(report: Report) -> list[Bar]:
    """Of several configurations, the one that compared the most."""
    best: dict[str, Bar] = {}
    for count in sorted(overview.op_counts(report), key=lambda count: count.compared):
        if count.total:
            parts = {"compared": count.compared, "untested": count.total - count.compared}
            best[count.whose] = Bar(count.whose, {name: n for name, n in parts.items() if n})
    return [best[whose] for whose in sorted(best, key=str.lower)]
