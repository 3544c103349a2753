"""One `seen` table of a ledger: what one side of some cells does wrong, exactly."""

import datetime
import fnmatch
import functools
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, Self, get_args

from packaging.specifiers import SpecifierSet
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Strict,
    StringConstraints,
    model_validator,
)

from harness.judging.call_distortions import CallDistortion
from harness.judging.distortions import DISTORTIONS
from harness.judging.observations import Anomaly, AnomalyKind
from harness.values.cases import Case, tensors_in
from harness.values.cells import ENCODINGS, Cell, Side
from harness.values.dtypes import BY_NAME, SWAPPABLE
from harness.values.endpoints import Endpoint
from harness.values.tensor import Tensor
from harness.values.versions import DatedVersion

_CONDITIONS: dict[str, Callable[[Tensor], bool]] = {
    "always": lambda _tensor: True,
    "not_empty": lambda tensor: tensor.size > 0,
    "odd_count": lambda tensor: tensor.size % 2 == 1,
    "64_or_more": lambda tensor: tensor.size >= 64,
}
_FILTERS = """
    subject cpu peer_cpu peer_subject scenario dtype encoding placement variant op test_file
""".split()
_KINDS = ("bits", *get_args(AnomalyKind))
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


def _one_of(choices: Collection[str]) -> AfterValidator:
    def check(word: str) -> str:
        if word not in choices:
            raise ValueError(f"it must be one of {', '.join(choices)}")
        return word

    return AfterValidator(check)


def _regular_expression(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from error


Text = Annotated[str, Strict(), StringConstraints(pattern=r"\S")]
Pattern = Annotated[Text, AfterValidator(_regular_expression)]


class Prediction(BaseModel):
    """The header of `known_faults.toml` explains the keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    finding: str
    is_limit: bool

    subject: Text
    versions: Text
    since: Annotated[datetime.date, Strict()] = datetime.date.min
    until: Annotated[datetime.date, Strict()] = datetime.date.max
    side: Side
    cpu: Text | None = None
    peer_subject: Text | None = None
    peer_cpu: Text | None = None

    scenario: Text
    dtype: Text | None = None
    encoding: Text | None = None
    placement: Text | None = None
    variant: Text | None = None
    op: Text | None = None
    test_file: Text | None = None
    call: Pattern | None = None
    what: Text = "*"
    when: Annotated[str, _one_of(_CONDITIONS)] = "always"

    bits: Annotated[str, _one_of(DISTORTIONS)] | None = None
    of: Text | None = None
    refusal: Pattern | None = None
    crash: Pattern | None = None
    overrun: Pattern | None = None
    malformed: Pattern | None = None
    assertion: Pattern | None = None
    stored_as: Annotated[str, _one_of(ENCODINGS)] | None = None
    corrupts: Text | None = None

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, table: Any) -> Any:
        if isinstance(table, dict) and _FORMER_STORED_AS.fullmatch(str(table.get("refusal"))):
            return {**table, "refusal": None, "stored_as": "typed"}
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        allowed = ("refusal", "stored_as", "assertion") if self.is_limit else _KINDS
        if [kind in allowed for kind in _KINDS if getattr(self, kind)] != [True]:
            raise ValueError(f"it must predict exactly one of {', '.join(allowed)}")
        if self.of and not self.bits:
            raise ValueError("`of` needs `bits`")
        if self.since >= self.until:
            raise ValueError("`since` must come before `until`")
        for pattern in self.filters.get("dtype", ()):
            if not fnmatch.filter(BY_NAME, pattern):
                raise ValueError(f"it names the unknown dtype {pattern}")
        _ = self.version_range
        return self

    @functools.cached_property
    def filters(self) -> dict[str, list[str]]:
        swappable = " ".join(dtype.name for dtype in SWAPPABLE)
        given = ((key, getattr(self, key)) for key in _FILTERS)
        return {key: text.replace("swappable", swappable).split() for key, text in given if text}

    @functools.cached_property
    def version_range(self) -> SpecifierSet:
        return SpecifierSet(self.versions)

    @functools.cached_property
    def call_distortion(self) -> CallDistortion | None:
        return CallDistortion(self.bits, (*self.of.split(),)) if self.bits and self.of else None

    @functools.cached_property
    def distortion(self) -> str | None:
        return str(self.call_distortion) if self.call_distortion else self.bits

    @functools.cached_property
    def anomaly_kind(self) -> str | None:
        return next((kind for kind in get_args(AnomalyKind) if getattr(self, kind)), None)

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
        return is_in_time and self.version_range.contains(version, prereleases=True)

    def applies_to(self, case: Case) -> bool:
        return all(map(_CONDITIONS[self.when], tensors_in(case)))

    def applies_to_call(self, described: str) -> bool:
        return bool(re.search(self.call or "", described, re.DOTALL))

    def accepts(self, message: str) -> bool:
        kind = self.anomaly_kind
        return kind is not None and bool(re.search(getattr(self, kind), message, re.DOTALL))

    @property
    def is_vague(self) -> bool:
        """It would accept any crash or refusal, so it is allowed to excuse none."""
        return any(map(self.accepts, _BARE_MESSAGES))

    def explains(self, anomaly: Anomaly) -> bool:
        is_alike = anomaly.kind == self.anomaly_kind and self.accepts(anomaly.text)
        return is_alike and not self.is_vague
