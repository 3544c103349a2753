"""Writes a copy of a model whose at-risk Consts are in typed fields, which no loader swaps."""

import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import BadInputError, CouldNotRunError
from harness.models.auditing.loaders import LOADERS
from harness.models.auditing.op_risks import OpRisk, op_risks, unknown_ops
from harness.models.auditing.tensor_risks import Audited, audited, is_mishandled_anywhere
from harness.models.ordering.writer_order import WriterOrder
from harness.models.reading import graph_files, warm_up
from harness.models.reading.graph_files import TEXT_SUFFIXES, GraphFile, read_graph_file
from harness.models.reading.graph_tensors import tensors_in_file
from harness.models.reading.locating import BYTE_ORDER_MARK, SAVED_MODEL_FILES, Location
from harness.models.reading.model import Model
from harness.models.reading.stored import Listed, Stored, with_progress
from harness.models.reading.typed_fields import move_to_typed_field, typed_size
from harness.models.repairing.copying import copy_file, copy_folder, publish, scratch_beside
from harness.models.repairing.op_rewrites import rewrite_ops
from harness.models.repairing.privacy import restrict
from harness.values.dtypes import as_dtype


@dataclass(frozen=True, kw_only=True)
class Repair:
    format: int = 1
    model: str
    output: str
    writer_order: WriterOrder
    repaired: Sequence[Listed]
    ops_repaired: Sequence[OpRisk]
    still_at_risk: Sequence[Listed]
    """Variables: a checkpoint has only one form."""
    ops_still_at_risk: Sequence[OpRisk]
    gaps: Sequence[str]
    notes: Sequence[str]

    @property
    def answers(self) -> set[bool | None]:
        """For each part of the copy that is not known to be safe, whether it is."""
        left = (*self.still_at_risk, *self.ops_still_at_risk)
        return {*(False for _ in left), *(None for _ in self.gaps)}


class _BitsLostError(Exception):
    pass


def check_destination(location: Location, out: Path) -> None:
    if not location.graph:
        raise BadInputError(
            f"{location.path} has no graph. Repair takes a SavedModel, GraphDef or MetaGraph."
        )
    for path in out, *_companions(location, out):
        if os.path.lexists(path):
            raise BadInputError(f"{path} exists, and repair never overwrites")
    if not out.parent.is_dir():
        raise BadInputError(f"there is no folder {out.parent} to write into")
    folder = location.versions[0].parent if location.versions else location.folder
    if folder and out.resolve().is_relative_to(folder.resolve()):
        raise BadInputError(f"{out} lies inside the model, which repair never changes")


def repair(model: Model, out: Path, everything: bool = False) -> Repair:
    """Changes the model in memory.

    `everything` also takes the Consts that only luck or the usual way of loading keeps safe.
    """
    location, file = model.location, model.graph
    assert file
    variables = _audit(model, model.variables, "audited")
    before = _audit(model, model.consts, "audited")
    moved = _move_consts(model, before, everything)
    rewritten = [r for graph in file.graphs for r in rewrite_ops(model.schema, model.rules, graph)]
    as_text = file.is_text
    if not location.folder and out.suffix in (".pb", *TEXT_SUFFIXES):
        as_text = out.suffix != ".pb"
    notes = list(location.passed_over)
    requests: list[Audited] = []
    with scratch_beside(out) as scratch:
        draft, proto = Path(scratch, "draft"), Path(scratch, "proto")
        try:
            after, ops = _write_and_check(model, file, proto, as_text, before)
        except _BitsLostError as lost:
            if not as_text:
                raise CouldNotRunError(f"the copy failed its check at {lost}") from lost
            if not location.folder:
                raise BadInputError(
                    f"text cannot hold the NaN bits of {lost}. Name an output that ends in .pb."
                ) from lost
            as_text = False
            after, ops = _write_and_check(model, file, proto, as_text, before)
            notes.append(f"the copy is binary, since text cannot hold the NaN bits of {lost}")
        assert location.graph
        restrict(proto, location.graph, location.folder or out.parent)
        if location.folder:
            copy_folder(location.folder, draft, out)
            proto.rename(draft / SAVED_MODEL_FILES[as_text])
            requests = _mend_warm_up(model, draft / warm_up.FILE, everything)
            moves = {out: draft}
            if all((location.folder / name).exists() for name in SAVED_MODEL_FILES):
                notes.append(f"the copy has no {SAVED_MODEL_FILES[1]}, which would not be repaired")
        else:
            companions = _companions(location, out).items()
            moves = {
                to: copy_file(source, Path(scratch, f"copy-{to.name}"), out.parent)
                for to, source in companions
            }
            moves[out] = proto
        publish(moves)
    gaps = [gap for gap in model.gaps if not gap.endswith(BYTE_ORDER_MARK)] + unknown_ops(model)
    gaps += [
        f"{t.title} is not checked: {t.not_checked}" for t in (*after, *variables) if t.not_checked
    ]
    notes += [
        f"{after[at].title}: the file keeps every bit, but for {caution.loader}: {caution.why}"
        for at in moved
        for caution in after[at].cautions[:1]
    ]
    return Repair(
        model=str(location.path),
        output=str(out),
        writer_order=model.order,
        repaired=[*(before[at] for at in moved), *requests],
        ops_repaired=rewritten,
        still_at_risk=[tensor for tensor in variables if tensor.at_risk],
        ops_still_at_risk=[risk for risk in ops if risk.at_risk],
        gaps=gaps,
        notes=[*gaps, *notes],
    )


