"""Loads and runs a model on s390x, or on the user's own TensorFlow, and compares with amd64."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.auditing.loaders import LOADERS, Loader
from harness.models.auditing.op_risks import op_risks
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
from harness.models.verifying.graph_runs import GraphRun
from harness.models.verifying.inputs import Arrays, given_inputs
from harness.models.verifying.output_checks import (
    NotCheckedError,
    Output,
    SignatureRun,
    all_outputs,
)
from harness.models.verifying.signatures import Signature, signatures_in
from harness.models.verifying.stored_checks import (
    Verified,
    check_buffers,
    check_consts,
    check_variables,
)
from harness.models.verifying.tflite_runs import TfliteRun, signatures_of
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.endpoints import Endpoint, EndpointFacts
from harness.values.tensor import Tensor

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
    ops_not_checked: Mapping[str, str] = field(default_factory=dict)
    gaps: Sequence[str]
    not_checked: Sequence[str]
    """The gaps, and then what is no part of the model or was not asked for."""

    @property
    def answers(self) -> set[bool | None]:
        found = {*(t.identical for t in self.tensors), *(o.matches for o in self.outputs)}
        return found | {None for _ in self.gaps}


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
    if options.stored_only:
        remarks.append("outputs: --stored-only was given")
    elif not given:
        meta_graphs = model.graph.meta_graphs if model.graph else ()
        has_functions = any(each.object_graph_def.concrete_functions for each in meta_graphs)
        (gaps if has_functions else remarks).append("outputs: there is no signature to run")
    if own and pool.facts[own].byteorder != "big":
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
    if options.stored_only or not given:
        return so_far()
    target = staged(own or LOADERS["tflite" if model.tflite else "GraphDef"][0].endpoint())
    loads_wrongly = any(tensor.identical is False for tensor in tensors)
    outputs, lacking = _check_outputs(model, pool, target, given, options, loads_wrongly)
    return replace(so_far(), outputs=outputs, ops_not_checked=lacking)


def _chosen(model: Model, options: Options) -> list[Signature]:
    signatures = [*signatures_in(model.graph)] if model.graph else []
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


def _check_outputs(
    model: Model,
    pool: WorkerPool,
    target: StagedModel,
    given: Mapping[Signature, Mapping[str, Tensor]],
    options: Options,
    loads_wrongly: bool,
) -> tuple[list[Output], dict[str, str]]:
    for staged in target, model.reference:
        staged.add_files(model.assets)
    endpoint, is_built_here = target.client.endpoint, not pool.own_endpoint()
    faulty = {risk.op for risk in op_risks(model) if risk.at_risk}
    found: dict[Signature, list[Output]] = {}
    lacking: dict[str, str] = {}
    ops: dict[str, set[str]] = {}

    def refuse_for_ops(run: SignatureRun) -> None:
        if missing := sorted(run.ops.keys() & lacking.keys()):
            raise NotCheckedError(f"it needs {', '.join(missing)}")

    def control() -> StagedModel:
        pool.require(endpoint.control, ops)
        return StagedModel(pool, endpoint.control)

    # amd64 goes first, so that no kernel is compiled for a signature that cannot run.
    runs = []
    for signature, tensors in given.items():
        try:
            run = (TfliteRun if model.tflite else GraphRun)(model, signature, tensors, options.seed)
            lacking |= pool.subjects[endpoint.subject].ops_lacking(run.ops) if is_built_here else {}
            lacking |= dict.fromkeys(run.custom_ops, "it is a custom op, or newer than the wheel")
            refuse_for_ops(run)
            run.run_on_amd64()
            runs.append(run)
        except NotCheckedError as reason:
            found[signature] = all_outputs(signature, None, str(reason))
    for op, dtypes in (item for run in runs for item in run.ops.items()):
        ops.setdefault(op, set()).update(dtypes)
    if is_built_here:
        lacking |= {op: why for op, why in pool.require(endpoint, ops).items() if op in ops}
    # The interpreter's control builds in a minute, and quantized results need it: they are exact.
    has_control = is_built_here and model.tflite
    for run in runs:
        try:
            refuse_for_ops(run)
            is_suspect = loads_wrongly or not faulty.isdisjoint(run.ops)
            found[run.signature] = run.check(
                target, options.tolerance, is_suspect, control if has_control else None
            )
        except NotCheckedError as reason:
            found[run.signature] = all_outputs(run.signature, None, str(reason))
    return [output for signature in given for output in found[signature]], lacking
