"""The layout that the terminal text of `audit`, `repair` and `verify` shares."""

from collections.abc import Iterable, Sequence

from harness.models.auditing.op_risks import OpRisk
from harness.models.ordering.writer_order import WriterOrder
from harness.reports.terminal import printable

NAMES_SHOWN = 10


def as_text(lines: Iterable[str]) -> str:
    """A name from the model cannot steer the terminal, or pass for a line of ours."""
    return "\n".join(printable(line.replace("\n", "\\n")) for line in lines)


def order_line(order: WriterOrder) -> str:
    return f"Writer's byte order: {order.name} ({order.basis})"


def op_line(risk: OpRisk) -> str:
    node = f"{risk.name} ({risk.op} of {', '.join(risk.dtypes)}) in {risk.where}"
    return f"{node}: {risk.why} ({risk.finding})"


def section(heading: str, items: Sequence[str], most: int | None = None) -> list[str]:
    more = [f"and {len(items) - most} more; --json lists all"] if most and items[most:] else []
    return [f"{heading}:", *(f"  {item}" for item in [*items[:most], *more]), ""] if items else []
