"""What every kind of cell gives the engine, and where the bundled scenarios are found."""

import functools
import importlib.util
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from hypothesis import strategies as st

from harness.bundled import bundled_folder
from harness.cache.store import BuildStep
from harness.engine.profiles import Profile
from harness.engine.trial import Trial
from harness.judging import shrinking
from harness.judging.shrinking import Fit
from harness.protocol.programs import Ops
from harness.subjects.selection import Subjects
from harness.values.cases import Case
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint

if TYPE_CHECKING:
    from harness.engine.batches import PreparedCell
    from harness.engine.pool import WorkerPool


@dataclass(frozen=True)
class Cases:
    examples: Sequence[Case] = ()
    strategy: st.SearchStrategy[Any] | None = None
    fit: Callable[[Any], Case] = lambda case: case
    """Turns any example, drawn or shrunk case into the nearest one that the scenario can run."""
    share: float = 1.0
    """How many cases to draw, as a multiple of the profile's number."""


@dataclass(frozen=True)
class Scope:
    """What a run tests, and how hard."""

    subjects: Subjects
    profile: Profile


class Scenario(ABC):
    """A promise about TensorFlow. Each subclass is a kind of cell; pytest collects the instances.

    A kind lists its cells and their cases, and records what a run of some cases gave. The engine
    judges that against the ledger, and confirms, shrinks, controls, reports and replays a failure.
    """

    name: str
    checks: Collection[str] = ()
    """The names of its checks besides the usual ones, for a ledger's `what`. `*` is a wildcard."""
    batch_size: int = 32
    builds_kernels: ClassVar[bool] = False
    """Whether its cells run kernels that are built only on demand, which a patch may change."""
    has_named_cases: ClassVar[bool] = False
    """Whether its cases are `named_cases`. Each then counts, and is reported, however it ends."""

    @abstractmethod
    def cells(self, endpoints: Sequence[Endpoint], scope: Scope | None = None) -> Iterable[Cell]:
        """With no scope, those that every run has."""

    @abstractmethod
    def cases_in(self, cell: Cell, scope: Scope) -> Cases: ...

    @abstractmethod
    def run(self, trial: Trial, cases: list[Any], prepared: "PreparedCell") -> None:
        """Ask the trial's endpoints about these cases, and record the answers in it."""

    def can_test(self, op: str) -> bool:
        """Whether it is known, with no tree to ask, that the night has a cell for this op."""
        return False

    def named_cases(self, prepared: "PreparedCell") -> Sequence[str]:
        """Those that only the endpoint can list."""
        return ()

    def steps_for(self, cell: Cell, scope: Scope) -> Sequence[BuildStep]:
        """What the cell needs in the cache, besides its endpoints."""
        return ()

    def kernels_for(self, cell: Cell, scope: Scope) -> Ops:
        """What the cell's reader will need built, so that a run builds all of it in one step."""
        return {}

    def build_for(self, prepared: "PreparedCell", cases: Sequence[Case]) -> None:  # noqa: B027
        """Give the endpoints what these cases need, or raise UnsupportedError."""

    def finish(self, cell: Cell, pool: "WorkerPool") -> None:  # noqa: B027
        """Remove what was made for this cell alone."""

    def shrink(self, case: Case, fit: Fit, still_fails: Callable[[Case], bool]) -> Case:
        return shrinking.shrink(case, fit, still_fails)

    def is_blind(self, cases: Sequence[Case]) -> bool:
        """Whether a wrong swap would pass them all."""
        return shrinking.is_blind(cases)

    def describe(self, case: Case) -> str:
        """For a report, and for a ledger's `call`."""
        return repr(case)

    @property
    def location(self) -> tuple[Path, int]:
        """The file and the line of its definition."""
        return Path(inspect.getfile(type(self))), 1


def kernels_of(cells: Sequence[tuple[Scenario, Cell]], scope: Scope) -> Callable[[Endpoint], Ops]:
    """By endpoint, what these cells need built."""

    @functools.cache
    def planned(endpoint: Endpoint) -> Ops:
        wanted: dict[str, set[str]] = {}
        for each, cell in (pair for pair in cells if pair[1].reader == endpoint):
            for op, dtypes in each.kernels_for(cell, scope).items():
                wanted.setdefault(op, set()).update(dtypes)
        return wanted

    return planned


def scenarios_in(file: Path) -> dict[str, Scenario]:
    spec = importlib.util.spec_from_file_location(f"xarch_scenarios_{file.stem}", file)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {value.name: value for value in vars(module).values() if isinstance(value, Scenario)}


@functools.cache
def bundled_scenarios() -> Mapping[str, Scenario]:
    files = sorted(bundled_folder("scenarios").glob("test_*.py"))
    return {name: found for file in files for name, found in scenarios_in(file).items()}


def bundled_cells(
    endpoints: Sequence[Endpoint], scope: Scope | None = None
) -> list[tuple[Scenario, Cell]]:
    scenarios = bundled_scenarios().values()
    return [(each, cell) for each in scenarios for cell in each.cells(endpoints, scope)]
