"""A proof as Markdown, to paste into the patch's pull request."""

from collections.abc import Sequence

from harness.patching.proof import Proof
from harness.reports.markdown import table, text
from harness.values.cells import Verdict

_RUNS = {
    "before": "before: stock, amd64 and s390x",
    "after": "after: patched, amd64 and s390x",
    "control": "control: patched, amd64 alone",
}


def as_markdown(proof: Proof) -> str:
    files = [
        (patch.name, path, ", ".join(takers) or "not judged: no subject runs this file")
        for patch in proof.patches
        for path, takers in patch.taken_by.items()
    ]
    counts = [
        (_RUNS[run], *(str(tally.get(v, 0)) for v in Verdict))
        for run, tally in proof.counts.items()
    ]
    mended = [(m.finding, m.state, str(m.cells_before), str(m.cells_after)) for m in proof.mended]
    broken = [(b.run, b.cause, b.extent, b.example) for b in proof.broken]
    tables: dict[tuple[str, ...], Sequence[Sequence[str]]] = {
        ("Broken in", "Cause", "Extent", "For example"): broken,
        ("Known fault", "Now", "Cells before", "Cells after"): mended,
        ("Cells", *Verdict): counts,
        ("Patch", "File", "Judged on TensorFlow"): files,
    }
    blocks = [f"### tf-crossarch: {proof.conclusion}", *map(text, proof.unjudged)]
    blocks += [table([head, *rows]) for head, rows in tables.items() if rows]
    return "\n\n".join([*blocks, f"All three runs used the seed {proof.seed}."])
