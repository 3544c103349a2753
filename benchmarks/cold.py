"""Measures set-up, runs and patches from an empty cache, against another commit's.

    python benchmarks/cold.py COMMIT FOLDER [MEASURE...]

It clones this project's HEAD and COMMIT into the folder, each with a `.venv` and caches of its own.
What it has measured is kept there, so the same command takes up a run that was stopped.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil
from keras_models import export
from speed import HERE, Row, quietly, ratio

from harness.reports.markdown import table

PYTEST, OUR_COMMAND = ".venv/bin/pytest", ".venv/bin/tf-crossarch"
SAME_CASES = ("--xarch-runner=qemu", "--hypothesis-seed=1")
ONE_CELL = "const_saved_model[int64-tensor_content-function-full-amd64-to-cc-s390x]"
# Each file, with the head of a function that gets a statement which does nothing.
PATCHED = {
    "byte_swap_tensor.cc": ("core/util/tensor_bundle", r" ByteSwapBuffer\([^{]*\{\n"),
    "node_properties.cc": ("core/framework", r"::CreateFromNodeDef\([^{]*\{\n"),
    "decode_raw_op.cc": ("core/kernels", r"void Compute\(.*\n"),
}


@dataclass(frozen=True)
class Cost:
    cpu: float
    clock: float
    gigabytes: float
    """The most that all its processes held at once."""


class Clone:
    def __init__(self, commit: str, folder: Path) -> None:
        self._commit, self._folder = commit, folder

    def tabular_model(self) -> Path:
        """As `repair` leaves it."""
        folder = self._folder / "models"
        if not (folder / "repaired").exists():
            export(folder, "tabular")
            command = self._installed() / OUR_COMMAND
            quietly(command, "repair", folder / "tabular", "-o", folder / "repaired")
        return folder / "repaired"

    def first_run(self) -> Cost:
        return self._main_job("first")

    def later_run(self, name: str = "later") -> Cost:
        self.first_run()
        return self._main_job(name)

    def cpu_for_tests(self) -> float:
        """They include a later run. An empty cache adds what the first run spent on set-up."""
        set_up = self.first_run().cpu - self.later_run().cpu
        return set_up + self._cost("tests", PYTEST, "-n", "2").cpu

    def verdicts(self, file: str) -> list[Cost]:
        """On one patch to the file, and then on another."""
        command = OUR_COMMAND, "run", *SAME_CASES, "-k", ONE_CELL
        return [
            self._cost(f"{file}-{n}", *command, f"--xarch-patch={self._patch(file, n)}")
            for n in (1, 2)
        ]

    def proofs(self, file: str) -> list[Cost]:
        command = OUR_COMMAND, "prove", *SAME_CASES, "-n", "2"
        return [
            self._cost(f"prove-{n}", *command, f"--patch={self._patch(file, n)}") for n in (3, 4)
        ]

    def verification(self, name: str, model: Path, *options: str) -> Cost:
        """With a cache that only `verify` fills."""
        command = OUR_COMMAND, "verify", "--runner=qemu", str(model), *options
        return self._cost(f"verify-{name}", *command, cache="models-cache")

    def _main_job(self, name: str) -> Cost:
        report = f"--xarch-report={self._folder / name}"
        return self._cost(name, PYTEST, "-m", "cross_arch", "-n", "2", *SAME_CASES, report)

    def _patch(self, file: str, number: int) -> Path:
        self.first_run()
        folder, head = PATCHED[file]
        path = f"tensorflow/{folder}/{file}"
        (source,) = self._folder.glob(f"cache/cc-tree-*/source/{path}")
        found = re.search(head, text := source.read_text())
        assert found, f"{path} has no {head}"
        line, following = text.count("\n", 0, found.end()) + 1, text[found.end() :].split("\n")[0]
        before = text[: found.end()].split("\n")[-2]
        hunk = f"@@ -{line - 1},2 +{line - 1},3 @@\n {before}\n+(void){number};\n {following}\n"
        patch = self._folder / f"{file}-{number}.diff"
        patch.write_text(f"--- a/{path}\n+++ b/{path}\n{hunk}")
        return patch

    def _cost(self, name: str, *command: str, cache: str = "cache") -> Cost:
        record, output = self._folder / f"{name}.json", self._folder / f"{name}.txt"
        if not record.exists():
            root = self._installed()
            if name.endswith("first"):  # An attempt that was stopped has left a part of it.
                shutil.rmtree(self._folder / cache, ignore_errors=True)
            status, cost = _measured(command, root, self._folder / cache, output)
            print(f"{output}: {cost}", file=sys.stderr)
            if status:
                sys.exit(f"{command} ended with {status}; see {output}")
            record.write_text(json.dumps(asdict(cost)))
        return Cost(**json.loads(record.read_text()))

    def _installed(self) -> Path:
        root = self._folder / "project"
        if not (root / OUR_COMMAND).exists():
            shutil.rmtree(root, ignore_errors=True)
            quietly("git", "clone", HERE.parent, root)
            quietly("git", "-C", root, "checkout", self._commit)
            quietly(sys.executable, "-m", "venv", root / ".venv")
            quietly(root / ".venv/bin/pip", "install", "-e", f"{root}[dev]")
        return root


def _measured(command: tuple[str, ...], root: Path, cache: Path, output: Path) -> tuple[int, Cost]:
    env = os.environ | {"TF_CROSSARCH_CACHE": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    started, peak = time.perf_counter(), 0
    with output.open("w") as file, ThreadPoolExecutor(1) as waiter:
        process = psutil.Popen(command, cwd=root, env=env, stdout=file, stderr=file)
        ending = waiter.submit(os.wait4, process.pid, 0)
        while not wait([ending], timeout=1).done:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(p.memory_info().rss for p in process.children(recursive=True)))
    _, status, used = ending.result()
    cost = Cost(used.ru_utime + used.ru_stime, time.perf_counter() - started, peak / 1e9)
    return os.waitstatus_to_exitcode(status), cost


def _side_by_side(cpu_of: Callable[[Clone], float], this: Clone, other: Clone) -> str:
    """Within an hour, a shared machine's speed drifts by more than the goals."""
    with ThreadPoolExecutor() as pool:
        ours, theirs = pool.map(cpu_of, [this, other])
    return ratio(ours, theirs)


