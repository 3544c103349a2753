"""Measures the first run, later runs and `verify`, each against another checkout's.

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

import keras_models
import numpy as np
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

    def call(self, output: str, *command: str | Path, status: int = 0) -> Cost:
        self.folder.mkdir(parents=True, exist_ok=True)
        env = os.environ | {"TF_CROSSARCH_CACHE": str(self.folder / "cache")}
        cpu, clock = _cpu_so_far(), time.perf_counter()
        with (self.folder / output).open("w") as file:
            ended = subprocess.call(command, cwd=self.root, env=env, stdout=file)
        if ended != status:
            sys.exit(f"{command} ended with {ended}; see {self.folder / output}")
        cost = Cost(_cpu_so_far() - cpu, time.perf_counter() - clock)
        print(f"{self.folder / output}: {cost}", file=sys.stderr)
        return cost

    def run(self, name: str, *command: str, status: int = 0) -> Cost:
        report = f"--xarch-report={self.folder / name}"
        usual = ("--xarch-runner=qemu", "--hypothesis-seed=1", report)
        return self.call(f"{name}.txt", *command, *usual, status=status)

    def first_verify(self, model: Path) -> Cost:
        copy = self.folder / f"{model.name}-repaired"
        self.call("repair.txt", OUR_COMMAND, "repair", model, "-o", copy)
        return self.call("verify.txt", OUR_COMMAND, "verify", copy, "--runner=qemu")

    def forward_pass(self, model: Path) -> float:
        """From the line that announces the run on s390x to the end: loading it, and one image."""
        options = ["--runner=qemu", "--signature=serve", "--timeout=3600", f"--inputs={model}.npz"]
        env = os.environ | {"TF_CROSSARCH_CACHE": str(self.folder / "cache")}
        command = [OUR_COMMAND, "verify", str(model), *options]
        with subprocess.Popen(
            command, cwd=self.root, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            assert process.stderr
            began = [time.perf_counter() for line in process.stderr if b"running serve" in line]
        if process.returncode:
            sys.exit(f"{command} ended with {process.returncode}")
        return time.perf_counter() - began[0]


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
    folder = chosen.folder.absolute()
    both = Checkout(HERE.parent, folder / "this"), Checkout(chosen.other, folder / "other")
    ours = both[0]
    (their_cold, their_warm), (cold, warm) = (
        [each.run(name, *FIRST_COMMAND) for name in ("cold", "warm")] for each in both[::-1]
    )
    ours.call("patch.diff", OUR_COMMAND, "patch", ONE_FILE_PATCH)
    options = (f"--xarch-patch={ours.folder}/patch.diff", "--xarch-no-control")
    patched = ours.run("patched", OUR_COMMAND, "run", *options, "-k", ITS_CELL, status=1)
    keras_models.export(folder, "cnn", "mobilenet")
    np.savez(folder / "mobilenet.npz", x=np.random.default_rng(0).random((1, 224, 224, 3)))
    verify, their_verify = (each.first_verify(folder / "cnn").clock for each in both)
    image, their_image = (each.forward_pass(folder / "mobilenet") for each in both)
    build = cold.clock - warm.clock
    rows = [
        ("Measure", "Goal", "Measured"),
        (
            "CPU for the first run, against the other's",
            "at most 2.75",
            ratio(cold.cpu, their_cold.cpu),
        ),
        ("Time for the same", "", ratio(cold.clock, their_cold.clock)),
        (
            "Time for a later run, against the other's",
            "at most 1.5",
            ratio(warm.clock, their_warm.clock),
        ),
        ("Time to build, against a patch's verdict", "at least 20", ratio(build, patched.clock)),
        (
            "The other's first `verify` of a CNN, against ours",
            "at least 3",
            ratio(their_verify, verify),
        ),
        ("The other's MobileNetV2 on s390x, against ours", "at least 5", ratio(their_image, image)),
    ]
    print(f"{table(rows)}\n\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main()
