"""Loads and runs a model on s390x, or on the user's own TensorFlow, and compares with amd64."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.engine.pool import WorkerPool
from harness.errors import BadInputError
from harness.models.auditing.loaders import LOADERS
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel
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
from harness.subjects.full import REFERENCE_ENDPOINT
from harness.values.endpoints import EndpointFacts
from harness.values.tensor import Tensor

# A whole TensorFlow is asked through Python, where the C++ subject is asked through this.
_IN_PYTHON = {LOADERS["SavedModel"][0]: LOADERS["SavedModel"][1]}
_RUNTIME = LOADERS["GraphDef"][0].endpoint()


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
    seed: int
    reference: EndpointFacts | None
    """None if the file's own bits were all the reference needed."""
    endpoints: Mapping[str, EndpointFacts]
    tensors: Sequence[Verified]
    outputs: Sequence[Output]
    ops_not_checked: Mapping[str, str]
    not_checked: Sequence[str]

    @property
    def answers(self) -> set[bool | None]:
        return {*(t.identical for t in self.tensors), *(o.matches for o in self.outputs)}


def verify(
    model: Model, reference_pool: WorkerPool, pool: WorkerPool, options: Options
) -> Verification:
    """`model` was opened in `reference_pool`. `pool` has the target, which may be amd64 too."""
    given = given_inputs(_chosen(model, options), options.inputs)
    own = pool.own_endpoint()
    staged = functools.cache(lambda endpoint: StagedModel(pool, endpoint))
    runtime = staged(own or _RUNTIME)
    if not own and not model.location.tflite:
        pool.use_program(_RUNTIME, pool.subjects.worker_with(_RUNTIME, {}).program)

    def target(kind: str) -> tuple[StagedModel, str]:
        loader = LOADERS[kind][0]
        named = _IN_PYTHON.get(loader, loader) if own else loader
        return staged(own or loader.endpoint()), named.name

    tensors: list[Verified] = []
    if model.graph:
        tensors += check_consts(model, *target(model.kind))
    if checkpoint := model.location.checkpoint:
        tensors += check_variables(model, *target(checkpoint.version))
    if model.location.tflite:
        tensors += check_buffers(model, *target("tflite"))

    outputs: list[Output] = []
    lacking: dict[str, str] = {}
    notes = model.unread
    if options.stored_only:
        notes.append("outputs: --stored-only was given")
    elif model.location.tflite:
        why = "there is no TFLite interpreter here"
        outputs = [
            Output(signature="", name=n, matches=None, detail=why) for n in model.tflite_outputs
        ]
    elif given:
        loads_wrongly = any(tensor.identical is False for tensor in tensors)
        outputs, lacking = _check_outputs(model, pool, runtime, given, options, loads_wrongly)
    else:
        notes.append("outputs: there is no signature to run")
    if own and pool.facts[own].byteorder != "big":
        notes.append("big-endian loading: your subject is little-endian")
    return Verification(
        model=str(model.location.path),
        kind=model.kind,
        seed=options.seed,
        reference=reference_pool.facts.get(REFERENCE_ENDPOINT),
        endpoints=dict(pool.facts),
        tensors=tensors,
        outputs=outputs,
        ops_not_checked=lacking,
        not_checked=notes,
    )


def _chosen(model: Model, options: Options) -> list[Signature]:
    signatures = list(signatures_in(model.graph)) if model.graph else []
    names = [signature.name for signature in signatures]
    if unknown := [name for name in options.signatures if name not in names]:
        raise BadInputError(
            f"there is no signature {unknown[0]}; there are: {', '.join(names) or 'none'}"
        )
    return [s for s in signatures if s.name in (options.signatures or names)]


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
    subject = pool.subjects[_RUNTIME.subject]
    found: dict[Signature, list[Output]] = {}
    lacking: dict[str, str] = {}

    def refuse_for_ops(run: SignatureRun) -> None:
        if missing := sorted(run.ops.keys() & lacking.keys()):
            raise NotCheckedError(f"it needs {', '.join(missing)}")

    # amd64 goes first, so that no kernel is compiled for a signature that cannot run.
    runs = []
    for signature, tensors in given.items():
        try:
            run = SignatureRun(model, signature, tensors, options.seed)
            lacking |= {} if pool.own_endpoint() else subject.ops_lacking(run.ops)
            lacking |= dict.fromkeys(run.custom_ops, "it is a custom op, or newer than the wheel")
            refuse_for_ops(run)
            run.run_on_amd64()
            runs.append(run)
        except NotCheckedError as reason:
            found[signature] = all_outputs(signature, None, str(reason))
    if runs and not pool.own_endpoint():
        ops: dict[str, set[str]] = {}
        for op, dtypes in (item for run in runs for item in run.ops.items()):
            ops.setdefault(op, set()).update(dtypes)
        worker = pool.subjects.worker_with(_RUNTIME, ops)
        pool.use_program(_RUNTIME, worker.program)
        lacking |= worker.unbuilt
    for run in runs:
        try:
            refuse_for_ops(run)
            found[run.signature] = run.check(target, options.tolerance, loads_wrongly)
        except NotCheckedError as reason:
            found[run.signature] = all_outputs(run.signature, None, str(reason))
    return [output for signature in given for output in found[signature]], lacking
