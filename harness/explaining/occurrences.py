"""Runs cells until a fault shows, in the smallest case that shows it."""

import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.cpp.trees import RELEASE_2_14
from harness.engine.batches import PreparedCell
from harness.engine.generation import draw_cases
from harness.engine.pool import WorkerPool
from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scenario, Scope, bundled_cells
from harness.errors import BadInputError, UnsupportedError
from harness.judging.ledger import Finding, Ledger
from harness.judging.observations import Check
from harness.judging.shrinking import complexity
from harness.protocol.frames import Message
from harness.settings import Settings
from harness.subjects import SUBJECTS
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.subject import sources_of_subjects
from harness.subjects.wheel_subject import WheelSubject
from harness.values.cases import Case
from harness.values.cells import Cell, Side
from harness.values.dtypes import STRING, as_dtype
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.wheels.releases import NIGHTLY

_OLDER_WHEELS = ("2.21", RELEASE_2_14)
_FAMILIAR_DTYPES = ("int32", "float32", "complex64")
_CELLS_TRIED_FOR_A_DTYPE = 3


@dataclass(frozen=True)
class Occurrence:
    prepared: PreparedCell
    cases: Sequence[Case]
    check: Check
    finding: Finding | None
    """None for a failure that the ledger does not know."""
    all_requests: Sequence[tuple[Side, Message]]

    @property
    def endpoint(self) -> Endpoint:
        return self.prepared.cell.endpoint(self.check.side)

    def requests(self, side: Side) -> list[Message]:
        return [request for asked, request in self.all_requests if asked is side]


def is_python(endpoint: Endpoint) -> bool:
    return issubclass(SUBJECTS[endpoint.subject], WheelSubject)


def occurrence_in(
    prepared: PreparedCell, cases: Sequence[Case], name: str | None
) -> Occurrence | None:
    """A failure of these cases, or else the ledger's entry of that name."""
    prepared.is_diagnosing = True
    judged = prepared.run(cases)
    if check := judged.failure():
        return Occurrence(prepared, cases, check, None, judged.requests)
    for judgement in judged.judgements:
        check = judgement.limit_check if name and judgement.limit == name else None
        if check := check or judgement.seen.get(name or ""):
            finding = prepared.ledger.findings[name or ""]
            return Occurrence(prepared, cases, check, finding, judged.requests)
    return None


@contextlib.contextmanager
def smallest_occurrence_of(
    given: Settings, ledger: Ledger, finding: Finding
) -> Iterator[Occurrence]:
    """Its smallest occurrence, in the first versions that show it."""
    for settings in _versions_with(finding, given):
        with WorkerPool(settings) as pool:
            pool.check_settings()
            if occurrence := _smallest_occurrence(pool, ledger, finding):
                yield occurrence
                return
    raise BadInputError(f"{finding.id} does not show in this TensorFlow")


def _versions_with(finding: Finding, given: Settings) -> list[Settings]:
    """Those asked for. If none was, older ones serve for a fault that upstream has fixed."""
    choices = [given]
    if (given.tf_version, given.cc) == (Settings.tf_version, Settings.cc):
        choices.append(replace(given, cc=RELEASE_2_14))
        choices += [replace(given, tf_version=version) for version in _OLDER_WHEELS]
    for settings in choices:
        with WorkerPool(settings) as pool:
            if cells := cells_with(pool, finding):
                # A wheel that shares a kernel's fault may offer no call that shows it.
                if settings.tf_version == Settings.tf_version and any(c.op for _, c in cells):
                    return [settings, replace(settings, tf_version=NIGHTLY)]
                return [settings]
    extent = finding.extent(sources_of_subjects())
    raise BadInputError(f"these versions do not have {finding.id}. It is in {extent}.")


def cells_with(pool: WorkerPool, finding: Finding) -> list[tuple[Scenario, Cell]]:
    """Those for which the ledger predicts it, the easiest to understand first."""

    def reading_order(pair: tuple[Scenario, Cell]) -> tuple[bool, ...]:
        cell = pair[1]
        return (
            REFERENCE_ENDPOINT not in (cell.writer, cell.reader),
            *(cell.dtype != name for name in _FAMILIAR_DTYPES),
            cell.scenario != "const_public_api",
            cell.placement != "top_level",
            not (finding.byte_order or is_python(cell.reader)),
        )

    cells = sorted(bundled_cells(pool.endpoints(), _scope(pool)), key=reading_order)
    pairs = itertools.product(finding.predictions, cells)
    covered = (pair for prediction, pair in pairs if prediction.covers(pair[1], pool.version_of))
    return [*{cell: (scenario, cell) for scenario, cell in covered}.values()]


def _smallest_occurrence(pool: WorkerPool, ledger: Ledger, finding: Finding) -> Occurrence | None:
    tried = Counter[str | None]()
    for scenario, cell in cells_with(pool, finding):
        tried[cell.dtype] += 1
        if tried[cell.dtype] > _CELLS_TRIED_FOR_A_DTYPE:
            continue
        try:
            if occurrence := _smallest_in(PreparedCell(pool, ledger, scenario, cell), finding):
                return occurrence
        except UnsupportedError:
            continue
    return None


def _smallest_in(prepared: PreparedCell, finding: Finding) -> Occurrence | None:
    @functools.cache
    def seen(case: Case) -> Occurrence | None:
        occurrence = occurrence_in(prepared, [case], finding.id)
        return occurrence if occurrence and occurrence.finding == finding else None

    def is_predicted(case: Case) -> bool:
        return any(each.finding == finding.id for each in prepared.predictions_for(case))

    cell, scope = prepared.cell, _scope(prepared.pool)
    cases = prepared.scenario.cases_in(cell, scope)
    drawn = sorted(draw_cases(cases, scope.profile, cell.topic), key=complexity)
    drawn += prepared.scenario.named_cases(prepared)
    if cell.dtype and isinstance(drawn[0], Tensor):
        plain = cases.fit(_one_and_two(cell.dtype))
        if is_predicted(plain) and seen(plain):
            return seen(plain)
    for case in filter(seen, filter(is_predicted, drawn)):
        return seen(prepared.scenario.shrink(case, cases.fit, lambda smaller: bool(seen(smaller))))
    return None


def _one_and_two(name: str) -> Tensor:
    """Values that a reader knows at sight. As a complex number they are one element."""
    if (dtype := as_dtype(name)) is STRING:
        return Tensor.of_strings([b"one", b"two"])
    two = 1 << (dtype.bits - 2) if dtype.kind == "float" else 2
    return Tensor.of_words(dtype, [dtype.exponent_mask - two if dtype.kind == "float" else 1, two])


def _scope(pool: WorkerPool) -> Scope:
    return Scope(pool.subjects, PROFILES["quick"])
