"""One test file on one endpoint: its program, its cases, and how each of them ends."""

import functools
import math
import re
import signal
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.cache.store import BuildStep
from harness.cpp.contents import Contents
from harness.cpp.recipe import Recipe
from harness.cpp.upstream.bazel import XLA_ROOT, data_of
from harness.cpp.upstream.programs import Programs
from harness.engine.client import Client, TensorFlowError
from harness.engine.pool import WorkerPool
from harness.errors import CouldNotRunError, DiskFullError
from harness.host import says_disk_is_full
from harness.judging.observations import Anomaly
from harness.probes.changes import ENTERED
from harness.protocol.messages import CaseEvents, ListTestCases, RunTestCases
from harness.protocol.programs import Program
from harness.subjects.builds import Builds
from harness.subjects.cc import Cc
from harness.subjects.lite import Lite
from harness.subjects.lite.recipe import is_lites
from harness.subjects.selection import Subjects
from harness.subjects.tree_subject import TreeSubject
from harness.values.architectures import S390X
from harness.values.endpoints import Endpoint

# Of the limit for one request, so that the worker always answers in time.
_SHARE_TO_START_IN = 0.3
_LINES_SHOWN = 12
_MISSED_OP = re.compile(
    r"(?:Op type not registered|to support Op|No registered|OpKernel for op) \\?'?(\w+)"
)


@dataclass(frozen=True)
class Pace:
    """In shares of the time for a request."""

    case: float
    file: float = math.inf
    """After this, no more cases are begun."""


PATIENT = Pace(0.6)


@dataclass
class Ending:
    failure: Anomaly | None = None
    skipped: str | None = None
    """Why the case proves nothing, if it does not."""
    log: str = ""
    is_out_of_time: bool = False
    cpu_seconds: float = 0

    @property
    def in_brief(self) -> str:
        text = " ".join(self.failure.text.split()) if self.failure else "it passes"
        return re.sub(r"Value of: .*? Actual:", "", text, count=1)


@dataclass(frozen=True)
class UpstreamProgram:
    subjects: Subjects
    endpoint: Endpoint
    test: str
    is_kept: bool = True
    """Whether it stays in the cache. All of a tree's would take tens of gigabytes."""
    more_ops: frozenset[str] = frozenset()
    """Those that it turned out to need, besides those that its text names."""
    is_stock: bool = False
    """Whether it is without the run's patches."""

    @property
    def stock(self) -> "UpstreamProgram":
        return replace(self, is_stock=True)

    @property
    def on_amd64(self) -> "UpstreamProgram":
        return replace(self, endpoint=self.endpoint.control)

    @property
    def is_patched(self) -> bool:
        """Whether the test file itself is."""
        return self.test in self._changed

    @property
    def root(self) -> Path:
        return self._subject.source()

    @property
    def text(self) -> str:
        """Empty if there is no such file."""
        return self._changed.get(self.test, self._subject.original(self.test)).decode("latin-1")

    @functools.cached_property
    def step(self) -> BuildStep:
        probes = self._subject.probes(self._changed)
        return self._programs.of(self.test, self._changed, probes, self.more_ops, self.is_kept)

    @property
    def step_for_set_up(self) -> BuildStep:
        return self.step if self.is_kept else self._programs.shared

    def with_ops_missed_in(self, endings: Iterable[Ending]) -> "UpstreamProgram":
        """A helper may add an op to a graph, and only TensorFlow's complaint tells which."""
        said = "\n".join(f"{each.failure}\n{each.log}" for each in endings if each.failure)
        missed = {*_MISSED_OP.findall(said)}.intersection(self._subject.ops())
        return replace(self, more_ops=self.more_ops | missed)

    def discard(self, pool: WorkerPool) -> None:
        cache = self.subjects.cache
        if not self.is_kept and cache.has(self.step):
            pool.forget(self._program)
            cache.remove(self.step)

    @property
    def why_unbuilt(self) -> str | None:
        return self.unbuilt.get(self.test)

    @property
    def unbuilt(self) -> Mapping[str, str]:
        """The test itself, or else any ops that it had to do without, each with the reason."""
        return Contents.of(self.subjects.cache.get(self.step)).unbuilt

    def case_names(self, pool: WorkerPool) -> list[str]:
        with pool.trying(self.endpoint, self._program):
            try:
                names = Client(pool, self.endpoint).ask(ListTestCases()).names
            except TensorFlowError as error:
                raise CouldNotRunError(f"{self.test} cannot list its cases: {error}") from error
        return [n for n in names if "DISABLED_" not in n and not n.startswith("GoogleTestVerif")]

    def run(
        self, pool: WorkerPool, client: Client, names: Sequence[str], pace: Pace = PATIENT
    ) -> dict[str, Ending]:
        """After a crash or a time-out, the cases that are left run in a new process."""
        limit, data, began = pool.settings.timeout, self._data(), time.monotonic()
        seconds = max(1, int(limit * pace.case)), int(limit * min(pace.file, _SHARE_TO_START_IN))
        endings: dict[str, Ending] = {}
        with pool.trying(self.endpoint, self._program):
            while left := [name for name in names if name not in endings]:
                reply = client.ask(RunTestCases(data, left, *seconds))
                if reply.status:  # It cannot say what it ran, so it may have been the patch.
                    pool.probes_met.setdefault(self.endpoint, set()).add(ENTERED)
                endings |= _endings(reply, left, seconds[0])
                if time.monotonic() - began > limit * pace.file:
                    break
        return endings

    @property
    def _subject(self) -> TreeSubject[Recipe]:
        subject = self.subjects[self.endpoint.subject]
        assert isinstance(subject, TreeSubject)
        return subject

    @property
    def _changed(self) -> Mapping[str, bytes]:
        return {} if self.is_stock else Builds(self.subjects).changed_files(self.endpoint)

    @property
    def _program(self) -> Program:
        program = self._subject.program_in(self.endpoint.architecture, self.step)
        return replace(program, is_confined=True)  # Some were written for Bazel's sandbox.

    @property
    def _programs(self) -> Programs:
        return self._subject.test_programs(self.endpoint.architecture)

    def _data(self) -> dict[str, bytes]:
        """It travels with the request, since a container has no other way to it."""
        files = data_of(self.root, self.test)
        return {f.removeprefix(f"{XLA_ROOT}/"): (self.root / f).read_bytes() for f in files}


