"""Reads `known_faults.toml`, whose header explains the format."""

import datetime
import fnmatch
import hashlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from harness.bundled import PACKAGE
from harness.errors import BadInputError
from harness.judging.predictions import Pattern, Prediction, Text
from harness.values.cells import Cell
from harness.values.endpoints import Endpoint

STOCK_LEDGER = PACKAGE / "known_faults.toml"
_VERSION_WORDS = {">=": "since {}", "<": "before {}", "==": "of {}"}


class Harm(StrEnum):
    """From the worst down."""

    CORRUPTION = "memory corruption"
    WRONG_VALUES = "silently wrong values"
    CRASH = "crash"
    REFUSAL = "refusal"


class Finding(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    is_limit: ClassVar[bool] = False
    id: Text
    title: Text
    function: Text
    """Where in TensorFlow it lies."""
    predictions: tuple[Prediction, ...] = Field(alias="seen", min_length=1)
    byte_order: StrictBool = True
    """False if it shows on any CPU."""
    intended: str = ""
    """If upstream means this to differ between CPUs: the evidence. It is then no fault."""
    upstream: tuple[int, ...] = ()
    """Issues and pull requests of tensorflow/tensorflow that bear on it."""
    source: dict[str, Pattern] = {}
    """Files below `tensorflow/`, each with a regular expression that ends on the line at fault."""

    @model_validator(mode="before")
    @classmethod
    def _tell_the_predictions(cls, entry: Any) -> Any:
        if not isinstance(entry, dict) or not isinstance(seen := entry.get("seen"), list):
            return entry
        own = {"finding": str(entry.get("id")), "is_limit": cls.is_limit}
        return {**entry, "seen": [each | own if isinstance(each, dict) else each for each in seen]}

    @property
    def warning(self) -> str:
        """For a model's owner, who gets other answers whether or not they are meant."""
        return f"{self.title}, as TensorFlow intends" if self.intended else self.title

    @property
    def harm(self) -> Harm:
        """The worst that it predicts."""
        if any(each.overrun or each.corrupts for each in self.predictions):
            return Harm.CORRUPTION
        if any(each.bits or each.malformed or each.assertion for each in self.predictions):
            return Harm.WRONG_VALUES
        return Harm.CRASH if any(each.crash for each in self.predictions) else Harm.REFUSAL

    def extent(self, sources: Mapping[str, str]) -> str:
        """Which versions have it. `sources` says what each subject is made from."""
        spans: list[str] = []
        for each in self.predictions:
            bounds = [
                _VERSION_WORDS.get(one.operator, one.operator + "{}").format(one.version)
                for one in sorted(each.version_range, key=str, reverse=True)
            ]
            if each.since != datetime.date.min:
                bounds.append(f"from master of {each.since}")
            if each.until != datetime.date.max:
                bounds.append(f"before master of {each.until}")
            named = (name for p in each.filters["subject"] for name in fnmatch.filter(sources, p))
            spans += (f"{sources[name]} {', '.join(bounds)}" for name in named)
        return "; ".join(dict.fromkeys(spans))


class Limit(Finding):
    """What a subject cannot do on any CPU, or a test that assumes little-endian. It is no fault."""

    is_limit = True
    byte_order: StrictBool = False


class _Document(BaseModel, extra="forbid"):
    fault: list[Finding] = []
    limit: list[Limit] = []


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
        document = tomllib.loads(text)
        try:
            entries = _Document.model_validate(document)
        except ValidationError as error:
            first = error.errors()[0]
            raise ValueError(f"{_place(document, first['loc'])}: {first['msg']}") from error
        findings: dict[str, Finding] = {}
        for finding in (entry for kind in document for entry in getattr(entries, kind)):
            if findings.setdefault(finding.id, finding) is not finding:
                raise ValueError(f"two entries have the id {finding.id}")
        return cls(findings, hashlib.sha256(repr(document).encode()).hexdigest()[:16])

    def predictions_for(self, cell: Cell, version: Callable[[Endpoint], str]) -> list[Prediction]:
        everything = (p for finding in self.findings.values() for p in finding.predictions)
        return [prediction for prediction in everything if prediction.covers(cell, version)]


def _place(document: Any, path: tuple[int | str, ...]) -> str:
    """Such as `fault top-level-const, seen 2, dtype`."""
    words = ""
    for depth, key in enumerate(path):
        entry = document[path[0]][key] if depth == 1 else None
        if isinstance(entry, dict) and "id" in entry:
            words += f" {entry['id']}"
        else:
            words += f" {key + 1}" if isinstance(key, int) else f", {key}"
    return words.removeprefix(", ")
