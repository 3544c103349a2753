"""Asks the ledger what each loader of `loaders.toml` does to a stored tensor."""

import fnmatch
import functools
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.engine.ledger_words import check_words
from harness.engine.scenario import Scenario, bundled_scenarios
from harness.engine.trial import LOADED_VALUE
from harness.errors import HarnessError
from harness.judging.ledger import Ledger, Prediction
from harness.models.reading.stored import Stored
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.subject import stock_endpoints
from harness.values.architectures import S390X, Architecture
from harness.values.cells import Cell, Side
from harness.values.endpoints import Endpoint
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


LOADERS: Mapping[str, list[Loader]] = adapter(dict[str, list[Loader]]).validate_python(
    tomllib.loads(Path(__file__).with_name("loaders.toml").read_text())
)
# Its scenario has every encoding and placement, and answers where another has no cell.
_MOST_TESTED = LOADERS["SavedModel"][0]


class Rules:
    def __init__(self, ledger: Ledger, version: Callable[[Endpoint], str]) -> None:
        """A name that has gone stale would find no entry, and so read as safe: it is an error."""
        scenarios = bundled_scenarios()
        check_words(ledger, scenarios)
        for kind, loaders in LOADERS.items():
            for loader in loaders:
                _require_cells(kind, loader, scenarios.get(loader.scenario))
        self.ledger = ledger
        self._for_cell = functools.cache(lambda cell: self._faults(cell, version))

    def faults(
        self, loader: Loader, stored: Stored, architecture: Architecture = S390X
    ) -> list[Prediction]:
        """What the ledger says of this loader reading such a tensor, written on amd64."""
        has_a_cell = stored.encoding == "tensor_content" and stored.placement in loader.placements
        tested = loader if has_a_cell or stored.kind != "const" else _MOST_TESTED
        cell = Cell(
            scenario=tested.scenario,
            variant=tested.variant,
            dtype=stored.dtype_name,
            encoding=stored.encoding,
            placement=stored.placement,
            writer=REFERENCE_ENDPOINT,
            reader=loader.endpoint(architecture),
        )
        return self._for_cell(cell)

    def _faults(self, cell: Cell, version: Callable[[Endpoint], str]) -> list[Prediction]:
        return [
            prediction
            for prediction in self.ledger.predictions_for(cell, version)
            if prediction.side is Side.READER and not prediction.is_limit
            if prediction.anomaly_kind or fnmatch.fnmatchcase(LOADED_VALUE, prediction.what)
        ]


def _require_cells(kind: str, loader: Loader, scenario: Scenario | None) -> None:
    wanted = (REFERENCE_ENDPOINT, loader.endpoint(), loader.variant)
    cells = scenario.cells(stock_endpoints()) if scenario else ()
    placed = {
        cell.placement for cell in cells if (cell.writer, cell.reader, cell.variant) == wanted
    }
    if placed != {None} and not placed >= set(loader.placements):
        raise HarnessError(
            f"no scenario tests {loader.name} on {kind} files as loaders.toml says "
            f"({loader.scenario}, {loader.variant or 'no variant'}), so nothing can be predicted"
        )