def endpoint_for(test: str) -> Endpoint:
    return Endpoint.of(Lite.name if is_lites(test) else Cc.name, S390X)


def _endings(reply: CaseEvents, asked: Sequence[str], seconds: int) -> dict[str, Ending]:
    """Of at least one of the cases that were asked for."""
    endings: dict[str, Ending] = {}
    name, ending, assertions = None, Ending(), list[str]()
    for event, content in reply.events:
        text = content.decode(errors="replace").strip()
        if event == "started":
            name = text
        elif event == "failed":
            assertions.append(text)
        elif event == "skipped":
            ending.skipped = "The case skips itself"
        elif event == "took":
            ending.cpu_seconds = float(text)
        elif name:
            endings[name] = replace(ending, failure=_failed(assertions), log=text)
            name, ending, assertions = None, Ending(), []
    if name or reply.status:
        # If none was running, it was the set-up of the next, or else the clean-up of the last.
        name = name or next((each for each in asked if each not in endings), asked[-1])
        log = reply.log.decode(errors="replace")
        failure, is_late = _cut_short(reply.status, log, seconds), reply.status == -signal.SIGALRM
        endings[name] = Ending(failure, log=log, is_out_of_time=is_late)
    elif assertions and endings:  # In the clean-up of the last suite.
        endings[[*endings][-1]] = Ending(_failed(assertions))
    if any(says_disk_is_full(f"{each.failure}{each.log}") for each in endings.values()):
        raise DiskFullError("No space left on device, where a test keeps its files")
    if endings.keys().isdisjoint(asked):
        return {name: Ending(skipped="This version has no such case") for name in asked}
    return endings


def _failed(assertions: Sequence[str]) -> Anomaly | None:
    return Anomaly("assertion", "\n".join(assertions)) if assertions else None


def _cut_short(status: int, log: str, seconds: int) -> Anomaly:
    if status == -signal.SIGKILL:
        raise CouldNotRunError("a test case was ended by SIGKILL. Check for a lack of memory")
    if status == -signal.SIGALRM:
        return Anomaly(
            "assertion", f"no end in {seconds} s. If it is only slow, raise --xarch-timeout"
        )
    how = signal.Signals(-status).name if status < 0 else f"exit status {status} in mid-case"
    # The stack's addresses say nothing, since the program has no symbols.
    lines = [line for line in log.splitlines() if not line.lstrip().startswith(("@ ", "*** "))]
    last_words = (f"    {line[:300]}" for line in lines[-_LINES_SHOWN:])
    return Anomaly("crash", "\n".join([how, *last_words]))
