"""The layout that the terminal text of `audit`, `repair` and `verify` shares."""

from collections.abc import Iterable, Sequence

from harness.models.auditing.op_risks import OpRisk
from harness.models.ordering.writer_order import WriterOrder
from harness.reports.terminal import printable

NAMES_SHOWN, _NAMES_IN_A_LINE = 10, 3


def as_text(lines: Iterable[str]) -> str:
    """A name from the model cannot steer the terminal, or pass for a line of ours."""
    return "\n".join(printable(line.replace("\n", "\\n")) for line in lines)


def order_line(order: WriterOrder) -> str:
    return f"Writer's byte order: {order.name} ({order.basis})"


def with_finding(why: str, finding: str | None) -> str:
    return f"{why} ({finding})" if finding else why


def op_lines(risks: Iterable[OpRisk]) -> list[str]:
    nodes = ((r, f"{r.name} ({r.op} of {', '.join(r.dtypes)}) in {r.where}") for r in risks)
    return by_cause((with_finding(risk.why, risk.finding), node) for risk, node in nodes)


def by_cause(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """One line for each cause, which begins with the first few names that have it."""
    groups: dict[str, list[str]] = {}
    for cause, name in pairs:
        groups.setdefault(cause, []).append(name)

    def shown(names: list[str]) -> str:
        more = len(names) - _NAMES_IN_A_LINE
        return "; ".join(names[:_NAMES_IN_A_LINE]) + (f" and {more} more" if more > 0 else "")

    return [f"{shown(names)}: {cause}" for cause, names in groups.items()]


def section(heading: str, items: Sequence[str], most: int | None = None) -> list[str]:
    more = [f"and {len(items) - most} more; --json lists all"] if most and items[most:] else []
    return [f"{heading}:", *(f"  {item}" for item in [*items[:most], *more]), ""] if items else []
