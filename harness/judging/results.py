"""What became of one cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

from harness.errors import Lack
from harness.judging.diagnosis import Cause, Difference
from harness.values.cells import Side, Verdict


@dataclass(frozen=True, kw_only=True)
class Control:
    """The same case, run amd64 to amd64 on the same subjects."""

    outcome: Literal["passes", "fails", "not run"]
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The smallest case found that shows a failure or a known fault."""

    side: Side
    endpoint: str
    case: str
    difference: Difference
    control: Control | None = None


@dataclass(frozen=True, kw_only=True)
class CellResult:
    id: str
    scenario: str
    dtype: str | None
    encoding: str | None
    placement: str | None
    variant: str | None = None
    op: str | None = None
    """The op that the cell runs, as its runtime spells it."""
    test_file: str | None = None
    """The test of TensorFlow's own that the cell runs, from the root of the tree."""
    writer: str
    reader: str
    cases: int
    """How many tensors were really judged, or how many of the test's cases ran."""
    failed_cases: tuple[str, ...] = ()
    """Of a test: all that failed in a way that nothing explains."""
    cases_stopped: int = 0
    """How many more ended in a refusal or a crash, and so left no value to judge."""
    cases_set_aside: Mapping[str, int] = field(default_factory=dict)
    """How many more prove nothing about byte order, by the reason."""
    verdict: Verdict
    finding: str | None = None
    replay: str | None = None
    known_faults: tuple[str, ...] = ()
    """Every ledger entry that showed here; `finding` is the one that decided the verdict."""
    reason: str | None = None
    lack: Lack | None = None
    """For a test that is unsupported, if it is for one of these reasons."""
    problem: Problem | None = None
    entered_the_patch: bool | None = None
    """Under `--xarch-coverage`, for a patch to kernels' statements: whether it ran their files."""
    configuration: str | None = None
    """Set in a report that joins runs on different versions or runners."""

    @property
    def has_run(self) -> bool:
        """Whether TensorFlow was held to anything here."""
        return self.cases + self.cases_stopped > 0

    @property
    def symptom(self) -> tuple[str, ...] | None:
        """What tells two failures apart, so that an old one does not hide a new one."""
        if self.problem is None:
            return None
        difference = self.problem.difference
        return self.problem.side, difference.cause_id or Cause.of_sentence(difference.cause).id

    def newly_failing(self, before: "CellResult | None") -> list[str]:
        return [name for name in self.failed_cases if not before or name not in before.failed_cases]

    @property
    def topic(self) -> str:
        """Its op or its test, or else its scenario."""
        return self.op or PurePosixPath(self.test_file or self.scenario).stem

    @property
    def route(self) -> tuple[str, str]:
        """The writer and the reader, without their configuration."""
        return self.writer.partition("@")[0], self.reader.partition("@")[0]

    @property
    def direction(self) -> str:
        return " to ".join(name.partition("-")[2] for name in self.route)
