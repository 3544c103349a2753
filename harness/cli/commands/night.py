"""Run a matrix of TensorFlow versions, runners and shards, and publish it as one report.

Other arguments go to pytest in every job. Exits 1 unless the night is complete, green and no
worse than the one before.
"""

import argparse
import contextlib
import itertools
import re
import secrets
import sys
from dataclasses import dataclass
from pathlib import Path

from harness.cache.pins import holding_to
from harness.cache.store import Cache
from harness.cli.arguments import add_json_option
from harness.cpp import chromium
from harness.cpp.trees import NAMED_TREES, NEWEST, PINNED
from harness.errors import BadInputError, HarnessError
from harness.plugin.options import RUNNERS
from harness.progress import progress
from harness.reports import terminal
from harness.reports.comparison import colour_beside
from harness.reports.folder import read_report, report_json
from harness.reports.model import MOST_SHARDS
from harness.reports.nights import Night, job_name
from harness.reports.storage import to_json
from harness.run import run_cells
from harness.settings import Selection, Settings, seed_from
from harness.wheels.releases import pin_for

TAKES_PYTEST_ARGUMENTS = True
_SET_BY_THE_MATRIX = ("--xarch-tf-version", "--xarch-runner", "--xarch-shard", "--xarch-report")


@dataclass(frozen=True)
class _Job:
    name: str
    tf_version: str
    cc: str
    """Empty for the default tree."""
    runner: str
    shard: str
    seed: int
    """The night's."""
    has_all_tests: bool
    """Of TensorFlow's own. They depend on the tree alone, so one entry runs them for each."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    versions = "default: newest. V+TREE also names the C++ tree, as in nightly+newest"
    option("--tf-versions", type=_names, default=["newest"], metavar="V,V", help=versions)
    option("--runners", type=_names, default=["auto"], metavar="R,R", help="default: auto")
    option("--shards", type=int, default=1, metavar="N", help="default: 1")
    more = "more shards for the first entry of each tree, which runs its tests; default: 0"
    option("--test-shards", type=int, default=0, metavar="N", help=more)
    option("--seed", type=int, default=secrets.randbits(32), help="default: a fresh one")
    option("--folder", type=Path, default=Path("night"), metavar="DIR", help="default: night")
    option("--previous", type=Path, metavar="DIR", help="default: the last night in --folder")
    step = parser.add_mutually_exclusive_group().add_argument
    step("--plan", action="store_true", help="only print the jobs, as JSON")
    step("--job", metavar="NAME", help="only run this job")
    step("--publish", action="store_true", help="only merge, compare and render")
    add_json_option(parser)


def execute(arguments: argparse.Namespace) -> int:
    jobs, night = _jobs(arguments), Night(arguments.folder)
    _check(arguments, jobs)
    if arguments.plan:
        pins = _pins(jobs)
        print(to_json({"include": [{**vars(job), "pins": pins} for job in jobs]}))
        return 0
    chosen = [] if arguments.publish else [j for j in jobs if arguments.job in (None, j.name)]
    with holding_to(_pins(chosen)):
        if chosen:
            night.begin([job.name for job in chosen], arguments.seed)
        status = max((_run(job, night, arguments) for job in chosen), default=0)
    if arguments.job:
        return status

    previous = arguments.previous or night.previous
    report, comparison = night.publish([job.name for job in jobs], previous)
    if arguments.json:
        print(report_json(report, comparison))
    else:
        print(terminal.render(report, comparison), end="\n\n")
        changes = comparison and terminal.render_comparison(comparison, night.folder)
        print(changes or "There is no earlier night to compare with.")
    return status if colour_beside(report, comparison).is_green else 1


def _names(text: str) -> list[str]:
    if not re.fullmatch(r"\w[\w.+]*(,\w[\w.+]*)*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of names with commas between")
    return list(dict.fromkeys(text.split(",")))


def _jobs(arguments: argparse.Namespace) -> list[_Job]:
    if not 1 <= (count := arguments.shards) <= MOST_SHARDS:
        raise BadInputError(f"--shards must be from 1 to {MOST_SHARDS}")
    if not 0 <= (more := arguments.test_shards) <= MOST_SHARDS - count:
        raise BadInputError(f"--test-shards must be from 0 to {MOST_SHARDS - count}")
    jobs: list[_Job] = []
    for versions, runner in itertools.product(arguments.tf_versions, arguments.runners):
        wheel, _, tree = versions.partition("+")
        is_first = all((job.cc or PINNED) != (tree or PINNED) for job in jobs)
        shards = count + more * is_first
        for shard in range(1, shards + 1):
            name, part = job_name(versions, runner, shard), f"{shard}/{shards}"
            jobs.append(_Job(name, wheel, tree, runner, part, arguments.seed, is_first))
    return jobs


def _pins(jobs: list[_Job]) -> str:
    """A name that cannot be resolved is left to its jobs, which say why while the others run."""
    cache, pins = Cache(), dict[str, object]()
    for wanted in dict.fromkeys(job.tf_version for job in jobs):
        with contextlib.suppress(HarnessError):
            pins[wanted] = pin_for(cache, wanted)
    if any(job.cc == NEWEST for job in jobs):
        with contextlib.suppress(HarnessError):
            pins[chromium.PINNED.package] = chromium.newest(cache)
    return to_json(pins)


def _check(arguments: argparse.Namespace, jobs: list[_Job]) -> None:
    if unknown := set(arguments.runners) - set(RUNNERS):
        raise BadInputError(f"there is no runner {min(unknown)}, only {', '.join(RUNNERS)}")
    if unknown := {job.cc for job in jobs} - {"", *NAMED_TREES}:
        raise BadInputError(f"there is no C++ tree {min(unknown)}, only {', '.join(NAMED_TREES)}")
    if arguments.job not in (None, *(names := [job.name for job in jobs])):
        raise BadInputError(f"there is no job {arguments.job}, only {', '.join(names)}")
    for argument in arguments.pytest_arguments:
        if arguments.plan or arguments.publish:
            raise BadInputError(f"{argument} is for pytest, which this step does not run")
        if argument.partition("=")[0] in _SET_BY_THE_MATRIX:
            raise BadInputError(f"the night sets {argument} itself; see `night --help`")
    if arguments.previous:
        if arguments.previous.resolve() == arguments.folder.resolve():
            raise BadInputError("--previous is the night's own folder; leave it out")
        if not arguments.previous.is_dir():
            raise BadInputError(f"--previous {arguments.previous} is no folder of a night")
        read_report(arguments.previous)


def _run(job: _Job, night: Night, arguments: argparse.Namespace) -> int:
    seed = seed_from(f"{job.seed} {job.name}")
    progress.info("job %s of the night with seed %s; its own seed is %s", job.name, job.seed, seed)
    settings = Settings(
        tf_version=job.tf_version,
        cc=job.cc or None,
        runner=job.runner,
        seed=seed,
        has_only_quick_tests=not job.has_all_tests,
        night_seed=job.seed,
        report_folder=night.job_folder(job.name).absolute(),
    )
    index, count = map(int, job.shard.split("/"))
    selection = Selection(pytest_arguments=arguments.pytest_arguments, shard=(index, count))
    result = run_cells(settings, selection, sys.stderr if arguments.json else None)
    if arguments.job and arguments.json and result.report:
        print(report_json(result.report))
    return result.status
