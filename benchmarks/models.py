"""Times `audit` and `repair` on generated models of growing size, with their peak memory.

python benchmarks/models.py [MEGABYTES...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness.cache.store import Cache
from harness.wheels.releases import NEWEST
from harness.wheels.wheel import Wheel, python_with

# In a process of its own, since a child's peak memory starts at its parent's.
_WRITE_MODELS = """
import sys
import numpy as np
import tensorflow as tf

folder, megabytes, random = sys.argv[1], int(sys.argv[2]), np.random.default_rng(0)
graph, variables = tf.compat.v1.GraphDef(), {}
for index in range(megabytes // 10):
    weights = random.random(2_500_000, np.float32)
    node = graph.node.add(name=f"weights_{index}", op="Const")
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(weights))
    variables[node.name] = weights
tf.io.write_graph(graph, folder, "frozen.pb", as_text=False)
names, values = list(variables), list(variables.values())
tf.raw_ops.SaveV2(
    prefix=f"{folder}/checkpoint", tensor_names=names, shape_and_slices=[""] * len(names),
    tensors=values,
)
"""


def measure(arguments: list[str | Path], wanted_status: int) -> tuple[float, float, float]:
    """Seconds on the clock, CPU seconds with the worker's, and the largest process's peak MB."""
    started, command = time.monotonic(), [sys.executable, "-m", "harness", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != wanted_status:
        raise SystemExit(f"{arguments[0]} exited with {process.returncode}, not {wanted_status}")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=int, default=[100, 300, 1000])
    sizes, cache = parser.parse_args().megabytes, Cache()
    python = python_with(Wheel(cache, NEWEST).site())
    first: dict[str, float] = {}
    print("| Job | MB | Clock s | CPU s | CPU per MB, against the first size | Peak MB |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for size in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            write = [*python, _WRITE_MODELS, scratch, str(size)]
            subprocess.run(write, check=True, capture_output=True)
            graph, out = Path(scratch, "frozen.pb"), Path(scratch, "out.pb")
            jobs: list[tuple[str, list[str | Path], int]] = [
                ("audit graph", ["audit", graph], 1),
                ("repair graph", ["repair", graph, "-o", out], 0),
                ("audit checkpoint", ["audit", Path(scratch, "checkpoint")], 0),
            ]
            for job, arguments, status in jobs:
                clock, cpu, peak = measure(arguments, status)
                ratio = cpu / size / first.setdefault(job, cpu / size)
                row = f"| {job} | {size} | {clock:.1f} | {cpu:.1f} | {ratio:.2f} | {peak:.0f} |"
                print(row, flush=True)


if __name__ == "__main__":
    main()
