"""Reads `known_faults.toml`, whose header explains the format."""

import datetime
import fnmatch
import hashlib
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from packaging.specifiers import SpecifierSet

from harness.bundled import PACKAGE
from harness.errors import BadInputError
from harness.judging.call_distortions import CallDistortion
from harness.judging.distortions import DISTORTIONS
from harness.judging.observations import Anomaly, AnomalyKind
from harness.values.cases import Case, tensors_in
from harness.values.cells import ENCODINGS, Cell, Side
from harness.values.dtypes import BY_NAME, SWAPPABLE
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.values.versions import DatedVersion

STOCK_LEDGER = PACKAGE / "known_faults.toml"
_CONDITIONS: dict[str, Callable[[Tensor], bool]] = {
    "always": lambda _tensor: True,
    "not_empty": lambda tensor: tensor.size > 0,
    "odd_count": lambda tensor: tensor.size % 2 == 1,
    "64_or_more": lambda tensor: tensor.size >= 64,
}
_FILTERS = (
    "subject",
    "cpu",
    "peer_cpu",
    "peer_subject",
    "scenario",
    "dtype",
    "encoding",
    "placement",
    "variant",
    "op",
)
_PREDICTIONS = ("bits", *get_args(AnomalyKind))
_DATES = {"since": datetime.date.min, "until": datetime.date.max}
_DETAILS = ("what", "when", "corrupts", "call", "of")
_VERSION_WORDS = {">=": "since {}", "<": "before {}", "==": "of {}"}
_ABOUT = ("id", "title", "function")
# A pattern that matches one of these would match any message of that kind.
_BARE_MESSAGES = [
    "Qzx: qzx",
    *(
        f"{name}{words}"
        for name, number, description in (
            ("SIGILL", 4, "Illegal instruction"),
            ("SIGABRT", 6, "Aborted"),
            ("SIGBUS", 7, "Bus error"),
            ("SIGFPE", 8, "Floating point exception"),
            ("SIGSEGV", 11, "Segmentation fault"),
        )
        for words in (
            "",
            f"\n    qemu: uncaught target signal {number} ({description}) - core dumped",
        )
    ),
]
# Format 1 spelt `stored_as` as a refusal, in these words of our own.
_FORMER_STORED_AS = re.compile(r"does not store \w+ as tensor_content")


@dataclass(frozen=True)
class Prediction:
    """What one side of some cells does wrong, exactly."""

    finding: str
    is_limit: bool
    side: Side
    filters: Mapping[str, tuple[str, ...]]
    versions: SpecifierSet
    since: datetime.date
    until: datetime.date
    what: str
    distortion: str | None
    anomaly_kind: str | None
    anomaly_pattern: re.Pattern[str]
    condition: str
    corrupts_memory: bool
    call: re.Pattern[str]
    call_distortion: CallDistortion | None

    def covers(self, cell: Cell, version: Callable[[Endpoint], str]) -> bool:
        """`version` gives an endpoint's TensorFlow version."""
        endpoint = cell.endpoint(self.side)
        peer = cell.reader if self.side is Side.WRITER else cell.writer
        facts = {"subject": endpoint.subject, "cpu": endpoint.architecture.name}
        facts |= {"peer_subject": peer.subject, "peer_cpu": peer.architecture.name}
        return all(
            any(
                fnmatch.fnmatchcase(facts.get(key) or getattr(cell, key) or "-", p)
                for p in patterns
            )
            for key, patterns in self.filters.items()
        ) and self._holds_for(version(endpoint))

    def _holds_for(self, version: str) -> bool:
        is_in_time = (
            not isinstance(version, DatedVersion) or self.since <= version.date < self.until
        )
        return is_in_time and self.versions.contains(version, prereleases=True)

    def applies_to(self, case: Case) -> bool:
        return all(map(_CONDITIONS[self.condition], tensors_in(case)))

    def applies_to_call(self, described: str) -> bool:
        return bool(self.call.search(described))

    @property
    def is_vague(self) -> bool:
        """It would accept any crash or refusal, so it is allowed to excuse none."""
        return bool(self.anomaly_kind) and any(map(self.anomaly_pattern.search, _BARE_MESSAGES))

    def explains(self, anomaly: Anomaly) -> bool:
        is_alike = anomaly.kind == self.anomaly_kind and self.anomaly_pattern.search(anomaly.text)
        return bool(is_alike) and not self.is_vague


@dataclass(frozen=True)
class Finding:
    id: str
    title: str
    function: str
    """Where in TensorFlow it lies."""
    is_limit: bool
    """A limit is something that a subject cannot do on any CPU. It makes a cell `unsupported`."""
    predictions: tuple[Prediction, ...]
    byte_order: bool
    """False if it shows on any CPU."""
    source: Mapping[str, str]
    """Files below `tensorflow/`, each with a regular expression that ends on the line at fault."""

    def extent(self, sources: Mapping[str, str]) -> str:
        """Which versions have it. `sources` says what each subject is made from."""
        spans = []
        for each in self.predictions:
            named = (name for p in each.filters["subject"] for name in fnmatch.filter(sources, p))
            for kind in map(sources.get, named):
                days = f", from master of {each.since}" * (each.since != _DATES["since"])
                days += f", before master of {each.until}" * (each.until != _DATES["until"])
                versions = (
                    _VERSION_WORDS.get(one.operator, one.operator + "{}").format(one.version)
                    for one in sorted(each.versions, key=str, reverse=True)
                )
                spans.append(f"{kind} {', '.join(versions)}{days}")
        return "; ".join(dict.fromkeys(spans))


