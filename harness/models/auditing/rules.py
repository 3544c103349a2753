"""What each loader does to a stored tensor, and what an op does: by the ledger, or in a build."""

import fnmatch
import functools
from collections.abc import Callable
from dataclasses import replace

from harness.engine.ledger_names import check_names
from harness.engine.scenario import Scenario, bundled_scenarios
from harness.engine.trial import LOADED_VALUE, STORED_VALUE
from harness.errors import HarnessError
from harness.judging.distortions import DISTORTIONS
from harness.judging.ledger import Ledger
from harness.judging.predictions import Prediction
from harness.models.auditing.builds import Build, Failure, Outcome
from harness.models.auditing.loaders import LOADERS, SCENARIOS_OF_OPS, WRITERS, Loader
from harness.models.reading.stored import Misstored, Stored
from harness.subjects.cc import Cc
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.subject import stock_endpoints
from harness.values.architectures import S390X, Architecture
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor

# Its scenario has every encoding and placement, and answers where another has no cell.
_MOST_TESTED = LOADERS["SavedModel"][0]


class Rules:
    def __init__(
        self, ledger: Ledger, version: Callable[[Endpoint], str], build: Build | None = None
    ) -> None:
        """A name that has gone stale would find no entry, and so read as safe: it is an error."""
        scenarios = bundled_scenarios()
        check_names(ledger, scenarios)
        for kind, loaders in LOADERS.items():
            for loader in loaders:
                _require_cells(kind, loader, scenarios.get(loader.scenario), Side.READER)
        for kind, writer in WRITERS.items():
            _require_cells(kind, writer, scenarios.get(writer.scenario), Side.WRITER)
        if stale := set(SCENARIOS_OF_OPS.values()) - scenarios.keys():
            raise HarnessError(
                f"loaders.toml names the scenario {min(stale)}, which does not exist"
            )
        self.ledger = ledger
        self._of_kernels = [name for name, each in scenarios.items() if each.builds_kernels]
        self.build = build
        self._version = version
        self._for_cell = functools.cache(self._predictions)
        self.op_failure = functools.cache(self._op_failure)

    def for_build(self, build: Build | None) -> "Rules":
        return Rules(self.ledger, self._version, build)

    def loaders(self, kind: str) -> list[Loader]:
        """A whole TensorFlow was asked through Python, which says nothing of its C++ loaders."""
        in_python = [each for each in LOADERS[kind] if each.subject != Cc.name]
        return in_python if self.build and self.build.is_whole and in_python else LOADERS[kind]

    def is_known(self, loader: Loader, stored: Stored) -> bool:
        """Whether the build's run had the cells that would tell."""
        cell = _cell(loader, stored, REFERENCE_ENDPOINT, loader.endpoint())
        return not self.build or self.build.outcome_like(cell) is not None

    def failure(self, loader: Loader, stored: Stored) -> Failure | None:
        """What the build does wrong there that the ledger does not predict."""
        if not self.build:
            return None
        cell = _cell(loader, stored, REFERENCE_ENDPOINT, loader.endpoint())
        if stored.kind == "const" and not self.build.outcome_of(cell):
            cell = _cell(_MOST_TESTED, stored, REFERENCE_ENDPOINT, loader.endpoint())
        return (self.build.outcome_of(cell) or Outcome()).failure

    def _op_failure(self, reader: Endpoint, op: str) -> Failure | None:
        outcomes = map(self.build.outcome_of, self.op_cells(reader, op)) if self.build else ()
        return next((each.failure for each in outcomes if each and each.failure), None)

    def _predictions(self, cell: Cell) -> list[Prediction]:
        """A fault counts as mended only where the build's run shows that it is."""
        outcome = (
            self.build.outcome_like(cell)
            if self.build and cell.writer == REFERENCE_ENDPOINT
            else None
        )
        if outcome is None or self.build is None:
            return [p for p in self.ledger.predictions_for(cell, self._version) if not p.is_limit]
        ran = replace(cell, reader=self.build.reader_for(cell))
        every = self.ledger.predictions_for(ran, self.build.version_of)
        return [prediction for prediction in every if prediction.finding in outcome.faults]

    def faults(
        self, loader: Loader, stored: Stored, architecture: Architecture = S390X
    ) -> list[Prediction]:
        """What the ledger says of this loader reading such a tensor, written on amd64."""
        cell = _cell(loader, stored, REFERENCE_ENDPOINT, loader.endpoint(architecture))
        return [
            fault
            for fault in self._for_cell(cell)
            if fault.side is Side.READER
            if fault.anomaly_kind or fnmatch.fnmatchcase(LOADED_VALUE, fault.what)
        ]

    def misstored(self, kind: str, stored: Stored) -> Misstored | None:
        """What stock TensorFlow on s390x does wrong when it saves such a Const in such a file."""
        writer = WRITERS[kind]
        telling = Tensor.telling(stored.dtype_name)
        for fault in self._for_cell(_cell(writer, stored, writer.endpoint(), REFERENCE_ENDPOINT)):
            is_stored = fault.side is Side.WRITER and fnmatch.fnmatchcase(STORED_VALUE, fault.what)
            if is_stored and fault.distortion and DISTORTIONS[fault.distortion](telling) != telling:
                title = self.ledger.findings[fault.finding].warning
                return Misstored(fault.distortion, fault.finding, title)
        return None

    def op_faults(self, reader: Endpoint, op: str, encoding: str = "typed") -> list[Prediction]:
        """`encoding` is that of the protos which the op parses, if it parses any."""
        return [
            fault for cell in self.op_cells(reader, op, encoding) for fault in self._for_cell(cell)
        ]

    def op_cells(self, reader: Endpoint, op: str, encoding: str = "typed") -> list[Cell]:
        cells = [
            Cell(scenario=s, op=op, writer=REFERENCE_ENDPOINT, reader=reader)
            for s in self._of_kernels
        ]
        if own := SCENARIOS_OF_OPS.get(op):
            cells.append(
                Cell(scenario=own, encoding=encoding, writer=REFERENCE_ENDPOINT, reader=reader)
            )
        return cells


def _cell(way: Loader, stored: Stored, writer: Endpoint, reader: Endpoint) -> Cell:
    has_a_cell = stored.encoding == "tensor_content" and stored.placement in way.placements
    tested = way if has_a_cell or stored.kind != "const" else _MOST_TESTED
    return Cell(
        scenario=tested.scenario,
        variant=tested.variant,
        dtype=stored.dtype_name,
        encoding=stored.encoding,
        placement=stored.placement,
        writer=writer,
        reader=reader,
    )


def _require_cells(kind: str, way: Loader, scenario: Scenario | None, side: Side) -> None:
    cells = scenario.cells(stock_endpoints()) if scenario else ()
    wanted = (way.endpoint(), way.variant)
    placed = {cell.placement for cell in cells if (cell.endpoint(side), cell.variant) == wanted}
    if placed != {None} and not placed >= set(way.placements):
        raise HarnessError(
            f"no scenario tests {way.name} on {kind} files as loaders.toml says "
            f"({way.scenario}, {way.variant or 'no variant'}), so nothing can be predicted"
        )
