"""The layout that the terminal text of `audit`, `repair` and `verify` shares."""

from collections.abc import Iterable, Sequence

from harness.reports.terminal import printable

NAMES_SHOWN = 10


def as_text(lines: Iterable[str]) -> str:
    """A name from the model cannot steer the terminal, or pass for a line of ours."""
    return "\n".join(printable(line.replace("\n", "\\n")) for line in lines)


def section(heading: str, items: Sequence[str], most: int | None = None) -> list[str]:
    more = [f"and {len(items) - most} more; --json lists all"] if most and items[most:] else []
    return [f"{heading}:", *(f"  {item}" for item in [*items[:most], *more]), ""] if items else []
