"""Loads and runs a model on s390x, or on the user's own TensorFlow, and compares with amd64."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.engine.lab import EndpointFacts, Lab
from harness.environments.architectures import S390X
from harness.environments.kernels import model_worker, ops_too_new
from harness.errors import BadInputError
from harness.models.auditing import loaders
from harness.models.reading.model import REFERENCE, Model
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
from harness.values.tensor import Tensor

_CC, _PY = "cc-s390x", "py-s390x"
_CONST_LOADERS = {
    "SavedModel": loaders.LOAD_SAVED_MODEL,
    "MetaGraphDef": loaders.READ_META_GRAPH,
    "GraphDef": loaders.SESSION,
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


def verify(model: Model, reference_lab: Lab, lab: Lab, options: Options) -> Verification:
    """`model` was opened in `reference_lab`. `lab` has the target, which may be amd64 too."""
    given = given_inputs(_chosen(model, options), options.inputs)
    own = lab.own_endpoint
    runtime, python = StagedModel(lab, own or _CC), StagedModel(lab, own or _PY)
    if not own and not model.location.tflite:
        lab.use_program(_CC, model_worker(lab.cache, S390X, {}).program)

    tensors: list[Verified] = []
    if model.graph:
        loader = _CONST_LOADERS[model.kind]
        name = loaders.PYTHON_LOAD.name if own and model.kind == "SavedModel" else loader.name
        tensors += check_consts(model, runtime if loader.subject == "cc" else python, name)
    if model.location.checkpoint:
        tensors += check_variables(model, runtime, loaders.RESTORE)
    if model.location.tflite:
        tensors += check_buffers(model, python, loaders.READ_TFLITE.name)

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
        outputs, lacking = _check_outputs(model, lab, runtime, given, options, loads_wrongly)
    else:
        notes.append("outputs: there is no signature to run")
    if own and lab.facts[own].byteorder != "big":
        notes.append("big-endian loading: your subject is little-endian")
    return Verification(
        model=str(model.location.path),
        kind=model.kind,
        seed=options.seed,
        reference=reference_lab.facts.get(REFERENCE),
        endpoints=dict(lab.facts),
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
    lab: Lab,
    target: StagedModel,
    given: Mapping[Signature, Mapping[str, Tensor]],
    options: Options,
    loads_wrongly: bool,
) -> tuple[list[Output], dict[str, str]]:
    for staged in target, model.reference:
        staged.add_files(model.assets)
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
            lacking |= {} if lab.own_endpoint else ops_too_new(lab.cache, run.ops)
            lacking |= dict.fromkeys(run.custom_ops, "it is a custom op, or newer than the wheel")
            refuse_for_ops(run)
            run.run_on_amd64()
            runs.append(run)
        except NotCheckedError as reason:
            found[signature] = all_outputs(signature, None, str(reason))
    if runs and not lab.own_endpoint:
        ops: dict[str, set[str]] = {}
        for op, dtypes in (item for run in runs for item in run.ops.items()):
            ops.setdefault(op, set()).update(dtypes)
        worker = model_worker(lab.cache, S390X, ops)
        lab.use_program(_CC, worker.program)
        lacking |= worker.unbuilt
    for run in runs:
        try:
            refuse_for_ops(run)
            found[run.signature] = run.check(target, options.tolerance, loads_wrongly)
        except NotCheckedError as reason:
            found[run.signature] = all_outputs(run.signature, None, str(reason))
    return [output for signature in given for output in found[signature]], lacking
