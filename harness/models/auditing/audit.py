"""Predicts, from the ledger, what the other byte order makes of a model's tensors and ops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.errors import BadInputError
from harness.models.auditing.loaders import LOADERS, Loader
from harness.models.auditing.op_risks import OpRisk, op_risks, unknown_ops
from harness.models.auditing.tensor_risks import Audited, audited
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading.model import Model
from harness.models.reading.stored import Stored, with_progress

_OUT_OF_SCOPE = (
    "ops with no known fault: `verify` runs them",
    "other builds: the rules are those of stock TensorFlow, and a vendor may have patched its own",
)


@dataclass(frozen=True, kw_only=True)
class Audit:
    format: int = 1
    model: str
    kind: str
    writer_order: WriterOrder
    tensors: Sequence[Audited]
    ops: Sequence[OpRisk]
    safe_loaders: Sequence[str]
    """Those that get no tensor wrong."""
    gaps: Sequence[str]
    not_checked: Sequence[str]
    """The gaps, and then what is no part of the model or of an audit."""

    @property
    def answers(self) -> set[bool | None]:
        """For each part, whether it is safe."""
        risks = [*(t.at_risk for t in self.tensors), *(op.at_risk for op in self.ops)]
        return {None if risk is None else not risk for risk in risks} | {None for _ in self.gaps}


def audit(model: Model, loader: str | None = None) -> Audit:
    """With `loader`, only that way of loading the graph or the buffers is judged."""
    kind = model.graph.format if model.graph else "tflite" if model.tflite else ""
    names = [each.name for each in LOADERS.get(kind, ())]
    if loader and loader not in names:
        raise BadInputError(
            f"--loader is {loader}, but this model has: {', '.join(names) or 'none'}"
        )

    def loaders(stored: Stored) -> Sequence[Loader]:
        every = model.loaders_of(stored)
        if not loader or stored.kind == "variable":
            return every
        return [replace(each, is_usual=True) for each in every if each.name == loader]

    def is_safe(name: str) -> bool:
        judged = zip(model.tensors, tensors, strict=True)
        return not model.gaps and all(
            name in (each.name for each in loaders(stored)) and result.is_safe_with(name)
            for stored, result in judged
            if stored.kind != "variable"
        )

    tensors = [
        audited(stored, loaders(stored), model.rules, model.order.is_big)
        for stored in with_progress(model.tensors, "audited")
    ]
    gaps = [*model.gaps, *unknown_ops(model)]
    return Audit(
        model=str(model.location.path),
        kind=model.kind,
        writer_order=model.order,
        tensors=tensors,
        ops=op_risks(model),
        safe_loaders=[*filter(is_safe, [loader] if loader else names)],
        gaps=gaps,
        not_checked=[*gaps, *model.remarks, *_OUT_OF_SCOPE],
    )
