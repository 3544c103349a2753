"""Prints the seconds and the peak memory that one Const topic takes on every route.

    python benchmarks/growth.py CASES ELEMENTS

With ELEMENTS 0 the cases are drawn as usual; otherwise they are vectors of that length.
"""

import json
import os
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

from harness.engine.cell_runs import CellRunner
from harness.engine.pool import WorkerPool
from harness.engine.profiles import Profile
from harness.engine.scenario import Cases, bundled_scenarios
from harness.judging.ledger import Ledger
from harness.kinds.round_trips import RoundTrip
from harness.settings import Settings
from harness.subjects.subject import stock_endpoints
from harness.values.cells import Verdict
from harness.values.tensor import Tensor

TOPIC = "const_saved_model[int32-tensor_content-function-"


def judge(pool: WorkerPool, cases: int, elements: int) -> None:
    runner = CellRunner(pool, Ledger.read(), Profile("growth", cases), seed=1)
    scenario = bundled_scenarios()["const_saved_model"]
    if elements:
        vectors = [Tensor.seeded("int32", [elements], seed) for seed in range(cases)]
        assert isinstance(scenario, RoundTrip)
        scenario = replace(scenario, cases=lambda _: Cases(vectors))
    for cell in (cell for cell in scenario.cells(stock_endpoints()) if cell.id.startswith(TOPIC)):
        result = runner.run(scenario, cell).result
        if result.verdict is not Verdict.PASS:
            sys.exit(f"{result.id} is {result.verdict}: {result.reason}")


def peak_mebibytes() -> float:
    """The sum of this process's peak and its workers'."""
    listings = Path("/proc/self/task").glob("*/children")
    pids = [os.getpid(), *(int(pid) for file in listings for pid in file.read_text().split())]
    statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) / 1024


def main(cases: int, elements: int) -> None:
    with WorkerPool(Settings(runner="qemu")) as pool:
        judge(pool, 32, 0)  # Starts the workers, and has QEMU translate their code.
        started = time.perf_counter()
        judge(pool, cases, elements)
        print(json.dumps([time.perf_counter() - started, peak_mebibytes()]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