@dataclass(frozen=True)
class Ledger:
    findings: Mapping[str, Finding]
    digest: str = ""
    """Of what it says, whatever its comments and layout."""

    @classmethod
    def read(cls, path: Path = STOCK_LEDGER) -> "Ledger":
        try:
            return cls.parse(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise BadInputError(f"cannot use the ledger {path}: {error}") from error

    @classmethod
    def parse(cls, text: str) -> "Ledger":
        """Raises ValueError, with the reason, for text that is no ledger."""
        document = _table(tomllib.loads(text), "the file", (), ("fault", "limit"))
        findings: dict[str, Finding] = {}
        for kind, entries in document.items():
            for entry in _tables(entries, kind):
                finding = _finding(entry, is_limit=kind == "limit")
                if findings.setdefault(finding.id, finding) is not finding:
                    raise ValueError(f"two entries have the id {finding.id}")
        return cls(findings, hashlib.sha256(repr(document).encode()).hexdigest()[:16])

    def predictions_for(self, cell: Cell, version: Callable[[Endpoint], str]) -> list[Prediction]:
        everything = (p for finding in self.findings.values() for p in finding.predictions)
        return [prediction for prediction in everything if prediction.covers(cell, version)]


def _finding(entry: Any, is_limit: bool) -> Finding:
    where = f"the entry {entry.get('id', 'with no id')}"
    _table(entry, where, (*_ABOUT, "seen"), ("byte_order", "source"))
    name, title, function = (_text(entry[key], where) for key in _ABOUT)
    seen = _tables(entry["seen"], f"`seen` in {where}")
    if not isinstance(byte_order := entry.get("byte_order", not is_limit), bool):
        raise ValueError(f"`byte_order` in {where} must be true or false")
    if not seen:
        raise ValueError(f"{where} predicts nothing: its `seen` is empty")
    predictions = tuple(_prediction(each, name, is_limit) for each in seen)
    if not isinstance(source := entry.get("source", {}), dict):
        raise ValueError(f"`source` in {where} must be a table of files and regular expressions")
    for file, pattern in source.items():
        _pattern({file: _text(pattern, where)}, file, where)
    return Finding(name, title, function, is_limit, predictions, byte_order, source)


def _prediction(seen: Any, finding: str, is_limit: bool) -> Prediction:
    where = f"a `seen` of {finding}"
    required = ("subject", "versions", "side", "scenario")
    _table(seen, where, required, (*_FILTERS, *_PREDICTIONS, *_DETAILS, *_DATES))
    texts = {key: _text(value, where) for key, value in seen.items() if key not in _DATES}
    since, until = (seen.get(key, default) for key, default in _DATES.items())
    if {type(since), type(until)} != {datetime.date} or since >= until:
        raise ValueError(f"`since` and `until` in {where} must be dates like 2026-05-18, in order")
    if _FORMER_STORED_AS.fullmatch(texts.get("refusal", "")):
        del texts["refusal"]
        texts["stored_as"] = "typed"
    kinds = [key for key in _PREDICTIONS if key in texts]
    if len(kinds) != 1 or (is_limit and kinds[0] not in ("refusal", "stored_as")):
        allowed = (
            "refusal or stored_as" if is_limit else f"exactly one of {', '.join(_PREDICTIONS)}"
        )
        raise ValueError(f"{where} must predict {allowed}")
    swappable = " ".join(dtype.name for dtype in SWAPPABLE)
    filters = {
        key: tuple(texts[key].replace("swappable", swappable).split())
        for key in _FILTERS
        if key in texts
    }
    choosing: dict[str, Collection[str]] = {
        "bits": DISTORTIONS,
        "when": _CONDITIONS,
        "side": tuple(Side),
        "stored_as": ENCODINGS,
    }
    for key, choices in choosing.items():
        if key in texts and texts[key] not in choices:
            raise ValueError(f"`{key}` in {where} must be one of {', '.join(choices)}")
    for pattern in filters.get("dtype", ()):
        if not fnmatch.filter(BY_NAME, pattern):
            raise ValueError(f"{where} names the unknown dtype {pattern}")
    if "of" in texts and "bits" not in texts:
        raise ValueError(f"`of` in {where} needs `bits`")
    of_call = CallDistortion(texts["bits"], (*texts["of"].split(),)) if "of" in texts else None
    try:
        versions = SpecifierSet(texts["versions"])
    except ValueError as error:
        raise ValueError(f"`versions` in {where} is not like >=2.14: {error}") from error
    return Prediction(
        finding=finding,
        is_limit=is_limit,
        side=Side(texts["side"]),
        filters=filters,
        versions=versions,
        since=since,
        until=until,
        what=texts.get("what", "*"),
        distortion=str(of_call) if of_call else texts.get("bits"),
        anomaly_kind=None if "bits" in texts else kinds[0],
        anomaly_pattern=_pattern(texts, kinds[0], where),
        condition=texts.get("when", "always"),
        corrupts_memory="corrupts" in texts,
        call=_pattern(texts, "call", where),
        call_distortion=of_call,
    )


def _pattern(texts: Mapping[str, str], key: str, where: str) -> re.Pattern[str]:
    try:
        return re.compile(texts.get(key, ""), re.DOTALL)
    except re.error as error:
        raise ValueError(f"`{key}` in {where} is no regular expression: {error}") from error


def _table(table: Any, where: str, required: tuple[str, ...], optional: tuple[str, ...]) -> Any:
    if missing := [key for key in required if key not in table]:
        raise ValueError(f"{where} lacks {', '.join(missing)}")
    if unknown := [key for key in table if key not in required + optional]:
        raise ValueError(f"{where} has the unknown key {unknown[0]}")
    return table


def _tables(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"{where} must be a list of tables, written [[like.this]]")
    return value


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{where} has {value!r} where text belongs")
    return value
