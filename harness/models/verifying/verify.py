"""Loads and runs a model on s390x, or on the user's own TensorFlow, and compares with amd64."""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.answers import Answer, listing
from harness.models.auditing import advice
from harness.models.auditing.audit import Audit, audit, ways_of
from harness.models.auditing.loaders import LOADERS, TF_SERVING, Loader, loader_named, title_of
from harness.models.auditing.op_risks import OpRisk
from harness.models.inputs.fitting import Batch, Source, given_inputs
from harness.models.inputs.records import Requests
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading import warm_up
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.verifying.model_runs import ModelRuns, every_signature
from harness.models.verifying.output_checks import Output, Target
from harness.models.verifying.patched_ops import not_mended
from harness.models.verifying.signatures import Signature
from harness.models.verifying.stored_checks import (
    Verified,
    check_buffers,
    check_consts,
    check_variables,
    check_warm_up,
)
from harness.reports.summary import counted
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.subjects.lite.recipe import OPTIONAL_LOADERS
from harness.values.endpoints import Endpoint, EndpointFacts

# A whole TensorFlow is asked through Python, where a C++ subject is asked through these.
_IN_PYTHON = {
    LOADERS["SavedModel"][0]: LOADERS["SavedModel"][1],
    LOADERS["tflite"][0]: LOADERS["tflite"][-1],
}


@dataclass(frozen=True, kw_only=True)
class Options:
    inputs: Source | None = None
    loader: str | None = None
    signatures: Sequence[str] = ()
    """All, if empty."""
    stored_only: bool = False
    seed: int = 0
    tolerance: float | None = None


