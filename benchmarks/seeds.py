"""Shows whether the verdicts of the `quick` run depend on its seed.

    python benchmarks/seeds.py FOLDER [--seeds 20] [-k EXPRESSION]

It makes one run on each core at a time, and keeps their reports in FOLDER.
The exit status is 1 if a run is red, or if two runs disagree about a cell.
"""

import argparse
import os
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.judging.results import CellResult
from harness.reports.colour import colour_of
from harness.reports.folder import read_report
from harness.reports.model import Report
from harness.reports.summary import known_faults_in


def run(seed: int, folder: Path, selection: str) -> Report:
    folder.mkdir(parents=True)  # An older report must not stand in for a run that left none.
    options = [f"--hypothesis-seed={seed}", "--xarch-runner=qemu", f"--xarch-report={folder}"]
    command = [sys.executable, "-m", "harness", "run", *options, "-k", selection]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    report = read_report(folder)
    colour = colour_of(report).name.lower()
    print(f"Seed {seed}: {colour}, {report.tensors_compared:,} tensors", flush=True)
    return report


def outcome(cell: CellResult) -> str:
    others = sorted(known_faults_in(cell) - {cell.finding})
    return " ".join(filter(None, [cell.verdict.value, cell.finding, *others]))


def disagreements(reports: Mapping[int, Report]) -> Iterator[str]:
    outcomes = {
        seed: {cell.id: outcome(cell) for cell in report.cells} for seed, report in reports.items()
    }
    for cell in sorted({cell for cells in outcomes.values() for cell in cells}):
        seeds = defaultdict(list)
        for seed, cells in outcomes.items():
            seeds[cells.get(cell, "absent")].append(seed)
        if len(seeds) > 1:
            yield f"{cell}: {dict(seeds)}"


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--seeds", type=int, default=20, help="how many, counted from 1")
    parser.add_argument("-k", default="", help="the cells; default: all")
    chosen = parser.parse_args(arguments)
    if chosen.seeds < 2:
        parser.error("it takes at least 2 seeds to compare")
    seeds = range(1, chosen.seeds + 1)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        ran = pool.map(lambda seed: run(seed, chosen.folder / str(seed), chosen.k), seeds)
        reports = dict(zip(seeds, ran, strict=True))
    differing = list(disagreements(reports))
    print(*differing, f"{len(differing)} of {len(reports[1].cells):,} cells differ.", sep="\n")
    return int(
        bool(differing) or not all(colour_of(report).is_green for report in reports.values())
    )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
