"""Holds every name in a ledger to what exists. A misspelt entry would silently cover nothing."""

import fnmatch
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from harness.engine.profiles import PROFILES
from harness.engine.scenario import Scenario, Scope, bundled_scenarios, scenarios_in
from harness.engine.trial import USUAL_CHECKS
from harness.errors import BadInputError
from harness.judging.ledger import Ledger
from harness.judging.predictions import Prediction
from harness.progress import progress
from harness.settings import Settings
from harness.subjects import SUBJECTS
from harness.subjects.full import REFERENCE
from harness.subjects.selection import Subjects
from harness.subjects.subject import stock_endpoints
from harness.values.architectures import ARCHITECTURES, S390X
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint

_AXES = {"encoding", "placement", "variant", "op"}
_NO_SUCH_AXIS = "-"
_FOLDERS_DEEP = 4

Scenarios = Mapping[str, Scenario | None]
"""None for a user's scenario that only pytest can import, whose axes are then taken on trust."""


def read_ledger(path: Path, own_files: Sequence[Path] = ()) -> Ledger:
    """The user's own scenarios are looked for in the files and folders named, and beside it."""
    ledger, scenarios = Ledger.read(path), dict[str, Scenario | None](bundled_scenarios())
    predictions = [p for finding in ledger.findings.values() for p in finding.predictions]
    patterns = {word for prediction in predictions for word in prediction.filters["scenario"]}
    if not patterns <= scenarios.keys():
        scenarios |= _own_scenarios([*own_files, path.parent], patterns - scenarios.keys())
    try:
        check_names(ledger, scenarios)
    except BadInputError as error:
        raise BadInputError(f"cannot use the ledger {path}: {error}") from error
    for vague in (prediction for prediction in predictions if prediction.is_vague):
        progress.info(
            "the ledger's %s would accept any %s, so it excuses none: give TensorFlow's own words",
            vague.finding,
            vague.anomaly_kind,
        )
    return ledger


def check_names(ledger: Ledger, scenarios: Scenarios) -> None:
    for finding in ledger.findings.values():
        for prediction in finding.predictions:
            for key, word, known in _unknown_names(prediction, scenarios):
                raise BadInputError(
                    f"the entry {finding.id} has `{word}` for {key}, which matches none of: "
                    f"{', '.join(sorted(known))}"
                )


def _unknown_names(
    prediction: Prediction, scenarios: Scenarios
) -> Iterator[tuple[str, str, Collection[str]]]:
    """Each with its key, and the names that would do."""
    known: dict[str, Collection[str]] = {"scenario": scenarios}
    known |= dict.fromkeys(("subject", "peer_subject"), SUBJECTS)
    known |= dict.fromkeys(("cpu", "peer_cpu"), ARCHITECTURES)
    for key, names in known.items():
        yield from ((key, word, names) for word in _unmatched(prediction, key, names))
    named = [
        scenarios[n] for p in prediction.filters["scenario"] for n in fnmatch.filter(scenarios, p)
    ]
    if (readable := [each for each in named if each]) != named:
        return
    for axis in _AXES & prediction.filters.keys():
        names = _values_of(axis, readable)
        names |= {op for op in prediction.filters[axis] if any(s.can_test(op) for s in readable)}
        if axis == "op" and _unmatched(prediction, axis, names):  # The night's ops need the tree.
            names = _values_of(axis, readable, Scope(Subjects(Settings()), PROFILES["nightly"]))
        yield from ((axis, word, names) for word in _unmatched(prediction, axis, names))
    # A user's scenario need not declare its checks.
    if all(each.checks or each.name in bundled_scenarios() for each in readable):
        checks, what = {*USUAL_CHECKS}.union(*(each.checks for each in readable)), prediction.what
        if not fnmatch.filter(checks, what) and not any(fnmatch.fnmatch(what, c) for c in checks):
            yield "what", what, checks


def _unmatched(prediction: Prediction, key: str, names: Collection[str]) -> list[str]:
    return [word for word in prediction.filters.get(key, ()) if not fnmatch.filter(names, word)]


def _values_of(axis: str, scenarios: Sequence[Scenario], scope: Scope | None = None) -> set[str]:
    cells = (cell for scenario in scenarios for cell in _cells_of(scenario, scope))
    return {_NO_SUCH_AXIS, *filter(None, (getattr(cell, axis) for cell in cells))}


@functools.cache
def _cells_of(scenario: Scenario, scope: Scope | None) -> list[Cell]:
    """Also those that only a user's own build on s390x would have."""
    return [*scenario.cells([*stock_endpoints(), Endpoint.of(REFERENCE, S390X)], scope)]


def _own_scenarios(places: Sequence[Path], patterns: Collection[str]) -> Scenarios:
    found: dict[str, Scenario | None] = {}
    for file in dict.fromkeys(itertools.chain(*map(_test_files, places))):
        text = file.read_text(errors="replace")
        defined = (
            re.findall(r"^(?:def )?(\w+)(?:\(| =)", text, re.MULTILINE) if "harness" in text else []
        )
        if wanted := [name for pattern in patterns for name in fnmatch.filter(defined, pattern)]:
            try:
                found |= scenarios_in(file)
            except ImportError:
                found |= dict.fromkeys(wanted)
    return found


def _test_files(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for depth, name in itertools.product(range(_FOLDERS_DEEP), ("test_*.py", "*_test.py")):
        yield from place.glob("[!.]*/" * depth + name)
