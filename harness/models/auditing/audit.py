"""Predicts, from the ledger, what each big-endian loader makes of each stored tensor."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.judging.distortions import DISTORTIONS
from harness.judging.ledger import Prediction
from harness.models.auditing.loaders import LOADERS, Loader, Rules
from harness.models.reading.model import Model
from harness.models.reading.stored import Listed, Stored, hashed_form, listed, with_progress
from harness.values.architectures import AMD64
from harness.values.tensor import Tensor

_ELEMENTS_SHOWN = 3
_MANY = 1024
_NEVER_CHECKED = (
    "ops: one that turns numbers into bytes or back, such as Bitcast, Fingerprint or ParseTensor, "
    "can give other results from the same tensors; `verify` runs them",
    "other builds: the rules are those of stock TensorFlow, and a vendor may have patched its own",
)
_TF1_FUNCTIONS = (
    "function Consts under tf.saved_model.load: a TensorFlow 1 model takes a path there that no "
    "scenario covers; `repair --all` leaves it nothing to swap"
)
_VARIANT_REFUSED = "A variant tensor cannot be swapped, so the other byte order refuses it"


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


@dataclass(frozen=True, kw_only=True)
class Audit:
    format: int = 1
    model: str
    kind: str
    tensors: Sequence[Audited]
    not_checked: Sequence[str]


def audit(model: Model, rules: Rules) -> Audit:
    def loaders(stored: Stored) -> Sequence[Loader]:
        checkpoint = model.location.checkpoint
        if stored.kind == "variable" and checkpoint:
            return LOADERS[checkpoint.version]
        return LOADERS[model.kind if stored.kind == "const" else "tflite"]

    tensors = [audited(s, loaders(s), rules) for s in with_progress(model.tensors, "audited")]
    notes = [*model.unread, *_NEVER_CHECKED]
    if model.graph and model.kind == "SavedModel" and any(t.cautions for t in tensors):
        is_tf1 = not all(m.HasField("object_graph_def") for m in model.graph.meta_graphs)
        notes += [_TF1_FUNCTIONS] * is_tf1
    if model.location.tflite:
        notes.append("the TFLite interpreter's own loader, metadata and custom options")
    return Audit(
        model=str(model.location.path), kind=model.kind, tensors=tensors, not_checked=notes
    )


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


def audited(stored: Stored, loaders: Sequence[Loader], rules: Rules) -> Audited:
    faults = [] if stored.unknown else list(_faults(stored, loaders, rules))
    outcomes = {p.distortion: _Distorted(p.distortion) for _, p in faults if p.distortion}
    sha256, start = hashlib.sha256(), 0
    for piece in stored.pieces() if stored.pieces else ():
        sha256.update(hashed_form(piece))
        for outcome in outcomes.values():
            outcome.add(piece, start)
        start += piece.size
    head = vars(listed(stored, sha256.hexdigest() if stored.pieces else None))
    if (stored.kind, stored.dtype_name) == ("variable", "variant"):
        # No fault, so no entry in the ledger: `checkpoint_variant` holds TensorFlow to it.
        refusal = Risk(loader=loaders[0].name, finding=None, why=_VARIANT_REFUSED, effect="refusal")
        return Audited(**head, at_risk=True, risks=[refusal])
    if stored.unknown:
        return Audited(**head, at_risk=None, not_checked=stored.unknown)

    risks: list[Risk] = []
    cautions: list[Risk] = []
    is_mishandled = False
    for loader, fault in faults:
        counts = loader.is_usual and fault not in rules.faults(loader, stored, AMD64)
        is_mishandled |= counts and _could_change(fault, stored)
        why = rules.ledger.findings[fault.finding].title
        if risk := _risk(loader, fault, why, outcomes.get(fault.distortion or "")):
            (risks if counts else cautions).append(risk)
    lucky = is_mishandled and not risks
    return Audited(**head, at_risk=bool(risks), risks=risks, cautions=cautions, safe_by_luck=lucky)


def _faults(
    stored: Stored, loaders: Sequence[Loader], rules: Rules
) -> Iterator[tuple[Loader, Prediction]]:
    # The ledger's conditions ask about the count of elements: is it small, and is it odd?
    alike = Tensor.telling(stored.dtype_name, [min(stored.size, _MANY + stored.size % 2)])
    for loader in loaders:
        for fault in rules.faults(loader, stored):
            if fault.applies_to(alike) and (fault.anomaly_kind or alike.dtype.swappable):
                yield loader, fault


def _could_change(fault: Prediction, stored: Stored) -> bool:
    telling = Tensor.telling(stored.dtype_name)
    return bool(fault.distortion and DISTORTIONS[fault.distortion](telling) != telling)


def _risk(loader: Loader, fault: Prediction, why: str, outcome: _Distorted | None) -> Risk | None:
    if outcome is None:
        effect = str(fault.anomaly_kind)
        return Risk(loader=loader.name, finding=fault.finding, why=why, effect=effect)
    if outcome.element is None:
        return None
    return Risk(
        loader=loader.name,
        finding=fault.finding,
        why=why,
        effect="wrong_value",
        element=outcome.element,
        stored=outcome.stored,
        becomes=outcome.becomes,
        becomes_sha256=outcome.sha256.hexdigest(),
    )
