"""A proof as Markdown, to paste into the patch's pull request."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from harness.probes.changes import FileCoverage
from harness.proving.proof import FileEffect, FixedFault, Proof
from harness.reports.markdown import table, text
from harness.reports.summary import as_ranges, counted
from harness.values.cells import Verdict

_RUNS = {
    "before": "before: stock, amd64 and s390x",
    "after": "after: patched, amd64 and s390x",
    "control": "control: patched, amd64 alone",
    "control-before": "control-before: stock, amd64 alone",
}
_OF_A_CAUSE = ("Cause", "Extent", "For example")


def as_markdown(proof: Proof) -> str:
    counts = [
        (title, *(str(tally.get(verdict, 0)) for verdict in Verdict))
        for run, title in _RUNS.items()
        if (tally := proof.counts.get(run))
    ]
    fixed = [(m.finding, m.state, str(m.cells_before), str(m.cells_after)) for m in proof.mended]
    partly = [(m.finding, m.mended.extent, _what_remains(m)) for m in proof.mended if m.cells_after]
    tables: dict[tuple[str, ...], Sequence[Sequence[str]]] = {
        ("Broken in", *_OF_A_CAUSE): [*map(astuple, proof.broken)],
        ("Broken in", "TensorFlow's own test", "Case"): [*map(astuple, proof.broken_cases)],
        ("Known fault", "Now", "Cells before", "Cells after"): fixed,
        ("Partly fixed", "Fixed in", "Remains"): partly,
        ("No longer fails in", *_OF_A_CAUSE): [*map(astuple, proof.failures_mended)],
        ("Fails without the patch too, in", *_OF_A_CAUSE): [*map(astuple, proof.failing_anyway)],
        ("Changed test", "With the patch", "Without the rest of it"): [
            (test.path, test.with_the_patch, test.without_the_rest) for test in proof.changed_tests
        ],
        ("File", "Run by a test", "Needed to mend"): [
            (file.path, "yes" if file.has_run else "no", _mended_by(file)) for file in proof.files
        ],
        ("Known faults that it does not mend",): [
            (name,) for name in proof.unmended if proof.files
        ],
        ("Cells", *Verdict): counts,
        ("Patch", "File", "Built into", "Changed lines that ran", "Not run"): [*_files(proof)],
    }
    blocks = [f"### tf-crossarch: {proof.conclusion}", *map(text, proof.unjudged)]
    blocks += [table([head, *rows]) for head, rows in tables.items() if rows]
    cells = counted(sum(proof.counts["after"].values()), "cell")
    selection = f"Selection: {proof.selection or 'every scenario'} ({cells}); "
    selection += f"profile {proof.profile}; seed {proof.seed}; C++ tree {proof.cc}."
    beyond = sum(proof.counts.get("before", {}).values()) - sum(proof.counts["after"].values())
    if beyond > 0:  # A patch may add tests.
        selection += f" Beyond the patch's reach, and run only without it: {beyond:,} more."
    return "\n\n".join([*blocks, text(selection)])


def _mended_by(file: FileEffect) -> str:
    return "The rest does not run without it" if file.mends is None else ", ".join(file.mends)


def _what_remains(fault: FixedFault) -> str:
    fewer = len(fault.in_fewer_cases)
    return fault.remaining.extent + (f". In {fewer} of them, only some cases" if fewer else "")


def _files(proof: Proof) -> Iterator[tuple[str, ...]]:
    coverage = {file.path: file for file in proof.coverage}
    for patch in proof.patches:
        for path, takers in patch.taken_by.items():
            built = ", ".join(takers) or "not tested: no subject runs this file"
            lines = _lines(coverage[path]) if path in coverage else ("", "")
            yield patch.name, path, built, *lines


def _lines(file: FileCoverage) -> tuple[str, str]:
    where = ", ".join(f"{len(lines)} on {endpoint}" for endpoint, lines in sorted(file.ran.items()))
    ran = f"{file.count_run} of {len(file.executable)}" + (f": {where}" if where else "")
    unseen = f"declarations, which leave no trace: {as_ranges(file.declarations)}"
    not_run = [as_ranges(file.not_run), unseen if file.declarations else ""]
    return ran, "; ".join(filter(None, not_run))
