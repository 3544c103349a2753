"""A repair as text for a terminal."""

from harness.models.repairing.repair import Repair
from harness.models.text_layout import NAMES_SHOWN, as_text, section
from harness.reports.summary import counted


def repair_text(repair: Repair) -> str:
    names = [tensor.title for tensor in repair.repaired]
    return as_text(
        [
            *section("Moved to typed fields", names, NAMES_SHOWN),
            *section(
                "Still at risk (a checkpoint has no other form)",
                [t.title for t in repair.still_at_risk],
            ),
            *section("Notes", repair.notes),
            f"Wrote and checked {repair.output}: {counted(len(names), 'Const')} repaired.",
        ]
    )
