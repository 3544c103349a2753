"""Has the target load every stored tensor, and holds the bits against amd64's."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from harness.engine.client import Client, TensorFlowError
from harness.formats.const_graphs import (
    TAG,
    const_graph,
    consts_behind,
    signature_outputs,
    value_name,
)
from harness.models.reading.model import Model
from harness.models.reading.staged import StagedModel, brief_error
from harness.models.reading.stored import Listed, Stored, batches, digest, listed, with_progress
from harness.models.reading.tflite_model import Buffer
from harness.models.reading.variables import BATCH_BYTES, restore
from harness.models.verifying.tflite_excerpts import without_operators
from harness.operations import serving
from harness.operations.saved_models import MODEL_FILE, addresses
from harness.operations.tflite import little_endian
from harness.protocol import messages
from harness.protocol.wire import tensors_in_reply
from harness.subjects.full import REFERENCE
from harness.values.tensor import Tensor

# A Const, or a TFLite model, crosses in one frame.
SIZE_LIMIT = 900 << 20


@dataclass(frozen=True, kw_only=True)
class Verified(Listed):
    identical: bool | None
    loader: str | None = None
    loaded_sha256: str | None = None
    detail: str | None = None
    """Why it is wrong with no value to show, or why it was not checked."""


@dataclass(frozen=True)
class Loaded:
    dtype: str
    shape: tuple[int, ...]
    sha256: str


Outcome = Loaded | TensorFlowError
Load = Callable[[StagedModel, Sequence[Stored]], list[Loaded]]


def check_consts(model: Model, target: StagedModel, loader: str) -> list[Verified]:
    """Each goes, exactly as stored and placed, into a graph with no other ops."""

    def load(staged: StagedModel, batch: Sequence[Stored]) -> list[Loaded]:
        tensors = _through_a_loader(staged.client, model.kind, batch)
        return [Loaded(t.dtype.name, t.shape, digest([t])) for t in tensors]

    found: dict[Stored, Verified] = {}
    # On amd64 itself, the same loader would excuse anything.
    control = None if target is model.reference else model.reference
    for placement in {stored.placement for stored in model.consts}:
        alike = [stored for stored in model.consts if stored.placement == placement]
        found |= _check(alike, load, target, control, loader)
    return [found[stored] for stored in model.consts]


def check_warm_up(requests: Sequence[Stored], target: StagedModel, loader: str) -> list[Verified]:
    def load(staged: StagedModel, batch: Sequence[Stored]) -> list[Loaded]:
        tensors = serving.read_request(staged.client, [stored.proto for stored in batch])
        return [Loaded(t.dtype.name, t.shape, digest([t])) for t in tensors]

    if target.client.endpoint.subject == REFERENCE:
        return [
            _unchecked(stored, "TF Serving reads it, and Python does not") for stored in requests
        ]
    found = _check(requests, load, target, None, loader)
    return [found[stored] for stored in requests]


def check_variables(model: Model, target: StagedModel, loader: str) -> list[Verified]:
    checkpoint = model.location.checkpoint
    assert checkpoint
    target.add_checkpoint(checkpoint)

    def load(staged: StagedModel, batch: Sequence[Stored]) -> list[Loaded]:
        held = enumerate(restore(staged, checkpoint, batch))
        return [Loaded(h.dtype.name, h.shape, digest(staged.pieces(at))) for at, h in held]

    found = _check(model.variables, load, target, model.reference, loader)
    return [found[stored] for stored in model.variables]


def check_buffers(model: Model, target: StagedModel, loader: str) -> list[Verified]:
    """Through the interpreter's loader or, in a whole TensorFlow, through `flatbuffer_utils`."""
    assert model.tflite and model.location.tflite
    file, buffers = model.tflite, {buffer.stored: buffer for buffer in model.tflite.buffers}
    in_python = target.client.endpoint.subject == REFERENCE
    if len(file.content) > SIZE_LIMIT and not in_python:
        return [_unchecked(stored, "the file is past the limit of 900 MiB") for stored in buffers]
    target.add_files({"model.tflite": model.location.tflite})

    def by_python(wanted: Sequence[Buffer]) -> list[str]:
        parts = [(b.number, start, end, kind.width) for b in wanted for start, end, kind in b.parts]
        target.hold(messages.HoldTfliteWords(parts))
        positions = iter(range(len(parts)))
        return [digest(p for _ in b.parts for p in target.pieces(next(positions))) for b in wanted]

    def by_interpreter(wanted: Sequence[Buffer]) -> list[str]:
        places = [
            messages.TflitePlace(
                subgraph=b.subgraph, tensor=b.tensor, width=kind.width, words_size=end
            )
            for b in wanted
            for _, end, kind in b.parts[:1]
        ]
        request = messages.LoadTflite({"model.tflite": without_operators(file)}, loader, 1, places)
        return [
            hashlib.sha256(little_endian(c)).hexdigest() for c in target.client.ask(request).buffers
        ]

    def load(_: StagedModel, batch: Sequence[Stored]) -> list[Loaded]:
        digests = (by_python if in_python else by_interpreter)([buffers[s] for s in batch])
        return [Loaded(s.dtype_name, s.shape, d) for s, d in zip(batch, digests, strict=True)]

    try:
        load(target, [])
    except TensorFlowError as error:  # The whole model is refused, so no search would find a part.
        said, answer = f"{error.anomaly.kind}: {brief_error(error)}", None if model.gaps else False
        return [replace(_unchecked(s, said), identical=answer, loader=loader) for s in buffers]
    found = _check(list(buffers), load, target, None, loader)
    return [found[stored] for stored in buffers]