@dataclass(frozen=True, kw_only=True)
class Verification:
    format: int = 1
    answer: Answer = Answer.UNKNOWN
    summary: str = ""
    """The answer as a sentence."""
    build: str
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
    chosen = loader_named(options.loader, model.loaders) if options.loader else None
    given, notes = _inputs_for(model, _signatures(model, options), options.inputs)
    own, staged = pool.own_endpoint(), functools.cache(functools.partial(StagedModel, pool))
    is_stock = not (own or pool.settings.patches)
    predicted = audit(model, options.loader, with_digests=False)
    tensors, used = _check_stored(model, own, staged, chosen)
    gaps, remarks = [*model.gaps], [*model.remarks, *notes]
    is_big = not own or pool.facts[own].byteorder == "big"
    if is_stock:
        gaps += _wrong_by_other_loaders(predicted, tensors)
    elif chosen and chosen != used:
        gaps.append(f"{chosen.title}: it was not used, and nothing is known of it in this build")
    if options.stored_only:
        remarks.append("outputs: --stored-only was given")
    elif not given:
        remarks.append("outputs: there is no signature to run")
    if not is_big:
        remarks.append("big-endian loading: your subject is little-endian")

    def so_far() -> Verification:
        return Verification(
            build=_title_of_build(pool),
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
    risks, outputs = [*predicted.ops] if is_big else [], ModelRuns(model, pool)
    if pool.settings.patches and not own:
        risks = not_mended(risks, pool, model.rules.ledger)
    if given and not options.stored_only:
        target = staged(own or LOADERS["tflite" if model.tflite else "GraphDef"][0].endpoint())
        loads_wrongly = any(tensor.identical is False for tensor in tensors)
        faulty = {risk.op for risk in risks if risk.at_risk}
        outputs.check(Target(target, options.tolerance, loads_wrongly, faulty), given, options.seed)
        gaps += dict.fromkeys(gap for run in outputs.compared for gap in run.gaps)
        if model.tflite and not outputs.has_xnnpack:
            remarks.append("XNNPACK: this tree comes without it")
        if options.signatures:
            risks = [risk for risk in risks if risk.op in outputs.ops_asked_for]
    if not (options.stored_only or options.signatures):
        untried, alike = outputs.functions_not_run()
        gaps += untried
        remarks += alike
    if own:  # It may have fixed them, but one run cannot show that.
        gaps += (_may_have(risk) for risk in risks if risk.at_risk)
    result = replace(
        so_far(),
        outputs=[output for signature in given for output in outputs.found.get(signature, ())],
        ops=[] if own else risks,
        ops_not_checked=outputs.ops_not_run,
    )
    result = replace(result, answer=Answer.of(result.answers))
    ways, but_not = ways_of(model, chosen, predicted) if is_stock else ([used], [])
    cpu = "amd64" if model.order.is_big or not is_big else "s390x"
    setting = advice.setting(result.build, cpu, ways, but_not * (result.answer is not Answer.NO))
    on_ibm = predicted.answer_on_ibm if is_stock and predicted.answer is result.answer else None
    aside = advice.on_ibm(on_ibm, ", by what is known of it,")
    return replace(result, summary=result.answer.sentence(setting, *_outcome(model, result), aside))


def _outcome(model: Model, result: Verification) -> tuple[str, str]:
    """What was found, and what to do next."""
    tensors = [tensor for tensor in result.tensors if tensor.identical is False]
    ops, outputs = [op for op in result.ops if op.at_risk], result.outputs
    if result.answer is Answer.NO:
        differing = sum(output.matches is False for output in outputs)
        found = f"it is wrong in {advice.things(len(tensors), len(ops), differing)}"
        return found, advice.remedy(model, tensors, ops) or "look at the first node that differs"
    if result.answer is Answer.UNKNOWN:
        return "nothing differed, but part of it was not checked", advice.SEE_THE_GAPS
    if not outputs:
        return (
            "its stored tensors load rightly",
            "no output was compared, so run it before you rely on it",
        )
    kinds = {output.inputs for output in outputs}
    if "given" in kinds and len(kinds) > 1:
        next_step = "give --inputs for the other signatures too, if you use them"
        return "it gives amd64's results for the inputs given and for generated ones", next_step
    if kinds - {"given"}:
        return "it gives amd64's results for generated inputs", "give --inputs to try your own"
    return "it gives amd64's results for the inputs given", "you can move it as it is"


def _title_of_build(pool: WorkerPool) -> str:
    settings, tree = pool.settings, pool.subjects.tree
    if settings.subject:
        return f"the TensorFlow at {settings.subject}"
    built = f"the tree {settings.cc}" if settings.cc and tree().is_users_own else ""
    if patches := [patch.name for patch in settings.patches]:
        return f"{built or 'TensorFlow'} patched by {listing(patches)}"
    return built or advice.STOCK_BUILD


def _inputs_for(
    model: Model, signatures: Sequence[Signature], source: Source | None
) -> tuple[dict[Signature, Iterable[Batch]], list[str]]:
    """With remarks on them. A signature that has none gets generated ones."""
    given: dict[Signature, Iterable[Batch]] = dict.fromkeys(signatures, ())
    if source:
        return given | given_inputs(signatures, source), [*source.remarks]
    if model.warm_up:
        with contextlib.suppress(BadInputError):  # They may all be for another signature.
            given |= given_inputs(signatures, Requests(model.warm_up))
    return given, []


def _may_have(risk: OpRisk) -> str:
    return (
        f"{risk.name} ({risk.op}) in {risk.where}: stock TensorFlow has the fault {risk.finding}, "
        "which these inputs may miss"
    )


def _wrong_by_other_loaders(predicted: Audit, tensors: Sequence[Verified]) -> list[str]:
    """Of the tensors that loaded rightly here, those that `audit` finds at risk."""
    right = {tensor.label for tensor in tensors if tensor.identical and tensor.kind != "variable"}
    counts = Counter(risk.loader for t in predicted.tensors if t.label in right for risk in t.risks)
    return [
        f"{title_of(name)}: it was not used, "
        f"and `audit` finds {counted(count, 'tensor')} at risk with it"
        for name, count in counts.items()
    ]


def _signatures(model: Model, options: Options) -> list[Signature]:
    signatures = every_signature(model)
    names = [signature.name for signature in signatures]
    if unknown := [name for name in options.signatures if name not in names]:
        raise BadInputError(
            f"there is no signature {unknown[0]}; there are: {', '.join(names) or 'none'}"
        )
    return [s for s in signatures if s.name in (options.signatures or names)]


def _check_stored(
    model: Model, own: Endpoint | None, staged: Callable[[str], StagedModel], chosen: Loader | None
) -> tuple[list[Verified], Loader]:
    """With the loader that was used. Of TFLite's, the interpreter has nearly all."""

    def target(loader: Loader) -> tuple[StagedModel, str]:
        named = _IN_PYTHON.get(loader, loader) if own else loader
        return staged(own or loader.endpoint()), named.name

    tensors: list[Verified] = []
    used = LOADERS[model.kind][0] if model.graph else model.loaders[0]
    if model.graph:
        on_amd64 = model.reference, f"{_IN_PYTHON.get(used, used).name} on amd64"
        tensors += check_consts(model, *(on_amd64 if model.order.is_big else target(used)))
    if checkpoint := model.location.checkpoint:
        tensors += check_variables(model, *target(LOADERS[checkpoint.version][0]))
    if model.tflite:
        is_linked = (
            chosen and chosen.subject == used.subject and chosen.name not in OPTIONAL_LOADERS
        )
        used = chosen if chosen and is_linked and not own else used
        tensors += check_buffers(model, *target(used))
    if model.warm_up and (not chosen or chosen.name == TF_SERVING.name):
        tensors += check_warm_up(model.warm_up.tensors, *target(LOADERS[warm_up.KIND][0]))
    return tensors, _IN_PYTHON.get(used, used) if own else used
