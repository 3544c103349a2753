"""Runs a fix's regression test, which is then the fault's reproducer."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from harness.engine.client import Client, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.errors import without_home
from harness.explaining.reproducer_runs import Ending, Tried
from harness.explaining.reproducers import CPP, PYTHON, Reproducer
from harness.fixes.catalogue import Commit, RegressionTest
from harness.fixes.regression_tests import standalone
from harness.fixes.style import formatted
from harness.kinds.upstream_tests.running import UpstreamProgram, endpoint_for
from harness.patches.diffs import Patch
from harness.patches.edit_rules import diff_of
from harness.protocol.messages import RunPythonTest
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.py import Py
from harness.values.architectures import S390X
from harness.values.endpoints import Endpoint


def tried_tests(pool: WorkerPool, commit: Commit) -> Iterator[Tried]:
    """Each as a file of its own. One that this version cannot run is left out."""
    for test in sorted(commit.tests, key=lambda test: not test.is_python):
        if test.is_python:
            text = standalone(test)
            there, here = python_endings(pool, test)
        else:
            text = formatted(pool.subjects.cache, "", standalone(test))
            path = str(PurePosixPath(test.path).with_name("reproducer_test.cc"))
            patches = (*pool.settings.patches, Patch(CPP, diff_of(path, None, text)))
            with WorkerPool(replace(pool.settings, patches=patches), pool.subjects.cache) as own:
                there, here = (cpp_ending(own, test, path, on) for on in (False, True))
        if here and (there or test.needs_native_code):
            yield Tried(Reproducer(PYTHON if test.is_python else CPP, text, {}), there, here)


def python_endings(pool: WorkerPool, test: RegressionTest) -> Sequence[Ending | None]:
    """On s390x, and on amd64."""

    def on(endpoint: Endpoint) -> Ending | None:
        try:
            ran = Client(pool, endpoint).ask(
                RunPythonTest({PYTHON: standalone(test).encode()}, PYTHON)
            )
        except TensorFlowError:
            return None
        return Ending(ran.status != 0, without_home(ran.output), {})

    there = None if test.needs_native_code else on(Endpoint.of(Py.name, S390X))
    return there, on(REFERENCE_ENDPOINT)


def cpp_ending(
    pool: WorkerPool, test: RegressionTest, path: str, on_amd64: bool = False
) -> Ending | None:
    """Of the test's cases, which the pool's patches put in that file."""
    program = UpstreamProgram(pool.subjects, endpoint_for(path), path)
    program = program.on_amd64 if on_amd64 else program
    if reason := program.why_unbuilt:
        return Ending(True, reason, {}) if test.fails_to_compile else None
    client = Client(pool, program.endpoint)
    endings = program.run(pool, client, test.cases)
    failures = [f"{name}: {each.failure.text}" for name, each in endings.items() if each.failure]
    if not failures and any(each.skipped for each in endings.values()):
        return None
    return Ending(bool(failures), without_home("\n".join(failures)), {})
