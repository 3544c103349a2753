"""Measures each speed goal as a ratio of two things timed in this one run.

    python benchmarks/speed.py [MEASURE...] [-k EXPRESSION]

Run it on an idle machine with a warm cache. It prints a Markdown table.
"""

import argparse
import functools
import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import request_times

from harness.reports.folder import read_report
from harness.reports.markdown import table
from harness.reports.model import Report
from harness.settings import Settings
from harness.subjects.selection import Subjects
from harness.wheels.wheel import python_with

HERE = Path(__file__).absolute().parent
COMMAND = [sys.executable, "-m", "harness"]
ONE_CELL = "const_saved_model[int32-tensor_content-function-full-amd64-to-{}]"
REPEATS = 3
OPERATIONS_SHOWN = 6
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
    def shown(number: float) -> str:
        return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"

    return f"{shown(first / second)} ({shown(first)} against {shown(second)} {unit})"


def quietly(*command: str | Path) -> str:
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if ended.returncode:
        output = (ended.stdout + ended.stderr)[-2000:]
        sys.exit(f"{command} ended with {ended.returncode}:\n{output}")
    return ended.stdout


class Benchmark:
    def __init__(self, scratch: Path, selection: str) -> None:
        self._scratch = scratch
        self._selection = selection

    @functools.cached_property
    def _baseline(self) -> Timed:
        return self._run("-p", request_times.__name__)

    @functools.cached_property
    def _waits(self) -> dict[str, float]:
        """The baseline's seconds, by endpoint and operation."""
        return dict(json.loads((self._baseline.folder / request_times.FILE).read_text()))

    def _run(self, *options: str) -> Timed:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        usual = [
            f"-opythonpath={shlex.quote(str(HERE))}",
            "--hypothesis-seed=1",
            "--xarch-runner=qemu",
            f"--xarch-report={folder}",
        ]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = seconds_of(
            lambda: quietly(*COMMAND, "run", *usual, "-k", self._selection, *options)
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Timed(seconds, read_report(folder), folder, cpu / seconds)

    def emulation(self) -> Iterator[Row]:
        measured = ratio(self._baseline.seconds, self._run("--xarch-controls").seconds)
        yield "Time on s390x, against the amd64 controls", "at most 2", measured
        yield "Tensors compared", "at least 20,000", f"{self._baseline.report.tensors_compared:,}"

    def help(self) -> Iterator[Row]:
        ours, bare = (
            min(seconds_of(functools.partial(quietly, *command)) for _ in range(20))
            for command in ([*COMMAND, "--help"], [sys.executable, "-c", ""])
        )
        yield "`--help`, against starting Python", "at most 5", ratio(ours, bare)

    def docker(self) -> Iterator[Row]:
        """Side by side: from one run to the next, a shared machine drifts by more than the goal."""
        quietly(*COMMAND, "setup", "--no-controls", "--runner=docker")  # Loads the images.
        with ThreadPoolExecutor() as pool:
            docker, qemu = pool.map(self._run, ["--xarch-runner=docker", "--xarch-runner=qemu"])
        yield "Time under docker, against qemu", "at most 1.2", ratio(docker.seconds, qemu.seconds)

    def xdist(self) -> Iterator[Row]:
        both = self._run("-n", "2")
        busy = f"cores busy: {both.cores_busy:.2f} against {self._baseline.cores_busy:.2f}"
        measured = f"{ratio(self._baseline.seconds, both.seconds)}; {busy}"
        yield "Rate with -n 2, against one process", "at least 1.6, or both cores busy", measured

    def one_cell(self) -> Iterator[Row]:
        site = Subjects(Settings()).wheel.site()
        importing = functools.partial(quietly, *python_with(site), "import tensorflow")
        for reader in "cc-s390x", "py-s390x":
            pairs = [
                (self._run("-k", ONE_CELL.format(reader)).seconds, seconds_of(importing))
                for _ in range(REPEATS)
            ]
            cell, bare = (statistics.median(pair[at] for pair in pairs) for at in (0, 1))
            measured = ratio(cell, bare)
            yield f"Time for one {reader} cell, against importing TensorFlow", "at most 3", measured

    def workers(self) -> Iterator[Row]:
        """In one process nothing else runs while a worker answers, so that is its own rate."""
        answering = sum(
            t for key, t in self._waits.items() if not key.endswith(request_times.START)
        )
        tensors = self._baseline.report.tensors_compared
        measured = ratio(tensors / self._baseline.seconds, tensors / answering, "a second")
        yield "Rate, against the workers' own", "at least 0.5", measured

    def growth(self) -> Iterator[Row]:
        def cost(cases: int, elements: int) -> list[float]:
            arguments = (str(cases), str(elements))
            return list(json.loads(quietly(sys.executable, HERE / "growth.py", *arguments)))

        large, small = cost(1000, 0), cost(100, 0)
        yield "Memory for 1,000 cases a cell, against 100", "flat", ratio(large[1], small[1], "MiB")
        yield "Time for the same", "linear", ratio(large[0], small[0])
        large, small = cost(1, 10_000_000), cost(1, 1_000_000)
        yield "Time for a 40 MB tensor, against 4 MB", "linear", ratio(large[0], small[0])
        yield "Memory for the same", "", ratio(large[1], small[1], "MiB")

    def profile(self) -> Iterator[Row]:
        """Where the baseline's time goes."""
        longest = sorted(self._waits.items(), key=lambda wait: -wait[1])
        parts = {
            **dict(longest[:OPERATIONS_SHOWN]),
            "other requests and starts": sum(wait for _, wait in longest[OPERATIONS_SHOWN:]),
            "the host": self._baseline.seconds - sum(self._waits.values()),
        }
        for part, seconds in parts.items():
            goal = "at most 12%" if part == "the host" else ""
            yield f"Share of the time: {part}", goal, f"{seconds / self._baseline.seconds:.0%}"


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
            for row in getattr(benchmark, measure)():
                print(f"{row[0]}: {row[2]}", file=sys.stderr)
                rows.append(row)
    print(f"{table(rows)}\n\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main(sys.argv[1:])
