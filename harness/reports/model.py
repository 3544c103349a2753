"""The report. Every output format renders this, and `report.json` is this, field for field."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from harness.cpp.trees import PINNED
from harness.judging.ledger import Harm
from harness.judging.results import CellResult
from harness.probes.changes import FileCoverage
from harness.probes.places import Place
from harness.subjects import SUBJECTS
from harness.subjects.wheel_subject import WheelSubject
from harness.values.cells import Verdict
from harness.values.endpoints import EndpointFacts

FORMAT = 1
MOST_SHARDS = 10_000


@dataclass(frozen=True, kw_only=True)
class PatchFacts:
    name: str
    sha256: str
    taken_by: Mapping[str, tuple[str, ...]]
    """For each file that it touches, the subjects that were built with the change."""
    left_out: tuple[str, ...] = ()
    """Under `--xarch-patch-partly`: each file with hunks that did not apply, and their heads."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """One pytest session."""

    started: str
    seconds: float = 0.0
    complete: bool = False
    planned: int = 0
    """How many cells it set out to run."""
    cell_total: int = 0
    """How many its profile has, with those that were not selected. 0 if that is not on record."""
    op_totals: Mapping[str, int] = field(default_factory=dict)
    """For each subject whose ops it swept, how many its tree has."""
    test_file_total: int = 0
    """If it ran any of TensorFlow's own tests: how many the parts that we build from have."""
    remarks: tuple[str, ...] = ()
    """What a reader would take to be tested, and is not."""
    seed: int
    night_seed: int | None = None
    """For a job of a night: the seed from which its own was made."""
    profile: str
    tf_version: str
    """As asked for, such as `newest`. The endpoints say what that was."""
    cc: str | None = None
    """The C++ tree, as `--xarch-cc` names it. Reports from before that option have none."""
    runner: str
    subject: str | None = None
    patches: tuple[PatchFacts, ...] = ()
    coverage: tuple[FileCoverage, ...] = ()
    """Under `--xarch-coverage`: which of the patches' changed lines ran."""
    places: tuple[Place, ...] = ()
    """Under `--xarch-places`: each place that branches on byte order."""
    shard: tuple[int, int] = (1, 1)
    selection: str = ""
    """A digest of the ids of the cells of all its shards together."""
    harness: str = ""
    hypothesis: str = ""
    """Its version, since another draws other cases from the same seed."""
    ledger: str = ""
    """A digest of the ledger's entries."""

    @property
    def configuration(self) -> str:
        """Runs with one configuration are shards of one whole."""
        tree = None if self.cc in (None, PINNED) else f"cc={self.cc}"
        return "/".join(filter(None, [self.tf_version, self.runner, self.subject, tree]))

    @property
    def name(self) -> str:
        index, count = self.shard
        return f"{self.configuration} shard {index}/{count}" if count > 1 else self.configuration

    @property
    def inherits_ledger(self) -> bool:
        """The ledger describes stock builds, and this run's is not one."""
        return bool(self.patches or self.subject)


@dataclass(frozen=True, kw_only=True)
class FindingFacts:
    title: str
    function: str
    byte_order: bool = True
    """False for a fault that shows on any CPU."""
    extent: str = ""
    """Which trees and wheels have it."""
    has_fix: bool | None = None
    """Whether `tf-crossarch patch` has one. Reports from before it was asked have None."""
    intended: str | None = None
    """The evidence, if TensorFlow means it. It is then not counted among the faults."""
    harm: Harm | None = None


@dataclass(frozen=True, kw_only=True)
class OtherTest:
    """A test of the session that is no cell: a user's own `cross_arch` test, or any that failed."""

    id: str
    failure: str | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    format: Literal[1] = 1
    complete: bool
    """False if a run was cut short or a shard is missing."""
    seed: int
    runs: tuple[Run, ...] = ()
    gaps: tuple[str, ...] = ()
    """Why it is not complete."""
    endpoints: Mapping[str, EndpointFacts]
    findings: Mapping[str, FindingFacts] = field(default_factory=dict)
    cells: tuple[CellResult, ...]
    other_tests: tuple[OtherTest, ...] = ()

    @property
    def configuration(self) -> str:
        """That of the cells that name none. With no runs on record, the endpoints tell."""
        if self.runs:
            return self.runs[0].configuration
        named = sorted(self.endpoints.items())
        versions = [facts.tensorflow for name, facts in named if _is_from_a_wheel(name)]
        runners = [facts.runner for _, facts in named if facts.byteorder == "big"]
        return "/".join(versions[:1] + runners[:1]) or "unknown"

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(cell.verdict for cell in self.cells)

    @property
    def tensors_compared(self) -> int:
        return sum(cell.cases for cell in self.cells if not cell.test_file)

    @property
    def test_cases_run(self) -> int:
        return sum(cell.cases for cell in self.cells if cell.test_file)

    @property
    def cases_set_aside(self) -> int:
        return sum(sum(cell.cases_set_aside.values()) for cell in self.cells)

    @property
    def failed_tests(self) -> list[OtherTest]:
        return [test for test in self.other_tests if test.failure is not None]


def _is_from_a_wheel(endpoint: str) -> bool:
    return issubclass(SUBJECTS.get(endpoint.partition("-")[0], object), WheelSubject)
