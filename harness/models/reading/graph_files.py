"""Reads and writes a SavedModel, MetaGraphDef or GraphDef, binary or text."""

import codecs
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import BadInputError
from harness.formats.schema import MalformedError, Proto, Schema
from harness.models.reading.file_kinds import head_of
from harness.models.reading.locating import SAVED_MODEL_FILES
from harness.progress import progress

PROTOBUF_LIMIT = (1 << 31) - 1
TEXT_LIMIT = 1 << 30
TEXT_SUFFIXES = (".pbtxt", ".txt", ".textproto", ".txtpb")
_SLOW_TEXT = 5 << 20
_HEAD = 1 << 20
_KINDS = ("SavedModel", "MetaGraphDef", "GraphDef")
_OP_NAME = re.compile(r"[^\x00-\x1f]+")
# A text proto's first field tells its kind.
_FIRST_FIELD = re.compile(rb"(?:\s|#[^\n]*+)*+([a-z_]+)\s*[:{<]")


@dataclass(frozen=True)
class GraphFile:
    kind: str
    proto: Proto
    is_text: bool
    has_byte_order_mark: bool = False

    @property
    def format(self) -> str:
        """Its kind, but TensorFlow 1's SavedModels have a writer and a loader of their own."""
        is_tf2 = all(each.HasField("object_graph_def") for each in self.meta_graphs)
        return f"TF1 {self.kind}" if self.kind == "SavedModel" and not is_tf2 else self.kind

    @property
    def meta_graphs(self) -> list[Proto]:
        if self.kind == "GraphDef":
            return []
        return list(self.proto.meta_graphs) if self.kind == "SavedModel" else [self.proto]

    @property
    def graphs(self) -> list[Proto]:
        return [self.proto] if self.kind == "GraphDef" else [m.graph_def for m in self.meta_graphs]


def read_graph_file(schema: Schema, path: Path) -> GraphFile:
    if (size := path.stat().st_size) > PROTOBUF_LIMIT:
        raise BadInputError(f"{path} has {size} bytes, past protobuf's limit of 2 GB")
    head = head_of(path, _HEAD)
    first = _FIRST_FIELD.match(head.removeprefix(codecs.BOM_UTF8))
    kinds = _KINDS[:1] if path.name in SAVED_MODEL_FILES else _KINDS
    field = first[1].decode() if first else None
    as_text = next((k for k in kinds if field in schema.new(k).DESCRIPTOR.fields_by_name), None)
    if size > TEXT_LIMIT and (as_text or path.suffix in TEXT_SUFFIXES):
        raise BadInputError(f"{path} has {size} bytes, past the limit of 1 GiB for text")
    data = path.read_bytes()
    file = (
        _from_text(schema, path, as_text, data)
        if as_text
        else _from_binary(schema, path, kinds, data)
    )
    if path.name in SAVED_MODEL_FILES and path.name != SAVED_MODEL_FILES[file.is_text]:
        raise BadInputError(
            f"{path} is {'text' if file.is_text else 'binary'}, which TensorFlow reads only under "
            f"the name {SAVED_MODEL_FILES[file.is_text]}"
        )
    return file


def _from_binary(schema: Schema, path: Path, kinds: Sequence[str], data: bytes) -> GraphFile:
    cause = "it holds no graph"
    for kind in kinds:
        try:
            if _holds_a_graph(file := GraphFile(kind, schema.parse(kind, data), False)):
                return file
        except MalformedError:
            cause = "it is truncated, damaged, nested more than 100 deep, or something else"
    if path.suffix in TEXT_SUFFIXES:
        cause = "it does not begin as UTF-8 text of one does"
    wanted = "SavedModel" if len(kinds) == 1 else "TensorFlow model"
    raise BadInputError(f"{path} is not a {wanted}: {cause}")


def _from_text(schema: Schema, path: Path, kind: str, data: bytes) -> GraphFile:
    if len(data) > _SLOW_TEXT:
        progress.info("parsing %.0f MB of text, which is slow", len(data) / 1e6)
    try:
        proto = schema.parse_text(kind, data.removeprefix(codecs.BOM_UTF8))
        file = GraphFile(kind, proto, True, data.startswith(codecs.BOM_UTF8))
    except MalformedError as error:
        raise BadInputError(f"{path} is a truncated or damaged text {kind}: {error}") from error
    if not _holds_a_graph(file):
        raise BadInputError(f"{path} is not a TensorFlow model: it holds no graph")
    return file


def _holds_a_graph(file: GraphFile) -> bool:
    """Other protos parse as these kinds too, into unknown fields or nodes without an op."""
    nodes = [node for graph in file.graphs for node in graph.node]
    has_functions = any(f.node_def for graph in file.graphs for f in graph.library.function)
    return bool(nodes or has_functions) and all(n.name and _OP_NAME.fullmatch(n.op) for n in nodes)