def first(this: Clone, other: Clone) -> Iterator[Row]:
    measured = _side_by_side(lambda clone: clone.first_run().cpu, this, other)
    yield "CPU for the README's first command, from an empty cache", "at most 0.45", measured
    peak = this.first_run().gigabytes / len(os.sched_getaffinity(0))
    yield "Peak memory of all its processes, for each core", "at most 2 GB", f"{peak:.2f} GB"


def later(this: Clone, other: Clone) -> Iterator[Row]:
    _side_by_side(lambda clone: clone.first_run().cpu, this, other)
    measured = _side_by_side(lambda clone: clone.later_run().cpu, this, other)
    yield "CPU for a later run", "at most 0.75", measured


def patches(this: Clone, other: Clone) -> Iterator[Row]:
    for file in "byte_swap_tensor.cc", "node_properties.cc":
        pairs = zip(other.verdicts(file), this.verdicts(file), strict=True)
        for (theirs, ours), which, goal in zip(pairs, ("A", "Another"), (1.25, 1.0), strict=True):
            measured = ratio(ours.clock, theirs.clock)
            yield f"{which} patch to {file}: time to a verdict", f"at most {goal}", measured


def prove(this: Clone, _other: Clone) -> Iterator[Row]:
    second, alone = this.proofs("decode_raw_op.cc")[1], this.later_run("alone")
    what = "Time for a second `prove` of a line in decode_raw_op.cc, against our later run"
    yield what, "at most 0.5", ratio(second.clock, alone.clock)


def tests(this: Clone, other: Clone) -> Iterator[Row]:
    measured = _side_by_side(Clone.cpu_for_tests, this, other)
    yield "CPU for the README's test command, from an empty cache", "at most 0.5", measured


def verify(this: Clone, other: Clone) -> Iterator[Row]:
    model = this.tabular_model()
    for name, signature, what, goal in (
        ("first", "examples", "the first `verify` of a tabular model, from an empty cache", 0.4),
        ("another", "serve", "another signature of it", 0.2),
    ):
        cpu_of = functools.partial(_cpu_to_verify, name, model, f"--signature={signature}")
        yield f"CPU for {what}", f"at most {goal}", _side_by_side(cpu_of, this, other)
    # The first builds the kernels for all signatures.
    _, few, many = (
        this.verification(f"{count}-rows", model, f"--inputs={_rows(model.parent, count)}")
        for count in (10, 10_000, 100_000)
    )
    yield "CPU for 100,000 rows of a CSV, against 10,000", "at most 10", ratio(many.cpu, few.cpu)
    yield "Peak memory for the same", "flat", f"{many.gigabytes / few.gigabytes:.2f}"


def _cpu_to_verify(name: str, model: Path, option: str, clone: Clone) -> float:
    return clone.verification(name, model, option).cpu


def _rows(folder: Path, count: int) -> Path:
    rows = (f"{n % 50_000 / 100},{('DE', 'JP', 'US')[n % 3]},5411\n" for n in range(count))
    path = folder / f"{count}.csv"
    path.write_text("amount,country,merchant\n" + "".join(rows))
    return path


MEASURES: dict[str, Callable[[Clone, Clone], Iterator[Row]]] = {
    measure.__name__: measure for measure in (first, later, patches, prove, tests, verify)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("folder", type=Path)
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=", ".join(MEASURES))
    chosen = parser.parse_args()
    if unknown := set(chosen.measures) - set(MEASURES):
        parser.error(f"there is no measure {min(unknown)}")
    names = (
        quietly("git", "-C", HERE, "rev-parse", "--short", commit).strip()
        for commit in ("HEAD", chosen.commit)
    )
    this, other = (Clone(name, chosen.folder.absolute() / name) for name in names)
    rows = [row for name in chosen.measures or MEASURES for row in MEASURES[name](this, other)]
    print(table([("Measure", "Goal", "Measured"), *rows]))
    print(f"\nOn {len(os.sched_getaffinity(0))} cores.")


if __name__ == "__main__":
    main()
