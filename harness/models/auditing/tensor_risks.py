"""Predicts, from the ledger, what each loader makes of one stored tensor."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.judging.distortions import DISTORTIONS
from harness.models.auditing.loaders import Loader
from harness.models.auditing.rules import Rules
from harness.models.reading.stored import Listed, Stored, hashed_form, listed
from harness.values.architectures import AMD64
from harness.values.cells import PLACEMENTS
from harness.values.tensor import Tensor

_ELEMENTS_SHOWN = 3
_MANY = 1024
# A buffer of strings is read as a piece of offsets and a piece of text.
_ON_PIECES: dict[str | None, str] = {"string_offsets_unswapped": "unswapped"}
_NO_LOADER = "no scenario covers that loader on such a tensor"
_NOT_IN_THE_RUN = "the run of that build has no cell for {} on such a tensor"
_VARIANT_REFUSED = "variant-checkpoint-refused"


@dataclass(frozen=True, kw_only=True)
class Risk:
    loader: str
    finding: str | None
    why: str
    effect: str
    """`wrong_value`, or the ledger's kind of anomaly: `refusal`, `overrun` or `crash`."""
    element: int | None = None
    """The first that changes. `stored` and `becomes` begin there."""
    stored: Sequence[str] = ()
    becomes: Sequence[str] = ()
    becomes_sha256: str | None = None


@dataclass(frozen=True, kw_only=True)
class Audited(Listed):
    at_risk: bool | None
    """None if nothing can be predicted."""
    risks: Sequence[Risk] = ()
    cautions: Sequence[Risk] = ()
    """From an unusual way of loading, or from a fault that amd64 has too."""
    safe_by_luck: bool = False
    """A loader mishandles it, but this value comes out the same."""
    not_checked: str | None = None

    def is_safe_with(self, loader: str) -> bool:
        return self.at_risk is not None and all(
            r.loader != loader for r in (*self.risks, *self.cautions)
        )


@dataclass(frozen=True)
class _Fault:
    loader: str
    finding: str | None
    why: str
    counts: bool
    distortion: str | None = None
    anomaly_kind: str | None = None


class _Distorted:
    """Follows one distortion through a tensor's pieces."""

    def __init__(self, name: str) -> None:
        self._distort = DISTORTIONS[name]
        self.sha256 = hashlib.sha256()
        self.element: int | None = None
        self.stored: list[str] = []
        self.becomes: list[str] = []

    def add(self, piece: Tensor, start: int) -> None:
        changed = self._distort(piece)
        self.sha256.update(changed.data)
        if self.element is None and changed.data != piece.data:
            first = int(np.argmax(changed.words != piece.words)) // piece.dtype.parts
            shown = range(first, min(piece.size, first + _ELEMENTS_SHOWN))
            self.element = start + first
            self.stored = [piece.value_at(index) for index in shown]
            self.becomes = [changed.value_at(index) for index in shown]


def audited(
    stored: Stored,
    loaders: Sequence[Loader],
    rules: Rules,
    is_from_s390x: bool = False,
    with_digests: bool = True,
) -> Audited:
    """For loading on s390x, or on amd64 if it comes from there."""
    unknown = stored.unknown or (None if loaders else _NO_LOADER)
    faults = [] if unknown else list(_faults(stored, loaders, rules, is_from_s390x))
    outcomes = {f.distortion: _Distorted(f.distortion) for f in faults if f.distortion}
    sha256, start = hashlib.sha256(), 0
    for piece in stored.pieces() if stored.pieces and (with_digests or outcomes) else ():
        sha256.update(hashed_form(piece))
        for outcome in outcomes.values():
            outcome.add(piece, start)
        start += piece.size
        if not with_digests and all(each.element is not None for each in outcomes.values()):
            break
    head = vars(listed(stored, sha256.hexdigest() if stored.pieces else None))
    finding = (
        _VARIANT_REFUSED if (stored.kind, stored.dtype_name) == ("variable", "variant") else None
    )
    if why := rules.ledger.findings[finding].warning if finding else stored.refusal:
        refusal = Risk(loader=loaders[0].name, finding=finding, why=why, effect="refusal")
        return Audited(**head, at_risk=True, risks=[refusal])
    if unknown:
        return Audited(**head, at_risk=None, not_checked=unknown)
    found = [(fault, _risk(fault, outcomes.get(fault.distortion or ""))) for fault in faults]
    risks = [risk for fault, risk in found if risk and fault.counts]
    cautions = [risk for fault, risk in found if risk and not fault.counts]
    untried = [e.title for e in loaders if e.is_usual and not rules.is_known(e, stored)]
    if untried and not risks and not is_from_s390x:
        return Audited(**head, at_risk=None, not_checked=_NOT_IN_THE_RUN.format(untried[0]))
    lucky = not risks and any(f.counts and _could_change(f, stored) for f in faults)
    return Audited(**head, at_risk=bool(risks), risks=risks, cautions=cautions, safe_by_luck=lucky)


def is_mishandled_anywhere(stored: Stored, loaders: Sequence[Loader], rules: Rules) -> bool:
    """In any placement and whatever its value, since a vendor's build may swap in more places."""
    placed = (replace(stored, placement=placement) for placement in PLACEMENTS)
    faults = (fault for each in placed for fault in _faults(each, loaders, rules, False))
    return bool(stored.dtype and stored.dtype.swappable) or any(f.anomaly_kind for f in faults)


def _faults(
    stored: Stored, loaders: Sequence[Loader], rules: Rules, is_from_s390x: bool
) -> Iterator[_Fault]:
    # The ledger's conditions ask about the count of elements: is it small, and is it odd?
    alike = Tensor.telling(stored.dtype_name, [min(stored.size, _MANY + stored.size % 2)])
    has_words = alike.dtype.swappable or (stored.kind, stored.dtype_name) == ("buffer", "string")
    for loader in loaders:
        if (wrong := stored.misstored) and loader.is_usual:
            yield _Fault(loader.name, wrong.finding, wrong.why, True, wrong.distortion)
        if not is_from_s390x and stored.size and (failure := rules.failure(loader, stored)):
            yield _Fault(loader.name, None, failure.why, loader.is_usual, None, failure.effect)
        on_amd64 = rules.faults(loader, stored, AMD64)
        for fault in on_amd64 if is_from_s390x else rules.faults(loader, stored):
            if fault.applies_to(alike) and (fault.anomaly_kind or has_words):
                yield _Fault(
                    loader.name,
                    fault.finding,
                    rules.ledger.findings[fault.finding].warning,
                    loader.is_usual and fault not in on_amd64,
                    _ON_PIECES.get(fault.distortion, fault.distortion),
                    fault.anomaly_kind,
                )


def _could_change(fault: _Fault, stored: Stored) -> bool:
    telling = Tensor.telling(stored.dtype_name)
    return bool(fault.distortion and DISTORTIONS[fault.distortion](telling) != telling)


def _risk(fault: _Fault, outcome: _Distorted | None) -> Risk | None:
    risk = Risk(loader=fault.loader, finding=fault.finding, why=fault.why, effect="wrong_value")
    if outcome is None:
        return replace(risk, effect=str(fault.anomaly_kind))
    if outcome.element is None:
        return None
    return replace(
        risk,
        element=outcome.element,
        stored=outcome.stored,
        becomes=outcome.becomes,
        becomes_sha256=outcome.sha256.hexdigest(),
    )