def _unchecked(stored: Stored, why: str | None) -> Verified:
    head = listed(stored, digest(stored.pieces()) if stored.pieces else None)
    return Verified(**vars(head), identical=None, detail=why)


def _obstacle(stored: Stored) -> str | None:
    if stored.dtype is None:
        return f"the dtype {stored.dtype_name} cannot be compared"
    if stored.pieces is None:
        return f"refusal on amd64: {stored.refusal}" if stored.refusal else stored.unknown
    if stored.proto is not None and max(stored.byte_size, stored.proto.ByteSize()) > SIZE_LIMIT:
        return "it is past the limit of 900 MiB for one tensor"
    return None


def _check(
    tensors: Sequence[Stored],
    load: Load,
    target: StagedModel,
    reference: StagedModel | None,
    loader: str,
) -> dict[Stored, Verified]:
    found: dict[Stored, Verified] = {}
    for stored in filter(_obstacle, tensors):
        answer = False if stored.refusal else None
        found[stored] = replace(_unchecked(stored, _obstacle(stored)), identical=answer)
    readable = [stored for stored in tensors if stored not in found]
    for batch in batches(with_progress(readable, "compared"), BATCH_BYTES):
        right = {s: Loaded(s.dtype_name, s.shape, digest(s.pieces())) for s in batch if s.pieces}
        seen = dict(_outcomes(load, target, batch))
        # What amd64's own loader does with it too, such as quieting a NaN, is no difference.
        differing = [stored for stored in batch if seen[stored] != right[stored]]
        control = dict(_outcomes(load, reference, differing)) if reference else {}
        for stored in batch:
            found[stored] = _verdict(
                stored, right[stored], seen[stored], control.get(stored), loader
            )
    return found


def _verdict(
    stored: Stored, right: Loaded, seen: Outcome, control: Outcome | None, loader: str
) -> Verified:
    head = {**vars(listed(stored, right.sha256)), "loader": loader}
    if isinstance(seen, Loaded):
        loaded = listed(stored, seen.sha256).sha256
        return Verified(**head, identical=seen in (right, control), loaded_sha256=loaded)
    if isinstance(control, TensorFlowError):
        return Verified(
            **head, identical=None, detail=f"amd64 fails on it too: {brief_error(control)}"
        )
    return Verified(**head, identical=False, detail=f"{seen.anomaly.kind}: {brief_error(seen)}")


def _outcomes(
    load: Load, staged: StagedModel, batch: Sequence[Stored]
) -> Iterator[tuple[Stored, Outcome]]:
    """One tensor that stops a loader must not take the others with it."""
    try:
        yield from zip(batch, load(staged, batch) if batch else (), strict=True)
    except TensorFlowError as error:
        if len(batch) == 1:
            yield batch[0], error
            return
        by_dtype = sorted(batch, key=lambda stored: stored.dtype_name)
        yield from _outcomes(load, staged, by_dtype[: len(batch) // 2])
        yield from _outcomes(load, staged, by_dtype[len(batch) // 2 :])


def _through_a_loader(client: Client, kind: str, batch: Sequence[Stored]) -> list[Tensor]:
    outlines = [_zeros_like(stored) for stored in batch]
    meta_graph = const_graph(client.schema, outlines, None, str(batch[0].placement))
    outputs = signature_outputs(meta_graph)
    consts = consts_behind(meta_graph.graph_def, outputs)
    for const, stored in zip(consts, batch, strict=True):
        const.value.ParseFromString(stored.proto.SerializeToString())
    if kind == "GraphDef":
        files = {"graph.pb": meta_graph.graph_def.SerializeToString()}
        reply = client.ask(messages.RunGraph(files, {}, outputs, []))
    elif kind == "MetaGraphDef":
        files = {"graph": meta_graph.SerializeToString()}
        reply = client.ask(messages.ReadMetaGraph(files, addresses(consts)))
    else:
        meta_graph.meta_info_def.tags.append(TAG)
        saved = client.schema.new(
            "SavedModel", saved_model_schema_version=1, meta_graphs=[meta_graph]
        )
        files = {MODEL_FILE: saved.SerializeToString()}
        names = [value_name(index) for index in range(len(batch))]
        reply = client.ask(messages.LoadSavedModel(files, [TAG], names, [], jit_compile=False))
    return tensors_in_reply(reply)


def _zeros_like(stored: Stored) -> Tensor:
    assert stored.dtype
    if stored.dtype.element_size:
        return Tensor(stored.dtype, stored.shape, bytes(stored.byte_size))
    return Tensor.of_strings([b""] * stored.size, stored.shape)
