"""What a run of the main job showed of a patched TensorFlow, or of somebody's own."""

import functools
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from harness.engine.scenario import bundled_scenarios
from harness.errors import BadInputError
from harness.judging.results import CellResult
from harness.reports.folder import read_report
from harness.reports.model import Report
from harness.subjects.full import REFERENCE, REFERENCE_ENDPOINT
from harness.subjects.subject import stock_endpoints
from harness.values.architectures import S390X
from harness.values.cells import Cell, Side, Verdict
from harness.values.endpoints import Endpoint
from harness.values.validation import adapter

STOCK, IBM = "stock", "ibm"
IBM_RECORD = Path(__file__).with_name("ibm.json")
_WHOLE = Endpoint.of(REFERENCE, S390X)
_EFFECTS = ("refusal", "crash", "overrun")


@dataclass(frozen=True)
class Failure:
    why: str
    effect: str
    """As a risk's."""


@dataclass(frozen=True)
class Outcome:
    faults: tuple[str, ...] = ()
    """Those of the ledger that showed."""
    failure: Failure | None = None
    dtypes: str = ""
    """Of the cells that had it, with spaces between."""


@dataclass(frozen=True, eq=False)
class Build:
    title: str
    patches: Mapping[str, str]
    """The SHA-256 of each."""
    not_applied: Sequence[str]
    """Files with hunks that did not apply."""
    versions: Mapping[str, str]
    """Of each endpoint."""
    cells: Mapping[str, Sequence[Outcome]]
    """By all that names a cell but its dtype and its writer."""

    @classmethod
    def of(cls, report: Report, title: str) -> Self:
        dtypes: dict[str, dict[Outcome, list[str]]] = defaultdict(lambda: defaultdict(list))
        for cell in filter(_has_judged_the_reader, filter(is_about_loading, report.cells)):
            dtypes[_key(cell)][_outcome(cell)].append(cell.dtype or "-")
        cells = {
            key: [
                replace(outcome, dtypes=" ".join(sorted(names))) for outcome, names in each.items()
            ]
            for key, each in sorted(dtypes.items())
        }
        patches = {patch.name: patch.sha256 for run in report.runs for patch in run.patches}
        versions = {name: facts.tensorflow for name, facts in sorted(report.endpoints.items())}
        left = {f.split()[0] for run in report.runs for p in run.patches for f in p.left_out}
        return cls(title, patches, sorted(left), versions, cells)

    def as_json(self) -> str:
        """With a line for each group of cells, so that a new record can be read as a diff."""
        *head, (_, cells) = asdict(self).items()
        lines = (f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in cells.items())
        first = "".join(f'"{name}": {json.dumps(value)},\n' for name, value in head)
        return "{\n" + first + '"cells": {\n' + ",\n".join(lines) + "\n}}\n"

    @property
    def is_whole(self) -> bool:
        """Whether it was a user's own `import tensorflow`."""
        return _WHOLE in self.versions

    def version_of(self, endpoint: Endpoint) -> str:
        return self.versions.get(endpoint, "0")

    def reader_for(self, cell: Cell) -> Endpoint:
        return _WHOLE if self.is_whole and cell.reader.is_big_endian else cell.reader

    def outcome_of(self, cell: Cell) -> Outcome | None:
        found = self.cells.get(_key(replace(cell, reader=self.reader_for(cell))), ())
        return next((each for each in found if (cell.dtype or "-") in each.dtypes.split()), None)

    @functools.cache  # noqa: B019 - a build lasts as long as the command
    def outcome_like(self, cell: Cell) -> Outcome | None:
        """If no run has such a cell, all of its scenario's for that loader stand in for it."""
        if (own := self.outcome_of(cell)) or cell.op:
            return own
        cell = replace(cell, reader=self.reader_for(cell))
        alike = _cells_of(cell.scenario, cell.variant, cell.reader)
        was_left_out = any((_key(each), each.dtype) == (_key(cell), cell.dtype) for each in alike)
        if was_left_out or not alike or not all(_key(each) in self.cells for each in alike):
            return None
        ran = filter(None, map(self.outcome_of, alike))
        return Outcome(tuple({fault for each in ran for fault in each.faults}))


@functools.cache
def build_named(name: str) -> Build | None:
    """None for stock TensorFlow."""
    if name == STOCK:
        return None
    if name == IBM:
        recorded: Build = adapter(Build).validate_json(IBM_RECORD.read_bytes())
        return recorded
    if not Path(name).exists():
        raise BadInputError(
            f"--build takes {STOCK}, {IBM} or a run's report, and there is no {name}"
        )
    report = read_report(Path(name))
    if len({run.configuration for run in report.runs}) > 1:
        raise BadInputError(f"{name} joins runs of several builds. Give the report of one.")
    run = report.runs[0] if report.runs else None
    made = run and (run.subject or " and ".join(patch.name for patch in run.patches))
    return Build.of(report, f"the build with {made}" if made else f"the build of {name}")


def _key(cell: Cell | CellResult) -> str:
    axes = cell.scenario, cell.op, cell.encoding, cell.placement, cell.variant, cell.reader
    return " ".join(filter(None, axes))


def is_about_loading(cell: Cell | CellResult) -> bool:
    """Whether s390x reads in it what amd64, or the host, wrote."""
    is_from_amd64 = cell.writer == REFERENCE_ENDPOINT or cell.scenario == "proto_serving"
    return is_from_amd64 and Endpoint(cell.reader).is_big_endian


def _has_judged_the_reader(cell: CellResult) -> bool:
    if cell.verdict is Verdict.FAIL:
        return bool(cell.problem and cell.problem.side is Side.READER)
    is_idle = cell.verdict is Verdict.UNSUPPORTED and not cell.finding
    return cell.verdict is not Verdict.ERROR and not is_idle


def _outcome(cell: CellResult) -> Outcome:
    if cell.verdict is not Verdict.FAIL:
        return Outcome(cell.known_faults)
    kind = cell.symptom[1] if cell.symptom else ""
    cause = cell.problem.difference.cause if cell.problem else cell.reason
    failure = Failure(f"In this build: {cause}", kind if kind in _EFFECTS else "wrong_value")
    return Outcome(cell.known_faults, failure)


@functools.cache
def _cells_of(scenario: str, variant: str | None, reader: Endpoint) -> list[Cell]:
    every = bundled_scenarios()[scenario].cells([*stock_endpoints(), _WHOLE])
    return [cell for cell in every if (cell.variant, cell.reader) == (variant, reader)]
