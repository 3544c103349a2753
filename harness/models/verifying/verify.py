"""Loads and runs a model on s390x, or on the user's own TensorFlow, and compares with amd64."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.auditing.loaders import LOADERS, Loader
from harness.models.auditing.op_risks import OpRisk, op_risks
from harness.models.auditing.tensor_risks import audited
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.verifying.inputs import Arrays, given_inputs
from harness.models.verifying.model_runs import ModelRuns
from harness.models.verifying.output_checks import Output, Target
from harness.models.verifying.signatures import Signature, signatures_in
from harness.models.verifying.stored_checks import (
    Verified,
    check_buffers,
    check_consts,
    check_variables,
)
from harness.models.verifying.tflite_runs import signatures_of
from harness.reports.summary import counted
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.endpoints import Endpoint, EndpointFacts

# A whole TensorFlow is asked through Python, where a C++ subject is asked through these.
_IN_PYTHON = {
    LOADERS["SavedModel"][0]: LOADERS["SavedModel"][1],
    LOADERS["tflite"][0]: LOADERS["tflite"][-1],
}


@dataclass(frozen=True, kw_only=True)
class Options:
    inputs: Arrays = field(default_factory=dict)
    signatures: Sequence[str] = ()
    """All, if empty."""
    stored_only: bool = False
    seed: int = 0
    tolerance: float | None = None


@dataclass(frozen=True, kw_only=True)
class Verification:
    format: int = 1
    model: str
    kind: str
    writer_order: WriterOrder
    seed: int
    reference: EndpointFacts | None
    """None if the file's own bits were all the reference needed."""
    endpoints: Mapping[str, EndpointFacts]
    tensors: Sequence[Verified]
    outputs: Sequence[Output] = ()
    ops: Sequence[OpRisk] = ()
    """Those with a known fault, which count whether or not these inputs showed it."""
    ops_not_checked: Mapping[str, str] = field(default_factory=dict)
    gaps: Sequence[str]
    not_checked: Sequence[str]
    """The gaps, and then what is no part of the model or was not asked for."""

    @property
    def answers(self) -> set[bool | None]:
        found = {*(t.identical for t in self.tensors), *(o.matches for o in self.outputs)}
        return found | {False for op in self.ops if op.at_risk} | {None for _ in self.gaps}


def verify(
    model: Model,
    reference_pool: WorkerPool,
    pool: WorkerPool,
    options: Options,
    on_stored: Callable[[Verification], None] = lambda _so_far: None,
) -> Verification:
    """`model` was opened in `reference_pool`. `pool` has the target, which may be amd64 too.

    `on_stored` is told of the stored tensors before any kernel is compiled.
    """
    given = given_inputs(_chosen(model, options), options.inputs)
    own, staged = pool.own_endpoint(), functools.cache(functools.partial(StagedModel, pool))
    tensors = _check_stored(model, own, staged)
    gaps, remarks = [*model.gaps], model.remarks
    is_big = not own or pool.facts[own].byteorder == "big"
    if not own:
        # A .tflite file is at risk from memory whatever it holds, as the docs say.
        (remarks if model.tflite else gaps).extend(_wrong_by_other_loaders(model, tensors))
    if options.stored_only:
        remarks.append("outputs: --stored-only was given")
    elif not given:
        remarks.append("outputs: there is no signature to run")
    if not is_big:
        remarks.append("big-endian loading: your subject is little-endian")

    def so_far() -> Verification:
        return Verification(
            model=str(model.location.path),
            kind=model.kind,
            writer_order=model.order,
            seed=options.seed,
            reference=reference_pool.facts.get(REFERENCE_ENDPOINT),
            endpoints=dict(pool.facts),
            tensors=tensors,
            gaps=gaps,
            not_checked=[*gaps, *remarks],
        )

    on_stored(so_far())
    risks, outputs = op_risks(model) if is_big else [], ModelRuns(model, pool)
    if given and not options.stored_only:
        target = staged(own or LOADERS["tflite" if model.tflite else "GraphDef"][0].endpoint())
        loads_wrongly = any(tensor.identical is False for tensor in tensors)
        faulty = {risk.op for risk in risks if risk.at_risk}
        outputs.check(Target(target, options.tolerance, loads_wrongly, faulty), given, options.seed)
        gaps += (gap for run in outputs.compared for gap in run.gaps)
        if options.signatures:
            risks = [risk for risk in risks if risk.op in outputs.ops_asked_for]
    if not (options.stored_only or options.signatures):
        untried, alike = outputs.functions_not_run()
        gaps += untried
        remarks += alike
    if own:  # It may have fixed them, but one run cannot show that.
        gaps += (_may_have(risk) for risk in risks if risk.at_risk)
    return replace(
        so_far(),
        outputs=[output for signature in given for output in outputs.found.get(signature, ())],
        ops=[] if own else risks,
        ops_not_checked=outputs.ops_not_run,
    )


def _may_have(risk: OpRisk) -> str:
    return (
        f"{risk.name} ({risk.op}) in {risk.where}: stock TensorFlow has the fault {risk.finding}, "
        "which these inputs may miss"
    )


def _wrong_by_other_loaders(model: Model, tensors: Sequence[Verified]) -> list[str]:
    """Of the tensors that loaded rightly here, those that `audit` finds at risk."""
    counts = Counter(
        risk.loader
        for stored, seen in zip(model.tensors, tensors, strict=True)
        if seen.identical and stored.kind != "variable"
        for risk in audited(stored, model.loaders_of(stored), model.rules, model.order.is_big).risks
    )
    return [
        f"{loader}: it was not used, and `audit` finds {counted(count, 'tensor')} at risk with it"
        for loader, count in counts.items()
    ]


def _chosen(model: Model, options: Options) -> list[Signature]:
    signatures = [*signatures_in(model.graph, model.op_definitions)] if model.graph else []
    signatures += signatures_of(model.tflite) if model.tflite else ()
    names = [signature.name for signature in signatures]
    if unknown := [name for name in options.signatures if name not in names]:
        raise BadInputError(
            f"there is no signature {unknown[0]}; there are: {', '.join(names) or 'none'}"
        )
    return [s for s in signatures if s.name in (options.signatures or names)]


def _check_stored(
    model: Model, own: Endpoint | None, staged: Callable[[str], StagedModel]
) -> list[Verified]:
    def target(loader: Loader) -> tuple[StagedModel, str]:
        named = _IN_PYTHON.get(loader, loader) if own else loader
        return staged(own or loader.endpoint()), named.name

    tensors: list[Verified] = []
    if model.graph:
        loader = LOADERS[model.kind][0]
        on_amd64 = model.reference, f"{_IN_PYTHON.get(loader, loader).name} on amd64"
        tensors += check_consts(model, *(on_amd64 if model.order.is_big else target(loader)))
    if checkpoint := model.location.checkpoint:
        tensors += check_variables(model, *target(LOADERS[checkpoint.version][0]))
    if model.tflite:
        tensors += check_buffers(model, *target(LOADERS["tflite"][0]))
    return tensors
