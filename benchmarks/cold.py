"""Measures the first run, from an empty cache, against another checkout's and against later runs.

    python benchmarks/cold.py OTHER_CHECKOUT NEW_FOLDER

Each checkout needs its own `.venv`. The caches and the runs' output are left in the folder.
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from speed import HERE, ratio

from harness.reports.markdown import table

FIRST_COMMAND = [".venv/bin/pytest", "-m", "cross_arch", "-n", "2"]
OUR_COMMAND = ".venv/bin/tf-crossarch"
ONE_FILE_PATCH = "cc-wrong-width"
ITS_CELL = "const_saved_model[int64-tensor_content-function-full-amd64-to-cc-s390x]"


@dataclass(frozen=True)
class Cost:
    cpu: float
    clock: float


@dataclass(frozen=True)
class Checkout:
    root: Path
    folder: Path

    def call(self, output: str, *command: str, status: int = 0) -> Cost:
        self.folder.mkdir(parents=True, exist_ok=True)
        env = os.environ | {"TF_CROSSARCH_CACHE": str(self.folder / "cache")}
        cpu, clock = _cpu_so_far(), time.perf_counter()
        with (self.folder / output).open("w") as file:
            ended = subprocess.call(command, cwd=self.root, env=env, stdout=file)
        if ended != status:
            sys.exit(f"{command} ended with {ended}; see {self.folder / output}")
        return Cost(_cpu_so_far() - cpu, time.perf_counter() - clock)

    def run(self, name: str, *command: str, status: int = 0) -> Cost:
        report = f"--xarch-report={self.folder / name}"
        usual = ("--xarch-runner=qemu", "--hypothesis-seed=1", report)
        return self.call(f"{name}.txt", *command, *usual, status=status)


def _cpu_so_far() -> float:
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("folder", type=Path)
    chosen = parser.parse_args()
    if chosen.folder.exists():
        parser.error(f"{chosen.folder} exists, so its caches may not be empty")
    ours = Checkout(HERE.parent, chosen.folder.absolute() / "this")
    cold, warm = (ours.run(name, *FIRST_COMMAND) for name in ("cold", "warm"))
    ours.call("patch.diff", OUR_COMMAND, "patch", ONE_FILE_PATCH)
    options = (f"--xarch-patch={ours.folder}/patch.diff", "--xarch-no-control")
    patched = ours.run("patched", OUR_COMMAND, "run", *options, "-k", ITS_CELL, status=1)
    theirs = Checkout(chosen.other, chosen.folder.absolute() / "other").run("cold", *FIRST_COMMAND)
    build = cold.clock - warm.clock
    rows = [
        ("Measure", "Goal", "Measured"),
        ("CPU for the first run, against the other's", "at most 2", ratio(cold.cpu, theirs.cpu)),
        ("Time for the same", "", ratio(cold.clock, theirs.clock)),
        ("Time for the first run, against the second", "", ratio(cold.clock, warm.clock)),
        ("Time to build, against a patch's verdict", "at least 20", ratio(build, patched.clock)),
    ]
    print(f"{table(rows)}\n\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main()
