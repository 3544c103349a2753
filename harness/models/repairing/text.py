"""A repair as text for a terminal."""

from collections import Counter

from harness.models.answers import listing
from harness.models.repairing.repair import Repair
from harness.models.text_layout import NAMES_SHOWN, as_text, op_lines, order_line, section
from harness.reports.summary import counted


def repair_text(repair: Repair) -> str:
    names = [tensor.title for tensor in repair.repaired]
    rewritten, left = op_lines(repair.ops_repaired), op_lines(repair.ops_still_at_risk)
    kinds = Counter("Const" if t.kind == "const" else "warm-up tensor" for t in repair.repaired)
    kinds += Counter(op=len(repair.ops_repaired))
    counts = listing([counted(count, noun) for noun, count in kinds.items()] or ["0 Consts"])
    if repair.answers:
        lack = "is still at risk" if False in repair.answers else "was not checked"
        verdict = f"Wrote {repair.output}: {counts} repaired, but part of it {lack}."
    else:
        verdict = f"Wrote and checked {repair.output}: {counts} repaired."
    return as_text(
        [
            order_line(repair.writer_order),
            "",
            *section("Moved to typed fields", names, NAMES_SHOWN),
            *section("Ops rewritten to the same meaning", rewritten, NAMES_SHOWN),
            *section(
                "Still at risk (a checkpoint has no other form)",
                [t.title for t in repair.still_at_risk],
            ),
            *section("Ops that cannot be rewritten", left, NAMES_SHOWN),
            *section("Not checked", repair.gaps),
            *section("Notes", repair.notes[len(repair.gaps) :]),
            verdict,
        ]
    )
