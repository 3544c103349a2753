"""Holds every word of a ledger to what exists. A misspelt entry would silently cover nothing."""

import ast
import fnmatch
import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from harness.engine import trial
from harness.engine.scenario import Scenario, bundled_scenarios, scenarios_in
from harness.engine.sweeps import Sweep
from harness.environments.cache import progress
from harness.environments.settings import Settings
from harness.errors import BadInputError
from harness.judging.ledger import Ledger, Prediction
from harness.subjects import SUBJECTS
from harness.subjects.selection import Subjects
from harness.values.architectures import ARCHITECTURES

_USUAL_CHECKS = (trial.STORED_VALUE, trial.LOADED_VALUE, trial.RESULT, trial.KIND_OF_ANSWER)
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
        check_words(ledger, scenarios)
    except BadInputError as error:
        raise BadInputError(f"cannot use the ledger {path}: {error}") from error
    for vague in (prediction for prediction in predictions if prediction.is_vague):
        progress.info(
            "the ledger's %s would accept any %s, so it excuses none: give TensorFlow's own words",
            vague.finding,
            vague.anomaly_kind,
        )
    return ledger


def check_words(ledger: Ledger, scenarios: Scenarios) -> None:
    for finding in ledger.findings.values():
        for prediction in finding.predictions:
            for key, word, known in _unknown_words(prediction, scenarios):
                raise BadInputError(
                    f"the entry {finding.id} has `{word}` for {key}, which matches none of: "
                    f"{', '.join(sorted(known))}"
                )


def _unknown_words(
    prediction: Prediction, scenarios: Scenarios
) -> Iterator[tuple[str, str, Collection[str]]]:
    patterns = prediction.filters["scenario"]
    named = [scenarios[name] for p in patterns for name in fnmatch.filter(scenarios, p)]
    readable = [scenario for scenario in named if scenario]
    vocabulary: dict[str, Collection[str]] = {"scenario": scenarios}
    vocabulary |= dict.fromkeys(("subject", "peer_subject"), SUBJECTS)
    vocabulary |= dict.fromkeys(("cpu", "peer_cpu"), ARCHITECTURES)
    if readable == named:
        for axis in "encoding", "placement", "variant":
            values = (getattr(each, f"{axis}s") for each in readable)
            vocabulary[axis] = {_NO_SUCH_AXIS, *itertools.chain(*values)}
        sweeps = [each for each in readable if isinstance(each, Sweep)]
        vocabulary["op"] = {_NO_SUCH_AXIS, *(op for each in sweeps for op in each.quick)}
        # The night's ops need the tree, so they are looked up only for a word that is not here.
        words = prediction.filters.get("op", ())
        if sweeps and not all(fnmatch.filter(vocabulary["op"], word) for word in words):
            vocabulary["op"] = {*vocabulary["op"], *_ops_of_the_night()}
    for key, known in vocabulary.items():
        for word in prediction.filters.get(key, ()):
            if not fnmatch.filter(known, word):
                yield key, word, known
    if readable == named:
        checks = {*_USUAL_CHECKS}.union(*(_check_names(each.file) for each in readable))
        checks |= {"output *"} if sweeps else set()
        what = prediction.what
        if not fnmatch.filter(checks, what) and not any(fnmatch.fnmatch(what, c) for c in checks):
            yield "what", what, checks


@functools.cache
def _ops_of_the_night() -> set[str]:
    return {op for subject in Subjects(Settings()) for op in subject.ops()}


@functools.cache
def _check_names(file: Path) -> set[str]:
    """A scenario names its checks as it runs, so they are read from the texts in its file."""
    names = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        given: list[ast.AST] = []
        if isinstance(node, ast.Call):
            given = [*node.args[2:], *(keyword.value for keyword in node.keywords)]
        elif isinstance(node, ast.Assign | ast.For):
            given = [*ast.walk(node.value if isinstance(node, ast.Assign) else node.iter)]
        for text in given:
            if isinstance(text, ast.Constant) and isinstance(text.value, str):
                names.add(text.value)
            elif isinstance(text, ast.JoinedStr):
                parts = (p.value if isinstance(p, ast.Constant) else "*" for p in text.values)
                names.add("".join(map(str, parts)))
    return {name for name in names if re.search("[a-z]", name, re.IGNORECASE)}


def _own_scenarios(places: Sequence[Path], patterns: Collection[str]) -> Scenarios:
    found: dict[str, Scenario | None] = {}
    for file in dict.fromkeys(itertools.chain(*map(_test_files, places))):
        text = file.read_text(errors="replace")
        defined = re.findall(r"^def (\w+)", text, re.MULTILINE) if "@scenario" in text else []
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
