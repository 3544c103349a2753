"""Asks the ledger what each way of `loaders.toml` does to a stored tensor, and what an op does."""

import fnmatch
import functools
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.engine.ledger_names import check_names
from harness.engine.scenario import Scenario, bundled_scenarios
from harness.engine.trial import LOADED_VALUE, STORED_VALUE
from harness.errors import HarnessError
from harness.judging.distortions import DISTORTIONS
from harness.judging.ledger import Ledger
from harness.judging.predictions import Prediction
from harness.models.reading.stored import Misstored, Stored
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.subject import stock_endpoints
from harness.values.architectures import S390X, Architecture
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.values.validation import adapter


@dataclass(frozen=True)
class Loader:
    name: str
    subject: str
    scenario: str
    variant: str | None = None
    is_usual: bool = True
    placements: tuple[str, ...] = ("function", "top_level")

    def endpoint(self, architecture: Architecture = S390X) -> Endpoint:
        return Endpoint.of(self.subject, architecture)


@dataclass(frozen=True)
class _Tables:
    loaders: dict[str, list[Loader]]
    writers: dict[str, Loader]
    ops: dict[str, str]


_TABLES: _Tables = adapter(_Tables).validate_python(
    tomllib.loads(Path(__file__).with_name("loaders.toml").read_text())
)
LOADERS: Mapping[str, list[Loader]] = _TABLES.loaders
# Its scenario has every encoding and placement, and answers where another has no cell.
_MOST_TESTED = LOADERS["SavedModel"][0]


class Rules:
    def __init__(self, ledger: Ledger, version: Callable[[Endpoint], str]) -> None:
        """A name that has gone stale would find no entry, and so read as safe: it is an error."""
        scenarios = bundled_scenarios()
        check_names(ledger, scenarios)
        for kind, loaders in LOADERS.items():
            for loader in loaders:
                _require_cells(kind, loader, scenarios.get(loader.scenario), Side.READER)
        for kind, writer in _TABLES.writers.items():
            _require_cells(kind, writer, scenarios.get(writer.scenario), Side.WRITER)
        if stale := set(_TABLES.ops.values()) - scenarios.keys():
            raise HarnessError(
                f"loaders.toml names the scenario {min(stale)}, which does not exist"
            )
        self.ledger = ledger
        self._of_kernels = [name for name, each in scenarios.items() if each.builds_kernels]
        self._for_cell = functools.cache(
            lambda cell: [p for p in ledger.predictions_for(cell, version) if not p.is_limit]
        )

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
        writer = _TABLES.writers[kind]
        telling = Tensor.telling(stored.dtype_name)
        for fault in self._for_cell(_cell(writer, stored, writer.endpoint(), REFERENCE_ENDPOINT)):
            is_stored = fault.side is Side.WRITER and fnmatch.fnmatchcase(STORED_VALUE, fault.what)
            if is_stored and fault.distortion and DISTORTIONS[fault.distortion](telling) != telling:
                title = self.ledger.findings[fault.finding].warning
                return Misstored(fault.distortion, fault.finding, title)
        return None

    def op_faults(self, reader: Endpoint, op: str, encoding: str = "typed") -> list[Prediction]:
        """`encoding` is that of the protos which the op parses, if it parses any."""
        cells = [
            Cell(scenario=s, op=op, writer=REFERENCE_ENDPOINT, reader=reader)
            for s in self._of_kernels
        ]
        if own := _TABLES.ops.get(op):
            cells.append(
                Cell(scenario=own, encoding=encoding, writer=REFERENCE_ENDPOINT, reader=reader)
            )
        return [fault for cell in cells for fault in self._for_cell(cell)]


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
