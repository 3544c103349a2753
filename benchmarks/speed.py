"""Measures each speed goal as a ratio of two things timed in this one run.

    python benchmarks/speed.py [MEASURE...] [-k EXPRESSION]

Run it on an idle machine with a warm cache. It prints a Markdown table.
"""

import argparse
import functools
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

from harness.engine.cell_runs import CellRunner
from harness.engine.lab import Lab
from harness.engine.scenario import Cases, bundled_scenarios
from harness.engine.settings import PROFILES, Profile, Settings
from harness.environments import cc, wheels
from harness.environments.architectures import S390X
from harness.environments.cache import Cache
from harness.environments.patches import pristine_tree
from harness.judging.ledger import Ledger
from harness.protocol.connection import Connection
from harness.reports.folder import read_report
from harness.reports.markdown import table
from harness.reports.model import Report
from harness.values.cells import STOCK_ENDPOINTS, Verdict
from harness.values.tensor import Tensor
from harness.workers.python.frames import Message

COMMAND = [sys.executable, "-m", "harness"]
ONE_CELL = "const_saved_model[int32-tensor_content-function-full-amd64-to-cc-s390x]"
REPLAYS_TIMED = 5
Row = tuple[str, str, str]
"""What was compared, the goal, and what was measured."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    report: Report
    folder: Path
    cores_busy: float


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def ratio(first: float, second: float, unit: str = "s") -> str:
    return f"{first / second:,.2f} ({first:,.4g} against {second:,.4g} {unit})"


def quietly(*command: str | Path, status: int = 0) -> None:
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode != status:
        output = (ended.stdout + ended.stderr)[-2000:]
        sys.exit(f"{command} ended with {ended.returncode}:\n{output}")


class Benchmark:
    def __init__(self, scratch: Path, selection: str) -> None:
        self._scratch = scratch
        self._selection = selection

    @functools.cached_property
    def _baseline(self) -> Timed:
        return self._run()

    def _run(self, *options: str) -> Timed:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        usual = ["--hypothesis-seed=1", "--xarch-runner=qemu", f"--xarch-report={folder}"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = seconds_of(
            lambda: quietly(*COMMAND, "run", *usual, "-k", self._selection, *options)
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Timed(seconds, read_report(folder), folder, cpu / seconds)

    def emulation(self) -> Iterator[Row]:
        measured = ratio(self._baseline.seconds, self._run("--xarch-controls").seconds)
        yield "Time on s390x, against the amd64 controls", "at most 3", measured
        yield "Tensors judged", "at least 20,000", f"{self._baseline.report.tensors_judged:,}"

    def afresh(self) -> Iterator[Row]:
        run = self._baseline
        replays = [run.folder / cell.replay for cell in run.report.cells if cell.replay]
        spread = replays[:: -(-len(replays) // REPLAYS_TIMED)]
        replay = [*COMMAND, "replay", "--runner=qemu"]
        total = sum(
            seconds_of(functools.partial(quietly, *replay, file, status=1)) for file in spread
        )
        measured = ratio(run.report.tensors_judged / run.seconds, len(spread) / total, "a second")
        yield "Tensors judged, against `replay` for each", "at least 1,000", measured

    def docker(self) -> Iterator[Row]:
        quietly(*COMMAND, "setup", "--no-controls", "--runner=docker")
        measured = ratio(self._run("--xarch-runner=docker").seconds, self._baseline.seconds)
        yield "Time under docker, against qemu", "at most 1.2", measured

    def xdist(self) -> Iterator[Row]:
        measured = ratio(self._baseline.seconds, self._run("-n", "2").seconds)
        busy = f"one process keeps {self._baseline.cores_busy:.2f} cores busy"
        yield "Rate with -n 2, against one process", "at least 1.6", f"{measured}; {busy}"

    def one_cell(self) -> Iterator[Row]:
        lab = Lab(Settings())
        site = lab.cache.get(wheels.wheel(lab.wheel_version)) / "site"
        importing = seconds_of(lambda: quietly(*wheels.python_with(site), "import tensorflow"))
        measured = ratio(self._run("-k", ONE_CELL).seconds, importing)
        yield "Time for one cell, against importing TensorFlow", "at most 3", measured

    def workers(self) -> Iterator[Row]:
        """Every request of a run of the int32 cells, sent again with nothing in between."""
        sent: list[tuple[Connection, Message]] = []
        request = Connection.request

        def noting(connection: Connection, message: Message) -> Message:
            sent.append((connection, message))
            return request(connection, message)

        with Lab(Settings(runner="qemu")) as lab:
            with mock.patch.object(Connection, "request", noting):
                _judge(lab, "[int32-")
            judging = seconds_of(lambda: _judge(lab, "[int32-"))
            bare = seconds_of(lambda: [connection.request(message) for connection, message in sent])
        yield "Rate, against the workers' own", "at least 0.5", ratio(bare, judging)

    def growth(self) -> Iterator[Row]:
        with Lab(Settings(runner="qemu")) as lab:
            works: dict[str, Callable[[int], None]] = {
                "cases": lambda times: _judge(lab, ONE_CELL, Profile("", 100 * times)),
                "tensor size": lambda times: _judge(lab, ONE_CELL, size=500_000 * times),
            }
            _judge(lab, ONE_CELL)
            for name, work in works.items():
                large, small = (_cost(functools.partial(work, times)) for times in (10, 1))
                yield f"Time for ten times the {name}", "about 10", ratio(large[0], small[0])
                yield "Host memory for the same", "flat", ratio(large[1], small[1], "MiB")

    def rebuild(self) -> Iterator[Row]:
        """In a cache of its own, so this one takes a whole cold build."""
        cache = Cache(self._scratch / "cache")
        cold = seconds_of(lambda: cache.get(cc.stock_worker(S390X)))
        file = "tensorflow/core/util/tensor_bundle/byte_swap_tensor.cc"
        changed = {file: (pristine_tree(cache, "cc", "") / file).read_bytes() + b"// changed\n"}
        again = seconds_of(lambda: cache.get(cc.patched_worker(S390X, changed)))
        shutil.rmtree(cache.root)
        yield "Time for a cold build, against one patched file", "at least 20", ratio(cold, again)


def _judge(lab: Lab, among: str, profile: Profile = PROFILES["quick"], size: int = 0) -> None:
    runner = CellRunner(lab, Ledger.read(), profile, seed=1)
    for scenario in bundled_scenarios().values():
        one_tensor = replace(scenario, cases=lambda _: Cases([Tensor.seeded("int32", [size], 1)]))
        for cell in (cell for cell in scenario.cells(STOCK_ENDPOINTS) if among in cell.id):
            result = runner.run(one_tensor if size else scenario, cell).result
            if result.verdict not in (Verdict.PASS, Verdict.KNOWN):
                sys.exit(f"{result.id} is {result.verdict}: {result.reason}")


def _cost(work: Callable[[], None]) -> tuple[float, float]:
    """Seconds and peak MiB, from two runs, because tracing slows the work."""
    seconds = seconds_of(work)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def main(arguments: Sequence[str]) -> None:
    measures = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(measures))
    parser.add_argument("-k", default="", help="the cells of the whole runs; default: all")
    chosen = parser.parse_args(arguments)
    if unknown := set(chosen.measures) - set(measures):
        parser.error(f"there is no measure {min(unknown)}")
    rows: list[Row] = [("Measure", "Goal", "Measured")]
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), chosen.k)
        for measure in chosen.measures or measures:
            rows += getattr(benchmark, measure)()
            print(f"{measure}: {rows[-1][2]}", file=sys.stderr)
    print(f"{table(rows)}\n\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main(sys.argv[1:])
