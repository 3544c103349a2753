"""Measures the first run, from an empty cache, against another checkout's.

    python benchmarks/cold.py OTHER_CHECKOUT NEW_FOLDER

Each checkout needs its own `.venv`. The caches and the runs' output are left in the folder.
"""

import argparse
import os
import resource
import subprocess
import time
from pathlib import Path

from speed import HERE, ratio

from harness.reports.markdown import table

FIRST_COMMAND = [".venv/bin/pytest", "-m", "cross_arch", "-n", "2", "--xarch-runner=qemu"]


def cpu_so_far() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def cold_run(checkout: Path, folder: Path) -> tuple[float, float, int]:
    """Seconds of CPU and on the clock, and the exit status."""
    folder.mkdir(parents=True)
    command = [*FIRST_COMMAND, "--hypothesis-seed=1", f"--xarch-report={folder}/report"]
    env = os.environ | {"TF_CROSSARCH_CACHE": str(folder / "cache")}
    cpu, clock = cpu_so_far(), time.perf_counter()
    with (folder / "output.txt").open("w") as output:
        status = subprocess.call(command, cwd=checkout, env=env, stdout=output, stderr=output)
    return cpu_so_far() - cpu, time.perf_counter() - clock, status


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("folder", type=Path)
    chosen = parser.parse_args()
    ours = cold_run(HERE.parent, chosen.folder.absolute() / "this")
    theirs = cold_run(chosen.other, chosen.folder.absolute() / "other")
    rows = [
        ("Measure", "Measured"),
        ("CPU for the first run, against the other's", ratio(ours[0], theirs[0])),
        ("Time for the same", ratio(ours[1], theirs[1])),
        ("Exit statuses", f"{ours[2]} and {theirs[2]}"),
    ]
    print(f"{table(rows)}\n\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main()
