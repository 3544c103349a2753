"""The report as one HTML page that needs no other file and no network."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from harness.reports import overview, summary
from harness.reports.comparison import Comparison, colour_beside
from harness.reports.model import Report
from harness.reports.page.bars import cell_bars, op_bars
from harness.reports.page.cell_data import CellData
from harness.reports.page.plots import plots
from harness.reports.terminal import printable
from harness.reports.trend import Point
from harness.subjects import SUBJECTS

_HERE = Path(__file__).parent


def render(
    report: Report, comparison: Comparison | None = None, trend: Sequence[Point] = ()
) -> str:
    """`trend` is the earlier reports, oldest first."""
    script = (_HERE / "report.js").read_text("utf-8")
    points = [*trend, Point.of(report)] if trend else []
    ran = {endpoint.partition("-")[0] for endpoint in report.endpoints}
    return printable(
        _template().render(
            report=report,
            comparison=comparison,
            colour=colour_beside(report, comparison),
            totals=summary.totals(report),
            sections=summary.sections(report),
            answer=overview.answer(report, comparison),
            harms=overview.known_faults_by_harm(report),
            intended=overview.intended_differences(report),
            untested=overview.untested(report),
            cell_bars=cell_bars(report),
            op_bars=op_bars(report),
            build_notes=summary.changes_to_the_build(report),
            reach=summary.reach(report),
            data=CellData(report, comparison),
            subjects=[subject for name, subject in SUBJECTS.items() if name in ran],
            points=points,
            plots=plots(points),
            style=(_HERE / "report.css").read_text("utf-8"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals |= {"counted": summary.counted, "overview": overview}
    return environment.from_string((_HERE / "report.html").read_text("utf-8"))
