"""Predicts, from the ledger, what the other byte order makes of a model's tensors and ops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.models.answers import Answer
from harness.models.auditing import advice
from harness.models.auditing.builds import IBM, build_named
from harness.models.auditing.loaders import TF_SERVING, Loader, loader_named
from harness.models.auditing.op_risks import OpRisk, op_risks, unknown_ops
from harness.models.auditing.tensor_risks import Audited, audited
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading import warm_up
from harness.models.reading.model import Model
from harness.models.reading.stored import Stored, with_progress
from harness.reports.summary import counted, some_of

_OUT_OF_SCOPE = "ops with no known fault: `verify` runs them"


@dataclass(frozen=True, kw_only=True)
class Audit:
    format: int = 1
    answer: Answer = Answer.UNKNOWN
    summary: str = ""
    """The answer as a sentence."""
    build: str
    answer_on_ibm: Answer | None = None
    """Set if the build is stock TensorFlow, and IBM's would give another."""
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


def audit(model: Model, loader: str | None = None, with_digests: bool = True) -> Audit:
    """With `loader`, only that way of loading the graph or the buffers is judged."""
    chosen = loader_named(loader, model.loaders) if loader else None
    result = _found(model, chosen, with_digests)
    if not (model.rules.build or model.order.is_big):
        ibm = replace(model, rules=model.rules.for_build(build_named(IBM)))
        if (there := _found(ibm, chosen, False).answer) is not result.answer:
            result = replace(result, answer_on_ibm=there)
    return replace(result, summary=_summary(model, chosen, result))


def ways_of(
    model: Model, chosen: Loader | None, result: Audit
) -> tuple[list[Loader], list[Loader]]:
    """Those that the answer is for, and any others that users know and that go wrong."""
    wrong = {caution.loader for tensor in result.tensors for caution in tensor.cautions}
    others = [each for each in model.loaders if not each.is_usual and each.known_as]
    usual = [chosen] if chosen else [each for each in model.loaders if each.is_usual]
    return usual, [each for each in others if each.name in wrong and not chosen]


def _found(model: Model, chosen: Loader | None, with_digests: bool) -> Audit:
    def loaders(stored: Stored) -> Sequence[Loader]:
        every = model.loaders_of(stored)
        if not chosen or stored.kind == "variable":
            return every
        if stored.kind == warm_up.KIND:
            return [replace(each, is_usual=chosen.name == TF_SERVING.name) for each in every]
        return [replace(each, is_usual=True) for each in every if each.name == chosen.name]

    def is_safe(name: str) -> bool:
        for stored, result in zip(model.tensors, tensors, strict=True):
            if (
                stored.kind == warm_up.KIND
                and name == TF_SERVING.name
                and result.at_risk is not False
            ):
                return False
            is_tried = name in (each.name for each in loaders(stored))
            if stored.kind in ("const", "buffer") and not (is_tried and result.is_safe_with(name)):
                return False
        return not model.gaps

    tensors = [
        audited(stored, loaders(stored), model.rules, model.order.is_big, with_digests)
        for stored in with_progress(model.tensors, "audited")
    ]
    gaps, build = [*model.gaps, *unknown_ops(model)], model.rules.build
    left = [Path(file).name for file in build.not_applied] if build else []
    partly = [f"parts of its patch that did not apply in its run: {some_of(left)}"] if left else []
    ways = [chosen] if chosen else model.loaders if model.graph or model.tflite else []
    result = Audit(
        build=build.title if build else advice.STOCK_BUILD,
        model=str(model.location.path),
        kind=model.kind,
        writer_order=model.order,
        tensors=tensors,
        ops=op_risks(model),
        safe_loaders=[each.name for each in ways if is_safe(each.name)],
        gaps=gaps,
        not_checked=[*gaps, *model.remarks, *partly, _OUT_OF_SCOPE],
    )
    return replace(result, answer=Answer.of(result.answers))


def _summary(model: Model, chosen: Loader | None, result: Audit) -> str:
    tensors, ops = [t for t in result.tensors if t.at_risk], [op for op in result.ops if op.at_risk]
    ways, but_not = ways_of(model, chosen, result)
    if result.answer is Answer.NO:
        wrong = {risk.loader for tensor in tensors for risk in tensor.risks}
        wrong |= {TF_SERVING.name for tensor in tensors if tensor.kind == warm_up.KIND}
        ways, but_not = [each for each in ways if each.name in wrong and not ops] or ways, []
        found = f"{advice.things(len(tensors), len(ops))} would go wrong"
        next_step = advice.remedy(model, tensors, ops)
    elif result.answer is Answer.UNKNOWN:
        count = len(result.gaps) + sum(tensor.at_risk is None for tensor in result.tensors)
        found = f"nothing is known to go wrong, but {counted(count, 'part')} could not be judged"
        next_step = advice.SEE_THE_GAPS
    else:
        found = "no known fault touches it"
        next_step = "run `tf-crossarch verify` to see it work there"
    setting = advice.setting(
        result.build, "amd64" if model.order.is_big else "s390x", ways, but_not
    )
    return result.answer.sentence(setting, found, next_step, advice.on_ibm(result.answer_on_ibm))
