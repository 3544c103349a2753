"""Writes a copy of a model whose at-risk Consts are in typed fields, which no loader swaps."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInputError, CouldNotRunError
from harness.formats.schema import Schema
from harness.models.auditing.audit import Audited, audited
from harness.models.auditing.loaders import LOADERS, Rules
from harness.models.reading import graph_files
from harness.models.reading.graph_files import TEXT_SUFFIXES, GraphFile, read_graph_file
from harness.models.reading.graph_tensors import tensors_in_file
from harness.models.reading.locating import SAVED_MODEL_FILES, Location
from harness.models.reading.stored import Listed, Stored, with_progress
from harness.models.reading.typed_fields import move_to_typed_field, typed_size
from harness.models.repairing.copying import copy_file, copy_folder, publish
from harness.values.dtypes import as_dtype


@dataclass(frozen=True, kw_only=True)
class Repair:
    format: int = 1
    model: str
    output: str
    repaired: Sequence[Listed]
    notes: Sequence[str]
    still_at_risk: Sequence[Listed] = ()
    """Variables: a checkpoint has only one form."""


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
    if location.folder and out.resolve().is_relative_to(location.folder.resolve()):
        raise BadInputError(f"{out} lies inside the model, which repair never changes")


def repair(schema: Schema, rules: Rules, location: Location, out: Path, everything: bool) -> Repair:
    """`everything` also takes the Consts that only luck or the usual way of loading keeps safe."""
    assert location.graph
    file = read_graph_file(schema, location.graph)
    before, changed = _rewrite(schema, rules, file, location.graph.stat().st_size, everything)
    as_text = file.is_text
    if not location.folder and out.suffix in (".pb", *TEXT_SUFFIXES):
        as_text = out.suffix != ".pb"
    notes = list(location.passed_over)
    # Beside the destination, so that the last step is a rename.
    with tempfile.TemporaryDirectory(prefix=".tf-crossarch-", dir=out.parent) as scratch:
        draft, proto = Path(scratch, "draft"), Path(scratch, "proto")
        _write(schema, file, proto, as_text)
        del file  # The check reads the copy, and memory should hold one graph at a time.
        try:
            after = _checked(schema, rules, proto, before)
        except _BitsLostError as lost:
            if not as_text:
                raise CouldNotRunError(f"the copy failed its check at {lost}") from lost
            if not location.folder:
                raise BadInputError(
                    f"text cannot hold the NaN bits of {lost}. Name an output that ends in .pb."
                ) from lost
            file, as_text = read_graph_file(schema, location.graph), False
            _rewrite(schema, rules, file, 0, everything)
            _write(schema, file, proto, as_text)
            after = _checked(schema, rules, proto, before)
            notes.append(f"the copy is binary, since text cannot hold the NaN bits of {lost}")
        if location.folder:
            copy_folder(location.folder, draft)
            proto.rename(draft / SAVED_MODEL_FILES[as_text])
            moves = {out: draft}
        else:
            companions = _companions(location, out).items()
            moves = {
                to: copy_file(source, Path(scratch, f"copy-{to.name}")) for to, source in companions
            }
            moves[out] = proto
        publish(moves)
    notes += [f"{t.title} is not checked: {t.not_checked}" for t in after if t.not_checked]
    notes += [
        f"{after[at].title}: the file keeps every bit, but for {caution.loader}: {caution.why}"
        for at in changed
        for caution in after[at].cautions[:1]
    ]
    repaired = [before[at] for at in changed]
    return Repair(model=str(location.path), output=str(out), repaired=repaired, notes=notes)


def _audit(rules: Rules, file: GraphFile, tensors: list[Stored], doing: str) -> list[Audited]:
    return [audited(stored, LOADERS[file.kind], rules) for stored in with_progress(tensors, doing)]


def _rewrite(
    schema: Schema, rules: Rules, file: GraphFile, file_size: int, everything: bool
) -> tuple[list[Audited], list[int]]:
    """Gives the audit of the original, and the positions in it of the tensors that were moved."""
    tensors = tensors_in_file(schema, file)
    before = _audit(rules, file, tensors, "audited")
    changed = [
        at
        for at, tensor in enumerate(before)
        if tensor.encoding == "tensor_content"
        if tensor.at_risk or (everything and (tensor.cautions or tensor.safe_by_luck))
    ]
    chosen = [tensors[at] for at in changed]
    if not file.is_text:
        growth = sum(typed_size(s.proto, as_dtype(s.dtype_name)) - s.byte_size for s in chosen)
        _check_size(file_size + growth)
    for stored in with_progress(chosen, "rewrote"):
        move_to_typed_field(stored.proto, as_dtype(stored.dtype_name))
    return before, changed


def _check_size(size: int) -> None:
    if size > graph_files.PROTOBUF_LIMIT:
        raise BadInputError(
            f"the repaired graph would have {size} bytes, past protobuf's 2 GB limit, so nothing "
            "was written. Keep the large tensors in variables, which load rightly."
        )


def _write(schema: Schema, file: GraphFile, path: Path, as_text: bool) -> None:
    content = (
        schema.to_text(file.proto) if as_text else file.proto.SerializeToString(deterministic=True)
    )
    _check_size(len(content))
    with path.open("wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())


def _checked(schema: Schema, rules: Rules, path: Path, before: list[Audited]) -> list[Audited]:
    copy = read_graph_file(schema, path)
    after = _audit(rules, copy, tensors_in_file(schema, copy), "checked")
    if len(after) != len(before):
        raise CouldNotRunError(f"the copy has {len(after)} tensors, not {len(before)}")
    for old, new in zip(before, after, strict=True):
        if new.at_risk:
            raise CouldNotRunError(f"{new.title} would still be at risk: {new.risks[0].why}")
        if (old.title, old.sha256) != (new.title, new.sha256):
            raise _BitsLostError(old.title)
    return after


def _companions(location: Location, out: Path) -> dict[Path, Path]:
    """A MetaGraph's checkpoint goes with it, under the copy's prefix."""
    if location.folder or not (checkpoint := location.checkpoint):
        return {}
    prefix, start = out.name.removesuffix(".meta"), len(checkpoint.prefix.name)
    places = {out.with_name(prefix + file.name[start:]): file for file in checkpoint.files}
    if out in places:
        raise BadInputError(f"name an output that ends in .meta: the checkpoint takes {out}")
    return places