def _audit(model: Model, tensors: list[Stored], doing: str) -> list[Audited]:
    return [
        audited(stored, model.loaders_of(stored), model.rules, model.order.is_big)
        for stored in with_progress(tensors, doing)
    ]


def _move_consts(model: Model, audits: Sequence[Audited], everything: bool) -> list[int]:
    """Gives the positions of those that it moved."""
    assert model.graph and model.location.graph

    def is_wanted(stored: Stored, audit: Audited) -> bool:
        # After a big-endian writer none may be left whose order a reader would have to guess.
        if stored.unknown or not (everything or model.order.is_big):
            return bool(audit.at_risk or (audit.at_risk is None and not stored.unknown))
        return is_mishandled_anywhere(stored, LOADERS["SavedModel"], model.rules)

    pairs = enumerate(zip(model.consts, audits, strict=True))
    moved = [at for at, (s, a) in pairs if s.encoding == "tensor_content" and is_wanted(s, a)]
    chosen = [model.consts[at] for at in moved]
    for stored in chosen:
        if stored.misstored and stored.pieces:
            stored.proto.tensor_content = b"".join(piece.data for piece in stored.pieces())
    if not model.graph.is_text:
        growth = sum(typed_size(s.proto, as_dtype(s.dtype_name)) - s.byte_size for s in chosen)
        _check_size(model.location.graph.stat().st_size + growth)
    for stored in with_progress(chosen, "rewrote"):
        move_to_typed_field(stored.proto, as_dtype(stored.dtype_name))
    return moved


def _mend_warm_up(model: Model, copy: Path, everything: bool) -> list[Audited]:
    """Gives the tensors that it moved to typed fields."""
    tensors = model.warm_up.tensors if model.warm_up else []
    before = _audit(model, tensors, "audited")
    raw = (
        at
        for at, s in enumerate(tensors)
        if s.encoding == "tensor_content" and s.dtype and s.dtype.swappable
    )
    if not (
        model.warm_up
        and (moved := [at for at in raw if everything or before[at].at_risk is not False])
    ):
        return []
    for at in moved:
        move_to_typed_field(tensors[at].proto, as_dtype(tensors[at].dtype_name))
    mode = copy.stat().st_mode
    copy.chmod(stat.S_IRUSR | stat.S_IWUSR)
    copy.write_bytes(model.warm_up.content())
    copy.chmod(mode)
    after = _audit(model, warm_up.WarmUp.read(model.schema, copy).tensors, "checked")
    if [(t.label, t.sha256, t.at_risk or False) for t in after] != [
        (t.label, t.sha256, False) for t in before
    ]:
        raise CouldNotRunError(f"the copy of {warm_up.FILE} failed its check")
    return [before[at] for at in moved]


def _check_size(size: int) -> None:
    if size > graph_files.PROTOBUF_LIMIT:
        raise BadInputError(
            f"the repaired graph would have {size} bytes, past protobuf's 2 GB limit, so nothing "
            "was written. Keep the large tensors in variables, which load rightly."
        )


def _write_and_check(
    model: Model, file: GraphFile, path: Path, as_text: bool, before: Sequence[Audited]
) -> tuple[list[Audited], list[OpRisk]]:
    """Gives the audit of the copy's Consts, and of its ops."""
    _write(model, file, path, as_text)
    graph = read_graph_file(model.schema, path)
    consts = tensors_in_file(model.schema, graph)
    copy = replace(model, graph=graph, consts=consts, order=WriterOrder("little", "repaired"))
    after = _audit(copy, consts, "checked")
    if len(after) != len(before):
        raise CouldNotRunError(f"the copy has {len(after)} tensors, not {len(before)}")
    for old, new in zip(before, after, strict=True):
        if new.at_risk:
            raise CouldNotRunError(f"{new.title} would still be at risk: {new.risks[0].why}")
        if (old.label, old.sha256) != (new.label, new.sha256):
            raise _BitsLostError(old.label)
    return after, op_risks(copy)


def _write(model: Model, file: GraphFile, path: Path, as_text: bool) -> None:
    proto = file.proto
    content = (
        model.schema.to_text(proto) if as_text else proto.SerializeToString(deterministic=True)
    )
    _check_size(len(content))
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _companions(location: Location, out: Path) -> dict[Path, Path]:
    """A MetaGraph's checkpoint goes with it, under the copy's prefix."""
    if location.folder or not (checkpoint := location.checkpoint):
        return {}
    prefix, start = out.name.removesuffix(".meta"), len(checkpoint.prefix.name)
    places = {out.with_name(prefix + file.name[start:]): file for file in checkpoint.files}
    if out in places:
        raise BadInputError(f"name an output that ends in .meta: the checkpoint takes {out}")
    return places
